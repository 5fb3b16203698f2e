"""What a fit means, in the plain words that every summary and report shares."""

from collections import Counter
from typing import TypeVar

import numpy as np

from misspec.covariance.estimator import Recipe
from misspec.fitting.fitted_model import FittedModel
from misspec.fitting.groups.groups_block import has_many_groups
from misspec.fitting.presentation.noise_hints import noise_hints
from misspec.models.caller import CALLING_HINT
from misspec.models.complex_terms import IMAGINARY
from misspec.solve.linearization import FULL_LEVERAGE
from misspec.solve.status import Status
from misspec.weights.weighting import WeightRule

_Method = TypeVar("_Method", WeightRule, Recipe)
_TARGETS = {
    "random": "over the population that the inputs were sampled from",
    "fixed": "at these chosen inputs",
    "jittered": "around these setpoints",
}


def notes(fit: FittedModel) -> list[str]:
    """Any trouble first, then the `remarks`."""
    sound = fit.is_batch or fit.status == Status.OK.label
    return remarks(fit) if sound else [trouble(fit), *remarks(fit)]


def remarks(fit: FittedModel) -> list[str]:
    """The methods, what the intervals are about, and hints."""
    weights, errors = fit.weight_rules, fit.error_recipes
    weighted = "" if all(rule.equal for rule in weights) else ", as weighted here,"
    meaning = [
        f"Weights: {_listed(weights)}.",
        f"Errors: {_listed(errors)}.",
        f"If the model is wrong, the intervals are about its best approximation{weighted} "
        f"{_TARGETS[fit.inputs]}, not about the truth.",
    ]
    if fit.is_batch:
        return meaning
    with np.errstate(all="ignore"):
        return meaning + _hints(fit)


def trouble(fit: FittedModel) -> str:
    """The sentence for a single fit whose status is not "ok"."""
    block, names = fit.blocks[0], np.array(fit.model.names)
    unknown = ", ".join(names[np.isinf(block.parameter_errors[0])])
    match Status(block.status[0]):
        case Status.AT_BOUND:
            return (
                f"At a bound: {', '.join(names[block.at_bound[0]])}. There is no error for that, "
                "and the other errors take it as fixed."
            )
        case Status.FULL_LEVERAGE if fit.dof == 0:
            return "There are no more rows than parameters, so the errors cannot be estimated."
        case Status.FULL_LEVERAGE:
            row = np.flatnonzero(block.local.leverage[0] > 1 - FULL_LEVERAGE)[0]
            return (
                f"Row {row} (counting from 0) has leverage 1: it is always fitted exactly, so the "
                f"variance of {unknown} cannot be estimated."
            )
        case Status.UNIDENTIFIABLE:
            hint = " If an input lies far from zero, centre it." * fit.model.is_linear
            hint += " For Euler's number, write exp(...)." * ("e" in unknown.split(", "))
            return f"Not identifiable: {unknown}. Other values fit these data just as well.{hint}"
        case Status.SINGULAR_HESSIAN:
            return next(iter(fit.error_recipes)).failure
        case Status.NOT_CONVERGED:
            return "The fit did not converge: these are the last values tried. Try another start."
        case Status.NOT_FINITE:
            cause = f" (it raised {fit.model.last_error!r})" if fit.model.last_error else ""
            hint = f" {CALLING_HINT}" * ("ambiguous" in cause)
            return f"The model is not finite on these inputs at any start tried{cause}.{hint}"
        case Status.TOO_FEW_POINTS:
            dropped = f", after dropping {fit.n_dropped} with missing values" * bool(fit.n_dropped)
            return (
                f"{len(names)} parameters need as many rows, but there are {fit.n_points}{dropped}."
            )
    return "Some sigma is zero or negative."


def _listed(counts: Counter[_Method]) -> str:
    if len(counts) == 1:
        return next(iter(counts)).description
    return "; ".join(f"in {count} fits, {each.description}" for each, count in counts.most_common())


def _hints(fit: FittedModel) -> list[str]:
    block, hints = fit.blocks[0], []
    inputs = block.sample.problems.inputs
    numbers = [name for name in inputs.names if name not in (*inputs.labels, IMAGINARY)]
    if inputs.layout in ("mapping", "frame") and len(numbers) > 1 and not fit.model.is_linear:
        hints.append(f"Taken as inputs, not parameters: {', '.join(numbers)}.")
    if fit.n_dropped:
        hints.append(f"Dropped {fit.n_dropped} row(s) with missing or infinite values.")
    if block.status[0] >= Status.NOT_CONVERGED or fit.dof == 0 or has_many_groups(fit.model):
        return hints
    return hints + noise_hints(fit)
