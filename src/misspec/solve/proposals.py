"""Random values for parameters, suggested by the data's own scales."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles

_TRUST = 0.85  # The share of draws that follow a parameter's role, where one was found.


def draw(
    problems: Problems, roles: ParameterRoles, guess: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Candidates (m, count, p): pure numbers, places, widths, rates, heights and slopes."""
    shape = (count, guess.shape[1])
    x = np.where(problems.present, problems.inputs.columns, np.nan)
    y = np.where(problems.present, problems.y, np.nan)
    informed = roles.known & (rng.uniform(size=shape) < _TRUST)
    which = np.where(informed, roles.input, rng.integers(len(x), size=shape))
    low, high = (f.reduce(x, -1).T[:, which] for f in (np.fmin, np.fmax))
    bottom, top = (f.reduce(y, -1)[:, None, None] for f in (np.fmin, np.fmax))
    width, height = high - low, np.maximum(top - bottom, 1e-3 * np.abs(top))
    share = rng.uniform(size=shape)
    narrow = width * 10 ** (0.5 - (3.2 if problems.model.oscillates else 2.5) * share)
    near = 10 ** (2 * share - 1)
    seen = np.moveaxis(x, 0, 1)[:, which, rng.integers(x.shape[-1], size=shape)]
    seen = np.where(np.isfinite(seen), seen, low + width * share)
    power = np.where(informed, roles.power, rng.choice([-2.0, -1, -1, 1, 1, 2], shape))
    signed = {
        "number": near,
        "extreme": near**3,
        "width": narrow**power,
        "size": (np.abs(seen) * near) ** power,
        "height": height * near ** rng.choice([0.3, 1.0], shape),
        "slope": height / width * near,
        "guess": np.where(np.isfinite(guess[:, None]), guess[:, None] * near, near),
    }
    unsigned = {"place": low + width * share, "seen": seen, "level": bottom + height * share}
    names = [*signed, *unsigned]

    def pick(choices: str) -> Ints:
        return rng.choice([names.index(name) for name in choices.split()], shape)

    # A parameter without the units of x may still have those of y.
    family = np.select(
        [~informed, roles.is_place, roles.power != 0],
        [
            pick("number extreme width width width size height slope guess guess place seen level"),
            pick("place seen"),
            pick("width width width width size slope guess"),
        ],
        pick("number number number extreme height guess level"),
    )
    negative = (family < len(signed)) & (rng.uniform(size=shape) < 0.25)
    negative &= ~(problems.model.oscillates & (roles.power != 0))  # It would only mirror a wave.
    return np.where(negative, -1.0, 1.0) * np.choose(family, [*signed.values(), *unsigned.values()])


def mutate(
    parents: Floats, fresh: Floats, searched: Bools, roles: ParameterRoles, rng: np.random.Generator
) -> Floats:
    """Each parent with a few parameters drawn afresh, or rescaled a little."""
    shape = parents.shape[1:]
    changed = rng.uniform(size=shape) < 1 / searched.sum()
    changed[np.arange(shape[0]), rng.choice(np.flatnonzero(searched), shape[0])] = True
    nudged = parents * np.exp(0.5 * rng.normal(size=shape))
    gentle = (rng.uniform(size=shape) < 0.25) & ~roles.is_place
    return np.where(changed, np.where(gentle, nudged, fresh), parents)


def within_bounds(problems: Problems, candidates: Floats, rng: np.random.Generator) -> Floats:
    """Candidates beyond a bound are mirrored in it, or redrawn where that is not enough."""
    lower, upper = problems.lower, problems.upper
    mirrored = np.where(candidates < lower, 2 * lower - candidates, candidates)
    mirrored = np.where(candidates > upper, 2 * upper - candidates, mirrored)
    anywhere = lower + (upper - lower) * rng.uniform(size=candidates.shape[1:])
    return np.where((mirrored < lower) | (mirrored > upper), anywhere, mirrored)
