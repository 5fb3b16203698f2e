"""Errors that rows share, as replicates do through one dilution, or a group through its batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.clusters import Clusters, ClusterSandwich
from misspec.covariance.designed import ChosenInputs, LocalNoise, design_differences
from misspec.covariance.estimator import Covariance, Fitted, Recipe
from misspec.covariance.mixture import LawMeats, NoiseMixture, WeighedLaws
from misspec.solve.linearization import Linearization, gram
from misspec.weights.input_errors import input_slopes
from misspec.weights.sharing import VarianceSplit, distinct_rows, pooled, split_by_shifts, unshifted
from misspec.weights.weighting import group_totals

# The tests have little power, and a missed error costs more than a needless allowance.
_LEVEL, _ROUGH_LEVEL, _GROUPS_LEVEL = 0.25, 0.5, 0.15
_FEW_GROUPS, _FEW_GROUPS_LEVEL = 3, 0.05  # So few make the allowance large, and need more evidence.
_APART_COST = 5  # The test of separate parameters is the second, and gets this much less level.
_LEAST_REPEATS = 0.2  # Of the rows. Fewer are chance ties.
_MOST_UNEVEN_REPLICATES = 20  # Larger sets of unequal size are a discrete input that was sampled.
# Unless their means miss the curve at this level, with this many to spare, and the differences of
# neighbours keep this share of that variance.
_SAMPLED_LEVEL, _LEAST_LEVELS, _RAGGED = 0.01, 3, 0.4
_MANY_SETS = 15  # Degrees of freedom between sets, from which on their means speak for themselves.

# The laws of sharing: its variance over that of a set's mean, and the prior of each of `_shapes`.
_SIZES = np.array([3, 9, 27, 81, 243, 1e3, 5e3, 3e4])
_SHAPE_PRIOR = np.array([0.2, 0.05, 0.75])
# Each law's multiples of the unshared variance and of each shape.
_MIX = np.insert(np.insert(np.kron(np.eye(3), _SIZES[:, None]), 0, 0.0, axis=0), 0, 1.0, axis=1)
# They are used from this Bayes factor on, which one fit in seven reaches when nothing is shared.
# Declared inputs start from narrower errors, so a miss costs them more.
_LEAST_EVIDENCE, _LEAST_DECLARED_EVIDENCE = 0.2, 0.14
_UNSHARED_PRIOR = 0.01  # Small, since the fits that got this far must make up for those missed.

# Some problems of a block, and the errors that allow for what their rows share.
Allowance = tuple[Ints, Covariance]

REPLICATES = Recipe(
    "replicates",
    "widened, since replicates seem to miss the curve together: they may share an error, such as "
    "that of a dilution, or the model misses",
)
GROUPS = Recipe(
    "cluster", "from whole groups (cluster sandwich), since the rows of a group may share an error"
)


def replicate_labels(fitted: Fitted) -> Ints | None:
    """A number (m, n) for each distinct input, or None if no problem has more than chance ties."""
    sample, count = fitted.sample, fitted.local.count
    order = (sample.setpoints or sample.problems).order
    rows = order.rows.shape[1] if sample.setpoints else count
    if not order.tied or (rows - order.distinct < _LEAST_REPEATS * count).all():
        return None
    columns = (sample.setpoints or sample.problems.inputs).columns
    return np.broadcast_to(distinct_rows(columns), sample.problems.y.shape)


def replicate_pvalue(fitted: Fitted, labels: Ints, split: VarianceSplit) -> Floats:
    """Of the hypothesis that replicates share no error; NaN where there are none to speak of."""
    local = fitted.local
    present = np.sign(local.roots)
    sizes, rows = group_totals(present, labels), np.maximum(local.count, 1)
    mean = np.vecdot(sizes, present) / rows
    variance = np.vecdot((sizes - mean[:, None]) ** 2, present) / rows
    # Sampling would give the sizes a variance near their mean.
    sampled = (mean > _MOST_UNEVEN_REPLICATES) & (variance > mean / 10)
    sampled &= fitted.sample.design == "random"
    # Misfit is smooth from one level to the next, and a shared error is not.
    doubtful = sampled & (split.pvalue < _SAMPLED_LEVEL) & (split.between_dof >= _LEAST_LEVELS)
    if len(which := np.flatnonzero(doubtful)):
        rough = _between_neighbours(fitted.take(which), labels[which]).between
        sampled[which] = rough < _RAGGED * split.between[which]
    return np.where(
        sampled | (split.within_dof < _LEAST_REPEATS * local.count), np.nan, split.pvalue
    )


def shared_by_replicates(fitted: Fitted) -> Iterator[Allowance]:
    """Errors from the sets' own means where there are many, and else from laws of the sharing."""
    if (labels := replicate_labels(fitted)) is None:
        return
    split = split_by_shifts(fitted.local, labels)
    pvalue, many = replicate_pvalue(fitted, labels, split), split.between_dof >= _MANY_SETS
    # Smooth misfit is no shared error, but few sets show that only if the user vouches for it.
    declared = fitted.sample.design != "random"
    if len(which := np.flatnonzero((many | declared) & (pvalue < _LEVEL))):
        rough = _between_neighbours(fitted.take(which), labels[which]).pvalue
        pvalue[which[rough > np.where(many[which], _LEVEL, _ROUGH_LEVEL)]] = np.nan
    if len(which := np.flatnonzero(many & (pvalue < _LEVEL))):
        covariance = ChosenInputs().estimate(_collapsed(fitted.take(which), labels[which]))
        covariance.recipe[:] = REPLICATES
        yield which, covariance
    if len(which := np.flatnonzero(~many & np.isfinite(pvalue))):
        laws, meats = _weigh_sharing(fitted.take(which), labels[which])
        evidence = (1 / laws.odds[:, 0] - 1) * _UNSHARED_PRIOR
        least = _LEAST_DECLARED_EVIDENCE if declared else _LEAST_EVIDENCE
        if len(shown := np.flatnonzero(evidence > least)):
            bread = fitted.bread[which[shown]]
            yield which[shown], NoiseMixture(bread, laws.take(shown), meats.take(shown), REPLICATES)


