"""Rules for weighting the rows of a fit."""
