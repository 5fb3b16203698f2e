"""The inputs of a batch of problems, and how the user laid them out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from misspec.arrays import Bools, Floats, Subset
from misspec.models.ordering import RowOrder, row_order
from misspec.runtime.records import lazy, record

Layout = Literal["vector", "rows", "columns", "mapping", "frame", "foreign"]


@dataclass(frozen=True)
class Labelling:
    """An input whose values are positions in `names`, which came from these columns, crossed."""

    sources: tuple[str, ...]
    names: tuple[str, ...]


@record
class Inputs:
    """`columns` is (inputs, m, n), or (inputs, 1, n) where all problems share them.

    A "foreign" x is one that only its callable understands. It is passed on as `original`, and
    the row number stands in for it.
    """

    names: tuple[str, ...]
    columns: Floats
    layout: Layout = "vector"
    original: Any = None
    labels: Mapping[str, Labelling] = field(default_factory=dict)  # Of the last inputs, by name.

    @property
    def shared(self) -> bool:
        return self.columns.shape[1] == 1

    @lazy
    def finite(self) -> bool:
        """Whether every value is surely finite, as their sum of squares is."""
        return math.isfinite(np.vdot(self.columns, self.columns))

    @lazy
    def order(self) -> RowOrder:
        """By the first input."""
        return row_order(self.columns[0])

    def take(self, problems: Subset) -> "Inputs":
        return self if self.shared else replace(self, columns=self.columns[:, problems])

    def first(self, count: int, columns: Floats) -> "Inputs":
        """Other values of the first inputs, without the labels that follow them."""
        return Inputs(self.names[:count], np.ascontiguousarray(columns), self.layout, self.original)

    def arranged(self, columns: Floats) -> object:
        """Some of these columns, in the form in which the user's callable expects its x."""
        if self.layout == "foreign":
            return self.original
        if self.layout == "vector":
            return columns[0]
        if self.layout in ("rows", "columns"):
            return columns if self.layout == "rows" else np.moveaxis(columns, 0, -1)
        named = dict(zip(self.names, columns, strict=True))
        return named if self.layout == "mapping" else self.original(named)


def standardized(columns: Floats, present: Bools | bool) -> Floats:
    """Each input with mean 0 and spread 1 over the present rows, and 0 in the others."""
    present = np.broadcast_to(present, np.broadcast_shapes(columns.shape[1:], np.shape(present)))
    count = np.maximum(present.sum(-1, keepdims=True), 1)
    centred = np.where(present, columns, 0.0)
    centred = np.where(present, centred - centred.sum(-1, keepdims=True) / count, 0.0)
    spread = np.sqrt((centred**2).sum(-1, keepdims=True) / count)
    return centred / np.where(spread > 0, spread, 1.0)
