"""The result of a fit of many groups."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats, Ints
from misspec.covariance.estimator import ByContrast, Covariance, Estimator, Fitted
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import Function, ValuesLike
from misspec.fitting.arguments.labelled import new_codes
from misspec.fitting.arguments.parameters import Parameters, read_values
from misspec.fitting.block import Block
from misspec.fitting.diagnostics.diagnosis import Check, Diagnosis
from misspec.fitting.fit_result import Fit
from misspec.fitting.groups.groups_block import GroupsBlock
from misspec.fitting.intervals import estimates, joint
from misspec.fitting.intervals.inference import Method
from misspec.fitting.intervals.inversion import Reading
from misspec.models.families import Linear
from misspec.models.grouping import GroupedModel
from misspec.models.inputs import Inputs, Labelling
from misspec.models.parser import names_in
from misspec.report.sections import Alert, Section
from misspec.solve.nesting import leading_labels
from misspec.solve.problems import UNWEIGHTED, Problems, Solution
from misspec.solve.solver import Search
from misspec.solve.status import Status
from misspec.weights.weighting import Equal, FitSample, Weighted

_GROUPS_NAMED = 5


class GroupsFit(Fit):
    """A `Fit` whose every answer takes time and memory in proportion to the groups."""

    def conf_int(self, level: float = 0.95, method: Method = "profile") -> Floats:
        """Each group's own intervals, widened by what they owe to the shared parameters."""
        from scipy.special import stdtrit

        estimates.check_level(level)

        def ends(block: Block) -> Floats:
            assert isinstance(block, GroupsBlock)
            values, dof = (
                block.params[0],
                np.where(
                    block.group < 0, block.references[0], block.shared.dof.min(initial=np.inf)
                ),
            )
            owed = stdtrit(dof, (1 + level) / 2) * np.sqrt(block.shared_variances)
            errors = block.parameter_errors[0]
            distances = np.where(np.isfinite(errors), 0.0, errors)[:, None].repeat(2, 1)
            for part, fits in zip(block.parts, self._inner(block), strict=True):
                if fits:
                    own = np.abs(fits.conf_int(level, method) - fits.params[..., None])
                    unknown = np.isinf(errors[part.batch.own, None]) & np.isfinite(
                        fits.stderr[..., None]
                    )
                    distances[part.batch.own] = np.where(
                        unknown | (fits.status == Status.TOO_FEW_POINTS.label)[:, None, None],
                        np.inf,
                        own,
                    )
            return (values + np.hypot(distances.T, owed) * [[-1], [1]])[:, None]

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
        value, positions = work[-1, 0], positions[:, 0].T
        gradients = np.where(
            np.isfinite(work[:-1, 0].T) & (positions < len(model.names)), work[:-1, 0].T, 0
        )
        positions = np.where(positions < len(model.names), positions, 0)
        gradients[block.at_bound[0, positions]] = 0.0
        products = gradients[..., None] * gradients[:, None]
        terms = np.where(products != 0, products * block.covariances(positions), 0.0)
        blind = (np.isinf(block.parameter_errors[0, positions]) & (gradients != 0)).any(-1)
        stderr = np.where(blind, np.inf, np.sqrt(terms.sum((1, 2)))) + 0 * value
        dof, inflation = block.reference(gradients, positions)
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
        block, at = self.blocks[0], dict(at or {})
        assert isinstance(block, GroupsBlock)
        if self.is_batch or not set(labelling.sources) <= set(at):
            raise InputError(f"invert needs a single fit, and its group as at={{{name!r}: label}}")
        code = new_codes(labelling, at)
        for part, fits in zip(block.parts, self._inner(block), strict=True):
            if fits and (found := np.flatnonzero(part.batch.groups == code)).size:
                at = {k: v for k, v in at.items() if k not in labelling.sources or k in fits.x}
                return fits[int(found[0])].invert(y, sigma, level, replicates=replicates, at=at)
        raise InputError("that group has no parameter of its own to be fitted")

    def diagnose(self) -> Diagnosis:
        """The checks of each group, in the order of the labels; rows count within a group."""
        block = self.blocks[0]
        assert isinstance(block, GroupsBlock)
        if self.is_batch or not any(block.inner):
            raise InputError("diagnose needs a single fit, with groups that were fitted")
        pairs = [
            (p.batch.groups, f.diagnose())
            for p, f in zip(block.parts, self._inner(block), strict=True)
            if f
        ]
        order = np.concatenate([groups for groups, _ in pairs]).argsort()

        def joined(name: str) -> Check:
            columns = ([getattr(found[name], f.name) for _, found in pairs] for f in fields(Check))
            return Check(*(np.concatenate(column)[order] for column in columns))

        return Diagnosis({name: joined(name) for name in pairs[0][1]})

    def section(self, method: Method = "profile") -> Section:
        section, block = super().section(method), self.blocks[0]
        assert isinstance(block, GroupsBlock)
        troubled, labels = defaultdict(list), self._labelling[1].names
        for part, inner in zip(block.parts, block.inner, strict=False):
            if inner and not self.is_batch:
                for k in np.flatnonzero(inner.status):
                    troubled[Status(inner.status[k]).label].append(labels[part.batch.groups[k]])
        alerts = [
            Alert(
                status,
                f"In {len(own):,} of the groups: {', '.join(own[:_GROUPS_NAMED])}"
                + ", ..." * (len(own) > _GROUPS_NAMED),
            )
            for status, own in troubled.items()
        ]
        return replace(section, alerts=[*section.alerts, *alerts])

    @cached_property
    def _labelling(self) -> tuple[str, Labelling]:
        grouping = leading_labels(self.model)
        assert grouping
        inputs = self.blocks[0].sample.problems.inputs
        name = inputs.names[grouping.column]
        return name, inputs.labels[name]

    def _inner(self, block: GroupsBlock) -> list[Fit | None]:
        """The batches of groups, each as a batch of ordinary fits."""
        return [self._fit_of([inner], {}, batch=True) if inner else None for inner in block.inner]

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
        free = (
            tuple(dict.fromkeys(name for name in names if name in places)) or self.model.names[:1]
        )
        positions = np.array([places[name] for name in free])
        with np.errstate(all="ignore"):
            blocks = [_marginal_block(block, free, positions) for block in self.blocks]
        held = {name: fixed[name] for name in names if name in fixed}
        return self._fit_of(blocks, held, batch=self.is_batch).in_stack(self.stack)


