"""A model some of whose parameters take a value for each label, such as each drug."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.base import Model
from misspec.models.inputs import Inputs


@dataclass(frozen=True)
class Slot:
    """Where a parameter of the base model gets its value.

    `positions` point into the grouped model's parameters, followed by its constants. There is one
    for each label of the input `column`, or just one if all rows share it.
    """

    positions: Ints
    column: int | None = None


@dataclass(frozen=True)
class _Cells:
    """Rows that share all their labels, as a batch of problems for the base model."""

    problem: Ints  # (cells,)
    rows: Ints  # (cells, width)
    positions: Ints  # (cells, base parameters)
    inputs: Inputs


class GroupedModel(Model):
    """The first `arity` inputs are the base model's. The others hold the labels' codes."""

    def __init__(
        self,
        base: Model,
        arity: int,
        slots: tuple[Slot, ...],
        names: tuple[str, ...],
        constants: Floats,
        text: str,
    ) -> None:
        self.base, self.arity, self.slots, self.constants = base, arity, slots, constants
        self.names, self.text, self.limits = names, text, base.limits
        self._owner = np.zeros(len(names) + len(constants), np.int64)
        for j, slot in enumerate(slots):
            self._owner[slot.positions] = j
        self._follow_base()

    @classmethod
    def of(cls, base: Model, inputs: Inputs, per: Mapping[str, str]) -> "GroupedModel":
        """`per` names, for some of the base's parameters, the input that labels their rows."""
        names: list[str] = []
        slots = []
        for name in base.names:
            own, column = [name], None
            if name in per:
                own = [f"{name}[{label}]" for label in inputs.labels[per[name]].names]
                column = inputs.names.index(per[name])
            slots.append(Slot(np.arange(len(names), len(names) + len(own)), column))
            names += own
        arity = len(inputs.names) - len(inputs.labels)
        return cls(base, arity, tuple(slots), tuple(names), np.empty(0), base.text)

    def _follow_base(self) -> None:
        base, owner = self.base, self._owner[: len(self.names)]
        self.linear, self.jumps, self.corners = (
            tuple(np.flatnonzero(np.isin(owner, chosen)).tolist())
            for chosen in (base.linear, base.jumps, base.corners)
        )
        self.precision, self.pointwise = base.precision, base.pointwise
        self.oscillates, self.redundant = base.oscillates, base.redundant

    @property
    def stems(self) -> dict[str, Ints]:
        pairs = zip(self.base.names, self.slots, strict=True)
        return {name: slot.positions for name, slot in pairs if slot.column is not None}

    @property
    def mixed_up(self) -> bool:
        return self.base.mixed_up

    @property
    def last_error(self) -> Exception | None:
        return self.base.last_error

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        own = tuple(np.unique(self._owner[list(by)]).tolist())
        work, positions = self.compact(params, inputs, own)
        out[-1], out[:-1] = work[-1], 0.0
        place = np.full(len(self._owner), -1)
        place[list(by)] = np.arange(len(by))
        for slopes, j in zip(work, own, strict=False):
            rows = np.broadcast_to(place[positions[j]], slopes.shape)
            wanted = np.nonzero(rows >= 0)
            out[(rows[wanted], *wanted)] = slopes[wanted]

    def compact(self, params: Floats, inputs: Inputs, by: tuple[int, ...]) -> tuple[Floats, Ints]:
        """The base model's `evaluate`, and its parameters' positions (p, m or 1, n) in each row."""
        values, positions = self._extended(params), self._positions(inputs)
        work = np.full((len(by) + 1, len(params), inputs.columns.shape[-1]), np.nan)
        for cells in self._cells(len(params), inputs, positions):
            own = values[cells.problem[:, None], cells.positions]
            work[:, cells.problem[:, None], cells.rows] = self.base.evaluate(own, cells.inputs, by)
        return work, positions

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        values, count = self._extended(params), len(self.names)
        # Each parameter's own step is the one that it takes in `basis` with the earlier ones held.
        steps = np.zeros(values.shape)
        steps[:, :count] = np.diagonal(basis, axis1=1, axis2=2)
        total = np.zeros((len(params), values.shape[1], values.shape[1]))
        for cells in self._cells(len(params), inputs, self._positions(inputs)):
            problem, at = cells.problem[:, None], cells.positions
            axes = steps[problem, at][..., None] * np.eye(at.shape[1])
            pulls = multipliers[problem, cells.rows]
            bends = self.base.curvature(
                values[problem, at], cells.inputs, pulls, axes, noise[cells.problem]
            )
            np.add.at(total, (problem[..., None], at[..., None], at[:, None]), bends)
        scaled = np.nan_to_num(basis / steps[:, :count, None], posinf=0, neginf=0)
        return scaled.mT @ total[:, :count, :count] @ scaled

    def holding(self, fixed: Mapping[str, float]) -> "GroupedModel":
        held = np.array([name in fixed for name in self.names], bool)
        values = np.array([fixed.get(name, np.nan) for name in self.names])
        return self.given(values, np.flatnonzero(~held))

    def given(self, values: Floats, free: Ints) -> "GroupedModel":
        """The model of the `free` parameters, in that order, with the others at these values."""
        values = np.concatenate([values, self.constants])
        place = np.arange(len(values)) + len(free)
        place[free] = np.arange(len(free))
        slots, shared = [], {}
        for name, slot in zip(self.base.names, self.slots, strict=True):
            if slot.column is None and place[slot.positions[0]] >= len(free):
                shared[name] = float(values[slot.positions[0]])
            else:
                slots.append(Slot(place[slot.positions], slot.column))
        base = self.base.holding(shared) if shared else self.base
        names = tuple(self.names[j] for j in free)
        return GroupedModel(base, self.arity, tuple(slots), names, values, self.text)

    def widest(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The bounds on the base model's parameters that hold every group's."""
        lower, upper = (np.concatenate([ends, self.constants]) for ends in (lower, upper))
        least = np.array([lower[slot.positions].min() for slot in self.slots])
        most = np.array([upper[slot.positions].max() for slot in self.slots])
        return least, most

    def within(self, lower: Floats, upper: Floats) -> "GroupedModel":
        base = self.base.within(*self.widest(lower, upper))
        return GroupedModel(base, self.arity, self.slots, self.names, self.constants, self.text)

    def confirm(self, params: Floats, inputs: Inputs) -> None:
        if self.base.current is self.base:  # Only a record can be wrong here: no batch is passed.
            return
        values, known = self._extended(params), self.base.mixed_up
        for cells in self._by_labels(len(params), inputs, self._positions(inputs), together=True):
            self.base.confirm(values[cells.problem[:, None], cells.positions], cells.inputs)
        if self.base.mixed_up != known:
            self._follow_base()

    def _extended(self, params: Floats) -> Floats:
        constants = np.broadcast_to(self.constants, (len(params), len(self.constants)))
        return np.concatenate([params, constants], -1)

    def _positions(self, inputs: Inputs) -> Ints:
        positions = np.empty((len(self.slots), *inputs.columns.shape[1:]), np.int64)
        for own, slot in zip(positions, self.slots, strict=True):
            codes = 0 if slot.column is None else np.nan_to_num(inputs.columns[slot.column]) + 0.5
            own[...] = slot.positions.take(np.asarray(codes).astype(np.int64), mode="clip")
        return positions

    def _cells(self, size: int, inputs: Inputs, positions: Ints) -> Iterator[_Cells]:
        """A function takes one group at a time. A formula takes every row as a problem of its own,
        unless the groups, once found, serve many problems.
        """
        if not self.base.pointwise:
            yield from self._by_labels(size, inputs, positions, together=False)
            return
        if inputs.shared and size > 2:
            for cells in self._by_labels(1, inputs, positions, together=True):
                problem, again = np.divmod(np.arange(size * len(cells.rows)), len(cells.rows))
                yield _Cells(
                    problem, cells.rows[again], cells.positions[again], cells.inputs.take(again)
                )
            return
        shape = (size, inputs.columns.shape[-1])
        columns = np.broadcast_to(inputs.columns, (len(inputs.columns), *shape))
        labelled = np.isfinite(columns[self.arity :]).all(0)
        problem, rows = np.nonzero(labelled)
        own = np.broadcast_to(positions, (len(positions), *shape))[:, problem, rows]
        x = columns[: self.arity, problem, rows, None]
        yield _Cells(problem, rows[:, None], own.T, inputs.first(self.arity, x))

    def _by_labels(
        self, size: int, inputs: Inputs, positions: Ints, *, together: bool
    ) -> Iterator[_Cells]:
        """Each problem's rows by their labels: apart, or `together` where they number the same."""
        for problem in range(size):
            own = 0 if inputs.shared else problem
            rows = np.flatnonzero(np.isfinite(inputs.columns[self.arity :, own]).all(0))
            rows = rows[np.lexsort(positions[:, own, rows])]
            changes = np.diff(positions[:, own, rows], prepend=-1).any(0)
            firsts = np.flatnonzero(changes)
            widths = np.diff(firsts, append=len(rows))
            kinds = widths if together else np.arange(len(widths))
            order = kinds.argsort(kind="stable")
            for some in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)[: len(order)]:
                cell = rows[firsts[some, None] + np.arange(widths[some[0]])]
                x = inputs.first(self.arity, inputs.columns[: self.arity, own][:, cell])
                yield _Cells(np.full(len(some), problem), cell, positions[:, own, cell[:, 0]].T, x)
