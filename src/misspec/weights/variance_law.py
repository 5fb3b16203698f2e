"""How the variance of y follows the fitted value, and whether a given sigma hides such a law."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from misspec.arrays import Bools, Floats, Subset
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel, maximum
from misspec.runtime.lanes import LANES, load_within, repeat, store_within
from misspec.solve.linearization import regression

# No variance falls below this share of that of the smallest y, so a curve may touch zero.
_FLOOR = 0.01
# A sigma that ignores the noise in y scatters about any function of y by a mean square of 1.
_MOST_SCATTER, _SCATTER_LEVEL = 0.5, 1e-4


@dataclass(frozen=True)
class VarianceLaw:
    """constant + linear * f + factor * |f|^exponent for a fitted value f, down to a floor.

    Each field is (m, 1), or (m, n) for a constant that differs between rows.
    """

    constant: Floats
    linear: Floats
    factor: Floats
    exponent: Floats
    least: Floats  # The smallest positive variance at the data's own y.

    @classmethod
    def of(
        cls,
        y: Floats,
        present: Bools,
        *,
        constant: Floats | float = 0.0,
        linear: Floats | float = 0.0,
        factor: Floats | float = 0.0,
        exponent: Floats | float = 2.0,
    ) -> Self:
        terms = [np.zeros((len(y), 1)) + term for term in (constant, linear, factor, exponent, 0)]
        bare = cls(*terms)
        at_data = bare.at(y)
        at_data[~(present & (at_data > 0))] = np.inf
        least = at_data.min(-1, keepdims=True)
        return replace(bare, least=np.where(np.isfinite(least), least, 1.0))

    def take(self, which: Subset) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def floor(self) -> Floats:
        return _FLOOR * self.least

    @property
    def varies(self) -> Bools:
        """For each problem, whether its variances depend on the fit at all."""
        return ((self.linear != 0) | (self.factor != 0))[:, 0]

    def at(self, fitted: Floats) -> Floats:
        constant, variances = self.constant, np.empty(fitted.shape)
        if self.factor.any():
            constant = constant + self.factor * np.abs(fitted) ** self._power
        constant, linear, fitted = map(for_kernel, (constant, self.linear, fitted))
        _floored_lines(constant, linear, self.floor, fitted, variances)
        return variances

    def slope(self, fitted: Floats, variances: Floats) -> Floats:
        """Given the `variances` at these values."""
        slope = self.linear
        if self.factor.any():
            curved = self.factor * self.exponent * np.abs(fitted) ** self._power
            slope = slope + curved / np.where(fitted != 0, fitted, np.inf)
        return np.where(variances > self.floor, slope, 0.0)

    @property
    def _power(self) -> Floats | int:
        """NumPy squares far faster than it takes a power."""
        return 2 if (self.exponent == 2).all() else self.exponent


@routine
def _floored_lines(constant: Floats, slope: Floats, floor: Floats, x: Floats, out: Floats) -> None:
    """constant + slope * x, or the floor where that is lower or unknown."""
    for problem in range(len(x)):
        level = repeat(constant[problem, 0])
        for i in range(0, x.shape[1], LANES):
            if constant.shape[1] > 1:
                level = load_within(constant, (problem, i))
            line = level + slope[problem, 0] * load_within(x, (problem, i))
            store_within(out, (problem, i), maximum(line, repeat(floor[problem, 0])))


def law_behind(sigma: Floats, y: Floats, present: Bools) -> VarianceLaw | None:
    """Sigma as a law, if in any problem it was computed from y: a root, a fraction, or a mix.

    Such a sigma repeats the noise in y, so rows that fell low would get too much weight.
    """
    suspect = np.empty(len(y), bool)
    _screen(for_kernel(sigma), for_kernel(y), np.ascontiguousarray(present), suspect)
    if not len(which := np.flatnonzero(suspect)):
        return None
    terms = np.zeros((3, len(y), 1))
    terms[:, which] = _exact_quadratic(sigma[which], y[which], present[which])
    linear, factor, constant = terms
    if not (found := terms[:2].any(0)).any():
        return None
    constant = np.where(found, constant, sigma**2)
    return VarianceLaw.of(y, present, constant=constant, linear=linear, factor=factor)


@routine
def _screen(sigma: Floats, y: Floats, present: Bools, suspect: Bools) -> None:
    """Whether sigma varies, rises with y and is largest where y is. Few measured ones do."""
    rows = y.shape[1]
    for problem in range(len(y)):
        own, values, used = sigma[problem], y[problem], present[problem]
        # Two rows whose sigmas are out of order are at least this far from any rising law.
        scatter, i = 0.0, 0
        while i < rows // 2 and scatter <= rows:
            j = i + rows // 2
            if used[i] and used[j] and min(values[i], values[j], own[i], own[j]) > 0:
                rise = values[j] - values[i]
                if rise * (own[j] - own[i]) <= 0:
                    scatter += rise * rise / (own[i] * own[i] + own[j] * own[j])
            i += 1
        highest, top, least, most = -1.0, 0.0, np.inf, -np.inf
        for i in range(rows if scatter <= rows else 0):
            if used[i]:
                least, most = min(least, own[i]), max(most, own[i])
                if abs(values[i]) > highest:
                    highest, top = abs(values[i]), own[i]
        suspect[problem] = least < top and most <= top


def _exact_quadratic(sigma: Floats, y: Floats, present: Bools) -> Floats:
    """The coefficients (3, m, 1) of y, y^2 and 1 in sigma^2; zero unless they all but give it."""
    from scipy.special import chdtr

    used = present & (y != 0) & (sigma > 0)  # The sigma of a zero count is often patched.
    y, variance = np.where(used, y, 0.0), np.where(used, sigma**2, 1.0)
    columns = np.array([y, y**2, used]) / variance
    local = regression(columns, 1.0 * used, 1.0 * used, used.sum(-1))
    terms = (local.basis @ local.factor[:, :-1, -1:]).swapaxes(0, 1)
    terms[np.abs(terms * columns).max(-1, keepdims=True) < 1e-9] = 0.0
    linear, factor, constant = terms
    # Each miss as the change of y that would explain it, in units of sigma.
    misses = local.residuals * np.sqrt(variance) / (linear + 2 * factor * y)
    scatter, dof = np.sum(misses**2, -1, where=used), np.maximum(local.dof, 1)
    exact = (scatter < _MOST_SCATTER * dof) & (chdtr(dof, scatter) < _SCATTER_LEVEL)
    # Where y changes sign, a variance that vanishes at zero would give one row all the weight.
    crosses = (y > 0).any(-1) & (y < 0).any(-1)
    safe = ~crosses | (constant[:, 0] > variance.min(-1, where=used, initial=np.inf) / 2)
    return np.where((exact & safe & (local.dof > 0))[:, None], terms, 0.0)
