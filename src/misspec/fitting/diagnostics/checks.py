"""The statistics behind `diagnose`. Each gives (statistic, p-value) for a block, as (2, m)."""

from itertools import combinations

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.designed import LocalNoise
from misspec.covariance.estimator import inverse
from misspec.covariance.neighbours import Differences, differences
from misspec.fitting.block import Block
from misspec.solve.linearization import Linearization, from_weighted, gram
from misspec.weights.dependence import ranks, sigma_trend, trend_test

_MOST_PRODUCTS = 10


def score_test(local: Linearization, extra: Floats) -> Floats:
    """Whether weighted columns (k, m, n) explain the residuals: (statistic, dof, p-value).

    Each row's variance is taken from its own residual, so the noise may be uneven.
    """
    from scipy.special import chdtrc

    columns = np.concatenate([local.q, extra])
    added = from_weighted(columns, local.residuals, local.roots, local.count)
    new, dof = added.q[len(local.q) :], added.determined[:, len(local.q) :].sum(-1)
    score = np.vecdot(new, local.residuals).T[..., None]
    statistic = (score.mT @ inverse(gram(new, local.residuals**2)) @ score)[:, 0, 0]
    return np.array([statistic, dof, np.where(dof > 0, chdtrc(dof, statistic), np.nan)])


def lack_of_fit(block: Block) -> Floats:
    """Looks for broad waves in the residuals, and for fine structure between neighbouring rows."""
    local = block.local
    statistic, _, broad = score_test(local, _waves(block) * local.roots)
    fine = _neighbour_test(block)
    # The broad test finds most misfit, so it gets most of the level. The two overlap.
    pvalue = np.minimum(np.fmin(broad / 0.9, fine / 0.2), 1.0)
    return np.array([statistic, np.where(local.dof > 1, pvalue, np.nan)])


def _waves(block: Block) -> Floats:
    """Low cosines of each input's rank, and products of pairs."""
    present = block.sample.problems.present
    angle = np.pi * (ranks(np.where(present, block.columns, np.nan)) + 0.5)
    angle /= block.local.count[:, None]
    orders = range(2, 6 if len(angle) == 1 else 4)
    pairs = list(combinations(np.cos(angle), 2))[:_MOST_PRODUCTS]
    waves = [np.cos(order * angle) for order in orders]
    return np.concatenate([*waves, *(left[None] * right for left, right in pairs)])


def _neighbour_test(block: Block) -> Floats:
    """The one-sided p-value that residuals resemble those of their neighbours."""
    from scipy import sparse
    from scipy.special import ndtr

    local = block.local
    matrix = differences(
        block.sample.problems.inputs.columns, local.roots, slopes=False, keep_isolated=False
    ).matrix
    links = -(matrix + matrix.T - 2 * sparse.diags_array(matrix.diagonal()))
    near, squares = Differences(links), local.residuals**2 / local.slack
    # Fitting makes neighbouring residuals slightly negatively correlated.
    expected = -np.vecdot(local.q * squares, near(local.q)).sum(0)
    spread = np.sqrt(2 * np.vecdot(squares, Differences(links.power(2))(squares)))
    return ndtr((expected - np.vecdot(local.residuals, near(local.residuals))) / spread)


def uneven_noise(block: Block) -> Floats:
    """Koenker's test on the size of the weighted residuals."""
    local = block.local
    sizes = np.abs(local.residuals) / np.sqrt(local.slack)
    statistic, _, pvalue = trend_test(sizes, block.sample.problems)
    return np.array([statistic, pvalue])


def sigma_depends_on_inputs(block: Block) -> Floats:
    statistic, _, pvalue = sigma_trend(
        block.sample.required_sigma("this check"), block.sample.problems
    )
    return np.array([statistic, pvalue])


def sigma_misreported(block: Block) -> Floats:
    """The noise between neighbouring rows, which misfit does not reach, in units of sigma."""
    from scipy.special import chdtr, chdtrc

    problems = block.sample.problems
    local = block.local.refitted(problems.roots / block.sample.required_sigma("this check"))
    matrix = differences(problems.inputs.columns, local.roots, slopes=True, keep_isolated=False)
    variance, dof = LocalNoise(local, matrix).pooled()
    tail = np.minimum(chdtr(dof, dof * variance), chdtrc(dof, dof * variance))
    return np.array([np.sqrt(variance), 2 * tail])


def studentized(block: Block) -> Floats:
    """Each weighted residual (m, n) in units of the spread of all the others."""
    local = block.local
    squares = local.residuals**2 / local.slack
    others = np.maximum(local.rss[:, None] - squares, 0) / (local.dof - 1)[:, None]
    return np.nan_to_num(np.sqrt(squares / others), posinf=np.inf)


def outliers(block: Block) -> Floats:
    """The largest studentised residual, allowing for the number of rows."""
    from scipy.special import stdtr

    largest = studentized(block).max(-1)
    single = 2 * stdtr(block.local.dof - 1, -largest)
    return np.array([largest, -np.expm1(block.local.count * np.log1p(-single))])


def leverage(block: Block) -> Floats:
    return np.array([block.local.leverage.max(-1), np.full(len(block.params), np.nan)])


def inflation(block: Block) -> Floats:
    """How many times (m, p) each error exceeds what it would be were the others known."""
    norms = np.linalg.norm(block.local.factor[:, :-1, :-1], axis=1)
    ratio = np.linalg.norm(block.local.basis, axis=2) * norms
    unit = np.broadcast_to(np.eye(ratio.shape[1]), block.local.basis.shape)
    return np.where(block.redundant.any(-1, keepdims=True) & block.unbounded(unit), np.inf, ratio)


def identifiability(block: Block) -> Floats:
    return np.array([inflation(block).max(-1), np.full(len(block.params), np.nan)])


def looks_designed(block: Block) -> bool:
    """Whether the first problem's inputs are replicated, or evenly spaced in x or log x."""
    columns = block.columns[:, 0, block.sample.problems.present[0]]
    if np.unique(columns, axis=1).shape[1] <= columns.shape[1] / 2:
        return True
    return all(
        _even(levels) or _even(np.log(levels[levels > 0])) for levels in map(np.unique, columns)
    )


def _even(levels: Floats) -> bool:
    gaps = np.diff(levels)
    return len(gaps) > 1 and bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.02) > 0.8)
