"""What neighbouring rows say: how large the noise is, and which rows a sample must not lose."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.solve.problems import Problems

_RUN = 4  # Rows in the shortest feature that is told apart from a stray point.
_EVEN = 0.9  # The least ratio of even gaps, and the least share of such rows that are present.
_SURPRISE = 20.0  # In variances: what wins a quarter of the rows of a sample.
_WINDOW = 8  # The local mean spans this many rows of the sample: wider features are seen anyway.


class Leftovers(NamedTuple):
    """Residuals against the noise between neighbouring rows."""

    excess: Floats  # Their variance over the noise's: about 1 +- 1/sqrt(n) if they are noise.
    feature: Floats  # The largest mean of a short run, in its standard errors.
    variation: Floats  # The sum of squares that a constant would leave.


def leftovers(problems: Problems, params: Floats) -> Leftovers:
    size, points = problems.y.shape
    left = Leftovers(np.empty(size), np.empty(size), np.empty(size))
    values, scratch = problems.model.evaluate(params, problems.inputs), np.empty(points + _RUN)
    _measure(values, *problems.for_kernels, in_order(problems), problems.count, scratch, *left)
    return left


def only_noise(
    problems: Problems, params: Floats, rss: Floats, excess: float, feature: Floats | float
) -> Bools:
    """Whether a fit is exact, or leaves an `excess` and a `feature` under so many errors."""
    left = leftovers(problems, params)
    white = (left.excess - 1) * np.sqrt(problems.count) < excess
    return (white & (left.feature < feature)) | (rss <= problems.rounding)


@routine
def _measure(
    values: Floats,
    y: Floats,
    root_weights: Floats,
    order: Ints,
    count: Ints,
    line: Floats,
    excess: Floats,
    feature: Floats,
    variation: Floats,
) -> None:
    line[:_RUN] = 0.0
    for problem in range(len(y)):
        rows, residuals = order[problem if len(order) > 1 else 0], line[_RUN:]
        weight = level = squares = 0.0
        offset = y[problem, rows[0]] if count[problem] else 0.0  # It would swamp the variation.
        for i in range(count[problem]):
            row = np.uint64(rows[i])
            root = root_weights[problem, row] if root_weights.size else 1.0
            residuals[i] = (y[problem, row] - values[0, problem, row]) * root
            own = (y[problem, row] - offset) * root
            weight, level, squares = weight + root * root, level + own * root, squares + own * own
        total = noise = run = largest = 0.0
        for i in range(count[problem]):
            total += residuals[i] ** 2
            noise += (residuals[i] - residuals[max(i - 1, 0)]) ** 2 / 2
            run += residuals[i] - line[i]
            largest = max(largest, abs(run))
        excess[problem], variation[problem] = total / noise, squares - level**2 / weight
        feature[problem] = largest / math.sqrt(_RUN * noise / count[problem])


def in_order(problems: Problems) -> Ints:
    """The rows (m or 1, n) in order of their inputs, with the missing ones last."""
    columns = problems.inputs.columns
    if len(columns) == 1:
        return problems.order.rows
    keys = (
        [*np.broadcast_arrays(*columns, ~problems.present)]
        if problems.root_weights.size
        else columns
    )
    return np.ascontiguousarray(np.lexsort(keys))


def evenly_spaced(problems: Problems) -> Bools:
    """On other rows, a wave's alias may leave residuals that look like noise."""
    gaps = np.diff(np.sort(problems.inputs.columns[0]))
    even = gaps.min(-1, initial=np.inf) > _EVEN * gaps.max(-1, initial=0.0)
    whole = problems.count > _EVEN * problems.y.shape[1]
    return even & whole & (len(problems.inputs.names) == 1)


def representative(problems: Problems, points: int, rng: np.random.Generator) -> Problems:
    """Fewer rows, whose weighted sum of squares behaves as that of them all does.

    Up to half of them go where something stands out from its surroundings, such as a narrow line.
    They are means of neighbouring rows or, for a wave or several inputs, a sample.
    """
    if problems.y.shape[1] <= points or not problems.model.pointwise:
        return problems
    ordered = problems.on_rows(np.broadcast_to(in_order(problems), problems.y.shape))
    shares = _shares(ordered, points)
    if len(problems.inputs.names) == 1 and not problems.model.oscillates:
        return _binned(ordered, rows_by_share(shares, np.arange(points) / points))
    picked = rows_by_share(shares, (np.arange(points) + rng.uniform(size=points)) / points)
    expected = points * np.take_along_axis(shares, picked, -1) / shares.sum(-1, keepdims=True)
    return ordered.on_rows(picked, np.nan_to_num(expected**-0.5, posinf=0.0))


