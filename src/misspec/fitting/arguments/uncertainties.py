"""The uncertainties that are more than a sigma for each y: a covariance matrix, and x_sigma."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import InputSigmaLike, InputsLike
from misspec.fitting.arguments.observations import per_row
from misspec.io.values import as_floats, named_columns
from misspec.models import evaluate_text
from misspec.models.inputs import Inputs

_ASYMMETRY = 1e-4  # In a correlation: a matrix that was printed and read back still passes.


def read_covariance_matrix(sigma: ArrayLike, shape: tuple[int, int]) -> Floats | None:
    """Sigma if it is a covariance matrix, with NaN on the diagonal for a row to drop."""
    size, points = shape
    if points == 1 or np.shape(np.asarray(sigma)) != (points, points):
        return None
    matrix = as_floats(sigma, "sigma")
    fault = _fault_of(matrix)
    if fault and size != points:  # Else it is a sigma for each row of each fit.
        raise InputError(f"sigma has the shape of a covariance matrix, but {fault}")
    return None if fault else (matrix + matrix.T) / 2


def _fault_of(matrix: Floats) -> str:
    kept = np.flatnonzero(np.isfinite(np.diagonal(matrix)))
    matrix = matrix[np.ix_(kept, kept)]
    if not np.isfinite(matrix).all() or not (np.diagonal(matrix) > 0).all():
        return "its diagonal is not positive, or its other entries are not finite"
    sigma = np.sqrt(np.diagonal(matrix))
    correlation = matrix / sigma / sigma[:, None]
    if not np.allclose(correlation, correlation.T, rtol=0, atol=_ASYMMETRY):
        return "it is not symmetric"
    try:
        np.linalg.cholesky(correlation - len(kept) * np.spacing(1.0) * np.eye(len(kept)))
    except np.linalg.LinAlgError:
        return "it is not positive definite"
    return ""


def read_x_sigma(
    x_sigma: InputSigmaLike, x: "InputsLike | None", inputs: Inputs, shape: tuple[int, int]
) -> Floats:
    """The sigma (inputs, m, n) of each input, and zero for those that are exact."""
    names = tuple(name for name in inputs.names if name not in inputs.labels)
    if names in ((), ("row",)):
        raise InputError("x_sigma needs a model of inputs that have one value for each row")
    if not isinstance(x_sigma, Mapping):
        if len(names) > 1:
            raise InputError(f"x_sigma must map some of the inputs {names} to their sigma")
        x_sigma = {names[0]: x_sigma}
    sigmas = np.zeros((len(inputs.names), *shape))
    for name, values in x_sigma.items():
        if name not in names:
            raise InputError(f"x_sigma names {name!r}, but the inputs are {names}")
        if isinstance(values, str):
            if (table := named_columns(x)) is None:
                raise InputError("x_sigma can name a column only where x is a table")
            values = evaluate_text(values, table)
        sigmas[names.index(name)] = per_row(values, shape, "x_sigma")
    if (negative := sigmas < 0).any():
        row = np.argwhere(negative)[0, -1]
        raise InputError(f"x_sigma is negative in row {row} (counting from 0)")
    return sigmas
