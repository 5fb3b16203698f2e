"""Which of a table's columns hold a light curve."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain

from misspec.errors import InputError, unknown_choice
from misspec.io.curves import conventions
from misspec.io.tables.notation import Dialect
from misspec.io.tables.table import Needs, Table, needs_met, simplified, without_unit

ROLES = ("id", "time", "mag", "flux", "error", "band", "instrument", "ra", "dec")
_VALUES = [name for measure in conventions.MEASURES for name in measure.values.split()]


class NoLightCurveError(InputError):
    """A sound table of something else, such as the list of stars beside their observations."""


@dataclass(frozen=True)
class Selection:
    """What to read. `columns` overrides the column for a role, and "" leaves the role unfilled."""

    columns: Mapping[str, str] = field(default_factory=dict)
    bands: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    combine: bool = False
    keep_flagged: bool = False
    dialect: Dialect = field(default_factory=Dialect)

    def __post_init__(self) -> None:
        for role in self.columns:
            if role not in ROLES:
                raise unknown_choice("a column's role", role, ROLES)
        if "mag" in self.columns and "flux" in self.columns:
            raise InputError("name a column of magnitudes or one of fluxes, not both")
        if self.combine and "id" in self.columns:
            raise InputError("name a column of ids or combine all rows into one source, not both")

    @property
    def needs(self) -> Needs:
        """What tells the light curve from a file's other tables."""
        return [conventions.TIMES, _VALUES, *([name] for name in self.columns.values())]


@dataclass(frozen=True)
class ColumnRoles:
    """Column names. `suspects` may be ids in disguise. See `Measure` for `sign` and `zero_point`.

    Ids whose `position` is within `split_radius` arcseconds are parts of one star. `date` is used
    only if the times prove to be those of a clock. Other times must advance with the `calendar`.
    `whole_band` is the band of all the rows, where other bands have columns of their own.
    """

    time: str
    value: str
    flux: bool
    error: str | None = None
    id: str | None = None
    band: str | None = None
    quality: Mapping[str, conventions.Quality] = field(default_factory=dict)
    position: tuple[str, ...] = ()
    suspects: tuple[str, ...] = ()
    whole_band: str = ""
    instrument: str | None = None
    sign: str | None = None
    zero_point: str | None = None
    split_radius: float = 0
    date: str | None = None
    calendar: str | None = None

    @property
    def numeric(self) -> list[str]:
        return list(filter(None, [self.time, self.value, self.error, self.zero_point]))

    @property
    def labelled(self) -> list[str]:
        """Flags and positions are among these, since they may be words."""
        labels = self.id, self.band, self.instrument, self.sign, self.date, self.calendar
        return list(filter(None, [*labels, *self.suspects, *self.quality, *self.position]))

    def __str__(self) -> str:
        roles = {"id": self.id, "time": self.time, "flux" if self.flux else "mag": self.value}
        roles |= {"error": self.error, "band": self.band, "instrument": self.instrument}
        roles |= {"sign": self.sign, "zero point": self.zero_point}
        roles |= {"quality": "+".join(self.quality)}
        return ", ".join(f"{role}={name}" for role, name in roles.items() if name)


def find_roles(table: Table, selection: Selection) -> list[ColumnRoles]:
    """One set of columns; or one for each band, where bands stand side by side."""
    columns, bands = _Finder(table, {}), []
    open_to_all = not selection.columns.keys() & {"time", "mag", "flux", "error", "band"}
    for band, names, ids in conventions.SIDE_BY_SIDE if open_to_all else ():
        found = {role: own for role, name in names.items() if (own := columns.first([name]))}
        if len(found) == len(names):
            if ids and not selection.combine:
                found["id"] = columns.first(ids) or ""
            named = replace(selection, columns={**found, **selection.columns})
            bands.append(replace(_find_roles(table, named), whole_band=band))
    return bands or [_find_roles(table, selection)]


@lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """The simplified name of a column, or of a nested one's field, less any date subtracted."""
    name = re.sub(r"(?i)(?<=jd)[\W_a-z]*24\d{5}.*", "", name)
    return simplified(name.rpartition(".")[2])


