"""Finding starts: a seeded search over values suggested by the data's own scales.

Linear parameters are solved exactly for each candidate, so only the others are searched. All
problems use the same random numbers, so a result does not depend on its neighbours in the batch.
"""

import numpy as np

from misspec.arrays import Floats
from misspec.solve.linear import solve_linear
from misspec.solve.problems import Problems, blocks

_SEARCH_POINTS = 200  # Longer data are thinned: a start need not be precise.
_ROUNDS = 4


def find_starts(problems: Problems, guess: Floats, count: int, seed: int, *, roam: bool) -> Floats:
    """`count` promising starts for each problem, (m, count, p), the best first.

    `guess` (m, p) is NaN where unknown. Known values are kept, unless the search may `roam`.
    """
    model, rng = problems.model, np.random.default_rng(seed)
    problems = problems.thinned(_SEARCH_POINTS, rng)
    kept = np.isfinite(guess).all(0) & (not roam)
    linear = tuple(j for j in model.linear if not kept[j])
    searched = np.array([j not in linear and not kept[j] for j in model.every])
    if not searched.any():
        return _scored(problems, guess[:, None], linear)[0]
    # Each family of candidates evolves apart, so that the starts lie in different valleys.
    brood = (4 + 4 * min(searched.sum(), 8)) * (12 if model.oscillates else 1)
    best, lowest = np.repeat(guess[:, None], count, 1), np.full((len(guess), count), np.inf)
    for round_ in range(_ROUNDS):
        parents = np.repeat(best, brood, axis=1)
        fresh = model.propose(problems.inputs, count * brood, rng)
        if fresh is None:
            fresh = _draw(problems, guess, count * brood, rng)
        if round_ and not model.redundant:
            fresh = _mutated(parents, fresh, searched, rng)
        children = np.where(searched, _inside(problems, fresh, rng), parents)
        children, rss = _scored(problems, children, linear)
        rss = rss.reshape(len(guess), count, brood)
        winner = rss.argmin(-1) + brood * np.arange(count)
        better = rss.min(-1) <= lowest
        best = np.where(better[..., None], np.take_along_axis(children, winner[..., None], 1), best)
        lowest = np.minimum(lowest, rss.min(-1))
    return np.take_along_axis(best, lowest.argsort(-1)[..., None], 1)


def _draw(problems: Problems, guess: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Candidates (m, count, p): pure numbers, places, widths, rates, heights and slopes."""
    shape = (count, guess.shape[1])
    x = np.where(problems.present, problems.inputs.columns, np.nan)
    y = np.where(problems.present, problems.y, np.nan)
    which = rng.integers(len(x), size=shape)
    low, high = (f.reduce(x, -1).T[:, which] for f in (np.fmin, np.fmax))
    bottom, top = (f.reduce(y, -1)[:, None, None] for f in (np.fmin, np.fmax))
    width, height = high - low, np.maximum(top - bottom, 1e-3 * np.abs(top))
    share = rng.uniform(size=shape)
    narrow = 10 ** (0.5 - (3.2 if problems.model.oscillates else 2.5) * share)
    near = 10 ** (2 * share - 1)
    seen = np.moveaxis(x, 0, 1)[:, which, rng.integers(x.shape[-1], size=shape)]
    families = [
        near,
        near**3,
        width * narrow,
        1 / (width * narrow),
        (width * narrow) ** rng.choice([-2.0, 2.0], shape),
        height * near ** rng.choice([0.3, 1.0], shape),
        height / width * near,
        np.where(np.isfinite(guess[:, None]), guess[:, None] * near, near),
        # Places and levels keep their sign.
        low + width * share,
        np.where(np.isfinite(seen), seen, low),
        bottom + (top - bottom) * share,
    ]
    family = rng.choice([0, 0, 1, 2, 2, 3, 3, 4, 5, 6, 7, 7, 8, 9, 10], shape)
    sign = np.where((family < 7) & (rng.uniform(size=shape) < 0.3), -1.0, 1.0)
    return sign * np.choose(family, families)


def _mutated(parents: Floats, fresh: Floats, searched: Floats, rng: np.random.Generator) -> Floats:
    """Each parent with one or two parameters drawn afresh, or rescaled a little."""
    shape = parents.shape[1:]
    changed = rng.uniform(size=shape) < 0.5 / searched.sum()
    changed[np.arange(shape[0]), rng.choice(np.flatnonzero(searched), shape[0])] = True
    nudged = parents * np.exp(0.5 * rng.normal(size=shape))
    return np.where(changed, np.where(rng.uniform(size=shape) < 0.25, nudged, fresh), parents)


def _inside(problems: Problems, candidates: Floats, rng: np.random.Generator) -> Floats:
    """Candidates beyond a bound are mirrored in it, or redrawn where that is not enough."""
    lower, upper = problems.lower, problems.upper
    mirrored = np.where(candidates < lower, 2 * lower - candidates, candidates)
    mirrored = np.where(candidates > upper, 2 * upper - candidates, mirrored)
    anywhere = lower + (upper - lower) * rng.uniform(size=candidates.shape[1:])
    return np.where((mirrored < lower) | (mirrored > upper), anywhere, mirrored)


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
