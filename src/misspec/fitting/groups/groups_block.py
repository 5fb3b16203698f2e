"""One finished fit of many groups, whose covariance is never formed whole.

Each group is an ordinary fit at the shared values. Two parameters covary through their own group's
errors, if they have the same group, and through following the shared parameters.
"""

from collections import Counter
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.classical import InverseSquaredJacobian
from misspec.covariance.estimator import Covariance, Estimator, Fitted, Recipe
from misspec.errors import InputError
from misspec.fitting.block import Block
from misspec.fitting.groups.nested_weights import WeightedGroups, weigh_groups
from misspec.fitting.groups.shared_parameters import SharedErrors, shared_errors
from misspec.models.base import Model
from misspec.solve.linearization import Linearization
from misspec.solve.nesting import leading_labels
from misspec.solve.problems import Solution
from misspec.solve.status import Status
from misspec.weights.weighting import Equal, FitSample, Weighted, Weighting

# Up to these, all parameters are treated together. More groups are enough to be left out in turn.
FEW_GROUPS, _FEW_PARAMETERS = 24, 500
MOST_IN_A_MATRIX = 10_000  # Parameters: their covariance takes 800 MB.


def has_many_groups(model: Model) -> bool:
    if not (grouping := leading_labels(model)):
        return False
    return grouping.size > FEW_GROUPS or len(model.names) > _FEW_PARAMETERS


