"""Comparing candidate models of the same data."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.block import Block
from misspec.fitting.diagnostics.checks import score_test
from misspec.fitting.fit_result import Fit
from misspec.fitting.groups.groups_block import has_many_groups
from misspec.solve.linearization import linearize
from misspec.solve.solver import Search, solve
from misspec.solve.status import Status

if TYPE_CHECKING:
    import pandas as pd


def compare(*fits: Fit) -> "pd.DataFrame":
    """A row for each fit of the same y, in the order given.

    ``loo_error`` is the root mean square error of predicting each row from the others, and
    ``loo_excess`` how many standard errors its square lies above the best one's. Where a fit's
    model contains a smaller one, ``nested`` is the row of the largest such, and ``pvalue`` tests,
    robustly to uneven noise, whether that smaller model is enough.
    """
    import pandas as pd

    if len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    fits = tuple(fit.plain if isinstance(fit, Fit) else fit for fit in fits)
    _check_comparable(fits)
    with np.errstate(all="ignore"):
        losses = np.array([left_out_squares(fit.blocks[0]) for fit in fits])
        gaps = losses - losses[np.nan_to_num(losses.mean(-1), nan=np.inf).argmin()]
        excess = gaps.mean(-1) / (gaps.std(-1) / np.sqrt(gaps.shape[1] - 1))
        tests = [_test_against_smaller(fit, fits) for fit in fits]
    frame = pd.DataFrame(
        {
            "model": [fit.model.text for fit in fits],
            "parameters": [len(fit.model.names) for fit in fits],
            "rss": [fit.rss for fit in fits],
            "loo_error": np.sqrt(losses.mean(-1)),
            "loo_excess": np.where(gaps.any(-1), excess, 0.0),
        }
    )
    frame[["nested", "statistic", "dof", "pvalue"]] = tests
    return frame.astype({"nested": "Int64", "dof": "Int64"})


def left_out_squares(block: Block) -> Floats:
    """The squared error of predicting each present row of one fit from the others, linearised."""
    local = block.local
    squares = np.where(np.isinf(local.slack), np.inf, (local.plain_residuals / local.slack) ** 2)
    failed = block.status[0] >= Status.NOT_CONVERGED
    return np.where(failed, np.nan, squares[0, block.sample.problems.present[0]])


def _check_comparable(fits: tuple[Fit, ...]) -> None:
    if len(fits) < 2 or not all(isinstance(fit, Fit) and not fit.is_batch for fit in fits):
        raise InputError("compare takes two or more results of misspec.fit")
    used = [np.where(fit.blocks[0].sample.problems.present[0], fit.y, np.nan) for fit in fits]
    if not all(np.array_equal(y, used[0], equal_nan=True) for y in used):
        raise InputError("the fits must use the same y, with the same rows dropped")


def _test_against_smaller(fit: Fit, fits: tuple[Fit, ...]) -> list[float]:
    smaller = [k for k, other in enumerate(fits) if len(other.model.names) < len(fit.model.names)]
    for k in sorted(smaller, key=lambda k: -len(fits[k].model.names)):
        if (test := _nested_test(fits[k], fit)) is not None:
            return [k, *test]
    return [np.nan] * 4


def _nested_test(small: Fit, large: Fit) -> Floats | None:
    """The score test, or None unless the large model can draw the small one's fitted curve."""
    inner, outer = small.blocks[0], large.blocks[0]
    if has_many_groups(small.model) or has_many_groups(large.model):
        return None
    problems = replace(outer.sample.problems, y=small.fitted[None])
    copied = solve(problems, outer.params, Search())
    if not copied.rss[0] <= 1e-8 * small.rss:
        return None
    roots = inner.weighted.problems.root_weights
    there = linearize(replace(problems, root_weights=roots), copied.params)
    statistic, dof, pvalue = score_test(inner.local, there.q)[:, 0]
    # Where the added parameters have no meaning under the small model, no chi-square applies.
    regular = dof == len(large.model.names) - len(small.model.names)
    return np.array([statistic, dof, pvalue if regular else np.nan])
