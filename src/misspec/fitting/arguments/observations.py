"""The user's x, y, sigma and groups as clean arrays with a leading axis of problems."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Bools, Floats, Ints, Objects
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import (
    InputsLike,
)
from misspec.fitting.arguments.labelled import new_codes
from misspec.io.values import as_floats, is_from, named_columns
from misspec.models.inputs import Inputs, Layout
from misspec.solve.problems import SMALLEST_VALUES, UNWEIGHTED, Problems
from misspec.weights.variance_law import law_behind
from misspec.weights.weighting import FitSample, Weighting


def read_response(y: ArrayLike, *, batch: bool) -> Floats:
    if batch and isinstance(y, list) and len({np.size(row) for row in y}) > 1:
        raise InputError("the rows of y differ in length: pad the shorter ones with NaN")
    values = as_floats(y, "y")
    if batch and values.ndim != 2:
        raise InputError(f"y must have shape (fits, points), not {values.shape}")
    if not batch and values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if not batch and values.ndim != 1:
        raise InputError(f"y must be one-dimensional, not {values.shape}; fit_many takes a batch")
    if values.size == 0:
        raise InputError("y is empty")
    tiny = not batch and not abs(values[0]) >= SMALLEST_VALUES
    if tiny and 0 < np.fmax.reduce(np.abs(values)) < SMALLEST_VALUES:
        raise InputError(f"y is too small to be squared, all below {SMALLEST_VALUES:g}: rescale it")
    return values if batch else values[None]


def read_inputs(
    x: InputsLike, shape: tuple[int, int], wanted: Sequence[str] | None, name: str = "x"
) -> Inputs:
    """The inputs for y of this shape. Of a table, only the columns in `wanted` are read."""
    if isinstance(x, Inputs):
        return x
    table = named_columns(x)
    if table is not None:
        names = tuple(table if wanted is None else (n for n in wanted if n in table))
        columns = _stacked([per_row(table[n], shape, n) for n in names], shape)
        if is_from(x, "pandas"):
            return Inputs(names, columns, "frame", type(x))
        return Inputs(names, columns, "mapping")
    if isinstance(x, tuple) and len(x) and np.ndim(x[0]):
        return _numbered(_stacked([per_row(column, shape, name) for column in x], shape), "rows")
    values, (size, points) = as_floats(x, name), shape
    if values.shape == (points,) or (size > 1 and values.shape == shape):
        return Inputs(("x",), np.array(values, order="C", ndmin=3))
    rows_first = values.ndim > 1 and values.shape[1:] in ((points,), shape)
    if rows_first:
        return _numbered(np.array(values.reshape(len(values), -1, points), order="C"), "rows")
    if values.ndim > 1 and values.shape[:-1] in ((points,), shape):
        return _numbered(_transposed(values.reshape(-1, points, values.shape[-1])), "columns")
    raise InputError(f"{name} has shape {values.shape}, which does not match {_of_y(shape)}")


def foreign_inputs(x: InputsLike, points: int) -> Inputs:
    """Stands in for an x that is not one value for each row, and that only a callable can read."""
    return Inputs(("row",), np.arange(float(points))[None, None], "foreign", x)


def read_new_inputs(
    x: InputsLike, like: Inputs, size: int, name: str = "x"
) -> tuple[Inputs, tuple[int, ...]]:
    """Inputs of the same kind as a fit's own but of any length, and the shape of one fit's."""
    if isinstance(x, Inputs):
        return x, x.columns.shape[2:]
    if like.layout == "foreign":
        raise InputError("this model's x is not one value for each row, so call the model itself")
    table = named_columns(x)
    labels = like.labels
    needed = [s for n in like.names for s in (labels[n].sources if n in labels else (n,))]
    if labels and table is None:
        raise InputError(f"with groups, {name} must be a mapping or table of {', '.join(needed)}")
    if table is not None and (missing := [n for n in needed if n not in table and n != "row"]):
        raise InputError(f"{name} lacks the input {missing[0]!r}")
    if table is not None:
        columns = [
            new_codes(labels[n], table) if n in labels else as_floats(table.get(n, 0.0), n)
            for n in like.names
        ]
    else:
        values, count = as_floats(x, name), len(like.names)
        axis = -1 if like.layout != "rows" and values.shape[-1:] == (count,) else 0
        if count == 1 and (values.ndim < 2 or like.layout not in ("rows", "columns")):
            columns = [values]
        elif values.ndim and values.shape[axis] == count and not isinstance(x, tuple):
            columns = list(np.moveaxis(values, axis, 0))
        elif isinstance(x, tuple) and len(x) == count:
            columns = list(values)
        else:
            raise InputError(f"{name} must hold the inputs {like.names}, but is {values.shape}")
    try:
        columns = list(np.broadcast_arrays(*columns))
    except ValueError:
        raise InputError(f"the inputs in {name} differ in length") from None
    own = columns[0].shape
    if size > 1 and len(own) > 1:
        if own[:-1] not in ((1,), (size,)):
            raise InputError(f"{name} must be (points,) or ({size}, points), not {own}")
        return replace(like, columns=np.array(columns)), own[-1:]
    return replace(like, columns=np.array(columns).reshape(len(columns), 1, -1)), own


def read_sigma(
    sigma: ArrayLike, y: ArrayLike | None, shape: tuple[int, int], may_vanish: Bools | bool = False
) -> Floats:
    """Sigma as (m, n). A value that is not positive is an error if all problems share it."""
    values = per_row(as_floats(sigma, "sigma", like=y), shape, "sigma")
    if len(values) == 1 and np.count_nonzero(values <= 0):
        check_sigma(np.where((values == 0) & may_vanish, 1.0, values))
    return values if values.shape == shape else np.broadcast_to(values, shape)


def check_sigma(sigma: Floats) -> None:
    if (invalid := sigma <= 0).any():
        problem, row = np.argwhere(invalid)[0]
        raise InputError(
            f"sigma must be positive, but is {sigma[problem, row]:g} in row {row} (counting from "
            "0); give NaN to drop a row"
        )


def read_groups(groups: ArrayLike, shape: tuple[int, int]) -> Ints:
    """Labels of any kind as codes (m, n) below n, and -1 where there is none."""
    import pandas as pd

    labels: Objects = np.ma.filled(np.ma.asarray(groups, dtype=object), None)
    if labels.shape not in (shape, shape[1:]):
        raise InputError(f"groups has shape {labels.shape}, which does not match {_of_y(shape)}")
    codes = pd.factorize(labels.ravel())[0].reshape(labels.shape)
    if codes.max() >= shape[1]:  # Labels differ between problems: number each problem's afresh.
        codes = np.array([pd.factorize(row)[0] for row in labels])
    return np.broadcast_to(codes, shape)


def without_missing_rows(given: FitSample, weighting: Weighting) -> tuple[FitSample, Bools]:
    """A copy in which missing rows weigh nothing, and the problems whose sigma is not positive."""
    problems, sigma, groups = given.problems, given.sigma, given.groups
    y, invalid = np.array(problems.y, order="C"), np.zeros(len(problems), bool)
    present = np.isfinite(y)
    for inputs in (problems.inputs, given.setpoints):
        if inputs and not inputs.finite:
            present &= np.isfinite(inputs.columns).all(0)
    if groups is not None:
        present &= groups >= 0
        groups = np.maximum(groups, 0)
    if (x_sigma := given.x_sigma) is not None:
        present &= np.isfinite(x_sigma).all(0)
        x_sigma = np.where(present, x_sigma, 0.0)
    law = None
    if sigma is not None:
        present &= np.isfinite(sigma)
        if weighting.replaces_sigma and (law := law_behind(sigma, y, present)):
            sigma = np.where((sigma == 0) & law.varies[:, None], np.sqrt(law.floor), sigma)
        invalid = np.any(sigma <= 0, axis=-1)
        present &= ~invalid[:, None]
        sigma = np.array(sigma, order="C")
        sigma[~present] = 1.0
    roots = UNWEIGHTED if np.count_nonzero(present) == y.size else present.astype(np.float64)
    problems = Problems(problems.model, problems.inputs, y, roots, problems.lower, problems.upper)
    clean = replace(
        given, problems=problems, sigma=sigma, groups=groups, x_sigma=x_sigma, sigma_law=law
    )
    return clean, invalid


def per_row(column: ArrayLike, shape: tuple[int, int], name: str) -> Floats:
    """One value for each row, as (1, n) if all problems share it and else as (m, n)."""
    values = as_floats(column, name)
    if values.shape == shape[1:]:
        return values[None]
    if values.shape == (shape[1], 1) and shape[0] == 1:
        values = values.T
    if values.shape not in ((), (1, shape[1]), shape, (shape[0], 1)):
        raise InputError(f"{name} has shape {values.shape}, which does not match {_of_y(shape)}")
    return np.broadcast_to(values, (len(values) if values.ndim == 2 else 1, shape[1]))


def _stacked(columns: list[Floats], shape: tuple[int, int]) -> Floats:
    return np.array(np.broadcast_arrays(*columns)) if columns else np.zeros((0, 1, shape[1]))


def _transposed(values: Floats) -> Floats:
    """(m, n, inputs) as (inputs, m, n), in pieces: in one go it would miss the cache throughout."""
    out = np.empty((values.shape[2], *values.shape[:2]))
    for first in range(0, values.shape[1], 2048):
        out[..., first : first + 2048] = np.moveaxis(values[:, first : first + 2048], -1, 0)
    return out


def _numbered(columns: Floats, layout: Layout) -> Inputs:
    names = tuple(f"x{k + 1}" for k in range(len(columns)))
    return Inputs(names if len(names) > 1 else ("x",), columns, layout)


def _of_y(shape: tuple[int, int]) -> str:
    return f"the {shape[1]} values of y" if shape[0] == 1 else f"y of shape {shape}"
