"""The kinds of periodic signal, and how common each is."""
