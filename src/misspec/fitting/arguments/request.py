"""From everything that the user passed to the sample that is fitted."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from misspec.errors import InputError, unknown_choice
from misspec.fitting.arguments.complex_rows import (
    complex_model,
    is_complex,
    parts,
    sigma_of_parts,
    twice,
)
from misspec.fitting.arguments.fit_options import ColumnLike, FitOptions, InputsLike, ModelLike
from misspec.fitting.arguments.methods import choose_loss
from misspec.fitting.arguments.observations import (
    read_groups,
    read_new_inputs,
    read_response,
    read_sigma,
)
from misspec.fitting.arguments.parameters import Parameters, read_parameters
from misspec.fitting.arguments.shorthand import check_alignment, flatten_image, from_table
from misspec.fitting.arguments.specification import specify
from misspec.fitting.arguments.uncertainties import read_covariance_matrix, read_x_sigma
from misspec.models import split_formula
from misspec.models.base import is_unbounded
from misspec.models.inputs import Inputs
from misspec.models.tracing import confirm_start
from misspec.runtime.records import record
from misspec.solve.problems import UNWEIGHTED, Problems
from misspec.weights.weighting import Design, FitSample


@record
class FitRequest:
    """A call of `fit` or `fit_many`, checked. `sample` still holds its missing rows."""

    sample: FitSample
    parameters: Parameters
    options: FitOptions
    response: str
    is_batch: bool


def read_request(
    model: ModelLike,
    x: InputsLike,
    y: ColumnLike | None,
    sigma: ColumnLike | None,
    options: FitOptions,
    *,
    batch: bool,
) -> FitRequest:
    response = split_formula(model)[0] if isinstance(model, str) else ""
    response = y if isinstance(y, str) else response
    y, sigma, groups = from_table(x, response if y is None else y, sigma, options.groups)
    per = (
        options.per.values() if options.per is not None and isinstance(options.per, Mapping) else ()
    )
    check_alignment(x, y, sigma, groups, *per)
    if is_complex(y):
        *size, rows = np.shape(y)
        model, x = complex_model(model, x, (int(np.prod(size)), rows), options)
        y, sigma, groups = parts(y), sigma_of_parts(sigma, np.shape(y)), twice(groups, rows)
        options = replace(options, per=twice(options.per, rows))
    elif not batch:
        x, y, sigma = flatten_image(x, y, sigma)
    values = read_response(y, batch=batch)
    shape = (len(values), values.shape[1])
    function, columns = specify(model, x, values, options)
    parameters = read_parameters(
        function, len(values), options.start, options.bounds, options.fixed
    )
    if parameters.fixed:
        function = function.holding(parameters.fixed)
    if function is model or not is_unbounded(
        parameters.lower, parameters.upper
    ):  # Another fit's has its bounds.
        function = function.within(parameters.lower, parameters.upper)
    confirm_start(function, parameters.start, parameters.lower, parameters.upper, columns)
    design, setpoints = _design(options.inputs, columns, shape)
    matrix = None if sigma is None else read_covariance_matrix(sigma, shape)
    sigma = sigma if matrix is None else np.sqrt(np.diagonal(matrix))
    x_sigma = options.x_sigma
    sample = FitSample(
        Problems(function, columns, values, UNWEIGHTED, parameters.lower, parameters.upper),
        parameters.start,
        options.search(),
        design,
        sigma=None if sigma is None else read_sigma(sigma, y, shape, may_vanish=values == 0),
        groups=None if groups is None else read_groups(groups, shape),
        setpoints=setpoints,
        loss=choose_loss(options.loss),
        x_sigma=None if x_sigma is None else read_x_sigma(x_sigma, x, columns, shape),
        covariance_matrix=matrix,
    )
    return FitRequest(sample, parameters, options, response or "y", batch)


def _design(
    inputs: InputsLike, like: Inputs, shape: tuple[int, int]
) -> tuple[Design, Inputs | None]:
    if isinstance(inputs, str):
        if inputs not in ("random", "fixed"):
            raise unknown_choice("inputs, unless it is an array,", inputs, ("random", "fixed"))
        return ("random" if inputs == "random" else "fixed"), None
    count = len(like.names) - len(like.labels)
    setpoints, _ = read_new_inputs(
        inputs, like.first(count, like.columns[:count]), shape[0], "inputs"
    )
    if setpoints.columns.shape[-1] != shape[1]:
        raise InputError(
            f"inputs must be 'random', 'fixed' or a setpoint for each of {shape[1]} rows"
        )
    columns = np.broadcast_arrays(*setpoints.columns, *like.columns[count:])
    return "jittered", replace(like, columns=np.array(columns))
