"""Weights for noise whose variance follows the fitted value."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.solve.linearization import linearize
from misspec.weights.reweighting import reweighted
from misspec.weights.variance_law import VarianceLaw
from misspec.weights.weighting import FitSample, NoiseModel, Weighted, Weighting, WeightRule

# The exponent of the variance is 0 for even noise, 1 for counts and 2 for proportional noise.
_USUAL_EXPONENT, _EXPONENT_SD, _MOST_EXPONENT = 1.0, 1.0, 3.0
_UPDATES, _NEWTON_STEPS, _LAST_STEP = 3, 8, 1e-4


class FromFittedValue(Weighting):
    replaces_sigma = True

    def fit(self, sample: FitSample) -> Weighted:
        return reweighted(sample, self.noise_model(sample))


class Counts(FromFittedValue):
    """The fixed point solves the equations of Poisson's likelihood."""

    rule = WeightRule("counts", "1/fitted value, as for counts")

    def noise_model(self, sample: FitSample) -> NoiseModel:
        y, present = sample.problems.y, sample.problems.present
        if (negative := present & (y < 0)).any():
            problem, row = np.argwhere(negative)[0]
            raise InputError(
                f"counts cannot be negative, but y is {y[problem, row]:g} in row {row} (counting "
                "from 0): fit the raw counts, with any background as a term of the model"
            )
        return NoiseModel(VarianceLaw.of(y, present, linear=1.0), self.rule, absolute=True)


class Proportional(FromFittedValue):
    rule = WeightRule("proportional", "1/fitted value^2, for noise in proportion to the signal")

    def noise_model(self, sample: FitSample) -> NoiseModel:
        return NoiseModel(_power_law(sample, 2.0), self.rule, absolute=False)


class Power(FromFittedValue):
    rule = WeightRule("power", "a power of the fitted value, learnt from the residuals")

    def noise_model(self, sample: FitSample) -> NoiseModel:
        noise = NoiseModel(_power_law(sample, _USUAL_EXPONENT), self.rule, absolute=False)
        for _ in range(_UPDATES):
            weighted = reweighted(sample, noise)
            noise = replace(noise, law=_power_law(sample, _exponent(sample, weighted, noise.law)))
            search = replace(sample.search, restarts=0)
            sample = replace(sample, start=weighted.solution.params, search=search)
        return noise


def _power_law(sample: FitSample, exponent: Floats | float) -> VarianceLaw:
    y, present = sample.problems.y, sample.problems.present
    typical = np.abs(y).max(-1, keepdims=True, where=present, initial=0.0)
    factor = np.where(typical > 0, typical, 1.0) ** -np.asarray(exponent)
    return VarianceLaw.of(y, present, factor=factor, exponent=exponent)


def _exponent(sample: FitSample, weighted: Weighted, law: VarianceLaw) -> Floats:
    """The most probable exponent (m, 1), by the normal likelihood of the residuals."""
    problems, params = weighted.problems, weighted.solution.params
    local = linearize(problems, params)
    fitted = problems.model.evaluate(params, sample.problems.inputs)[0]
    levels = np.log(_power_law(sample, 2.0).at(fitted)) / 2
    # A row tells of its noise only so far as the fit does not follow it.
    shares = problems.present * (1 - local.leverage)
    shares *= 1.0 if weighted.trust is None else weighted.trust
    levels -= (np.vecdot(shares, levels) / shares.sum(-1))[:, None]
    squares, exponent = local.residuals**2 * law.at(fitted), law.exponent[:, 0]
    half = shares.sum(-1) / 2
    for _ in range(_NEWTON_STEPS):
        tilted = squares * np.exp(-exponent[:, None] * levels)
        tilted /= tilted.sum(-1, keepdims=True)
        mean = np.vecdot(tilted, levels)
        gradient = half * mean - (exponent - _USUAL_EXPONENT) / _EXPONENT_SD**2
        bend = half * (np.vecdot(tilted, levels**2) - mean**2) + 1 / _EXPONENT_SD**2
        step = np.clip(np.nan_to_num(gradient / bend), -0.5, 0.5)
        exponent, before = np.clip(exponent + step, 0.0, _MOST_EXPONENT), exponent
        if np.abs(exponent - before).max() < _LAST_STEP:
            break
    return exponent[:, None]
