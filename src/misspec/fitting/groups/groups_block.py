"""One finished fit of many groups: ordinary fits of each at the shared values, seen as a whole."""

from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Objects
from misspec.covariance.classical import InverseSquaredJacobian
from misspec.covariance.estimator import Covariance, Estimator, Fitted, Recipe
from misspec.errors import InputError
from misspec.fitting.block import Block
from misspec.fitting.groups.arrow import Arrow
from misspec.fitting.groups.nested_weights import FEW_GROUPS, WeightedGroups, weigh_groups
from misspec.fitting.groups.shared_parameters import shared_errors
from misspec.models.base import Model
from misspec.models.families import MAX_PARAMETERS
from misspec.runtime.records import record
from misspec.solve.groups.group_batches import GroupBatch, leading_labels
from misspec.solve.linearization import Linearization
from misspec.solve.problems import Solution
from misspec.solve.status import Status
from misspec.weights.weighting import Equal, FitSample, Weighted, Weighting

MOST_IN_A_MATRIX = 10_000  # Parameters: their covariance takes 800 MB.


def has_many_groups(model: Model) -> bool:
    grouping = leading_labels(model)
    return grouping is not None and (
        grouping.size > FEW_GROUPS or len(model.names) > MAX_PARAMETERS
    )


@record
class _RowsOnly(Linearization):
    """What the groups' linearisations say about the rows. It has no columns."""

    determined_count: int

    @property
    def rank(self) -> Ints:
        return np.full(1, self.determined_count)


@dataclass(frozen=True)
class _Pooled(Estimator):
    """The classical errors, with one variance for all groups."""

    variance: float
    dof: int
    full_hessian = False

    def estimate(self, fitted: Fitted) -> Covariance:
        classical = InverseSquaredJacobian().estimate(fitted)
        matrix = np.zeros(classical.matrix.shape) + self.variance * np.eye(len(fitted.local.q))
        return Covariance(matrix, self.dof, classical.recipe)


