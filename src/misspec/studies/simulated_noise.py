"""The noise of a simulated experiment, and what the fit is told about it."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats, Ints
from misspec.errors import InputError, unknown_choice
from misspec.io.values import as_floats
from misspec.studies.designs import Design, DesignPoints, Pointwise
from misspec.studies.laws import Distribution, Law, LawLike, is_law, read_law
from misspec.weights.sharing import distinct_rows

Shape = tuple[int, int]

_OUTLIER_SIZES = (10, 60)
# Each has mean 0 and variance 1.
_LAWS: dict[str, Callable[[np.random.Generator, Shape], Floats]] = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "uniform": lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape),
    "laplace": lambda rng, shape: rng.laplace(0.0, 0.5**0.5, shape),
    "exponential": lambda rng, shape: rng.standard_exponential(shape) - 1,
}


@dataclass(frozen=True)
class Noise:
    """Noise of mean zero.

    Attributes
    ----------
    sigma
        Its standard deviation: a number, one for each row, an expression or function of x, or a
        distribution that is independent of x, as {value: probability} or from SciPy.
    law
        Its shape: "normal", "uniform", "laplace", "exponential" (skewed), a SciPy distribution,
        which is standardised, or a function ``draw(rng, (replicates, n))``, which is not. "poisson"
        makes counts, of sigma^2 each; the sigma that they report is the usual root of y.
    factor
        A distribution that multiplies sigma at each point, for a sigma that follows x loosely.
    reported
        The sigma that the fit is given: none (False), the true one (True), that times a number,
        or one for each row.
    groups
        The labels that grouped weights use: True for each distinct sigma, or one for each row.
    correlation
        Between successive rows in order of the first input, fading as in AR(1); or a matrix, which
        a reported sigma then includes.
    shared
        The share of the variance that is common to a group or, without groups, to equal inputs.
    outliers
        The share of rows that lie 10 to 60 sigma off, to either side.
    """

    sigma: Pointwise | LawLike
    law: str | Distribution | Callable[[np.random.Generator, Shape], ArrayLike] = "normal"
    _: KW_ONLY
    factor: LawLike | None = None
    reported: ArrayLike | None = False
    groups: ArrayLike | None = None
    correlation: ArrayLike = 0.0
    shared: float = 0.0
    outliers: float = 0.0

    def check(self, design: Design) -> None:
        for name in ("sigma", "reported", "groups"):
            value = getattr(self, name)
            if not is_law(value) and np.shape(value) not in ((), (design.n_rows,)):
                raise InputError(
                    f"the noise's {name} has shape {np.shape(value)}, but the design has "
                    f"{design.n_rows} rows"
                )
        if self.factor is not None and is_law(self.sigma):
            raise InputError("factor is for a sigma that is not itself a distribution")
        if np.asarray(self.groups).ndim == 0 and self.groups not in (None, False, True):
            raise InputError("the noise's groups must be True, or a label for each row")
        if not (0 <= self.shared <= 1 and 0 <= self.outliers <= 1):
            raise InputError("the noise's shared and outliers must lie between 0 and 1")
        correlation = as_floats(self.correlation, "correlation")
        if correlation.shape not in ((), (design.n, design.n)) or not (abs(correlation) <= 1).all():
            raise InputError("correlation must lie between -1 and 1: one, or a matrix for the rows")
        if self.law == "poisson" and (self.shared or self.outliers or correlation.any()):
            raise InputError("Poisson counts take no correlation, shared error or outliers")

    def draw(
        self, rng: np.random.Generator, points: DesignPoints, mean: Floats, shape: Shape
    ) -> tuple[Floats, Floats | None, np.ndarray | None]:
        """y around the mean, and the sigma and the groups that the fit is given."""
        sigma = self.draw_sigma(rng, points, shape)
        told, labels = self.told(sigma, points), self.labels(sigma, points)
        if self.law == "poisson":
            if (mean < 0).any() or not sigma.all():
                raise InputError("Poisson counts need a positive sigma, and no negative truth")
            y = sigma**2 * rng.poisson(mean / sigma**2)
            return y, None if told is None else told * np.sqrt(y), labels
        first = np.broadcast_to(points.inputs.columns[0], shape)
        errors = _correlated(self.draw_errors(rng, shape), np.asarray(self.correlation), first)
        if self.shared:
            sets = points.inputs.columns if labels is None else labels[None]
            common = np.take_along_axis(rng.standard_normal(shape), _numbered(sets, shape), -1)
            errors = np.sqrt(1 - self.shared) * errors + np.sqrt(self.shared) * common
        if self.outliers:
            far = rng.uniform(*_OUTLIER_SIZES, shape) * rng.choice([-1, 1], shape)
            errors = np.where(rng.random(shape) < self.outliers, far, errors)
        if told is not None and np.ndim(self.correlation):
            if (told != told[0]).any():
                raise InputError("a correlation matrix needs a sigma that is the same each time")
            told = np.outer(told[0], told[0]) * np.asarray(self.correlation)
        return mean + sigma * errors, told, labels

    @property
    def random_part(self) -> Law | None:
        """Sigma is this times `steady_part`."""
        law = self.sigma if is_law(self.sigma) else self.factor
        return None if law is None else read_law(law, "the distribution of sigma")

    def steady_part(self, points: DesignPoints) -> Floats:
        if isinstance(self.sigma, Mapping | Distribution):
            return np.ones(points.shape)
        if not callable(self.sigma) and np.ndim(self.sigma):
            return _checked(_by_row(as_floats(self.sigma, "sigma"), points))
        return _checked(points.evaluate(self.sigma, "sigma"))

    def draw_sigma(self, rng: np.random.Generator, points: DesignPoints, shape: Shape) -> Floats:
        sigma, law = self.steady_part(points), self.random_part
        if law is not None:
            sigma = sigma * _checked(law.draw(rng, shape))
        return np.broadcast_to(sigma, shape)

    def draw_errors(self, rng: np.random.Generator, shape: Shape) -> Floats:
        """Errors in units of sigma."""
        if isinstance(self.law, Distribution):
            if not 0 < (spread := self.law.std()) < np.inf:
                raise InputError("the noise's law must have a finite variance")
            return (self.law.rvs(size=shape, random_state=rng) - self.law.mean()) / spread
        draw = self.law if callable(self.law) else _LAWS.get(str(self.law))
        if draw is None:
            raise unknown_choice("law, unless it is a distribution or a function,", self.law, _LAWS)
        errors = as_floats(draw(rng, shape), "the noise")
        if errors.shape != shape or not np.isfinite(errors).all():
            raise InputError(f"the noise's law must return finite numbers of shape {shape}")
        return errors

    def told(self, sigma: Floats, points: DesignPoints) -> Floats | None:
        """The sigma that the fit is given."""
        if self.reported is False or self.reported is None:
            return None
        reported = as_floats(self.reported, "reported")
        told = _by_row(reported, points) if reported.ndim else sigma * reported
        if not ((told > 0) & (told < np.inf)).all():
            raise InputError("a sigma that is reported to the fit must be positive and finite")
        return np.broadcast_to(told, sigma.shape)

    def labels(self, sigma: Floats, points: DesignPoints) -> np.ndarray | None:
        if np.asarray(self.groups).ndim:
            return np.broadcast_to(_by_row(np.asarray(self.groups), points), sigma.shape)
        return sigma if self.groups else None


def _correlated(errors: Floats, correlation: Floats, inputs: Floats) -> Floats:
    if correlation.ndim:
        variances, axes = np.linalg.eigh(correlation)
        return errors @ (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
    if not correlation:
        return errors
    from scipy.signal import lfilter

    errors[:, 1:] *= np.sqrt(1 - correlation**2)
    ranks = inputs.argsort(kind="stable").argsort()
    return np.take_along_axis(lfilter([1], [1, -correlation], errors), ranks, -1)


def _numbered(keys: np.ndarray, shape: Shape) -> Ints:
    codes = [np.unique(key, return_inverse=True)[1].reshape(key.shape) for key in keys]
    return np.broadcast_to(distinct_rows(np.array(codes, float)), shape)


def _by_row(values: np.ndarray, points: DesignPoints) -> np.ndarray:
    if points.rows is None:
        raise InputError("random inputs have no lasting rows: give sigma as {value: probability}")
    return values[points.rows]


def _checked(sigma: Floats) -> Floats:
    if not ((sigma >= 0) & (sigma < np.inf)).all():
        raise InputError("the noise's sigma must be finite, and not negative")
    return sigma