def _marginal_block(block: Block, names: tuple[str, ...], positions: Ints) -> Block:
    """A block whose sum of squares is the squared distance from the estimates, in errors."""
    assert isinstance(block, GroupsBlock)
    model, values = Linear(intercept=False).build(names), block.params[:, positions]
    errors = block.parameter_errors[0, positions]
    known = np.isfinite(errors) & (errors > 0)
    scales = np.where(known, errors, np.inf)
    correlation = block.covariances(positions[None])[0] / np.outer(scales, scales)
    variances, axes = np.linalg.eigh(
        np.where(np.outer(known, known), correlation, np.eye(len(names)))
    )
    design = axes.T / np.sqrt(np.maximum(variances, 1e-14))[:, None] / scales
    # Spare rows leave degrees of freedom, which the errors then take no notice of.
    design = np.concatenate([design, np.zeros((100, len(names)))])
    lower, upper = (
        ends[positions] for ends in (block.sample.problems.lower, block.sample.problems.upper)
    )
    inputs = Inputs(names, np.ascontiguousarray(design.T[:, None]))
    problems = Problems(model, inputs, values @ design.T, UNWEIGHTED, lower, upper)
    solution = Solution(
        values,
        np.zeros(1),
        np.where(
            np.isnan(errors[~block.at_bound[0, positions]]).any(), Status.NOT_CONVERGED, Status.OK
        )[None],
    )
    weighted = Weighted(problems, solution, np.full(1, Equal.rule), np.full(1, np.nan))
    return Block(
        block.rows, FitSample(problems, values, Search()), weighted, _Known(block, positions)
    )


@dataclass(frozen=True)
class _Known(Estimator):
    block: GroupsBlock
    positions: Ints

    def estimate(self, fitted: Fitted) -> Covariance:
        return _Satterthwaite(self, fitted.local.factor[:, :-1, :-1])


class _Satterthwaite(ByContrast):
    def __init__(self, known: _Known, factor: Floats) -> None:
        super().__init__(np.eye(factor.shape[1])[None], np.nan, known.block.covariance.recipe)
        self.from_residuals, self._known, self._factor = False, known, factor

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats]:
        return self._known.block.reference(contrasts @ self._factor, self._known.positions)
