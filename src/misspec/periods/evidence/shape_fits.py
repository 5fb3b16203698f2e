"""Close fits of shapes to a scaled curve, as groups and one by one."""

import math

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.noise.kalman import Whitener
from misspec.noise.likeliest import FittedNoise
from misspec.noise.processes import Oscillator
from misspec.periods.evidence.background import WHITE, NoiseLaw, NoiseLevels
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.laplace import FitStarts, LaplaceFits
from misspec.periods.evidence.normal_system import add_priors
from misspec.periods.evidence.scaled_curve import ScaledCurve, Winsorised
from misspec.periods.evidence.waveform import ParameterPlaces, Waveform, design_at
from misspec.periods.grid import Limits
from misspec.periods.quick_stats import median, variance_of
from misspec.periods.settings import BUDGET, PRIORS
from misspec.periods.signals.shape import PHASES
from misspec.runtime.records import lazy, record


@record
class ShapeFits:
    """Close fits under one hypothesis, one to a row."""

    hypothesis: Hypothesis
    at: ParameterPlaces
    limits: Limits
    starts: FitStarts
    found: LaplaceFits

    def __len__(self) -> int:
        return len(self.starts.shape)

    @property
    def log_evidence(self) -> Floats:
        """For the magnitudes, given the shape and a frequency within a cycle over the baseline."""
        return self.found.log_evidence + self.hypothesis.scaled.log_jacobian

    @lazy
    def log_mass(self) -> Floats:
        return self.found.log_prior + self.log_evidence

    @lazy
    def best_row(self) -> int:
        return int(self.log_mass.argmax())

    @lazy
    def best(self) -> "ShapeFit":
        return self[self.best_row]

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
            self.limits,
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
            residual=found.residual[row].copy(),
            innovation=found.innovation[row].copy(),
            weight=found.weight[row].copy(),
            kept=found.kept[row].copy(),
            log_density=np.log(found.density[row]),
        )


@record
class ShapeFit:
    """One close fit, in the scaled curve's units. `LaplaceFits` describes the fields."""

    hypothesis: Hypothesis
    at: ParameterPlaces
    limits: Limits
    shape: int
    unit: float
    frequency: float
    theta: Floats
    noise: NoiseLevels
    next_law: int
    log_roughness: float
    stray_share: float
    log_evidence: float
    residual: Floats
    innovation: Floats
    weight: Floats
    kept: Floats
    log_density: Floats

    @property
    def scaled(self) -> ScaledCurve:
        return self.hypothesis.scaled

    @property
    def shape_name(self) -> str:
        return self.hypothesis.population.names[self.shape]

    @property
    def has_dips(self) -> bool:
        return bool(self.hypothesis.population.has_dips[self.shape])

    @property
    def offsets(self) -> Floats:
        return self.theta[: self.at.log_amplitude]

    @property
    def amplitude(self) -> float:
        """That of the shape, in the mean band, with its sign."""
        logs = self.theta[self.at.log_amplitude : self.at.phase]
        return math.copysign(np.exp(logs.sum() / len(logs)), self.unit)

    @property
    def standardised(self) -> Floats:
        """The innovations over their errors, in order of time, with strays drawn towards 0."""
        return self.innovation * np.sqrt(self.weight)

    @property
    def signal(self) -> Floats:
        """The fitted curve with its offsets. This and the like are in order of time."""
        return self.scaled.in_time_order.value - self.residual

    @lazy
    def wave(self) -> Floats:
        """The fitted curve without its offsets."""
        return self.signal - self.offsets[self.scaled.in_time_order.band]

    @property
    def lasting(self) -> float:
        """The variance of the background."""
        return self.hypothesis.background.laws[self.noise.law].share * np.exp(self.noise.log_misfit)

    @property
    def wander(self) -> NoiseLaw | None:
        """The background's law, where that is the signal's own wandering."""
        law = self.hypothesis.background.laws[self.noise.law]
        return law if isinstance(law.process, Oscillator) else None

    @property
    def is_red(self) -> bool:
        """Whether the background outweighs the white noise, so that its exact law matters."""
        return self.noise.law != WHITE and bool(self.lasting > median(self.white))

    @lazy
    def steady_variance(self) -> float:
        """Of the fitted curve at the points."""
        return variance_of(self.wave)

    @property
    def signal_variance(self) -> float:
        return self.steady_variance + (self.lasting if self.wander else 0.0)

    @lazy
    def white(self) -> Floats:
        """The rest of each point's variance."""
        share = self.hypothesis.background.laws[self.noise.law].share
        of_bars = np.exp(self.noise.log_error_scale) * self.scaled.in_time_order.variance
        return of_bars + (1 - share) * np.exp(self.noise.log_misfit)

    @lazy
    def whitener(self) -> Whitener:
        table = self.hypothesis.background.tables.transitions
        return Whitener(table, self.noise.law, self.lasting, self.white / self.kept)

    @lazy
    def solved_residual(self) -> Floats:
        return self.whitener.solve(self.residual)

    def background_curve(self, sparing: Floats | None = None) -> Floats:
        """The smoothed background, given any further signal that is not part of it."""
        if sparing is None:
            return self.residual - self.whitener.white * self.solved_residual
        rest = self.residual - sparing
        return rest - self.whitener.white * self.whitener.solve(rest)

    def background_at(self, time: Floats) -> Floats:
        law, points = self.hypothesis.background.laws[self.noise.law], self.scaled.in_time_order
        noise = FittedNoise(law.process, law.time_scale, self.lasting, self.white)
        return noise.smoothed(points.time, self.residual, self.kept, time)

    def view(self) -> Winsorised:
        """The values on which to screen other shapes and frequencies for this signal."""
        return self.scaled.with_dips if self.noise.law == WHITE else self.without_background()

    def without_background(self, sparing: Floats | None = None) -> Winsorised:
        """A view of the signal alone, in which strays count for little."""
        value = self.scaled.in_time_order.value - self.background_curve(sparing)
        misfit = BUDGET.screen_misfit * median(self.white)
        variance = self.white + misfit + (1 - self.kept) * self.innovation**2
        value, variance = map(self.scaled.by_band, (value, variance))
        return Winsorised(value, variance, misfit, self.scaled.with_dips.trusted, self.noise)

    def design(self, time: Floats, band: Ints) -> Floats:
        """The derivatives, then the curve, at times counted like the scaled curve's."""
        tables, band = self.hypothesis.population.tables, self.scaled.fitted_band(band)
        return design_at(time, band, tables, self.at, self._waveform)

    def magnitudes(self, time: Floats, band: Ints) -> Floats:
        return self.scaled.centre[band] + self.scaled.scale[band] * self.design(time, band)[-1]

    def cycle(self) -> Floats:
        """The magnitudes over a cycle that starts at the first time: (bands, PHASES)."""
        curve, bands = self.scaled.curve, range(len(self.scaled.scale))
        time = curve.time.min() + np.arange(PHASES) / PHASES / self.frequency
        return np.array([self.magnitudes(time, np.full(PHASES, b)) for b in bands])

    def prior_precision(self) -> Floats:
        upper, prior = np.zeros((self.at.size + 1,) * 2), self.hypothesis.amplitudes
        add_priors(upper, self.at, self._waveform, prior, self.log_roughness)
        matrix = upper + upper.T
        matrix.flat[:: len(upper) + 1] = upper.diagonal()
        return matrix[:-1, :-1]

    @property
    def _waveform(self) -> Waveform:
        baseline = self.scaled.curve.baseline
        return Waveform(self.shape, self.frequency, baseline, self.unit, self.theta)
