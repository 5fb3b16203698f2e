"""Quantiles of Student's t, for as many degrees of freedom as a batch has intervals."""

from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev

from misspec.arrays import Floats

_MANY = 500  # SciPy takes a third of a microsecond for each, and the polynomial a tenth of that.
_DEGREE = 20


def t_quantile(dof: Floats, probability: float) -> Floats:
    """Within 1e-8 of SciPy's, up to a probability of 0.9999."""
    from scipy.special import stdtrit

    if np.size(dof) < _MANY:
        return stdtrit(dof, probability)
    quantile, few = np.sinh(_polynomial(probability)(1 / np.maximum(dof, 1))), dof < 1
    quantile[few] = stdtrit(dof[few], probability)
    return quantile


@lru_cache(maxsize=8)
def _polynomial(probability: float) -> Chebyshev:
    """The quantile's inverse sinh is nearly linear in one over the degrees of freedom."""
    from scipy.special import stdtrit

    return Chebyshev.interpolate(lambda u: np.arcsinh(stdtrit(1 / u, probability)), _DEGREE, (0, 1))
