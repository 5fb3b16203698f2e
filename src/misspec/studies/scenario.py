"""A truth, a model, a design and a noise: the experiment that a study repeats."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from misspec.arrays import Floats
from misspec.errors import FitWarning, InputError
from misspec.fitting.api import fit
from misspec.fitting.arguments.fit_options import InputSigmaLike, ModelLike
from misspec.fitting.arguments.uncertainties import read_x_sigma
from misspec.fitting.fit_result import Fit
from misspec.models.inputs import Inputs
from misspec.solve.status import Status
from misspec.studies.designs import Design, DesignPoints, Pointwise, as_given, flattened
from misspec.studies.laws import LawLike
from misspec.studies.simulated_noise import Noise
from misspec.studies.smoothing import Bumps

Truth: TypeAlias = Pointwise | Fit
NoiseLike: TypeAlias = Noise | Pointwise | LawLike


@dataclass(frozen=True)
class Replicates:
    """Simulated data sets (m, n), with what a fit is told about their noise."""

    inputs: Inputs
    y: Floats
    sigma: Floats | None
    groups: np.ndarray | None
    x_sigma: dict[str, Floats] | None = None


@dataclass(frozen=True)
class Scenario:
    """`options` are the start, bounds, fixed values and restarts of the model.

    Where the truth is a `Fit`, `misfit` is added to its curve.
    """

    truth: Truth
    model: ModelLike
    design: Design
    noise: Noise = field(default_factory=lambda: Noise(1.0))
    options: dict[str, Any] = field(default_factory=dict)
    misfit: Bumps | None = None
    x_sigma: InputSigmaLike | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.design, Design):
            raise InputError(
                "design must be Random, Resampled, Fixed or Jittered, from misspec.studies"
            )
        if isinstance(self.truth, Fit) and self.truth.is_batch:
            raise InputError("the truth must be one fit: pick it from the batch, as fits[0]")
        self.noise.check(self.design)

    def mean(self, points: DesignPoints) -> Floats:
        """The truth at each point."""
        if not isinstance(self.truth, Fit):
            return points.evaluate(self.truth, "the truth")
        inputs = own_inputs(self.truth, flattened(points.inputs))
        curve = self.truth.model.evaluate(free_params(self.truth)[None], inputs)[0, 0]
        misfit = 0.0 if self.misfit is None else self.misfit(inputs.columns[:, 0])
        return points.evaluate(curve + misfit, "the truth")

    def draw(self, rng: np.random.Generator, count: int) -> Replicates:
        points, shape = self.design.draw(rng, count), (count, self.design.n)
        y, told, labels = self.noise.draw(rng, points, self.mean(points), shape)
        if self.x_sigma is None:
            return Replicates(points.inputs, y, told, labels)
        inputs = points.inputs
        x_sigma = read_x_sigma(self.x_sigma, None, inputs, (1, self.design.n_rows))[:, 0]
        x_sigma = np.broadcast_to(x_sigma[:, points.rows], (len(x_sigma), *shape))
        measured = replace(inputs, columns=rng.normal(inputs.columns, x_sigma))
        return Replicates(measured, y, told, labels, dict(zip(inputs.names, x_sigma, strict=True)))

    def approximate(self, points: DesignPoints, weights: Floats) -> Fit:
        """The model closest to the truth, in the sum of squares under these weights."""
        weights = np.broadcast_to(weights, points.shape).ravel()
        with np.errstate(divide="ignore"):
            sigma = (weights / weights.max()) ** -0.5
        x, y = as_given(points.inputs), self.mean(points).ravel()
        # This fit's error bars are of no interest, and nor is trouble with them.
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            best = fit(
                self.model,
                x,
                y,
                sigma,
                weights="inverse-variance",
                covariance="isj",
                **self.options,
            )
        if best.status in (Status.UNIDENTIFIABLE.label, Status.NOT_CONVERGED.label):
            warnings.warn(f"The target is in doubt. {best.notes()[0]}", FitWarning, stacklevel=4)
        return best


def as_noise(noise: NoiseLike) -> Noise:
    return noise if isinstance(noise, Noise) else Noise(noise)


def own_inputs(fitted: Fit, inputs: Inputs) -> Inputs:
    """Those of the inputs that a fit's model reads, in its order."""
    own = fitted.blocks[0].sample.problems.inputs
    if own.names == ("row",):  # A constant reads none.
        return replace(own, columns=inputs.columns[:1])
    if missing := [name for name in own.names if name not in inputs.names]:
        raise InputError(f"the design lacks the input {missing[0]!r}; it has {inputs.names}")
    return replace(own, columns=inputs.columns[[inputs.names.index(name) for name in own.names]])


def free_params(fitted: Fit) -> Floats:
    return fitted.params[..., fitted.parameters.free]
