"""The match of one dip to the data, at any time and of any width, in constant time."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.outbursts import robust_scatter
from misspec.periods.transits.stellar_noise import StellarNoise
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_CALIBRATION
from misspec.runtime.kernels import kernel, routine

_PROBE_RATIO = 3.0  # From one width at which the background is probed to the next.
_PROBE_SPACING = 4.137  # In widths; out of step with the bins.
_SIGNS = np.random.default_rng(0).choice([-1.0, 1.0], 1021)
_EXCESS_SIGMAS, _MOST_SAMPLES = 3.5, 4000
_CLIP, _CLIPPED_VARIANCE = 3.5, 0.994  # What normal noise keeps within so many deviations.
_OUTLIER, _NORMAL_OUTLIERS = 4.0, 2e-4  # Thrice the normal share, since it varies.


class Matches(NamedTuple):
    """Running sums, on an even grid, that give the match of any box in constant time."""

    sums: Floats  # (cells, 2): of pulls and of weights.
    cell: float
    # At these widths: the share of a box's weight that the background leaves as information,
    # and the factor by which matches scatter more than that says.
    log_width: Floats
    log_share: Floats
    log_excess: Floats


def match_boxes(
    bins: BinnedSeries,
    noise: StellarNoise,
    pull: Floats,
    widest: float,
    like: Matches | None = None,
) -> Matches:
    """`like` holds earlier matches under the same noise, whose shares need not be found again."""
    weight, cell = 1 / noise.white, bins.resolution / 2
    # A faint stray has little weight in a fit, but is worth a few errors in proposing one.
    strays = noise.whitener.white > noise.white
    pull = np.where(strays, DIP_BUDGET.stray_worth * np.sqrt(weight), pull)
    if like is None:
        count = math.ceil(math.log(max(widest / bins.resolution, 2)) / math.log(_PROBE_RATIO)) + 1
        widths = np.geomspace(bins.resolution, max(widest, 2 * bins.resolution), count)
        log_width, log_share = np.log(widths), np.log(_information_shares(bins, noise, widths))
    else:
        log_width, log_share = like.log_width, like.log_share
    sums = _running_sums(bins.time, pull, weight, cell)
    matches = Matches(sums, cell, log_width, log_share, np.zeros(len(log_width)))
    probed = zip(np.exp(log_width), np.exp(log_share), strict=True)
    return matches._replace(log_excess=np.array([_log_excess(matches, *each) for each in probed]))


def count_outliers(matches: Matches, width: float) -> float:
    """How many more boxes, of either sign, stand out than normal noise would give."""
    pull, information = sample_matches(matches, width, width, 0.0)
    count = np.count_nonzero(pull**2 > _OUTLIER**2 * information + 1e-12)
    return max(count - _NORMAL_OUTLIERS * np.count_nonzero(information), 0.0)


def _information_shares(bins: BinnedSeries, noise: StellarNoise, widths: Floats) -> Floats:
    """Measured on rows of boxes with random signs, whose cross terms cancel."""
    probes = _probes(bins.time, widths, bins.resolution, _SIGNS)
    information = noise.information(probes)
    weight = abs(probes) @ (1 / noise.white)
    return np.where(weight > 0, information / np.maximum(weight, 1e-300), 1.0)


def _log_excess(matches: Matches, width: float, share: float) -> float:
    """The scatter of the matches is believed as far as the background's spectrum is in doubt."""
    step = max(width / 2, len(matches.sums) * matches.cell / _MOST_SAMPLES)
    pull, information = sample_matches(matches, width, step, 0.0)
    seen = information > 0.1 * information.mean()
    score = pull[seen] / np.sqrt(information[seen])
    scatter = robust_scatter(score)
    if not scatter:
        return 0.0
    quiet = score[abs(score) < _CLIP * scatter]
    log_excess = math.log(quiet @ quiet / len(quiet) / _CLIPPED_VARIANCE)
    error = math.sqrt(2 / max(len(quiet) * min(1.5 * step / width, 1.0), 1.0))
    doubt = DIP_CALIBRATION.spectrum_doubt * max(1 - share, 0.0)
    believed = doubt**2 / (doubt**2 + error**2)
    if log_excess > _EXCESS_SIGMAS * math.hypot(error, doubt):
        return log_excess
    return believed * log_excess + DIP_CALIBRATION.doubt_cost * doubt


@kernel
def _probes(time: Floats, widths: Floats, smear: float, signs: Floats) -> Floats:
    probes = np.empty((len(widths), len(time)))
    for row in range(len(widths)):
        width = widths[row]
        spacing = _PROBE_SPACING * width
        for i in range(len(time)):
            box = int(time[i] / spacing)
            inside = (width / 2 - abs(time[i] - (box + 0.5) * spacing)) / smear + 0.5
            probes[row, i] = signs[box % len(signs)] * min(max(inside, 0.0), 1.0)
    return probes


@kernel
def _running_sums(time: Floats, pull: Floats, weight: Floats, cell: float) -> Floats:
    """Row k sums what lies before (k - 1.5) cells. Each bin is shared between two cells."""
    sums = np.zeros((int(time[-1] / cell) + 5, 2))
    for i in range(len(time)):
        k = int(time[i] / cell)
        later = time[i] / cell - k
        sums[k + 2, 0] += (1 - later) * pull[i]
        sums[k + 3, 0] += later * pull[i]
        sums[k + 2, 1] += (1 - later) * weight[i]
        sums[k + 3, 1] += later * weight[i]
    for k in range(1, len(sums)):
        sums[k, 0] += sums[k - 1, 0]
        sums[k, 1] += sums[k - 1, 1]
    return sums


@routine
def _sums_before(matches: Matches, time: float) -> tuple[float, float]:
    sums = matches.sums
    place = min(max(time / matches.cell + 1.5, 0.0), len(sums) - 1.001)
    k = np.uint64(place)
    later, after = place - k, k + np.uint64(1)
    pull, weight = sums[k, 0], sums[k, 1]
    return pull + later * (sums[after, 0] - pull), weight + later * (sums[after, 1] - weight)


@routine
def box_sums(matches: Matches, middle: float, width: float) -> tuple[float, float]:
    pull_before, weight_before = _sums_before(matches, middle - width / 2)
    pull, weight = _sums_before(matches, middle + width / 2)
    return pull - pull_before, max(weight - weight_before, 0.0)


@routine
def factors_at(matches: Matches, width: float) -> tuple[float, float]:
    """What turns a box's sums into its pull and its information."""
    logs = matches.log_width
    place = min(max((np.log(width) - logs[0]) / (logs[1] - logs[0]), 0.0), len(logs) - 1.001)
    k = int(place)
    later = place - k
    share = (1 - later) * matches.log_share[k] + later * matches.log_share[k + 1]
    excess = (1 - later) * matches.log_excess[k] + later * matches.log_excess[k + 1]
    return np.exp(-excess), np.exp(share - excess)


@kernel
def sample_matches(
    matches: Matches, width: float, step: float, first: float
) -> tuple[Floats, Floats]:
    """The pull and information of boxes at every `step` from `first`. Their ratio is the depth."""
    count = max(int((len(matches.sums) * matches.cell - first) / step) + 1, 1)
    pull, information = np.empty(count), np.empty(count)
    to_pull, to_information = factors_at(matches, width)
    for k in range(count):
        summed, weight = box_sums(matches, first + k * step, width)
        pull[k], information[k] = to_pull * summed, to_information * weight
    return pull, information
