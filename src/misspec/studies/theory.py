"""What least squares tends to as n grows: the theory of Long (2017), by numerical integration.

Long treats linear models with random inputs. Here the gradient takes the place of his x, the full
Hessian that of E[x x'], and chosen inputs lose the part of the misfit that never varies.

Every function takes the truth, model and design of `study`, and a fit's `start`, `bounds`, `fixed`
and `restarts`. Matrices cover the parameters that are not fixed.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import ModelLike
from misspec.studies.designs import Design, flattened
from misspec.studies.scenario import NoiseLike, Scenario, Truth, as_noise, free_params, own_inputs
from misspec.weights.published import gamma_matrix

_SIGMA_PANELS = 50

LimitWeights: TypeAlias = str | float | Callable[[Floats], ArrayLike]


def best_approximation(truth: Truth, model: ModelLike, design: Design, **options: Any) -> Floats:
    """The parameters that minimise the mean squared gap to the truth over the design."""
    return Scenario(truth, model, design, options=options).approximate(*design.population()).params


def misfit_matrices(
    truth: Truth, model: ModelLike, design: Design, **options: Any
) -> tuple[Floats, Floats]:
    """Long's A and B: with equal weights and even noise, n Cov tends to A + sigma^2 B."""
    return _Limit(Scenario(truth, model, design, options=options), "equal").variances()


def optimal_delta(
    truth: Truth, model: ModelLike, design: Design, gamma: ArrayLike = "trace", **options: Any
) -> float:
    """The Delta for which 1/(sigma^2 + Delta) minimises Gamma of the asymptotic covariance.

    It holds where sigma is independent of x. `gamma` is "trace", the name or position of one
    parameter, or a matrix G for trace(G C).
    """
    limit = _Limit(Scenario(truth, model, design, options=options), "equal")
    functional = gamma_matrix(gamma, limit.fit.model.names)
    misfit, noise = (np.trace(functional @ matrix) for matrix in limit.variances())
    return float(misfit / noise)


def weighted_limit(
    truth: Truth,
    model: ModelLike,
    design: Design,
    noise: NoiseLike,
    weights: LimitWeights,
    **options: Any,
) -> Floats:
    """The parameters that a weighted fit tends to, with `weights` as for `asymptotic_variance`.

    They differ from the best approximation where the model is wrong and sigma depends on x.
    """
    return _Limit(Scenario(truth, model, design, as_noise(noise), options), weights).fit.params


def asymptotic_variance(
    truth: Truth,
    model: ModelLike,
    design: Design,
    noise: NoiseLike,
    weights: LimitWeights = "equal",
    **options: Any,
) -> Floats:
    """Long's nu(w): the limit of n times the covariance of the parameters.

    `weights` is "equal", "inverse-variance", a number Delta for 1/(sigma^2 + Delta), or a function
    of sigma. Weights see the reported sigma where there is one, and else the true one.
    """
    scenario = Scenario(truth, model, design, as_noise(noise), options)
    return np.add(*_Limit(scenario, weights).variances())


class _Limit:
    """The fit to a whole population, with the means of w, w^2 and (w sigma)^2 at each point."""

    def __init__(self, scenario: Scenario, weights: LimitWeights) -> None:
        self._scenario, noise, weigh = scenario, scenario.noise, _weight_function(weights)
        self._points, self._chances = points, chances = scenario.design.population()
        steady, law = noise.steady_part(points), noise.random_part
        self._means = np.zeros((3, *points.shape))
        for factor, chance in zip(*(law.nodes(_SIGMA_PANELS) if law else ([1], [1])), strict=True):
            sigma = np.broadcast_to(steady * factor, points.shape)
            told = noise.told(sigma, points)
            weight = np.broadcast_to(weigh(sigma if told is None else told), points.shape)
            if not ((weight > 0) & (weight < np.inf)).all():
                raise InputError("the weights must be positive and finite")
            self._means += chance * np.array([weight, weight**2, (weight * sigma) ** 2])
        self.fit = scenario.approximate(points, chances * self._means[0])

    def variances(self) -> tuple[Floats, Floats]:
        """The shares of misfit and of noise in the asymptotic covariance."""
        model, params, points = self.fit.model, free_params(self.fit)[None], self._points
        inputs = own_inputs(self.fit, flattened(points.inputs))
        with np.errstate(all="ignore"):
            work = model.evaluate(params, inputs, model.every).reshape(-1, *points.shape)
        gradients, gap = work[:-1], self._scenario.mean(points) - work[-1]
        strata = points.shape[0]
        mass, (weight, squared, noisy) = self._chances / strata, self._means

        def mean_outer(factor: Floats) -> Floats:
            return np.tensordot(gradients * (mass * factor), gradients, ((1, 2), (1, 2)))

        try:
            basis = np.linalg.inv(np.linalg.cholesky(mean_outer(weight))).T
            # A function without exact derivatives is differenced over a standard error.
            size = np.sum(mass * (weight * gap**2 + noisy / weight)) / self._scenario.design.n
            pull, steps = mass * weight * gap, np.sqrt([size])
            bend = model.curvature(params, inputs, pull.reshape(1, -1), basis[None], steps)[0]
            bread = basis @ np.linalg.inv(np.eye(len(basis)) - bend) @ basis.T
        except np.linalg.LinAlgError as error:
            raise InputError("this design does not determine the model's parameters") from error
        # The mean score of a stratum is the same in every experiment, so it adds no variance.
        lasting = (gradients * weight * gap) @ self._chances
        misfit = mean_outer(squared * gap**2) - lasting @ lasting.T / strata
        return bread @ misfit @ bread, bread @ mean_outer(noisy) @ bread


def _weight_function(weights: LimitWeights) -> Callable[[Floats], ArrayLike]:
    if callable(weights):
        return weights
    if isinstance(weights, str) and weights == "equal":
        return np.ones_like
    delta = 0.0 if isinstance(weights, str) and weights == "inverse-variance" else weights
    if not isinstance(delta, Real):
        raise InputError(
            "weights must be 'equal', 'inverse-variance', a number Delta or a function of sigma, "
            f"not {weights!r}"
        )
    return lambda sigma: 1 / (sigma**2 + float(delta))
