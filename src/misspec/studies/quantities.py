"""What a study estimates, and the right value of each."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError, checked_count
from misspec.fitting.arguments.fit_options import InputsLike, ValuesLike
from misspec.fitting.arguments.observations import read_new_inputs
from misspec.fitting.arguments.parameters import read_values
from misspec.fitting.fit_result import Fit
from misspec.models.inputs import Inputs
from misspec.studies.designs import DesignPoints
from misspec.studies.scenario import Scenario, free_params, own_inputs

MAX_OUTPUTS = 1000


@dataclass(frozen=True)
class Quantities:
    """The first `n_params` free parameters, then the curve `at` some inputs.

    `best` is the best approximation, `params` the target of its free parameters, and `truth` the
    real curve at those inputs.
    """

    best: Fit
    params: Floats
    n_params: int
    labels: list[str]
    target: Floats
    truth: Floats
    at: Inputs | None = None


def choose_quantities(
    scenario: Scenario, at: "InputsLike | None", target: ValuesLike | None
) -> Quantities:
    points, chances = scenario.design.population()
    best = scenario.approximate(points, chances)
    model, params = best.model, free_params(best)
    if target is not None:
        named, values = read_values(best.parameters, 1, target)
        params[named] = values[0]
    # Surplus parameters, as in a network, have no right value.
    count = 0 if model.redundant else len(params)
    labels = list(model.names[:count])
    if at is None:
        if not count:
            raise InputError("only this model's outputs have meaning: give the inputs `at`")
        return Quantities(best, params, count, labels, params, np.empty(0))
    places, _ = read_new_inputs(at, points.inputs, 1, "at")
    checked_count(places.columns.shape[-1], "the number of inputs in `at`", MAX_OUTPUTS)
    if not np.isfinite(places.columns).all():
        raise InputError("the inputs in `at` must all be finite")
    labels += [f"f({', '.join(f'{x:z.6g}' for x in row)})" for row in places.columns[:, 0].T]
    targets = np.append(params[:count], model.evaluate(params[None], own_inputs(best, places)))
    return Quantities(
        best, params, count, labels, targets, scenario.mean(DesignPoints(places))[0], places
    )
