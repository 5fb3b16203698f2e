"""Finding the fits that could matter: scans, a screen of their peaks, and close fits of a few."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.adaptation import (
    adapt_noise,
    adapted_null,
    beneath_background,
    gain_of_memory,
)
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.fitters import (
    fit_again,
    fit_closely,
    fit_constant,
    fit_every_shape,
    refit,
    screen,
)
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.grid import Frequencies, frequency_limits
from misspec.periods.inference.cycles import points_a_swing
from misspec.periods.quick_stats import median
from misspec.periods.scans.beneath import BeneathScan
from misspec.periods.scans.scan import Scan, ScanProposal, bulk_scan, dip_scan
from misspec.periods.searches.priorities import (
    fit_foremost,
    priority_of,
    screen_around,
    within_reach,
)
from misspec.periods.searches.relatives import fit_relatives
from misspec.periods.searches.wandering import fit_fundamental, fit_wandering
from misspec.periods.settings import BUDGET, CALIBRATION, FollowedMargins
from misspec.periods.signals.star_shapes import FREE, sinusoid_population


class Exploration:
    """The close fits of one curve, in groups, beside its fit without a signal."""

    def __init__(self, general: Hypothesis, frequencies: Frequencies, threads: int) -> None:
        self.frequencies, self.threads, curve = frequencies, threads, general.scaled.curve
        self.limits = frequency_limits(frequencies)
        width = max(len(frequencies) / BUDGET.usual_grid, 1) ** 0.5
        self.screened = int(width * BUDGET.screened(curve.n_points - curve.n_bands))
        null, n = fit_constant(general), curve.n_points
        # Only a smooth curve leaves a background much to gain from being fitted with care.
        of_memory = gain_of_memory(null)
        is_rough = of_memory < BUDGET.rough_gain * n
        null = null if is_rough else adapted_null(null)
        is_white, self.is_plain = null.noise.law == WHITE, False
        if is_white or is_rough:
            [self.first] = self.propose(bulk_scan(general.scaled, BUDGET.rough_share))
            lead = self.first.peaks.log_evidence[0] - of_memory
            self.is_plain = is_rough and lead > BUDGET.plain_lead(n)
        self.null = adapted_null(null) if is_rough and not self.is_plain else null
        # Scans and screens take no account of a background, so under one they rule nothing out.
        prunes = is_white or self.is_plain
        if not prunes:
            [self.first] = self.propose(bulk_scan(general.scaled))
        self.reach = BUDGET.reach(n) if prunes else FollowedMargins()
        self.general = beneath_background(general, self.null)
        self.groups: list[ShapeFits] = []
        self.transients: list[ShapeFits] = []
        self.fundamental: ShapeFit | None = None

    def run(self, learned: Hypothesis | None, strongest: float | None = None) -> None:
        """Given the frequency of the `strongest` signal, weaker ones are not sought beneath it."""
        scaled = self.general.scaled
        self.follow(self.general, self.first)
        if dips := dip_scan(scaled):
            self.follow(self.general, *self.propose(dips), breadth=dips.breadth)
        if strongest is not None:
            self.fit_strongest(strongest)
        # Where most values are one and the same, a background is only the noise running to zero.
        if self.null.noise.law != WHITE and median(abs(scaled.curve.value)) > 0:
            leader = self.leading.best
            gain = leader.log_evidence - self.null.log_evidence
            if gain < BUDGET.lost or leader.lasting > leader.steady_variance:
                self.follow(self.general, *self.propose(BeneathScan(self.null, strongest)))
            if (
                gain < BUDGET.beyond_transients
                or points_a_swing(leader) > CALIBRATION.smooth_points
            ):
                self.fit_transients()
        self.adapt_background()
        fits = self.leading
        done_on = self.first.view if self.is_plain and fits is self.groups[0] else None
        self.groups += fit_relatives(
            self.general, fits, self.frequencies, self.reach.screen, done_on
        )
        if learned is not None:
            learned = replace(learned, background=self.general.background)
            if scaled.curve.n_bands == 1:
                self.follow(learned, self.first._replace(view=learned.scaled.bulk))
            else:  # The class knows better how to scale several bands.
                self.follow(learned, *self.propose(bulk_scan(learned.scaled)))
        if not self.is_plain:
            self.level_null()
        if scaled.curve.n_points > BUDGET.level_above:
            self.level_noise()
            self.fit_exact_sinusoid()
            leader = self.leading.best
            self.groups += fit_wandering(self.general, self.null, leader, self.scanned[0])
            self.fundamental = fit_fundamental(self.general, self.null, self.leading.best)

    @property
    def scanned(self) -> Floats:
        return self.first.peaks.frequency

    @property
    def leading(self) -> ShapeFits:
        return max(self.groups, key=lambda fits: fits.log_mass[fits.best_row])

    def propose(self, scan: Scan) -> list[ScanProposal]:
        count = BUDGET.scanned_per_screened * self.screened
        return scan.propose(self.frequencies, count, self.threads)

    def follow(self, hypothesis: Hypothesis, *proposals: ScanProposal, breadth: int = 1) -> None:
        """Screen a scan's peaks with every shape, and fit the likeliest pairs closely."""
        n = hypothesis.scaled.curve.n_points
        # A class has many shapes that differ little, so it gets twice the effort.
        effort = 1 + hypothesis.is_learned
        count = self.screened * breadth * effort
        for view, peaks in proposals:
            height = peaks.log_evidence + hypothesis.population.log_period_density(peaks.frequency)
            order = (-height).argsort()[:count]
            behind = height[order[0]] - height[order]
            followed = max(behind.searchsorted(self.reach.scan), BUDGET.screened_fewest)
            frequency = peaks.frequency[order[:followed]]
            retried = max(count // BUDGET.nearby_share, BUDGET.nearby_fewest)
            screening = screen_around(hypothesis, view, frequency, retried, self.limits)
            fits = BUDGET.close_fits(n) * effort
            if view.noise is not None:
                fits = min(fits, BUDGET.fits_a_peak * len(frequency))
            priority = priority_of(screening, n)
            priority = within_reach(priority, screening, hypothesis.population, self.reach.screen)
            if not hypothesis.is_learned:
                free = min(fits // BUDGET.free_share + 1, behind.searchsorted(self.reach.free))
                priority[:free, FREE] = priority.max() - 1
            self.groups.append(
                fit_foremost(hypothesis, view, screening, priority, fits, self.limits)
            )

    def fit_strongest(self, frequency: float) -> None:
        """Screens know no background, and may pass over the strongest signal for an alias."""
        scaled, leader = self.general.scaled, self.leading.best.frequency
        if min(abs(k * leader - frequency) for k in (1, 2)) * scaled.curve.baseline < 1:
            return
        inside = float(np.clip(frequency, *self.limits))
        self.groups.append(fit_every_shape(self.general, inside, scaled.bulk, self.limits))

    def fit_transients(self) -> None:
        """Fit the shapes at periods too long to repeat, whatever range is being searched."""
        scaled = self.general.scaled
        frequency = np.geomspace(*BUDGET.transient_cycles) / scaled.curve.baseline
        screening = screen(self.general, scaled.bulk, frequency)
        priority = priority_of(screening, scaled.curve.n_points)
        limits = frequency_limits(frequency)
        count, leader = BUDGET.transient_fits, self.leading.log_mass.max()
        self.transients.append(
            fit_foremost(self.general, scaled.bulk, screening, priority, count, limits, leader)
        )

    def adapt_background(self) -> None:
        """The laws that suit the data alone may not suit what the leader leaves of them."""
        if adapted := adapt_noise(self.leading.best):
            self.general = adapted.hypothesis
            self.groups.append(adapted)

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
        n, memory = len(leader.white), np.log1p(leader.lasting / median(leader.white))
        least = self.leading.log_mass.max() - self.reach.screen - n / 2 * memory
        for fits in list(self.groups):
            rows = np.argsort(-fits.log_mass)[: BUDGET.levelled_fits]
            rows = rows[(fits.found.next_law[rows] != noise.law) & (fits.log_mass[rows] > least)]
            if len(rows):
                self.groups.append(
                    fit_again(fits, rows, self.general.background, noise, self.limits)
                )

    def fit_exact_sinusoid(self) -> None:
        """On a clean curve, fit an exact sinusoid at the leader's period and at half of it.

        A binary's shape can bend into a sinusoid too, and would otherwise win or lose by chance.
        """
        leader, general = self.leading.best, self.general
        if median(abs(leader.innovation)) > BUDGET.clean_residual:
            return
        view = general.scaled.bulk if leader.noise.law == WHITE else leader.without_background()
        exact = general.with_population(sinusoid_population())
        tried = np.concatenate([fits.found.frequency for fits in self.groups])
        has_half = abs(tried - 2 * leader.frequency).min() * general.scaled.curve.baseline < 1
        rows = np.arange(1 + has_half)
        screening = screen(exact, view, np.clip(leader.frequency * (rows + 1), *self.limits))
        if screening.scatter.min() > BUDGET.no_sinusoid * leader.innovation.var() + BUDGET.binning:
            return
        fits = fit_closely(exact, view, screening, (rows, 0 * rows), self.limits)
        noise = leader.noise._replace(law=leader.next_law)
        self.groups += [
            fits,
            fit_again(fits, np.argsort(-fits.log_mass)[:1], general.background, noise, self.limits),
        ]
