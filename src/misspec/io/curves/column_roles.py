"""Which of a table's columns hold a light curve."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from misspec.errors import InputError, unknown_choice
from misspec.io.curves import conventions
from misspec.io.tables.files import Dialect
from misspec.io.tables.table import Table, simplified, without_unit

ROLES = ("id", "time", "mag", "flux", "error", "band")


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


@dataclass(frozen=True)
class ColumnRoles:
    """Column names. `suspects` may be ids in disguise, and `position` joins ids that ZTF split.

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

    @property
    def numeric(self) -> list[str]:
        return list(filter(None, [self.time, self.value, self.error, *self.position]))

    @property
    def labelled(self) -> list[str]:
        """Flags are among these, since they may be words."""
        return list(filter(None, [self.id, self.band, *self.suspects, *self.quality]))

    def __str__(self) -> str:
        roles = {"id": self.id, "time": self.time, "flux" if self.flux else "mag": self.value}
        roles |= {"error": self.error, "band": self.band, "quality": "+".join(self.quality)}
        return ", ".join(f"{role}={name}" for role, name in roles.items() if name)


def find_layouts(table: Table, selection: Selection) -> list[ColumnRoles]:
    """One layout; or one for each band, where bands stand side by side."""
    columns = _Finder(table, {})
    layouts = []
    for band, names in (
        conventions.SIDE_BY_SIDE.items() if selection.columns.keys() <= {"id"} else ()
    ):
        found = [name for name in (columns.first([name]) for name in names) if name]
        if len(found) == len(names):
            roles = dict(zip(("time", "flux", "error"), found, strict=True))
            named = replace(selection, columns={**selection.columns, **roles})
            layouts.append(replace(_find_layout(table, named), whole_band=band))
    return layouts or [_find_layout(table, selection)]


def _find_layout(table: Table, selection: Selection) -> ColumnRoles:
    """The columns that the user named, and for the other roles those that surveys use."""
    try:
        named = {role: name and table.column(name) for role, name in selection.columns.items()}
    except InputError as absent:
        raise NoLightCurveError(str(absent)) from absent
    if not table.has_header and len(table.names) in (2, 3):
        usual = zip(("time", "mag", "error"), table.names, strict=False)
        named = {role: name for role, name in usual if name not in named.values()} | named
    columns = _Finder(table, named)
    # The AAVSO's files have a column for HJD, which few observers fill.
    times = sorted(conventions.TIMES, key=lambda name: columns.first([name]) in table.blank)
    time = columns.find("time", times)
    if not time:
        raise NoLightCurveError(f"name the column of times with --time; {table.listing()}")
    columns.enter_nest(time)
    value, error, flux = _measure(columns)
    if "mag" not in named and "flux" not in named:
        table.column(without_unit(value))  # Refuses to choose between "mag (g)" and "mag (r)".
    source = None if selection.combine else columns.find("id", conventions.IDS)
    position = _position(columns, source)
    quality = {
        name: rule
        for rule in conventions.QUALITY
        if (name := columns.first([rule.column], free=False))
        and (not rule.beside or columns.first([rule.beside], free=False))
        and simplified(value.rpartition(".")[2]).startswith(rule.prefix)
        and not selection.keep_flagged
    }
    band = columns.find("band", conventions.BANDS)
    settled = source or selection.combine or "id" in named
    suspects = () if settled else tuple(n for n in table.names if n != band and _like_an_id(n))
    return ColumnRoles(time, value, flux, error, source, band, quality, position, suspects)


class _Finder:
    """Looks up columns by their simplified names, a nested one by the name of its field."""

    def __init__(self, table: Table, named: Mapping[str, str]) -> None:
        self.table, self.named = table, named
        self.by_key = _by_field(table.names) | {simplified(n): n for n in reversed(table.names)}

    def enter_nest(self, time: str) -> None:
        """Prefer the nest that holds the times, except for an id: a nested one names a visit."""
        nest = time.rpartition(".")[0]
        if nest:
            beside = {key: name for key, name in self.by_key.items() if key == simplified(name)}
            inside = _by_field([n for n in self.table.names if n.rpartition(".")[0] == nest])
            ids = set(map(simplified, conventions.IDS))
            left_out = ids if ids & beside.keys() else set()
            self.by_key = beside | {key: inside[key] for key in inside.keys() - left_out}

    def first(self, names: Iterable[str], free: bool = True) -> str | None:
        found = (self.by_key.get(simplified(name)) for name in names)
        return next((n for n in found if n and not (free and n in self.named.values())), None)

    def find(self, role: str, names: Iterable[str]) -> str | None:
        return (self.named[role] or None) if role in self.named else self.first(names)


def _by_field(names: list[str]) -> dict[str, str]:
    return {simplified(name.rpartition(".")[2]): name for name in reversed(names)}


def _measure(columns: _Finder) -> tuple[str, str | None, bool]:
    """The columns of the brightness and of its error, and whether it is a flux."""
    if given := columns.named.get("flux") or columns.named.get("mag"):
        key = simplified(given.rpartition(".")[2])
        known = [m for m in conventions.MEASURES if key in map(simplified, m.values.split())]
        errors = [f"{key}err", f"{key}error", f"{key}unc", f"e{key}", f"d{key}"]
        options = [(given, known[0].errors.split() if known else errors, "flux" in columns.named)]
    else:
        present = ((columns.first(m.values.split()), m) for m in conventions.MEASURES)
        options = [(value, m.errors.split(), m.flux) for value, m in present if value]
    if not options:
        raise NoLightCurveError(
            f"name the column of brightnesses with --mag or --flux; {columns.table.listing()}"
        )
    for value, errors, flux in options:
        if error := columns.find("error", errors):
            return value, error, flux
    return options[0][0], columns.find("error", conventions.ERRORS), options[0][2]


def _position(columns: _Finder, source: str | None) -> tuple[str, ...]:
    """The columns of sky position, where the ids are of the kind that splits stars."""
    names = tuple(filter(None, (columns.first([name]) for name in conventions.SPLIT_ID_POSITION)))
    split = source is not None and source == columns.first([conventions.SPLIT_ID])
    return names if split and len(names) == 2 else ()


def _like_an_id(name: str) -> bool:
    key = simplified(name)
    stem = next((key.removesuffix(end) for end in conventions.ID_ENDINGS if key.endswith(end)), key)
    return (
        stem != key
        and not stem.startswith(tuple(w for w in conventions.NOT_SOURCES if len(w) > 2))
        and stem not in conventions.NOT_SOURCES
    )
