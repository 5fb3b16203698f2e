"""The experiment behind a fit: its model, inputs and methods, and a noise like its residuals."""

from dataclasses import replace
from typing import Any

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.covariance.clusters import Cluster
from misspec.covariance.newey_west import HAC
from misspec.covariance.roughness import is_rough
from misspec.covariance.sequence import likely_sequence
from misspec.errors import InputError
from misspec.fitting.api import fit
from misspec.fitting.fit_result import Fit
from misspec.models.expression import expression_model
from misspec.models.inputs import Inputs
from misspec.studies.designs import Design, DesignPoints, Fixed, Jittered, Resampled
from misspec.studies.scenario import NoiseLike, Scenario, Truth, as_noise, free_params
from misspec.studies.simulated_noise import Noise
from misspec.studies.smoothing import smooth
from misspec.weights.automatic import LEVEL
from misspec.weights.dependence import sigma_trend
from misspec.weights.sharing import distinct_rows
from misspec.weights.weighting import group_totals

# Fewer residuals than this say too little about the shape of the noise, so it is taken as normal.
_FEWEST_TO_RESAMPLE = 30
# A smoothed sigma stays above this share of its mean.
_LEAST_SCATTER = 0.1


def scenario_of(
    fitted: Fit,
    truth: Truth,
    design: Design | None,
    noise: NoiseLike | None,
    options: dict[str, Any],
) -> tuple[Scenario, list[str]]:
    """The scenario, with whatever is given in place of the fit's own, and notes."""
    if fitted.is_batch:
        raise InputError("a study starts from one fit: pick it from the batch, as fits[0]")
    if fitted.is_complex:
        raise InputError("a study takes a real response")
    if not np.isfinite(fitted.params).all() or fitted.dof < 1:
        raise InputError("a study needs a fit that has an estimate and a residual to spare")
    if design is not None and noise is None:
        raise InputError("the fit's noise belongs to its own rows: give a noise with the design")
    sample, kept = fitted.blocks[0].sample, np.isfinite(fitted.residuals)
    if sample.problems.inputs.layout == "foreign":
        raise InputError("a study needs an x with one value for each row")
    inputs = _some_rows(sample.problems.inputs, kept)
    bounds = fitted.parameters.lower, fitted.parameters.upper
    options = {"start": free_params(fitted), "bounds": bounds} | options
    x_sigma = None
    if sample.x_sigma is not None:
        x_sigma = dict(zip(inputs.names, sample.x_sigma[:, 0, kept], strict=True))
        x_sigma = {name: values for name, values in x_sigma.items() if values.any()}
    scenario = Scenario(
        truth,
        fitted.model,
        design or _design(fitted, inputs, kept),
        options=options,
        x_sigma=x_sigma,
    )
    if (names := scenario.design.draw(np.random.default_rng(0), 1).inputs.names) != inputs.names:
        raise InputError(f"the design has the inputs {names}, but the fit has {inputs.names}")
    reported = None if fitted.sigma is None else fitted.sigma[kept]
    # A few very precise rows would otherwise decide everything.
    scale = np.ones(kept.sum()) if reported is None else reported + np.quantile(reported, 0.2)
    notes, dof = [], float(fitted.dof)
    if truth is fitted and _shows_misfit(fitted):
        misfit = smooth(inputs.columns[:, 0], fitted.residuals[kept], 1 / scale)
        scenario, dof = replace(scenario, misfit=misfit), max(dof - len(misfit.heights), dof / 2)
        notes.append("The truth is the fitted curve plus the smoothed pattern of its residuals.")
    elif truth is fitted:
        notes.append("The truth is the fitted curve, so the model is right by construction.")
    if noise is None:
        gap = fitted.y[kept] - scenario.mean(DesignPoints(inputs))[0]
        residuals = min(fitted.residuals[kept], gap, key=lambda each: np.var(each / scale))
        residuals = residuals * np.sqrt((len(gap) - 1) / dof)
        noise = _modelled_noise(fitted, kept) or _noise(fitted, residuals, reported, inputs, kept)
        noise = _with_dependence(noise, fitted, residuals, inputs)
        if isinstance(scenario.design, Resampled) and not _follows_inputs(noise, fitted, kept):
            # By chance the two are related in any one sample, which would read as bias.
            scenario = replace(scenario, design=Resampled(inputs, linked=False))
        linked = noise.shared or np.any(noise.correlation)
        ties = "with their correlation" if linked else "and independent from row to row"
        notes.append(f"The noise is modelled on the residuals, {ties}.")
    return replace(scenario, noise=as_noise(noise)), notes


def _some_rows(inputs: Inputs, kept: Bools) -> Inputs:
    return replace(inputs, columns=inputs.columns[..., kept])


def _design(fitted: Fit, inputs: Inputs, kept: Bools) -> Design:
    setpoints = fitted.blocks[0].sample.setpoints
    if setpoints is None:
        # Noise that links the rows belongs to their own layout.
        linked = fitted.blocks[0].sample.covariance_matrix is not None or _has_memory(fitted)
        return Resampled(inputs) if fitted.inputs == "random" and not linked else Fixed(inputs)
    setpoints = _some_rows(setpoints, kept)
    return Jittered(setpoints, np.sqrt(np.mean((inputs.columns - setpoints.columns) ** 2, (1, 2))))


