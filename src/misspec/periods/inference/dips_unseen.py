"""The evidence that a few faint points are eclipses, at some period that they cannot fix."""

import math

import numpy as np

from misspec.periods.evidence.scaled_curve import ScaledCurve
from misspec.periods.quick_stats import median
from misspec.periods.settings import PRIORS
from misspec.weights.losses import NORMAL_QUARTILE


def log_evidence_of_eclipses(scaled: ScaledCurve) -> float:
    """In the units of a close fit's evidence, or minus infinity where no points stand out.

    Averaged over all periods and phases, each point is in eclipse by itself, with the same chance.
    The close fits collect only the best few of those periods.
    """
    curve = scaled.curve
    scatter = median(abs(curve.value)) / NORMAL_QUARTILE + 1e-6
    deepest = float(curve.value.max())
    if deepest < PRIORS.eclipse_sigmas * scatter:
        return -math.inf
    share = np.array(PRIORS.eclipsed_shares)[:, None, None]
    excess = np.array(PRIORS.eclipse_scatters)[:, None] * scatter
    variance = scaled.variance + excess**2
    clear = np.exp(-np.minimum(curve.value**2 / variance, 200) / 2) / np.sqrt(2 * np.pi * variance)
    # Shallow parts of an eclipse are commoner than deep ones.
    depth = PRIORS.eclipse_depth * deepest
    eclipsed = 2 * (1 - curve.value / depth) / depth * (curve.value > 0)
    stray = PRIORS.stray_share * scaled.by_band(scaled.in_time_order.stray_density)
    log_likelihood = np.log((1 - share) * clear + share * eclipsed + stray).sum(axis=2)
    offsets = np.log(np.add.reduceat(1 / variance, curve.band_edges[:-1], axis=1)).sum(axis=1) / 2
    logs = (log_likelihood - offsets).ravel()
    return float(np.logaddexp.reduce(logs) - math.log(len(logs)))
