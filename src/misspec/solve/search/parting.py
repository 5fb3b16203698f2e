"""Starts that undo two ways in which a sum of peaks goes wrong.

A lopsided peak may face the wrong way. A huge peak less an all but equal one can mimic two
neighbours, and taking out either term alone does not lead away from there.
"""

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.solve.neighbourhood import leftovers
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles

_DISTANCES = np.array([1.0, 1.7])  # From their middle, in the spread of a peak's square.
_NARROWING = 0.65
_EXCESS = 4.0  # Peaks that stand apart have squares of about the data's own variation.


def mimicking(problems: Problems, roles: ParameterRoles, fits: Floats) -> Bools:
    """Whether the peaks are much larger than the data vary, and so must cancel in good part."""
    if not roles.peaks:
        return np.zeros(len(fits), bool)
    curves = _curves(problems, roles, fits) * problems.roots[:, None]
    return np.vecdot(curves, curves).sum(-1) > _EXCESS * leftovers(problems, fits).variation


def _curves(problems: Problems, roles: ParameterRoles, fits: Floats) -> Floats:
    """Each peak's part (m, peaks, n) of the fitted values."""
    heights = tuple(term.amplitudes[0] for term in roles.peaks)
    curves = problems.model.evaluate(fits, problems.inputs, heights)[:-1].swapaxes(0, 1)
    return np.where(problems.present[:, None], np.nan_to_num(curves * fits[:, heights, None]), 0.0)


def parted(problems: Problems, roles: ParameterRoles, fits: Floats) -> Floats:
    """The fits (m, p) as starts (m, k, p), with the two peaks that cancel most moved apart."""
    own = np.array([np.isin(range(fits.shape[1]), term.own) for term in roles.peaks])
    curves = _curves(problems, roles, fits)
    overlaps = curves @ curves.mT + np.diag(np.full(len(own), np.inf))
    first, second = np.divmod(overlaps.reshape(len(fits), -1).argmin(-1), len(own))
    shares = curves[np.arange(len(fits)), first] ** 2
    shares /= shares.sum(-1, keepdims=True)
    x = np.nan_to_num(problems.inputs.columns)
    spreads = np.sqrt(np.vecdot(shares, (x - np.vecdot(shares, x)[..., None]) ** 2))
    moves = spreads[roles.input].T * roles.is_place * (1.0 * own[second] - own[first])
    widths = (own[first] | own[second]) & ~roles.is_place
    narrower = fits * _NARROWING ** (roles.power * widths)
    starts = narrower[:, None] + _DISTANCES[:, None] * moves[:, None]
    return np.clip(starts, problems.lower, problems.upper)


def upright(problems: Problems, roles: ParameterRoles, fits: Floats) -> Floats:
    """The fits (m, p) as starts (m, 1, p), with every width positive."""
    widths = (roles.power != 0) & ~roles.is_place
    return np.clip(np.where(widths, np.abs(fits), fits), problems.lower, problems.upper)[:, None]