@dataclass(frozen=True)
class _RowsOnly(Linearization):
    """What the groups' linearisations say about the rows. It has no columns."""

    determined_count: int = 0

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
    """`inner` has a block for each of the `parts`; None where its groups have nothing to fit."""

    local: _RowsOnly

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
        self.parts, solution = solved
        problems, self.params = sample.problems, solution.params
        self.at_bound = (self.params <= problems.lower) | (self.params >= problems.upper)
        self.status = np.where(solution.status < Status.NOT_CONVERGED, Status.OK, solution.status)
        self._gather_rows(solution)
        count = self.params.shape[1]
        # For each parameter: its group, or -1, its place in that, and its covariances within it.
        self.group, self._place = np.full(count, -1), np.zeros(count, np.int64)
        self._own = np.zeros((count, max([1, *(part.batch.own.shape[1] for part in self.parts)])))
        self._own[:, 0] = np.inf if self.parts else np.nan
        self.inner: list[Block | None] = []
        self.shared = SharedErrors(
            np.empty((0, 0)), np.empty(0), np.empty(0, bool), np.empty((count, 0))
        )
        self.covariance = Covariance(np.empty((1, 0, 0)), np.nan, Recipe("groups", "none"))
        if self.parts:
            self._estimate()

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

    def _gather_rows(self, solution: Solution) -> None:
        """The groups' weights and residuals, in the rows of the whole problem."""
        problems = self.sample.problems
        roots, residuals, plain, far, sigma = np.zeros((5, 1, problems.y.shape[1] + 1))
        for part in self.parts:
            own, rows = part.batch.problems, part.batch.rows
            roots[0, rows], residuals[0, rows] = (
                own.roots,
                own.residuals(part.batch.params(self.params[0])),
            )
            given = part.weighted.residuals
            plain[0, rows] = residuals[0, rows] / own.roots if given is None else given
            far[0, rows] = 0 if part.weighted.set_aside is None else part.weighted.set_aside
            sigma[0, rows] = 0 if part.weighted.sigma is None else part.weighted.sigma
        roots, residuals, plain, far, sigma = (
            v[:, :-1] for v in (roots, residuals, plain, far, sigma)
        )
        if sigma.any():
            stated = self.sample.sigma
            sigma = np.where(sigma > 0, sigma, 1.0 if stated is None else stated)
            self.sample = replace(self.sample, sigma=sigma, stated_sigma=stated)
        rules = Counter(rule for part in self.parts for rule in part.weighted.rule)
        law = self.parts[0].weighted.law if self.parts else None
        self.weighted = Weighted(
            replace(problems, root_weights=roots),
            solution,
            np.full(1, max(rules, key=rules.__getitem__, default=Equal.rule)),
            np.full(
                1,
                np.median(
                    np.concatenate([p.weighted.delta for p in self.parts] or [np.full(1, np.nan)])
                ),
            ),
            residuals=np.where(problems.present, np.nan_to_num(plain), 0.0),
            law=law and law.take([0]),
            set_aside=far > 0,
        )
        nothing, rss = np.empty((1, 0, 0)), np.vecdot(residuals, residuals)
        self.local = _RowsOnly(
            nothing, residuals, np.zeros(roots.shape), nothing, nothing, rss, roots, problems.count
        )

    def _estimate(self) -> None:
        every, estimator, shared = self.params[0], self.estimator, self.parts[0].batch.shared
        pooled = isinstance(estimator, InverseSquaredJacobian)
        free = ~self.at_bound[0, shared]
        self.shared = shared_errors(self.parts, every, free, self._weighting, pooled)
        self.inner = [_block_of(part, estimator) for part in self.parts]
        rank = (
            sum(block.local.rank.sum() for block in self.inner if block)
            + self.shared.determined.sum()
        )
        self.local = replace(self.local, determined_count=int(rank))
        if pooled:
            dof = max(int(self.local.dof[0]), 1)
            classical = _Pooled(float(self.local.rss[0]) / dof, dof)
            self.inner = [block and block.with_estimator(classical) for block in self.inner]
            cov, dofs = self.shared.cov * classical.variance, np.full(len(shared), float(dof))
            self.shared = replace(self.shared, cov=cov, dof=dofs)
        self._own[shared, 0] = np.select([~free, ~self.shared.determined], [np.nan, np.inf], 0.0)
        statuses, recipes = [self.status[0]], Counter[Recipe]()
        for part, block in zip(self.parts, self.inner, strict=True):
            if block:
                own, count = part.batch.own, part.batch.own.shape[1]
                self.group[own], self._place[own] = part.batch.groups[:, None], np.arange(count)
                # A group that has no errors of its own leaves its parameters undetermined.
                few = (block.status >= Status.SINGULAR_HESSIAN)[:, None, None]
                self._own[own, :count] = np.where(few, np.diag(np.full(count, np.inf)), block.cov)
                statuses.append(np.where(few[:, 0, 0], Status.UNIDENTIFIABLE, block.status).max())
                used = part.batch.rows >= 0
                self.local.leverage[0, part.batch.rows[used]] = block.local.leverage[used]
                recipes.update(block.covariance.recipe)
        blind = free & ~self.shared.determined
        self._own[np.abs(self.shared.follow[:, blind]).any(-1) & (self.group >= 0)] = np.inf
        statuses.append(
            Status.UNIDENTIFIABLE * (blind.any() or np.isinf(self._own[self.group < 0]).any())
        )
        statuses.append(Status.AT_BOUND * self.at_bound.any())
        self.status = np.full(1, min(max(statuses), Status.NOT_CONVERGED))
        self.covariance.recipe[0] = _recipe(recipes, by_jackknife=bool(len(shared)) and not pooled)

    def covariances(self, positions: Ints) -> Floats:
        """The covariance matrices (k, q, q) of the parameters at these positions (k, q)."""
        group, follow = self.group[positions], self.shared.follow[positions]
        same = (group[..., None] == group[:, None]) & (group[:, None] >= 0)
        same |= positions[..., None] == positions[:, None]
        own = self._own[positions[..., None], self._place[positions][:, None]]
        return np.where(same, own, 0.0) + follow @ self.shared.cov @ follow.mT

    @cached_property
    def cov(self) -> Floats:  # type: ignore[override]
        if (count := self.params.shape[1]) > MOST_IN_A_MATRIX:
            raise InputError(f"cov is limited to {MOST_IN_A_MATRIX:,} parameters; use derive")
        return self.covariances(np.arange(count)[None])

    @property
    def parameter_errors(self) -> Floats:
        return np.sqrt(self.covariances(np.arange(self.params.shape[1])[:, None])[None, :, 0, 0])

    @cached_property
    def shared_variances(self) -> Floats:
        """The part (p,) of each parameter's variance that it owes to the shared ones."""
        return np.vecdot(self.shared.follow @ self.shared.cov, self.shared.follow)

    @cached_property
    def references(self) -> Floats:
        """Each parameter's degrees of freedom, and the factor on its t distribution: (2, p)."""
        found = np.ones((2, self.params.shape[1]))
        for part, block in zip(self.parts, self.inner, strict=True):
            if block:
                reference = block.covariance.reference(block.local.basis)
                found[:, part.batch.own] = np.broadcast_arrays(*reference)
            found[0, part.batch.shared] = self.shared.dof
        return found

    def reference(self, gradients: Floats, positions: Ints) -> tuple[Floats, Floats]:
        """Satterthwaite's degrees of freedom, and the factor, for sums (..., q) of parameters."""
        dof, inflation = self.references[:, positions]
        shares = (
            np.nan_to_num(gradients * self.parameter_errors[0, positions], posinf=0, neginf=0) ** 2
        )
        shares = (shares + 1e-300) / (shares + 1e-300).sum(-1, keepdims=True)
        group = self.group[positions]
        together = ((group[..., None] == group[..., None, :]) @ shares[..., None])[..., 0]
        return 1 / np.vecdot(shares, together / dof), np.sqrt(np.vecdot(shares, inflation**2))


def _block_of(part: WeightedGroups, estimator: Estimator) -> Block | None:
    if not part.batch.own.size:
        return None
    sample, weighted = part.sample, part.weighted
    sample = sample if weighted.sigma is None else replace(sample, sigma=weighted.sigma)
    return Block(slice(0, len(part.batch.own)), sample, weighted, estimator)


def _recipe(recipes: Counter[Recipe], *, by_jackknife: bool) -> Recipe:
    usual = max(recipes, key=recipes.__getitem__, default=Recipe("groups", "none"))
    words = "; ".join(
        f"{f'in {count:,} groups' if len(recipes) > 1 else 'in each group'}, {recipe.description}"
        for recipe, count in recipes.most_common()
    )
    words += "; for shared parameters, by leaving out each group in turn" * by_jackknife
    return replace(usual, description=words)
