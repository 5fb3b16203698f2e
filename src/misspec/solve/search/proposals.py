"""Random values for parameters, suggested by their roles and by the data's own scales."""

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


@dataclass(frozen=True)
class Terrain:
    """What a search works on. `sample` has some of the rows of `problems`, or all."""

    problems: Problems
    sample: Problems
    roles: ParameterRoles
    guess: Floats  # (m, p), NaN where unknown.
    kept: tuple[int, ...]  # The nonlinear parameters that start from their guess.
    rng: np.random.Generator

    def take(self, which: Ints) -> "Terrain":
        problems, sample = self.problems.take(which), self.sample.take(which)
        return Terrain(problems, sample, self.roles, self.guess[which], self.kept, self.rng)


def draw(terrain: Terrain, chosen: list[int], residuals: Floats, count: int) -> Floats:
    """Candidates (m, count, chosen) that may explain the residuals (m, n) of all the rows."""
    problems, rng = terrain.problems, terrain.rng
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
    problems, roles, rng = terrain.problems, terrain.roles, terrain.rng
    shape, guess = (count, len(chosen)), terrain.guess[:, None, chosen]
    x = np.where(problems.present, problems.inputs.columns, np.nan)
    y = np.where(problems.present, problems.y, np.nan)
    informed = roles.known[chosen] & (rng.uniform(size=shape) < _TRUST)
    which = np.where(informed, roles.input[chosen], rng.integers(len(x), size=shape))
    low, high = (f.reduce(x, -1).T[:, which] for f in (np.fmin, np.fmax))
    bottom, top = (f.reduce(y, -1)[:, None, None] for f in (np.fmin, np.fmax))
    width, height = high - low, np.maximum(top - bottom, 1e-3 * np.abs(top))
    share = rng.uniform(size=shape)
    # From three times the range of x down to the gap between rows.
    narrow = 3 * width * (3 * np.maximum(problems.count, 100))[:, None, None] ** -share
    near = 10 ** (2 * share - 1)
    rows = rows_by_share(_needs(problems, residuals), rng.uniform(size=count * len(chosen)))
    seen = x[which, np.arange(len(problems))[:, None, None], rows.reshape(-1, *shape)]
    power = np.where(informed, roles.power[chosen], rng.choice([-2.0, -1, -1, 1, 1, 2], shape))
    signed = {
        "number": near,
        "extreme": near**3,
        "vast": near ** (30 if problems.model.pointwise else 3),  # An ODE could take hours.
        "width": narrow**power,
        "size": (np.abs(seen) * near) ** power,
        "steep": (seen**2 / narrow) ** power,  # As an activation energy is to a temperature.
        "far": (np.abs(seen) * near**4) ** power,
        "height": height * near ** rng.choice([0.3, 1.0], shape),
        "slope": height / width * near,
        "guess": np.where(np.isfinite(guess), guess * near, near),
    }
    unsigned = {
        "place": low + width * share,
        "seen": seen ** np.where(informed & (power != 0), power, 1.0),
        "level": bottom + height * share,
    }
    names = [*signed, *unsigned]

    def pick(choices: str) -> Ints:
        return rng.choice([names.index(name) for name in choices.split()], shape)

    family = np.select(
        [~informed, roles.is_place[chosen], roles.power[chosen] != 0],
        [pick(_FOR_ANY), pick(_FOR_PLACES), pick(_FOR_SCALES)],
        pick(_FOR_NUMBERS),
    )
    negative = (family < len(signed)) & (rng.uniform(size=shape) < _NEGATIVE)
    values = np.empty((len(problems), *shape))
    for number, own in enumerate((signed | unsigned).values()):
        draws, columns = np.nonzero(family == number)
        values[:, draws, columns] = own[..., draws, columns]
    return values * np.where(negative, -1.0, 1.0)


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
