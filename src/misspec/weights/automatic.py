"""The default weights: 1/(sigma^2 + Delta), unless they would change what is estimated."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import kernel
from misspec.solve.linearization import Linearization, linearize
from misspec.solve.status import Status
from misspec.weights.base import Equal, InverseVariance, Sample, Weighted, Weighting, solved
from misspec.weights.dependence import sigma_trend
from misspec.weights.grouped import Grouped

LEVEL = 0.01  # Of every test that switches between recipes.
# A hint of misfit is enough to estimate Delta: leaving it out costs far more than a needless one.
_HINT = 0.25
_ROUNDS = 3


@dataclass(frozen=True)
class Automatic(Weighting):
    adapt: bool = True

    def fit(self, sample: Sample) -> Weighted:
        from scipy.special import chdtrc

        if sample.sigma is None:
            return (Equal() if sample.groups is None else Grouped()).fit(sample)
        weighted, problems = InverseVariance().fit(sample), sample.problems
        dof = np.maximum(problems.count - len(problems.model.names), 1)
        pvalue = chdtrc(dof, weighted.solution.rss)
        biased = pvalue < LEVEL
        if sample.design == "random" and biased.any():
            biased[biased] = sigma_trend(sample.sigma[biased], problems.take(biased))[2] < LEVEL
        doubtful = (pvalue < _HINT) | (pvalue > 1 - LEVEL) | (weighted.solution.status != Status.OK)
        adapted = np.flatnonzero(doubtful & ~biased & self.adapt)
        if len(adapted):
            weighted.put(adapted, _adapted(sample.take(adapted)))
        if biased.any():
            some = sample.take(biased)
            weighted.put(biased, solved(some, some.problems, "auto-equal", np.nan))
        return weighted


def _adapted(sample: Sample) -> Weighted:
    present, variance = sample.problems.present, sample.required_sigma("adapting") ** 2
    ordered = np.sort(np.where(present, variance, np.inf))
    median = np.take_along_axis(ordered, sample.problems.count[:, None] // 2, -1)
    # Neither a tiny nor a huge sigma can mislead this first fit.
    pilot = solved(sample, sample.problems.weighted(1 / (variance + median)), "", np.nan)
    local = linearize(pilot.problems, pilot.solution.params)
    delta = _misfit_variance(local, variance, median[:, 0])
    return pilot.refitted(1 / (variance + delta[:, None]), "auto-adaptive", delta=delta)


def _misfit_variance(pilot: Linearization, variance: Floats, median: Floats) -> Floats:
    """The Delta that minimises the average variance of the fitted curve.

    The refits that it takes are linearised: Delta needs no precision, as the optimum is flat.
    """
    from scipy.special import chdtr

    equal, local = pilot.refitted(1.0 * (pilot.roots > 0)), pilot
    ceiling = equal.rss / np.maximum(equal.dof, 1)
    delta = np.minimum(median, ceiling)
    for round_ in range(_ROUNDS):
        if round_:
            local = pilot.refitted(equal.roots / np.sqrt(variance + delta[:, None]))
        _balance(equal.leverage, local.plain_residuals**2 / local.slack, variance, ceiling, delta)
    # Overstated sigma would hide misfit, and leave the weights too uneven.
    overstated = chdtr(np.maximum(local.dof, 1), local.rss) < LEVEL
    return np.where(overstated, np.maximum(delta, median), delta)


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
