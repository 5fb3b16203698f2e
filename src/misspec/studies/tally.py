"""The statistics of one method over any number of replicates, in bounded memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints

# Quantiles come from the first replicates: this many, or fewer where there are many quantities.
_KEPT, _KEPT_VALUES, _KEPT_AT_LEAST = 20_000, 1 << 20, 1000


@dataclass(frozen=True)
class Outcomes:
    """For each quantity and replicate (k, m): the estimate's error, variance and interval.

    The first `n_params` quantities are parameters, and `jointly` (m,) tells of their region.
    """

    error: Floats
    variance: Floats
    width: Floats
    covered: Bools
    jointly: Bools
    n_params: int
    statuses: Counter[str]


class Moments:
    """The running mean and variance of the finite values in each row, and their errors."""

    def __init__(self, size: int) -> None:
        self._shift, self._sums = np.zeros(size), np.zeros((5, size))

    def add(self, values: Floats) -> None:
        finite = np.isfinite(values)
        # Powers are summed about a value of the row's own, so that they do not cancel.
        for row in np.flatnonzero((self._sums[0] == 0) & finite.any(-1)):
            self._shift[row] = np.median(values[row, finite[row]])
        first = np.where(finite, values - self._shift[:, None], 0.0)
        second = first * first
        higher = np.vecdot(second, first), np.vecdot(second, second)
        self._sums += [finite.sum(-1), first.sum(-1), second.sum(-1), *higher]

    @property
    def count(self) -> Floats:
        return self._sums[0]

    def mean(self) -> tuple[Floats, Floats]:
        """The mean and its Monte Carlo error."""
        error = np.sqrt(self.variance()[0] / (self.count - 1))
        return self._shift + self._sums[1] / self.count, error

    def variance(self) -> tuple[Floats, Floats]:
        """The variance, with the divisor of Rivals and Personnaz's equation 15, and its error."""
        one, two, three, four = self._sums[1:] / self.count
        variance = np.maximum(two - one**2, 0.0)
        fourth = four - 4 * one * three + 6 * one**2 * two - 3 * one**4
        return variance, np.sqrt(np.maximum(fourth - variance**2, 0.0) / (self.count - 1))

    def sd(self) -> tuple[Floats, Floats]:
        variance, error = self.variance()
        return np.sqrt(variance), np.where(variance > 0, error / (2 * np.sqrt(variance)), error)


class Tally:
    """Rows are the quantities, then the parameters taken together."""

    def __init__(self, quantities: int) -> None:
        self._error, self._variance, self._square = (Moments(quantities + 1) for _ in range(3))
        self._covered, self._failed = np.zeros((2, quantities + 1), np.int64)
        self._room = int(np.clip(_KEPT_VALUES // quantities, _KEPT_AT_LEAST, _KEPT))
        self._kept: list[Floats] = []
        self._n_params = 0
        self.statuses: Counter[str] = Counter()

    def add(self, outcomes: Outcomes) -> None:
        self._n_params = outcomes.n_params
        error, variance = self._summed(outcomes.error), self._summed(outcomes.variance)
        self._error.add(error)
        self._variance.add(variance)
        self._square.add(self._summed(outcomes.error**2))
        self._covered += np.append(outcomes.covered.sum(-1), outcomes.jointly.sum())
        self._failed += (~np.isfinite(error + variance)).sum(-1)
        self.statuses += outcomes.statuses
        if self._room:
            self._kept.append(np.array([outcomes.error, outcomes.width])[..., : self._room].copy())
            self._room -= self._kept[-1].shape[-1]

    @property
    def errors(self) -> Floats:
        """The errors (k, m) of the first replicates."""
        return np.concatenate([errors for errors, _ in self._kept], axis=-1)

    def columns(self, level: float) -> dict[str, Floats | Ints]:
        """Each statistic, then its Monte Carlo error, for each row."""
        replicates, errors = self.statuses.total(), self.errors
        coverage = self._covered / replicates
        widths = np.concatenate([widths for _, widths in self._kept], axis=-1)
        width, ideal = _quantile(widths, 0.5), 2 * _quantile(np.abs(errors), level)
        ratio = width[0] / ideal[0]
        ratio_error = ratio * np.hypot(width[1] / width[0], ideal[1] / ideal[0])
        bias, variance = np.array(self._error.mean()), np.array(self._error.variance())
        bias[:, -1], variance[0, -1] = np.nan, variance[0, : self._n_params].sum()
        variance[1, -1] = _total_variance_error(errors[: self._n_params], self._error.count[-1])
        pairs: dict[str, Iterable[Floats]] = {
            "bias": bias,
            "variance": variance,
            "estimated_variance": self._variance.mean(),
            "estimated_variance_sd": self._variance.sd(),
            "squared_error": self._square.mean(),
            "coverage": (coverage, np.sqrt(coverage * (1 - coverage) / replicates)),
            "width": [np.append(values, np.nan) for values in width],
            "relative_width": [np.append(values, np.nan) for values in (ratio, ratio_error)],
        }
        columns: dict[str, Floats] = {}
        for name, (value, error) in pairs.items():
            columns |= {name: value, f"{name}_mc": error}
        return columns | {"failed": self._failed}

    def _summed(self, values: Floats) -> Floats:
        return np.vstack([values, values[: self._n_params].sum(0)])


def _total_variance_error(errors: Floats, count: float) -> float:
    whole = errors[:, np.isfinite(errors).all(0)]
    if whole.shape[1] < 2:
        return np.nan
    return ((whole - whole.mean(-1, keepdims=True)) ** 2).sum(0).std() / np.sqrt(count - 1)


def _quantile(values: Floats, level: float) -> Floats:
    """Each row's quantile and its error (2, k), from the order statistics around it."""
    ordered, count = np.sort(values, axis=-1), (~np.isnan(values)).sum(-1)
    reach = 2 * np.sqrt(level * (1 - level) / count)
    shares = np.clip(level + np.multiply.outer(reach, [-1, 0, 1]), 0, 1)
    ranks = np.rint(np.nan_to_num(shares) * np.maximum(count - 1, 0)[:, None]).astype(int)
    below, value, above = np.take_along_axis(ordered, ranks, axis=-1).T
    return np.array([value, (above - below) / 4])
