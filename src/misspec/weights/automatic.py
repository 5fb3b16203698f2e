"""The default weights: 1/(sigma^2 + Delta), unless they would change what is estimated."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import kernel
from misspec.solve.linearization import Linearization, linearize
from misspec.weights.base import Equal, Sample, Weighted, Weighting
from misspec.weights.dependence import sigma_trend
from misspec.weights.grouped import Grouped

LEVEL = 0.01  # Of every test that switches between recipes.
_ROUNDS = 3


@dataclass(frozen=True)
class Automatic(Weighting):
    adapt: bool = True

    def fit(self, sample: Sample) -> Weighted:
        if sample.sigma is None:
            return (Equal() if sample.groups is None else Grouped()).fit(sample)
        equal = Equal().fit(sample)
        variance = sample.sigma**2
        delta, rule = np.zeros(len(variance)), "inverse-variance"
        if self.adapt:
            local = linearize(equal.problems, equal.solution.params)
            delta, rule = _misfit_variance(local, variance), "auto-adaptive"
        weighted = equal.refitted(1 / (variance + delta[:, None]), rule, delta=delta)
        biased = _biased_by_weights(sample, weighted)
        if len(biased):
            weighted.problems.root_weights[biased] = sample.problems.roots[biased]
            weighted.solution.put(biased, equal.solution.take(biased))
            weighted.rule[biased] = "auto-equal"
        return weighted


def _misfit_variance(equal: Linearization, variance: Floats) -> Floats:
    """The Delta that minimises the average variance of the fitted curve.

    The refits that it takes are linearised: Delta needs no precision, as the optimum is flat.
    """
    from scipy.special import chdtr

    ceiling = equal.rss / np.maximum(equal.dof, 1)
    delta, local = ceiling.copy(), equal
    for _ in range(_ROUNDS):
        _balance(equal.leverage, local.plain_residuals**2 / local.slack, variance, ceiling, delta)
        local = equal.refitted(equal.roots / np.sqrt(variance + delta[:, None]))
    _balance(equal.leverage, local.plain_residuals**2 / local.slack, variance, ceiling, delta)
    # Overstated sigma would hide misfit, and leave the weights too uneven.
    overstated = np.flatnonzero(chdtr(np.maximum(local.dof, 1), local.rss) < LEVEL)
    if len(overstated):
        typical = np.ma.median(np.ma.array(variance, mask=equal.roots == 0)[overstated], axis=-1)
        delta[overstated] = np.maximum(delta[overstated], np.ma.filled(typical, 0.0))
    return delta


@kernel
def _balance(
    leverage: Floats, squares: Floats, variance: Floats, ceiling: Floats, delta: Floats
) -> None:
    """Move Delta towards the weighted mean excess of the squared residuals over sigma^2."""
    for problem in range(len(delta)):
        for _ in range(3):
            excess, total, current = 0.0, 0.0, delta[problem]
            for i in range(leverage.shape[1]):
                weight = leverage[problem, i] / (variance[problem, i] + current) ** 2
                excess += weight * (squares[problem, i] - variance[problem, i])
                total += weight
            delta[problem] = min(max(excess / total, 0.0), ceiling[problem]) if total > 0 else 0.0


def _biased_by_weights(sample: Sample, weighted: Weighted) -> Ints:
    """The problems with lack of fit whose weights are tied to the inputs."""
    from scipy.special import chdtrc

    sigma = sample.required_sigma("automatic weighting")
    local = linearize(weighted.problems, weighted.solution.params)
    chi2 = local.refitted(sample.problems.roots / sigma).rss
    misfit = np.flatnonzero(chdtrc(np.maximum(local.dof, 1), chi2) < LEVEL)
    if sample.design != "random" or not len(misfit):
        return misfit
    return misfit[sigma_trend(sigma[misfit], sample.problems.take(misfit))[2] < LEVEL]
