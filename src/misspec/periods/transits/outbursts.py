"""What stands out of the noise by itself: strays, flares, deep dips, and noisier stretches."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.periods.transits.tuning import DIP_BUDGET
from misspec.runtime.kernels import kernel
from misspec.weights.losses import NORMAL_QUARTILE

_WIDEST, _RUNS_NEEDED = 64, 40  # A run's scatter is judged from at least so many like it.
_FIRST_BLOCK, _BLOCK_RATIO, _RUNS_A_BLOCK = 17, 3, 8
_SAMPLE = 1000
_STRETCH, _STRETCH_SIGMAS = 200, 3.5
_LEAST_SCATTER = 0.1  # Of what the model of the noise expects.


def robust_scatter(values: Floats) -> float:
    """The standard deviation about zero, from a sample of the values that are not exactly zero."""
    sample = abs(values[:: len(values) // _SAMPLE + 1])
    sample = sample[sample > 0]
    if not len(sample):
        return 0.0
    return float(np.partition(sample, len(sample) // 2)[len(sample) // 2] / NORMAL_QUARTILE)


def block_medians(value: Floats, block: int) -> Floats:
    """Straight lines between the medians of blocks of so many points."""
    block, place = min(block, len(value)), np.arange(len(value))
    firsts = np.linspace(0, len(value) - block, len(value) // block + 1).astype(np.int64)
    blocks = np.partition(value[firsts[:, None] + place[:block]], block // 2, axis=1)
    middles, medians = firsts + block // 2, blocks[:, block // 2]
    if middles[1] > middles[0]:  # Carry the slopes on to the ends.
        ends = 2 * medians[[0, -1]] - medians[[1, -2]]
        middles = np.concatenate(
            [[2 * middles[0] - middles[1]], middles, [2 * middles[-1] - middles[-2]]]
        )
        medians = np.concatenate([ends[:1], medians, ends[1:]])
    return np.interp(place, middles, medians)


def deep_dips(value: Floats, white: Floats, longest: float) -> Bools:
    """Which points lie in or beside a run far fainter than the medians around it.

    No model of the noise can find these first, since it would bend to follow them. `longest` is
    in points.
    """
    marked, place, block = np.zeros(len(value), bool), np.arange(len(value)), _FIRST_BLOCK
    while block <= min(max(_BLOCK_RATIO * longest, _FIRST_BLOCK), len(value) / _BLOCK_RATIO):
        residual, width = value - block_medians(value, block), block // _RUNS_A_BLOCK
        score = _run_scores(_running(residual / white * ~marked), _running(1 / white), width)
        scatter = max(robust_scatter(np.minimum(score, 0.0)), 1.0)  # The side without dips.
        loud = np.flatnonzero(score > DIP_BUDGET.event_sigmas * scatter)
        marked[(loud[:, None] + place[: 2 * width] - width // 2).clip(0, len(value) - 1)] = True
        block *= _BLOCK_RATIO
    return marked


def outbursts(pull: Floats, weight: Floats) -> Bools:
    """Which points lie in or beside a run that is far too bright or too faint.

    `pull` is the inverse covariance times the values, and `weight` the inverse white variance.
    """
    pulls, weights = _running(pull), _running(weight)
    found = []
    for octave in range(int(np.log2(np.clip(len(pull) // _RUNS_NEEDED, 1, _WIDEST))) + 1):
        width = 1 << octave
        score = _run_scores(pulls, weights, width)
        scatter = max(robust_scatter(score), _LEAST_SCATTER / width**2)
        sigmas = DIP_BUDGET.event_sigmas if octave else DIP_BUDGET.stray_sigmas
        first = np.flatnonzero(abs(score) > sigmas * scatter)
        found.append((first, np.full(len(first), width), score[first] / scatter))
    firsts, widths, scores = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-abs(scores))
    return _mark_loudest(firsts[order], widths[order], scores[order], len(pull))


def local_variance(standardised: Floats) -> Floats | None:
    """A factor for each point's variance, if some stretches are clearly noisier than others."""
    used = np.flatnonzero(standardised)
    count = len(used) // _STRETCH
    if count < 2:
        return None
    length = len(used) // count
    rows = used[: length * count].reshape(count, length)
    square = standardised[rows] ** 2
    square = np.minimum(square, 20 * np.median(square, axis=1, keepdims=True))  # Three sigma.
    log_ratio = np.log(square.mean(axis=1))
    log_ratio -= np.median(log_ratio)
    differs = abs(log_ratio) > _STRETCH_SIGMAS * np.sqrt(2 / length)
    if not differs.any():
        return None
    return np.exp(np.interp(np.arange(len(standardised)), rows.mean(axis=1), log_ratio * differs))


def _running(values: Floats) -> Floats:
    return np.concatenate([[0.0], values.cumsum()])


@kernel
def _run_scores(pulls: Floats, weights: Floats, width: int) -> Floats:
    score = np.empty(len(pulls) - width)
    for i in range(len(score)):
        weight = weights[i + width] - weights[i]
        score[i] = (pulls[i + width] - pulls[i]) / np.sqrt(weight) if weight > 0 else 0.0
    return score


@kernel
def _mark_loudest(firsts: Ints, widths: Ints, scores: Floats, size: int) -> Bools:
    """An event disturbs the filter around it, so its neighbours must wait for the next round."""
    marked, disturbed = np.zeros(size, np.bool_), np.zeros(size)
    for run in range(len(firsts)):
        first, width, score = firsts[run], widths[run], scores[run]
        loudest = 0.0
        for i in range(first, first + width):
            loudest = max(loudest, disturbed[i])
        if abs(score) <= loudest:
            continue
        # Beyond the nearest points the echo of an event fades with distance.
        near = 2 * width
        for i in range(max(first - 8 * near, 0), min(first + width + 8 * near, size)):
            distance = max(first - i, i - first - width + 1, near)
            disturbed[i] = max(disturbed[i], abs(score) * (near / distance) ** 2)
        before = width // 2
        after = 2 * before if score < 0 else before  # Flares fade slowly.
        for i in range(max(first - before, 0), min(first + width + after, size)):
            marked[i] = True
    return marked
