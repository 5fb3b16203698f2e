"""`fit` and `fit_many`."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np

from misspec.errors import FitError, FitWarning, InputError, checked_count, unknown_choice
from misspec.fitting.arguments.measurements import (
    read_groups,
    read_new_inputs,
    read_response,
    read_sigma,
    without_missing_rows,
)
from misspec.fitting.arguments.methods import choose_methods
from misspec.fitting.arguments.parameters import read_parameters
from misspec.fitting.arguments.shorthand import check_alignment, flatten_image, from_table
from misspec.fitting.arguments.specification import specify
from misspec.fitting.block import Block
from misspec.fitting.fit_result import Fit
from misspec.fitting.growth import grow_network
from misspec.fitting.wording import trouble
from misspec.models import Network, split_formula
from misspec.models.inputs import Inputs
from misspec.runtime.memory import keep_freed_memory
from misspec.runtime.threads import map_threads
from misspec.solve.problems import BLOCK_POINTS, UNWEIGHTED, Problems, blocks
from misspec.solve.solver import Search
from misspec.solve.status import Status
from misspec.weights.weighting import Design, FitSample

MAX_RESTARTS = 10_000


def fit(
    model: Any,
    x: Any,
    y: Any = None,
    sigma: Any = None,
    *,
    start: Any = None,
    bounds: Any = None,
    fixed: Any = None,
    inputs: Any = "random",
    weights: Any = "auto",
    covariance: Any = "auto",
    groups: Any = None,
    restarts: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Fit:
    """Fit a model by least squares, with error bars that hold when it is only an approximation.

    Parameters
    ----------
    model
        An expression such as ``"a*exp(-x/tau) + c"``, a function ``f(x, *params)``, or an object
        from `misspec.models`.
    x
        An array, named ``x`` in an expression (``x1``, ``x2``... if it holds several inputs), or
        a mapping or table of named inputs.
    y
        The observations. With a table as `x`, this, `sigma` and `groups` may name its columns,
        and a model ``"y ~ ..."`` names it too.
    sigma
        The standard deviation of each observation. Rows with NaN in x, y or sigma are dropped.
    start
        A sequence, or a mapping by name. Whatever is missing is searched for.
    bounds
        ``{name: (lower, upper)}`` with None for no limit, or SciPy's ``(lowers, uppers)``.
    fixed
        ``{name: value}`` for parameters that are not to be fitted.
    inputs
        ``"random"`` if the inputs were sampled, ``"fixed"`` if they were chosen, or the setpoints
        that they scatter around. This decides what a repeat of the experiment means.
    weights
        "auto", "equal", "inverse-variance", "adaptive", "grouped", "long-grouped", or a
        `LongAdaptive` or `LongGrouped`.
    covariance
        "auto", "isj", "known-sigma", "hc0" to "hc3", "matched", "plugin" (also "nu1"), "nu2",
        "cluster", "hac", "bootstrap", or a `HAC` or `Bootstrap`.
    groups
        A label for each row: rows of one variance or, with ``covariance="cluster"``, one cluster.
    restarts
        How many searched starts to try. By default, some where `start` is incomplete or fails.
    seed
        For the search and the bootstrap.
    threads
        For batches; by default every core, or one inside a pool of yours.

    Raises `InputError` for unusable arguments and `FitError` where there is no estimate at all.
    Any other trouble is named by the result's ``status``, with a `FitWarning`.
    """
    options = (start, bounds, fixed, inputs, weights, covariance, groups, restarts, seed, threads)
    if isinstance(model, Network) and model.hidden is None:
        result = grow_network(lambda size: _fit(Network(size), x, y, sigma, False, *options))
    else:
        result = _fit(model, x, y, sigma, False, *options)
    if result.status == Status.TOO_FEW_POINTS.label:
        raise InputError(trouble(result))
    if result.status == Status.NOT_FINITE.label:
        raise FitError(trouble(result)) from result.model.last_error
    if result.status != Status.OK.label:
        warnings.warn(trouble(result), FitWarning, stacklevel=2)
    return result


def fit_many(
    model: Any,
    x: Any,
    y: Any,
    sigma: Any = None,
    *,
    start: Any = None,
    bounds: Any = None,
    fixed: Any = None,
    inputs: Any = "random",
    weights: Any = "auto",
    covariance: Any = "auto",
    groups: Any = None,
    restarts: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Fit:
    """Fit one model to each row of `y` (m, n), with the arguments and results of `fit`.

    Inputs, sigma and groups are (n,) or (m, n), and starts (p,) or (m, p). Pad shorter data with
    NaN. Results gain a leading axis of m, and a fit that fails gets a status instead of raising.
    """
    options = (start, bounds, fixed, inputs, weights, covariance, groups, restarts, seed, threads)
    return _fit(model, x, y, sigma, True, *options)


def _fit(
    model: Any,
    x: Any,
    y: Any,
    sigma: Any,
    batch: bool,
    start: Any,
    bounds: Any,
    fixed: Any,
    inputs: Any,
    weights: Any,
    covariance: Any,
    groups: Any,
    restarts: int | None,
    seed: int,
    threads: int | None,
) -> Fit:
    response = split_formula(model)[0] if isinstance(model, str) else ""
    response = y if isinstance(y, str) else response
    y, sigma, groups = from_table(x, response if y is None else y, sigma, groups)
    check_alignment(x, y, sigma, groups)
    if not batch:
        x, y, sigma = flatten_image(x, y, sigma)
    values = read_response(y, batch=batch)
    shape = (len(values), values.shape[1])
    function, columns = specify(model, x, shape, start)
    parameters = read_parameters(function.names, len(values), start, bounds, fixed)
    if parameters.fixed:
        function = function.holding(parameters.fixed)
    function = function.within(parameters.lower, parameters.upper)
    design, setpoints = _design(inputs, columns, shape)

    sigma = None if sigma is None else read_sigma(sigma, y, shape)
    groups = None if groups is None else read_groups(groups, shape)
    problems = Problems(function, columns, values, UNWEIGHTED, parameters.lower, parameters.upper)
    search = _search(restarts, seed)
    sample = FitSample(problems, parameters.start, search, design, sigma, groups, setpoints)
    weighting, estimator = choose_methods(weights, covariance, sample)

    def solve_block(part: slice) -> Block:
        with np.errstate(all="ignore"):
            clean, invalid_sigma = without_missing_rows(sample.take(part))
            block = Block.solved(part, clean, weighting, estimator)
        block.status[invalid_sigma] = Status.INVALID_SIGMA
        return block

    # The user's own code may not be safe to run on several threads, unless they say so.
    threads = threads if function.pointwise or threads is not None else 1
    if values.size > BLOCK_POINTS:
        keep_freed_memory()
    solved = map_threads(solve_block, blocks(*shape), threads)
    requested = {"weights": weights, "covariance": covariance}
    return Fit(solved, parameters, requested, response or "y", batch=batch)


def _design(inputs: Any, like: Inputs, shape: tuple[int, int]) -> tuple[Design, Inputs | None]:
    if isinstance(inputs, str):
        if inputs not in ("random", "fixed"):
            raise unknown_choice("inputs, unless it is an array,", inputs, ("random", "fixed"))
        return ("random" if inputs == "random" else "fixed"), None
    setpoints, _ = read_new_inputs(inputs, like, shape[0], "inputs")
    if setpoints.columns.shape[-1] != shape[1]:
        raise InputError(
            f"inputs must be 'random', 'fixed' or a setpoint for each of {shape[1]} rows"
        )
    return "jittered", setpoints


def _search(restarts: Any, seed: Any) -> Search:
    if restarts is not None:
        restarts = checked_count(restarts, "restarts", MAX_RESTARTS, least=0)
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed must be a whole number, at least 0, not {seed!r}")
    return Search(restarts, int(seed))
