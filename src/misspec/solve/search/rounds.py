"""Rounds of growing effort, until it is clear that no deeper minimum will turn up.

All problems use the same random numbers, so a result does not depend on its neighbours in a batch.
"""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.models.inputs import standardized
from misspec.solve.neighbourhood import evenly_spaced, only_noise, representative
from misspec.solve.problems import Problems
from misspec.solve.roles import find_roles
from misspec.solve.search.evolution import evolve, shake
from misspec.solve.search.frequencies import find_paces, slowest_aliases
from misspec.solve.search.heats import Rivals, heats
from misspec.solve.search.parting import mimicking
from misspec.solve.search.proposals import Terrain
from misspec.solve.search.summands import (
    NARROW,
    NEGATIVE,
    PLIANT,
    POSITIVE,
    STIFF,
    Building,
    assemble,
    peak_amplitudes,
)
from misspec.solve.search.thresholds import scan


@dataclass(frozen=True)
class Effort:
    points: int  # Longer data are sampled: a start need not be precise.
    breadth: int  # The number of starts, relative to the first round's.
    buildings: tuple[Building, ...]  # Of a sum.


_ROUNDS = (
    Effort(200, 1, (POSITIVE,)),
    Effort(300, 2, (NEGATIVE, STIFF)),
    Effort(400, 4, (PLIANT, STIFF)),
    Effort(600, 8, (POSITIVE, STIFF)),
    *[Effort(400, 1, (NARROW, STIFF))] * 3,
)
_USUAL_ROUNDS = 4  # The others are for peaks that cancel each other.
_POINTS_A_PARAMETER = 12
_FINALISTS = 3  # Of a sample's minima, the ones that are followed on all the rows.
_STEP_BUDGET = 2e6  # Starts times rows times parameters squared: about a millisecond a step.
_CALL_BUDGET = 80  # For a black box: starts times parameters.
_MOST_STARTS = 16  # In the first round.
_FEW_TERMS = 3  # A longer sum is never found by chance.
# Residuals count as noise below this excess, in its standard errors, and this largest feature.
_NOISE_EXCESS, _NOISE_FEATURE = 2.0, 4.5
# A minimum is believed once this many starts end in it: if it leaves noise, and if it does not.
_WITNESSES, _WITNESSES_OF_MISFIT = 2, 4


def explore(
    problems: Problems, guess: Floats, starts: int | None, seed: int, *, roam: bool
) -> Rivals:
    """Roughly the deepest minimum of each problem. A number of `starts` means one round.

    `guess` (m, p) is NaN where unknown. The first round begins at its values, unless it may `roam`.
    """
    roles, model = find_roles(problems), problems.model
    given = np.asarray(np.isfinite(guess).all(0)) & (not roam)
    best = Rivals(guess[:, None].copy(), np.full((len(problems), 1), np.inf))
    witnesses, unsure = np.zeros(len(problems), np.int64), np.arange(len(problems))
    # With more to search than one scale, a first round may well agree on the wrong minimum.
    rugged = len(roles.nonlinear) > 1 or model.oscillates or roles.has_place
    for number, effort in enumerate(_ROUNDS[:1] if starts or model.redundant else _ROUNDS):
        some, rng = problems.take(unsure), np.random.default_rng([seed, number])
        points = max(effort.points, _POINTS_A_PARAMETER * len(model.names))
        kept = tuple(j for j in roles.nonlinear if given[j] and not number)
        terrain = Terrain(some, representative(some, points, rng), roles, guess[unsure], kept, rng)
        before = Rivals(best.params[unsure], best.rss[unsure])
        lines = starts or _starts(terrain, effort)
        rivals, votes = _round(terrain, effort, lines, before if number else None)
        after = _plainest(terrain, rivals + before, given)
        best.params[unsure], best.rss[unsure] = after.params, after.rss
        level = after.rss[:, 0] + after.tolerance(some)
        witnesses[unsure] *= before.rss[:, 0] <= level
        witnesses[unsure] += votes * (rivals.rss.min(-1) <= level)
        quiet = only_noise(some, after.params[:, 0], after.rss[:, 0], _NOISE_EXCESS, _NOISE_FEATURE)
        believed = (witnesses[unsure] >= _WITNESSES) & quiet
        if model.oscillates and not number:
            believed &= evenly_spaced(some)
        believed |= (witnesses[unsure] >= _WITNESSES_OF_MISFIT) & (number > 0 or not rugged)
        believed |= number + 1 >= _USUAL_ROUNDS
        believed &= ~mimicking(some, roles, after.params[:, 0])
        if not len(unsure := unsure[~believed]):
            break
    return best


