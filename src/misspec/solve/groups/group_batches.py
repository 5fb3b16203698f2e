"""One problem with groups, laid out as batches of small problems, one for each group."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.base import Model
from misspec.models.grouping import GroupedModel, Slot
from misspec.solve.groups.rearranged import Rearranged
from misspec.solve.linearization import Linearization, linearize
from misspec.solve.problems import UNWEIGHTED, Problems


@dataclass(frozen=True)
class GroupBatch:
    """Groups of like size and bounds. Their model takes a group's own parameters, then the shared.

    `rows` (groups, width) place their rows in the whole problem, and are padded with -1. `own`
    (groups, k) and `shared` place their parameters.
    """

    problems: Problems
    groups: Ints
    rows: Ints
    own: Ints
    shared: Ints

    def take(self, which: Ints) -> "GroupBatch":
        some = self.problems.take(which)
        return GroupBatch(some, self.groups[which], self.rows[which], self.own[which], self.shared)

    def params(self, every: Floats) -> Floats:
        shared = np.broadcast_to(every[self.shared], (len(self.own), len(self.shared)))
        return np.concatenate([every[self.own], shared], -1)

    def alone(self, every: Floats) -> Problems:
        """The groups' problems, with the shared parameters held at their values in `every`."""
        problems, count = self.problems, self.own.shape[1]
        model, lower, upper = problems.model, problems.lower[:count], problems.upper[:count]
        assert isinstance(model, GroupedModel | Rearranged)
        model = model.given(every[np.append(self.own[0], self.shared)], np.arange(count))
        return replace(problems, model=model.within(lower, upper), lower=lower, upper=upper)

    def linearized(self, every: Floats) -> Linearization:
        params = self.params(every)
        held = (params <= self.problems.lower) | (params >= self.problems.upper)
        held[:, self.own.shape[1] :] = False
        return linearize(self.problems, params, held, rows=False)

    def residuals(self, every: Floats) -> Floats:
        return self.problems.residuals(self.params(every))

    def gathered(self, values: Floats) -> Floats:
        """Values (..., 1, n) for the rows of the whole problem, as (..., groups, width)."""
        return np.ascontiguousarray(values[..., 0, self.rows])


class Grouping(NamedTuple):
    """The input whose labels make the groups, and their number."""

    column: int
    size: int


def leading_labels(model: Model) -> Grouping | None:
    """Of the labels that have free parameters, if any do, those with the most."""
    if not isinstance(model, GroupedModel):
        return None
    totals: Counter[Grouping] = Counter()
    for slot in model.slots:
        if slot.column is not None:
            free = np.count_nonzero(slot.positions < len(model.names))
            totals[Grouping(slot.column, len(slot.positions))] += int(free)
    return max(+totals, key=totals.__getitem__, default=None)


def split(problems: Problems) -> list[GroupBatch]:
    """The groups of one problem. Those with no rows are left out."""
    model = problems.model
    grouping = leading_labels(model)
    assert grouping and isinstance(model, GroupedModel)
    column, count = grouping
    positions = np.array([s.positions for s in model.slots if s.column == column]).T
    is_free = positions < len(model.names)
    shared = np.setdiff1d(np.arange(len(model.names)), positions, assume_unique=True)
    rows = np.flatnonzero(problems.present[0])
    codes = np.rint(problems.inputs.columns[column, 0, rows]).astype(np.int64)
    sizes = np.bincount(codes, minlength=count)
    if (np.diff(codes) < 0).any():  # NumPy sorts short integers fastest.
        rows = rows[codes.astype(np.min_scalar_type(count)).argsort(kind="stable")]
    firsts = sizes.cumsum() - sizes
    ends = np.array([problems.lower, problems.upper]).take(positions, axis=1, mode="clip")
    ends = np.where(is_free, ends, 0.0)
    # Padding all groups to the largest could take thousands of times the memory of the data.
    kinds = np.column_stack([np.ceil(np.log2(np.maximum(sizes, 0.5))), is_free, *ends])
    order = np.lexsort(kinds.T)
    batches = []
    for groups in np.split(
        order, np.flatnonzero((kinds[order[1:]] != kinds[order[:-1]]).any(-1)) + 1
    ):
        if width := sizes[groups].max():
            taken = rows.take(firsts[groups, None] + np.arange(width), mode="clip")
            if sizes[groups].min() < width:
                taken[np.arange(width) >= sizes[groups, None]] = -1
            own = positions[groups][:, is_free[groups[0]]]
            some = _group_problems(problems, model, taken, own[0], shared)
            batches.append(GroupBatch(some, groups, taken, own, shared))
    return batches


def _group_problems(
    problems: Problems, model: GroupedModel, rows: Ints, own: Ints, shared: Ints
) -> Problems:
    """Some groups as a batch, where `own` are the first group's parameters."""
    chosen = np.concatenate([own, shared])
    first = model.given(np.zeros(len(model.names)), chosen)
    slots, names = list(first.slots), list(first.names)
    for j, slot in enumerate(slots):
        if (place := slot.positions.min()) < len(own):
            slots[j], names[place] = Slot(np.array([place])), first.base.names[j]
    # A function is promised one group's rows at a time: it may take their mean, say.
    base = first.base if first.base.pointwise else first.base.current.unbatched()
    labelled, padded = any(slot.column is not None for slot in slots), (rows < 0).any()
    columns = problems.inputs.columns[: None if labelled else model.arity, 0].take(rows, axis=1)
    if padded:
        columns[:, rows < 0] = np.nan
    function: Model
    if labelled:
        inputs = replace(problems.inputs, columns=columns)
        function = GroupedModel(
            base, first.arity, tuple(slots), tuple(names), first.constants, first.text
        )
    else:
        function = Rearranged(base, np.argsort([slot.positions[0] for slot in slots]))
        inputs = problems.inputs.first(
            model.arity, columns[:, :1] if (columns == columns[:, :1]).all() else columns
        )
    roots = UNWEIGHTED
    if padded or problems.root_weights.size:
        roots = np.where(rows >= 0, problems.roots[0].take(rows), 0.0)
        roots = UNWEIGHTED if (roots == 1).all() else roots
    y = problems.y[0].take(rows)
    return Problems(function, inputs, y, roots, problems.lower[chosen], problems.upper[chosen])
