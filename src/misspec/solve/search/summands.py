"""Starts for a sum, such as of peaks or waves: each term goes where the residuals call for it.

A term is left out by holding its amplitudes at zero. A candidate for it is judged by what it would
explain once the other terms had adjusted, which is what tells a shoulder from a wider peak.
"""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems, blocks
from misspec.solve.roles import ParameterRoles, Summand
from misspec.solve.search.heats import Rivals, heats, scored
from misspec.solve.search.parting import parted, upright
from misspec.solve.search.proposals import Terrain, draw

_CANDIDATES = 48  # For each parameter of a term.
_TRIED = 2  # Of those, the ones that get a heat.
_STEPS = 12  # Of a heat between two changes.
_SWEEPS = 8
_MIDDLING = 0.5
_WORTH_A_SWEEP = 0.5  # A gain, in variances.
# A candidate that the other terms can mimic to within this share of its square gains little: they
# could do so only for small changes.
_MIMICKED = 1e-2
_LEAST_SQUARE = 1e-280  # Below this, a candidate's square has lost its digits.


@dataclass(frozen=True)
class Building:
    """A way to build a sum. Overlapping peaks are easily mimicked by a broad one less narrow ones.

    That cannot happen where they are given a `sign`, 1 or -1. Where they may have either, it seldom
    does if the earlier terms hardly give way to a new one, or if all must be `narrow`.
    """

    sign: int = 0
    steps: int = _STEPS  # Of the heat after each new term.
    mimicked: float = _MIMICKED
    narrow: bool = False


POSITIVE, NEGATIVE, PLIANT, STIFF = Building(1), Building(-1), Building(), Building(0, 2, 1.0)
NARROW = Building(narrow=True)


def assemble(terrain: Terrain, anywhere: Floats, way: Building) -> Floats:
    """A start (m, p) built term by term, from parameters at which the model is finite."""
    sample, sign = terrain.sample, way.sign
    lower, upper = sample.lower.copy(), sample.upper.copy()
    chosen = [j for j in peak_amplitudes(terrain.roles) if sign and lower[j] < 0 < upper[j]]
    (lower if sign > 0 else upper)[chosen] = 0.0
    if way.narrow:
        _narrow(terrain, lower, upper)
    terrain = replace(terrain, sample=replace(sample, lower=lower, upper=upper))
    return _exchanged(terrain, _built(terrain, anywhere, way))


def _narrow(terrain: Terrain, lower: Floats, upper: Floats) -> None:
    """Tighten the bounds, so that no peak is wider than half of its share of the range."""
    roles, x = terrain.roles, terrain.sample.inputs.columns
    spans = np.fmax.reduce(np.fmax.reduce(x, -1) - np.fmin.reduce(x, -1), -1)
    for j in (j for term in roles.peaks for j in term.own if j in roles.scales and roles.power[j]):
        limit = (spans[roles.input[j]] / (2 * len(roles.peaks))) ** roles.power[j]
        if max(lower[j], 0.0) < limit < upper[j] and j not in terrain.kept:
            lower[j], upper[j] = (
                (max(lower[j], 0.0), limit) if roles.power[j] > 0 else (limit, upper[j])
            )


def peak_amplitudes(roles: ParameterRoles) -> list[int]:
    return [j for term in roles.peaks for j in term.amplitudes]


def _in_turn(terrain: Terrain) -> list[Summand]:
    """Terms whose shape was given go first, then backgrounds, so that no peak takes their place."""
    roles, kept = terrain.roles, set(terrain.kept)
    return sorted(
        roles.summands,
        key=lambda term: (not kept & set(term.own), roles.is_place[list(term.own)].any()),
    )


def _built(terrain: Terrain, anywhere: Floats, way: Building) -> Rivals:
    roles, start = terrain.roles, anywhere.copy()
    held = np.asarray(_absence(roles).any(0))
    start[:, [j for term in roles.summands for j in term.amplitudes]] = 0.0
    held[[j for term in roles.summands for j in term.shape]] = True
    # A peak's pure numbers, such as its share of a Lorentzian, wait until every peak is there.
    # Else they would bend the first peaks into the shape of them all.
    waiting = (
        held & roles.known & (roles.power == 0) & ~roles.is_place & bool(peak_amplitudes(roles))
    )
    waiting[list(roles.linear)] = False
    middling = np.clip(_MIDDLING, terrain.sample.lower, terrain.sample.upper)
    start = np.where(waiting & np.isnan(terrain.guess), middling, start)
    best = _settled(terrain, start[:, None], held)
    for term in _in_turn(terrain):
        new = [j for j in term.shape if held[j] and not waiting[j]]
        starts = _placed(terrain, term, new, best.params[:, 0], held, way.mimicked)
        held[[*term.amplitudes, *new]] = False
        best = _settled(terrain, starts, held, way.steps).best()
    return _settled(terrain, best.params, None)