def _starts(terrain: Terrain, effort: Effort) -> int:
    model = terrain.sample.model
    usual = min(2 + 2 * len(terrain.roles.nonlinear), _MOST_STARTS)
    if model.redundant:
        return usual
    budget = _STEP_BUDGET / terrain.sample.y.shape[1] / len(model.names) ** 2
    if not model.pointwise:
        budget = _CALL_BUDGET / len(model.names)
    return int(max(min(usual * effort.breadth, budget), 2))


def _round(
    terrain: Terrain, effort: Effort, starts: int, before: Rivals | None
) -> tuple[Rivals, Floats]:
    """Minima on all the rows, and how many independent starts ended in the best of them."""
    problems, sample, roles = terrain.problems, terrain.sample, terrain.roles
    model = problems.model
    linear = () if model.redundant else roles.linear
    is_sum = sum(bool(term.own) for term in roles.summands) > 1 and not model.redundant
    many = is_sum and len(roles.summands) > _FEW_TERMS
    found = evolve(terrain, 1 if many else starts, _unexplained(terrain))
    if is_sum:
        built = np.stack([assemble(terrain, found[:, 0], way) for way in effort.buildings], 1)
        found = built if many else np.concatenate([found, built], 1)
    rivals = heats(sample, found, linear)
    tolerance, lowest = rivals.tolerance(sample), rivals.rss.min(-1)
    votes = (rivals.rss <= (lowest + tolerance)[:, None]).sum(-1) * np.isfinite(lowest)
    if many:
        # It has outlived an exchange of each term. Peaks of both signs may still be mimicry.
        signs = np.sign(rivals.best().params[:, 0, peak_amplitudes(roles)])
        votes *= np.where((signs == signs[:, :1]).all(-1), _WITNESSES, 1)
    elif before and roles.nonlinear:
        rivals += heats(sample, shake(terrain, starts, before.params[:, 0]), linear)
    if sample is not problems:
        rivals = heats(problems, rivals.best(_FINALISTS, tolerance).params, linear)
    if paces := find_paces(problems, roles, [j for j in roles.nonlinear if j not in terrain.kept]):
        best = rivals.best().params[:, 0]
        if not np.array_equal(slowest := slowest_aliases(paces, best), best, equal_nan=True):
            rivals += heats(problems, slowest[:, None], linear)
    if thresholds := (*roles.jumps, *model.corners):
        rivals = scan(problems, rivals.best().params[:, 0], thresholds, linear) + rivals
    return rivals, votes


def _unexplained(terrain: Terrain) -> Floats:
    """The data less their straight-line trend, which shows where features and waves are."""
    problems = terrain.evidence
    roots = problems.roots
    y = np.where(roots > 0, problems.y * roots, 0.0)
    for column in (roots, *(standardized(problems.inputs.columns, problems.present) * roots)):
        y -= column * np.nan_to_num(np.vecdot(column, y) / np.vecdot(column, column))[:, None]
    return y


def _plainest(terrain: Terrain, rivals: Rivals, given: Bools) -> Rivals:
    """The deepest minimum. Of equal ones: the slowest of a wave's aliases, or the most positive.

    A wave ten times as fast had ten times the chances to fit by luck, and must make up for that.
    Where its start is `given`, so must one that is ten times as fast or as slow as that.
    """
    problems, roles = terrain.problems, terrain.roles
    chances = np.zeros(rivals.rss.shape)  # Their logarithm.
    for pace in find_paces(problems, roles, roles.nonlinear):
        j = pace.parameter
        expected = np.log1p(pace.cycles(terrain.guess[:, [j]])) if given[j] else 0.0
        chances += np.nan_to_num(np.abs(np.log1p(pace.cycles(rivals.params[..., j])) - expected))
    rss = rivals.rss
    if problems.model.oscillates:
        dof = np.maximum(problems.count - len(problems.model.names), 1)[:, None]
        rss = rss * np.exp(np.minimum(2 * (chances - chances.min(-1, keepdims=True)) / dof, 50))
    level = rss <= (rss.min(-1) + rivals.tolerance(problems))[:, None]
    oddness = chances + (rivals.params < 0).sum(-1) * 1e-3
    return rivals.pick(np.where(level, oddness, np.inf).argmin(-1)[:, None])
