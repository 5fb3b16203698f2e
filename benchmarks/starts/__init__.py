"""How often a fit with no start reaches the minimum."""
