"""Intervals, tests and regions of finished fits."""
