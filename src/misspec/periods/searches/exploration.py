"""Finding the fits that could matter: scans, a screen of their peaks, and close fits of a few."""

from dataclasses import dataclass, field, replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.fitters import Limits, Screening, fit_again, fit_closely, screen
from misspec.periods.evidence.hypothesis import Hypothesis, shows_narrow_shapes
from misspec.periods.evidence.scaled_curve import Winsorised
from misspec.periods.evidence.shape_fits import ShapeFits
from misspec.periods.grid import Frequencies, Grid, frequency_limits
from misspec.periods.scans.scan import Scan, ScanPeaks, bulk_scan, detrended_scan, dip_scan
from misspec.periods.settings import BUDGET, CALIBRATION
from misspec.periods.signals.star_shapes import FREE, sinusoid_population

# The scans that follow the first. Each is made only where the curve calls for it.
FURTHER_SCANS = (dip_scan, detrended_scan)


@dataclass
class Exploration:
    """The close fits made so far of one curve, in groups, and the first scan's peaks."""

    general: Hypothesis
    frequencies: Frequencies
    threads: int | None
    groups: list[ShapeFits] = field(default_factory=list)
    first_peaks: ScanPeaks = field(init=False)

    def run(self, learned: Hypothesis | None) -> None:
        scaled = self.general.scaled
        self.first_peaks = self.follow(self.general, bulk_scan(scaled))
        for make_scan in FURTHER_SCANS:
            if scan := make_scan(scaled):
                self.follow(self.general, scan)
        self.fit_relatives()
        if learned is not None:
            # The class knows better how to scale several bands, so they are scanned again.
            peaks = self.first_peaks if scaled.curve.n_bands == 1 else None
            self.follow(learned, bulk_scan(learned.scaled), peaks)
        if scaled.curve.n_points > BUDGET.level_above:
            self.level_noise()
            self.fit_exact_sinusoid()

    @property
    def limits(self) -> Limits:
        return frequency_limits(self.frequencies)

    @property
    def leading(self) -> ShapeFits:
        return max(self.groups, key=lambda fits: fits.log_mass.max())

    def follow(
        self, hypothesis: Hypothesis, scan: Scan, peaks: ScanPeaks | None = None
    ) -> ScanPeaks:
        """Screen a scan's peaks with every shape, and fit the likeliest pairs closely."""
        curve, is_general = hypothesis.scaled.curve, hypothesis is self.general
        width = max(len(self.frequencies) / BUDGET.usual_grid, 1) ** 0.5
        usual = BUDGET.screened_points / (curve.n_points - curve.n_bands + 1)
        count = int(width * np.clip(usual, *BUDGET.screened_limits))
        if peaks is None:
            peaks = scan.peaks(self.frequencies, BUDGET.scanned_per_screened * count, self.threads)
        # A class has many shapes that differ little, so it gets twice the effort.
        effort = 1 if is_general else 2
        height = peaks.log_evidence + hypothesis.population.log_period_density(peaks.frequency)
        frequency = peaks.frequency[np.argsort(-height)[: count * scan.breadth * effort]]
        retried = max(count * scan.breadth * effort // BUDGET.nearby_share, BUDGET.nearby_fewest)
        screening = self._screen_around(hypothesis, scan.view, frequency, retried)

        fits = BUDGET.close_fits(curve.n_points) * effort
        priority = _priority(screening.score, curve.n_points)
        if is_general:
            priority[: fits // BUDGET.free_share + 1, FREE] = priority.max() - 1
        self._fit_foremost(hypothesis, scan.view, screening, priority, fits)
        return peaks

    def fit_relatives(self) -> None:
        """Fit the halves and doubles of the best frequencies, now that those are known exactly."""
        fits, scaled, (low, high) = self.leading, self.general.scaled, self.limits
        baseline = scaled.curve.baseline
        best = fits.found.frequency[np.argsort(-fits.log_mass)[: BUDGET.relatives_among]]
        same_peak = abs(best[:, None] - best) * baseline <= CALIBRATION.same_peak
        others = best[~np.tril(same_peak, -1).any(axis=1)][1 : BUDGET.relative_peaks]
        wanted = np.append(best[0] * np.array(BUDGET.relatives), others[:, None] * [1 / 2, 2])
        wanted = wanted[(wanted >= low) & (wanted <= high)]
        if not isinstance(self.frequencies, Grid):  # A user's grid may leave some frequencies out.
            cycles_off = np.array([abs(self.frequencies - f).min() for f in wanted]) * baseline
            wanted = wanted[(wanted == best[0]) | (cycles_off < 1)]
        screening = screen(self.general, scaled.with_dips, wanted)
        # Every relative gets its best shapes and the free one, and the nearer ones get more.
        priority = _priority(screening.score, scaled.curve.n_points)
        priority -= priority.max(axis=1, keepdims=True)
        priority[:, FREE] = np.maximum(priority[:, FREE], BUDGET.relative_free_priority)
        priority -= BUDGET.relative_rank_cost * np.arange(len(wanted))[:, None]
        leader = fits.found.log_evidence.max()
        self._fit_foremost(
            self.general, scaled.with_dips, screening, priority, BUDGET.relative_fits, leader
        )

    def level_noise(self) -> None:
        """Give the leader's noise to its rivals, lest it win only by having found a better one."""
        leader = self.leading.best
        noise = leader.noise._replace(law=leader.next_law)
        for fits in list(self.groups):
            rows = np.argsort(-fits.log_mass)[: BUDGET.levelled_fits]
            rows = rows[fits.found.next_law[rows] != noise.law]
            if len(rows):
                self.groups.append(fit_again(fits, rows, noise, self.limits))

    def fit_exact_sinusoid(self) -> None:
        """On a clean curve, fit an exact sinusoid at the leader's period and at half of it.

        A binary's shape can bend into a sinusoid too, and would otherwise win or lose by chance.
        """
        leader, general = self.leading.best, self.general
        if np.median(abs(leader.innovation)) > BUDGET.clean_residual:
            return
        prior, view = general.amplitudes, general.scaled.bulk
        amplitudes = prior._replace(mean=prior.mean[:1], shared_sd=prior.shared_sd[:1])
        exact = replace(general, population=sinusoid_population(), amplitudes=amplitudes)
        tried = np.concatenate([fits.found.frequency for fits in self.groups])
        has_half = abs(tried - 2 * leader.frequency).min() * general.scaled.curve.baseline < 1
        rows = np.arange(1 + has_half)
        screening = screen(exact, view, np.clip(leader.frequency * (rows + 1), *self.limits))
        fits = fit_closely(exact, view, screening, (rows, 0 * rows), self.limits)
        noise = leader.noise._replace(law=leader.next_law)
        self.groups += [fits, fit_again(fits, np.argsort(-fits.log_mass)[:1], noise, self.limits)]

    def _screen_around(
        self, hypothesis: Hypothesis, view: Winsorised, frequency: Floats, retried: int
    ) -> Screening:
        """Screen each frequency, and the best `retried` of them a little to either side too."""
        curve, screening = hypothesis.scaled.curve, screen(hypothesis, view, frequency)
        best = np.argsort(-screening.score.max(axis=1))[:retried]
        offsets = (
            BUDGET.nearby_cycles_narrow if shows_narrow_shapes(curve) else BUDGET.nearby_cycles
        )
        cycles = np.array([0, *offsets])[:, None]
        nearby = np.clip(frequency[best] + cycles / curve.baseline, *self.limits)
        again = screen(hypothesis, view, nearby.ravel())
        offset = again.score.reshape(*nearby.shape, -1).argmax(axis=0)
        winners = offset * len(best) + np.arange(len(best))[:, None], np.arange(offset.shape[1])
        for kept, tried in zip(screening, again, strict=True):
            kept[best] = tried[winners]
        return screening

    def _fit_foremost(
        self,
        hypothesis: Hypothesis,
        view: Winsorised,
        screening: Screening,
        priority: Floats,
        count: int,
        leader: float = -np.inf,
    ) -> None:
        chosen = np.divmod(np.argsort(-priority, axis=None)[:count], priority.shape[1])
        self.groups.append(fit_closely(hypothesis, view, screening, chosen, self.limits, leader))


def _priority(score: Floats, n: int) -> Floats:
    """Each shape's rank at its peak counts against it, lest one peak take all the close fits."""
    return score * min(1, BUDGET.screen_points / n) - (-score).argsort(axis=1).argsort(axis=1)
