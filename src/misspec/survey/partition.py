"""The work on one partition, which is the same here, on Dask and under LSDB."""

import hashlib
from collections.abc import Iterable, Mapping, Sized
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from misspec.errors import InputError
from misspec.io.curves.column_roles import ROLES, NoLightCurveError, Selection
from misspec.io.curves.measurements import Origin
from misspec.io.tables.columns import label_of
from misspec.io.tables.notation import Dialect
from misspec.io.values import as_times
from misspec.periods.find import find_period
from misspec.periods.priors.prior import SHIPPED, Prior, load_prior
from misspec.periods.result import PeriodResult
from misspec.periods.several import find_signals
from misspec.periods.signal_list import Signals
from misspec.survey.catalogue import gather_table
from misspec.survey.hats import as_hats_partition
from misspec.survey.runs import Partition
from misspec.survey.schema import Row, failure_row, result_rows, to_frame, with_typed_ids
from misspec.survey.sources import Source, split_sources

if TYPE_CHECKING:
    import pandas as pd


class ReadingOptions(TypedDict, total=False):
    """The options that say what to read. See `find_periods`."""

    columns: Mapping[str, str | None] | None
    band: str | Iterable[str] | None
    only: str | int | Iterable[str | int] | None
    combine: bool
    keep_flagged: bool
    decimal: str | None
    sheet: str | None
    encoding: str | None
    date_order: str | None


class SurveyOptions(ReadingOptions, total=False):
    """Those, and the options of `find_period` that hold for every source."""

    period_range: tuple[float | None, float | None] | None
    frequency: ArrayLike | None
    method: str
    harmonics: int | None
    weights: str
    prior: Prior | str | PathLike[str] | None
    signals: bool
    limit: int | None


class PeriodFinder:
    """A picklable function from a table of light curves to a table of periods.

    It suits `map_partitions` in LSDB and Dask, where each partition must hold whole sources: the
    result has fixed columns, an empty table gives an empty result, and one thread is used. For a
    partition of a HATS catalogue it keeps the spatial index and the names of the position.

    Args:
        period_range, frequency, method, harmonics, weights, prior: As for `find_period`.
        signals, limit: Whether to give a row for each signal of `find_signals`, and its limit.
        reading: `columns`, `band` and the other options of `find_periods` that say what to read.
    """

    def __init__(
        self,
        *,
        period_range: tuple[float | None, float | None] | None = None,
        frequency: ArrayLike | None = None,
        method: str = "evidence",
        harmonics: int | None = None,
        weights: str = "auto",
        prior: Prior | str | PathLike[str] | None = None,
        signals: bool = False,
        limit: int | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> None:
        self.selection = make_selection(**reading)
        self.options: dict[str, Any] = {
            "period_range": period_range,
            "frequency": frequency,
            "method": method,
            "harmonics": harmonics,
            "weights": weights,
            "prior": None if prior is None else load_prior(prior),
        }
        self._prior_source = prior
        if limit is not None and not signals:
            raise InputError("limit counts signals: give signals=True, or --signals, with it")
        self.signals, self.limit = bool(signals), limit
        # Bad options raise here, once, and not as a status for every source.
        self._find([], [])

    def __call__(self, frame: Sized) -> "pd.DataFrame":
        try:
            catalogue = gather_table(frame, self.selection)
        except NoLightCurveError:
            if len(frame):
                raise
            found = to_frame([], "int64")  # LSDB's empty margins lose their nested columns.
        else:
            rows = with_typed_ids(self.rows(catalogue.sources(), 1), catalogue.id_type)
            found = to_frame([rows], catalogue.id_type)
        return as_hats_partition(found, frame, self.selection.columns)

    def search(self, source: Source, threads: int | None) -> PeriodResult | Signals:
        if source.problem:
            raise InputError(source.problem)
        curve: dict[str, Any] = {"sigma": source.sigma, "band": source.band, "flux": source.flux}
        return self._find(source.time, source.value, **curve, threads=threads)

    def _find(self, time: ArrayLike, value: ArrayLike, **rest: Any) -> PeriodResult | Signals:
        if self.signals:
            return find_signals(time, value, limit=self.limit, **self.options, **rest)
        return find_period(time, value, **self.options, **rest)

    def rows(self, sources: Iterable[Source], threads: int | None) -> list[Row]:
        rows: list[Row] = []
        for source in sources:
            try:
                rows += result_rows(source, self.search(source, threads))
            except InputError as error:
                rows.append(
                    failure_row(source, "unreadable" if source.problem else "refused", str(error))
                )
            except (ArithmeticError, ValueError, LookupError, RuntimeError, MemoryError) as error:
                rows.append(failure_row(source, "failed", repr(error)))
        return rows

    def search_partition(
        self, partition: Partition, origins: Mapping[int, Origin], threads: int
    ) -> tuple[int, list[Row]]:
        """How many observations the partition holds, and its sources' rows."""
        measured = partition.read()
        return len(measured.rows), self.rows(split_sources(measured, origins), threads)

    def settings(self) -> dict[str, object]:
        """Everything that bears on the results, as plain values."""
        selection, options = self.selection, dict(self.options)
        if (prior := options["prior"]) is not None:
            source = self._prior_source
            # A file is known by its own text, which outlasts the format of any one release.
            stored = isinstance(source, str | PathLike) and source not in SHIPPED
            text = Path(str(source)).read_text("utf-8") if stored else prior.to_json()
            options["prior"] = f"{prior.name} {_digest(text.encode())}".strip()
        if (grid := options["frequency"]) is not None:
            options["frequency"] = _digest(
                np.asarray(grid, float).tobytes() + str(getattr(grid, "unit", "")).encode()
            )
        options["weights"] = str(options["weights"])
        if (ends := options["period_range"]) is not None:
            options["period_range"] = [end if end is None else _plain(end) for end in ends]
        reading = vars(selection) | {"columns": dict(selection.columns)} | vars(selection.dialect)
        del reading["dialect"]
        return options | {"signals": self.signals, "limit": self.limit} | reading


def make_selection(
    columns: Mapping[str, str | None] | None = None,
    band: str | Iterable[str] | None = None,
    only: str | int | Iterable[str | int] | None = None,
    combine: bool = False,
    keep_flagged: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    **unknown: object,
) -> Selection:
    if unknown:
        option = next(iter(unknown))
        hint = f'use columns={{"{option}": ...}}' if option in ROLES else "see help(find_periods)"
        hint = "use workers" if option == "threads" else hint
        raise InputError(f"there is no option {option!r}; {hint}")
    if not isinstance(columns, Mapping | None):
        raise InputError('columns must map roles to names, as in {"time": "hjd"}')
    named = {role: "" if name is None else str(name) for role, name in (columns or {}).items()}
    dialect = Dialect(decimal, sheet, encoding, date_order)
    return Selection(named, _texts(band), _texts(only), combine, keep_flagged, dialect)


def _texts(labels: object) -> tuple[str, ...]:
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        labels = [] if labels is None else [labels]
    return tuple(sorted({label_of(label, "only or band") for label in labels}))


def _plain(period: object) -> float:
    return float(as_times(period, "period_range"))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