def _shares(ordered: Problems, points: int) -> Floats:
    """Each row's claim: an even share, and more in a run that is far from the local mean."""
    weights, size = ordered.root_weights**2, ordered.y.shape[1]
    y, count = np.where(weights > 0, ordered.y, 0.0), np.maximum(ordered.count, 1)[:, None]
    window = _WINDOW * size // points
    masses = _running_totals(weights, window)
    level = _sums(_running_totals(weights * y, window), window, size) / _sums(masses, window, size)
    pulls = np.where(weights > 0, weights * (y - level), 0.0)
    variance = np.sum(pulls**2 / weights, -1, keepdims=True, where=weights > 0) / count
    surprise, run, totals = np.zeros(y.shape), 1, _running_totals(pulls, window)
    while run < window:
        step = max(run // _RUN, 1)  # Long runs change little from row to row.
        squares = _sums(totals, run, size, step) ** 2 / (_sums(masses, run, size, step) * variance)
        # Noise alone seldom makes a square larger than twice the logarithm of their number.
        squares = np.fmax(squares - 2 * np.log(count), 0.0) / run
        squares[np.isinf(squares)] = 0.0
        surprise += np.repeat(squares, step, -1)[:, :size] if step > 1 else squares
        run *= _RUN
    surprise *= weights > 0
    return (weights > 0) / count + surprise / (surprise.sum(-1, keepdims=True) + _SURPRISE)


def _binned(ordered: Problems, firsts: Ints) -> Problems:
    """The weighted means of the rows from each of the `firsts` (m, k) up to the next."""
    weights, size = ordered.root_weights**2, ordered.y.shape[1]
    edges = (firsts + size * np.arange(len(firsts))[:, None]).ravel()
    filled = np.diff(firsts, append=size) > 0

    def sums(values: Floats | float) -> Floats:
        terms = np.where(weights > 0, weights * values, 0.0)
        return np.add.reduceat(terms.ravel(), edges).reshape(firsts.shape) * filled

    total = sums(1.0)
    inputs = replace(ordered.inputs, columns=(sums(ordered.inputs.columns[0]) / total)[None])
    return replace(ordered, inputs=inputs, y=sums(ordered.y) / total, root_weights=np.sqrt(total))


def rows_by_share(shares: Floats, quantiles: Floats) -> Ints:
    """For each problem, the rows (m, k) at these quantiles of its `shares` (m, n)."""
    rows = np.empty((len(shares), len(quantiles)), np.int64)
    _bisect(for_kernel(shares), for_kernel(quantiles), np.empty(shares.shape[1]), rows)
    return rows


@routine
def _bisect(shares: Floats, quantiles: Floats, totals: Floats, rows: Ints) -> None:
    for problem in range(len(shares)):
        total = 0.0
        for i in range(len(totals)):
            total += shares[problem, i] if math.isfinite(shares[problem, i]) else 0.0
            totals[i] = total
        rows[problem, :], size = 0, len(totals)
        while size > 1:  # All quantiles abreast, with no branch to mispredict.
            half = size // 2
            for k in range(len(quantiles)):
                below = totals[np.uint64(rows[problem, k] + half - 1)] <= quantiles[k] * total
                rows[problem, k] += half * below
            size -= half


def _running_totals(values: Floats, margin: int) -> Floats:
    """The sums before each row, and before so many more rows of zeros on either side."""
    totals, size = np.zeros((len(values), values.shape[1] + 2 * margin + 1)), values.shape[1]
    np.cumsum(values, -1, out=totals[:, margin + 1 : margin + 1 + size])
    totals[:, margin + 1 + size :] = totals[:, [margin + size]]
    return totals


def _sums(totals: Floats, width: int, size: int, step: int = 1) -> Floats:
    """Over `width` rows around every so many of the `size` rows."""
    first = (totals.shape[1] - size - 1) // 2 - width // 2 + step // 2
    return totals[:, first + width :][:, :size:step] - totals[:, first:][:, :size:step]
