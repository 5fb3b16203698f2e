"""What neighbouring rows say: how large the noise is, and which rows a sample must not lose."""

import math
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import routine
from misspec.solve.problems import Problems

_RUN = 4  # Rows in the shortest feature that is told apart from a stray point.
_SURPRISE = 3.0  # In standard deviations from the local mean.
_WINDOW = 8  # The local mean spans this many rows of the sample: wider features are seen anyway.


@dataclass(frozen=True)
class Leftovers:
    """Residuals against the noise between neighbouring rows."""

    excess: Floats  # Their variance over the noise's: about 1 +- 1/sqrt(n) if they are noise.
    feature: Floats  # The largest mean of a short run, in its standard errors.


def leftovers(problems: Problems, params: Floats) -> Leftovers:
    excess, feature = np.empty((2, len(problems)))
    _measure(problems.residuals(params), _in_order(problems), problems.count, excess, feature)
    return Leftovers(excess, feature)


@routine
def _measure(residuals: Floats, order: Ints, count: Ints, excess: Floats, feature: Floats) -> None:
    for problem in range(len(residuals)):
        own, rows = residuals[problem], order[problem if len(order) > 1 else 0]
        total, noise, run, largest = 0.0, 0.0, 0.0, 0.0
        for i in range(count[problem]):
            value = own[rows[i]]
            total += value * value
            noise += (value - own[rows[max(i - 1, 0)]]) ** 2 / 2
            run += value - (own[rows[i - _RUN]] if i >= _RUN else 0.0)
            largest = max(largest, abs(run))
        excess[problem] = total / noise
        feature[problem] = largest / math.sqrt(_RUN * noise / count[problem])


def _in_order(problems: Problems) -> Ints:
    """The rows (m or 1, n) in order of their inputs, with the missing ones last."""
    keys = list(problems.inputs.columns)
    if problems.root_weights.size and not problems.root_weights.all():
        keys = list(np.broadcast_arrays(*keys, ~problems.present))
    order = keys[0].argsort(kind="stable") if len(keys) == 1 else np.lexsort(keys)
    return np.ascontiguousarray(order)


def representative(problems: Problems, points: int, rng: np.random.Generator) -> Problems:
    """A sample of rows whose weighted sum of squares estimates that of them all.

    Up to half of it goes to rows that stand out from their surroundings, such as a narrow line.
    """
    size = problems.y.shape[1]
    if size <= points or not problems.model.pointwise:
        return problems
    order = np.broadcast_to(_in_order(problems), problems.y.shape)
    roots = np.take_along_axis(problems.roots, order, -1)
    y = np.where(roots > 0, np.take_along_axis(problems.y, order, -1), 0.0)
    width = _WINDOW * size // points
    local = _moving_sums(y * roots**2, width) / _moving_sums(roots**2, width)
    squares = np.where(roots > 0, (y - local) * roots, 0.0) ** 2
    count = np.maximum(problems.count, 1)[:, None]
    total = squares.sum(-1, keepdims=True)
    surprise = np.maximum(squares - _SURPRISE**2 * total / count, 0.0)
    # Noise alone leaves a surprise of 0.5% of the total, which then wins few rows.
    surprise /= surprise.sum(-1, keepdims=True) + 0.05 * total
    shares = (roots > 0) / count + np.nan_to_num(surprise)
    picked = rows_by_share(shares, (np.arange(points) + rng.uniform(size=points)) / points)
    expected = points * np.take_along_axis(shares, picked, -1) / shares.sum(-1, keepdims=True)
    roots = np.nan_to_num(expected**-0.5, posinf=0.0)
    return problems.on_rows(np.take_along_axis(order, picked, -1), roots)


def rows_by_share(shares: Floats, quantiles: Floats) -> Ints:
    """For each problem, the rows (m, k) at these quantiles of its `shares` (m, n)."""
    totals = np.nan_to_num(shares, posinf=0.0).cumsum(-1)
    rows = np.array([row.searchsorted(quantiles * row[-1], "right") for row in totals])
    return np.minimum(rows, shares.shape[1] - 1)


def _moving_sums(values: Floats, width: int) -> Floats:
    totals, rows = np.insert(values.cumsum(-1), 0, 0.0, axis=-1), np.arange(values.shape[1])
    ends = np.minimum(rows + width // 2 + 1, len(rows))
    return totals[:, ends] - totals[:, np.maximum(rows - width // 2, 0)]
