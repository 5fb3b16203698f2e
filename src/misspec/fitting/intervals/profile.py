"""Intervals that follow the curvature of a problem, scaled by its robust errors.

An interval holds the values of a quantity at which a refit's sum of squares has risen by no more
than a set amount. That amount is the one that gives value +- margin in a linear problem.
"""

from functools import cached_property

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.estimator import bread_from
from misspec.fitting.block import Block
from misspec.fitting.intervals.pinning import ParameterFunctions, sums_of_squares
from misspec.fitting.intervals.walking import Walks, walk
from misspec.solve.linearization import FULL_LEVERAGE
from misspec.solve.problems import blocks
from misspec.solve.status import Status

# With more, the refits would take minutes, and intervals are value +- margin.
MOST_PARAMETERS = 200
# Where straight steps to both ends change their heights by less than this share, no refit is made.
_NEARLY_LINEAR = 0.03
# A rise must be this share of |residuals| |y| to stand well clear of rounding.
_LEAST_RISE = 1e-11
_FEW_ROWS = 10  # To spare. With this many or fewer, the full Hessian may only widen.
_BLIND_STEP = 0.01  # Relative: the first step of a quantity that has no slope to go by.
# A p-value is sought no farther out than this many standard errors, where it is all but zero.
_HIGHEST = 1e3


