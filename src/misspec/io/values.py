"""Any array-like to float64, with missing values as NaN."""

from typing import Any

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError


def as_floats(values: Any, name: str) -> Floats:
    """The values as float64, in their own shape. The result may share memory with `values`."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    if np.iscomplexobj(values):
        raise InputError(f"{name} must be real, not complex")
    try:
        return np.asarray(np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error
