"""The sandwich's errors for a periodic fit, over single points and over runs of cycles."""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.settings import CALIBRATION
from misspec.runtime.kernels import helper, kernel
from misspec.solve.linearization import FULL_LEVERAGE
from misspec.solve.triangular import back_substitute, cholesky

_LEAST_SLACK = 0.1  # One less a point's leverage; below this its residual says nothing.
_FEWEST_SPARE = 2  # With no more degrees of freedom, residuals say nothing of the noise.
_LEVERAGE_POWER, _RUNS = CALIBRATION.leverage_power, CALIBRATION.runs_of_cycles
_FEWEST_BLOCKS, _JACKKNIFED_BLOCKS = CALIBRATION.fewest_blocks, CALIBRATION.jackknifed_blocks
_BLOCK_SHARE, _BLOCK_SIGMAS = CALIBRATION.block_share, CALIBRATION.block_sigmas


@kernel
def cycle_blocks(time: Floats, frequency: float) -> Ints:
    """Sorted times numbered by their cycle, by pairs of cycles, and by long runs of them."""
    run = np.ceil((np.floor((time[-1] - time[0]) * frequency) + 1) / _RUNS)
    blocks = np.zeros((int(min(run, 3.0)), len(time)), np.int64)
    for kind in range(len(blocks)):
        size, previous = run if kind == 2 else kind + 1.0, 0.0
        for i in range(1, len(time)):
            block = np.floor((np.floor((time[i] - time[0]) * frequency) + 0.5) / size)
            blocks[kind, i], previous = blocks[kind, i - 1] + (block > previous), block
    return blocks


@kernel
def robust_errors(
    time: Floats,
    frequency: float,
    moves: Floats,
    residuals: Floats,
    influence: Floats,
    cycles_differ: bool,
) -> Floats:
    """Widened errors of estimates that are each a row of `influence` times the points.

    `moves` is the Jacobian along directions of unit error. NaN stands for an unknown error.
    """
    n, size, spare = len(time), len(moves), 0.0
    scaled, left_out, alone = np.empty(n), np.empty(n), np.empty(n, np.int64)
    for i in range(n):
        slack = 1.0
        for a in range(size):
            slack -= moves[a, i] ** 2
        slack = max(slack, _LEAST_SLACK)
        scaled[i], alone[i], spare = residuals[i] / slack**_LEVERAGE_POWER, i, spare + slack
    errors, pointwise = np.empty(len(influence)), np.empty(len(influence))
    for row in range(len(influence)):
        _, pointwise[row], dof = _jackknife(influence[row], scaled, alone)
        errors[row] = widened(np.sqrt(pointwise[row]), dof) if spare > _FEWEST_SPARE else np.nan
    blocks, system, solution = (
        cycle_blocks(time, frequency),
        np.empty((size, size + 1)),
        np.empty(size),
    )
    for kind in range(len(blocks) * (spare > _FEWEST_SPARE)):
        block, steps, is_left_out = blocks[kind], blocks[kind, -1], False
        if not _FEWEST_BLOCKS <= steps + 1 <= _BLOCK_SHARE * n:
            continue
        by_chance = 1 + _BLOCK_SIGMAS * np.sqrt(2 / steps)
        for row in range(len(influence)):
            plain, variance, dof = _jackknife(influence[row], scaled, block)
            if not (cycles_differ or plain > by_chance * pointwise[row]):
                continue
            if steps < _JACKKNIFED_BLOCKS:
                if not is_left_out:
                    _leave_out(moves, residuals, block, system, solution, left_out)
                    is_left_out = True
                _, variance, dof = _jackknife(influence[row], left_out, block)
            errors[row] = np.fmax(errors[row], widened(np.sqrt(variance), dof))
    return errors


@helper
def widened(stderr: float, dof: float) -> float:
    """By Fisher's expansion of the t quantile over the normal one."""
    inverse = 1 / np.fmax(dof, 1.0)
    return stderr * (1 + inverse * (1.21 + inverse * (1.44 + 1.3 * inverse)))


@helper
def _jackknife(influence: Floats, residuals: Floats, block: Ints) -> tuple[float, float, float]:
    """HC0, HC3 and its degrees of freedom, for a fit of one parameter to the blocks' sums.

    These are the fitting layer's default errors for such a fit, and a test holds them to that.
    """
    total = plain = variance = fourth = score = own = 0.0
    for i in range(len(influence)):
        total += influence[i] ** 2
    if not total > 0:
        return 0.0, np.nan, 1.0
    for i in range(len(influence)):
        score, own = score + influence[i] * residuals[i], own + influence[i] ** 2
        if i + 1 == len(block) or block[i + 1] > block[i]:
            slack = 1 - own / total
            share = (score / slack) ** 2 / total if slack >= FULL_LEVERAGE else 0.0
            plain, variance, fourth = plain + score**2, variance + share, fourth + share**2
            score = own = 0.0
    steps = block[-1]
    spread = ((steps + 1) * fourth / variance**2 - 1) / steps
    return plain, variance * total, 2 / spread if spread * steps > 2 else float(steps)


@helper
def _leave_out(
    moves: Floats, residuals: Floats, block: Ints, system: Floats, shift: Floats, left_out: Floats
) -> None:
    """The residuals that each block would have if the fit had not seen it."""
    size, first = len(moves), 0
    for last in range(1, len(block) + 1):
        if last < len(block) and block[last] == block[first]:
            continue
        for a in range(size):
            for b in range(a, size + 1):
                other, total = moves[b] if b < size else residuals, 0.0
                for i in range(np.uint64(first), np.uint64(last)):
                    total += moves[a, i] * other[i]
                system[a, b] = (1 + _LEAST_SLACK) * (a == b) - total
        cholesky(system, size, 0.0)
        back_substitute(system, shift)
        for i in range(first, last):
            left_out[i] = residuals[i]
            for a in range(size):
                left_out[i] -= shift[a] * moves[a, i]
        first = last
