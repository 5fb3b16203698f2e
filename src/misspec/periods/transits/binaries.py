"""Whether a row of dips is one of two eclipses, or is really both."""

import math

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.box_scan import weigh_box
from misspec.periods.transits.boxes import best_box, polish_box
from misspec.periods.transits.dip_odds import TrialSpace
from misspec.periods.transits.matches import (
    Matches,
    match_boxes,
)
from misspec.periods.transits.stellar_noise import StellarNoise
from misspec.periods.transits.transit_fit import (
    EPOCH,
    ODD_EVEN,
    TransitFit,
    box_of,
)
from misspec.periods.transits.transit_shape import DipTrain
from misspec.periods.transits.tuning import DIP_CALIBRATION

_SECONDARY_WIDTHS = 1.5  # The factor by which its trial widths differ from the primary's.
_FEWEST_TO_DOUBLE = 3
_APART = 0.9  # Of both durations. Anything nearer only makes up for the first dip's misfit.
_CENTRED = 0.05  # Of the duration: a misfit of shape may move an eclipse this far.


def unequal_dips(space: TrialSpace, fit: TransitFit) -> list[DipTrain]:
    """The two eclipses that the dips really are, or none."""
    return _odd_and_even(space, fit) or _two_in_three(space, fit)


def _odd_and_even(space: TrialSpace, fit: TransitFit) -> list[DipTrain]:
    """Two rows at twice the period, if alternate dips differ by more than all dips do."""
    train = fit.train
    differ = abs(fit.odd_even) > DIP_CALIBRATION.odd_even_sigmas * fit.error[ODD_EVEN]
    enough = np.count_nonzero(fit.information) >= _FEWEST_TO_DOUBLE
    if not (differ and enough and 2 * train.period <= space.longest):
        return []
    even = train._replace(period=2 * train.period, depth=train.depth - fit.odd_even)
    return [even, even._replace(epoch=train.epoch + train.period, depth=train.depth + fit.odd_even)]


def _two_in_three(space: TrialSpace, fit: TransitFit) -> list[DipTrain]:
    """Two rows at three times the period, if every third dip is missing: an eccentric binary."""
    train, turn = fit.train, fit.cycle % 3
    information = np.bincount(turn, fit.information, 3)
    if 3 * train.period > space.longest or np.bincount(turn, minlength=3).min() < 2:
        return []
    depth = np.bincount(turn, fit.pull) / (information + 1e-300)
    scatter = max(
        np.mean((fit.pull - depth[turn] * fit.information) ** 2 / (fit.information + 1e-300)), 1
    )
    missing, *others = np.argsort(depth).tolist()
    lack = (train.depth - depth[missing]) * math.sqrt(information[missing] / scatter)
    if lack < DIP_CALIBRATION.odd_even_sigmas or depth[missing] > train.depth / 2:
        return []
    rows = [train._replace(epoch=train.epoch + k * train.period, depth=depth[k]) for k in others]
    return [each._replace(period=3 * train.period) for each in rows]


def with_secondary(
    space: TrialSpace, noise: StellarNoise, matches: Matches, residual: Floats, train: DipTrain
) -> list[DipTrain]:
    """The row and another at its period, if some other phase shows one."""
    if noise.lines:
        matches = match_boxes(space.bins, noise, noise.pull(residual, True), space.widest, matches)
    own = box_of(train)
    narrowest = max(own.width / _SECONDARY_WIDTHS, space.bins.resolution)
    box = best_box(matches, own.period, narrowest, own.width * _SECONDARY_WIDTHS, own)
    box = polish_box(matches, box, own.period, own.period)
    ratio, depth, _ = weigh_box(matches, space, box, noise.lone_events)
    if 2 * ratio < DIP_CALIBRATION.secondary_snr**2:
        return []
    duration = train.duration * box.width / own.width
    return [train, train._replace(epoch=box.epoch, depth=depth, duration=duration)]


def is_secondary(primary: TransitFit, other: TransitFit) -> bool:
    first, second = primary.train, other.train
    apart = abs((second.epoch - first.epoch + first.period / 2) % first.period - first.period / 2)
    clear = apart > _APART * (first.duration + second.duration)
    return clear and other.snr > DIP_CALIBRATION.secondary_snr


def could_be_one(space: TrialSpace, one: TransitFit, other: TransitFit) -> bool:
    """Whether two eclipses are so alike, and half a period apart, that odd and even must decide."""
    first, second = one.train, other.train
    late = (second.epoch - first.epoch) % first.period - first.period / 2
    reach = DIP_CALIBRATION.odd_even_sigmas * math.hypot(one.error[EPOCH], other.error[EPOCH])
    centred = abs(late) < max(reach, _CENTRED * first.duration)
    return centred and second.depth > first.depth / 2 and first.period / 2 >= space.shortest
