"""From fits to odds, aliases and errors."""
