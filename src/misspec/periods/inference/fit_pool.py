"""All the close fits of a search, end to end."""

from bisect import bisect_right
from itertools import accumulate
from typing import Protocol

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.grid import Limits


class CloseFitSet(Protocol):
    """What a search has fitted."""

    general: Hypothesis
    null: ShapeFit
    groups: list[ShapeFits]
    transients: list[ShapeFits]  # Further fits, of periods too long to be candidates.
    fundamental: ShapeFit | None  # The signal of which the best fit is an overtone.
    limits: Limits

    @property
    def scanned(self) -> Floats:
        """The frequencies of the first scan's peaks, highest first."""


class FitPool:
    """The arrays have an entry for each fit of each group."""

    def __init__(self, groups: list[ShapeFits], null: ShapeFit) -> None:
        sizes = [len(fits) for fits in groups]
        self.frequency = np.concatenate([fits.found.frequency for fits in groups])
        self.shape = np.concatenate([fits.starts.shape for fits in groups])
        self.log_prior = np.concatenate(
            [fits.found.log_prior + fits.log_colour_odds() for fits in groups]
        )
        self.log_evidence = np.concatenate([fits.log_evidence for fits in groups])
        self.in_class = np.array([fits.hypothesis.is_learned for fits in groups]).repeat(sizes)
        self._gain = self.log_evidence - null.log_evidence - null.scaled.log_jacobian
        self._groups, self._firsts = groups, [0, *accumulate(sizes)]

    def __getitem__(self, index: int | np.integer) -> ShapeFit:
        group = bisect_right(self._firsts, index) - 1
        fits, row = self._groups[group], int(index) - self._firsts[group]
        return fits.best if row == fits.best_row else fits[row]

    def log_odds(self, inflation: float) -> Floats:
        """Against the background alone, with the evidence divided by `inflation`."""
        return self.log_prior + self._gain / inflation