def _find_roles(table: Table, selection: Selection) -> ColumnRoles:
    """The columns that the user named, and for the other roles those that surveys use."""
    try:
        named = {role: name and table.column(name) for role, name in selection.columns.items()}
    except InputError as absent:
        raise NoLightCurveError(str(absent)) from absent
    if not table.has_header and len(table.names) in (2, 3):
        usual = zip(("time", "mag", "error"), table.names, strict=False)
        named = {role: name for role, name in usual if name not in named.values()} | named
    columns = _Finder(table, named)
    columns.enter_nest()
    unfilled = set(map(field_key, table.blank))
    unfilled |= {name for name, sign in conventions.SPARSE_TIMES.items() if sign in columns.by_key}
    times = (name for name in conventions.TIMES if simplified(name) not in unfilled)
    time = columns.find("time", chain(times, conventions.TIMES))
    if not time:
        raise NoLightCurveError(f"name the column of times with --time; {table.listing()}")
    value, error, measure = _measure(columns)
    if "mag" not in named and "flux" not in named:
        table.column(without_unit(value))  # Refuses to choose between "mag (g)" and "mag (r)".
    source = None if selection.combine else columns.find("id", conventions.IDS)
    band = columns.find("band", conventions.BANDS)
    settled = source or selection.combine or "id" in named
    position = tuple(filter(None, (columns.find(*axis) for axis in conventions.POSITIONS.items())))
    sign, zero_point = (columns.first([name]) for name in (measure.sign, measure.zero_point))
    date = None if "jd" in field_key(time) else columns.first(conventions.DATES)
    coarser = ["month", "year"] if field_key(time) == "day" else [*conventions.DATES, "year"]
    guessed = "time" not in named and "jd" not in field_key(time)
    matched = source and "id" not in named
    return ColumnRoles(
        time=time,
        value=value,
        flux=measure.flux or bool(sign),
        error=error,
        id=source,
        band=band,
        instrument=columns.find("instrument", conventions.INSTRUMENTS),
        sign=sign,
        date=None if date == time else date,
        calendar=columns.first(n for n in coarser if guessed and columns.first([n]) != time),
        zero_point=zero_point,
        quality=_quality(columns, value, selection.keep_flagged),
        position=position if len(position) == 2 else (),
        split_radius=conventions.SPLIT_IDS.get(field_key(source or ""), 0) if matched else 0,
        suspects=() if settled else tuple(n for n in table.names if n != band and _like_an_id(n)),
    )


class _Finder:
    """Looks up columns by their simplified names, a nested one by the name of its field."""

    def __init__(self, table: Table, named: Mapping[str, str]) -> None:
        self.table, self.named = table, named
        self.by_key = _by_field(table.names) | {simplified(n): n for n in reversed(table.names)}

    def enter_nest(self) -> None:
        """Prefer the nest that holds the curve, except for what describes the whole source."""
        nests: dict[str, list[str]] = {}
        for name in self.table.nested:
            nests.setdefault(name.rpartition(".")[0], []).append(name)
        named = {self.named.get(role) for role in ("time", "mag", "flux")}
        curves = [nest for nest, names in nests.items() if named & {*names}] or [
            nest
            for nest, names in nests.items()
            if needs_met(_by_field(names), Selection().needs) > 1
        ]
        if len(curves) > 1:
            times = (_Finder(replace(self.table, names=nests[n]), {}) for n in curves)
            choices = " or ".join(f"--time {each.first(conventions.TIMES)}" for each in times)
            raise InputError(
                f"each row holds {len(curves)} light curves: choose one with {choices}"
            )
        if any(curves):
            outside = [name for name in self.table.names if name not in self.table.nested]
            beside, inside = _by_field(outside), _by_field(nests[curves[0]])
            # A nested id names a visit, and a nested position is that of one detection.
            for names in conventions.IDS, *conventions.POSITIONS.values():
                if (keys := set(map(simplified, names))) & beside.keys():
                    inside = {key: name for key, name in inside.items() if key not in keys}
            self.by_key = beside | inside

    def first(self, names: Iterable[str]) -> str | None:
        """Of the columns that the user has not given a role."""
        for found in filter(None, map(self.by_key.get, map(simplified, filter(None, names)))):
            if found not in self.named.values():
                return found
        return None

    def find(self, role: str, names: Iterable[str]) -> str | None:
        return (self.named[role] or None) if role in self.named else self.first(names)


def _by_field(names: list[str]) -> dict[str, str]:
    return {field_key(name): name for name in reversed(names)}


def _measure(columns: _Finder) -> tuple[str, str | None, conventions.Measure]:
    """The columns of the brightness and of its error, and what kind of brightness it is."""
    if given := columns.named.get("flux") or columns.named.get("mag"):
        key = field_key(given)
        known = (m for m in conventions.MEASURES if key in map(simplified, m.values.split()))
        errors = f"{key}err {key}error {key}unc e{key} d{key}"
        measure = next(known, conventions.Measure(key, errors, flux=False))
        options = [(given, measure._replace(flux="flux" in columns.named))]
    else:
        present = ((columns.first(m.values.split()), m) for m in conventions.MEASURES)
        options = [(value, measure) for value, measure in present if value]
    if not options:
        raise NoLightCurveError(
            f"name the column of brightnesses with --mag or --flux; {columns.table.listing()}"
        )
    for value, measure in options:
        if error := columns.find("error", measure.errors.split()):
            return value, error, measure
    return options[0][0], columns.find("error", conventions.ERRORS), options[0][1]


def _quality(columns: _Finder, value: str, keep_flagged: bool) -> dict[str, conventions.Quality]:
    return {
        name: rule
        for rule in conventions.QUALITY
        if (name := columns.by_key.get(simplified(rule.column)))
        and (not rule.beside or simplified(rule.beside) in columns.by_key)
        and not (rule.unless and simplified(rule.unless) in columns.by_key)
        and field_key(value).startswith(rule.prefix)
        and (rule.limit or not keep_flagged)
    }


def _like_an_id(name: str) -> bool:
    key = simplified(name)
    stem = next((key.removesuffix(end) for end in conventions.ID_ENDINGS if key.endswith(end)), key)
    return (
        stem != key
        and not stem.startswith(tuple(w for w in conventions.NOT_SOURCES if len(w) > 2))
        and stem not in conventions.NOT_SOURCES
    )
