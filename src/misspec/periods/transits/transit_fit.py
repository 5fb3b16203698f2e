"""The close fit of a row of transits under the background's covariance, with its errors."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.boxes import Box
from misspec.periods.transits.dip_odds import BOX_SHARE, TrialSpace
from misspec.periods.transits.stellar_noise import StellarNoise
from misspec.periods.transits.transit_shape import DipTrain, dip_columns
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_PRIORS

# The rows of `dip_columns`, and one more: half the depth of odd dips less that of even ones.
DEPTH, EPOCH, PERIOD, LOG_DURATION, INGRESS, DARKENING, ODD_EVEN = range(7)
_CONVERGED, _CONVERGED_SHARE = 0.5, 3e-5  # In chi-square, and of all that the dips gain.
_SHAPE_ERROR = 0.015  # In the log duration, against exact limb-darkened transits.
_DAMPINGS = (0.25, 5.0, 100.0)
_EDGE_WANDER = 3.6  # In durations, times the squared signal-to-noise ratio.
_FEW_HARMONICS, _PHASES = 0.02, 512  # The least duty for which the harmonics are told apart.
_LARGEST_LOGIT = 4.5
_WIDEST_DUTY = 0.45


class TransitFit(NamedTuple):
    train: DipTrain
    error: Floats  # Of each of the parameters above.
    odd_even: float
    snr: float
    # For each dip: pull over information is its own depth.
    cycle: Ints
    pull: Floats
    information: Floats
    harmonics: Floats | None = None  # Each one's share of the match, where lines might mimic it.


def train_from(box: Box, depth: float) -> DipTrain:
    shape = DIP_PRIORS.ingress, DIP_PRIORS.darkening
    return DipTrain(box.period, box.epoch, depth, box.width / BOX_SHARE, *shape)


def box_of(train: DipTrain) -> Box:
    return Box(train.period, train.epoch, BOX_SHARE * train.duration)


class _Linearised(NamedTuple):
    """A row of dips at its best depth, with the derivatives of the fit there."""

    train: DipTrain
    columns: Floats  # Derivatives of the dips by each parameter.
    cycle: Ints
    information: float  # About the depth, were the rest known.
    curvature: Floats
    slope: Floats
    gain: float  # In chi-square, less what the prior charges.


def sketch_transits(
    bins: BinnedSeries, noise: StellarNoise, pull: Floats, train: DipTrain
) -> TransitFit:
    """The dips where they stand, given the values' `pull`. Only depth and odds are exact."""
    here = _linearise(bins, noise, pull, _centred(bins, train), exact=False)
    return _with_harmonics(bins, noise, pull, _with_errors(here, pull, 0.0, noise.whitener.white))


def fit_transits(
    space: TrialSpace, noise: StellarNoise, value: Floats, train: DipTrain
) -> TransitFit:
    bins, pull = space.bins, noise.pull(value)
    here = _linearise(bins, noise, pull, _centred(bins, train), exact=True)
    for _ in range(DIP_BUDGET.fit_steps):
        better = _descend(space, noise, pull, here)
        if better is None:
            break
        here = _linearise(bins, noise, pull, better, exact=True)
    left = noise.pull(value - here.train.depth * here.columns[DEPTH])
    fit = _with_errors(here, left, here.train.depth, noise.whitener.white)
    return _with_harmonics(bins, noise, pull, fit)


def _centred(bins: BinnedSeries, train: DipTrain) -> DipTrain:
    cycles = round(((bins.time[0] + bins.time[-1]) / 2 - train.epoch) / train.period)
    return train._replace(epoch=train.epoch + cycles * train.period)


