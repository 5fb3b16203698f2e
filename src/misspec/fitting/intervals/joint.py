"""Wald tests and confidence regions for several parameters at once."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.covariance.estimator import inverse
from misspec.fitting.block import Block


@dataclass(frozen=True)
class Test:
    """A test statistic, the number of restrictions that it tests, and its p-value."""

    __test__ = False  # Not for pytest to collect.

    statistic: Floats
    dof: int
    pvalue: Floats


def wald(block: Block, chosen: list[int], values: Floats) -> Floats:
    """The statistic and p-value (2, m) for the chosen parameters having `values` (m, k)."""
    from scipy.special import chdtrc, fdtrc

    contrasts, triangle, usable = _orthonormal(block, chosen)
    gap = np.linalg.solve(triangle, (values - block.params[:, chosen])[..., None])
    precision = inverse(contrasts @ block.covariance.matrix @ contrasts.mT)
    statistic = np.where(usable, (gap.mT @ precision @ gap)[:, 0, 0], np.nan)
    scale, dof = block.covariance.joint(contrasts)
    size, positive = len(chosen), np.maximum(statistic, 0)
    pvalue = np.where(np.isinf(dof), chdtrc(size, positive), fdtrc(size, dof, positive / scale))
    return np.array([statistic, pvalue])


def ellipse(block: Block, chosen: list[int], level: float, points: int) -> Floats:
    """The boundary (m, points, 2) of the joint region of two parameters."""
    from scipy.special import chdtri, fdtri

    contrasts, triangle, usable = _orthonormal(block, chosen)
    scale, dof = block.covariance.joint(contrasts)
    reach = np.where(np.isinf(dof), chdtri(2, 1 - level), scale * fdtri(2, dof, level))
    matrix = np.nan_to_num(contrasts @ block.covariance.matrix @ contrasts.mT)
    variances, axes = np.linalg.eigh(matrix)
    radii = np.sqrt(variances * np.where(usable, reach, np.nan)[:, None])
    angle = np.linspace(0, 2 * np.pi, points)
    outline = triangle @ (axes * radii[:, None]) @ np.array([np.cos(angle), np.sin(angle)])
    return block.params[:, None, chosen] + outline.mT


def _orthonormal(block: Block, chosen: list[int]) -> tuple[Floats, Floats, Bools]:
    """The parameters' contrasts as triangle @ orthonormal rows, so that units cannot matter."""
    known = np.isfinite(np.diagonal(block.cov, axis1=1, axis2=2)) & block.local.determined
    usable = np.all(known[:, chosen], axis=-1)
    unit = np.eye(block.params.shape[1])[chosen]
    contrasts = np.where(usable[:, None, None], block.local.basis[:, chosen], unit)
    rows, triangle = np.linalg.qr(contrasts.mT)
    return rows.mT, triangle.mT, usable
