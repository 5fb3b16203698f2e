"""Generalised least squares, for a sigma that is a covariance matrix."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.models.base import Model
from misspec.models.inputs import Inputs
from misspec.solve.solver import descend
from misspec.weights.weighting import (
    FitSample,
    InverseVariance,
    Weighted,
    Weighting,
    WeightRule,
    residuals_of,
)


class Decorrelator:
    """Mixes the rows so that their noise is independent, each keeping its own sigma.

    The symmetric root spreads an error that all rows share over all of them. Cholesky's would give
    it to the first row alone, whose residual then could not show it.
    """

    def __init__(self, covariance: Floats) -> None:
        self.sigma = np.sqrt(np.diagonal(covariance))
        self._correlation = covariance / self.sigma / self.sigma[:, None]
        self._mixers: dict[bytes, Floats] = {}

    def __call__(self, values: Floats, present: Bools, *, transposed: bool = False) -> Floats:
        """`values` (..., m, n) mixed among each problem's present rows."""
        mixed, values = np.empty(values.shape), np.where(present, values, 0.0)
        sharing: dict[bytes, list[int]] = {}
        for problem, rows in enumerate(present):
            sharing.setdefault(rows.tobytes(), []).append(problem)
        for problems in sharing.values():
            mixer = self._mixer(present[problems[0]])
            mixed[..., problems, :] = values[..., problems, :] @ (mixer if transposed else mixer.T)
        return mixed

    def _mixer(self, rows: Bools) -> Floats:
        if (mixer := self._mixers.get(rows.tobytes())) is None:
            mixer, kept, sigma = np.zeros(self._correlation.shape), np.ix_(rows, rows), self.sigma
            variances, axes = np.linalg.eigh(self._correlation[kept])
            mixer[kept] = sigma[rows, None] * (axes / np.sqrt(variances)) @ axes.T / sigma[rows]
            self._mixers[rows.tobytes()] = mixer
        return mixer


class DecorrelatedModel(Model):
    """A model with its rows mixed. The last of its inputs says which rows are present."""

    pointwise = False

    def __init__(self, model: Model, mix: Decorrelator) -> None:
        self._model, self._mix = model, mix
        self.names, self.text, self.linear = model.names, model.text, model.linear
        self.precision, self.redundant = model.precision, model.redundant

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        own, present = _split(inputs, len(params))
        out[...] = self._mix(self._model.evaluate(params, own, by), present)

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        own, present = _split(inputs, len(params))
        pulls = self._mix(multipliers, present, transposed=True)
        return self._model.curvature(params, own, pulls, basis, noise)

    def holding(self, fixed: Mapping[str, float]) -> Model:
        return DecorrelatedModel(self._model.holding(fixed), self._mix)

    def within(self, lower: Floats, upper: Floats) -> Model:
        return DecorrelatedModel(self._model.within(lower, upper), self._mix)


def _split(inputs: Inputs, size: int) -> tuple[Inputs, Bools]:
    present = np.broadcast_to(inputs.columns[-1] > 0, (size, inputs.columns.shape[-1]))
    return replace(inputs, names=inputs.names[:-1], columns=inputs.columns[:-1]), present


class InverseCovariance(Weighting):
    rule = WeightRule("inverse-covariance", "the inverse of the covariance matrix sigma")

    def fit(self, sample: FitSample) -> Weighted:
        assert sample.covariance_matrix is not None
        uncorrelated, mix = InverseVariance().fit(sample), Decorrelator(sample.covariance_matrix)
        plain, present = uncorrelated.problems, sample.problems.present
        flags = present[:1] if (present == present[0]).all() else present
        columns = np.array(np.broadcast_arrays(*plain.inputs.columns, 1.0 * flags))
        problems = replace(
            plain,
            model=DecorrelatedModel(plain.model, mix),
            inputs=replace(plain.inputs, names=(*plain.inputs.names, "present"), columns=columns),
            y=mix(plain.y, present),
        )
        solution = descend(problems, uncorrelated.solution.params)
        rules, residuals = np.full(len(plain), self.rule), residuals_of(plain, solution.params)
        return Weighted(problems, solution, rules, uncorrelated.delta, residuals=residuals)
