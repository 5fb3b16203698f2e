"""Whether sigma depends on the inputs, so that weights change what a wrong model estimates."""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.inputs import standardized
from misspec.solve.linearization import regression
from misspec.solve.problems import Problems
from misspec.weights.losses import row_medians

_USUAL = 3.0  # Median sizes, which is two standard deviations.


def ranks(values: Floats) -> Floats:
    """Ranks along the last axis from 0, with ties averaged and NaN last."""
    flat = np.where(np.isnan(values), np.inf, values).reshape(-1, values.shape[-1])
    rows, order = np.arange(len(flat))[:, None], flat.argsort()
    ordered, is_first = flat[rows, order], np.ones(flat.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(is_first)
    ties = np.diff(firsts, append=flat.size)
    flat[rows, order] = np.repeat(firsts % flat.shape[1] + (ties - 1) / 2, ties).reshape(flat.shape)
    return flat.reshape(values.shape)


def trend_test(values: Floats, problems: Problems) -> tuple[Floats, Ints, Floats]:
    """(n - 1) R^2 of `values` on each input and its square, its degrees of freedom and p-value."""
    from scipy.special import chdtrc

    present = problems.present
    inputs = standardized(problems.inputs.columns, present)
    columns = np.concatenate([inputs, standardized(inputs**2, present)])
    target = standardized(values[None], present)[0]
    local = regression(columns, target, problems.roots, problems.count)
    statistic = (local.count - 1) * (np.vecdot(target, target) - local.rss) / local.count
    return statistic, local.rank, chdtrc(np.maximum(local.rank, 1), np.maximum(statistic, 0))


def size_trend(sizes: Floats, problems: Problems) -> Floats:
    """The p-value that the residuals' sizes follow the inputs, which a few strays cannot lower."""
    return trend_test(np.fmin(sizes, _USUAL * row_medians(sizes, problems.present)), problems)[2]


def sigma_trend(sigma: Floats, problems: Problems) -> tuple[Floats, Ints, Floats]:
    return trend_test(ranks(np.where(problems.present, sigma, np.nan)), problems)
