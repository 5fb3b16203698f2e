"""`curve_fit`: SciPy's call and estimates, with a covariance that allows for a wrong model."""

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import FitError, InputError
from misspec.fitting.api import fit_many
from misspec.fitting.arguments.callables import NamedFunction
from misspec.fitting.arguments.fit_options import (
    BoundsLike,
    Function,
)
from misspec.fitting.fit_result import Fit
from misspec.fitting.presentation.fit_notes import trouble
from misspec.integrations.scipy_arguments import NO_BOUNDS, check_dates, read_data, read_start
from misspec.models.base import no_bounds
from misspec.models.fingerprint import fingerprint
from misspec.runtime.records import record
from misspec.solve.linearization import linearize
from misspec.solve.status import Status

# SciPy's robust losses, as functions of the squared residual.
_LOSSES: dict[str, Callable[[Floats], Floats]] = {
    "soft_l1": lambda z: 2 * z / (np.sqrt(1 + z) + 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(z) - 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
}
_BUDGETS, _MOST_CALLS = ("maxfev", "max_nfev"), 2**31 - 1  # MINPACK counts in 32 bits.


def curve_fit(
    f: Function,
    xdata: Any,
    ydata: ArrayLike,
    p0: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: BoundsLike = NO_BOUNDS,
    method: str | None = None,
    jac: Function | str | None = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    **kwargs: Any,
) -> Any:
    """`scipy.optimize.curve_fit`, with the same arguments, results and exceptions.

    `popt` minimises the same sum of squares. `pcov` is the HC3 sandwich, which stays valid when
    the noise is uneven or the model only an approximation, widened where the residuals show
    correlated noise or errors that replicates share. ``absolute_sigma=True`` gives SciPy's own,
    from `sigma` alone. A variance that cannot be estimated is infinite, and an
    `OptimizeWarning` says why.

    `method`, `jac` and further keywords, such as `maxfev`, go to SciPy's solver, and misspec's
    carries on from where that stops. A `maxfev` past 2**31 - 1 counts as that. `misspec.fit` also
    gives intervals, checks and plots.
    """
    start, limits = read_start(f, p0, bounds)
    check_dates(f, xdata, start)
    x, y, sigma = read_data(xdata, ydata, sigma, check_finite, nan_policy)
    if y.size == 1:  # One y stands for all the rows that f returns.
        y = np.full(np.size(f(x, *start)), y[0])
        sigma = None if sigma is None else np.full(y.shape, sigma[0])
    for name in _BUDGETS:
        if (kwargs.get(name) or 0) > _MOST_CALLS:
            kwargs[name] = _MOST_CALLS
    problem = _Problem(
        f, x, y, sigma, limits, absolute_sigma, {"method": method, "jac": jac} | kwargs
    )

    steered = method is not None or jac is not None or bool(kwargs)
    fits, calls = None if steered else problem.solve(start), 0
    if fits is None or _failed(fits):
        start, _, details, *_ = first = problem.solve_by_scipy(start)
        if absolute_sigma and problem.loss:
            return first if full_output else first[:2]
        fits, calls = problem.solve(start), details["nfev"]
    if fits.status[0] == Status.NOT_FINITE.label:
        raise FitError(f"Optimal parameters not found: {trouble(fits[0])}")

    popt = start if _failed(fits) else fits.params[0]
    pcov = _unscaled(fits) if absolute_sigma else fits.blocks[0].cov[0]
    if fits.status[0] != Status.OK.label and not (absolute_sigma and _exact(fits)):
        _warn(fits, pcov)
        pcov = np.where(np.isnan(pcov), np.inf, pcov)
    if not full_output:
        return popt, pcov
    _, _, details, message, flag = problem.solve_by_scipy(popt, observed=False)
    return popt, pcov, details | {"nfev": calls + details["nfev"]}, message, flag


@record
class _Problem:
    f: Function
    x: Any
    y: Floats
    sigma: Floats | None
    limits: tuple[Floats, Floats]
    absolute_sigma: bool
    options: dict[str, Any]

    @property
    def loss(self) -> Callable[[Floats], Floats] | None:
        loss = self.options.get("loss")
        return (lambda z: loss(z)[0]) if callable(loss) else _LOSSES.get(loss or "")

    def solve(self, start: Floats) -> Fit:
        """A batch of one, so that trouble is a status."""
        x, y, sigma = _traceable(self.x), self.y, self.sigma
        # A function that has nothing to compare x with cannot tell a copy from the original.
        direct = x is self.x and np.shape(x) == y.shape and fingerprint(self.f)
        model = self.f if direct else self._model
        if self.loss or (sigma is not None and sigma.ndim == 2):
            (model, y), x, sigma = self._transformed(), None, None
        return fit_many(
            NamedFunction(model, _names(len(start))),
            x,
            y[None],
            sigma,
            start=start,
            bounds=None if self.limits is no_bounds(len(start)) else self.limits,
            weights="equal" if sigma is None else "inverse-variance",
            covariance="isj" if self.absolute_sigma else "auto",
            # Where y is constant f returns residuals, and no fit would look better than flat.
            restarts=0 if y[0] == y[-1] and (y == y[0]).all() else None,
        )

    def solve_by_scipy(self, start: Floats, *, observed: bool = True) -> Any:
        from scipy.optimize import OptimizeWarning, curve_fit

        hidden = () if observed else ("verbose", "callback")
        options = {name: value for name, value in self.options.items() if name not in hidden}
        arguments = (self._flat, self.x, self.y, start, self.sigma, True, False, self.limits)
        with warnings.catch_warnings(action="ignore", category=OptimizeWarning):
            return curve_fit(*arguments, full_output=True, **options)

    def _flat(self, x: Any, *params: ArrayLike) -> ArrayLike:
        return np.ravel(self.f(x, *params))

    def _model(self, x: Any, *params: ArrayLike) -> ArrayLike:
        """On the data's own rows, f gets x just as SciPy would pass it."""
        own = x is None or (isinstance(x, np.ndarray) and x.shape == self.x.shape)
        return self.f(self.x if own else x, *params)

    def _transformed(self) -> tuple[Callable[..., Floats], Floats]:
        """A model and a y whose plain sum of squares is the objective."""
        whiten, loss = _whitener(self.sigma), self.loss
        y, scale = whiten(self.y), self.options.get("f_scale", 1.0)

        def model(_: None, *params: ArrayLike) -> Floats:
            values = whiten(np.broadcast_to(self._flat(self.x, *params), y.shape))
            if loss is None:
                return values
            misses = (values - y) / scale
            return y + scale * np.copysign(np.sqrt(loss(misses**2)), misses)

        return model, y


@cache
def _names(count: int) -> tuple[str, ...]:
    return tuple(f"popt[{j}]" for j in range(count))


def _whitener(sigma: Floats | None) -> Callable[[Floats], Floats]:
    from scipy.linalg import LinAlgError, cholesky, solve_triangular

    if sigma is None or sigma.ndim == 1:
        return lambda values: values / (1.0 if sigma is None else sigma)
    try:
        root = cholesky(sigma, lower=True)
    except LinAlgError as error:
        raise InputError("`sigma` must be positive definite.") from error
    return lambda values: solve_triangular(root, values, lower=True, check_finite=False)


def _traceable(x: Any) -> Floats | None:
    """x as a plain array, if it is one, on which f may be recorded for exact derivatives."""
    if getattr(x, "dtype", object) != np.float64 or x.ndim > 2:
        return None
    values = np.asarray(x)
    return values if math.isfinite(np.vdot(values, values)) else None


def _failed(fits: Fit) -> bool:
    return int(fits.blocks[0].status[0]) >= Status.NOT_CONVERGED


def _exact(fits: Fit) -> bool:
    """Whether the only trouble is a lack of residuals, which errors from sigma do not need."""
    return bool(fits.status[0] == Status.FULL_LEVERAGE.label)


def _unscaled(fits: Fit) -> Floats:
    """(J'WJ)^-1, which like SciPy's takes no notice of bounds."""
    block = fits.blocks[0]
    local = (
        linearize(block.weighted.problems, block.params) if block.at_bound.any() else block.local
    )
    if _failed(fits) or not local.determined.all():
        return np.full(local.basis.shape[1:], np.inf)
    return local.basis[0] @ local.basis[0].T


def _warn(fits: Fit, pcov: Floats) -> None:
    from scipy.optimize import OptimizeWarning

    if np.isfinite(pcov).all():
        message = "The solution lies at a bound, of which the covariance takes no notice."
    else:
        message = f"Covariance of the parameters could not be estimated. {trouble(fits[0])}"
    warnings.warn(message, OptimizeWarning, stacklevel=3)
