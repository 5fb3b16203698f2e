"""`study`: repeat an experiment many times, and see which weights and error bars hold."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias, TypeVar

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.classical import KnownSigma
from misspec.covariance.estimator import Estimator
from misspec.errors import InputError, checked_count
from misspec.fitting.api import fit_many
from misspec.fitting.arguments.fit_options import (
    BoundsLike,
    InputSigmaLike,
    InputsLike,
    ModelLike,
    ValuesLike,
)
from misspec.fitting.arguments.methods import COVARIANCES, WEIGHTINGS
from misspec.fitting.fit_result import Fit
from misspec.fitting.intervals.estimates import check_level
from misspec.models.inputs import Inputs
from misspec.runtime.threads import map_threads, thread_count
from misspec.studies.designs import Design
from misspec.studies.from_fit import scenario_of
from misspec.studies.quantities import Quantities, choose_quantities
from misspec.studies.scenario import NoiseLike, Replicates, Scenario, Truth, as_noise, own_inputs
from misspec.studies.study_result import Study
from misspec.studies.tally import Outcomes, Tally
from misspec.survey.progress import progress_bar
from misspec.weights.weighting import Weighting

MAX_REPLICATES = 1_000_000_000
# Replicates are drawn in batches of about this many points, each from a stream of its own.
_BATCH_POINTS, _BATCH_REPLICATES = 1 << 17, 2048

Option = TypeVar("Option", Weighting, Estimator)
Choices: TypeAlias = str | Option | Sequence[str | Option] | Mapping[str, str | Option]


def study(
    truth: Truth,
    model: ModelLike | Fit | None = None,
    design: Design | None = None,
    noise: NoiseLike | None = None,
    *,
    weights: Choices[Weighting] | None = None,
    covariance: Choices[Estimator] | None = None,
    loss: str | Sequence[str] | None = None,
    x_sigma: InputSigmaLike | None = None,
    at: "InputsLike | None" = None,
    replicates: int = 2000,
    seed: int = 0,
    level: float = 0.95,
    target: ValuesLike | None = None,
    inputs: "InputsLike | None" = None,
    start: ValuesLike | None = None,
    bounds: BoundsLike | None = None,
    fixed: Mapping[str, float] | None = None,
    restarts: int | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Study:
    """Simulate an experiment, fit each replicate by each method, and compare with the truth.

    ``study(fit)`` repeats a fit's own experiment, taking as the truth its curve plus any pattern
    in its residuals. ``study(truth, fit)`` does so under a truth that you suspect.

    Parameters
    ----------
    truth
        The mean of y: an expression of the inputs, a function ``f(x)``, a number or a `Fit`.
    model
        As for `fit`; or a `Fit`, which also supplies the design, the noise and the methods.
    design
        `Random`, `Resampled`, `Fixed` or `Jittered`, from `misspec.studies`.
    noise
        A `Noise`, or its `sigma` alone for normal noise that the fit is not told about.
    weights, covariance
        As for `fit`: one option, a list, or {label: option}. Every pair is tried on the same data.
        By default, "auto" weights with the "auto" and "isj" covariances.
    loss
        One, or a list to try with each of the weights.
    x_sigma
        The size of normal errors in the inputs, which the fits are told.
    at
        Inputs at which to study the fitted curve as well as the parameters.
    replicates, seed
        The results depend on these, and not on the number of threads.
    level
        Of the intervals and the joint region.
    target
        The parameters to aim at; by default, the best approximation over the design.
    inputs
        What the fits are told about the inputs; by default, what the design really is.
    start, bounds, fixed, restarts
        As for `fit`. Without a start, each replicate starts from the target.
    threads, progress
        By default every core; and whether to show a progress bar on standard error.
    """
    given = {"start": start, "bounds": bounds, "fixed": fixed, "restarts": restarts}
    options = {name: value for name, value in given.items() if value is not None}
    model = truth if model is None and isinstance(truth, Fit) else model
    usual_weights: str | Weighting = "auto"
    usual_covariances: list[str | Estimator] = ["auto", "isj"]
    notes: list[str] = []
    if isinstance(model, Fit):
        scenario, notes = scenario_of(model, truth, design, noise, options)
        usual_weights, loss = model.options.weights, loss or model.options.loss
        usual_covariances.insert(0, model.options.covariance)
    elif model is None or design is None or noise is None:
        raise InputError("a study needs a truth, a model, a design and a noise, or else a fit")
    else:
        scenario = Scenario(truth, model, design, as_noise(noise), options)
    scenario = scenario if x_sigma is None else replace(scenario, x_sigma=x_sigma)
    rules = _labelled(usual_weights if weights is None else weights, "weights")
    losses = ["squares" if loss is None else loss] if isinstance(loss, str | None) else list(loss)
    weightings = {
        label if each == "squares" else f"{label}, {each}": (rule, each)
        for (label, rule), each in product(rules.items(), losses or ["squares"])
    }
    estimators = _labelled(usual_covariances if covariance is None else covariance, "covariance")
    replicates = checked_count(replicates, "replicates", MAX_REPLICATES, least=2)
    seed = checked_count(seed, "seed", 2**63 - 1, least=0)
    check_level(level)

    quantities = choose_quantities(scenario, at, target)
    trial = _Trial(
        scenario,
        quantities,
        weightings,
        estimators,
        _fit_options(scenario, quantities, inputs, from_target=start is None),
        level,
    )
    # The user's own model may not be safe to run on several threads, unless they say so.
    threads = threads if quantities.best.model.pointwise or threads is not None else 1
    tallies = trial.run(replicates, seed, thread_count(threads), progress)
    return Study(scenario, quantities, tallies, level, notes)


@dataclass(frozen=True)
class _Trial:
    scenario: Scenario
    quantities: Quantities
    weightings: dict[str, tuple[str | Weighting, str]]  # Each with its loss.
    estimators: dict[str, str | Estimator]
    options: dict[str, Any]
    level: float

    def run(
        self, replicates: int, seed: int, threads: int, progress: bool
    ) -> dict[tuple[str, str], Tally]:
        count = len(self.quantities.labels)
        tallies = {pair: Tally(count) for pair in product(self.weightings, self.estimators)}
        size = min(max(_BATCH_POINTS // self.scenario.design.n, 1), _BATCH_REPLICATES)
        firsts = range(0, replicates, size)
        with progress_bar("Simulating", "replicates", replicates, 0, progress) as advance:
            for turn in range(0, len(firsts), threads):
                # Drawing runs the user's code, so it stays on this thread.
                batches = [
                    self.scenario.draw(_stream(seed, first), min(size, replicates - first))
                    for first in firsts[turn : turn + threads]
                ]
                for outcomes in map_threads(self._measure, batches, threads):
                    with np.errstate(all="ignore"):
                        for tally, each in zip(tallies.values(), outcomes, strict=True):
                            tally.add(each)
                    advance(len(outcomes[0].jointly))
        return tallies

    def _measure(self, data: Replicates) -> list[Outcomes]:
        return [
            self._judge(fits)
            for weights, loss in self.weightings.values()
            for fits in self._fits(data, weights, loss)
        ]

    def _fits(self, data: Replicates, weights: str | Weighting, loss: str) -> Iterator[Fit]:
        """The fits under each covariance, solved once for all those that leave the weights be."""
        best, shared = self.quantities.best, None
        weighting = _resolved(weights, WEIGHTINGS)
        has_sigma, inputs = data.sigma is not None, own_inputs(best, data.inputs)
        by_group = weighting and weighting.uses_groups(has_sigma=has_sigma)
        x_sigma = data.x_sigma and {
            name: data.x_sigma[name] for name in inputs.names if name not in inputs.labels
        }
        by_group = by_group and loss == "squares" and not x_sigma
        for covariance in self.estimators.values():
            estimator = _resolved(covariance, COVARIANCES)
            clustered = estimator and estimator.uses_groups
            apart = (clustered and data.groups is not None) or isinstance(estimator, KnownSigma)
            if shared is not None and not apart:
                yield shared.with_covariance(covariance)
                continue
            fits = fit_many(
                best.model,
                inputs,
                data.y,
                data.sigma,
                weights=weights,
                covariance=covariance,
                groups=data.groups if by_group or clustered else None,
                loss=loss,
                x_sigma=x_sigma,
                threads=1,
                **self.options,
            )
            shared = shared if apart else fits
            yield fits

    def _judge(self, fits: Fit) -> Outcomes:
        quantities, parts = self.quantities, []
        jointly = np.zeros(len(fits), bool)
        if quantities.n_params:
            lower, upper = np.moveaxis(fits.conf_int(self.level), -1, 0)
            parts.append(np.array([fits.params, fits.stderr, lower, upper]))
            jointly = fits.wald_test(quantities.params).pvalue > 1 - self.level
        if quantities.at is not None:
            curve = fits.predict(own_inputs(quantities.best, quantities.at), self.level)
            parts.append(np.array([curve.value, curve.stderr, curve.lower, curve.upper]))
        value, stderr, lower, upper = np.ascontiguousarray(np.concatenate(parts, -1).mT)
        target: Floats = quantities.target[:, None]
        with np.errstate(all="ignore"):
            covered = (lower <= target) & (target <= upper)
            measures = value - target, stderr**2, upper - lower, covered
        return Outcomes(*measures, jointly, quantities.n_params, Counter(fits.status))


def _fit_options(
    scenario: Scenario, quantities: Quantities, inputs: "InputsLike | None", *, from_target: bool
) -> dict[str, Any]:
    """The options of each replicate's fit, in terms of the free parameters."""
    best = quantities.best
    inputs = scenario.design.declared if inputs is None else inputs
    return {
        "inputs": own_inputs(best, inputs) if isinstance(inputs, Inputs) else inputs,
        "start": quantities.params if from_target else best.parameters.start[0],
        "bounds": (best.parameters.lower, best.parameters.upper),
        "restarts": scenario.options.get("restarts"),
    }


def _stream(seed: int, first: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(first,)))


def _labelled(choices: Choices[Option], option: str) -> dict[str, str | Option]:
    if not isinstance(choices, Mapping):
        several = (
            [choices] if isinstance(choices, str) or not isinstance(choices, Sequence) else choices
        )
        choices = {each if isinstance(each, str) else repr(each): each for each in several}
    if not choices:
        raise InputError(f"{option} must name at least one method")
    return {str(label): choice for label, choice in choices.items()}


def _resolved(choice: str | Option, named: Mapping[str, Option]) -> Option | None:
    return named.get(choice.lower()) if isinstance(choice, str) else choice
