"""Priors learned from a class of stars: the shipped ones, and their format."""
