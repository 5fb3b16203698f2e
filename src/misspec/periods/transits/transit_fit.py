"""The close fit of a row of transits under the background's covariance, with its errors."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.dip_odds import BOX_SHARE, TrialSpace
from misspec.periods.transits.events import Box
from misspec.periods.transits.stellar_noise import StellarNoise
from misspec.periods.transits.transit_shape import DipTrain, dip_columns
from misspec.periods.transits.tuning import DIP_PRIORS

# The rows of `dip_columns`, and one more: half the depth of odd dips less that of even ones.
DEPTH, EPOCH, PERIOD, LOG_DURATION, INGRESS, DARKENING, ODD_EVEN = range(7)
_CONVERGED = 0.3  # Of chi-square, or this share of a thousandth of the dips' own.
_HALVINGS = 3
_EDGE_WANDER = 3.0  # In durations, times the squared signal-to-noise ratio.
_LARGEST_LOGIT = 4.5
_WIDEST_DUTY = 0.45


class TransitFit(NamedTuple):
    train: DipTrain
    error: Floats  # Of each of the parameters above.
    odd_even: float
    snr: float
    # For each dip: pull over information is its own depth.
    pull: Floats
    information: Floats


def train_from(box: Box, depth: float) -> DipTrain:
    ingress = 1 / (1 + math.exp(-DIP_PRIORS.ingress_logit))
    duration = box.width / BOX_SHARE
    return DipTrain(box.period, box.epoch, depth, duration, ingress, DIP_PRIORS.darkening)


def box_of(train: DipTrain) -> Box:
    return Box(train.period, train.epoch, BOX_SHARE * train.duration)


def fit_transits(
    space: TrialSpace, noise: StellarNoise, value: Floats, train: DipTrain, steps: int
) -> TransitFit:
    """Up to `steps` of Gauss and Newton. The depth, being linear, is exact after each."""
    bins, data = space.bins, noise.whiten_data(value)
    middle = (bins.time[0] + bins.time[-1]) / 2
    train = train._replace(
        epoch=train.epoch + round((middle - train.epoch) / train.period) * train.period
    )
    for steps_left in reversed(range(steps + 1)):
        columns = dip_columns(train, bins.time, bins.exposure, ODD_EVEN + 1)
        cycle = np.rint((bins.time - train.epoch) / train.period).astype(np.int64)
        columns[ODD_EVEN] = columns[DEPTH] * (2 * (cycle & 1) - 1)
        whitened = noise.whiten(columns)
        gram, match = whitened @ whitened.T, whitened @ data
        depth = match[DEPTH] / (gram[DEPTH, DEPTH] or 1.0)
        train = train._replace(depth=depth)
        scale = np.full(len(gram), depth)
        scale[DEPTH] = scale[ODD_EVEN] = 1.0
        offset, precision = _prior(train, gram[DEPTH, DEPTH])
        curvature = gram * np.outer(scale, scale) + np.diag(precision)
        slope = (match - depth * gram[DEPTH]) * scale - precision * offset
        step = _inverse(curvature[:ODD_EVEN, :ODD_EVEN]) @ slope[:ODD_EVEN]
        gain = depth * match[DEPTH]
        if not steps_left or depth <= 0 or step @ slope[:ODD_EVEN] < _CONVERGED * (1 + gain / 1e4):
            break
        better = _descend(space, noise, data, train, step, gain - precision @ offset**2)
        if better is None:
            break
        train = better

    # The other errors are those of equal dips, since all that were seen may be of one parity.
    covariance = _inverse(curvature)
    covariance[:ODD_EVEN] = 0.0
    covariance[:ODD_EVEN, :ODD_EVEN] = _inverse(curvature[:ODD_EVEN, :ODD_EVEN])
    odd_even = float(covariance[ODD_EVEN] @ slope)
    pull = noise.pull(value - depth * columns[DEPTH])
    rows = np.flatnonzero(columns[DEPTH])
    firsts = np.flatnonzero(np.diff(cycle[rows], prepend=cycle[0] - 1))
    if not len(rows):
        return TransitFit(train, np.full(len(gram), np.inf), 0.0, 0.0, np.zeros(1), np.zeros(1))
    scores = np.add.reduceat(columns[:, rows] * pull[rows], firsts, axis=1) * scale[:, None]
    weight = np.add.reduceat(columns[DEPTH, rows] ** 2 / noise.whitener.white[rows], firsts)
    information = weight * (gram[DEPTH, DEPTH] / (weight.sum() or 1.0))
    each_pull = scores[DEPTH] + depth * information
    # Dips that differ in depth or timing by more than the noise explains widen the errors.
    sign = 2 * (cycle[rows[firsts]] & 1) - 1
    sandwich = ((covariance @ scores) ** 2).sum(axis=1)
    for parity in (sign < 0, sign > 0):
        if parity.any():
            share = information[parity] / (information[parity].sum() or 1.0)
            scores[DEPTH, parity] -= share * scores[DEPTH, parity].sum()
    scores[ODD_EVEN] = sign * scores[DEPTH]
    sandwich[ODD_EVEN] = np.sum((covariance[ODD_EVEN] @ scores) ** 2)
    sandwich *= len(firsts) / max(len(firsts) - 2, 1)
    snr = depth * math.sqrt(gram[DEPTH, DEPTH])
    variance = np.maximum(np.diag(covariance), sandwich)
    # Noise near a sharp edge moves it further than the likelihood's curvature says.
    wander = (_EDGE_WANDER / max(snr**2, 1.0)) ** 2
    variance[EPOCH] += wander * train.duration**2
    variance[PERIOD] += wander * train.duration**2 / max(cycle[rows].var(), 0.25)
    variance[LOG_DURATION] += 4 * wander
    error = np.sqrt(variance)
    return TransitFit(train, error, odd_even, snr, each_pull, information)


def _prior(train: DipTrain, information: float) -> tuple[Floats, Floats]:
    """How far each parameter is from its prior's mean, and the prior's precision.

    Only the shape has a real prior. The others get a slight one about where they stand, which
    keeps their errors finite and their steps short where the data say nothing.
    """
    offset = np.zeros(ODD_EVEN + 1)
    offset[INGRESS] = _logit(train.ingress) - DIP_PRIORS.ingress_logit
    offset[DARKENING] = train.darkening - DIP_PRIORS.darkening
    depth_sd = 1e3 / math.sqrt(information or 1.0) + abs(train.depth)
    shape_sds = 1.0, DIP_PRIORS.ingress_logit_sd, DIP_PRIORS.darkening_sd
    return offset, np.array([depth_sd, train.duration, train.duration, *shape_sds, depth_sd]) ** -2


def _descend(
    space: TrialSpace, noise: StellarNoise, data: Floats, train: DipTrain, step: Floats, gain: float
) -> DipTrain | None:
    """The first of ever shorter steps that explains more than `gain`."""
    bins = space.bins
    step = step / max(abs(step[EPOCH] / train.duration) * 4, abs(step[LOG_DURATION]) * 2, 1.0)
    for _ in range(_HALVINGS):
        period = min(max(train.period + step[PERIOD], space.shortest), space.longest)
        duration = train.duration * math.exp(step[LOG_DURATION])
        logit = min(max(_logit(train.ingress) + step[INGRESS], -_LARGEST_LOGIT), _LARGEST_LOGIT)
        trial = DipTrain(
            float(period),
            train.epoch + step[EPOCH],
            1.0,
            min(max(duration, bins.resolution / 4), _WIDEST_DUTY * period),
            1 / (1 + math.exp(-logit)),
            min(max(train.darkening + step[DARKENING], 0.0), 1.0),
        )
        template = noise.whiten(trial.at(bins.time, bins.exposure))
        offset, precision = _prior(trial, 1.0)
        explained = max(float(template @ data), 0.0) ** 2 / (template @ template or 1.0)
        if explained - precision @ offset**2 > gain:
            return trial
        step = step / 3
    return None


def _logit(share: float) -> float:
    return math.log(share / (1 - share))


def _inverse(matrix: Floats) -> Floats:
    root = np.sqrt(np.diag(matrix))
    scale = np.outer(root, root)
    return np.linalg.inv(matrix / scale + 1e-12 * np.eye(len(root))) / scale
