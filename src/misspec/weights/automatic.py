"""The default weights: 1/(sigma^2 + Delta), unless they would change what is estimated."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems
from misspec.solve.solver import descend, solve
from misspec.weights.dependence import sigma_trend
from misspec.weights.grouped import grouped_with_shifts
from misspec.weights.misfit import chi2_beyond, misfit_of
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
    with_variances,
)

LEVEL = 0.01  # Of every test that switches between recipes.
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
        "are inverse-variance weights better)",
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
        return NoiseModel(sample.sigma_law, self.refitted_sigma, True, InverseVariance.rule)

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
        median = _upper_medians(variance, problems)
        # Neither a tiny nor a huge sigma can mislead this first fit.
        first = with_variances(problems, variance + median[:, None])
        pilot = solve(first, sample.start, replace(sample.search, tolerance=_PILOT_TOLERANCE))
        local = linearize(first, pilot.params)
        dof = local.dof
        misfit = misfit_of(local, variance, median, dof)
        # Overstated sigma would hide misfit, and leave the weights too uneven.
        overstated = misfit.rss < chi2_beyond(dof, 1 - LEVEL)
        delta = np.maximum(misfit.delta, median * overstated) if self.adapt else np.zeros(len(dof))
        problems = with_variances(problems, variance + delta[:, None])
        rules = np.full(len(dof), self.adaptive if self.adapt else InverseVariance.rule)
        weighted = Weighted(problems, descend(problems, pilot.params), rules, delta)
        limit = chi2_beyond(dof, LEVEL)
        # The pilot's chi-square is an upper limit, so it clears most right models at no cost.
        if len(which := (misfit.chi2 > limit).nonzero()[0]):
            params = weighted.solution.params[which]
            if len(which := which[_biased_by_weights(sample.take(which), params, limit[which])]):
                some = sample.take(which)
                weighted.put(which, solved(some, some.problems, self.fallback, np.nan))
        return weighted


def _upper_medians(variance: Floats, problems: Problems) -> Floats:
    if problems.root_weights.size:
        ordered = np.sort(np.where(problems.present, variance, np.inf))
        return ordered[np.arange(len(ordered)), problems.count // 2]
    alike = len(variance) == 1 or (variance == variance[0]).all()
    middles = np.sort(variance[:1] if alike else variance)[:, variance.shape[1] // 2]
    return middles.repeat(len(variance) // len(middles))


def _biased_by_weights(sample: FitSample, params: Floats, limit: Floats) -> Ints:
    """The problems whose weights are tied to the inputs, and whose 1/sigma^2 fit is rejected."""
    sigma, which = sample.required_sigma("automatic weighting"), np.arange(len(params))
    if sample.design == "random":
        which = which[sigma_trend(sigma, sample.problems)[2] < LEVEL]
    if not len(which):
        return which
    strict = descend(with_variances(sample.problems.take(which), sigma[which] ** 2), params[which])
    return which[strict.rss > limit[which]]
