"""Signals whose amplitude and phase wander, as a spotted star's and a Mira's do.

A smooth background would take up their fundamental, and leave an overtone to be found.
"""

from dataclasses import replace

import numpy as np

from misspec.periods.evidence.adaptation import Resonance, best_resonance
from misspec.periods.evidence.fitters import fit_every_shape, refit
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.grid import Limits
from misspec.periods.inference.cycles import halves_differ
from misspec.periods.scans.beneath import BeneathScan
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.settings import BUDGET, CALIBRATION
from misspec.periods.signals.star_shapes import wandering_population


def fit_wandering(
    general: Hypothesis, null: ShapeFit, leader: ShapeFit, highest_peak: float
) -> list[ShapeFits]:
    """Fits at the frequency where the leader's residuals ring. No others may ring."""
    if leader.lasting <= BUDGET.least_wander * leader.steady_variance:
        return []
    tried, (low, high) = (
        np.append(leader.frequency * np.array(BUDGET.ringing), highest_peak),
        leader.limits,
    )
    cycles = tried * leader.scaled.curve.baseline
    usable = (tried >= low) & (tried <= high) & (cycles > BUDGET.ringing_cycles)
    if halves_differ(leader):
        usable &= abs(tried / leader.frequency - 2) > 1 / 2
    if not usable.any():
        return []
    resonance = best_resonance(leader, tried[usable])
    plain = leader.hypothesis.background.fitter.fit(leader.residual, leader.white, leader.kept)[0]
    if resonance.deviance > plain.deviance - 2 * BUDGET.resonance_gain:
        return []
    groups = [_fit_ringing(general, null, resonance, leader.limits)]
    if np.isclose(resonance.frequency, leader.frequency):
        groups.append(refit(leader, resonance.background, [resonance.noise]))
    return groups


def fit_fundamental(general: Hypothesis, null: ShapeFit, leader: ShapeFit) -> ShapeFit | None:
    """Where the leader is an overtone of a peak that outshines it, the fit at that peak.

    The overtone can be the steadier, and so have more evidence, but it shows the longer period.
    """
    if not leader.is_red:
        return None
    scaled, (low, high) = leader.scaled, leader.limits
    near = 1 + CALIBRATION.overtone_reach * np.linspace(-1, 1, CALIBRATION.overtone_samples)
    tried = np.outer(leader.frequency / np.array(CALIBRATION.overtones), near).ravel()
    tried = tried[tried >= max(low, CALIBRATION.fundamental_cycles / scaled.curve.baseline)]
    if not len(tried):
        return None
    curve = replace(scaled.curve, value=scaled.bulk.value)
    share = scan_power(curve, np.ones(curve.n_points), tried, 1, 1)
    outshines = share.max() * curve.value.var() > leader.steady_variance
    if not outshines or share.max() < CALIBRATION.fundamental_share:
        return None
    resonance = best_resonance(leader, tried[[share.argmax()]])
    return _fit_ringing(general, null, resonance, (low, high)).best


def _fit_ringing(
    general: Hypothesis, null: ShapeFit, resonance: Resonance, limits: Limits
) -> ShapeFits:
    wandering = general.with_population(wandering_population())
    wandering = replace(wandering, background=resonance.background)
    view = replace(BeneathScan(null).view_at(resonance.frequency), noise=resonance.noise)
    return fit_every_shape(wandering, resonance.frequency, view, limits)
