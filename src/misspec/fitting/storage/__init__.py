"""Fits as JSON files that run no code."""
