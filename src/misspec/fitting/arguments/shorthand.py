"""Other ways to hand over data: columns by name, pandas objects and images."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import ColumnLike, InputsLike
from misspec.io.values import as_floats, is_from, named_columns
from misspec.models import evaluate_text


def from_table(
    x: InputsLike, y: ColumnLike, sigma: ColumnLike | None, groups: ColumnLike | None
) -> tuple[ArrayLike, ArrayLike | None, ArrayLike | None]:
    """y, sigma and groups, with any that is text taken from the table x."""
    if not (isinstance(y, str) or isinstance(sigma, str) or isinstance(groups, str)):
        return y, sigma, groups
    table = named_columns(x)
    if isinstance(y, str) and not y:
        raise InputError("y is missing: give it, or give a table as x and the model as 'y ~ ...'")
    if table is None:
        raise InputError("y, sigma and groups can name columns only where x is a table")
    if isinstance(groups, str) and groups not in table:
        raise InputError(f"there is no column {groups!r}; the columns are {list(table)}")
    y = evaluate_text(y, table) if isinstance(y, str) else y
    sigma = evaluate_text(sigma, table) if isinstance(sigma, str) else sigma
    return y, sigma, table[groups] if isinstance(groups, str) else groups


def check_alignment(*arguments: object) -> None:
    """Rows pair up by position, which is surely a slip if pandas labels them in another order."""
    indexes = [
        each.index
        for each in arguments
        if type(each) is not np.ndarray and each is not None and is_from(each, "pandas")
        if hasattr(each, "index")
    ]
    for index in indexes[1:]:
        if (
            len(index) == len(indexes[0])
            and not index.equals(indexes[0])
            and index.isin(indexes[0]).all()
        ):
            raise InputError(
                "the data hold the same pandas index in different orders: align them, "
                "or pass .to_numpy() to pair the rows by position"
            )


def flatten_image(
    x: Any, y: ArrayLike, sigma: ArrayLike | None
) -> tuple[InputsLike, ArrayLike, ArrayLike | None]:
    """An image and the grids of its coordinates as rows; anything else unchanged."""
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) < 2 or shape[-1] == 1:
        return x, y, sigma
    table = named_columns(x)
    grids = list(table.values()) if table is not None else [x] if np.ndim(x[0]) < len(shape) else x
    if any(np.shape(grid) != shape for grid in grids) or (table is None and len(grids) == 1):
        return x, y, sigma
    rows = tuple(as_floats(grid, "x").ravel() for grid in grids)
    if sigma is not None and np.shape(np.asarray(sigma)) == shape:
        sigma = as_floats(sigma, "sigma", like=y).ravel()
    return (
        (rows if table is None else dict(zip(table, rows, strict=True))),
        as_floats(y, "y").ravel(),
        sigma,
    )
