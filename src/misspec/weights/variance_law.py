"""How the variance of y follows the fitted value, and whether a given sigma hides such a law."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from misspec.arrays import Bools, Floats, Subset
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
        least = at_data.min(-1, keepdims=True, where=present & (at_data > 0), initial=np.inf)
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
        curved = self.factor * np.abs(fitted) ** self.exponent if self.factor.any() else 0.0
        return np.fmax(self.constant + self.linear * fitted + curved, self.floor)

    def slope(self, fitted: Floats) -> Floats:
        curved = self.factor * self.exponent * np.abs(fitted) ** self.exponent
        slope = self.linear + curved / np.where(fitted != 0, fitted, np.inf)
        return np.where(self.at(fitted) > self.floor, slope, 0.0)


def law_behind(sigma: Floats, y: Floats, present: Bools) -> VarianceLaw | None:
    """Sigma as a law, if in any problem it was computed from y: a root, a fraction, or a mix.

    Such a sigma repeats the noise in y, so rows that fell low would get too much weight.
    """
    if not len(which := np.flatnonzero(_peaks_with(sigma, y, present))):
        return None
    terms = np.zeros((3, len(y), 1))
    terms[:, which] = _exact_quadratic(sigma[which], y[which], present[which])
    linear, factor, constant = terms
    if not (found := terms[:2].any(0)).any():
        return None
    constant = np.where(found, constant, sigma**2)
    return VarianceLaw.of(y, present, constant=constant, linear=linear, factor=factor)


def _peaks_with(sigma: Floats, y: Floats, present: Bools) -> Bools:
    """Whether sigma varies and is largest where y is, which clears most problems at no cost."""
    top = np.take_along_axis(sigma, np.where(present, np.abs(y), -1).argmax(-1)[:, None], -1)
    return np.asarray(
        np.all(sigma <= top, -1, where=present) & np.any(sigma < top, -1, where=present)
    )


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
