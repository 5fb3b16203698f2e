"""The scan: which widths are folded at which periods, and the peaks that it proposes."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.transits.boxes import Box, polish_box, same_period, widened_box
from misspec.periods.transits.dip_odds import TrialSpace, solar_width
from misspec.periods.transits.fast_folding import fold_periods
from misspec.periods.transits.lone_events import Weighed, weigh_events
from misspec.periods.transits.matches import (
    Matches,
    sample_matches,
)
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_PRIORS, ScanEffort
from misspec.runtime.kernels import kernel
from misspec.runtime.threads import map_threads

_WORTH_THREADS = 1e8  # Additions.
_PEAKS_A_PROPOSAL = 10
_WIDENED, _WIDER = 8, 1.3  # So many peaks may be one edge of a dip that is this much wider.
_FRACTIONS = (2, 3)
_FINEST_STEP = 0.5  # Of the resolution.


class Rung(NamedTuple):
    """One trial width, and the periods that it is folded at, in whole steps."""

    width: float
    step: float
    first: int
    last: int

    def additions(self, baseline: float) -> float:
        samples = baseline / self.step
        return samples * (self.last - self.first + 1) * math.log2(2 + 2 * samples / self.last)


class BoxPeaks(NamedTuple):
    log_ratio: Floats
    period: Floats
    epoch: Floats
    width: Floats


class Proposal(NamedTuple):
    log_odds: float
    box: Box
    depth: float
    snr: float


def plan_rungs(space: TrialSpace, efforts: tuple[ScanEffort, ...]) -> list[Rung]:
    """The finest of the efforts that the budget allows."""
    bins = space.bins
    for effort in efforts:
        rungs = _rungs(space, effort)
        work = [rung.additions(bins.baseline) for rung in rungs]
        if sum(work) <= DIP_BUDGET.additions_a_bin * len(bins.time):
            break
    while len(rungs) > 1 and sum(work[-len(rungs) :]) > DIP_BUDGET.most_additions:
        rungs.pop(0)
    return rungs


def _rungs(space: TrialSpace, effort: ScanEffort) -> list[Rung]:
    rungs: list[Rung] = []
    resolution = space.bins.resolution
    narrowest_at_a_day = effort.shortest_share * float(solar_width(1.0))
    width = max(resolution, narrowest_at_a_day * space.shortest ** (1 / 3))
    width = min(width, space.widest, DIP_PRIORS.widest_duty * space.shortest)
    while width <= space.widest:
        step = max(width / effort.steps_a_width, _FINEST_STEP * resolution)
        shortest = max(space.shortest, width / DIP_PRIORS.widest_duty)
        # Kepler's third law, with half a rung to spare.
        longest = min(space.longest, (width * effort.width_ratio**0.5 / narrowest_at_a_day) ** 3)
        if shortest <= longest or not rungs:
            first = max(int(shortest / step), 2)
            rungs.append(Rung(width, step, first, max(int(longest / step), first)))
        width *= effort.width_ratio
    return rungs


def scan_boxes(matches: Matches, space: TrialSpace, rungs: list[Rung], threads: int) -> BoxPeaks:
    def fold(rung: Rung) -> Floats:
        pull, information = sample_matches(matches, rung.width, rung.step, 0.0)
        ratio, period, epoch = fold_periods(pull, information, rung.first, rung.last)
        period = np.clip(period * rung.step, space.shortest, space.longest)
        return np.array([ratio, period, epoch * rung.step, np.full(len(ratio), rung.width)])

    work = sum(rung.additions(space.bins.baseline) for rung in rungs)
    folded = map_threads(fold, rungs, threads if work > _WORTH_THREADS else 1)
    return BoxPeaks(*np.concatenate(folded, axis=1))


def propose_boxes(
    matches: Matches, space: TrialSpace, peaks: BoxPeaks, lone_events: int, most: int
) -> list[Proposal]:
    """Up to `most` of the highest peaks, polished and weighed event by event; likeliest first."""

    def polished(box: Box) -> tuple[float, ...]:
        box = polish_box(matches, box, space.shortest, space.longest)
        return *weigh_box(matches, space, box, lone_events), *box

    odds = space.log_odds(peaks.log_ratio, peaks.period, peaks.width)
    order = np.argsort(-odds)[: _PEAKS_A_PROPOSAL * most]
    order = order[_distinct(peaks.period[order], peaks.width[order], space.bins.baseline, most)]
    hopeful = int(np.sum(odds[order] > odds[order[0]] - DIP_BUDGET.polished_within))
    boxes = np.array(peaks[1:])[:, order[: max(hopeful, DIP_BUDGET.fewest_polished)]]
    weighed = [polished(Box(*box)) for box in boxes.T.tolist()]
    for narrow in [Box(*each[-3:]) for each in sorted(weighed)[-_WIDENED:]]:
        if (wide := widened_box(matches, narrow, space.widest)).width > _WIDER * narrow.width:
            weighed.append(polished(wide))
    # The scan keeps one peak in many, and may have passed over the period of deep dips.
    best = Box(*max(weighed)[-3:])
    for parts in _FRACTIONS:
        if best.period / parts >= max(space.shortest, best.width / DIP_PRIORS.widest_duty):
            weighed.append(polished(best._replace(period=best.period / parts)))
    ratio, depth, snr, period, _, width = columns = np.array(weighed).T
    odds = space.log_odds(ratio, period, width)
    return [
        Proposal(odds.item(k), Box(*columns[-3:, k].tolist()), depth.item(k), snr.item(k))
        for k in np.argsort(-odds)
    ]


def weigh_box(matches: Matches, space: TrialSpace, box: Box, lone: int) -> Weighed:
    first = (box.epoch + box.width) % box.period - box.width
    pull, information = sample_matches(matches, box.width, box.period, first)
    return weigh_events(pull, information, lone, space.stretches(box.width), np.zeros(len(pull)))


@kernel
def _distinct(period: Floats, width: Floats, baseline: float, most: int) -> Ints:
    """The first `most` boxes that differ from all earlier ones in period or in width."""
    kept, count = np.empty(most, np.int64), 0
    for k in range(len(period)):
        box, is_new = Box(period[k], 0.0, width[k]), count < most
        for j in kept[: count * is_new]:
            alike = 0.5 < width[k] / width[j] < 2
            is_new &= not (alike and same_period(box, Box(period[j], 0.0, width[j]), baseline))
        if is_new:
            kept[count] = k
            count += 1
    return kept[:count]
