"""Least-squares fits and periods that stay right when the model is only an approximation."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that `misspec --help` skips NumPy and Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
