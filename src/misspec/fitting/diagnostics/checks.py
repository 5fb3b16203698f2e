"""The statistics behind `diagnose`. Each gives (statistic, p-value) for a block, as (2, m)."""

from itertools import combinations

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.designed import LocalNoise
from misspec.covariance.estimator import inverse
from misspec.covariance.neighbours import Differences, differences
from misspec.covariance.sequence import LEAST_ROWS, likely_sequence
from misspec.covariance.shared_errors import group_pvalue, replicate_labels, replicate_pvalue
from misspec.fitting.block import Block
from misspec.solve.linearization import Linearization, from_weighted, gram
from misspec.weights.dependence import ranks, sigma_trend, size_trend, trend_test
from misspec.weights.robust_start import running_median
from misspec.weights.sharing import split_by_shifts

_MOST_PRODUCTS = 10
_MEMORIES_TRIED = 1.2  # In effect: the correlation test takes the best of a few that overlap.
_STRAY_LEVEL = 0.002  # That a sound fit is said to have a stray row.
_MOST_STRAYS, _UNEVEN_LEVEL = 10_000, 0.05
_STRAY_WINDOW = 31  # Rows over which uneven noise is taken to be steady.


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


def correlation(block: Block) -> Floats:
    """That of successive residuals, along an input or in the order of the rows."""
    from scipy.special import ndtr

    sequence = likely_sequence(block.fitted)
    pvalue = np.minimum(_MEMORIES_TRIED * ndtr(-sequence.correlation), 1.0)
    testable = np.isfinite(sequence.correlation) & (sequence.count >= LEAST_ROWS)
    statistic = sequence.neighbour_correlation(block.local.residuals)
    return np.where(testable, [statistic, pvalue], np.nan)


def shared_errors(block: Block) -> Floats:
    """The variance between groups, or else sets of replicates, over that within them."""
    fitted, groups = block.fitted, block.sample.groups
    if groups is not None:
        split, pvalue = split_by_shifts(block.local, groups), group_pvalue(fitted, groups)[0]
    elif (labels := replicate_labels(fitted)) is not None:
        pvalue = replicate_pvalue(fitted, labels, split := split_by_shifts(block.local, labels))
    else:
        return np.full((2, len(block.params)), np.nan)
    return np.array([np.where(np.isnan(pvalue), np.nan, split.between / split.within), pvalue])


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


def stray_rows(block: Block) -> Ints:
    """The rows of the first problem that lie far off, judged so that they cannot hide each other.

    That is Rosner's test: the k largest residuals are strays if the k-th stands out from the rest.
    """
    from scipy.special import stdtr

    local, problems = block.local, block.sample.problems
    sizes, most_dof = np.abs(local.residuals) / np.sqrt(local.slack), np.inf
    if size_trend(sizes, problems)[0] < _UNEVEN_LEVEL:
        sizes, most_dof = sizes / running_median(sizes, problems, _STRAY_WINDOW), _STRAY_WINDOW / 2
    squares = np.nan_to_num(sizes[0] ** 2)
    suspects = np.arange(min(max(local.dof[0] // 4, 1), _MOST_STRAYS))
    order = np.argpartition(-squares, suspects[-1])
    order, others = order[: len(suspects)], squares[order[len(suspects) :]].sum()
    order = order[np.argsort(-squares[order])]
    squares, dof = squares[order], local.dof[0] - 1 - suspects
    rest = others + np.append(squares[:0:-1].cumsum()[::-1], 0)
    # The squares are corrected for leverage, so each row counts in full.
    deviations = np.sqrt(squares / rest * (local.count[0] - 1 - suspects))
    chance = 2 * local.count[0] * stdtr(np.minimum(dof, most_dof), -deviations)
    exact = local.rss[0] < 1e-24 * np.nansum((problems.y * local.roots) ** 2)
    found = np.flatnonzero((chance < _STRAY_LEVEL) & ~exact)
    return np.sort(order[: found.max(initial=-1) + 1])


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
