"""Choosing the quickest route to the sums, and running it chunk by chunk into the solver."""

from typing import Any

import numpy as np

from misspec.arrays import Floats
from misspec.periods.grid import Frequencies, Grid, frequency_limits
from misspec.periods.scans.harmonics.direct import (
    Direct,
    direct_sums,
    direct_workspace,
    plan_direct,
)
from misspec.periods.scans.harmonics.interpolation import (
    Regular,
    Scattered,
    block_stride,
    plan_regular,
    plan_scattered,
    regular_sums,
    scattered_sums,
)
from misspec.periods.scans.harmonics.lattice import (
    FFT_POINTS,
    OVERSAMPLING,
    REACH,
    RUN_SAMPLES,
    list_runs,
)
from misspec.periods.scans.harmonics.listed import Listed, listed_sums, plan_listed
from misspec.periods.scans.harmonics.normal_equations import (
    Goal,
    solve_chunk,
    solver_workspace,
)
from misspec.periods.scans.harmonics.terms import BLOCK, CHUNK, Terms, chunk_of_sums
from misspec.runtime.kernels import kernel
from misspec.runtime.lanes import LANES
from misspec.runtime.threads import map_threads

# Costs are rough nanoseconds. They only rank routes, all of which give the same answer.
_MULTIPLY_ADD = 0.02 if LANES == 32 else 0.045
_LATTICE_SETUP = 120_000
# Memory limits: values in a table or a chunk of sums, and samples of a lattice.
_LARGEST_TABLE = 2**22
_LARGEST_LATTICE = 2**24
# Past this many cycles over the baseline, a lattice's rounded phases would be trusted nowhere.
_MOST_CYCLES = 1e9


def route_costs(
    terms: Terms, baseline: float, frequencies: Frequencies, float32: bool = False
) -> dict[str, float]:
    """The cost of each route that can serve these frequencies."""
    table, size, points = terms.table.tolist(), len(frequencies), len(terms.time)
    unknowns = max(harmonic for _, harmonic, _, _ in table)
    per_point = (2.5 * unknowns**2 + 15 * unknowns + 50) * _MULTIPLY_ADD
    costs = {"rotations": (size + LANES) * points * per_point}
    if 2 * CHUNK * len(table) > _LARGEST_TABLE:  # Hundreds of bands.
        return costs
    if isinstance(frequencies, Grid) and unknowns * BLOCK * points <= _LARGEST_TABLE:
        summed = sum(last - first for _, _, first, last in table)
        costs["direct"] = (size + 8 * BLOCK) * (1 if float32 else 2) * summed * _MULTIPLY_ADD
    elif float32:
        costs["listed"] = (size + LANES) * points * (20 + 4 * unknowns) * _MULTIPLY_ADD
    # No lattice beats this, and pricing one takes time too.
    if min(costs.values()) < _LATTICE_SETUP + 4 * REACH * size * len(table) * _MULTIPLY_ADD:
        return costs
    low, high = frequency_limits(frequencies)
    if not 0 < max(-low, high) * baseline < _MOST_CYCLES:
        return costs
    spacing = 1 / (OVERSAMPLING * baseline)
    costs["scattered"] = _lattice_cost(terms, low, high, spacing) + 15 * size * len(table)
    if isinstance(frequencies, Grid):
        stride = block_stride(frequencies.step, baseline)
        spans = [line[1] * LANES * stride / BLOCK + 2 * REACH for line in table]
        if unknowns * BLOCK * max(spans) <= _LARGEST_TABLE:
            sampling = _lattice_cost(terms, low, high, BLOCK * frequencies.step / stride)
            costs["regular"] = sampling + sum(spans) * (2 * size * _MULTIPLY_ADD + 4 * BLOCK)
    return costs


def _lattice_cost(terms: Terms, low: float, high: float, spacing: float) -> float:
    runs = list_runs(terms, low, high, spacing)[0]
    if sum(run.high - run.low for run in runs) > _LARGEST_LATTICE:
        return np.inf
    cost = float(_LATTICE_SETUP)
    for term, begin, end in runs:
        points = int(terms.table[term, 3] - terms.table[term, 2])
        cost += (end - begin + RUN_SAMPLES) * 2 * min(
            points, FFT_POINTS
        ) * _MULTIPLY_ADD + 15 * points
    return cost


def scan_by_sums(
    route: str,
    terms: Terms,
    baseline: float,
    frequencies: Any,
    goal: Goal,
    float32: bool,
    scores: Floats,
    threads: int,
) -> None:
    """Fill `scores`, which has room for a whole number of vectors."""
    plan: Any
    driver: Any
    is_single = float32 and route in ("direct", "listed")
    dtype, error = (np.float32, 1e-6) if is_single else (np.float64, 2e-15)
    if route == "direct":
        plan, driver = plan_direct(terms, frequencies, dtype), _scan_direct
    elif route == "listed":
        plan, driver = plan_listed(terms, len(goal.ridge), frequencies[:]), _scan_listed
    else:
        # Unlike the direct route's, these phases are rounded apart for each harmonic.
        cycles = max(map(abs, frequency_limits(frequencies))) * baseline * len(goal.ridge)
        error = 5e-12 + 1e-15 * cycles
        if route == "regular":
            plan, driver = plan_regular(terms, baseline, frequencies, threads), _scan_regular
        else:
            plan, driver = plan_scattered(terms, baseline, frequencies[:], threads), _scan_scattered
    goal = goal._replace(sum_error=error)
    size = len(frequencies)
    share = -(-size // (CHUNK * threads)) * CHUNK

    def work_on(begin: int) -> None:
        own = (direct_workspace(plan),) if route == "direct" else ()
        room = chunk_of_sums(terms, dtype), solver_workspace(goal, dtype)
        driver(plan, *own, goal, begin, min(begin + share, size), *room, scores)

    map_threads(work_on, range(0, size, share), threads)


# One kernel for each route, so that a scan takes the GIL once and compiles only what it uses.


@kernel
def _scan_direct(
    plan: Direct,
    factors: Floats,
    goal: Goal,
    begin: int,
    end: int,
    sums: Floats,
    work: Floats,
    scores: Floats,
) -> None:
    for first in range(begin, end, CHUNK):
        direct_sums(plan, factors, first, min(CHUNK, end - first), sums)
        solve_chunk(sums, min(CHUNK, end - first), goal, work, scores, first)


@kernel
def _scan_listed(
    plan: Listed, goal: Goal, begin: int, end: int, sums: Floats, work: Floats, scores: Floats
) -> None:
    for first in range(begin, end, CHUNK):
        listed_sums(plan, work[0, 0], first, min(CHUNK, end - first), sums)
        solve_chunk(sums, min(CHUNK, end - first), goal, work, scores, first)


@kernel
def _scan_regular(
    plan: Regular, goal: Goal, begin: int, end: int, sums: Floats, work: Floats, scores: Floats
) -> None:
    for first in range(begin, end, CHUNK):
        regular_sums(plan, first, min(CHUNK, end - first), sums)
        solve_chunk(sums, min(CHUNK, end - first), goal, work, scores, first)


@kernel
def _scan_scattered(
    plan: Scattered, goal: Goal, begin: int, end: int, sums: Floats, work: Floats, scores: Floats
) -> None:
    for first in range(begin, end, CHUNK):
        scattered_sums(plan, first, min(CHUNK, end - first), sums)
        solve_chunk(sums, min(CHUNK, end - first), goal, work, scores, first)
