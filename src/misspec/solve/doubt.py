"""Whether to believe the fit that a user's start led to."""

import math

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.runtime.kernels import routine
from misspec.solve.firmness import least_stake
from misspec.solve.linearization import linearize
from misspec.solve.neighbourhood import Leftovers, leftovers
from misspec.solve.problems import Problems, Solution
from misspec.solve.roles import find_roles
from misspec.solve.search.rounds import explore
from misspec.solve.status import Status

# A start is in doubt if its fit leaves a variance or a feature so many standard errors beyond what
# noise does, or explains less than this share of the variance about a constant.
_DOUBTFUL_EXCESS, _DOUBTFUL_FEATURE, _DOUBTFUL_SHARE = 4.0, 1.5, 0.1
_LEAST_EXCESS = 0.5  # In variances of the noise. Long data are seldom whiter.
# A firm fit would lose this many times its rss with any parameter, and explains this share. The
# side minima of benchmarks/starts, reached from poor starts, lose under half of their rss.
_FIRMNESS, _FIRM_SHARE = 2.0, 0.8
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
    _doubt(*left, *found, problems.count, problems.rounding, size, judged, doubtful)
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
    doubtful: Bools,
) -> None:
    for k in range(len(doubtful)):
        allowed = max(_DOUBTFUL_EXCESS / math.sqrt(count[k]), _LEAST_EXCESS)
        by_chance = math.sqrt(2 * math.log(count[k]))  # The largest of so many normal numbers.
        misses = excess[k] > 1 + allowed or feature[k] > by_chance + _DOUBTFUL_FEATURE
        misses |= rss[k] > (1 - _DOUBTFUL_SHARE) * variation[k]
        misses &= judged and rss[k] > rounding[k]
        doubtful[k] = (misses or status[k] != _OK) and count[k] >= size


def unconfirmed(problems: Problems, start: Floats, solution: Solution, seed: int) -> Ints:
    """The fits in doubt, less the sound ones that are firm or that a searched start ends in too.

    A wrong model leaves more than noise too, and should not cost a search every time.
    """
    left = leftovers(problems, solution.params)
    doubtful = _doubts(problems, solution, left)
    if not len(which := doubtful.nonzero()[0]):
        return which
    unexplained, converged = solution.rss / np.maximum(left.variation, 0), solution.status == _OK
    if len(sound := (doubtful & converged & (unexplained <= 1 - _FIRM_SHARE)).nonzero()[0]):
        doubtful[sound] = ~_firm(problems.take(sound), solution.take(sound))
    if len(sound := (doubtful & converged).nonzero()[0]):
        some = problems.take(sound)
        second = explore(some, start[sound], 1, seed, roam=True)
        gap = (second.rss[:, 0] - solution.rss[sound]) * some.count / solution.rss[sound]
        doubtful[sound] = (np.abs(gap) > 1) | (unexplained[sound] > 1 - _DOUBTFUL_SHARE)
    return doubtful.nonzero()[0]


def _firm(problems: Problems, solution: Solution) -> Bools:
    """Whether losing any one width, rate or term would cost far more than is left to explain.

    The model then bends little over the length of the residuals, which leaves no room for a deeper
    minimum. The exceptions are a wave's neighbouring cycles, a threshold's neighbouring rows, and
    a mirror image of the shape, which takes a negative parameter.
    """
    model, params = problems.model, solution.params
    if model.oscillates or model.jumps or model.corners:
        return np.zeros(len(problems), bool)
    roles = find_roles(problems)
    firm = least_stake(problems, roles, params) > _FIRMNESS * solution.rss
    return firm & ((params[:, roles.scales] > 0).all(-1) | (len(roles.nonlinear) == 1))


def one_of_several(problems: Problems, chosen: Solution, deeper: Solution) -> Bools:
    """Whether the start picked one feature, such as a peak, and the deeper fit just has another.

    That fit then leaves more than noise too, and is worse on the rows that decide the first.
    """
    local = linearize(problems, chosen.params)
    misses = np.array([local.residuals, problems.residuals(deeper.params)])
    own, other = np.vecdot(misses**2, local.leverage**_FOCUS)
    return in_doubt(problems, deeper) & (other > 2 * own)
