"""Fits to simulated data, and what is measured on them."""

from dataclasses import dataclass

import numpy as np

import misspec
from misspec.models import evaluate_text


@dataclass(frozen=True)
class Curve:
    """A right model, its true parameters in order, the range of x, and the noise's usual size."""

    model: str
    truth: dict
    limits: tuple
    noise: float

    @property
    def params(self):
        return np.array(list(self.truth.values()), float)

    def __call__(self, x):
        return evaluate_text(self.model, self.truth | {"x": x})

    def fit(self, x, y, sigma=None, **options):
        return misspec.fit_many(self.model, x, y, sigma, start=self.truth, **options)

    def covered(self, ends):
        """The coverage (%) of each parameter. A fit without an interval is a miss."""
        return 100 * np.mean((ends[..., 0] <= self.params) & (self.params <= ends[..., 1]), 0)

    def errors(self, fits):
        return np.sqrt(np.nanmean((fits.params - self.params) ** 2, 0))


def median_widths(ends):
    return np.nanmedian(ends[..., 1] - ends[..., 0], 0)


def span(values, digits=1):
    low, high = (f"{each:.{digits}f}" for each in (np.min(values), np.max(values)))
    return low if low == high else f"{low}-{high}"


DECAY = Curve("a*exp(-k*x) + c", {"a": 5, "k": 0.5, "c": 1}, (0, 10), 0.1)
LINE = Curve("a + b*x", {"a": 1, "b": 1}, (0, 10), 0.5)
PEAK = Curve("c + a*exp(-((x - m)/s)^2)", {"c": 1, "a": 5, "m": 4, "s": 1.2}, (0, 10), 0.1)
GROWTH = Curve("top/(1 + exp(k*(m - x)))", {"top": 3, "k": 1, "m": 5}, (0, 10), 0.05)
DOSE = Curve(
    "low + (high - low)/(1 + (ec50/x)^slope)",
    {"low": 0, "high": 100, "ec50": 3, "slope": 1.2},
    (0.1, 100),
    2.0,
)
ENZYME = Curve("v*x/(k + x)", {"v": 1, "k": 2}, (0.5, 16), 0.02)
