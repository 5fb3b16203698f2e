"""The match of one dip to the data at any time and of any width, and the odds of a row of dips."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.outbursts import robust_scatter
from misspec.periods.transits.stellar_noise import StellarNoise
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_CALIBRATION, DIP_PRIORS
from misspec.runtime.kernels import kernel, routine

_PROBE_RATIO, _PROBE_SPACING = 3.0, 4.0
_EXCESS_SIGMAS, _MOST_SAMPLES = 3.5, 4000
_CLIP, _CLIPPED_VARIANCE = 3.5, 0.994
_SCATTER, _LONE_SIZE = DIP_PRIORS.depth_scatter, DIP_PRIORS.lone_event_size
_WIDEST_DUTY = DIP_PRIORS.widest_duty
_POLISH_STEPS, _FIRST_MOVE, _LAST_MOVE = 24, 0.24, 0.05  # Moves are shares of the width.
_MOVES = ((0.0, 0.0, 2.0), (0.5, 1.0, 0.0), (-0.5, 1.0, 0.0))  # Shift, widening and stretch.
_LOUDEST, _LOUD_SLOPE = DIP_BUDGET.loudest_event, 0.5
_DEPTH_STEPS = 3
_LONE_EVENTS, _LOUD, _MOST_LONE = DIP_PRIORS.lone_events, DIP_BUDGET.event_sigmas, 0.1


class Matches(NamedTuple):
    """Running sums, on an even grid, that give the match of any box in constant time."""

    sums: Floats  # (cells, 2): of pulls and of weights.
    cell: float
    # At these widths: the share of a box's weight that the background leaves as information,
    # and the factor by which matches scatter more than that says.
    log_width: Floats
    log_share: Floats
    log_excess: Floats


class Box(NamedTuple):
    """A row of box-shaped dips."""

    period: float
    epoch: float
    width: float


class Weighed(NamedTuple):
    log_ratio: float  # Of the likelihoods with dips and without.
    depth: float
    snr: float  # Of the events that agree with that depth.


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


def _information_shares(bins: BinnedSeries, noise: StellarNoise, widths: Floats) -> Floats:
    """Measured on rows of boxes with random signs, whose cross terms cancel."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], 1021)
    probes = _probes(bins.time, widths, bins.resolution, signs)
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
        spacing = (_PROBE_SPACING + 0.137) * width  # Not in step with the bins.
        for i in range(len(time)):
            box = int(time[i] / spacing)
            inside = (width / 2 - abs(time[i] - (box + 0.5) * spacing)) / smear + 0.5
            probes[row, i] = signs[box % 1021] * min(max(inside, 0.0), 1.0)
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
def _box_sums(matches: Matches, middle: float, width: float) -> tuple[float, float]:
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
        summed, weight = _box_sums(matches, first + k * step, width)
        pull[k], information[k] = to_pull * summed, to_information * weight
    return pull, information


@routine
def _box_snr(matches: Matches, period: float, epoch: float, width: float) -> float:
    """Loud events count only as their logarithm, so that none draws the row to itself."""
    to_pull, to_information = factors_at(matches, width)
    pull = weight = 0.0
    end = len(matches.sums) * matches.cell + width
    middle = (epoch + width) % period - width
    while middle < end:
        summed, weighed = _box_sums(matches, middle, width)
        square_limit = _LOUDEST**2 * to_information / to_pull**2 * weighed
        if summed**2 > square_limit > 0:
            limit = np.copysign(np.sqrt(square_limit), summed)
            summed = limit * (1 + _LOUD_SLOPE * np.log(summed / limit))
        pull, weight, middle = pull + summed, weight + weighed, middle + period
    return to_pull * pull / np.sqrt(to_information * weight + 1e-300)


@routine
def polish_box(matches: Matches, box: Box, shortest: float, longest: float) -> Box:
    """Climb to the nearest peak, by moving either edge of the dips or stretching their row."""
    period, epoch, width = box
    span = len(matches.sums) * matches.cell
    epoch += np.rint((span / 2 - epoch) / period) * period
    best, move = _box_snr(matches, period, epoch, width), _FIRST_MOVE
    for _ in range(_POLISH_STEPS):
        before = best
        for shift, widening, stretch in _MOVES:
            for signed in (move, -move):
                new_period = period * (1 + stretch * signed * width / span)
                new_period = min(max(new_period, shortest), longest)
                new_epoch = epoch + shift * signed * width
                new_width = min(width * (1 + widening * signed), _WIDEST_DUTY * new_period)
                new_width = max(new_width, 2 * matches.cell)
                snr = _box_snr(matches, new_period, new_epoch, new_width)
                if snr > best:
                    best, period, epoch, width = snr, new_period, new_epoch, new_width
                    break
        if best < before + 0.05:
            move /= 2
            if move < _LAST_MOVE:
                break
    return Box(period, epoch, width)


@routine
def _lone(share: float, size: float) -> float:
    """Cauchy's density of lone events, over a normal one's peak."""
    return share * _LONE_SIZE * np.sqrt(2 / np.pi) / (_LONE_SIZE**2 + size**2)


@routine
def weigh_events(pull: Floats, information: Floats, lone_events: int, stretches: float) -> Weighed:
    """Dips of one depth at these events, in a curve with so many stretches and loud events.

    With or without them, any event may be a lone one of any size. So no single event counts for
    much, however deep, and none can refute the rest.
    """
    depth = pull.sum() / (information.sum() + 1e-300)
    own = 0
    for k in range(len(pull)):
        own += pull[k] > _LOUD * np.sqrt(information[k]) > 0
    # Were they all lone, each of its own loud events would make the next less of a surprise.
    expected_lone = _LONE_EVENTS + max(lone_events - own, 0) + min(own, lone_events) / 8
    lone_share, best = min(expected_lone / stretches, _MOST_LONE), Weighed(0.0, 0.0, 0.0)
    for _ in range(_DEPTH_STEPS if depth > 0 else 0):
        ratio = kept_pull = kept_information = 0.0
        for k in range(len(pull)):
            if information[k] <= 0:
                continue
            root = np.sqrt(information[k])
            seen, expected = pull[k] / root, depth * root
            lone, lone_instead = _lone(lone_share, seen - expected), _lone(lone_share, seen)
            variance = 1 + (_SCATTER * expected) ** 2
            dip = np.exp(-0.5 * (seen - expected) ** 2 / variance) / np.sqrt(variance)
            ratio += np.log((dip + lone) / (np.exp(-0.5 * seen**2) + lone_instead))
            # Even refuted events keep a say, so that a depth that fits none of them moves on.
            kept = max(dip / (dip + lone), 1e-3 / (1 + (seen - expected) ** 2))
            kept_pull += kept * pull[k]
            kept_information += kept * information[k]
        if ratio > best.log_ratio:
            best = Weighed(ratio, depth, kept_pull / np.sqrt(kept_information))
        previous, depth = depth, kept_pull / kept_information
        if depth <= 0 or abs(depth - previous) < 0.02 * depth:
            break
    return best
