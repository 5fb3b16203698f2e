"""Fits of an offset for each band and a few harmonics, at every frequency of a grid."""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies


def ridge_fits(
    curve: LightCurve,
    weights: Floats,
    frequencies: Frequencies,
    ridges: Floats,
    threads: int | None = None,
) -> tuple[Floats, Floats]:
    """The penalised residual sum of squares and the log determinant, each (ridges, frequencies)."""
    frequency = frequencies[:]
    edges = curve.band_edges[:-1]
    totals = np.add.reduceat(weights, edges)
    rss, log_det = np.empty((2, len(ridges), len(frequency)))

    def centred(columns: Floats) -> Floats:
        means = np.add.reduceat(columns * weights, edges, axis=-1) / totals
        return (columns - means[..., curve.band]) * np.sqrt(weights)

    y = centred(curve.value)
    for first in range(0, len(frequency), 2000):
        part = slice(first, first + 2000)
        z = np.exp(2j * np.pi * np.outer(frequency[part], curve.time - curve.time.mean()))
        z = np.stack([z ** (k + 1) for k in range(ridges.shape[1])], axis=1)
        x = centred(np.concatenate([z.real, z.imag], axis=1))
        gram, moment = x @ x.transpose(0, 2, 1), x @ y
        for row, ridge in enumerate(ridges):
            scale = np.tile(ridge, 2) ** -0.5
            matrix = gram * np.outer(scale, scale) + np.eye(len(scale))
            beta = np.linalg.solve(matrix, (moment * scale)[..., None])[..., 0]
            rss[row, part] = y @ y - (beta * moment * scale).sum(axis=1)
            log_det[row, part] = np.linalg.slogdet(matrix)[1] + np.log(totals).sum()
    return rss, log_det


def scan_evidence(
    curve: LightCurve,
    weights: Floats,
    frequencies: Frequencies,
    ridges: Floats,
    offsets: Floats,
    floor: float,
    exponent: float,
    threads: int | None = None,
) -> Floats:
    """The largest, over the ridges, of offset - log_det/2 - exponent log(floor + rss)."""
    rss, log_det = ridge_fits(curve, weights, frequencies, ridges, threads)
    return (offsets[:, None] - log_det / 2 - exponent * np.log(floor + rss)).max(axis=0)
