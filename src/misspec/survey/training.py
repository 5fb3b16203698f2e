"""Learning a prior from a table, or files, of light curves."""

import os
from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import islice
from typing import Any, Unpack

import numpy as np

from misspec.errors import InputError
from misspec.io.curves.conventions import IDS
from misspec.io.tables.columns import as_labels
from misspec.io.tables.files import open_table
from misspec.io.tables.locations import find_file
from misspec.io.tables.notation import Dialect
from misspec.io.tables.table import Table, table_of
from misspec.io.values import is_from
from misspec.periods.learn import learn_from_curves
from misspec.periods.priors.prior import Prior
from misspec.survey.job import open_catalogue
from misspec.survey.partition import ReadingOptions, make_selection
from misspec.survey.pool import Pool
from misspec.survey.sources import Source

# A prior has a few dozen shapes at most, which more stars than this would not sharpen.
MOST_STARS = 10_000
_PERIODS = ("period", "per", "P")


def learn_prior(
    frame_or_paths: object,
    periods: object = None,
    *,
    period_range: tuple[float | None, float | None] | None = None,
    name: str = "",
    credit: str = "",
    workers: int | None = None,
    **reading: Unpack[ReadingOptions],
) -> Prior:
    """Learn the shapes, periods, amplitudes and colours of a population, for `prior=`.

    Args:
        frame_or_paths: Light curves, as for `find_periods`. Of more than 10,000 sources, a
            random 10,000 are used.
        periods: A mapping or Series from id to period, or a table or file with the columns `id`
            and `period`. Only the sources that it lists are used. With None, each source is
            searched within `period_range`, and the confident detections are learned from.
        name, credit: Kept in the prior, to say what it describes and whose data it came from.
        reading: `columns`, `band` and the other options of `find_periods` that say what to read.
    """
    selection = make_selection(**reading)
    known = None if periods is None else _known_periods(periods)
    with Pool(workers) as pool, open_catalogue(frame_or_paths, selection, pool, False) as catalogue:
        listed = (s for s in catalogue.sources() if known is None or s.id in known)
        sources = _sample(source for source in listed if not source.problem)
    catalogue.warn_of_omissions()
    if known is not None and not sources:
        raise InputError(
            f"no light curve has an id from the periods, such as {[*islice(known, 3)]}"
        )
    if len({source.flux for source in sources}) > 1:
        raise InputError("some of the light curves are in magnitudes and some in fluxes")
    return learn_from_curves(
        [(source.time, source.value, source.sigma, source.band) for source in sources],
        None if known is None else [known[source.id] for source in sources],
        period_range=period_range,
        flux=any(source.flux for source in sources),
        name=name,
        credit=credit,
        threads=workers,
    )


def _sample(sources: Iterable[Source]) -> list[Source]:
    """A seeded random sample that is drawn in one pass, so that memory stays bounded.

    A source's arrays are views, which would keep its whole partition alive.
    """
    random, kept = np.random.default_rng(0), []
    for seen, source in enumerate(sources):
        if seen < MOST_STARS:
            kept.append(deepcopy(source))
        elif (place := random.integers(seen + 1)) < MOST_STARS:
            kept[place] = deepcopy(source)
    return kept


def _known_periods(periods: Any) -> dict[str, float]:
    if isinstance(periods, str | os.PathLike):
        with open_table(find_file(periods), Dialect(), [IDS, _PERIODS]) as table:
            return _read_periods(table)
    is_series = is_from(periods, "pandas") and periods.ndim == 1
    if is_series or (isinstance(periods, Mapping) and "period" not in periods):
        pairs = list(periods.items())
        periods = {"id": [key for key, _ in pairs], "period": [period for _, period in pairs]}
    return _read_periods(table_of(periods, Dialect()))


def _first_column(table: Table, names: Iterable[str], usual: str) -> str:
    return table.column(next(filter(table.matches, names), usual))


def _read_periods(table: Table) -> dict[str, float]:
    if table.has_header:
        source, period = _first_column(table, IDS, "id"), _first_column(table, _PERIODS, "period")
    else:
        source, period = table.column("1"), table.column("2")
    known: dict[str, float] = {}
    for chunk in table.chunks([period], [source]):
        codes, ids = as_labels(chunk[source], source)
        values = table.numbers(chunk[period], period).whole(period)
        for code, value in zip(codes.tolist(), values.tolist(), strict=True):
            if value == value and known.setdefault(ids[code], value) != value:
                raise InputError(f"the id {ids[code]!r} has two different periods")
    return known
