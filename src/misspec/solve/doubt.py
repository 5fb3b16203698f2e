"""Whether to believe the fit that a user's start led to."""

import math

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.runtime.kernels import routine
from misspec.solve.firmness import baseline_rss, is_plain_wave, least_stake, sizes_of
from misspec.solve.linearization import linearize
from misspec.solve.neighbourhood import Leftovers, evenly_spaced, leftovers
from misspec.solve.problems import Problems, Solution
from misspec.solve.roles import find_roles
from misspec.solve.search.rounds import explore
from misspec.solve.search.shortcut import from_best_shape, suits_shapes
from misspec.solve.search.spread import can_spread
from misspec.solve.status import Status

# A start is in doubt if its fit leaves a variance or a feature so many standard errors beyond what
# noise does, or explains less than this share of the variance about a constant.
_DOUBTFUL_EXCESS, _DOUBTFUL_FEATURE, _DOUBTFUL_SHARE = 4.0, 1.5, 0.1
# In variances: what a wave at a wrong frequency may explain. On sparse rows nothing else shows it.
_LUCKY_GAIN = 30.0
_LEAST_EXCESS = 0.5  # In variances of the noise. Long data are seldom whiter.
# A firm fit would lose this many times its rss with any parameter, and explains this share. The
# side minima of benchmarks/starts, reached from poor starts, lose under half of their rss.
_FIRMNESS, _FIRM_SHARE = 2.0, 0.8
# In variances. Two places for a term that explains nothing at either differ by little more.
_SAME_MINIMUM = 0.005
_FOCUS = 4  # A power of the leverage, by which a baseline's many rows count for little.
_MOST_DOUBTED = 20  # Parameters of a black box, whose search takes calls by their square.
_OK = int(Status.OK)


def in_doubt(problems: Problems, solution: Solution) -> Bools:
    """Whether a fit from the user's start may have missed what is in the data."""
    return _doubts(problems, solution, leftovers(problems, solution.params))


def _doubts(problems: Problems, solution: Solution, left: Leftovers) -> Bools:
    model, doubtful = problems.model, np.empty(len(problems), bool)
    size, found = len(model.names), (solution.rss, solution.status)
    judged = model.pointwise or size <= _MOST_DOUBTED
    luck = _LUCKY_GAIN * model.oscillates
    _doubt(*left, *found, problems.count, problems.rounding, size, judged, luck, doubtful)
    return doubtful


@routine
def _doubt(
    excess: Floats,
    feature: Floats,
    variation: Floats,
    rss: Floats,
    status: Ints,
    count: Ints,
    rounding: Floats,
    size: int,
    judged: bool,
    luck: float,
    doubtful: Bools,
) -> None:
    for k in range(len(doubtful)):
        allowed = max(_DOUBTFUL_EXCESS / math.sqrt(count[k]), _LEAST_EXCESS)
        by_chance = math.sqrt(2 * math.log(count[k]))  # The largest of so many normal numbers.
        misses = excess[k] > 1 + allowed or feature[k] > by_chance + _DOUBTFUL_FEATURE
        misses |= rss[k] > (1 - _DOUBTFUL_SHARE) * variation[k]
        misses |= (variation[k] - rss[k]) * count[k] < luck * rss[k]
        misses &= judged and rss[k] > rounding[k]
        doubtful[k] = (misses or status[k] != _OK) and count[k] >= size


def unconfirmed(problems: Problems, start: Floats, solution: Solution, seed: int) -> Ints:
    """The fits in doubt, less the sound ones that are firm or that a searched start ends in too.

    A wrong model leaves more than noise too, and should not cost a search every time.
    """
    left = leftovers(problems, solution.params)
    if problems.model.oscillates:  # A wave that was missed may look like noise about the baseline.
        bare = baseline_rss(problems, find_roles(problems), solution.params)
        left = left._replace(variation=np.fmin(left.variation, bare))
    doubtful = _doubts(problems, solution, left)
    if not len(which := doubtful.nonzero()[0]):
        return which
    unexplained, converged = solution.rss / np.maximum(left.variation, 0), solution.status == _OK
    if len(sound := (doubtful & converged & (unexplained <= 1 - _FIRM_SHARE)).nonzero()[0]):
        doubtful[sound] = ~_firm(problems.take(sound), solution.take(sound))
    if len(sound := (doubtful & converged).nonzero()[0]):
        some, rss = problems.take(sound), solution.rss[sound]
        gap = (_second_opinion(some, start[sound], seed) - rss) * some.count / rss
        poor = unexplained[sound] > 1 - _DOUBTFUL_SHARE
        doubtful[sound] = ~(np.abs(gap) <= _SAME_MINIMUM) | poor
    return doubtful.nonzero()[0]


def _second_opinion(problems: Problems, start: Floats, seed: int) -> Floats:
    """The rss (m,) reached from another start. Ready-made shapes could miss a narrow feature."""
    roles = find_roles(problems)
    if not roles.has_place and suits_shapes(problems, roles) and can_spread(problems, roles):
        return from_best_shape(problems, roles).rss
    return explore(problems, start, 1, seed, roam=True).rss[:, 0]


def _firm(problems: Problems, solution: Solution) -> Bools:
    """Whether losing any one width, rate or term would cost far more than is left to explain.

    The model then bends little over the length of the residuals, which leaves no room for a deeper
    minimum. The exceptions are a wave's aliases and other cycles, a threshold's neighbouring rows,
    and a mirror image of the shape, which takes a negative parameter.
    """
    model, params = problems.model, solution.params
    roles = find_roles(problems)
    if model.jumps or model.corners or (model.oscillates and not is_plain_wave(roles)):
        return np.zeros(len(problems), bool)
    firm = least_stake(problems, roles, params) > _FIRMNESS * solution.rss
    if model.oscillates:
        firm &= evenly_spaced(problems)
    return firm & ((params[:, sizes_of(roles)] > 0).all(-1) | (len(roles.nonlinear) == 1))


def one_of_several(problems: Problems, chosen: Solution, deeper: Solution) -> Bools:
    """Whether the start picked one feature, such as a peak, and the deeper fit just has another.

    That fit then leaves more than noise too, and is worse on the rows that decide the first.
    """
    local = linearize(problems, chosen.params)
    misses = np.array([local.residuals, problems.residuals(deeper.params)])
    own, other = np.vecdot(misses**2, local.leverage**_FOCUS)
    return in_doubt(problems, deeper) & (other > 2 * own)
