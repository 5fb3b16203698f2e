"""Fits from the best of many ready-made shapes, kept where they leave no room for a deeper one.

The thresholds were chosen on the tuning batches of benchmarks/starts.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.solve.firmness import baseline_rss, is_plain_wave, least_stake, sizes_of
from misspec.solve.levenberg import Descent, minimize
from misspec.solve.linear import solve_linear
from misspec.solve.neighbourhood import evenly_spaced, only_noise
from misspec.solve.problems import Problems, Solution
from misspec.solve.roles import ParameterRoles
from misspec.solve.search.atlas import best_shapes
from misspec.solve.search.cells import SharedCells, gathered, has_cells, may_be_wave
from misspec.solve.search.heats import HEAT_STEPS, HEAT_TOLERANCE, LOWER_RSS, Rivals, heats
from misspec.solve.search.spread import can_spread, spread
from misspec.solve.status import Status

# A firm fit has this many times its rss at stake in each parameter, and explains this share.
_FIRMNESS, _FIRM_SHARE = 1.0, 0.7
# Any other must explain so many variances, and have so many at stake: in a simple shape, and in a
# sum or one of three parameters or more, where others may well stand in for a weak one.
_CLEAR_GAIN, _CLEAR_STAKE, _INTRICATE_STAKE = 40.0, 1.0, 16.0
# It is also sought from this many lines, and so many must end in it: if it leaves noise, or not.
_LINES, _WITNESSES, _WITNESSES_OF_MISFIT = 4, 2, 3
_NOISE_EXCESS, _NOISE_FEATURE = 3.0, 1.5  # In standard errors beyond what noise does.
# A shape with other signs may lead to a mirror image that fits better, unless it misses by this
# many times as much as the best two do. Where more than noise is left, or a place makes the shapes
# sparse, it must also miss by this share of what the fit explains.
_MIRROR_REACH, _WIDE_REACH = 6.0, 0.6
_MOST_MIRRORS, _RIVAL_STEPS = 2, 15  # Most mirror images only drift towards a straight line.
_RESOLVED = 1e-11  # Of the sum of y^2. On a larger offset, rounding error ranks the shapes.
_FORERUNNERS, _LARGE_BLOCK = 16, 256  # In a smaller block, they would cost more than they save.
_FIRST_SCOUTS, _MOST_BORROWED = 5, 128
_FEW = 4  # Scouts are worth it for this many times their number, and if one in so many is settled.


def suits_shapes(problems: Problems, roles: ParameterRoles) -> bool:
    smooth = not (roles.jumps or problems.model.corners or problems.model.redundant)
    lenders = len(problems) >= _FEW * _FIRST_SCOUTS or can_spread(problems, roles)
    unaliased = not may_be_wave(problems) or evenly_spaced(problems).any()
    return smooth and lenders and has_cells(problems) and bool(unaliased)


def by_shapes(
    problems: Problems, roles: ParameterRoles, tolerance: float, search: Callable[[Ints], Solution]
) -> tuple[Solution, Bools]:
    """The solutions, and which of them came from a `search` of those problems in full.

    Evenly spread shapes come first. Of the problems that are left, a few scouts are searched, and
    the others borrow the shapes of all the fits so far, for as long as that settles many.
    """
    size, cells = len(problems), gathered(problems, roles)
    block, waves = _Entrants(problems, roles, cells, tolerance), may_be_wave(problems)
    if (lines := _first_lines(block)) is not None:
        solution, sure = block.fitted(lines)
    else:
        unknown = np.full((size, len(roles.known)), np.nan)
        solution = Solution(unknown, np.full(size, np.inf), np.full(size, Status.NOT_FINITE))
        sure = np.zeros(size, bool)
    searched, scouts = np.zeros(size, bool), _FIRST_SCOUTS
    while len(unsure := np.flatnonzero(~sure)):
        which = unsure if len(unsure) < _FEW * scouts else unsure[:: len(unsure) // scouts][:scouts]
        if waves:  # The search may prefer a slower alias to a deeper one.
            solution.rss[which] = np.inf
        searched[which], sure[which] = _replace(solution, which, search(which)), True
        lenders = np.flatnonzero(sure & (solution.status == Status.OK))
        if len(unsure := np.flatnonzero(~sure)) and len(lenders) >= _LINES:
            lenders = lenders[searched[lenders].argsort(kind="stable")][-_MOST_BORROWED:]
            shapes = cells.take(lenders).in_shared_units(solution.params[lenders], roles)
            lines = shapes[len(shapes) % _LINES :].reshape(_LINES, -1, shapes.shape[1])
            found, believed = block.take(unsure).fitted(lines)
            sure[unsure] = _replace(solution, unsure, found) & believed
        scouts = 2 * scouts if _FEW * sure[unsure].sum() > len(unsure) else size
    return solution, searched


def from_best_shape(problems: Problems, roles: ParameterRoles) -> Solution:
    """Roughly the minimum below the best of the evenly spread shapes."""
    block = _Entrants(problems, roles, gathered(problems, roles), HEAT_TOLERANCE)
    shapes = spread(problems, roles, block.cells.inputs).reshape(1, -1, len(roles.known))
    return block.descended(best_shapes(problems, roles, block.cells, shapes).params[:, 0])


def _first_lines(block: "_Entrants") -> Floats | None:
    """Evenly spread shapes, if they serve. In a large block, a few forerunners try them out.

    The shapes that those end in make one more line, of nearer starts.
    """
    problems, roles, size = block.problems, block.roles, len(block.problems)
    if not can_spread(problems, roles):
        return None
    lines = spread(problems, roles, block.cells.inputs)
    if size < _LARGE_BLOCK:
        return lines
    few = block.take(np.arange(_FORERUNNERS) * size // _FORERUNNERS)
    found, sure = few.fitted(lines)
    shapes = few.cells.in_shared_units(found.params, roles)[sure]
    return np.concatenate([lines, np.resize(shapes, lines[:1].shape)]) if sure.any() else None


def _replace(solution: Solution, which: Ints, new: Solution) -> Bools:
    """Put in the new fits, except for sound old ones that are lower. Returns where it did."""
    old = solution.take(which)
    replaced = ~((old.rss * (1 + LOWER_RSS) < new.rss) & (old.status == Status.OK))
    solution.put(which[replaced], new.take(replaced))
    return replaced


@dataclass(frozen=True)
class _Entrants:
    """Some problems of a block, with what it takes to fit them from shapes."""

    problems: Problems
    roles: ParameterRoles
    cells: SharedCells
    tolerance: float

    def take(self, which: Ints) -> "_Entrants":
        return _Entrants(
            self.problems.take(which), self.roles, self.cells.take(which), self.tolerance
        )

    def fitted(self, lines: Floats) -> tuple[Solution, Bools]:
        """The fits from the best of the shapes (lines, k, p), and whether to believe each."""
        rivals = best_shapes(self.problems, self.roles, self.cells, lines).best(len(lines))
        solution = self.descended(rivals.params[:, 0])
        needed, quiet = self._witnesses_needed(solution)
        tried = self._mirrors(rivals, solution, quiet)
        tried[needed > 1, :_LINES] = True
        tried[:, 0] = False
        witnesses = np.ones(len(needed), np.int64)
        if len(which := np.flatnonzero(tried.any(-1) & np.isfinite(solution.rss))):
            some = self.take(which)
            ends = some._ends(solution.take(which), rivals.params[which], tried[which])
            level = ends.rss <= (ends.rss.min(-1) + ends.tolerance(some.problems))[:, None]
            witnesses[which] = level.sum(-1)
            if len(beaten := np.flatnonzero(~level[:, 0])):
                some = some.take(beaten)
                better = some.descended(ends.best().params[beaten, 0])
                solution.put(which[beaten], better)
                needed[which[beaten]] = some._witnesses_needed(better)[0]
        return solution, witnesses >= needed

    def _completed(self, shapes: Floats) -> Floats:
        problems, linear = self.problems, self.roles.linear
        shapes = np.clip(shapes, problems.lower, problems.upper)
        return solve_linear(problems, shapes, linear)[0] if linear else shapes

    def descended(self, shapes: Floats) -> Solution:
        return minimize(self.problems, self._completed(shapes), Descent(self.tolerance, HEAT_STEPS))

    def _ends(self, first: Solution, shapes: Floats, tried: Bools) -> Rivals:
        """Where the shapes (m, lines, p) lead that are to be `tried`, after the `first` fits."""
        ends = Rivals(shapes, np.full(tried.shape, np.inf))
        many = self.take(np.nonzero(tried)[0])
        eliminated = () if self.roles.peaks else self.roles.linear  # Peaks would run together.
        found = heats(
            many.problems, many._completed(shapes[tried])[:, None], eliminated, steps=_RIVAL_STEPS
        )
        ends.params[tried], ends.rss[tried] = found.params[:, 0], found.rss[:, 0]
        ends.params[:, 0], ends.rss[:, 0] = first.params, first.rss
        return ends

    def _mirrors(self, rivals: Rivals, fit: Solution, quiet: Bools) -> Bools:
        """The shapes with other signs than the fit's that come near enough to be tried."""
        scales, excess = sizes_of(self.roles), rivals.rss - fit.rss[:, None]
        other = (rivals.params[..., scales] * fit.params[:, None, scales] < 0).any(-1)
        reach = _MIRROR_REACH * (np.abs(excess[:, :2]).max(-1) + 4 * fit.rss / self.problems.count)
        wide = _WIDE_REACH * (self.cells.variation - fit.rss) * (~quiet | self.roles.has_place)
        near = other & (excess < np.maximum(reach, wide)[:, None])
        return near & (near.cumsum(-1) <= _MOST_MIRRORS)

    def _witnesses_needed(self, fit: Solution) -> tuple[Floats, Bools]:
        """How many lines must end in each fit, if any number will do, and if it leaves noise."""
        problems, roles = self.problems, self.roles
        bare = baseline_rss(problems, roles, fit.params)
        variation = np.fmin(self.cells.variation, bare)
        dof, feature = problems.count - len(roles.known), np.sqrt(2 * np.log(problems.count))
        quiet = only_noise(problems, fit.params, fit.rss, _NOISE_EXCESS, feature + _NOISE_FEATURE)
        stake, is_sum = least_stake(problems, roles, fit.params), len(roles.summands) > 1
        sound = (fit.status == Status.OK) & (dof > 1)
        sound &= variation > _RESOLVED * self.cells.squares
        sound &= ((fit.params > problems.lower) & (fit.params < problems.upper)).all(-1)
        firm = (stake > _FIRMNESS * fit.rss) & (fit.rss < (1 - _FIRM_SHARE) * variation)
        least = _INTRICATE_STAKE if is_sum or len(roles.nonlinear) > 2 else _CLEAR_STAKE
        clear = np.minimum(stake / least, (variation - fit.rss) / _CLEAR_GAIN) > fit.rss / dof
        if may_be_wave(problems):  # However firm, it may be a cycle off, or an alias.
            sound &= (quiet | (firm & is_plain_wave(roles))) & evenly_spaced(problems)
        if is_sum or roles.has_place:  # What is left may be a feature that the shapes all missed.
            clear &= quiet
        # Terms can stand in for each other, firmly too, and so can a sloping baseline for one.
        alone = firm & (not is_sum) & (quiet | np.isinf(bare))
        needed = np.where(alone, 1, np.where(quiet, _WITNESSES, _WITNESSES_OF_MISFIT))
        return np.where(sound & (firm | clear), needed, np.inf), quiet
