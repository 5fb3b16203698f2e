"""The result of a fit of many groups."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import Function, ValuesLike
from misspec.fitting.arguments.labelled import new_codes
from misspec.fitting.arguments.parameters import Parameters, read_values
from misspec.fitting.block import Block
from misspec.fitting.diagnostics.diagnosis import Check, Diagnosis
from misspec.fitting.fit_result import Fit
from misspec.fitting.groups.groups_block import GroupsBlock
from misspec.fitting.groups.marginal import marginal_block
from misspec.fitting.intervals import estimates, joint
from misspec.fitting.intervals.inference import Method
from misspec.fitting.intervals.inversion import Reading
from misspec.models.grouping import GroupedModel
from misspec.models.inputs import Inputs, Labelling
from misspec.models.parser import names_in
from misspec.report.phrases import first_few
from misspec.report.sections import Alert, Section
from misspec.solve.groups.group_batches import GroupBatch, leading_labels
from misspec.solve.status import Status

_GROUPS_NAMED = 5


class GroupsFit(Fit):
    """A `Fit` whose every answer takes time and memory in proportion to the groups."""

    def conf_int(self, level: float = 0.95, method: Method = "profile") -> Floats:
        """Each group's own intervals, widened by what they owe to the shared parameters."""
        estimates.check_level(level)

        def ends(block: Block) -> Floats:
            assert isinstance(block, GroupsBlock)
            distances, errors = np.zeros((block.params.shape[1], 2)), block.parameter_errors[0]
            for batch, fits in self._inner(block):
                distances[batch.own] = np.abs(fits.conf_int(level, method) - fits.params[..., None])
            distances = np.hypot(distances.T, block.arrow.shared_margins(level))
            in_profile = np.isfinite(errors) | (block.at_bound[0] & (block.arrow.group >= 0))
            return (block.params + np.where(in_profile, distances, errors) * [[-1], [1]])[:, None]

        found = np.clip(self.gather(ends, axis=1), self.parameters.lower, self.parameters.upper)
        return np.stack([self.parameters.expand(end) for end in found], axis=-1)

    def derive(
        self,
        quantity: str | Function,
        level: float = 0.95,
        method: Method = "profile",
        null: float = 0.0,
    ) -> estimates.TestedEstimate:
        if not isinstance(quantity, str):
            raise InputError('with this many groups, give the quantity as text, as in "a[2]/a[1]"')
        return self._marginal(names_in(quantity)).derive(quantity, level, method, null)

    def wald_test(self, values: ValuesLike) -> joint.Test:
        chosen, table = read_values(self.parameters, self._size, values)
        return self._marginal([self.model.names[j] for j in chosen]).wald_test(table)

    def region(
        self,
        names: Sequence[str] | None = None,
        level: float = 0.95,
        points: int = 200,
        method: Method = "profile",
    ) -> Floats:
        names = self.model.names[:2] if names is None else names
        return self._marginal(names).region(names, level, points, method)

    def _band(self, block: Block, inputs: Inputs, level: float | None) -> Floats:
        from scipy.special import stdtrit

        model = block.sample.problems.model
        assert isinstance(block, GroupsBlock) and isinstance(model, GroupedModel)
        model.confirm(block.params, inputs)
        work, positions = model.compact(block.params, inputs, model.base.every)
        value, slopes, positions = work[-1, 0], work[:-1, 0].T, positions[:, 0].T
        free = positions < len(model.names)
        gradients, positions = np.where(np.isfinite(slopes) & free, slopes, 0.0), positions * free
        usable = np.isfinite(value) & (block.status[0] < Status.NOT_CONVERGED)
        stderr = np.where(usable, block.arrow.stderr(gradients, positions), np.nan)
        dof, inflation = block.arrow.reference(gradients, positions)
        margin = np.nan if level is None else stdtrit(dof, (1 + level) / 2) * inflation * stderr
        return np.array([value, stderr, value - margin, value + margin])[:, None]

    def invert(
        self,
        y: ArrayLike,
        sigma: ArrayLike | None = None,
        level: float = 0.95,
        *,
        replicates: int = 1,
        at: Mapping[str, ArrayLike] | None = None,
    ) -> Reading:
        """As for any fit, on the curve of the group that `at` names, with what is shared exact."""
        name, labelling = self._labelling
        at = dict(at or {})
        if self.is_batch or not set(labelling.sources) <= set(at):
            raise InputError(f"invert needs a single fit, and its group as at={{{name!r}: label}}")
        code = new_codes(labelling, at)
        for batch, fits in self._inner(self._blocks[0]):
            if (found := np.flatnonzero(batch.groups == code)).size:
                at = {k: v for k, v in at.items() if k not in labelling.sources or k in fits.x}
                return fits[int(found[0])].invert(y, sigma, level, replicates=replicates, at=at)
        raise InputError("that group has no parameter of its own to be fitted")

    def diagnose(self) -> Diagnosis:
        """The checks of each group, in the order of the labels; rows count within a group."""
        if self.is_batch or not self._blocks[0].inner:
            raise InputError("diagnose needs a single fit, with groups that were fitted")
        pairs = [(batch.groups, fits.diagnose()) for batch, fits in self._inner(self._blocks[0])]
        order = np.concatenate([groups for groups, _ in pairs]).argsort()

        def joined(name: str) -> Check:
            columns = ([getattr(found[name], f.name) for _, found in pairs] for f in fields(Check))
            return Check(*(np.concatenate(column)[order] for column in columns))

        return Diagnosis({name: joined(name) for name in pairs[0][1]})

    def section(self, method: Method = "profile") -> Section:
        section, troubled, labels = (
            super().section(method),
            defaultdict(list),
            self._labelling[1].names,
        )
        for batch, block in () if self.is_batch else self._blocks[0].inner:
            for k in np.flatnonzero(block.status):
                troubled[Status(block.status[k]).label].append(labels[batch.groups[k]])
        alerts = list(section.alerts)
        for status, own in troubled.items():
            named = first_few(own, _GROUPS_NAMED)
            alerts.append(Alert(status, f"In {len(own):,} of the groups: {named}"))
        return replace(section, alerts=alerts)

    @property
    def _blocks(self) -> list[GroupsBlock]:
        return cast(list[GroupsBlock], self.blocks)

    @cached_property
    def _labelling(self) -> tuple[str, Labelling]:
        grouping = leading_labels(self.model)
        assert grouping
        inputs = self.blocks[0].sample.problems.inputs
        name = inputs.names[grouping.column]
        return name, inputs.labels[name]

    def _inner(self, block: GroupsBlock) -> list[tuple[GroupBatch, Fit]]:
        """The batches of groups, each with its batch of ordinary fits."""
        return [(batch, self._fit_of([inner], {}, batch=True)) for batch, inner in block.inner]

    def _fit_of(self, blocks: list[Block], fixed: dict[str, float], *, batch: bool) -> Fit:
        problems, start = blocks[0].sample.problems, blocks[0].sample.start
        names, free = (*problems.model.names, *fixed), np.array(problems.model.every)
        parameters = Parameters(names, fixed, free, start, problems.lower, problems.upper)
        return Fit(blocks, parameters, self.options, self.response, batch=batch)

    def _marginal(self, names: Sequence[str]) -> Fit:
        """A fit of just these parameters, linear in them, with their estimates and errors."""
        places, fixed = {name: j for j, name in enumerate(self.model.names)}, self.parameters.fixed
        if unknown := [name for name in names if name not in places and name not in fixed]:
            raise InputError(
                f"there is no parameter {unknown[0]!r}; they are named like {self.names[0]!r}"
            )
        free = tuple(dict.fromkeys(name for name in names if name in places))
        free = free or self.model.names[:1]
        positions = np.array([places[name] for name in free])
        with np.errstate(all="ignore"):
            blocks = [marginal_block(block, free, positions) for block in self._blocks]
        held = {name: fixed[name] for name in names if name in fixed}
        return self._fit_of(blocks, held, batch=self.is_batch).in_stack(self.stack)
