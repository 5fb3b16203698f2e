"""Close fits of shapes to a scaled curve, as groups and one by one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.laplace import FitStarts, LaplaceFits
from misspec.periods.evidence.likelihood import NoiseLevels
from misspec.periods.evidence.scaled_curve import ScaledCurve
from misspec.periods.evidence.waveform import (
    ParameterPlaces,
    Waveform,
    linearise,
    waveform_scratch,
)
from misspec.periods.settings import PRIORS
from misspec.periods.signals.shape import PHASES


@dataclass(frozen=True)
class ShapeFits:
    """Close fits under one hypothesis, one to a row."""

    hypothesis: Hypothesis
    at: ParameterPlaces
    starts: FitStarts
    found: LaplaceFits

    def __len__(self) -> int:
        return len(self.starts.shape)

    @property
    def log_evidence(self) -> Floats:
        """For the magnitudes, given the shape and a frequency within a cycle over the baseline."""
        return self.found.log_evidence + self.hypothesis.scaled.log_jacobian

    @cached_property
    def log_prior(self) -> Floats:
        """The log prior probability of each fit's shape, sign, depth and peak."""
        hypothesis, rows = self.hypothesis, np.arange(len(self))
        density = hypothesis.population.log_density(self.found.frequency)[rows, self.starts.shape]
        log_prior = density + hypothesis.log_side(self.starts.amplitude) + self._log_depth_prior()
        return log_prior - np.log(hypothesis.scaled.curve.baseline)

    def _log_depth_prior(self) -> Floats:
        """Against fits that hide an eclipse far deeper than anything seen in a gap of the fold."""
        seen = np.ptp(self.hypothesis.scaled.curve.value)
        amplitude = self.found.theta[:, self.at.log_amplitude : self.at.phase].mean(axis=1)
        depth = amplitude + np.log(self.hypothesis.population.depth[self.starts.shape] / seen)
        return -0.5 * (np.maximum(depth - PRIORS.log_deepest, 0) / PRIORS.log_deepest_sd) ** 2

    @cached_property
    def log_mass(self) -> Floats:
        return self.log_prior + self.log_evidence

    @property
    def best(self) -> "ShapeFit":
        return self[int(np.argmax(self.log_mass))]

    def log_colour_odds(self) -> Floats:
        """How much likelier each fit's colours are under the hypothesis than for any star."""
        scaled, colours = self.hypothesis.scaled, self.hypothesis.colours
        if colours is None:
            return np.zeros(len(self))
        own = colours.bands
        contrasts = np.linalg.qr(np.ones((len(own), 1)), mode="complete")[0][:, 1:]
        magnitudes = scaled.centre[own] + scaled.scale[own] * self.found.theta[:, own]
        gap = (magnitudes - colours.mean) @ contrasts
        measured = (self.found.offset_cov * np.outer(scaled.scale, scaled.scale))[:, own][:, :, own]
        cov = contrasts.T @ (measured + colours.cov) @ contrasts
        distance = (gap * np.linalg.solve(cov, gap[..., None])[..., 0]).sum(axis=1)
        log_odds = -0.5 * (distance + np.linalg.slogdet(cov / PRIORS.any_colour**2)[1])
        return np.logaddexp(
            log_odds + np.log1p(-PRIORS.moved_colours), np.log(PRIORS.moved_colours)
        )

    def __getitem__(self, row: int) -> "ShapeFit":
        found = self.found
        return ShapeFit(
            self.hypothesis,
            self.at,
            shape=int(self.starts.shape[row]),
            unit=float(self.starts.amplitude[row]),
            frequency=float(found.frequency[row]),
            theta=found.theta[row].copy(),
            noise=NoiseLevels(
                int(found.law[row]), found.log_error_scale[row], found.log_misfit[row]
            ),
            next_law=int(found.next_law[row]),
            log_roughness=float(found.log_roughness[row]),
            stray_share=float(found.stray_share[row]),
            log_evidence=float(found.log_evidence[row]),
            drift_variance=float(found.drift_variance[row]),
            freedom=float(found.freedom[row]),
            innovation=found.innovation[row].copy(),
            weight=found.weight[row].copy(),
        )


@dataclass(frozen=True)
class ShapeFit:
    """One close fit, in the scaled curve's units. `LaplaceFits` describes the fields."""

    hypothesis: Hypothesis
    at: ParameterPlaces
    shape: int
    unit: float
    frequency: float
    theta: Floats
    noise: NoiseLevels
    next_law: int
    log_roughness: float
    stray_share: float
    log_evidence: float
    drift_variance: float
    freedom: float
    innovation: Floats
    weight: Floats

    @property
    def scaled(self) -> ScaledCurve:
        return self.hypothesis.scaled

    @property
    def shape_name(self) -> str:
        return self.hypothesis.population.names[self.shape]

    @property
    def standardised(self) -> Floats:
        """The innovations over their errors, in order of time, with strays drawn towards 0."""
        return self.innovation * np.sqrt(self.weight)

    def design(self, time: Floats, band: Ints) -> Floats:
        """The derivatives, then the curve, at times counted like the scaled curve's."""
        curve, design = self.scaled.curve, np.empty((self.at.size + 1, len(time)))
        wave = Waveform(self.shape, self.frequency, curve.baseline, self.unit, self.theta)
        scratch = waveform_scratch(len(time), curve.n_bands)
        linearise(time, band, self.hypothesis.population.tables, self.at, wave, design, scratch)
        return design

    def cycle(self) -> Floats:
        """The magnitudes over a cycle that starts at the first time: (bands, PHASES)."""
        scaled = self.scaled
        time = scaled.curve.time.min() + np.arange(PHASES) / PHASES / self.frequency
        curves = [self.design(time, np.full(PHASES, b))[-1] for b in range(len(scaled.scale))]
        return scaled.centre[:, None] + scaled.scale[:, None] * np.array(curves)