def _noise(
    fitted: Fit, residuals: Floats, reported: Floats | None, inputs: Inputs, kept: Bools
) -> Noise:
    if isinstance(fitted.blocks[0].estimator, Cluster | HAC):
        raise InputError(
            "this fit allows for correlated noise, which its residuals do not pin down: give "
            "noise=Noise(sigma, law=draw), where draw(rng, shape) makes such noise"
        )
    if not residuals.any():
        raise InputError("the fit is exact, so it says nothing of the noise: give a noise")
    codes = fitted.blocks[0].sample.groups
    groups = None if codes is None else codes[:, kept]
    if reported is not None:
        check = fitted.diagnose()["sigma_misreported"]
        sigma = _with_excess(
            residuals, inputs, reported * (check.statistic if check.flagged else 1.0)
        )
    elif groups is not None:
        totals, sizes = (group_totals(np.abs(residuals[None]) ** k, groups)[0] for k in (2, 0))
        sigma = np.sqrt(np.where((sizes > 2) & (totals > 0), totals / sizes, residuals.var()))
    elif fitted.set_aside.any():
        sigma = np.full(len(residuals), residuals.std())
    else:
        sigma = _smooth_scatter(residuals, inputs)
    shapes = (residuals / sigma - np.mean(residuals / sigma)) / np.std(residuals / sigma)
    law = "normal" if len(shapes) < _FEWEST_TO_RESAMPLE else lambda rng, n: rng.choice(shapes, n)
    return Noise(sigma, law, reported=reported, groups=None if groups is None else groups[0])


def _has_memory(fitted: Fit) -> bool:
    block = fitted.blocks[0]
    with np.errstate(all="ignore"):
        return fitted.covariance == "serial" and bool(
            is_rough(likely_sequence(block.fitted), block.local.residuals, block.local.roots)[0]
        )


def _shows_misfit(fitted: Fit) -> bool:
    explained = fitted.covariance == "replicates" or _has_memory(fitted)
    return bool(fitted.diagnose()["lack_of_fit"].flagged) and not explained


def _modelled_noise(fitted: Fit, kept: Bools) -> Noise | None:
    """The noise, where the fit had a model of it that its residuals alone would not give."""
    block = fitted.blocks[0]
    sample, weighted = block.sample, block.weighted
    told = fitted.options.weights not in ("counts", "proportional", "power")
    if (matrix := sample.covariance_matrix) is not None:
        sigma = np.sqrt(np.diagonal(matrix)[kept])
        correlation = np.clip(matrix[np.ix_(kept, kept)] / np.outer(sigma, sigma), -1, 1)
        return Noise(sigma, reported=True, correlation=correlation)
    if sample.x_sigma is not None and weighted.noise_variance is not None:
        sigma = np.sqrt(weighted.noise_variance[0, kept])
        return Noise(sigma, reported=told and sample.sigma is not None)
    if weighted.law and weighted.law.linear > 0 and (fitted.fitted[kept] > 0).all():
        dispersion = weighted.law.linear.item() * float(fitted.chi2 / fitted.dof)
        return Noise(np.sqrt(dispersion), "poisson", reported=told) if not sample.loss else None
    return None


def _with_dependence(noise: Noise, fitted: Fit, residuals: Floats, inputs: Inputs) -> Noise:
    """The noise with the memory or the shared error that the fit's errors allowed for."""
    if noise.law == "poisson" or np.ndim(noise.correlation):
        return noise
    scaled = residuals / np.asarray(noise.sigma)
    if _has_memory(fitted):
        ordered = scaled[inputs.columns[0, 0].argsort(kind="stable")]
        return replace(noise, correlation=ordered[1:] @ ordered[:-1] / (ordered @ ordered))
    if fitted.covariance in ("cluster", "replicates"):
        sets = distinct_rows(inputs.columns) if noise.groups is None else np.array([noise.groups])
        others = group_totals(scaled[None], sets)[0] - scaled
        pairs = np.sum(group_totals(np.ones(sets.shape), sets) - 1)
        share = scaled @ others / max(pairs, 1) / np.mean(scaled**2)
        return replace(noise, shared=float(np.clip(share, 0, 1)))
    return noise


def _follows_inputs(noise: Noise, fitted: Fit, kept: Bools) -> bool:
    if noise.law == "poisson" or (noise.reported is None and noise.groups is None):
        return True
    sigma = np.ones((1, len(kept)))
    sigma[:, kept] = np.asarray(noise.sigma)
    return bool(sigma_trend(sigma, fitted.blocks[0].sample.problems)[2] < LEVEL)


def _with_excess(residuals: Floats, inputs: Inputs, sigma: Floats) -> Floats:
    """Sigma, widened by whatever scatter it leaves unexplained."""
    constant = expression_model("level", inputs.names, ("level",))
    level = fit(constant, inputs, residuals, sigma, covariance="isj")
    whole = level.predict(interval="observation", sigma=sigma).stderr
    return np.sqrt(whole**2 - level.stderr**2)


def _smooth_scatter(residuals: Floats, inputs: Inputs) -> Floats:
    columns, sizes = inputs.columns[:, 0], np.abs(residuals)
    trend = smooth(columns, sizes - sizes.mean(), np.ones(len(sizes)))(columns)
    profile = np.maximum(sizes.mean() + trend, _LEAST_SCATTER * sizes.mean())
    return profile * np.linalg.norm(residuals) / np.linalg.norm(profile)
