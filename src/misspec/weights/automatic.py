"""The default weights: 1/(sigma^2 + Delta), unless they would change what is estimated."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import kernel
from misspec.solve.linearization import Linearization, linearize
from misspec.solve.solver import descend
from misspec.weights.dependence import sigma_trend
from misspec.weights.grouped import grouped_with_shifts
from misspec.weights.reweighting import reweighted
from misspec.weights.weighting import (
    Equal,
    FitSample,
    InverseVariance,
    NoiseModel,
    Weighted,
    Weighting,
    WeightRule,
    solved,
)

LEVEL = 0.01  # Of every test that switches between recipes.
_ROUNDS = 3
_PILOT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Automatic(Weighting):
    """Delta is 0 unless the rule may `adapt`."""

    adapt: bool = True

    adaptive = WeightRule("auto-adaptive", "1/(sigma^2 + Delta), where Delta allows for misfit")
    fallback = WeightRule(
        "auto-equal",
        "equal, because the model misses by more than sigma and weights tied to the inputs would "
        "change what it approximates (only if the model is right, and sigma too small throughout, "
        "is weights='inverse-variance' better)",
        equal=True,
    )

    refitted_sigma = WeightRule(
        "auto-fitted",
        "1/sigma^2, with sigma taken from the fitted value: yours was computed from y itself, "
        "which would bias the fit towards low points",
    )
    replaces_sigma = True

    def uses_groups(self, *, has_sigma: bool) -> bool:
        return not has_sigma

    def noise_model(self, sample: FitSample) -> NoiseModel:
        if sample.sigma_law is None:
            return (Equal() if sample.sigma is None else InverseVariance()).noise_model(sample)
        rules = np.array([InverseVariance.rule, self.refitted_sigma])[1 * sample.sigma_law.varies]
        return NoiseModel(sample.sigma_law, rules, absolute=True)

    def fit(self, sample: FitSample) -> Weighted:
        if sample.sigma is None:
            return Equal().fit(sample) if sample.groups is None else grouped_with_shifts(sample)
        if sample.sigma_law is None:
            return self._with_measured_sigma(sample)
        weighted = reweighted(sample, self.noise_model(sample))
        if len(measured := np.flatnonzero(~sample.sigma_law.varies)):
            weighted.put(measured, self._with_measured_sigma(sample.take(measured)))
        return weighted

    def _with_measured_sigma(self, sample: FitSample) -> Weighted:
        problems, variance = sample.problems, sample.required_sigma("automatic weighting") ** 2
        ordered = np.sort(np.where(problems.present, variance, np.inf))
        median = np.take_along_axis(ordered, problems.count[:, None] // 2, -1)[:, 0]
        # Neither a tiny nor a huge sigma can mislead this first fit.
        rough = replace(sample, search=replace(sample.search, tolerance=_PILOT_TOLERANCE))
        rule = self.adaptive if self.adapt else InverseVariance.rule
        pilot = solved(rough, problems.weighted(1 / (variance + median[:, None])), rule, np.nan)
        local = linearize(pilot.problems, pilot.solution.params)
        delta = _misfit_variance(local, variance, median) if self.adapt else np.zeros(len(median))
        weighted = pilot.refitted(1 / (variance + delta[:, None]), rule, delta=delta)
        if len(biased := _biased_by_weights(sample, local, weighted.solution.params)):
            some = sample.take(biased)
            weighted.put(biased, solved(some, some.problems, self.fallback, np.nan))
        return weighted


def _biased_by_weights(sample: FitSample, pilot: Linearization, params: Floats) -> Ints:
    """The problems whose weights are tied to the inputs, and whose 1/sigma^2 fit is rejected."""
    from scipy.special import chdtrc

    sigma, dof = sample.required_sigma("automatic weighting"), np.maximum(pilot.dof, 1)
    # The pilot's chi-square is an upper limit, so it clears most right models at no cost.
    which = np.flatnonzero(chdtrc(dof, ((pilot.plain_residuals / sigma) ** 2).sum(-1)) < LEVEL)
    if sample.design == "random" and len(which):
        which = which[sigma_trend(sigma[which], sample.problems.take(which))[2] < LEVEL]
    if not len(which):
        return which
    strict = descend(sample.problems.take(which).weighted(sigma[which] ** -2), params[which])
    return which[chdtrc(dof[which], strict.rss) < LEVEL]


def _misfit_variance(pilot: Linearization, variance: Floats, median: Floats) -> Floats:
    """The Delta that minimises the average variance of the fitted curve.

    The refits that it takes are linearised: Delta needs no precision, as the optimum is flat.
    """
    from scipy.special import chdtr

    equal, local = pilot.refitted(np.sign(pilot.roots)), pilot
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
