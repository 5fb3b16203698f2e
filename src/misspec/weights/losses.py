"""Losses that limit the pull of stray rows, as weights of residuals in robust deviations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats

SET_ASIDE = 4.0  # Robust deviations. There the biweight has fallen to 7%.
NORMAL_QUARTILE = 0.6744897501960817  # The median of a normal number's size.
_SORTED = 512  # Shorter rows are sorted as fast as they are partitioned.
_LEAST_WEIGHT = 1e-100  # A weight of zero would mean a missing row.


@dataclass(frozen=True)
class Loss:
    """Both functions take z = (residual / (tuning * scale))^2.

    `tuning` is the usual one, which keeps 95% of the efficiency of squares under normal noise.
    """

    title: str
    tuning: float
    weight: Callable[[Floats], Floats]
    # The derivative of weight times residual by the residual.
    slope: Callable[[Floats], Floats]

    def weights(self, deviations: Floats) -> Floats:
        return np.fmax(self.weight((deviations / self.tuning) ** 2), _LEAST_WEIGHT)

    def slopes(self, deviations: Floats) -> Floats:
        return np.nan_to_num(self.slope((deviations / self.tuning) ** 2))


BIWEIGHT = Loss(
    "Tukey's biweight",
    4.685,
    lambda z: np.maximum(1 - z, 0) ** 2,
    lambda z: np.maximum(1 - z, 0) * (1 - 5 * z),
)
HUBER = Loss(
    "Huber's loss", 1.345, lambda z: np.maximum(z, 1) ** -0.5, lambda z: np.where(z <= 1, 1.0, 0.0)
)
CAUCHY = Loss("the Cauchy loss", 2.385, lambda z: 1 / (1 + z), lambda z: (1 - z) / (1 + z) ** 2)
SOFT_L1 = Loss("the soft L1 loss", 1.287, lambda z: (1 + z) ** -0.5, lambda z: (1 + z) ** -1.5)
ARCTAN = Loss(
    "the arctan loss", 2.571, lambda z: 1 / (1 + z**2), lambda z: (1 - 3 * z**2) / (1 + z**2) ** 2
)


def row_medians(values: Floats, present: Bools, skip: int = 0) -> Floats:
    """The median (m, 1) of each problem's present values, less the `skip` smallest."""
    if present.all():
        above, odd = divmod(min(skip, values.shape[-1] - 1) + values.shape[-1], 2)
        parted = np.sort(values) if values.shape[-1] < _SORTED else np.partition(values, above)
        if odd:
            return parted[..., above, None]
        below = parted[..., above - 1 if values.shape[-1] < _SORTED else 0 : above]
        return (below.max(-1, keepdims=True) + parted[..., above, None]) / 2
    ordered = np.sort(np.where(present, values, np.inf))
    last = np.maximum(present.sum(-1, keepdims=True) - 1, 0)
    twice = np.minimum(skip, last) + last
    low, high = (np.take_along_axis(ordered, (twice + odd) // 2, -1) for odd in (0, 1))
    return (low + high) / 2


def robust_scale(residuals: Floats, present: Bools, skip: int = 0) -> Floats:
    """The standard deviation (m, 1) that the median absolute residual implies."""
    return row_medians(np.abs(residuals), present, skip) / NORMAL_QUARTILE
