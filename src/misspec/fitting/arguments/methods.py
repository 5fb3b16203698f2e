"""The names of weightings and covariances, and what "auto" means."""

from typing import TypeVar

import numpy as np

from misspec.covariance.classical import InverseSquaredJacobian, KnownSigma, LongCovariance
from misspec.covariance.dependent import HAC, Cluster
from misspec.covariance.designed import ChosenInputs
from misspec.covariance.estimator import Estimator
from misspec.covariance.resampling import Bootstrap
from misspec.covariance.sandwich import RandomInputs, Sandwich
from misspec.errors import InputError, unknown_choice
from misspec.weights.automatic import Automatic
from misspec.weights.grouped import Grouped
from misspec.weights.published import LongAdaptive, LongGrouped
from misspec.weights.weighting import Design, Equal, FitSample, InverseVariance, Weighting

Method = TypeVar("Method")
WEIGHTINGS: dict[str, Weighting] = {
    "auto": Automatic(),
    "equal": Equal(),
    "inverse-variance": InverseVariance(),
    "adaptive": LongAdaptive(),
    "grouped": Grouped(),
    "long-grouped": LongGrouped(),
}
COVARIANCES: dict[str, Estimator] = {
    "auto": RandomInputs(),
    "isj": InverseSquaredJacobian(),
    "known-sigma": KnownSigma(),
    **{f"hc{kind}": Sandwich(kind) for kind in range(4)},
    "matched": ChosenInputs(gated=False),
    "plugin": LongCovariance("nu1"),
    "nu1": LongCovariance("nu1"),
    "nu2": LongCovariance("nu2"),
    "cluster": Cluster(),
    "hac": HAC(),
    "bootstrap": Bootstrap(),
}


def choose_methods(
    weights: str | Weighting, covariance: str | Estimator, sample: FitSample
) -> tuple[Weighting, Estimator]:
    weighting = (
        weights if isinstance(weights, Weighting) else _named("weights", weights, WEIGHTINGS)
    )
    estimator = choose_estimator(covariance, sample.design)
    has_sigma = sample.sigma is not None
    if weighting is WEIGHTINGS["auto"]:
        weighting = estimator.automatic_weights(has_sigma=has_sigma)
    grouped = weighting.uses_groups(has_sigma=has_sigma) or estimator.uses_groups
    if sample.groups is not None and not grouped:
        raise InputError(
            "groups would go unused: ask for weights='grouped' (a variance for each group) "
            "or covariance='cluster' (correlation within groups)"
        )
    return weighting, estimator


def choose_estimator(covariance: str | Estimator, design: Design) -> Estimator:
    if not isinstance(covariance, Estimator):
        covariance = _named("covariance", covariance, COVARIANCES)
    return covariance.for_design(design)


def _named(option: str, value: object, table: dict[str, Method]) -> Method:
    if option == "weights" and np.ndim(np.asarray(value)):
        raise InputError("weights names a rule: give weights w as sigma=w**-0.5")
    if not isinstance(value, str) or value.lower() not in table:
        raise unknown_choice(option, value, table)
    return table[value.lower()]
