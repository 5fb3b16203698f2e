"""Wald tests and confidence regions for several parameters at once."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.covariance.estimator import inverse
from misspec.fitting.block import Block
from misspec.fitting.intervals.pinning import ChosenParameters
from misspec.fitting.intervals.profile import Profile

_NODES = 8  # Points of a profile on either side, between which an outline is interpolated.
_OPEN_SIDE = 100.0  # Where the data set no limit, an outline is cut off at this stretch.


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


def bent(block: Block, chosen: list[int], outline: Floats) -> Floats:
    """An ellipse with each axis stretched as its parameter's profile is (Bates and Watts 1988)."""
    offsets = (outline - block.params[:, None, chosen]).mT
    reach = np.abs(offsets).max(-1, keepdims=True)
    margins = (reach * np.arange(1, _NODES + 1) / _NODES).reshape(len(reach), -1)
    distances = Profile(block, ChosenParameters(np.repeat(chosen, _NODES))).distances(margins)
    # Margin over distance is nearly straight in the margin, even where a profile levels off.
    below, above = np.maximum(margins / distances, 1 / _OPEN_SIDE).reshape(2, -1, 2, _NODES)
    nodes = np.concatenate([below[..., ::-1], np.ones(reach.shape), above], axis=-1)
    place = _NODES * (1 + np.nan_to_num(offsets / reach))
    left = np.minimum(place.astype(np.int64), 2 * _NODES - 1)
    near, far = (np.take_along_axis(nodes, left + k, -1) for k in (0, 1))
    return block.params[:, None, chosen] + (offsets / (near + (far - near) * (place - left))).mT


def _orthonormal(block: Block, chosen: list[int]) -> tuple[Floats, Floats, Bools]:
    """The parameters' contrasts as triangle @ orthonormal rows, so that units cannot matter."""
    known = np.isfinite(np.diagonal(block.cov, axis1=1, axis2=2)) & block.local.determined
    usable = np.all(known[:, chosen], axis=-1)
    unit = np.eye(block.params.shape[1])[chosen]
    contrasts = np.where(usable[:, None, None], block.local.basis[:, chosen], unit)
    rows, triangle = np.linalg.qr(contrasts.mT)
    return rows.mT, triangle.mT, usable
