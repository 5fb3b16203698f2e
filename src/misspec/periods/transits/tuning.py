"""Every tuned number of the search for dips. Times are in days."""

from typing import NamedTuple


class DipPriors(NamedTuple):
    # A central transit of the Sun lasts this long at a period of one day. By Kepler's third law
    # the duration grows as the cube root of the period over the star's density.
    solar_duration: float = 0.0754
    # Most transits last this share of that, within a factor whose log has this deviation. Two
    # deviations reach from a mid M dwarf to a subgiant.
    usual_duration: float = 0.8
    log_duration_sd: float = 0.5
    # The share of dips that ignore the law (giants, white dwarfs), and their span of log duration.
    any_duration: float = 0.1
    log_duration_span: float = 5.0
    widest_duty: float = 0.2  # Anything wider is no dip, and a few harmonics describe it.
    longest_duration: float = 2.0
    shortest_period: float = 0.2  # By default. Planets at shorter periods are torn apart.
    typical_snr: float = 4.0  # Half of all trains of dips are weaker than this.
    depth_scatter: float = 0.15  # From one dip to the next, by spots and changes of aperture.
    # A curve is expected to hold this many lone events before any is seen, of this many errors.
    lone_events: float = 0.2
    lone_event_size: float = 10.0
    # A harmonic may likewise be a line of the star's own: for each that is seen, this much
    # likelihood a bin lies in those too weak to be.
    line_odds: float = 0.3
    line_size: float = 20.0  # The log likelihood beyond which such lines grow rare.
    strongest_unseen_lines: float = 25.0  # The signal-to-noise ratio that they can add up to.
    # Instruments come back from a gap with a ramp, so an event beside one is often no dip.
    lone_beside_gap: float = 0.3
    # The usual shares of `DipTrain`'s shape, and the deviation of their logits.
    ingress: float = 0.15
    darkening: float = 0.65
    shape_logit_sd: float = 1.0


class ScanEffort(NamedTuple):
    steps_a_width: float  # Trial phases in the width of a dip.
    shortest_share: float  # The narrowest trial, over the solar duration.
    width_ratio: float  # From one trial width to the next.


class DipBudget(NamedTuple):
    finest_bin: float = 0.005  # Seven minutes: a third of the shortest transits.
    longest_exposure: float = 0.0205  # Kepler's. Points further apart are snapshots.
    most_cells: int = 2_000_000  # Of an even grid over the baseline.
    fewest_bins: int = 12
    fewest_points: int = 300  # For the default search to look for dips.

    # The finest of these efforts is made that needs no more additions a bin than this. Peaks are
    # polished afterwards, so a coarse scan need only bring the true one among the highest.
    efforts: tuple[ScanEffort, ...] = (
        ScanEffort(3.0, 0.15, 1.4),
        ScanEffort(2.0, 0.25, 1.6),
        ScanEffort(1.6, 0.43, 1.8),
    )
    comb_effort: ScanEffort = ScanEffort(1.5, 0.8, 2.0)  # For dips so strong that they make lines.
    additions_a_bin: float = 10_000.0
    most_additions: float = 3e10  # Beyond this the narrowest trials are left out.
    threshold_snr: float = 7.0  # The scan is tuned to dips that are just detectable.
    loudest_event: float = 4.5  # In errors. The scan counts no event for more.
    # Peaks within so much log odds of the highest are polished, between these numbers of them.
    polished_within: float = 12.0
    fewest_polished: int = 8
    most_polished: int = 40
    candidates: int = 3
    listed_within: float = 20.0  # Log odds of the best candidate's.
    fit_steps: int = 12

    law_points: int = 6000  # Enough to choose the background's law.
    noise_rounds: int = 3
    longest_suspect: float = 0.5  # Of dips that are set aside before any fit.
    stray_sigmas: float = 4.5  # For one point.
    event_sigmas: float = 5.5  # For a run of points.
    stray_worth: float = 3.0  # The errors for which a faint stray still counts: it may be a dip.
    step_penalty: float = 8.0  # The log likelihood that a step in the spectrum must gain.
    fill_steps: int = 8


class DipCalibration(NamedTuple):
    # Noise reaches odds of B about this many times in B.
    alarm_rate: float = 0.0035
    # A dip is timed by its edges, which count as this share of its width, plus half a bin.
    edge_share: float = 0.09
    # The deviation of the log of the background's fitted power, where it outweighs white noise.
    # The power is raised by a share of that, which makes false alarms as rare as in white noise.
    spectrum_doubt: float = 0.4
    doubt_cost: float = 0.4
    unseen_odds: float = 0.5  # Of dips too weak for any candidate to be theirs.
    # Odds above which the background is fitted again, with the dips taken out.
    refit_log_odds: float = 2.0
    loud_snr: float = 9.0  # Beyond the reach of normal noise; the next odds then suffice.
    loud_log_odds: float = -3.0
    sure_log_odds: float = 5.0
    # Dips whose harmonics the background has taken for lines reach these odds in the scan for
    # them. Once it is fitted without them, both their odds and their signal-to-noise reach this.
    comb_log_odds: float = 25.0
    comb_least: float = 12.0
    odd_even_sigmas: float = 4.0
    secondary_snr: float = 5.5


DIP_PRIORS, DIP_BUDGET, DIP_CALIBRATION = DipPriors(), DipBudget(), DipCalibration()