class GroupsBlock(Block):
    """`inner` pairs each batch of groups that has parameters of its own with its block of fits."""

    def __init__(
        self,
        rows: slice,
        sample: FitSample,
        weighting: Weighting,
        solved: tuple[list[WeightedGroups], Solution],
        estimator: Estimator,
    ) -> None:
        self.rows, self.sample, self.estimator = rows, sample, estimator
        self._weighting, self._solved = weighting, solved
        parts, solution = solved
        problems, self.params = sample.problems, solution.params
        self.at_bound = (self.params <= problems.lower) | (self.params >= problems.upper)
        self.inner = [
            (part.batch, _block_of(part, estimator)) for part in parts if part.batch.own.size
        ]
        pooled = isinstance(estimator, InverseSquaredJacobian)
        shared = shared_errors(parts, self.params[0], self.at_bound[0], weighting, pooled=pooled)
        self._gather_rows(int(shared.determined.sum()))
        if pooled:
            dof = max(int(self.local.dof[0]), 1)
            classical = _Pooled(float(self.local.rss[0]) / dof, dof)
            self.inner = [(batch, block.with_estimator(classical)) for batch, block in self.inner]
            shared = replace(
                shared, cov=shared.cov * classical.variance, dof=np.full_like(shared.dof, dof)
            )
        self.arrow = Arrow(self.inner, shared, self.at_bound[0])
        self.status = np.full(1, self._status(Status(solution.status[0])))
        recipe = _recipe(self.inner, by_jackknife=bool(len(shared.dof)) and not pooled)
        self.covariance = Covariance(np.empty((1, 0, 0)), np.nan, recipe)

    @classmethod
    def solved(
        cls, rows: slice, sample: FitSample, weighting: Weighting, estimator: Estimator
    ) -> "GroupsBlock":
        model = sample.problems.model
        already_known, solved = model.mixed_up, weigh_groups(sample, weighting)
        model.confirm(solved[1].params, sample.problems.inputs)
        if model.mixed_up and not already_known:
            solved = weigh_groups(sample, weighting)
        return cls(rows, sample, weighting, solved, estimator)

    def single(self, index: int) -> "GroupsBlock":
        block = copy(self)
        block.rows = slice(0, 1)
        return block

    def with_estimator(self, estimator: Estimator) -> "GroupsBlock":
        with np.errstate(all="ignore"):
            return GroupsBlock(self.rows, self.sample, self._weighting, self._solved, estimator)

    @cached_property
    def cov(self) -> Floats:  # type: ignore[override]
        if (count := self.params.shape[1]) > MOST_IN_A_MATRIX:
            raise InputError(f"cov is limited to {MOST_IN_A_MATRIX:,} parameters; use derive")
        return self.arrow.matrices(np.arange(count)[None]) * self._usable

    @property
    def parameter_errors(self) -> Floats:
        return self.arrow.errors[None] * self._usable

    @property
    def _usable(self) -> float:
        return 1.0 if self.status[0] < Status.NOT_CONVERGED else np.nan

    def _status(self, solved: Status) -> Status:
        """A group that failed only leaves its own parameters undetermined."""
        if solved >= Status.NOT_CONVERGED:
            return solved
        worst = max([Status.OK, *(Status(block.status.max()) for _, block in self.inner)])
        if worst != Status.FULL_LEVERAGE and np.isinf(self.arrow.errors).any():
            return Status.UNIDENTIFIABLE
        return max(worst, Status.AT_BOUND if self.at_bound.any() else Status.OK)

    def _gather_rows(self, shared_rank: int) -> None:
        """The groups' weights and residuals, in the rows of the whole problem."""
        (parts, solution), problems = self._solved, self.sample.problems

        def whole(values: Callable[[WeightedGroups], Floats | Bools | None]) -> Floats:
            return self._in_rows([(part.batch, values(part)) for part in parts])

        roots = whole(lambda part: part.batch.problems.roots)
        residuals = whole(lambda part: part.batch.residuals(self.params[0]))
        if any(part.weighted.sigma is not None for part in parts):
            sigma, stated = whole(lambda part: part.weighted.sigma), self.sample.sigma
            sigma = np.where(sigma > 0, sigma, 1.0 if stated is None else stated)
            self.sample = replace(self.sample, sigma=sigma, stated_sigma=stated)
        rules = _tally([part.weighted.rule for part in parts])
        deltas = [part.weighted.delta for part in parts] or [np.full(1, np.nan)]
        law = parts[0].weighted.law if parts else None
        in_own_terms = any(part.weighted.residuals is not None for part in parts)
        self.weighted = Weighted(
            replace(problems, root_weights=roots),
            solution,
            np.full(1, max(rules, key=rules.__getitem__, default=Equal.rule)),
            np.median(np.concatenate(deltas), keepdims=True),
            residuals=whole(lambda part: part.weighted.residuals) if in_own_terms else None,
            law=law and law.take([0]),
            set_aside=whole(lambda part: part.weighted.set_aside) > 0 if self.sample.loss else None,
        )
        leverage = self._in_rows([(batch, block.local.leverage) for batch, block in self.inner])
        rank = shared_rank + sum(int(block.local.rank.sum()) for _, block in self.inner)
        none, rss = np.empty((1, 0, 0)), np.vecdot(residuals, residuals)
        self.local = _RowsOnly(
            none, residuals, leverage, none, none, rss, roots, problems.count, rank
        )

    def _in_rows(self, pieces: list[tuple[GroupBatch, Floats | Bools | None]]) -> Floats:
        values = np.zeros(self.sample.problems.y.shape[1] + 1)  # Padding goes to the last.
        for batch, piece in pieces:
            if piece is not None:
                values[batch.rows] = piece
        return values[None, :-1]


def _block_of(part: WeightedGroups, estimator: Estimator) -> Block:
    sample, weighted = part.sample, part.weighted
    sample = sample if weighted.sigma is None else replace(sample, sigma=weighted.sigma)
    return Block(slice(0, len(part.batch.own)), sample, weighted, estimator)


def _tally(arrays: list[Objects]) -> Counter[Any]:
    """Many elements are one object, whose identity is far quicker to hash than its words."""
    every = [each for array in arrays for each in array.tolist()]
    kinds, tally = dict(zip(map(id, every), every, strict=True)), Counter[Any]()
    for key, count in Counter(map(id, every)).items():
        tally[kinds[key]] += count
    return tally


def _recipe(inner: list[tuple[GroupBatch, Block]], *, by_jackknife: bool) -> Recipe:
    """The groups' commonest recipe, with words for all of them."""
    recipes = _tally([block.covariance.recipe for _, block in inner])
    words = [
        f"in {count:,} groups, {recipe.description}" for recipe, count in recipes.most_common()
    ]
    words += ["for shared parameters, by leaving out each group in turn"] * by_jackknife
    usual = max(recipes, key=recipes.__getitem__, default=Recipe("none", ""))
    return replace(usual, description="; ".join(words) or "none")