def _exchanged(terrain: Terrain, best: Rivals) -> Floats:
    """Take each term out in turn and put it where it helps most, for as long as one does help."""
    terms, absent = terrain.roles.summands, _absence(terrain.roles)
    moving = np.arange(len(best.rss))
    for _ in range(_SWEEPS if len(terms) > 2 else 0):
        some, without = terrain.take(moving), np.repeat(best.params[moving], len(terms), 1)
        for k, term in enumerate(terms):
            without[:, k, term.amplitudes] = 0.0
        without = _settled(some, without, absent, _STEPS // 3).params
        starts = [
            _placed(some, term, list(term.own), without[:, k], absent[k], _MIMICKED)
            for k, term in enumerate(terms)
        ]
        if some.roles.peaks:
            fits = best.params[moving, 0]
            starts += [
                parted(some.sample, some.roles, fits),
                upright(some.sample, some.roles, fits),
            ]
        new = _settled(some, np.concatenate(starts, 1), None).best()
        new = _settled(some, new.params, None, 3 * _STEPS)
        improved = new.rss[:, 0] < best.rss[moving, 0] * (1 - _WORTH_A_SWEEP / some.sample.count)
        if not len(moving := moving[improved]):
            break
        best.params[moving], best.rss[moving] = new.params[improved], new.rss[improved]
    return best.params[:, 0]


def _settled(terrain: Terrain, starts: Floats, held: Bools | None, steps: int = _STEPS) -> Rivals:
    sample, linear = terrain.sample, terrain.roles.linear
    # With their amplitudes eliminated, two peaks soon run together and cancel.
    eliminated = () if peak_amplitudes(terrain.roles) else linear
    return heats(sample, scored(sample, starts, linear, held).params, eliminated, held, steps)


def _absence(roles: ParameterRoles) -> Bools:
    """For each term, the parameters (terms, p) that mean nothing without it."""
    every = range(len(roles.known))
    return np.array([np.isin(every, (*term.amplitudes, *term.own)) for term in roles.summands])


def _placed(
    terrain: Terrain, term: Summand, new: list[int], fits: Floats, held: Bools, mimicked: float
) -> Floats:
    """The `fits` (m, p), which lack this term, each with its best few values of the `new`."""
    if not new:
        return fits[:, None]
    candidates = np.repeat(fits[:, None], _CANDIDATES * len(new), 1)
    candidates[..., new] = draw(terrain, new, terrain.evidence.residuals(fits), candidates.shape[1])
    gains = np.empty(candidates.shape[:2])
    for part in blocks(len(fits), candidates.shape[1] * terrain.sample.y.shape[1]):
        sample = terrain.sample.take(part)
        columns = _columns(sample, terrain.roles, term, candidates[part])
        gains[part] = _gains(sample, term, fits[part], held, columns, mimicked)
    # The best of each share of the candidates, which differ more than the best of all would.
    shares = gains.reshape(len(gains), _TRIED, -1)
    chosen = shares.argmax(-1) + shares.shape[-1] * np.arange(_TRIED)
    return np.take_along_axis(candidates, chosen[..., None], 1)


def _columns(sample: Problems, roles: ParameterRoles, term: Summand, candidates: Floats) -> Floats:
    """The term's weighted derivatives (m, k, amplitudes, n) for each candidate (m, k, p)."""
    model, (size, count) = sample.model, candidates.shape[:2]
    others = [j for j in roles.linear if j not in term.amplitudes]
    rest = [j for j in model.every if j not in others]
    alone = model.holding({model.names[j]: 0.0 for j in others})
    alone = alone.within(sample.lower[rest], sample.upper[rest])
    inputs = sample.inputs.take(np.repeat(np.arange(size), count))
    by = tuple(rest.index(j) for j in term.amplitudes)
    work = alone.evaluate(candidates[..., rest].reshape(size * count, -1), inputs, by)[:-1]
    columns: Floats = np.moveaxis(work.reshape(len(by), size, count, -1), 0, 2)
    if not sample.root_weights.size:
        return columns
    roots = sample.root_weights[:, None, None]
    return np.where(roots > 0, columns * roots, 0.0)


def _gains(
    sample: Problems, term: Summand, fits: Floats, held: Bools, columns: Floats, mimicked: float
) -> Floats:
    """The fall (m, k) in the linearised sum of squares from adding each candidate's columns."""
    size, count, width, _ = columns.shape
    local = linearize(sample, fits, np.broadcast_to(held, fits.shape))
    basis = np.concatenate([local.q, local.residuals[None]]).transpose(1, 2, 0)
    overlaps = (columns.reshape(size, count * width, -1) @ basis).reshape(size, count, width, -1)
    along = overlaps[..., :-1]
    pull = overlaps[..., -1:] - along @ local.factor[:, None, :-1, -1:]
    squares = np.vecdot(columns[:, :, None], columns[:, :, :, None])
    left = squares * (1 + mimicked * np.eye(width)) - along @ along.mT
    usable = np.isfinite(left).all((2, 3)) & (left.diagonal(0, 2, 3) > _LEAST_SQUARE).all(-1)
    left[~usable] = np.eye(width)
    lower, upper = (ends[list(term.amplitudes), None] for ends in (sample.lower, sample.upper))
    amplitudes = np.clip(np.linalg.solve(left, pull), lower, upper)
    gains = (amplitudes.mT @ (2 * pull - left @ amplitudes))[..., 0, 0]
    return np.where(usable & np.isfinite(gains), gains, -1.0)
