"""Finding the fits that could matter: scans, a screen of their peaks, and close fits of a few."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.adaptation import adapt_noise, fit_background
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.fitters import Screening, fit_again, fit_closely, refit, screen
from misspec.periods.evidence.hypothesis import Hypothesis, shows_narrow_shapes
from misspec.periods.evidence.scaled_curve import Winsorised
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.grid import Frequencies, Grid, Limits, frequency_limits
from misspec.periods.inference.cycles import points_a_swing
from misspec.periods.sampling import steady_step
from misspec.periods.scans.beneath import BeneathScan
from misspec.periods.scans.scan import Scan, ScanPeaks, ScanProposal, bulk_scan, dip_scan
from misspec.periods.searches.wandering import fit_fundamental, fit_wandering
from misspec.periods.settings import BUDGET, CALIBRATION
from misspec.periods.signals.star_shapes import FREE, sinusoid_population


class Exploration:
    """The close fits of one curve, in groups, beside its fit without a signal."""

    def __init__(self, general: Hypothesis, frequencies: Frequencies, threads: int) -> None:
        self.general, self.null = fit_background(general)
        self.frequencies, self.threads = frequencies, threads
        self.groups: list[ShapeFits] = []
        self.transients: list[ShapeFits] = []
        self.fundamental: ShapeFit | None = None

    def run(self, learned: Hypothesis | None, strongest: float | None = None) -> None:
        """Given the frequency of the `strongest` signal, weaker ones are not sought beneath it."""
        scaled = self.general.scaled
        self.first = self.follow(self.general, bulk_scan(scaled))
        if dips := dip_scan(scaled):
            self.follow(self.general, dips)
        # Where most values are one and the same, a background is only the noise running to zero.
        if self.null.noise.law != WHITE and np.median(abs(scaled.curve.value)) > 0:
            leader = self.leading.best
            gain = leader.log_evidence - self.null.log_evidence
            if gain < BUDGET.lost or leader.lasting > leader.steady_variance:
                self.follow(self.general, BeneathScan(self.null, strongest))
            if (
                gain < BUDGET.beyond_transients
                or points_a_swing(leader) > CALIBRATION.smooth_points
            ):
                self.fit_transients()
        self.adapt_background()
        self.fit_relatives()
        if learned is not None:
            # The class knows better how to scale several bands, so they are scanned again.
            same = self.first if scaled.curve.n_bands == 1 else None
            learned = replace(learned, background=self.general.background)
            self.follow(learned, bulk_scan(learned.scaled), same and same.peaks)
        self.level_null()
        if scaled.curve.n_points > BUDGET.level_above:
            self.level_noise()
            self.fit_exact_sinusoid()
            leader = self.leading.best
            self.groups += fit_wandering(self.general, self.null, leader, self.scanned[0])
            self.fundamental = fit_fundamental(self.general, self.null, self.leading.best)

    @property
    def limits(self) -> Limits:
        return frequency_limits(self.frequencies)

    @property
    def scanned(self) -> Floats:
        return self.first.peaks.frequency

    @property
    def leading(self) -> ShapeFits:
        return max(self.groups, key=lambda fits: fits.log_mass.max())

    def follow(
        self, hypothesis: Hypothesis, scan: Scan, known: ScanPeaks | None = None
    ) -> ScanProposal:
        """Screen a scan's peaks with every shape, and fit the likeliest pairs closely."""
        curve = hypothesis.scaled.curve
        width = max(len(self.frequencies) / BUDGET.usual_grid, 1) ** 0.5
        usual = BUDGET.screened_points / (curve.n_points - curve.n_bands + 1)
        count = int(width * np.clip(usual, *BUDGET.screened_limits))
        if known is None:
            wanted = BUDGET.scanned_per_screened * count
            proposals = scan.propose(self.frequencies, wanted, self.threads)
        else:
            proposals = [ScanProposal(hypothesis.scaled.bulk, known)]
        # A class has many shapes that differ little, so it gets twice the effort.
        effort = 1 + hypothesis.is_learned
        count *= scan.breadth * effort
        for view, peaks in proposals:
            height = peaks.log_evidence + hypothesis.population.log_period_density(peaks.frequency)
            frequency = peaks.frequency[np.argsort(-height)[:count]]
            retried = max(count // BUDGET.nearby_share, BUDGET.nearby_fewest)
            screening = self._screen_around(hypothesis, view, frequency, retried)
            fits = BUDGET.close_fits(curve.n_points) * effort
            if view.noise is not None:
                fits = min(fits, BUDGET.fits_a_peak * len(frequency))
            priority = _priority(screening.score, curve.n_points)
            if not hypothesis.is_learned:
                priority[: fits // BUDGET.free_share + 1, FREE] = priority.max() - 1
            self.groups.append(
                _fit_foremost(hypothesis, view, screening, priority, fits, self.limits)
            )
        return proposals[0]

    def fit_transients(self) -> None:
        """Fit the shapes at periods too long to repeat, whatever range is being searched."""
        scaled = self.general.scaled
        frequency = np.geomspace(*BUDGET.transient_cycles) / scaled.curve.baseline
        screening = screen(self.general, scaled.bulk, frequency)
        priority = _priority(screening.score, scaled.curve.n_points)
        limits = frequency_limits(frequency)
        count, leader = BUDGET.transient_fits, self.leading.best.log_evidence
        self.transients.append(
            _fit_foremost(self.general, scaled.bulk, screening, priority, count, limits, leader)
        )

    def adapt_background(self) -> None:
        """The laws that suit the data alone may not suit what the leader leaves of them."""
        if adapted := adapt_noise(self.leading.best):
            self.general = adapted.hypothesis
            self.groups.append(adapted)

    def fit_relatives(self) -> None:
        """Fit the halves and doubles of the best frequencies, now that those are known exactly."""
        fits, scaled, (low, high) = self.leading, self.general.scaled, self.limits
        baseline = scaled.curve.baseline
        best = fits.found.frequency[np.argsort(-fits.log_mass)[: BUDGET.relatives_among]]
        same_peak = abs(best[:, None] - best) * baseline <= CALIBRATION.same_peak
        others = best[~np.tril(same_peak, -1).any(axis=1)][1 : BUDGET.relative_peaks]
        wanted = np.append(best[0] * np.array(BUDGET.relatives), others[:, None] * [1 / 2, 2])
        if step := steady_step(np.diff(np.unique(scaled.curve.time))):
            # A steady cadence makes so many aliases that the lowest may have been passed over.
            wanted = np.append(wanted, abs(best[0] - np.rint(best[0] * step) / step))
        wanted = wanted[(wanted >= low) & (wanted <= high)]
        if not isinstance(self.frequencies, Grid):  # A user's grid may leave some frequencies out.
            cycles_off = np.array([abs(self.frequencies - f).min() for f in wanted]) * baseline
            wanted = wanted[(wanted == best[0]) | (cycles_off < 1)]
        view = fits.best.view()
        screening = screen(self.general, view, wanted)
        priority = _even_priority(screening, scaled.curve.n_points)
        priority -= BUDGET.relative_rank_cost * np.arange(len(wanted))[:, None]
        count, leader = BUDGET.relative_fits, fits.found.log_evidence.max()
        self.groups.append(
            _fit_foremost(self.general, view, screening, priority, count, self.limits, leader)
        )

    def level_null(self) -> None:
        """A few steps may not have brought the null to a noise as good as the leader's."""
        leader = self.leading.best
        if leader.noise.law != WHITE or leader.scaled.curve.n_points > BUDGET.level_above:
            flat = refit(self.null, self.general.background, [leader.noise])[0]
            self.null = max(self.null, flat, key=lambda fit: fit.log_evidence)

    def level_noise(self) -> None:
        """Give the leader's noise to its rivals, lest it win by a better noise alone."""
        leader = self.leading.best
        noise = leader.noise._replace(law=leader.next_law)
        for fits in list(self.groups):
            rows = np.argsort(-fits.log_mass)[: BUDGET.levelled_fits]
            rows = rows[fits.found.next_law[rows] != noise.law]
            if len(rows):
                self.groups.append(
                    fit_again(fits, rows, self.general.background, noise, self.limits)
                )

    def fit_exact_sinusoid(self) -> None:
        """On a clean curve, fit an exact sinusoid at the leader's period and at half of it.

        A binary's shape can bend into a sinusoid too, and would otherwise win or lose by chance.
        """
        leader, general = self.leading.best, self.general
        if np.median(abs(leader.innovation)) > BUDGET.clean_residual:
            return
        view = general.scaled.bulk if leader.noise.law == WHITE else leader.without_background()
        exact = general.with_population(sinusoid_population())
        tried = np.concatenate([fits.found.frequency for fits in self.groups])
        has_half = abs(tried - 2 * leader.frequency).min() * general.scaled.curve.baseline < 1
        rows = np.arange(1 + has_half)
        screening = screen(exact, view, np.clip(leader.frequency * (rows + 1), *self.limits))
        fits = fit_closely(exact, view, screening, (rows, 0 * rows), self.limits)
        noise = leader.noise._replace(law=leader.next_law)
        self.groups += [
            fits,
            fit_again(fits, np.argsort(-fits.log_mass)[:1], general.background, noise, self.limits),
        ]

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
    hypothesis: Hypothesis,
    view: Winsorised,
    screening: Screening,
    priority: Floats,
    count: int,
    limits: Limits,
    leader: float = -np.inf,
) -> ShapeFits:
    chosen = np.divmod(np.argsort(-priority, axis=None)[:count], priority.shape[1])
    return fit_closely(hypothesis, view, screening, chosen, limits, leader)


def _priority(score: Floats, n: int) -> Floats:
    """Each shape's rank at its peak counts against it, lest one peak take all the close fits."""
    return score * min(1, BUDGET.screen_points / n) - (-score).argsort(axis=1).argsort(axis=1)


def _even_priority(screening: Screening, n: int) -> Floats:
    """Every frequency gets its best shapes, and then the free one."""
    priority = _priority(screening.score, n)
    priority -= priority.max(axis=1, keepdims=True)
    priority[:, FREE] = np.maximum(priority[:, FREE], BUDGET.relative_free_priority)
    return priority
