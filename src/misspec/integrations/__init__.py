"""Thin adapters to the interfaces of SciPy, scikit-learn and astropy."""
