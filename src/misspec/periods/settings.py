"""Every tuned number of the period search, in three records.

`PRIORS` says what is believed of stars and their noise, `BUDGET` how hard the search looks, and
`CALIBRATION` how evidence becomes odds that hold. Variances are in units of the curve's own, and
"cycles" are cycles over the baseline: the width of a peak.
"""

import math
from typing import NamedTuple


class ModelPriors(NamedTuple):
    # The shortest period of a sparse curve, in days: that of a delta Scuti star.
    shortest_period: float = 0.04
    # Dense series are searched in their own unit instead. One is steady where most gaps are near
    # the cadence and the points cover a fair share of the baseline; else it needs more points.
    steady_from: int = 20
    steady_within: float = 0.05
    steady_share: float = 0.7
    steady_cover: float = 0.2
    dense_from: int = 100
    week: float = (
        7.5  # A steady cadence of whole days under this is a sparse survey's all the same.
    )
    cycles_a_point: int = 25  # Bounds the search of a few dense nights over a long baseline.
    # Times whose mean gap is under `even_gaps` medians have no nights or seasons. If they also span
    # so many of the shortest physical period, over a century, they are not in days.
    even_gaps: float = 2.0
    most_physical_cycles: float = 1e6
    clockwork: float = 0.002  # Half of an instrument's gaps agree to this share.
    in_pace: float = 0.04  # Humps keep pace with it to within this share of one a step.
    grid_jitter: float = 0.04  # Times on a grid stray from it by under this share of a cycle.
    # Stars outside their shape's usual periods spread over four decades.
    log_period_span: float = math.log(1e4)
    # With no more points than this a narrow eclipse holds only one or two, and is not tried.
    narrow_shapes_above: int = 40
    # Sparse curves of longer periods, in days, are mostly of giants, whose cycles differ.
    giants_from: float = 80.0
    # Who gives a prior expects the star to be of its class.
    class_odds: float = 19.0
    # The share of a class with periods unlike any that it was learned from.
    class_any_period: float = 0.02
    class_upside_down: float = 1e-9  # A class is learned in magnitudes, so this is never.
    # One band of no known name is a better guess than one of several: its spread is this much.
    lone_band_spread: float = 0.75
    any_colour: float = 0.5  # The scatter, in magnitudes, of the colours of stars at large.
    # The chance that dust or another survey's filters have moved a class's colours.
    moved_colours: float = 0.1
    # Dips are a planet's, never doubled, if shallower than this in magnitudes or if their bottoms
    # are flat: their ingress takes under this share of the way to the middle.
    deepest_transit: float = 0.03
    flat_ingress: float = 0.5
    # Eclipses at a period that the points cannot fix: their prior odds, and where to consider them.
    eclipse_odds: float = 0.045
    eclipse_sigmas: float = 4.0
    # The shares of points in eclipse, the misfit between them over the bulk's scatter, and their
    # depth over that of the deepest point.
    eclipsed_shares: tuple[float, ...] = (0.08, 0.16, 0.3)
    eclipse_scatters: tuple[float, ...] = (0.1, 0.4, 0.8)
    eclipse_depth: float = 1.4
    # The share of periodic sources whose points show no more than noise would.
    unseen_share: float = 0.3

    # The scatter of log amplitude between bands about which nothing is known.
    band_spread: float = 0.3
    # n points can show a variation whose variance is about this over n.
    weakest_variance: float = 20.0
    # The least deviation of the log amplitude; a third of its possible range is added.
    least_amplitude_sd: float = 0.5
    # A fit's range is seldom over twice that of the points.
    log_deepest: float = math.log(2)
    log_deepest_sd: float = 0.3
    deepest_sigmas: float = 5.0  # Beyond that it never is, however many points favour it.
    # The deviation of the log of a star's roughness, over that which its shape expects.
    log_roughness_sd: float = 1.0
    # Medians in this range look like magnitudes, which seldom grow with brightness.
    magnitude_range: tuple[float, float] = (2.0, 30.0)
    upside_down_magnitudes: float = 0.005
    upside_down_others: float = 0.3

    term_variance: float = 1.0  # Of a sinusoid's coefficients, among several.

    # The share of stray points, and the scale of their Cauchy distribution.
    stray_share: float = 0.01
    stray_width: float = 3.0
    # Error bars are often wrong by a factor of 1.6.
    log_error_scale_sd: float = 1.0
    # A shape usually misses 2% of the variance, but anything from 0.1% to all of it is no surprise.
    log_misfit: float = math.log(0.02)
    log_misfit_sd: float = 1.7
    # The chance that the misfit is white, and that of each memory that it may have instead.
    white_chance: float = 0.7
    memory_chance: float = 0.02
    resonance_chance: float = 0.1  # Most stars whose cycles differ are spotted or pulsate unevenly.
    fitted_law_chance: float = 0.01
    # Memories in days, from one visit to a season, and the shares of the misfit that last so long.
    memories: tuple[float, ...] = (0.02, 0.1, 0.5, 3.0, 15.0, 80.0, 400.0)
    partly_lasting: float = 0.7
    mostly_lasting: float = 0.99
    wandering_memory: float = 80.0  # Where a fit beneath a trend starts.
    longest_memory: float = 2000.0  # Stands for a trend.


