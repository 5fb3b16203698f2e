"""Random values for parameters, suggested by their roles and by the data's own scales."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.solve.neighbourhood import rows_by_share
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles
from misspec.solve.search.frequencies import draw_paces, find_paces

_TRUST = 0.9  # The share of draws that follow a parameter's role, where one was found.
_NEGATIVE = 0.25  # The share of sizes that are drawn below zero.
# The shares of a frequency's draws that come from a periodogram: in a wave, and in a black box.
_FROM_PERIODOGRAM, _PERHAPS_FROM_PERIODOGRAM = 0.8, 0.3
# The families of values to draw from, as often as they are named. "vast" allows for a physical
# constant in the formula, and a parameter without the units of x may still have those of y.
_FOR_ANY = "number extreme vast width width width size height slope guess guess place seen level"
_FOR_PLACES = "place seen seen"
_FOR_SCALES = "width width width width width size seen seen steep slope guess far vast"
_FOR_NUMBERS = "number number number number extreme height guess level"
_SIGNED = ("number", "extreme", "vast", "width", "size", "steep", "far", "height", "slope", "guess")
_UNSIGNED = ("place", "seen", "level")
_NAMED = [names.split() for names in (_FOR_ANY, _FOR_PLACES, _FOR_SCALES, _FOR_NUMBERS)]
_CHOICE_COUNTS = np.array([len(names) for names in _NAMED])
_CHOICES = np.array(
    [
        np.resize([*map((_SIGNED + _UNSIGNED).index, names)], _CHOICE_COUNTS.max())
        for names in _NAMED
    ]
)


@dataclass(frozen=True)
class Terrain:
    """What a search works on. `sample` has some of the rows of `problems`, or all."""

    problems: Problems
    sample: Problems
    roles: ParameterRoles
    guess: Floats  # (m, p), NaN where unknown.
    kept: tuple[int, ...]  # The nonlinear parameters that start from their guess.
    rng: np.random.Generator

    @property
    def evidence(self) -> Problems:
        """To draw values from. Means of rows show a faint line best, but a wave needs all."""
        return self.problems if self.problems.model.oscillates else self.sample

    def take(self, which: Ints) -> "Terrain":
        problems, sample = self.problems.take(which), self.sample.take(which)
        return Terrain(problems, sample, self.roles, self.guess[which], self.kept, self.rng)


def draw(terrain: Terrain, chosen: list[int], residuals: Floats, count: int) -> Floats:
    """Candidates (m, count, chosen) that may explain the residuals (m, n) of the evidence."""
    problems, rng = terrain.evidence, terrain.rng
    values = _by_scale(terrain, chosen, residuals, count)
    share = _FROM_PERIODOGRAM if problems.model.oscillates else _PERHAPS_FROM_PERIODOGRAM
    paces = find_paces(problems, terrain.roles, chosen)
    drawn = draw_paces(paces, terrain.roles, residuals, count, rng)
    for pace, at_peaks in zip(paces, drawn, strict=True):
        own = values[..., chosen.index(pace.parameter)]
        own[...] = np.where(rng.uniform(size=count) < share, at_peaks, own)
    values = within_bounds(values, problems.lower[chosen], problems.upper[chosen], rng)
    return np.where(np.isin(chosen, terrain.kept), terrain.guess[:, None, chosen], values)


def _by_scale(terrain: Terrain, chosen: list[int], residuals: Floats, count: int) -> Floats:
    problems, roles, rng = terrain.evidence, terrain.roles, terrain.rng
    owner = np.tile(chosen, count)
    size, power = len(owner), roles.power[owner]
    informed = roles.known[owner] & (rng.uniform(size=size) < _TRUST)
    kind = informed * np.where(roles.is_place[owner], 1, np.where(power != 0, 2, 3))
    family = _CHOICES[kind, (rng.uniform(size=size) * _CHOICE_COUNTS[kind]).astype(np.int64)]
    power = np.where(informed, power, rng.choice([-2.0, -1, -1, 1, 1, 2], size))
    x, y = problems.inputs.columns, problems.y
    if problems.root_weights.size:
        x, y = (np.where(problems.present, values, np.nan) for values in (x, y))
    which = np.where(informed, roles.input[owner], rng.integers(len(x), size=size))
    low, high = (f.reduce(x, -1).T[:, which] for f in (np.fmin, np.fmax))
    bottom, top = (f.reduce(y, -1)[:, None] for f in (np.fmin, np.fmax))
    width, height = high - low, np.maximum(top - bottom, 1e-3 * np.abs(top))
    share, spice = rng.uniform(size=size), rng.choice([0.3, 1.0], size)
    near, fineness = 10 ** (2 * share - 1), 3.0 * np.maximum(terrain.problems.count, 100)[:, None]
    rows = rows_by_share(_needs(problems, residuals), rng.uniform(size=size))
    source = np.arange(len(y))[:, None] % x.shape[1]

    def narrow(k: Ints) -> Floats:
        """From three times the range of x down to the gap between rows."""
        return 3 * width[:, k] * fineness ** -share[k]

    def seen(k: Ints) -> Floats:
        return x[which[k], source, rows[:, k]]

    families: dict[str, Callable[[Ints], Floats]] = {
        "number": lambda k: near[k],
        "extreme": lambda k: near[k] ** 3,
        # With vast values, an ODE could take hours.
        "vast": lambda k: near[k] ** (30 if problems.model.pointwise else 3),
        "width": lambda k: narrow(k) ** power[k],
        "size": lambda k: (np.abs(seen(k)) * near[k]) ** power[k],
        # As an activation energy is to a temperature.
        "steep": lambda k: (seen(k) ** 2 / narrow(k)) ** power[k],
        "far": lambda k: (np.abs(seen(k)) * near[k] ** 4) ** power[k],
        "height": lambda k: height * near[k] ** spice[k],
        "slope": lambda k: height / width[:, k] * near[k],
        "guess": lambda k: (
            np.where(np.isfinite(own := terrain.guess[:, owner[k]]), own, 1) * near[k]
        ),
        "place": lambda k: low[:, k] + width[:, k] * share[k],
        "seen": lambda k: seen(k) ** np.where(informed[k] & (power[k] != 0), power[k], 1.0),
        "level": lambda k: bottom + height * share[k],
    }
    values = np.empty((len(y), size))
    for number, name in enumerate(_SIGNED + _UNSIGNED):
        if len(draws := np.flatnonzero(family == number)):
            values[:, draws] = families[name](draws)
    negative = (family < len(_SIGNED)) & (rng.uniform(size=size) < _NEGATIVE)
    return (values * np.where(negative, -1.0, 1.0)).reshape(len(y), count, -1)


def _needs(problems: Problems, residuals: Floats) -> Floats:
    """Each row's share of the places drawn: a third evenly, and the rest by its residual."""
    fourth = np.square((residuals / np.abs(residuals).max(-1, keepdims=True)) ** 2)
    fourth = np.nan_to_num(fourth / fourth.sum(-1, keepdims=True))
    return problems.present / problems.count[:, None] + 2 * fourth


def within_bounds(values: Floats, lower: Floats, upper: Floats, rng: np.random.Generator) -> Floats:
    """Values (m, k, p) beyond a bound are mirrored in it, or redrawn where that is not enough."""
    anywhere = lower + (upper - lower) * rng.uniform(size=values.shape[1:])
    if not np.isfinite([lower, upper]).any():
        return values
    mirrored = np.where(values < lower, 2 * lower - values, values)
    mirrored = np.where(values > upper, 2 * upper - values, mirrored)
    return np.where((mirrored < lower) | (mirrored > upper), anywhere, mirrored)
