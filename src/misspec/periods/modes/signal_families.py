"""Which modes and terms make one signal."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.noise.likeliest import FittedNoise
from misspec.periods.modes.multiperiodic import Multiperiodic
from misspec.periods.settings import BUDGET, CALIBRATION


class SignalFamily(NamedTuple):
    """A mode with its harmonics and its unresolved companions, or one combination term."""

    frequency: float
    modes: tuple[int, ...]  # The principal one first. Empty for a combination.
    terms: tuple[int, ...]
    values: Floats  # At the points.

    @property
    def variance(self) -> float:
        return float(self.values.var())


def signal_families(model: Multiperiodic, noise: FittedNoise) -> list[SignalFamily]:
    """The greatest variance first. `noise` is what the model leaves."""
    count, time = len(model.modes), model.points.time
    own: list[list[int]] = [[] for _ in range(count)]
    for k, term in enumerate(model.terms):
        if len(term.multiples) == 1:
            own[term.multiples[0][0]].append(k)
    values = [model.part(time, [j], own[j]) for j in range(count)]
    fundamental = [_fundamental(model, j, own[j]) for j in range(count)]
    variance = [float(each.var()) for each in values]
    families, waiting = [], sorted(range(count), key=lambda j: -variance[j])
    while waiting:
        members = [waiting.pop(0)]
        frequency, is_narrow = fundamental[members[0]], model.modes[members[0]].is_narrow
        others = [j for j in waiting if not is_narrow and not model.modes[j].is_narrow]
        # A strong overtone may have been found before its fundamental.
        lower = [fundamental[j] for j in others if _is_multiple(frequency, fundamental[j], model)]
        frequency = min(lower, default=frequency)
        while True:
            # Companions show, as the background does, by how much the signal is unsteady.
            unsteady = _change_in_half_a_cycle(noise, frequency) + sum(
                variance[j] for j in members[1:]
            )
            # A plain sinusoid has shown itself to be sharp, so only a shape can be broad.
            unsteady *= any(model.modes[j].profile is not None for j in members)
            joining = [
                j
                for j in others
                if _belongs(model, j, frequency, members)
                or (
                    variance[j] < CALIBRATION.wander_variance * unsteady
                    and _is_in_broad_peak(model, model.modes[j].frequency, frequency)
                )
            ]
            if not joining:
                break
            members += joining
            others, waiting = ([j for j in each if j not in joining] for each in (others, waiting))
        terms = tuple(k for j in members for k in own[j])
        total = np.sum([values[j] for j in members], axis=0)
        families.append(SignalFamily(frequency, tuple(members), terms, total))
    for k, term in enumerate(model.terms):
        if len(term.multiples) > 1:
            _place_combination(model, k, families)
    return sorted(families, key=lambda family: -family.variance)


def _place_combination(model: Multiperiodic, term: int, families: list[SignalFamily]) -> None:
    """It is a signal of its own, unless it is made of one signal's modes or is a harmonic."""
    frequency, parents = (
        abs(model.frequency_of(model.terms[term])),
        dict(model.terms[term].multiples),
    )
    values = model.part(model.points.time, [], [term])
    for place, family in enumerate(families):
        if parents.keys() <= set(family.modes) or _is_multiple(frequency, family.frequency, model):
            families[place] = family._replace(
                terms=(*family.terms, term), values=family.values + values
            )
            return
    families.append(SignalFamily(frequency, (), (term,), values))


def _change_in_half_a_cycle(noise: FittedNoise, frequency: float) -> float:
    """The variance of a wave that would change as much as the background does."""
    correlation = noise.process(np.array([0.5 / frequency / noise.time_scale]))[0][0]
    return noise.lasting * float(1 - correlation) / 2


def _is_in_broad_peak(model: Multiperiodic, frequency: float, fundamental: float) -> bool:
    """Whether a frequency is as near a harmonic as the wandering of spots could put it."""
    harmonic, most = round(frequency / fundamental), CALIBRATION.wander_harmonics
    share = np.interp(harmonic, (1, most), CALIBRATION.wander_widths)
    cycles = np.interp(harmonic, (1, most), CALIBRATION.wander_cycles)
    reach = float(min(share * fundamental, cycles / model.baseline))
    return harmonic <= most and abs(frequency - harmonic * fundamental) < reach


def _fundamental(model: Multiperiodic, mode: int, terms: list[int]) -> float:
    has_halves = any(model.terms[k].multiples[0][1] % 1 for k in terms)
    return model.modes[mode].frequency / (1 + has_halves)


def _is_multiple(frequency: float, lower: float, model: Multiperiodic) -> bool:
    multiple = round(frequency / lower)
    cycles_off = abs(frequency - multiple * lower) * model.baseline
    return 1 < multiple <= BUDGET.harmonics_ahead + 1 and cycles_off < BUDGET.tied_cycles


def _belongs(model: Multiperiodic, mode: int, fundamental: float, members: list[int]) -> bool:
    """Whether a mode cannot be resolved from a member, or from a low harmonic of the signal."""
    frequency = model.modes[mode].frequency
    harmonics = fundamental * np.arange(1, BUDGET.harmonics_ahead + 2)
    present = [abs(model.frequency_of(model.terms[k])) for k in model.terms_of(members)]
    nearest = abs(np.append(harmonics, present) - frequency).min()
    return bool(nearest * model.baseline < CALIBRATION.resolved_cycles)
