"""What a search for several signals finds, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import overload

from misspec.periods.findings import FittedCurve
from misspec.periods.result import PeriodResult
from misspec.periods.searches.search import CurveModel


@dataclass(frozen=True)
class SignalFindings(FittedCurve, Sequence[PeriodResult]):
    """The significant signals of a curve, strongest first, and their joint fit.

    Each is a `PeriodResult` for the curve less the others, with its `relation` to stronger ones.

    Attributes:
        is_complete: False where the search ended at its limit, and more may remain.
    """

    signals: tuple[PeriodResult, ...] = ()
    is_complete: bool = True
    _signal: CurveModel | None = field(default=None, repr=False)

    @property
    def _model(self) -> CurveModel:
        if self._signal is None:
            raise self._no_period()
        return self._signal

    def __len__(self) -> int:
        return len(self.signals)

    @overload
    def __getitem__(self, index: int) -> PeriodResult: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[PeriodResult]: ...
    def __getitem__(self, index: int | slice) -> PeriodResult | Sequence[PeriodResult]:
        return self.signals[index]
