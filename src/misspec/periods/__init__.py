"""Periodograms and period searches for unevenly sampled curves."""