def _with_harmonics(
    bins: BinnedSeries, noise: StellarNoise, pull: Floats, fit: TransitFit
) -> TransitFit:
    train = fit.train
    few = train.duration > _FEW_HARMONICS * train.period
    if noise.colour is None or not (few and 0 < fit.snr < DIP_PRIORS.strongest_unseen_lines):
        return fit
    shape = train.at(train.epoch + train.period * np.arange(_PHASES) / _PHASES, bins.exposure)
    phase = np.rint((bins.time - train.epoch) * (_PHASES / train.period)).astype(np.int64) % _PHASES
    matches = np.fft.rfft([shape, np.bincount(phase, pull, _PHASES)]).real.prod(axis=0)[1:]
    return fit._replace(harmonics=matches.clip(0) / (abs(matches.sum()) or 1.0))


def _linearise(
    bins: BinnedSeries, noise: StellarNoise, pull: Floats, train: DipTrain, exact: bool
) -> _Linearised:
    columns = dip_columns(train, bins.time, bins.exposure, ODD_EVEN + 1)
    cycle = np.rint((bins.time - train.epoch) / train.period).astype(np.int64)
    rows = np.flatnonzero(columns[DEPTH])
    columns[ODD_EVEN, rows] = columns[DEPTH, rows] * _parity(cycle[rows])
    inside = columns[:, rows]
    if exact:
        gram = noise.gram(columns)
    else:
        gram = (inside / noise.whitener.white[rows]) @ inside.T
        gram *= noise.information(columns[:1])[0] / (gram[DEPTH, DEPTH] or 1.0)
    match, information = inside @ pull[rows], float(gram[DEPTH, DEPTH])
    depth = float(match[DEPTH]) / (information or 1.0)
    train = train._replace(depth=depth)
    scale = np.full(len(gram), depth)
    scale[DEPTH] = scale[ODD_EVEN] = 1.0
    columns[:, rows] = inside * scale[:, None]
    offset, precision = _prior(train, information)
    return _Linearised(
        train,
        columns,
        cycle,
        information,
        curvature=gram * np.outer(scale, scale) + np.diag(precision),
        slope=(match - depth * gram[DEPTH]) * scale - precision * offset,
        gain=depth * match[DEPTH] - precision @ offset**2,
    )


def _with_errors(fit: _Linearised, left: Floats, removed: float, white: Floats) -> TransitFit:
    """`left` is the pull of the values less dips of the depth `removed`."""
    train, rows = fit.train, np.flatnonzero(fit.columns[DEPTH])
    if not fit.information:
        return TransitFit(
            train, np.full(len(fit.slope), np.inf), 0.0, 0.0, rows, left[rows], left[rows]
        )
    # The other errors are those of equal dips, since all that were seen may be of one parity.
    covariance = _inverse(fit.curvature)
    covariance[:ODD_EVEN] = 0.0
    covariance[:ODD_EVEN, :ODD_EVEN] = _inverse(fit.curvature[:ODD_EVEN, :ODD_EVEN])
    firsts = np.flatnonzero(np.diff(fit.cycle[rows], prepend=fit.cycle[0] - 1))
    cycle = fit.cycle[rows[firsts]]
    scores = np.add.reduceat(fit.columns[:, rows] * left[rows], firsts, axis=1)
    weight = np.add.reduceat(fit.columns[DEPTH, rows] ** 2 / white[rows], firsts)
    information = weight * (fit.information / weight.sum())
    pull = scores[DEPTH] + removed * information

    # Dips that differ in depth or timing by more than the noise explains widen the errors.
    scores -= np.outer(scores.sum(axis=1), weight / weight.sum())
    sandwich = ((covariance @ scores) ** 2).sum(axis=1)
    odd = cycle & 1
    excess = np.bincount(odd, scores[DEPTH]) / (np.bincount(odd, information) + 1e-300)
    scores[DEPTH] -= excess[odd] * information
    scores[ODD_EVEN] = _parity(cycle) * scores[DEPTH]
    sandwich[ODD_EVEN] = np.sum((covariance[ODD_EVEN] @ scores) ** 2)
    variance = np.maximum(np.diag(covariance), sandwich * len(cycle) / max(len(cycle) - 2, 1))

    snr = train.depth * math.sqrt(fit.information)
    # Noise near a sharp edge moves it further than the likelihood's curvature says.
    wander = (_EDGE_WANDER / max(snr**2, 1.0)) ** 2
    variance[EPOCH] += wander * train.duration**2
    variance[PERIOD] += wander * train.duration**2 / max(cycle.var(), 0.25)
    variance[LOG_DURATION] += 4 * wander + _SHAPE_ERROR**2
    odd_even = float(covariance[ODD_EVEN] @ fit.slope)
    return TransitFit(train, np.sqrt(variance), odd_even, snr, cycle, pull, information)


