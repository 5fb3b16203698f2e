"""Weights for many groups: each group finds its own, in turn with the shared parameters."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.runtime.spelling import typed
from misspec.solve.groups.group_batches import GroupBatch, leading_labels, split
from misspec.solve.groups.group_search import solve_groups
from misspec.solve.groups.nesting import descend_together
from misspec.solve.problems import Problems, Solution
from misspec.solve.status import Status
from misspec.weights.fitted_value import Power
from misspec.weights.weighting import FitSample, Weighted, Weighting

# Up to so many, all parameters are treated together. More are enough to be left out in turn.
FEW_GROUPS = 24
_ROUNDS = 30
_SETTLED = 1e-2  # The fitted values' last move, in standard errors.


@dataclass(frozen=True)
class WeightedGroups:
    """A batch of groups under their final weights: alone, and with the shared parameters."""

    sample: FitSample
    weighted: Weighted
    batch: GroupBatch

    def refitted(self, every: Floats, weighting: Weighting) -> "WeightedGroups":
        """At the shared values in `every`, whose own parameters it moves."""
        model = self.batch.alone(every).model
        problems = replace(self.sample.problems, model=model)
        sample = replace(self.sample, problems=problems, start=every[self.batch.own])
        return _weighted(self.batch, sample, weighting, every)


def weigh_groups(sample: FitSample, weighting: Weighting) -> tuple[list[WeightedGroups], Solution]:
    """The groups of one problem, and its solution."""
    _check(sample, weighting)
    problems = sample.problems
    pilot = problems if sample.sigma is None else problems.weighted(sample.sigma**-2)
    batches = split(pilot)
    rough = replace(sample.search, tolerance=_SETTLED)  # The weighting's own fits finish it.
    solution = solve_groups(pilot, batches, sample.start[0], rough)
    every, batches = solution.params[0], batches if pilot is problems else split(problems)
    if solution.status[0] >= Status.NOT_FINITE:
        return [], solution
    parts = [_weighted(b, _sample_of(b, sample, every), weighting, every) for b in batches]
    if sample.sigma is None and not any(p.weighted.problems.root_weights.size for p in parts):
        return parts, solution
    for _ in range(_ROUNDS):
        before = [part.batch.residuals(every) for part in parts]
        solution = descend_together([part.batch for part in parts], every)
        every = solution.params[0]
        after = [part.batch.residuals(every) for part in parts]
        moved = sum(np.sum((old - new) ** 2) for old, new in zip(before, after, strict=True))
        parts = [part.refitted(every, weighting) for part in parts]
        if not moved > _SETTLED**2 * solution.rss[0] / problems.count[0]:
            break
    return parts, solution


def _check(sample: FitSample, weighting: Weighting) -> None:
    if sample.covariance_matrix is not None or isinstance(
        getattr(weighting, "base", weighting), Power
    ):
        power = typed("weights", "power")
        raise InputError(f"a covariance matrix and {power} are limited to {FEW_GROUPS} groups")
    model, present = sample.problems.model, sample.problems.present
    if sample.groups is not None and (grouping := leading_labels(model)):
        codes, clusters = (
            sample.problems.inputs.columns[grouping.column][present],
            sample.groups[present],
        )
        if np.unique([codes, clusters], axis=1).shape[1] > len(np.unique(clusters)):
            raise InputError(
                f"beyond {FEW_GROUPS} groups, each label of groups must lie within one"
            )


def _sample_of(batch: GroupBatch, whole: FitSample, every: Floats) -> FitSample:
    problems, count = batch.alone(every), len(batch.problems.inputs.names)
    groups, setpoints, law = whole.groups, whole.setpoints, whole.sigma_law
    if groups is not None:  # Codes must be below the number of rows.
        groups = np.array([np.unique(row, return_inverse=True)[1] for row in groups[0, batch.rows]])
    if setpoints is not None:
        setpoints = replace(problems.inputs, columns=batch.gathered(setpoints.columns[:count]))
    if law is not None:
        constant = batch.gathered(np.broadcast_to(law.constant, whole.problems.y.shape))
        law = replace(law.take(np.zeros(len(problems), np.int64)), constant=constant)
    return replace(
        whole,
        problems=problems,
        start=every[batch.own],
        search=replace(whole.search, restarts=0),
        sigma=None if whole.sigma is None else batch.gathered(whole.sigma),
        groups=groups,
        setpoints=setpoints,
        x_sigma=None if whole.x_sigma is None else batch.gathered(whole.x_sigma[:count]),
        sigma_law=law,
    )


def _weighted(
    batch: GroupBatch, sample: FitSample, weighting: Weighting, every: Floats
) -> WeightedGroups:
    weighted = weighting.fit(sample)
    every[batch.own] = weighted.solution.params
    return WeightedGroups(sample, weighted, _under(batch, _comparable(sample, weighted)))


def _comparable(sample: FitSample, weighted: Weighted) -> Problems:
    """Where some groups fell back on equal weights, these are 1/variance, as the others' are."""
    problems = weighted.problems
    if sample.sigma is None or not problems.root_weights.size:
        return problems
    if not (equal := np.array([rule.equal for rule in weighted.rule])).any():
        return problems
    spread = np.sqrt(weighted.solution.rss / problems.count)
    return replace(problems, root_weights=problems.roots / np.where(equal, spread, 1.0)[:, None])


def _under(batch: GroupBatch, problems: Problems) -> GroupBatch:
    """The batch with the data and weights of its groups' own `problems`."""
    whole = batch.problems
    return replace(
        batch, problems=replace(problems, model=whole.model, lower=whole.lower, upper=whole.upper)
    )
