"""The evidence of a close fit, written plainly with dense matrices. A test holds `laplace` to it.

With theta the curve's parameters, and the noise's two variances and the roughness beside them,

    evidence = likelihood * prior / sqrt(det(information)),

summed over the background's laws. Factors of 2 pi cancel, but for those of the bands' offsets,
which all fits share.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.background import NoiseLaw
from misspec.periods.evidence.likelihood import LARGEST_SQUARE
from misspec.periods.evidence.normal_system import CYCLE_PRECISION, OFFSET_PRECISION
from misspec.periods.evidence.scaled_curve import OrderedPoints
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.settings import PRIORS

_NUDGE = 1e-6


class _NoiseParts(NamedTuple):
    lasting: Floats
    white: Floats


def reference_log_evidence(fit: ShapeFit) -> float:
    """At the parameters where the kernel stopped, in the scaled curve's units."""
    points, at, laws = fit.scaled.in_time_order, fit.at, fit.hypothesis.background.laws
    design = fit.design(points.time, points.band)
    design[-1] = residual = points.value - design[-1]
    logs = np.array([fit.noise.log_error_scale, fit.noise.log_misfit])

    def covariance(law: NoiseLaw, logs: Floats) -> _NoiseParts:
        error_scale, misfit = np.exp(logs)
        correlation = law.process(abs(points.time[:, None] - points.time) / law.time_scale)[0]
        white = error_scale * points.variance + (1 - law.share) * misfit
        return _NoiseParts(law.share * misfit * correlation, white)

    law = laws[fit.noise.law]
    innovations, variance, kept = _condition(design, covariance(law, logs), points, fit.stray_share)
    inliers = (1 - PRIORS.stray_share) * _normal_density(innovations[-1], variance)
    log_likelihood = np.log(inliers + PRIORS.stray_share * points.stray_density).sum()

    # The curve's parameters.
    precision, log_prior = _parameter_prior(fit)
    jacobian = innovations[:-1] * np.sqrt(kept / variance)
    information = jacobian @ jacobian.T + precision
    from_prior = np.diag(precision) * np.diag(np.linalg.inv(information))
    log_curve = log_prior - np.linalg.slogdet(information)[1] / 2

    # The roughness is known as well as the harmonics are.
    sd, determined = PRIORS.log_roughness_sd, 1 - from_prior[at.harmonic :]
    log_roughness = -((fit.log_roughness / sd) ** 2 + np.log(1 + sd**2 * (determined**2).sum() / 2))

    # The two variances, by Fisher's information from the points that the curve leaves free.
    free = 1 - (at.size - from_prior[at.phase :].sum()) / len(residual)
    sds = np.array([PRIORS.log_error_scale_sd, PRIORS.log_misfit_sd])
    moved = [
        _condition(residual[None], covariance(law, logs + nudge), points, kept=kept)
        for nudge in _NUDGE * np.eye(2)
    ]
    mean_rates = np.array([each[0] - innovations[-1] for each, _, _ in moved]) / _NUDGE
    variance_rates = np.array([np.log(each / variance) for _, each, _ in moved]) / _NUDGE
    fisher = (mean_rates * kept / variance) @ mean_rates.T + np.diag(sds**-2)
    fisher += free / 2 * (variance_rates * kept) @ variance_rates.T
    distance = (logs - [0, PRIORS.log_misfit]) / sds
    log_noise = -(distance @ distance + np.linalg.slogdet(fisher)[1]) / 2 - np.log(sds).sum()

    # The other laws, with each stray's variance inflated instead.
    parts = [covariance(each, logs) for each in laws]
    covariances = [lasting + np.diag(white / kept) for lasting, white in parts]
    deviance = np.array(
        [np.linalg.slogdet(c)[1] + residual @ np.linalg.solve(c, residual) for c in covariances]
    )
    log_odds = np.log([each.chance for each in laws]) + (deviance[fit.noise.law] - deviance) / 2
    log_laws = min(np.logaddexp.reduce(log_odds), 0.0)
    return float(log_likelihood + log_curve + log_roughness / 2 + log_noise + log_laws)


def _condition(
    series: Floats,
    cov: _NoiseParts,
    points: OrderedPoints,
    stray_share: float = 0.0,
    kept: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Each row's innovations, their variances, and the chance that each point is no stray.

    Point by point, what is to come is conditioned on the newest, as far as that is believed.
    """
    series, lasting, chances = series.copy(), cov.lasting.copy(), np.empty(len(cov.white))
    for i, white in enumerate(cov.white):
        density = _normal_density(series[-1, i], lasting[i, i] + white)
        stray = stray_share * points.stray_density[i]
        chances[i] = density / (density + stray) if kept is None else kept[i]
        gain = lasting[i, i + 1 :] / (lasting[i, i] + white / chances[i])
        series[:, i + 1 :] -= np.outer(series[:, i], gain)
        lasting[i + 1 :, i + 1 :] -= np.outer(gain, lasting[i, i + 1 :])
    return series, np.diag(lasting) + cov.white, chances


def _parameter_prior(fit: ShapeFit) -> tuple[Floats, float]:
    """Its precision matrix, and its log density at the fit."""
    at, prior = fit.at, fit.hypothesis.amplitudes
    diagonal = np.ones(at.size)
    diagonal[: at.log_amplitude] = OFFSET_PRECISION
    diagonal[[at.phase, at.drift]] = CYCLE_PRECISION
    diagonal[at.harmonic :] = np.exp(-fit.log_roughness)
    precision, amplitudes = np.diag(diagonal), slice(at.log_amplitude, at.phase)
    between_bands = prior.shared_sd[fit.shape] ** 2 + np.diag(prior.band_sd**2)
    precision[amplitudes, amplitudes] = np.linalg.inv(between_bands)
    gap = np.zeros(at.size)
    gap[amplitudes] = fit.theta[amplitudes] - prior.mean[fit.shape]
    gap[at.stretch :] = fit.theta[at.stretch :]
    proper = precision[at.log_amplitude :, at.log_amplitude :]
    return precision, (np.linalg.slogdet(proper)[1] - gap @ precision @ gap) / 2


def _normal_density(value: Floats, variance: Floats) -> Floats:
    return np.exp(-np.minimum(value**2 / variance, LARGEST_SQUARE) / 2) / np.sqrt(
        2 * np.pi * variance
    )
