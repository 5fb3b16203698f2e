"""A network with one hidden layer of tanh units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.models.base import Model
from misspec.models.families import Family, check_size
from misspec.models.formula import Formula
from misspec.models.graph import Graph
from misspec.models.inputs import Inputs


@dataclass(frozen=True)
class Network(Family):
    """bias + sum over units h of v_h tanh(b_h + sum over inputs of w_h_input * input).

    Without `hidden`, `fit` adds units for as long as a test says that the last one helped.
    """

    hidden: int | None = None

    def build(self, inputs: tuple[str, ...]) -> Model:
        if self.hidden is None:
            raise InputError("a batch of networks needs one size: give Network(hidden=...)")
        check_size(self.hidden, "the number of hidden units")
        check_size(1 + self.hidden * (len(inputs) + 2), "the number of parameters")
        graph = Graph()
        names = ["bias"]
        output = graph.parameter(0)
        for unit in range(1, self.hidden + 1):
            first = len(names)
            names += [f"v{unit}", f"b{unit}", *(f"w{unit}_{name}" for name in inputs)]
            height, drive, *slopes = (graph.parameter(j) for j in range(first, len(names)))
            for k, slope in enumerate(slopes):
                drive = drive + slope * graph.input(k)
            output = output + height * drive.call("tanh")
        return _NetworkFormula(output.nodes, tuple(names), repr(self))


class _NetworkFormula(Formula):
    redundant = True

    def holding(self, fixed: Mapping[str, float]) -> Formula:
        raise InputError("a network's weights cannot be fixed; write it as an expression")

    def propose(self, inputs: Inputs, count: int, rng: np.random.Generator) -> Floats:
        """Units that turn inside the cloud of inputs, neither flat nor saturated across it."""
        dimensions = len(inputs.names)
        hidden = (len(self.names) - 1) // (dimensions + 2)
        columns = np.ma.masked_invalid(inputs.columns)
        moments = columns.mean(-1).filled(0.0), columns.std(-1).filled(0.0)
        mean, spread = (moment.T[:, None, None] for moment in moments)
        steepness = np.exp(rng.uniform(-1, 1.2, (count, hidden, 1))) / np.sqrt(dimensions)
        slopes = steepness * rng.normal(size=(count, hidden, dimensions))
        slopes = slopes / np.where(spread > 0, spread, 1.0)
        centres = mean + spread * rng.uniform(-1.5, 1.5, (count, hidden, dimensions))
        biases = -np.vecdot(slopes, centres)[..., None]
        units = np.concatenate([np.zeros_like(biases), biases, slopes], axis=-1)
        return np.insert(units.reshape(len(units), count, -1), 0, 0.0, axis=-1)
