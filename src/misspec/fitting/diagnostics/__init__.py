"""Checks of a finished fit: their statistics, and the advice that follows."""
