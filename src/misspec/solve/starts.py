"""Finding starts: a seeded search over values suggested by the data's own scales.

Linear parameters are solved exactly for each candidate, so only the others are searched. All
problems use the same random numbers, so a result does not depend on its neighbours in the batch.
"""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.solve.linear import solve_linear
from misspec.solve.problems import Problems, blocks
from misspec.solve.proposals import draw, mutate, within_bounds
from misspec.solve.roles import probe

_SEARCH_POINTS = 200  # Longer data are thinned: a start need not be precise.
_ROUNDS = 4


def find_starts(problems: Problems, guess: Floats, count: int, seed: int, *, roam: bool) -> Floats:
    """`count` promising starts for each problem, (m, count, p), the best first.

    `guess` (m, p) is NaN where unknown. Known values are kept, unless the search may `roam`.
    """
    model, rng = problems.model, np.random.default_rng(seed)
    roles = probe(problems)
    if model.oscillates or (not model.pointwise and roles.known.any()):
        problems = _off_grid(problems, rng)
    problems = problems.thinned(_SEARCH_POINTS, rng)
    kept = np.all(np.isfinite(guess), axis=0) & (not roam)
    linear = tuple(j for j in roles.linear if not kept[j])
    searched = np.array([j not in linear and not kept[j] for j in model.every])
    if not searched.any():
        return _scored(problems, guess[:, None], linear)[0]
    # Each line of candidates evolves apart, so that the starts lie in different valleys.
    brood = (4 + 4 * min(searched.sum(), 8)) * (12 if model.oscillates else 1)
    best, lowest = np.repeat(guess[:, None], count, 1), np.full((len(guess), count), np.inf)
    for round_ in range(min(2 * searched.sum(), _ROUNDS)):
        parents = np.repeat(best, brood, axis=1)
        fresh = model.propose(problems.inputs, count * brood, rng)
        if fresh is None:
            fresh = draw(problems, roles, guess, count * brood, rng)
        if round_ and not model.redundant:
            fresh = mutate(parents, fresh, searched, roles, rng)
        children = np.where(searched, within_bounds(problems, fresh, rng), parents)
        children, rss = _scored(problems, children, linear)
        rss = rss.reshape(len(guess), count, brood)
        winner = rss.argmin(-1) + brood * np.arange(count)
        better = rss.min(-1) <= lowest
        best = np.where(better[..., None], np.take_along_axis(children, winner[..., None], 1), best)
        lowest = np.minimum(lowest, rss.min(-1))
    return np.take_along_axis(best, lowest.argsort(-1)[..., None], 1)


def _off_grid(problems: Problems, rng: np.random.Generator) -> Problems:
    """Evenly spaced rows moved part way to the next, with y interpolated.

    On a grid, an alias fits exactly as well as the slow curve that it mimics; off it, it does not.
    """
    x, y = np.where(problems.present, problems.inputs.columns, np.nan), problems.y
    if len(x) > 1 or y.shape[1] < 3:
        return problems
    gaps = np.diff(x[0], append=np.nan)
    even = (np.abs(gaps / np.roll(gaps, 1, -1) - 1) < 0.01) * rng.uniform(size=y.shape[1])
    moved = np.where(even > 0, x + even * gaps, problems.inputs.columns)
    y = np.where(even > 0, y + even * np.diff(y, append=np.nan), y)
    return replace(problems, inputs=replace(problems.inputs, columns=moved), y=y)


def _scored(
    problems: Problems, candidates: Floats, linear: tuple[int, ...]
) -> tuple[Floats, Floats]:
    size, count, parameters = candidates.shape
    flat, rss = candidates.reshape(-1, parameters).copy(), np.empty(size * count)
    owners = np.repeat(np.arange(size), count)
    for part in blocks(len(flat), problems.y.shape[1]):
        flat[part], rss[part] = solve_linear(
            problems.take(owners[part]), flat[part], linear, refine=False
        )
    return flat.reshape(candidates.shape), np.nan_to_num(rss, nan=np.inf, posinf=np.inf)