def _parity(cycle: Ints) -> Ints:
    return 2 * (cycle & 1) - 1


def _prior(train: DipTrain, information: float) -> tuple[Floats, Floats]:
    """How far each parameter is from its prior's mean, and the prior's precision.

    Only the shape has a real prior. The others get a slight one about where they stand, which
    keeps their errors finite and their steps short where the data say nothing.
    """
    offset = np.zeros(ODD_EVEN + 1)
    offset[INGRESS] = _logit(train.ingress) - _logit(DIP_PRIORS.ingress)
    offset[DARKENING] = _logit(train.darkening) - _logit(DIP_PRIORS.darkening)
    depth_sd = 1e3 / math.sqrt(information or 1.0) + abs(train.depth)
    shape_sds = 1.0, DIP_PRIORS.shape_logit_sd, DIP_PRIORS.shape_logit_sd
    return offset, np.array([depth_sd, train.duration, train.duration, *shape_sds, depth_sd]) ** -2


def _descend(
    space: TrialSpace, noise: StellarNoise, pull: Floats, here: _Linearised
) -> DipTrain | None:
    """The first of ever more damped steps that gains, unless even the whole would gain little."""
    bins, train, slope = space.bins, here.train, here.slope[:ODD_EVEN]
    curvature = here.curvature[:ODD_EVEN, :ODD_EVEN]
    promised = slope @ _inverse(curvature) @ slope
    if train.depth <= 0 or promised < _CONVERGED + _CONVERGED_SHARE * here.gain:
        return None
    # Damped in proportion to what it promises, no step goes much further than its reach.
    reach = np.array([np.inf, train.duration / 4, np.inf, 0.5, 1.5, 1.5])
    if space.shortest == space.longest:
        reach[PERIOD] = 1e-12 * train.period
    for damping in _DAMPINGS:
        step = _inverse(curvature + np.diag(damping * promised / reach**2)) @ slope
        period = float(min(max(train.period + step[PERIOD], space.shortest), space.longest))
        duration = train.duration * math.exp(step[LOG_DURATION])
        trial = DipTrain(
            period,
            float(train.epoch + step[EPOCH]),
            1.0,
            min(max(duration, bins.resolution / 4), _WIDEST_DUTY * period),
            _moved_share(train.ingress, step[INGRESS]),
            _moved_share(train.darkening, step[DARKENING]),
        )
        template = trial.at(bins.time, bins.exposure)
        offset, precision = _prior(trial, 1.0)
        information = noise.information(template[None])[0] or 1.0
        if max(float(template @ pull), 0.0) ** 2 / information - precision @ offset**2 > here.gain:
            return trial
    return None


def _moved_share(share: float, step: float) -> float:
    logit = min(max(_logit(share) + step, -_LARGEST_LOGIT), _LARGEST_LOGIT)
    return 1 / (1 + math.exp(-logit))


def _logit(share: float) -> float:
    return math.log(share / (1 - share))


def _inverse(matrix: Floats) -> Floats:
    root = np.sqrt(np.diag(matrix))
    scale = np.outer(root, root)
    return np.linalg.inv(matrix / scale + 1e-12 * np.eye(len(root))) / scale
