"""`fit` and `fit_many`."""

import warnings
from collections.abc import Mapping

import numpy as np

from misspec.covariance.estimator import Estimator
from misspec.errors import FitError, FitWarning, InputError
from misspec.fitting.arguments.fit_options import (
    BoundsLike,
    ColumnLike,
    FitOptions,
    InputSigmaLike,
    InputsLike,
    ModelLike,
    ValuesLike,
)
from misspec.fitting.arguments.methods import choose_methods
from misspec.fitting.arguments.observations import (
    check_sigma,
    without_missing_rows,
)
from misspec.fitting.arguments.request import FitRequest, read_request
from misspec.fitting.arguments.stacks import unstacked
from misspec.fitting.block import Block
from misspec.fitting.fit_result import Fit
from misspec.fitting.groups.groups_block import GroupsBlock, has_many_groups
from misspec.fitting.groups.groups_fit import GroupsFit
from misspec.fitting.growth import grow_network
from misspec.fitting.presentation.fit_notes import trouble
from misspec.models import Network
from misspec.runtime.memory import keep_freed_memory
from misspec.runtime.threads import map_threads
from misspec.solve.problems import BLOCK_POINTS, blocks
from misspec.solve.status import Status
from misspec.weights.weighting import Weighting


def fit(
    model: ModelLike,
    x: InputsLike,
    y: ColumnLike | None = None,
    sigma: ColumnLike | None = None,
    *,
    start: ValuesLike | None = None,
    bounds: BoundsLike | None = None,
    fixed: Mapping[str, float] | None = None,
    inputs: InputsLike = "random",
    weights: str | Weighting = "auto",
    covariance: str | Estimator = "auto",
    groups: ColumnLike | None = None,
    loss: str = "squares",
    x_sigma: InputSigmaLike | None = None,
    per: Mapping[str, ColumnLike] | None = None,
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
        The standard deviation of each observation, or their covariance matrix. Rows with NaN in
        x, y or sigma are dropped.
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
        "auto", "equal", "inverse-variance", "counts", "proportional", "power", "adaptive",
        "grouped", "long-grouped", or a `LongAdaptive` or `LongGrouped`.
    covariance
        "auto", "independent", "isj", "known-sigma", "hc0" to "hc3", "matched", "plugin" (also
        "nu1"), "nu2", "serial", "cluster", "hac", "bootstrap", or a `HAC` or `Bootstrap`.
    groups
        A label for each row: rows that may share an error or, without sigma, a variance.
    loss
        "squares", or "robust" to set stray points aside. Also "biweight" (which "robust" is),
        "huber", "cauchy", "soft_l1" and "arctan". The scale is found from the residuals.
    x_sigma
        The standard deviation of each input: values, or a mapping of some inputs' names to them.
    per
        ``{name: labels}``, or a column's name, for a parameter that takes a value for each label,
        as ``ec50[drug]`` does in an expression. The other parameters are shared.
    restarts
        How many searched starts to try. By default, some where `start` is incomplete or fails.
    seed
        For the search and the bootstrap.
    threads
        For batches; by default every core, or one inside a pool of yours.

    Raises `InputError` for unusable arguments and `FitError` where there is no estimate at all.
    Any other trouble is named by the result's ``status``, with a `FitWarning`.
    """
    options = FitOptions(
        start=start,
        bounds=bounds,
        fixed=fixed,
        inputs=inputs,
        weights=weights,
        covariance=covariance,
        groups=groups,
        loss=loss,
        x_sigma=x_sigma,
        per=per,
        restarts=restarts,
        seed=seed,
        threads=threads,
    )

    def fit_of(model: ModelLike) -> Fit:
        request = read_request(model, x, y, sigma, options, batch=False)
        result = _solved(request)
        if result.status == Status.INVALID_SIGMA.label:
            check_sigma(request.sample.required_sigma("its check"))
        return result

    if isinstance(model, Network) and model.hidden is None:
        result = grow_network(lambda size: fit_of(Network(size)))
    else:
        result = fit_of(model)
    if result.status == Status.TOO_FEW_POINTS.label:
        raise InputError(trouble(result))
    if result.status == Status.NOT_FINITE.label:
        raise FitError(trouble(result)) from result.model.last_error
    if result.status != Status.OK.label:
        warnings.warn(trouble(result), FitWarning, stacklevel=2)
    return result


def fit_many(
    model: ModelLike,
    x: InputsLike,
    y: ColumnLike,
    sigma: ColumnLike | None = None,
    *,
    start: ValuesLike | None = None,
    bounds: BoundsLike | None = None,
    fixed: Mapping[str, float] | None = None,
    inputs: InputsLike = "random",
    weights: str | Weighting = "auto",
    covariance: str | Estimator = "auto",
    groups: ColumnLike | None = None,
    loss: str = "squares",
    x_sigma: InputSigmaLike | None = None,
    per: Mapping[str, ColumnLike] | None = None,
    restarts: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Fit:
    """Fit one model to each row of `y` (m, n), with the arguments and results of `fit`.

    Inputs, sigma, x_sigma and groups are (n,) or (m, n), and starts (p,) or (m, p). All fits share
    a covariance matrix. Pad shorter data with NaN. Results gain a leading axis of m, and a fit
    that fails gets a status instead of raising.

    `y` may also be a stack (..., n) or an xarray DataArray, and the results then take its shape.
    """
    options = FitOptions(
        start=start,
        bounds=bounds,
        fixed=fixed,
        inputs=inputs,
        weights=weights,
        covariance=covariance,
        groups=groups,
        loss=loss,
        x_sigma=x_sigma,
        per=per,
        restarts=restarts,
        seed=seed,
        threads=threads,
    )
    flat = unstacked(model, x, y, sigma, options)
    fits = _solved(read_request(model, flat.x, flat.y, flat.sigma, flat.options, batch=True))
    return fits.in_stack(flat.stack) if flat.stack else fits


def _solved(request: FitRequest) -> Fit:
    sample, options = request.sample, request.options
    weighting, estimator = choose_methods(options.weights, options.covariance, sample)

    many = has_many_groups(sample.problems.model)

    def solve_block(part: slice) -> Block:
        own = sample if len(parts) == 1 else sample.take(part)
        with np.errstate(all="ignore"):
            clean, invalid_sigma = without_missing_rows(own, weighting)
            block = (GroupsBlock if many else Block).solved(part, clean, weighting, estimator)
        if clean.sigma is not None:
            block.status[invalid_sigma] = int(Status.INVALID_SIGMA)
        return block

    problems = sample.problems
    # The user's own code may not be safe to run on several threads, unless they say so.
    threads = options.threads if problems.model.pointwise or options.threads is not None else 1
    if problems.y.size > BLOCK_POINTS:
        keep_freed_memory()
    parts = blocks(len(problems), BLOCK_POINTS if many else problems.y.shape[1])
    solved, kind = map_threads(solve_block, parts, threads), GroupsFit if many else Fit
    return kind(solved, request.parameters, options, request.response, batch=request.is_batch)
