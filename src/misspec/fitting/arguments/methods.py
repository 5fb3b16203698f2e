"""The names of weightings, losses and covariances, and what "auto" means."""

from typing import TypeVar

import numpy as np

from misspec.covariance.classical import InverseSquaredJacobian, KnownSigma, LongCovariance
from misspec.covariance.clusters import Cluster
from misspec.covariance.default import DefaultErrors, Serial
from misspec.covariance.designed import ChosenInputs
from misspec.covariance.estimator import Estimator
from misspec.covariance.newey_west import HAC
from misspec.covariance.resampling import Bootstrap
from misspec.covariance.sandwich import IndependentRows, Sandwich
from misspec.errors import InputError, unknown_choice
from misspec.runtime.spelling import typed
from misspec.weights import losses
from misspec.weights.automatic import Automatic
from misspec.weights.correlated import InverseCovariance
from misspec.weights.fitted_value import Counts, Power, Proportional
from misspec.weights.grouped import Grouped
from misspec.weights.published import LongAdaptive, LongGrouped
from misspec.weights.reweighting import Reweighted
from misspec.weights.weighting import Equal, FitSample, InverseVariance, Weighting

Method = TypeVar("Method")
WEIGHTINGS: dict[str, Weighting] = {
    "auto": Automatic(),
    "equal": Equal(),
    "inverse-variance": InverseVariance(),
    "counts": Counts(),
    "proportional": Proportional(),
    "power": Power(),
    "adaptive": LongAdaptive(),
    "grouped": Grouped(),
    "long-grouped": LongGrouped(),
}
LOSSES: dict[str, losses.Loss | None] = {
    "squares": None,
    "robust": losses.BIWEIGHT,
    "biweight": losses.BIWEIGHT,
    "huber": losses.HUBER,
    "cauchy": losses.CAUCHY,
    "soft_l1": losses.SOFT_L1,
    "arctan": losses.ARCTAN,
}
COVARIANCES: dict[str, Estimator] = {
    "auto": DefaultErrors(),
    "independent": IndependentRows(),
    "isj": InverseSquaredJacobian(),
    "known-sigma": KnownSigma(),
    **{f"hc{kind}": Sandwich(kind) for kind in range(4)},
    "matched": ChosenInputs(gated=False),
    "plugin": LongCovariance("nu1"),
    "nu1": LongCovariance("nu1"),
    "nu2": LongCovariance("nu2"),
    "serial": Serial(),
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
    estimator = choose_estimator(covariance)
    has_sigma = sample.sigma is not None
    if weighting is WEIGHTINGS["auto"]:
        weighting = estimator.automatic_weights(has_sigma=has_sigma)
    iterated = sample.loss is not None or sample.x_sigma is not None
    if sample.covariance_matrix is not None:
        if iterated or not isinstance(weighting, Automatic | InverseVariance):
            raise InputError(
                "a covariance matrix sets the weights, so it goes with no other weights, "
                "no loss and no x_sigma"
            )
        weighting = InverseCovariance()
    elif iterated:
        weighting = Reweighted(weighting, weighting.replaces_sigma)
    grouped = weighting.uses_groups(has_sigma=has_sigma) or estimator.uses_groups
    if sample.groups is not None and not grouped:
        raise InputError(
            f"groups would go unused: ask for {typed('weights', 'grouped')} (a variance for each "
            f"group) or {typed('covariance', 'cluster')} (correlation within groups)"
        )
    return weighting, estimator


def choose_estimator(covariance: str | Estimator) -> Estimator:
    if isinstance(covariance, Estimator):
        return covariance
    return _named("covariance", covariance, COVARIANCES)


def choose_loss(loss: str) -> losses.Loss | None:
    return _named("loss", loss, LOSSES)


def _named(option: str, value: object, table: dict[str, Method]) -> Method:
    if option == "weights" and not isinstance(value, str) and np.ndim(np.asarray(value)):
        raise InputError("weights names a rule: give weights w as sigma=w**-0.5")
    if not isinstance(value, str) or value.lower() not in table:
        raise unknown_choice(option, value, table)
    return table[value.lower()]
