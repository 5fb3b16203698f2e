"""Kernels that choose one problem's next step from its triangular factor."""

import math

from misspec.arrays import Floats
from misspec.runtime.kernels import helper
from misspec.runtime.matrices import dot
from misspec.solve.triangular import absorb, back_substitute, deflate, forward_substitute

# More's (1978) choices: how near the radius a damped step must come, and the first damping to try
# as a share of its upper limit.
_RADIUS_SLACK, _FIRST_DAMPING = 0.1, 1e-3
_DAMPING_TRIES = 30


@helper
def scaled_length(step: Floats, scales: Floats) -> float:
    total = 0.0
    for j in range(len(step)):
        total += (step[j] * scales[j]) ** 2
    return math.sqrt(total)


@helper
def hold_at_bounds(
    factor: Floats, params: Floats, lower: Floats, upper: Floats, step: Floats, rows: Floats
) -> None:
    """Remove from the factor each parameter that presses against its bound."""
    count = len(params)
    for j in range(count):
        step[j] = 0.0
        for i in range(j + 1):
            step[j] += factor[i, j] * factor[i, count]
    # First those that the gradient holds, then those that only the joint step would push out.
    for sweep in range(count + 1):
        held = False
        for j in range(count):
            if (params[j] <= lower[j] and step[j] < 0) or (params[j] >= upper[j] and step[j] > 0):
                held = True
                for i in range(j + 1):
                    factor[i, j] = 0.0
        step[:] = 0.0
        deflate(factor, step, 0.0, rows)
        back_substitute(factor, step)
        if sweep > 0 and not held:
            break


@helper
def damp(
    factor: Floats,
    units: Floats,
    trusted: Floats,
    radius: float,
    step: Floats,
    damped: Floats,
    rows: Floats,
) -> None:
    """Shorten the Gauss-Newton `step` to about `radius`, by More's search for the damping.

    Only parameters whose `trusted` is 1 count. The work is in `units`, so no square overflows.
    """
    count = len(step)
    slope = 0.0
    for j in range(count):
        gradient = 0.0
        for i in range(j + 1):
            gradient += _in_units(factor[i, j], units[j]) * factor[i, count]
        slope += gradient**2
    low, high = 0.0, math.sqrt(slope) / radius
    damping = _FIRST_DAMPING * high
    for _ in range(_DAMPING_TRIES):
        rows[:, :count] = 0.0
        for j in range(count):
            rows[j, j], damped[j, count] = math.sqrt(damping) * trusted[j], factor[j, count]
            for k in range(count):
                damped[j, k] = _in_units(factor[j, k], units[k])
        absorb(damped, rows, count)
        back_substitute(damped, step)
        length = scaled_length(step, trusted)
        if abs(length - radius) < _RADIUS_SLACK * radius or not length > 0:
            break
        low, high = (damping, high) if length > radius else (low, damping)
        direction = rows[0, :count]
        for j in range(count):
            direction[j] = trusted[j] * step[j] / length
        forward_substitute(damped, direction)
        damping += (length - radius) / (radius * dot(direction, direction))
        if not low < damping < high:
            damping = max(_FIRST_DAMPING * high, math.sqrt(low * high))
    for j in range(count):
        step[j] = _in_units(step[j], units[j])


@helper
def _in_units(value: float, unit: float) -> float:
    return value / unit if unit > 0 else 0.0


@helper
def extrapolate(factor: Floats, step: Floats, last_step: Floats) -> float:
    """The weight of Anderson's secant correction to a Gauss-Newton step.

    A wrong model leaves large residuals, and then plain Gauss-Newton converges only linearly.
    """
    along, across = 0.0, 0.0
    for j in range(len(step)):
        now, change = 0.0, 0.0
        for k in range(j, len(step)):
            now += factor[j, k] * step[k]
            change += factor[j, k] * (step[k] - last_step[k])
        along += now * change
        across += change * change
    return along / across if across > 0 else 0.0
