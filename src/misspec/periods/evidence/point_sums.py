"""One pass of a close fit over the points: from its curve to its normal equations."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.noise.kalman import innovate
from misspec.periods.evidence.background import WHITE, LawTables, NoiseLevels
from misspec.periods.evidence.likelihood import (
    FilteredPoints,
    PaddedPoints,
    blank_memory,
    filter_residuals,
)
from misspec.periods.evidence.normal_system import add_products
from misspec.periods.evidence.scaled_curve import OrderedPoints
from misspec.periods.evidence.signal_prior import SignalPrior
from misspec.periods.evidence.waveform import LOOKUP_ROWS, ParameterPlaces, Waveform, linearise
from misspec.runtime.kernels import helper
from misspec.runtime.lane_math import lane_rows
from misspec.runtime.lanes import LANES, aligned, load, repeat, store

_BLOCK = 160  # Points whose derivatives stay in cache together.


class CloseFitModel(NamedTuple):
    points: OrderedPoints
    prior: SignalPrior
    laws: LawTables
    at: ParameterPlaces


class FitRoom(NamedTuple):
    """Memory, from which the kernel cuts its scratch: Python would take longer over that."""

    each: Floats  # Rows with an entry for each point.
    few: Floats
    design: Floats
    normal: Floats
    lookup: Floats
    gains: Floats
    means: Floats


class FitScratch(NamedTuple):
    points: PaddedPoints
    filtered: FilteredPoints
    trust: Floats
    weight: Floats
    theta: Floats
    step: Floats
    variance: Floats
    deviance: Floats
    design: Floats
    normal: Floats
    means: Floats
    lookup: Floats


def fit_room(model: CloseFitModel) -> FitRoom:
    n, size = len(model.points.time), model.at.size
    return FitRoom(
        each=lane_rows(14, n),
        few=lane_rows(4, max(size, len(model.laws.chance))),
        design=lane_rows(size // 2 * 2 + 2, min(n, _BLOCK)),
        normal=lane_rows(size + 2, size + 2),
        lookup=lane_rows(LOOKUP_ROWS, LANES),
        gains=np.empty((n, 2)),
        means=np.empty((2, size + 1)),
    )


@helper
def make_scratch(model: CloseFitModel, trust: Floats, room: FitRoom) -> FitScratch:
    (time, value, variance, band, stray), size = model.points, model.at.size
    each, few, gains = aligned(room.each), room.few, room.gains
    for i in range(len(time)):
        each[0, i], each[1, i], each[2, i], each[3, i] = time[i], value[i], variance[i], band[i]
        each[4, i], each[5, i] = stray[i], trust[i]
    return FitScratch(
        PaddedPoints(each[0], each[1], each[2], each[3], each[4]),
        FilteredPoints(each[6], each[7], each[8], each[9], each[10], each[11], each[12], gains),
        trust=each[5],
        weight=each[13],
        theta=few[0, :size],
        step=few[1, :size],
        variance=few[2, :size],
        deviance=few[3],
        design=aligned(room.design),
        normal=aligned(room.normal),
        means=room.means,
        lookup=aligned(room.lookup),
    )


@helper
def add_points(
    model: CloseFitModel,
    wave: Waveform,
    noise: NoiseLevels,
    stray_share: float,
    scratch: FitScratch,
) -> float:
    """Make the normal equations of the innovations, and return the log likelihood.

    Where there are to be no strays, the points are weighted by their trust.
    """
    points, design, filtered, size = scratch.points, scratch.design, scratch.filtered, model.at.size
    for a in range(size + 1):
        scratch.means[0, a] = scratch.means[1, a] = 0.0
        for b in range(0, size + 1, LANES):
            store(scratch.normal, (a, b), repeat(0.0))
    log_likelihood, memory = 0.0, blank_memory()
    kept = filtered.kept if stray_share else scratch.trust
    for first in range(0, len(points.time), _BLOCK):
        block, last = slice(first, first + _BLOCK), min(first + _BLOCK, len(model.points.time))
        time, band = points.time[block], points.band[block]
        linearise(time, band, model.prior.shapes, model.at, wave, design, scratch.lookup)
        for i in range(first, last, LANES):
            residual = load(points.value, (i,)) - load(design, (size, i - first))
            store(filtered.residual, (i,), residual)
            store(design, (size, i - first), residual)
        part, memory = filter_residuals(
            points, model.laws, noise, stray_share, first, last, memory, filtered
        )
        log_likelihood += part
        if noise.law != WHITE:
            table, rows = model.laws.transitions, design[: size + 1]
            innovate(table, noise.law, filtered.gains, first, last - first, rows, scratch.means)
        for i in range(first, last, LANES):
            store(scratch.weight, (i,), load(kept, (i,)) * load(filtered.precision, (i,)))
        add_products(design, scratch.weight[block], scratch.normal)
    return log_likelihood
