"""The search for the deepest minimum, where no start is given or the given one is in doubt."""
