"""Starts for any model: lines of random candidates, each improved over a few generations.

Linear parameters are solved exactly for each candidate, so only the others are searched.
"""

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.solve.search.heats import Rivals, scored
from misspec.solve.search.proposals import Terrain, draw, within_bounds

_GENERATIONS = 4
_SHAKEN_BROOD = 4  # The best of more would only be the one nearest to its parent.
_NUDGED = 0.25  # The share of changes that rescale a value a little, and do not draw it afresh.


def evolve(terrain: Terrain, lines: int, residuals: Floats) -> Floats:
    """A start (m, lines, p) from each line. They evolve apart, to end in different valleys."""
    sample, roles, rng = terrain.sample, terrain.roles, terrain.rng
    model, size, chosen = sample.model, len(sample), roles.nonlinear
    searched = len(chosen) - len(terrain.kept)
    best = Rivals(np.repeat(terrain.guess[:, None], lines, 1), np.full((size, lines), np.inf))
    if not searched:
        return scored(sample, best.params[:, :1], roles.linear).params
    brood = (4 + 4 * min(searched, 8)) * (2 if model.oscillates else 1)
    generations = min(2 * searched, _GENERATIONS)
    total = generations * lines * brood
    if (proposed := model.propose(sample.inputs, total, rng)) is None:
        drawn = draw(terrain, chosen, residuals, total)
    else:
        drawn = within_bounds(proposed, sample.lower, sample.upper, rng)[..., chosen]
        drawn = np.where(np.isin(chosen, terrain.kept), terrain.guess[:, None, chosen], drawn)
    for generation, fresh in enumerate(np.split(drawn, generations, 1)):
        children = np.repeat(best.params, brood, axis=1)
        if generation and proposed is None:
            usable = np.isfinite(best.rss).repeat(brood, 1)
            fresh = _mutated(terrain, children[..., chosen], fresh, usable)
        children[..., chosen] = fresh
        young = _winners(terrain, children, lines)
        best = (best + young).pick(np.arange(lines) + lines * (young.rss <= best.rss))
    return best.params


def shake(terrain: Terrain, lines: int, fits: Floats) -> Floats:
    """Starts (m, lines, p) that are the `fits` (m, p) with a few parameters changed."""
    chosen, count = terrain.roles.nonlinear, lines * _SHAKEN_BROOD
    children = np.repeat(fits[:, None], count, 1)
    fresh = draw(terrain, chosen, terrain.evidence.residuals(fits), count)
    usable = np.asarray(np.isfinite(children[..., chosen]).all(-1))
    children[..., chosen] = _mutated(terrain, children[..., chosen], fresh, usable)
    return _winners(terrain, children, lines).params


def _winners(terrain: Terrain, children: Floats, lines: int) -> Rivals:
    young = scored(terrain.sample, children, terrain.roles.linear)
    broods = young.rss.reshape(len(children), lines, -1)
    return young.pick(broods.argmin(-1) + broods.shape[-1] * np.arange(lines))


def _mutated(terrain: Terrain, parents: Floats, fresh: Floats, usable: Bools) -> Floats:
    """Each parent with a few parameters changed, or all of them if it is not `usable`."""
    rng, chosen, shape = terrain.rng, terrain.roles.nonlinear, parents.shape[1:]
    searched = ~np.isin(chosen, terrain.kept)
    changed = rng.uniform(size=shape) < 1 / searched.sum()
    changed[np.arange(shape[0]), rng.choice(np.flatnonzero(searched), shape[0])] = True
    nudged = parents * np.exp(0.5 * rng.normal(size=shape))
    nudged = np.clip(nudged, terrain.sample.lower[chosen], terrain.sample.upper[chosen])
    gentle = (rng.uniform(size=shape) < _NUDGED) & ~terrain.roles.is_place[chosen] & searched
    mutated = np.where(changed, np.where(gentle, nudged, fresh), parents)
    return np.where(usable[..., None], mutated, fresh)
