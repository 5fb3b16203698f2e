"""What the residuals of one fit show about its noise, and what the user can do about it.

Advice that could narrow the intervals always names the condition under which it is safe.
"""

from collections.abc import Iterator

import numpy as np

from misspec.arrays import Ints
from misspec.covariance.default import DefaultErrors
from misspec.covariance.roughness import is_rough
from misspec.covariance.sequence import likely_sequence
from misspec.covariance.shared_errors import GROUPS, REPLICATES
from misspec.fitting.block import Block
from misspec.fitting.diagnostics import checks
from misspec.fitting.fitted_model import FittedModel
from misspec.runtime.spelling import typed
from misspec.weights.automatic import LEVEL
from misspec.weights.fitted_value import Counts, Power
from misspec.weights.variance_law import law_behind

_MOST_LISTED = 10
_NOTABLE_RATIO = 1.2


def noise_hints(fit: FittedModel) -> list[str]:
    block = fit.blocks[0]
    return [*_size_of_noise(block), *_strays(block), *_dependence(block)]


def _size_of_noise(block: Block) -> Iterator[str]:
    from scipy.special import chdtr

    sample, weighted, dof, chi2 = block.sample, block.weighted, block.local.dof[0], block.chi2[0]
    rule, ratio = weighted.rule[0], np.sqrt(chi2 / dof)
    surprising = abs(chdtr(dof, chi2) - 0.5) > 0.5 - LEVEL / 2 and not block.set_aside.any()
    if surprising and abs(np.log(ratio)) > np.log(_NOTABLE_RATIO):
        if rule.name == Counts.rule.name:
            yield f"The counts scatter {ratio:.2g} times as much as Poisson's law says."
        else:
            cause = "sigma is too small or the model misses" if ratio > 1 else "sigma is too large"
            yield f"The residuals are {ratio:.2g} times sigma: {cause}."
    if rule.name == Power.rule.name and weighted.law:
        power = weighted.law.exponent.item() / 2
        yield f"The noise grows as the fitted value to the power {power:.2f}."
    trusted = sample.sigma is not None and sample.sigma_law is None and not rule.equal
    if trusted and not block.weighted.law:
        problems = sample.problems
        if law_behind(sample.required_sigma("its check"), problems.y, problems.present):
            yield (
                "Sigma was computed from y itself, which biases these weights towards low points. "
                f"{typed('weights', 'auto')} takes it from the fitted value."
            )


def _strays(block: Block) -> Iterator[str]:
    if block.sample.loss:
        if len(rows := np.flatnonzero(block.set_aside)):
            yield f"Far from the curve, and given little or no weight: {_rows(rows)}."
    elif len(rows := checks.stray_rows(block)):
        yield (
            f"Possible outliers: {_rows(rows)}. If they are mistakes, and not a real feature, "
            f"{typed('loss', 'robust')} sets them aside."
        )


def _rows(rows: Ints) -> str:
    more = f" and {len(rows) - _MOST_LISTED:,} more" * (len(rows) > _MOST_LISTED)
    listed = ", ".join(map(str, rows[:_MOST_LISTED]))
    return f"row{'s' * (len(rows) > 1)} {listed}{more} (counting from 0)"


def _dependence(block: Block) -> Iterator[str]:
    recipe, local = block.covariance.recipe[0], block.local
    chosen, fixed = block.sample.design != "random", typed("inputs", "fixed")
    if recipe == DefaultErrors.serial:
        sequence = likely_sequence(block.fitted)
        smooth = not is_rough(sequence, local.residuals, local.roots)[0]
        if smooth and not chosen and checks.lack_of_fit(block)[1, 0] < LEVEL:
            yield (
                "The residuals follow a smooth pattern. Only if a repeat at the same inputs would "
                f"show that same pattern, so that it is misfit and not drift, does {fixed} "
                "give the right, narrower, intervals."
            )
    elif recipe == REPLICATES:
        options = typed("covariance", "independent") + f" with {fixed}" * (not chosen)
        yield (
            f"Only if every replicate was prepared and measured apart does {options} give the "
            "right, narrower, intervals."
        )
    elif recipe != GROUPS and not block.estimator.allows_correlation:
        statistic, pvalue = checks.correlation(block)[:, 0]
        if pvalue < LEVEL:
            yield (
                f"Successive residuals are alike (correlation {statistic:.2f}). These errors do "
                "not allow for drift or noise with a memory: if either may be the cause, rather "
                f"than misfit, use {typed('covariance', 'serial')}."
            )