class Profile:
    """The profiles of k quantities in a block of fits. Arrays are (m, k) unless noted."""

    def __init__(self, block: Block, functions: ParameterFunctions) -> None:
        self._block, self._functions, self._problems = block, functions, block.weighted.problems
        (size, parameters), count = block.params.shape, functions.count
        value, gradients = functions(block.params.repeat(count, 0), np.tile(range(count), size))
        self.value = value.reshape(size, count)
        self._gradients = gradients.reshape(size, count, parameters)
        self.stderr = np.where(np.isnan(self.value), np.nan, block.stderr(self._gradients))
        # A parameter with no clear minimum has no error, though what combines several may have one.
        involved = self._gradients != 0
        self.stderr[(involved.sum(-1) == 1) & (involved & block.flat[:, None]).any(-1)] = np.inf
        contrasts = self._gradients @ block.local.basis
        # Each in a unit of its own, as the square of a tiny error would vanish.
        self._units = np.abs(contrasts).max(-1, initial=np.finfo(float).tiny)
        self._contrasts = contrasts / self._units[..., None]

    def margins(self, level: float) -> Floats:
        critical = self._block.covariance.critical(self._contrasts, level)
        return np.where(np.isinf(self.stderr), np.inf, critical * self.stderr)

    def limits(self, level: float) -> Floats:
        """The lower and upper ends (2, m, k). One that the data do not set is infinite."""
        margins = self.margins(level)
        distances = self.distances(margins)
        if (blind := self._blind).any():
            rows, which = np.nonzero(blind)
            goal = self._blind_goal(level)[rows]
            first = self._blind_step(rows, which, goal)
            ends, heights = self._both_ways(rows, which, first, goal)
            # In a product of two parameters, say, zero stops a walk but the data do not.
            distances[:, blind] = np.where(heights < goal, np.inf, ends)
        return np.array([self.value - distances[0], self.value + distances[1]])

    def distances(self, margins: Floats) -> Floats:
        """How far (2, m, k) below and above its value each profile reaches the margin's height."""
        distances = np.array([margins, margins])
        if not self._curved.any():
            return distances
        goals = margins / self._spread
        rows, which = np.nonzero(self._curved & (goals > self._least_height) & (goals < np.inf))
        first, goal = margins[rows, which], goals[rows, which]
        reached, heights = self._straight_steps(rows, which, first)
        ends = reached * goal / heights
        bend = np.maximum(np.abs(heights / goal - 1), np.abs(reached / first - 1)).max(0)
        bent = ~(bend < _NEARLY_LINEAR) | self._block.at_bound[rows].any(-1)
        ends[:, bent] = self._both_ways(rows[bent], which[bent], first[bent], goal[bent])[0]
        distances[:, rows, which] = ends
        return distances

    def pvalue(self, null: float, *, profiled: bool) -> Floats:
        """The two-sided chance of estimates this far from `null`, were it the true value."""
        from scipy.special import stdtr

        gap = null - self.value
        errors = np.abs(gap) / self.stderr
        if profiled and self._curved.any():
            unit = self.stderr / self._spread
            rows, which = np.nonzero(self._curved & (unit > self._least_height) & (errors > 0))
            gap, unit = gap[rows, which], unit[rows, which]
            first = np.minimum(np.abs(gap), 2 * self.stderr[rows, which])
            goal = np.clip(2 * errors[rows, which], 10, _HIGHEST) * unit
            heights = self._walk(rows, which, np.sign(gap), first, goal, np.abs(gap))[1]
            errors[rows, which] = heights / unit
        dof, inflation = self._block.covariance.reference(self._contrasts)
        return 2 * stdtr(dof, -errors / inflation)

    @cached_property
    def _refittable(self) -> Bools:
        model = self._problems.model
        possible = not model.redundant and len(model.names) <= MOST_PARAMETERS
        return possible & (self._block.status < Status.SINGULAR_HESSIAN)[:, None]

    @cached_property
    def _curved(self) -> Bools:
        linear = self._problems.model.is_linear and self._functions.is_linear
        bounded = self._block.at_bound.any(-1, keepdims=True)
        # The error of a jump's place was read from its ragged profile in the first place.
        jumping = np.any((self._contrasts != 0) & ~self._sloping[:, None], axis=-1)
        return self._refittable & (bounded | (not linear)) & np.isfinite(self.stderr) & ~jumping

    @property
    def _sloping(self) -> Bools:
        """The whitened directions (m, p) along which the curve changes smoothly."""
        return np.diagonal(self._block.local.factor, axis1=1, axis2=2)[:, :-1] > 0

    @property
    def _blind(self) -> Bools:
        """Quantities whose slope says nothing: at a bound, or on a plateau."""
        flat = ~self._contrasts.any(-1) & self._gradients.any(-1)
        noise_shows = self._block.local.leverage.max(-1, keepdims=True) <= 1 - FULL_LEVERAGE
        scaled = noise_shows & self._sloping.any(-1, keepdims=True)
        return self._refittable & scaled & (flat | np.isinf(self.stderr))

    @cached_property
    def _pulled(self) -> Floats:
        """The contrasts (m, k, p) times the inverse Hessian of the sum of squares."""
        if not self._block.estimator.full_hessian:
            return self._contrasts
        return self._contrasts @ bread_from(self._block.fitted.model_curvature())

    @cached_property
    def _spread(self) -> Floats:
        """The distance at which the sum of squares has risen by one, near the minimum."""
        spread = np.vecdot(self._pulled, self._contrasts)
        # On few rows the model's bend is itself uncertain, so it may not narrow an interval.
        plain = np.minimum(np.vecdot(self._contrasts, self._contrasts) / spread, 1.0)
        doubt = np.minimum(_FEW_ROWS / self._block.local.dof[:, None], 1.0)
        return self._units * np.sqrt(spread * plain**doubt)

    @cached_property
    def _headings(self) -> Floats:
        """The parameters' change (m, k, p) per unit of each quantity, near the minimum."""
        along = self._pulled @ self._block.local.basis.mT / self._units[..., None]
        along /= np.vecdot(self._pulled, self._contrasts)[..., None]
        alone = self._gradients / np.vecdot(self._gradients, self._gradients)[..., None]
        return np.where(self._blind[..., None], alone, along)

    @cached_property
    def _least_height(self) -> Floats:
        y = np.where(self._problems.present, self._problems.y * self._problems.roots, 0.0)
        size = np.linalg.norm(y, axis=-1)
        rounding = _LEAST_RISE * size * (np.sqrt(self._block.local.rss) + _LEAST_RISE * size)
        return np.sqrt(np.maximum(rounding, np.finfo(float).tiny))[:, None]

    def _blind_goal(self, level: float) -> Floats:
        """The greatest height (m,) that any direction with a slope calls for."""
        covariance, sloping = self._block.covariance, self._sloping
        axes = np.eye(sloping.shape[1]) * sloping[..., None]
        variances = np.diagonal(covariance.matrix, axis1=1, axis2=2) * sloping
        goal = np.fmax.reduce(covariance.critical(axes, level) * np.sqrt(variances), -1)
        return np.maximum(goal, self._least_height[:, 0])

    def _blind_step(self, rows: Ints, which: Ints, goal: Floats) -> Floats:
        """The step that would reach the goal with nothing refitted."""
        problems = self._problems
        slopes = problems.model.evaluate(self._block.params, problems.inputs, problems.model.every)
        norms = np.linalg.norm(np.nan_to_num(slopes[:-1]) * problems.roots, axis=-1).T
        step = goal / np.vecdot(np.abs(self._headings[rows, which]), norms[rows])
        size = np.abs(self.value[rows, which])
        return np.where(
            step < np.where(size > 0, size, np.inf), step, _BLIND_STEP * (size + (size == 0))
        )

    def _straight_steps(self, rows: Ints, which: Ints, margins: Floats) -> Floats:
        """The distances and heights (2, 2, walks) after a step down and up without a refit."""
        block, found = self._block, np.empty((2, 2 * len(rows)))
        sign = np.repeat([-1.0, 1.0], len(rows))
        rows, which, margins = np.tile(rows, 2), np.tile(which, 2), np.tile(margins, 2)
        for part in blocks(len(rows), self._problems.y.shape[1]):
            own, quantity = rows[part], (rows[part], which[part])
            moved = block.params[own] + (sign * margins)[part, None] * self._headings[quantity]
            moved = np.clip(moved, self._problems.lower, self._problems.upper)
            rise = sums_of_squares(self._problems.take(own), moved) - block.local.rss[own]
            change = self._functions(moved, which[part])[0] - self.value[quantity]
            found[:, part] = sign[part] * change, np.sqrt(rise)
        return found.reshape(2, 2, -1)

    def _both_ways(self, rows: Ints, which: Ints, first: Floats, goal: Floats) -> Floats:
        sign = np.repeat([-1.0, 1.0], len(rows))
        twice = (np.tile(rows, 2), np.tile(which, 2), sign, np.tile(first, 2), np.tile(goal, 2))
        return self._walk(*twice, np.full(len(sign), np.inf)).reshape(2, 2, -1)

    def _walk(
        self, rows: Ints, which: Ints, sign: Floats, first: Floats, goal: Floats, farthest: Floats
    ) -> Floats:
        """The distances and heights (2, walks) at which walks from the minimum end."""
        walks = Walks(
            problem=rows,
            which=which,
            estimate=self.value[rows, which],
            floor=self._block.local.rss[rows],
            sign=sign,
            goal=goal,
            farthest=farthest,
            trial=first,
            params=self._block.params[rows],
            heading=sign[:, None] * self._headings[rows, which],
            inner=np.zeros(len(rows)),
            inner_height=np.zeros(len(rows)),
            outer=np.full(len(rows), np.inf),
        )
        ends = np.empty((2, len(rows)))
        for part in blocks(len(rows), self._problems.y.shape[1]):
            ends[:, part] = walk(self._problems, self._functions, walks.take(part))
        return ends
