"""The arguments of SciPy's `curve_fit`, read by its rules and refused with its exceptions."""

import inspect
import math
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import (
    BoundsLike,
    Function,
    ends_of,
)
from misspec.io.values import is_from
from misspec.models.base import no_bounds

NO_BOUNDS = (-np.inf, np.inf)


def read_start(
    f: Function, p0: ArrayLike | None, bounds: BoundsLike
) -> tuple[Floats, tuple[Floats, Floats]]:
    """The start, and the bounds' ends. Without `p0` it is 1, or a point inside the bounds."""
    given = None if p0 is None else np.asarray(p0, float).ravel()
    count = _count_parameters(f) if given is None else len(given)
    limits = no_bounds(count) if bounds is NO_BOUNDS else _read_bounds(bounds, count)
    ends = [*zip(limits[0].tolist(), limits[1].tolist(), strict=True)]
    if given is None:
        return np.array([_inside(*pair) for pair in ends]), limits
    for value, (lower, upper) in zip(given.tolist(), ends, strict=True):
        if not lower <= value <= upper:
            raise InputError("Initial guess is outside of provided bounds")
    return given, limits


def _read_bounds(bounds: BoundsLike, count: int) -> tuple[Floats, Floats]:
    lower, upper = np.empty((2, count))
    try:
        lower[:], upper[:] = ends_of(bounds)
    except ValueError as error:
        raise InputError(f"bounds must be (lower, upper) for {count} parameters") from error
    if not (lower < upper).all():
        raise InputError("Each lower bound must be strictly less than each upper bound.")
    return lower, upper


def check_dates(f: Function, xdata: Any, start: Floats) -> None:
    """SciPy would count dates in their own unit, often nanoseconds, or hand them to arithmetic."""
    is_array = isinstance(xdata, list | tuple | np.ndarray)
    if not is_array and not (is_from(xdata, "pandas") and xdata.ndim == 1):
        return
    first = next(iter(xdata), None) if getattr(xdata, "ndim", 1) else None
    if not isinstance(first, date | timedelta | np.datetime64 | np.timedelta64):
        return
    with suppress(TypeError):  # A function may know what to do with pandas' dates.
        if not is_array and np.asarray(f(xdata, *start)).dtype.kind == "f":
            return
    raise InputError(
        "`xdata` holds dates or durations: give numbers, such as "
        "(x - x[0]) / np.timedelta64(1, 'D'), or use misspec.fit, which counts dates in days"
    )


def read_data(
    xdata: Any,
    ydata: ArrayLike,
    sigma: ArrayLike | None,
    check_finite: bool | None,
    nan_policy: str | None,
) -> tuple[Any, Floats, Floats | None]:
    """x as the function is to receive it, y as a vector, and sigma as a vector or a matrix."""
    check_finite = nan_policy is None if check_finite is None else check_finite
    convert: Any = _finite_array if check_finite else np.asarray
    y = convert(ydata, float).ravel()
    x = convert(xdata, float) if isinstance(xdata, list | tuple | np.ndarray) else _widened(xdata)
    if y.size == 0:
        raise InputError("`ydata` must not be empty!")
    sigma = None if sigma is None else _read_sigma(sigma, y.size)
    if not check_finite:
        if nan_policy is not None:
            x, y, sigma = _without_nan(x, y, sigma, nan_policy)
        if not np.isfinite(y).all():
            raise InputError("`ydata` is not finite; nan_policy='omit' drops the rows with NaN")
    if sigma is not None and sigma.ndim == 1 and not (sigma > 0).all():
        row = np.flatnonzero(~(sigma > 0))[0]
        raise InputError(f"`sigma` is {sigma[row]:g} in row {row} (counting from 0)")
    return x, y, sigma


def _finite_array(values: ArrayLike, dtype: type) -> Floats:
    array: Floats = np.asarray(values, dtype)
    return array if math.isfinite(np.vdot(array, array)) else np.asarray_chkfinite(array)


def _count_parameters(f: Function) -> int:
    arguments = inspect.signature(f).parameters.values()
    count = sum(a.kind in (a.POSITIONAL_ONLY, a.POSITIONAL_OR_KEYWORD) for a in arguments) - 1
    if count < 1:
        raise InputError("Unable to determine number of fit parameters.")
    return count


def _inside(lower: float, upper: float) -> float:
    if upper == np.inf:
        return 1.0 if lower == -np.inf else lower + 1
    return upper - 1 if lower == -np.inf else (lower + upper) / 2


def _widened(x: Any) -> Any:
    """pandas objects stay what they are, but in float64: float32 rounds and integers overflow."""
    if not is_from(x, "pandas"):
        return x
    if x.ndim == 2:
        return x.astype(dict.fromkeys(x.select_dtypes(["integer", "floating"]), float))
    return x.astype(float) if x.dtype.kind in "iuf" else x


def _read_sigma(sigma: ArrayLike, size: int) -> Floats:
    values = np.asarray(sigma, float)
    if values.size == 1 or values.shape == (size,):
        return np.abs(values).repeat(size // values.size)
    if values.shape != (size, size):
        raise InputError("`sigma` has incorrect shape.")
    variances = values.diagonal()
    if np.count_nonzero(values) == size and (variances > 0).all():
        return np.sqrt(variances)
    return values


def _without_nan(
    x: Any, y: Floats, sigma: Floats | None, policy: str
) -> tuple[Any, Floats, Floats | None]:
    if policy == "propagate":
        raise InputError("`nan_policy='propagate'` is not supported by this function.")
    if policy not in ("raise", "omit"):
        raise InputError("nan_policy must be one of {None, 'raise', 'omit'}")
    gaps = np.isnan(np.asarray(x, float))
    if not (gaps.any() or np.isnan(y).any()):
        return x, y, sigma
    if policy == "raise":
        raise InputError("The input contains nan values")
    in_pandas = is_from(x, "pandas")
    gaps = gaps.T if in_pandas else gaps
    keep = ~(gaps.any(tuple(range(gaps.ndim - 1))) | np.isnan(y))
    if sigma is not None:
        sigma = sigma[keep] if sigma.ndim == 1 else sigma[np.ix_(keep, keep)]
    return x[keep] if in_pandas else np.asarray(x)[..., keep], y[keep], sigma