class Margin(NamedTuple):
    """In the log evidence, whose differences grow with the number of points."""

    least: float
    a_point: float

    def __call__(self, points: int) -> float:
        return self.least + self.a_point * points


class FollowedMargins(NamedTuple):
    """How far behind the best a peak or a shape may be, and still be followed."""

    scan: float = math.inf
    free: float = math.inf  # In the scan, for the free shape.
    screen: float = math.inf


class SearchBudget(NamedTuple):
    # The bulk of a curve leaves out this share of the points at each end. Fences stand its range
    # beyond it, and weights start to fall `doubt` of the fences' span inside them.
    bulk_tail: float = 0.1
    doubt: float = 0.22
    fewest_dips: int = 3  # Fewer points beyond the fences cannot show a period.
    blunder_share: int = 4  # The deepest one in so many of those may still be blunders.
    # A close fit's cost grows as the cube of its bands, so more than these are pooled: each keeps
    # the offset and amplitude that its median and scatter gave it.
    most_fitted_bands: int = 32
    fewest_fenced: int = 5  # A band with fewer points has no bulk.
    # Fluxes become magnitudes where this share of them stand so many errors above zero.
    positive_share: float = 0.9
    positive_sigmas: float = 3.0
    # A band's scale: its points are weighted as if a fit left `scale_misfit` of the top square,
    # and at least `least_intrinsic` of their scatter is the star's own. It is drawn towards the
    # other bands' by at most `scale_pull` errors, so that bands in different units keep their own.
    scale_misfit: float = 0.25
    least_intrinsic: float = 0.25
    scale_pull: float = 2.0

    # A parabola that leaves no more than this share of the variance of so many points is taken out
    # first. No cycle can hide in it, and the filter could not span both it and what it leaves.
    steep_trend_left: float = 0.003
    steep_trend_from: int = 20
    # Laws are fitted where the residuals are red, or on so many points, in a unit the usual laws
    # do not span. That is repeated while the log evidence gains.
    adapt_white_from: int = 100
    adaptations: int = 3
    doubtful_strays: float = 0.05
    adaptation_gain: float = 5.0
    # The error bars start with this share of the white variance, if they need grow no more.
    white_in_bars: float = 0.8
    bars_grow: float = 2.0
    innovation_limit: float = 4.0  # In errors, for a scan: eclipses count, but no stray decides.
    # The peaks of that scan that are regressed exactly, with these variances for the signal, and
    # how many of them get a view of their own, with so many close fits.
    regressed_peaks: int = 8
    regressed_variances: tuple[float, ...] = (1e-10, 1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1)
    lone_peaks: int = 3  # Of a single sinusoid, which are regressed too.
    own_views: int = 2
    fits_a_peak: int = 3
    # Events that happen once are sought from and to these cycles over the baseline, in steps.
    transient_cycles: tuple[float, float, int] = (0.25, 2.0, 16)
    transient_fits: int = 4
    beyond_transients: float = 100.0  # A gain in log evidence that no alias of one has shown.
    # Residuals may ring at these multiples of the leading frequency, if the data hold so many
    # cycles, keeping their phase for these numbers of cycles. The log likelihood must gain this.
    ringing: tuple[float, ...] = (1, 2, 1 / 2, 1 / 3, 1 / 4)
    ringing_cycles: float = 2.5
    coherences: tuple[float, ...] = (0.7, 1.5, 3.0, 7.0, 20.0)
    resonance_gain: float = 1.0
    least_wander: float = 0.005  # A background under this share of the signal cannot move it.

    # Other modes are sought on so many points, where the leader leaves this share of its variance.
    # Between sparse points a second mode is like noise, and must be larger to sway the first.
    modes_from: int = 60
    modes_left: float = 0.1
    modes_left_sparse: float = 0.6
    # Beside the strongest signal, so many are enough, down to this share of its amplitude.
    background_modes: int = 6
    background_terms: int = 16
    least_mode: float = 0.1
    # Where the points cover under this share of the baseline, so many of the best frequencies are
    # tried in pairs, and the best pairs are followed. Power falls with frequency to this power.
    gappy_cover: float = 0.5
    paired_frequencies: int = 120
    pairs_tried: int = 4
    pair_tilt: float = 0.05
    mode_samples_a_peak: float = 3.5  # One sinusoid has a broad peak, which is interpolated.
    mode_peaks: int = 20
    slowest_mode: float = 2.0  # In cycles; anything slower is the background's.
    closest_terms: float = 0.5  # In cycles; closer terms would only cancel each other.
    tied_cycles: float = 0.3  # A peak this close to a harmonic or a combination is that.
    nearly_as_good: float = 0.25  # As the most significant term: within this share of its power.
    # Runners-up with this share of the largest power are tried without another scan, and taken if
    # they keep this share of their own.
    queued_share: float = 0.1
    queued_gain: float = 0.6
    as_large: float = 0.8  # Terms within this share of the largest power go by significance.
    harmonics_ahead: int = 3  # Tried beyond a mode's last, since some may be weak.
    profile_harmonics: int = 64  # Tried for a shape, whose sharp corners are never exact.
    combined_modes: int = 4
    # Gauss-Newton steps, the fall in chi-square that ends them, and the longest step in cycles.
    mode_steps: int = 5
    modes_settled: float = 1.0
    longest_drift: float = 0.25
    joint_size: int = 150_000  # Up to so many terms times points, each step refits them all.
    stale_noise: float = 0.8  # The noise is fitted again once the variance has fallen to this.
    # Insignificant terms tried together, where the background is this much of the white noise,
    # unless they fall so far short. The search also ends at so many broad peaks.
    patience: int = 3
    patient_ratio: float = 10.0
    hopeless: float = 15.0
    red_ratio: float = 0.3  # A background of this much of the white noise reorders the peaks.
    most_humps: int = 6
    mode_misfit: float = 0.3  # Added to each variance, as a share of the median: none is exact.
    dip_misfit: float = 0.03  # The share of its depth by which a fitted dip may miss a real one.
    stray_rounds: int = 2  # A stray first makes its successors look like strays too.
    least_term: float = 1e-4  # Of the signals so far: anything less may be their tables' error.
    widest_modes: float = 3e6  # Cycles, up to which modes are sought outside a range asked for.
    terms_a_signal: int = 10  # On average, at most.
    # On so many points, a first signal gets no search for its shape if its overtones are under this
    # share of it, and the faint end of the residuals is under this multiple of the bright one.
    shapeless_from: int = 20_000
    plain_overtone: float = 0.1
    plain_power: float = 10.0  # Or if they have no more power than this, which noise could give.
    dip_tail: float = 0.001
    plain_skew: float = 1.5
    again_cycles: float = 1.0  # To either side of a signal, when it is fitted among the others.

    # Peaks are interpolated; a finer grid recovers no more periods.
    samples_a_peak: float = 6.5
    # The share of the variance that a scan expects in each harmonic, of smooth curves and of dips.
    smooth_shares: tuple[float, ...] = (0.6, 0.25, 0.08, 0.04)
    dip_shares: tuple[float, ...] = (1 / 6,) * 6
    # What the screen's shapes are expected to miss; a scan's few harmonics miss more.
    screen_misfit: float = 0.05
    scan_misfit_factor: float = 4.0
    scale_points: float = 4.0  # A scan trusts the scale of its weights as it would so many points.
    scanned_per_screened: int = 12  # The prior on the period then picks among them.
    # With so many degrees of freedom, a grid of so many frequencies and samples a peak first gets a
    # rough pass. The harmonics are then fitted at no more of its highest places than `rough_points`
    # over the points, or `rough_fewest`; with no background to fear, only at this share of the top.
    # The weight must also be spread over `rough_cycles`: one long night can hold most of it.
    rough_from: int = 18
    rough_cycles: float = 10.0
    rough_grid: int = 4000
    rough_samples: tuple[float, float] = (5.0, 25.0)
    rough_share: float = 0.42
    rough_points: int = 400_000
    rough_fewest: int = 300

    # Peaks screened, times the degrees of freedom, and the limits of that count, for a grid of the
    # usual size. Sparse curves and wide searches have more peaks that could be the right one.
    screened_points: float = 4000.0
    screened_limits: tuple[int, int] = (40, 600)
    usual_grid: int = 100_000
    # But for the first few, peaks this far behind in the scan are not screened. Those behind by the
    # next margin do not get the free shape, and pairs behind by the last in the screen get no fit.
    # On thinned real stars, what they leave out holds about a thousandth of the probability. None
    # of this holds where a background may be the cause of the highest peak.
    screened_fewest: int = 4
    scan_reach: Margin = Margin(3.5, 0.4)
    free_reach: Margin = Margin(4.0, 0.2)
    screen_reach: Margin = Margin(8.0, 0.6)
    stretch_reach: float = 6.0  # It grows by this times the stretch of the screen's best shape.
    # A curve is rough if a memory gains less than this for each point. A scan that then gains this
    # much more is beyond any background's reach, so the null's noise need not be refined.
    rough_gain: float = 0.7
    plain_lead: Margin = Margin(80.0, 0.1)
    # A scan's peak is not quite a sharp shape's. The best are screened at these offsets too.
    nearby_share: int = 8
    nearby_fewest: int = 20
    nearby_cycles: tuple[float, ...] = (-0.07, 0.07)
    nearby_cycles_narrow: tuple[float, ...] = (-0.12, -0.08, -0.04, 0.04, 0.08, 0.12)
    # The screen's phase bins, for curves of fewer than so many points.
    screen_bins: tuple[tuple[float, int], ...] = ((100, 64), (400, 128), (math.inf, 256))
    # Among more points than this, one stray cannot hide a period from the screen.
    screen_trims_below: int = 80
    screen_log_stray: float = -6.0  # The log density of that stray, in the screen's units.
    screen_least_left: float = 0.1  # Leaving it out keeps at least this share of the residual.
    screen_points: int = 30  # Scores exaggerate on longer curves, and are scaled back to this.

    # Close fits cost in proportion to the points, and more points leave fewer rivals: n points get
    # fits_sparse / n + fits_dense / n^(1/4) of them.
    fits_sparse: float = 700.0
    fits_dense: float = 60.0
    most_fits: int = 160
    free_share: int = 10  # One fit in so many takes the free shape, in case no other suits.
    # The multiples of the best frequency that are fitted; the next peaks get halves and doubles.
    relatives: tuple[float, ...] = (2, 1 / 2, 1, 3, 1 / 3)
    relative_peaks: int = 3
    relatives_among: int = 12  # The best fits, among which those peaks are sought.
    relative_fits: int = 16
    relative_free_priority: float = -2.5  # The free shape comes after a relative's best two.
    relative_rank_cost: float = 0.7
    same_start: float = 0.02  # A shape that was started within these cycles is not fitted again.
    # Longer curves can tell memories apart, so their best fits all get the leader's noise.
    level_above: int = 40
    levelled_fits: int = 4
    clean_residual: float = 0.07  # A median residual under which an exact sinusoid is tried.
    # It is not fitted if it leaves this multiple of the leader's variance, and more than the
    # screen's bins would.
    no_sinusoid: float = 4.0
    binning: float = 0.003

    # A close fit has fewest_harmonics extra ones, and another for each points_a_harmonic.
    fewest_harmonics: int = 4
    points_a_harmonic: int = 40
    most_harmonics: int = 12
    # Its steps: long curves start further from their noise.
    steps_short: int = 7
    steps_long: int = 19
    short_curve: int = 100
    # The first steps assume many strays, so that a fit can let go of one.
    early_steps: int = 3
    early_stray_share: float = 0.1
    # The misfit starts at no less than this share of the screen's scatter, plus a floor.
    first_misfit_share: float = 0.3
    first_misfit_floor: float = 1e-4
    least_log_misfit: float = -18.0  # About the error of interpolating the shapes.
    largest_noise_step: float = 1.5  # In the log variances; scoring overshoots from afar.
    # A change in the log evidence that ends the steps; it doubles at `settled_points`.
    settled: float = 0.1
    settled_points: int = 500
    overshot: float = 3.0  # A fall in it that sends a fit halfway back to its best.
    most_overshoots: int = 2
    # A fit that cannot come within either of these of the leader is left as it is.
    lost: float = 20.0
    lost_fit: Margin = Margin(8.0, 0.2)

    def reach(self, points: int) -> FollowedMargins:
        margins = self.scan_reach, self.free_reach, self.screen_reach
        return FollowedMargins._make(margin(points) for margin in margins)

    def screened(self, freedom: int) -> float:
        fewest, most = self.screened_limits
        return min(max(self.screened_points / (freedom + 1), fewest), most)

    def close_fits(self, points: int) -> int:
        return int(min(self.fits_sparse / points + self.fits_dense / points**0.25, self.most_fits))


