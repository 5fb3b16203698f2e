"""Naming how each signal stands to the stronger ones."""

from itertools import combinations

import numpy as np

from misspec.arrays import Floats
from misspec.periods.settings import CALIBRATION

# The multiples of two frequencies that may combine, simplest first.
_ORDERS = sorted(
    ((a, b) for a in range(-3, 4) for b in range(-3, 4) if a and b and max(a, b) > 0),
    key=lambda pair: abs(pair[0]) + abs(pair[1]),
)
_MODULATED = (1, 2, 3, 4)  # The harmonics that may have side peaks.
_PARENTS = 6  # Among more, some combination would match any frequency.


def name_relations(
    frequency: Floats, error: Floats, is_wave: list[bool], baseline: float
) -> list[str]:
    """For signals in order of strength: "" if independent, else such as "2 f1 - f2".

    Waves combine and modulate; dips do not.
    """
    names: list[str] = []
    for k in range(len(frequency)):
        parents = [j for j in range(k) if is_wave[j] and is_wave[k] and not names[j]][:_PARENTS]
        least, most = np.array(CALIBRATION.related_cycles) / baseline
        reach = np.clip(CALIBRATION.related_sigmas * error[k], least, most)
        name = _side_peak(frequency, k, parents, reach) or _combination(
            frequency, k, parents, reach
        )
        names.append(name)
    return names


def _combination(frequency: Floats, k: int, parents: list[int], reach: float) -> str:
    for orders in _ORDERS:
        for pair in combinations(parents, 2):
            if (
                abs(orders[0] * frequency[pair[0]] + orders[1] * frequency[pair[1]] - frequency[k])
                < reach
            ):
                first, second = sorted(zip(orders, pair, strict=True), key=lambda each: each[0] < 0)
                return f"{_times(*first)} {'-' if second[0] < 0 else '+'} {_times(*second)}"
    return ""


def _times(multiple: int, signal: int) -> str:
    return f"{abs(multiple)} f{signal + 1}".removeprefix("1 ")


def _side_peak(frequency: Floats, k: int, parents: list[int], reach: float) -> str:
    """Modulation sets peaks at one distance from a signal's harmonics, mostly on both sides."""
    for j in parents:
        harmonic = np.rint(frequency / frequency[j])
        distance = abs(frequency - harmonic * frequency[j])
        is_near = np.isin(harmonic, _MODULATED) & (
            distance < CALIBRATION.modulation_share * frequency[j]
        )
        partners = is_near & (abs(distance - distance[k]) < 2 * reach)
        if is_near[k] and partners.sum() > 1:
            return f"side peak of f{j + 1}"
    return ""
