"""Whether to believe the fit that a user's start led to."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.solve.linearization import linearize
from misspec.solve.neighbourhood import leftovers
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


def in_doubt(problems: Problems, solution: Solution) -> Bools:
    """Whether a fit from the user's start may have missed what is in the data."""
    left = leftovers(problems, solution.params)
    allowed = np.maximum(_DOUBTFUL_EXCESS / np.sqrt(problems.count), _LEAST_EXCESS)
    by_chance = np.sqrt(2 * np.log(problems.count))  # The largest of so many normal numbers.
    misses = (left.excess > 1 + allowed) | (left.feature > by_chance + _DOUBTFUL_FEATURE)
    misses |= _explains_under(_DOUBTFUL_SHARE, problems, solution.rss)
    misses &= problems.model.pointwise or len(problems.model.names) <= _MOST_DOUBTED
    if misses.any():
        misses &= solution.rss > problems.rounding
    doubtful = (solution.status != int(Status.OK)) | misses
    return doubtful & (problems.count >= len(problems.model.names))


def _explains_under(share: float, problems: Problems, rss: Floats) -> Bools:
    """Whether a fit explains less than this share of the variance about a constant."""
    y, roots = problems.y, problems.root_weights
    if roots.size:
        y = np.where(roots > 0, y * roots, 0.0)
        level = np.vecdot(y, roots) ** 2 / np.vecdot(roots, roots)
    else:
        level = y.sum(-1) ** 2 / y.shape[1]
    return rss > (1 - share) * (np.vecdot(y, y) - level)


def unconfirmed(problems: Problems, start: Floats, solution: Solution, seed: int) -> Ints:
    """The fits in doubt, less the sound ones that are firm or that a searched start ends in too.

    A wrong model leaves more than noise too, and should not cost a search every time.
    """
    if not (doubtful := in_doubt(problems, solution)).any():
        return np.empty(0, np.int64)
    if len(sound := np.flatnonzero(doubtful & (solution.status == Status.OK))):
        doubtful[sound] = ~_firm(problems.take(sound), solution.take(sound))
    if len(sound := np.flatnonzero(doubtful & (solution.status == Status.OK))):
        some = problems.take(sound)
        second = explore(some, start[sound], 1, seed, roam=True)
        gap = (second.rss[:, 0] - solution.rss[sound]) * some.count / solution.rss[sound]
        poor = _explains_under(_DOUBTFUL_SHARE, some, solution.rss[sound])
        doubtful[sound] = (np.abs(gap) > 1) | poor
    return np.flatnonzero(doubtful)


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
    scales = [j for j in roles.nonlinear if not roles.is_place[j]]
    chosen = scales + [term.amplitudes[0] for term in roles.summands if len(term.amplitudes) == 1]
    basis = linearize(problems, params).basis[:, chosen] / params[:, chosen, None]
    firm = (np.vecdot(basis, basis) * solution.rss[:, None] < 1 / _FIRMNESS).all(-1)
    firm &= (params[:, scales] > 0).all(-1) | (len(roles.nonlinear) == 1)
    return firm & ~_explains_under(_FIRM_SHARE, problems, solution.rss)


def one_of_several(problems: Problems, chosen: Solution, deeper: Solution) -> Bools:
    """Whether the start picked one feature, such as a peak, and the deeper fit just has another.

    That fit then leaves more than noise too, and is worse on the rows that decide the first.
    """
    local = linearize(problems, chosen.params)
    misses = np.array([local.residuals, problems.residuals(deeper.params)])
    own, other = np.vecdot(misses**2, local.leverage**_FOCUS)
    return in_doubt(problems, deeper) & (other > 2 * own)