class Calibration(NamedTuple):
    # A frequency is right to within this share of itself, or this many cycles.
    right_share: float = 0.01
    right_cycles: float = 0.5
    # A visit lasts up to this share of the shortest period. Where visits hold so many bands on
    # average, their means are searched too, and that search has this weight in each peak's odds.
    visit_cycles: float = 0.1
    visit_bands: float = 1.5
    trust_in_visits: float = 0.7
    same_peak: float = 0.3  # Fits this many cycles apart, or fewer, lie on one peak.
    # No shape is exact, and the more points there are, the more that overstates the odds. They are
    # raised to the power (exact_points / freedom)^(1/4), but no lower than `least_power`.
    exact_points: float = 10.0
    least_power: float = 0.6
    # A class and its rivals both fit a long curve imperfectly: it counts as this many points.
    class_points: int = 40
    # The residuals' power is sampled from this multiple of the frequency, over this span of them.
    excess_from: float = 0.55
    excess_span: float = 3.0
    excess_samples: int = 32
    # On so many points it is also sampled close by, within these cycles.
    close_excess_from: int = 100
    close_excess_cycles: float = 30.0
    # Against red noise, repetition counts from the first number of cycles, and fully at the next.
    repeating_cycles: tuple[float, float] = (1.5, 2.2)
    smooth_points: float = 12.0  # A curve that takes more to swing is smooth from point to point.
    # A star with this share of strays, and so many, has events of its own.
    eventful_share: float = 0.02
    eventful_points: int = 5

    # Cycles may also err together in runs, of which there are this many in the baseline.
    runs_of_cycles: int = 9
    relative_cycles: float = 1.0  # A wandering phase moves a half or a double this far.
    # Errors sum over cycles or runs where there are so many, and they are at most this share of the
    # points. Unless cycles are known to differ, that must raise the variance significantly.
    fewest_blocks: int = 5
    jackknifed_blocks: int = 40  # Among more, no block has much leverage.
    block_share: float = 0.8
    block_sigmas: float = 1.0
    plain_misfit: float = 1.5  # Residuals of this multiple of the stated variance show they do.
    leverage_power: float = 0.7  # Between HC2 and HC3, since the larger of two errors is taken.
    steady_power: float = 25.0  # Wandering alone seldom gives a peak of so many times its mean.
    # On a grid, a pattern that repeats within so many steps has that period, if its fundamental has
    # this share of the strongest harmonic's amplitude: weeks, years of months, days of hours.
    calendar_steps: int = 24
    calendar_cycles: float = 0.1
    calendar_fundamental: float = 0.3
    halves_sigmas: float = 5.0  # By which the halves of a double wave must differ to rule out one.
    # A fit may be these overtones of a broad peak, sought within this share of its place. It
    # must have so many cycles and this share of the variance, which red noise seldom gives.
    overtones: tuple[int, ...] = (2, 3, 4, 6)
    overtone_reach: float = 0.06
    overtone_samples: int = 25
    fundamental_cycles: float = 4.0
    fundamental_share: float = 0.15
    # A fit of more cycles than this is taken for a single event only if it leads.
    event_cycles: float = 30.0

    stronger: float = 1.5  # A signal with this multiple of the leader's variance takes its place.
    retained: float = 0.4  # A fit with less of a signal's variance is not a fit of that signal.
    signal_alarm: float = 0.01  # A further signal is taken at this false-alarm probability.
    # The level of the spectrum is measured within the nearer of these cycles of a peak, and out to
    # the further, at so many places on each side. Its error would cost real peaks, so it is shrunk.
    level_cycles: tuple[float, float] = (6.0, 50.0)
    level_samples: int = 8
    level_shrink: float = 0.8
    hump_cycles: float = 4.0  # Peaks this close to a broad one are part of it.
    side_peak_cycles: float = 15.0  # Within these, side peaks may be a signal's own wandering.
    modulation_share: float = 0.15  # Modulation is slower than this share of the frequency.
    resolved_cycles: float = 2.5  # Closer peaks are one signal that changes with time.
    # A wandering signal's first harmonics are this broad, as shares of its frequency and at most in
    # cycles, for the first and the last.
    # Peaks there are its own unless they have this multiple of the variance left unsteady.
    wander_cycles: tuple[float, float] = (8.0, 30.0)
    wander_variance: float = 3.0
    wander_harmonics: int = 12
    wander_widths: tuple[float, float] = (0.12, 0.5)
    side_peak_share: float = 0.1  # Of a signal's frequency: how near its side peaks lie.

    # A frequency is a combination within so many errors, held between these numbers of cycles.
    related_sigmas: float = 4.0
    related_cycles: tuple[float, float] = (0.05, 0.3)

    beyond_doubt: float = 1e-10  # A false alarm small enough for 100 million stars.
    # The false alarms allowed to tests of one, two and three harmonics, and the points each needs.
    alarm_shares: tuple[float, ...] = (0.5, 0.3, 0.2)
    alarm_points_a_harmonic: int = 6
    # Peaks tested, times the degrees of freedom, and at these offsets: the scan weighs otherwise.
    tested_points: int = 2000
    fewest_tested: int = 48
    tested_cycles: tuple[float, ...] = (-0.1, 0.0, 0.1)
    # Aliases are one false alarm, so the rarities of the best peaks are summed, less about what the
    # unrelated peaks of noise add.
    peaks_summed: int = 20
    unrelated_rarity: float = 1.5


PRIORS, BUDGET, CALIBRATION = ModelPriors(), SearchBudget(), Calibration()
