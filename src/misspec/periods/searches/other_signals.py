"""Other periodic signals are background too: finding them, so that the strongest stands alone."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.scaled_curve import ScaledCurve
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.inference.cycles import is_double_wave
from misspec.periods.modes.multiperiodic import Multiperiodic, SineTerm
from misspec.periods.modes.prewhitened import Prewhitened
from misspec.periods.modes.prewhitening import Prewhitener
from misspec.periods.modes.signal_families import SignalFamily, signal_families
from misspec.periods.searches.search import SearchTask
from misspec.periods.settings import BUDGET, CALIBRATION


class OtherSignals(NamedTuple):
    """Beside the strongest signal of a curve, in the units of the fit that they were found from."""

    strongest: SignalFamily | None  # Within the range.
    others: list[SignalFamily]
    state: Prewhitened
    scaled: ScaledCurve
    log_cost: float  # What their frequencies and coefficients take from the evidence.

    def magnitudes(self, time: Floats, band: Ints) -> Floats:
        """Their sum, at times counted like the scaled curve's."""
        model = self.state.model
        terms = [k for family in self.others for k in family.terms]
        return (
            self.scaled.scale[band]
            * model.gains[self.scaled.fitted_band(band)]
            * model.part(time, [], terms)
        )


def find_other_signals(leader: ShapeFit, task: SearchTask) -> OtherSignals | None:
    """Where the leader leaves enough unexplained to hide a mode, take the curve apart afresh."""
    points = leader.scaled.in_time_order
    if len(points.time) < BUDGET.modes_from:
        return None
    left = np.average(leader.residual**2 - points.variance, weights=leader.kept / leader.white)
    share = BUDGET.modes_left if task.is_dense else BUDGET.modes_left_sparse
    # However weak, a mode near half of a signal's frequency may pass for its unequal halves.
    may_be_doubled = task.is_dense and leader.is_red and is_double_wave(leader)
    if left < share * leader.steady_variance and not may_be_doubled:
        return None
    fitter, limits = leader.hypothesis.background.fitter, task.mode_limits
    prewhitener = Prewhitener(fitter, leader.white, leader.kept, limits, task.threads)
    flat = prewhitener.start(Multiperiodic.flat(points, leader.offsets))
    starts = [flat]
    if task.is_dense and flat.is_small and _is_mostly_gaps(points.time):
        starts += prewhitener.paired_starts(flat)
    state = max((_extended(prewhitener, start, task.is_dense) for start in starts), key=_economy)
    if not state.model.terms:
        return None
    families, baseline = signal_families(state.model, state.noise), state.model.baseline
    # The strongest sinusoid of a binary is at half its period, which may be outside the range.
    is_tide = abs(families[0].frequency - 2 * leader.frequency) * baseline < 1
    if is_tide and not task.holds(families[0].frequency):
        families[0] = families[0]._replace(frequency=leader.frequency)
    strongest = next((family for family in families if task.holds(family.frequency)), None)
    others = families if strongest is None else _independent(families, strongest, baseline)
    low, high = limits
    cycles = math.log(max((high - low) * state.model.baseline, 1))
    cost = sum(_log_cost(state, family, cycles) for family in others)
    return OtherSignals(strongest, others, state, leader.scaled, cost)


def _independent(
    families: list[SignalFamily], strongest: SignalFamily, baseline: float
) -> list[SignalFamily]:
    """All but the strongest and its side peaks. One that is steady has none near its fractions."""
    own = strongest.frequency
    sides = [each for each in families if _is_side_peak(each.frequency, own, baseline)]
    if sum(len(each.modes) for each in sides if round(own / each.frequency) <= 1) == 1:
        sides = [
            each
            for each in sides
            if _cycles_off(each.frequency, own, baseline) < CALIBRATION.resolved_cycles
        ]
    return [each for each in families if not any(each is side for side in sides)]


def _cycles_off(frequency: float, strongest: float, baseline: float) -> float:
    lower, higher = sorted((frequency, strongest))
    return abs(higher - round(higher / lower) * lower) * baseline


def _is_side_peak(frequency: float, strongest: float, baseline: float) -> bool:
    """Peaks close to any multiple or fraction of a signal are its own changes."""
    share = CALIBRATION.side_peak_share * min(frequency, strongest) * baseline
    return _cycles_off(frequency, strongest, baseline) < min(share, CALIBRATION.side_peak_cycles)


def _is_mostly_gaps(time: Floats) -> bool:
    return bool(np.median(np.diff(time)) * len(time) < BUDGET.gappy_cover * np.ptp(time))


def _extended(prewhitener: Prewhitener, state: Prewhitened, is_dense: bool) -> Prewhitened:
    prewhitener.humps = []
    while _may_matter(state, is_dense) and (extended := prewhitener.extend(state)):
        state = extended
    return state


def _economy(state: Prewhitened) -> float:
    """Schwarz's criterion, with a frequency counting as three parameters."""
    parameters = 2 * len(state.model.terms) + 3 * len(state.model.modes)
    return state.log_likelihood - parameters / 2 * math.log(len(state.model.total))


def _may_matter(state: Prewhitened, is_dense: bool) -> bool:
    """Whether the next term could sway the strongest's period, by its size or by its place."""
    model = state.model
    sizes = [abs(term.coefficient) for term in model.terms]
    if len(model.modes) >= BUDGET.background_modes or len(sizes) >= BUDGET.background_terms:
        return False
    if not sizes or sizes[-1] > BUDGET.least_mode * max(sizes):
        return True
    return is_dense and _has_peak_near_half(state, model.terms[int(np.argmax(sizes))])


def _has_peak_near_half(state: Prewhitened, term: SineTerm) -> bool:
    half, reach = abs(state.model.frequency_of(term)) / 2, CALIBRATION.side_peak_cycles / 2
    near = half + np.arange(-reach, reach, 1 / BUDGET.mode_samples_a_peak) / state.model.baseline
    return bool(state.power(near[near > 0], 1).max() > BUDGET.plain_power)


def _log_cost(state: Prewhitened, family: SignalFamily, log_cycles: float) -> float:
    """Occam's factors: each coefficient and frequency is known far better than its prior."""
    log_power = math.log1p(np.sum(state.whitener.whiten(family.values) ** 2) / 2)
    return len(family.terms) * (log_power + 1) + len(family.modes) * (log_cycles + log_power / 2)
