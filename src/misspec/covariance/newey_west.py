"""The classical estimator for autocorrelated rows."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.estimator import Covariance, Estimator, Fitted, Recipe, sandwich
from misspec.errors import InputError
from misspec.solve.linearization import gram


@dataclass(frozen=True)
class HAC(Estimator):
    """Newey and West's estimator for rows that are in time order and evenly spaced.

    Correlations are kept up to `lags` rows apart. By default that follows from the scores' own
    autocorrelation, by Andrews' rule, and the estimate is scaled up for what the kernel misses.
    """

    lags: int | None = None

    allows_correlation = True
    recipe = Recipe(
        "hac", "from the residuals (Newey-West), robust to correlation between nearby rows"
    )

    def __post_init__(self) -> None:
        if self.lags is not None and (not isinstance(self.lags, Integral) or self.lags < 0):
            raise InputError(f"lags must be a whole number, at least 0, not {self.lags!r}")

    def estimate(self, fitted: Fitted) -> Covariance:
        local = fitted.local
        scores, points = local.q * local.residuals, local.q.shape[-1]
        if self.lags is not None and self.lags >= points:
            raise InputError(f"lags must be fewer than the {points} rows, not {self.lags}")
        lags, share = (self.lags, 1.0) if self.lags is not None else _automatic(scores, local.count)
        width = np.zeros((len(local.rss), 1), int) + np.reshape(lags, (-1, 1)) + 1
        # Bartlett's kernel is the covariance of moving sums, which cost the same at any width.
        running = np.insert(scores.cumsum(-1), 0, 0.0, axis=-1)
        ends = np.arange(1, points + width.max())[None]
        sums = np.take_along_axis(running, np.minimum(ends, points)[None], -1)
        sums = sums - np.take_along_axis(running, np.clip(ends - width, 0, points)[None], -1)
        meat = gram(sums, np.ones(sums.shape[1:]) / (width * np.reshape(share, (-1, 1))))
        # A wide kernel averages over few independent stretches.
        dof = np.clip(1.5 * local.count / width[:, 0], 1, np.maximum(local.dof, 1))
        return Covariance(sandwich(fitted.bread, meat), dof, self.recipe, from_residuals=True)


def _automatic(scores: Floats, count: Ints) -> tuple[Ints, Floats]:
    """For scores like a first-order autoregression: the best lags, and the variance they keep."""
    rho = np.vecdot(scores[..., 1:], scores[..., :-1]).sum(0) / np.vecdot(scores, scores).sum(0)
    rho = np.clip(np.nan_to_num(rho) + 2 / count, -0.97, 0.97)  # Residuals understate it.
    lags = np.minimum(1.1447 * np.cbrt(count * (2 * rho / (1 - rho**2)) ** 2), count // 2)
    width, rho = lags.astype(int) + 1, np.maximum(rho, 0)
    tapered = 1 - 2 * rho * (1 - rho**width) / (width * (1 - rho**2))
    return width - 1, tapered * np.maximum(1 - len(scores) * width / count, 0.25)