def _weigh_sharing(fitted: Fitted, labels: Ints) -> tuple[WeighedLaws, LawMeats]:
    """No shared error, then each of `_shapes` at each size: their odds, and the meat of each."""
    local, means = fitted.local, _collapsed(fitted, labels).local
    shapes = np.nan_to_num(_shapes(fitted) * means.roots) ** 2
    shapes *= np.nan_to_num(means.leverage.sum(-1) / np.vecdot(shapes, means.leverage))[..., None]
    variances = [np.ones(labels.shape), *(1 + size * shape for shape in shapes for size in _SIZES)]
    columns = np.concatenate([means.q, means.residuals[None]])
    grams = np.stack([gram(columns, 1 / variance) for variance in variances], -1)
    # Replicates that agree more closely than any law allows, as copies do, would shrink every law.
    least = means.rss / np.maximum(means.dof, 1) * (local.count - means.count) / _SIZES[-2]
    grams[:, -1, -1] += np.maximum(local.rss - means.rss, least)[:, None]
    prior = np.r_[_UNSHARED_PRIOR, _SHAPE_PRIOR.repeat(len(_SIZES)) / len(_SIZES)]
    laws = WeighedLaws.by_products(grams, np.log(variances).sum(-1).T, local.dof, prior)
    parts = np.stack([gram(means.q, shape) for shape in (variances[0], *shapes)], -1)
    return laws, LawMeats(parts, _MIX, laws.variance)


def _shapes(fitted: Fitted) -> Floats:
    """How a shared error may move y (3, m, n): evenly, in proportion, or through a dilution."""
    problems, params = fitted.sample.problems, fitted.weighted.solution.params
    columns = problems.inputs.columns
    levels = np.count_nonzero(np.diff(np.sort(columns)) > 0, -1)
    levels[len(columns) - len(problems.inputs.labels) :] = 0
    dose = np.where(levels.any(0), levels.argmax(0), -1)
    relative = columns * (np.arange(len(columns))[:, None] == dose)[..., None]
    diluted = input_slopes(problems, params, problems.inputs, relative)[1].sum(0)[0]
    curve = problems.model.evaluate(params, problems.inputs)[0]
    return np.array([np.ones(curve.shape), curve, diluted])


def _between_neighbours(fitted: Fitted, labels: Ints) -> VarianceSplit:
    """The split again, on the differences between neighbouring sets, which smooth misfit spares."""
    means = _collapsed(fitted, labels)
    variance, dof = LocalNoise(means.local, design_differences(means)).pooled()
    return replace(split_by_shifts(fitted.local, labels), between=variance, between_dof=dof)


def _collapsed(fitted: Fitted, labels: Ints) -> Fitted:
    """The same fit, with one row standing for each set and the others missing."""
    local = fitted.local
    cells = np.where(
        local.roots > 0, labels + labels.shape[1] * np.arange(len(labels))[:, None], -1
    )
    first = np.zeros(labels.shape, bool)
    first.flat[np.unique(cells, return_index=True)[1]] = True
    first &= local.roots > 0
    q = np.array([pooled(column, local, labels) for column in local.q]) * first
    residuals = pooled(local.residuals, local, labels) * first
    means = Linearization(
        q,
        residuals,
        (q**2).sum(0),
        local.basis,
        local.factor,
        np.vecdot(residuals, residuals),
        pooled(local.roots, local, labels) * first,
        first.sum(-1),
    )
    collapsed = replace(fitted, local=means)
    collapsed.bread = fitted.bread
    return collapsed


def group_pvalue(fitted: Fitted, groups: Ints) -> tuple[Floats, Ints]:
    """Of no shared error, against a shift or parameters for each group; and how many there are."""
    local, clusters = fitted.local, Clusters(fitted.local, groups)
    apart = VarianceSplit.of(local, clusters.explained_apart, clusters.rank_apart - local.rank)
    pvalue = np.fmin(split_by_shifts(local, groups).pvalue, _APART_COST * apart.pvalue)
    return np.minimum(pvalue, 1.0), clusters.count


def shared_by_groups(fitted: Fitted) -> Iterator[Allowance]:
    if (groups := fitted.sample.groups) is None:
        return
    pvalue, count = group_pvalue(fitted, groups)
    level = np.where(count > _FEW_GROUPS, _GROUPS_LEVEL, _FEW_GROUPS_LEVEL)
    if len(which := np.flatnonzero(pvalue < level)):
        some = fitted.take(which)
        yield which, ClusterSandwich(some, Clusters(some.local, groups[which]), GROUPS)


def without_group_shifts(fitted: Fitted) -> Fitted:
    """The fit with the residuals that are left within groups, whose shifts are seen to apart."""
    if (groups := fitted.sample.groups) is None:
        return fitted
    return replace(fitted, local=replace(fitted.local, residuals=unshifted(fitted.local, groups)))
