"""Kepler's equation, E - e sin E = M."""

import math

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import strict_kernel

_MOST_STEPS, _LAST_STEP = 40, 1e-5  # A step leaves an error of about its cube.


def eccentric_anomaly(
    mean: Floats | float, eccentricity: Floats | float, out: Floats | None = None
) -> Floats:
    """NaN unless the orbit is an ellipse."""
    anomalies, e = (np.array(v, float, order="C") for v in np.broadcast_arrays(mean, eccentricity))
    _solve_in_place(anomalies.reshape(-1), e.reshape(-1))
    return np.positive(anomalies, out=out)


@strict_kernel
def _solve_in_place(anomalies: Floats, eccentricities: Floats) -> None:
    """Halley's method from Danby's start."""
    for i in range(len(anomalies)):
        mean, e = (anomalies[i] + math.pi) % math.tau - math.pi, eccentricities[i]
        anomaly = mean + math.copysign(0.85 * max(e, 0.0), mean) if abs(e) < 1 else math.nan
        for _ in range(_MOST_STEPS):
            bend, slope = e * math.sin(anomaly), 1 - e * math.cos(anomaly)
            miss = anomaly - bend - mean
            step = miss / max(slope - miss * bend / (2 * slope), slope / 2)
            anomaly -= step
            if not abs(step) > _LAST_STEP:
                break
        anomalies[i] += anomaly - mean
