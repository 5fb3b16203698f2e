"""The default errors: those of independent rows, widened wherever the rows prove not to be."""

from collections.abc import Iterator

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.designed import own_residuals
from misspec.covariance.estimator import ByContrast, Covariance, Either, Estimator, Fitted, Recipe
from misspec.covariance.roughness import with_memory
from misspec.covariance.sandwich import IndependentRows
from misspec.covariance.sequence import LEAST_ROWS, likely_sequence
from misspec.covariance.serial import serial_covariance
from misspec.covariance.shared_errors import (
    Allowance,
    shared_by_groups,
    shared_by_replicates,
    without_group_shifts,
)
from misspec.covariance.spacing import in_regular_steps
from misspec.covariance.student import t_quantile

_HIGH_LEVERAGE = 0.5
_USUAL_TAIL = 0.975  # Where two intervals are compared.


class Widened(ByContrast):
    """`base`, but in some problems no narrower than `other`, which covers those alone."""

    def __init__(self, base: Covariance, which: Ints, other: Covariance) -> None:
        super().__init__(base.matrix.copy(), np.nan, base.recipe)
        self._base, self._which, self._other = base, which, other
        excess = other.matrix - base.matrix[which]
        gaps, axes = np.linalg.eigh(np.where(np.isfinite(excess), excess, 0.0))
        self.matrix[which] += axes * np.maximum(gaps, 0)[:, None] @ axes.mT
        self.recipe[which] = other.recipe

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats]:
        dof, inflation = np.array(np.broadcast_arrays(*self._base.reference(contrasts)))
        which, some = self._which, contrasts[self._which]
        other_dof, other_inflation = self._other.reference(some)
        own, base, other = (
            np.sqrt(np.vecdot(some @ matrix, some))
            for matrix in (self.matrix[which], self._base.matrix[which], self._other.matrix)
        )
        base, other = base * inflation[which], other * other_inflation
        wider = other * t_quantile(other_dof, _USUAL_TAIL) > base * t_quantile(
            dof[which], _USUAL_TAIL
        )
        dof[which] = np.where(wider, other_dof, dof[which])
        inflation[which] = np.where(base + other > 0, np.where(wider, other, base) / own, 1.0)
        return dof, inflation

    def joint(self, contrasts: Floats) -> tuple[Floats, Floats]:
        joint = np.array(self._base.joint(contrasts))
        joint[:, self._which] = np.array(super().joint(contrasts))[:, self._which]
        return joint[0], joint[1]


class Serial(Estimator):
    """For noise with a memory, along an input or in the order of the rows."""

    allows_correlation = True
    recipe = Recipe(
        "serial",
        "from the residuals, robust to uneven noise and to correlation between nearby rows",
    )

    def estimate(self, fitted: Fitted) -> Covariance:
        every = np.arange(len(fitted.local.rss))
        serial = serial_covariance(fitted, every, likely_sequence(fitted), self.recipe)
        return Widened(IndependentRows().estimate(fitted), every, serial)


class DefaultErrors(Estimator):
    uses_groups = True
    regular = Recipe(
        "fixed-hc2", "from the residuals (HC2 sandwich, for regular steps), robust to uneven noise"
    )
    serial = Recipe(
        "serial",
        "widened for noise with a memory, since the residuals of nearby rows are correlated; "
        "robust to uneven noise and a wrong model",
    )

    def estimate(self, fitted: Fitted) -> Covariance:
        covariance = IndependentRows().estimate(fitted)
        if (
            fitted.sample.problems.totals.fewest < LEAST_ROWS
            and (chosen := _few_chosen_rows(fitted)).any()
        ):
            covariance = Either(chosen, own_residuals(fitted, self.regular), covariance)
        for find in (shared_by_replicates, shared_by_groups, self._shared_by_neighbours):
            for which, allowance in find(fitted):
                covariance = Widened(covariance, which, allowance)
        return covariance

    def _shared_by_neighbours(self, fitted: Fitted) -> Iterator[Allowance]:
        if fitted.sample.problems.totals.most < LEAST_ROWS:
            return
        sequence = likely_sequence(within := without_group_shifts(fitted))
        if len(which := with_memory(within, sequence)):
            yield which, serial_covariance(fitted, which, sequence.take(which), self.serial)


def _few_chosen_rows(fitted: Fitted) -> Bools:
    """HC3 allows for a repeat that lacks a decisive row. Inputs in regular steps never lack it."""
    problems, local = fitted.sample.problems, fitted.local
    columns, few = problems.inputs.columns, local.count < LEAST_ROWS
    if fitted.sample.design != "random" or len(columns) > 1:
        return np.zeros(len(few), bool)
    few &= local.leverage.max(-1) > _HIGH_LEVERAGE
    x = np.sort(np.where(problems.present, columns[0], np.nan)[few])
    few[few] = in_regular_steps(x) | in_regular_steps(np.log(x))
    return few
