"""Fits as plain values and as data frames."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from misspec.fitting.arguments.stacks import Stack
from misspec.fitting.intervals.inference import FitInference, Method
from misspec.fitting.presentation.fit_notes import notes
from misspec.models.families import MAX_PARAMETERS

if TYPE_CHECKING:
    import pandas as pd
    import xarray

FORMAT_VERSION = 1
_SCALARS = (
    "status",
    "weights",
    "covariance",
    "delta",
    "n_points",
    "n_dropped",
    "dof",
    "rss",
    "chi2",
)


def as_dict(fit: FitInference, method: Method) -> Any:
    shared = {
        "format_version": FORMAT_VERSION,
        "model": fit.model.text,
        "inputs": fit.inputs,
        "loss": fit.options.loss,
        "names": list(fit.names),
    }
    arrays = {
        "params": fit.params,
        "stderr": fit.stderr,
        "conf_int": fit.conf_int(method=method),
        # Beyond this it would dwarf the data: only a fit of many groups has more.
        "cov": fit.cov if len(fit.names) <= MAX_PARAMETERS else np.full(np.shape(fit.rss), np.nan),
    }
    arrays |= {name: getattr(fit, name) for name in _SCALARS}
    plain = {name: plain_values(values) for name, values in arrays.items()}
    if not fit.is_batch:
        return (
            shared
            | plain
            | {"set_aside": np.flatnonzero(fit.set_aside).tolist(), "notes": notes(fit)}
        )
    return [
        shared | dict(zip(plain, row, strict=True)) for row in zip(*plain.values(), strict=True)
    ]


def as_frame(fit: FitInference, method: Method, stack: Stack | None) -> "pd.DataFrame":
    import pandas as pd

    ends = fit.conf_int(method=method)
    parts = {
        "value": fit.params,
        "stderr": fit.stderr,
        "lower": ends[..., 0],
        "upper": ends[..., 1],
    }
    if not fit.is_batch:
        return pd.DataFrame(parts, index=pd.Index(fit.names, name="parameter"))
    columns = [
        (name if part == "value" else f"{name}_{part}", values[:, j])
        for j, name in enumerate(fit.names)
        for part, values in parts.items()
    ]
    # A parameter may well be called delta, and keeps that name.
    columns += [
        (f"fit_{name}" if name in fit.names else name, getattr(fit, name)) for name in _SCALARS
    ]
    frame = pd.concat([pd.Series(values, name=name) for name, values in columns], axis=1)
    if stack is None:
        return frame
    dims = stack.dims or (None,) * len(stack.shape)
    levels = [
        np.asarray(stack.coords.get(dim, range(size)))
        for dim, size in zip(dims, stack.shape, strict=True)
    ]
    index = pd.MultiIndex.from_product(levels, names=dims)
    return frame.set_axis(index if len(levels) > 1 else index.get_level_values(0))


def as_dataset(fits: FitInference, method: Method, stack: Stack | None) -> "xarray.Dataset":
    import xarray

    stack, frame = stack or Stack((len(fits),)), as_frame(fits, method, None)
    dims = stack.dims or tuple(f"dim_{k}" for k in range(len(stack.shape)))
    variables = {name: (dims, frame[name].to_numpy().reshape(stack.shape)) for name in frame}
    return xarray.Dataset(variables, stack.coords)


def plain_values(values: ArrayLike) -> Any:
    array = np.asarray(values)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array.astype(object), None)  # type: ignore[call-overload]
    return array.tolist()
