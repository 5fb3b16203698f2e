"""Finding the fits that could matter: scans, a screen of their peaks, and close fits of a few."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.adaptation import adapt_noise, adapted_null, beneath_background
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.fitters import (
    fit_again,
    fit_closely,
    fit_constant,
    refit,
    screen,
    screen_again,
)
from misspec.periods.evidence.hypothesis import Hypothesis, shows_narrow_shapes
from misspec.periods.evidence.scaled_curve import Winsorised
from misspec.periods.evidence.screen import Screening
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.grid import Frequencies, Grid, Limits, frequency_limits
from misspec.periods.inference.cycles import points_a_swing
from misspec.periods.quick_stats import median
from misspec.periods.scans.beneath import BeneathScan
from misspec.periods.scans.scan import Scan, ScanProposal, bulk_scan, dip_scan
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
        null = fit_constant(general)
        # Only a smooth curve leaves a background much to gain from being fitted with care.
        is_rough = _is_rough(null.residual)
        null = null if is_rough else adapted_null(null)
        is_white = null.noise.law == WHITE
        [self.first] = self.propose(bulk_scan(general.scaled, is_white))
        gain = self.first.peaks.log_evidence[0]
        self.is_plain = is_rough and gain > BUDGET.plain_gain(curve.n_points)
        self.null = adapted_null(null) if is_rough and not self.is_plain else null
        # Scans and screens take no account of a background, so under one they rule nothing out.
        prunes = is_white or self.is_plain
        self.reach = BUDGET.reach(curve.n_points) if prunes else FollowedMargins(*[np.inf] * 3)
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
        self.fit_relatives()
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
            within_reach = max(behind.searchsorted(self.reach.scan), BUDGET.screened_fewest)
            frequency = peaks.frequency[order[:within_reach]]
            retried = max(count // BUDGET.nearby_share, BUDGET.nearby_fewest)
            screening = self._screen_around(hypothesis, view, frequency, retried)
            fits = BUDGET.close_fits(n) * effort
            if view.noise is not None:
                fits = min(fits, BUDGET.fits_a_peak * len(frequency))
            priority = self._within_reach(_priority(screening.score, n), screening)
            if not hypothesis.is_learned:
                free = min(
                    fits // BUDGET.free_share + 1, behind.searchsorted(self.reach.free_shape)
                )
                priority[:free, FREE] = priority.max() - 1
            self.groups.append(
                _fit_foremost(hypothesis, view, screening, priority, fits, self.limits)
            )

    def fit_transients(self) -> None:
        """Fit the shapes at periods too long to repeat, whatever range is being searched."""
        scaled = self.general.scaled
        frequency = np.geomspace(*BUDGET.transient_cycles) / scaled.curve.baseline
        screening = screen(self.general, scaled.bulk, frequency)
        priority = _priority(screening.score, scaled.curve.n_points)
        limits = frequency_limits(frequency)
        count, leader = BUDGET.transient_fits, self.leading.log_mass.max()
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
        likeliest = fits.found.frequency[(-fits.log_mass).argsort()[: BUDGET.relatives_among]]
        best, *others = _distinct(likeliest.tolist(), CALIBRATION.same_peak / baseline)
        listed = [best * multiple for multiple in BUDGET.relatives]
        listed += [
            f * multiple for f in others[: BUDGET.relative_peaks - 1] for multiple in (0.5, 2)
        ]
        if step := scaled.gaps.steady_step():
            # A steady cadence makes so many aliases that the lowest may have been passed over.
            listed.append(abs(best - round(best * step) / step))
        wanted = np.array([f for f in listed if low <= f <= high])
        if not isinstance(self.frequencies, Grid):  # A user's grid may leave some frequencies out.
            cycles_off = np.array([abs(self.frequencies - f).min() for f in wanted]) * baseline
            wanted = wanted[(wanted == best) | (cycles_off < 1)]
        view = fits.best.view()
        screening = screen(self.general, view, wanted)
        even = _even_priority(screening, scaled.curve.n_points)
        even -= BUDGET.relative_rank_cost * np.arange(len(wanted))[:, None]
        priority = self._within_reach(even, screening)
        # A longer period may hold the leader's curve and more, in a way that no shape does.
        is_multiple = abs(np.rint(best / wanted) * wanted - best) * baseline < 1e-6
        priority[is_multiple, FREE] = even[is_multiple, FREE]
        # The free shape's harmonics must then do it all, and they scale with its first amplitude.
        is_longer = is_multiple & (wanted < best)
        screening.amplitude[is_longer, FREE] = fits.best.amplitude
        if self.is_plain and fits is self.groups[0] and view is self.first.view:
            cycles_off = abs(wanted[:, None] - fits.starts.frequency) * baseline
            row, earlier = (cycles_off < BUDGET.same_start).nonzero()
            priority[row, fits.starts.shape[earlier]] = -np.inf
        if priority.max() > -np.inf:
            count, leader = BUDGET.relative_fits, fits.log_mass.max()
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

    def _within_reach(self, priority: Floats, screening: Screening) -> Floats:
        """A pair that the screen puts far behind is not fitted at all."""
        least = screening.score.max() - self.reach.screen
        return np.where(screening.score < least, -np.inf, priority)

    def _screen_around(
        self, hypothesis: Hypothesis, view: Winsorised, frequency: Floats, retried: int
    ) -> Screening:
        """Screen each frequency, and the best `retried` of them a little to either side too."""
        curve, screening = hypothesis.scaled.curve, screen(hypothesis, view, frequency)
        best = (-screening.score.max(axis=1)).argsort()[:retried]
        offsets = (
            BUDGET.nearby_cycles_narrow if shows_narrow_shapes(curve) else BUDGET.nearby_cycles
        )
        nearby = frequency[best] + np.array(offsets)[:, None] / curve.baseline
        rows = np.concatenate([best] * len(offsets))
        screen_again(hypothesis, view, nearby.ravel().clip(*self.limits), rows, screening)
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
    count = min(count, int(np.count_nonzero(priority > -np.inf)))
    chosen = np.divmod((-priority).argsort(axis=None)[:count], priority.shape[1])
    return fit_closely(hypothesis, view, screening, chosen, limits, leader)


def _distinct(frequencies: list[float], reach: float) -> list[float]:
    """Those that lie within `reach` of no earlier one."""
    distinct: list[float] = []
    for frequency in frequencies:
        if all(abs(frequency - earlier) > reach for earlier in distinct):
            distinct.append(frequency)
    return distinct


def _is_rough(values: Floats) -> bool:
    return median(abs(values[1:] - values[:-1])) > BUDGET.rough * median(abs(values))


def _priority(score: Floats, n: int) -> Floats:
    """Each shape's rank at its peak counts against it, lest one peak take all the close fits."""
    return score * min(1, BUDGET.screen_points / n) - (-score).argsort(axis=1).argsort(axis=1)


def _even_priority(screening: Screening, n: int) -> Floats:
    """Every frequency gets its best shapes, and then the free one."""
    priority = _priority(screening.score, n)
    priority -= priority.max(axis=1, keepdims=True)
    priority[:, FREE] = np.maximum(priority[:, FREE], BUDGET.relative_free_priority)
    return priority
