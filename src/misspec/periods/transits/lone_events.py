"""The likelihood of a row of dips, given that any one of them may be something else."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_PRIORS
from misspec.runtime.kernels import routine

_SCATTER, _LONE_SIZE = DIP_PRIORS.depth_scatter, DIP_PRIORS.lone_event_size
_LONE_EVENTS, _LOUD = DIP_PRIORS.lone_events, DIP_BUDGET.event_sigmas
_MOST_LONE = 0.1
# Were its loud dips all lone, each would make the next less of a surprise, as this many others do.
_OWN_WORTH = 1 / 8
_DEPTH_STEPS, _DEPTH_SETTLED = 3, 0.02


class Weighed(NamedTuple):
    log_ratio: float  # Of the likelihoods with dips and without.
    depth: float
    snr: float  # Of the events that agree with that depth.


@routine
def _lone(share: float, size: float) -> float:
    """Cauchy's density of lone events, over a normal one's peak."""
    return share * _LONE_SIZE * np.sqrt(2 / np.pi) / (_LONE_SIZE**2 + size**2)


@routine
def weigh_events(
    pull: Floats, information: Floats, lone_events: float, stretches: float, suspect: Floats
) -> Weighed:
    """Dips of one depth at these events, in a curve with so many stretches and loud events.

    With or without them, any event may be a lone one of any size. So no single event counts for
    much, however deep, and none can refute the rest. `suspect` is the least such chance of each.
    """
    depth = pull.sum() / (information.sum() + 1e-300)
    own = 0
    for k in range(len(pull)):
        own += pull[k] > _LOUD * np.sqrt(information[k]) > 0
    expected_lone = _LONE_EVENTS + max(lone_events - own, 0) + _OWN_WORTH * min(own, lone_events)
    lone_share, best = min(expected_lone / stretches, _MOST_LONE), Weighed(0.0, 0.0, 0.0)
    for _ in range(_DEPTH_STEPS if depth > 0 else 0):
        ratio = kept_pull = kept_information = 0.0
        for k in range(len(pull)):
            if information[k] <= 0:
                continue
            root = np.sqrt(information[k])
            seen, expected = pull[k] / root, depth * root
            share = max(lone_share, suspect[k])
            lone, lone_instead = _lone(share, seen - expected), _lone(share, seen)
            variance = 1 + (_SCATTER * expected) ** 2
            dip = np.exp(-0.5 * (seen - expected) ** 2 / variance) / np.sqrt(variance)
            ratio += np.log((dip + lone) / (np.exp(-0.5 * seen**2) + lone_instead))
            # Even refuted events keep a say, so that a depth that fits none of them moves on.
            kept = max(dip / (dip + lone), 1e-3 / (1 + (seen - expected) ** 2))
            kept_pull += kept * pull[k]
            kept_information += kept * information[k]
        if ratio > best.log_ratio:
            best = Weighed(ratio, depth, kept_pull / np.sqrt(kept_information))
        previous, depth = depth, kept_pull / kept_information
        if depth <= 0 or abs(depth - previous) < _DEPTH_SETTLED * depth:
            break
    return best
