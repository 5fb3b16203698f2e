"""The quick second look: slide every shape over the curve folded at each promising frequency.

Sliding is a circular correlation, so it goes by FFT, with a frequency in each lane. The folded
values and the folded weights share a transform, as its real and imaginary parts.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.signal_prior import SignalPrior, log_density, log_side
from misspec.periods.settings import BUDGET
from misspec.periods.signals.population import BinnedShapes
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_fft import FftTables, clear, load_complex, store_complex, transform
from misspec.runtime.lane_math import lane_array, maximum, rotate
from misspec.runtime.lanes import LANES, if_less, zeros_like

_LOG_STRAY, _LEAST_LEFT = BUDGET.screen_log_stray, BUDGET.screen_least_left
_LEAST_UNIT = 1e-12  # Keeps the squares of a flat curve within float32.
# After a line for each band, the workspace has these.
_ALL_BANDS, _LINE, _SUMS = range(-3, 0)


class Screening(NamedTuple):
    """Every shape at its best phase: arrays of (frequencies, shapes)."""

    score: Floats  # An approximate log posterior.
    frequency: Floats
    phase: Floats
    amplitude: Floats
    scatter: Floats  # The variance that is left.


class ScreenedPoints(NamedTuple):
    """Grouped by band."""

    time: Floats
    value: Floats
    weight: Floats
    band_edges: Ints


class ScreenRoom(NamedTuple):
    lines: Floats
    rows: Floats
    bin_of: Ints


def screen_room(points: int, bands: int, bins: int) -> ScreenRoom:
    trimmed = points if points <= BUDGET.screen_trims_below else 0
    lines = lane_array(bands - _ALL_BANDS, bins, 2, dtype=np.float32)
    return ScreenRoom(lines, np.empty((3, points)), np.empty((LANES, trimmed), np.int64))


class _Centred(NamedTuple):
    """Weights that add up to 1, and values of mean 0 in each band and of variance 1."""

    points: ScreenedPoints
    band_shares: Floats
    total_weight: float
    unit: float
    bin_of: Ints  # (lanes, points), where the worst point may be left out.


@routine
def slide_shapes(
    points: ScreenedPoints,
    prior: SignalPrior,
    binned: BinnedShapes,
    fft: FftTables,
    frequency: Floats,
    rows: Ints,
    room: ScreenRoom,
    out: Screening,
) -> None:
    """Fit an amplitude and band offsets at every phase bin, and score each shape's best phase.

    A frequency's fits go to its row of `out`, wherever they beat what is there.
    """
    curve, amplitudes, work = _centre(points, room), prior.amplitudes, room.lines
    for first in range(0, len(frequency), LANES):
        some = frequency[first : first + LANES]
        _fold(curve, some, fft, work)
        for shape in range(len(binned.cycles)):
            # The size of the amplitude is held to that expected, with a precision `stiffness`.
            log_expected = precision = 0.0
            for band in range(len(amplitudes.band_sd)):
                log_expected += amplitudes.mean[shape, band] / len(amplitudes.band_sd)
                precision += 1 / amplitudes.band_sd[band] ** 2
            expected = np.exp(log_expected)
            stiffness = 1 / (expected**2 * (amplitudes.shared_sd[shape] ** 2 + 1 / precision))
            held = expected / curve.unit, stiffness / curve.total_weight
            _align(curve.band_shares, binned.spectra[shape], held[0], held[1], fft, work)
            # A steep shape pays for its exact phase.
            occam = np.log(stiffness) / 2 - 2 * np.log(prior.shapes.steepness[shape])
            for lane in range(len(some)):
                score, phase, amplitude, scatter = _score(
                    curve, prior, binned.cycles[shape], held, work[_LINE], lane
                )
                score += occam + log_density(prior, shape, some[lane])
                at = rows[first + lane], shape
                if not score <= out.score[at]:
                    out.score[at], out.frequency[at], out.phase[at] = score, some[lane], phase
                    out.amplitude[at], out.scatter[at] = amplitude, scatter


@helper
def _centre(points: ScreenedPoints, room: ScreenRoom) -> _Centred:
    time, given, weights, edges = points
    value, weight, shares = room.rows[0], room.rows[1], room.rows[2, : len(edges) - 1]
    total = squares = 0.0
    for band in range(len(shares)):
        own = moment = 0.0
        for i in range(edges[band], edges[band + 1]):
            own, moment = own + weights[i], moment + weights[i] * given[i]
        for i in range(edges[band], edges[band + 1]):
            value[i] = given[i] - moment / own
            squares += weights[i] * value[i] ** 2
        shares[band], total = own, total + own
    unit = max(np.sqrt(squares / total), _LEAST_UNIT)
    for i in range(len(time)):
        value[i], weight[i] = value[i] / unit, weights[i] / total
    for band in range(len(shares)):
        shares[band] /= total
    return _Centred(ScreenedPoints(time, value, weight, edges), shares, total, unit, room.bin_of)


@helper
def _fold(curve: _Centred, frequency: Floats, fft: FftTables, work: Floats) -> None:
    """Leave the spectrum of each band's fold in its line, and their sum in the next."""
    (time, value, weight, edges), bins = curve.points, work.shape[1]
    clear(work[_ALL_BANDS])
    for band in range(len(edges) - 1):
        line = work[band]
        clear(line)
        for i in range(edges[band], edges[band + 1]):
            for lane in range(len(frequency)):
                k = int(np.floor(frequency[lane] * time[i] * bins)) & (bins - 1)
                line[fft.places[k], 0, lane] += weight[i] * value[i]
                line[fft.places[k], 1, lane] += weight[i]
                if curve.bin_of.size:
                    curve.bin_of[lane, i] = k
        transform(line, fft.twiddles)
        for m in range(bins):
            (x, y), (u, v) = load_complex(line, m), load_complex(work[_ALL_BANDS], m)
            store_complex(work[_ALL_BANDS], m, x + u, y + v)


@helper
def _align(
    band_shares: Floats,
    spectra: Floats,
    expected: float,
    stiffness: float,
    fft: FftTables,
    work: Floats,
) -> None:
    """Leave one shape's best fits in the first rows of the spare line.

    Those are its gain, its phase bin and its amplitude, each upright and then upside down.
    """
    line, sums, zero = work[_LINE], work[_SUMS], zeros_like(work)
    _correlate(work[_ALL_BANDS], spectra[1], fft, line)
    for phase in range(len(line)):
        store_complex(sums, phase, zero, load_complex(line, phase)[1])
    for band in range(len(band_shares)):
        _correlate(work[band], spectra[0], fft, line)
        for phase in range(len(line)):
            (moment, total), (cross, square) = load_complex(line, phase), load_complex(sums, phase)
            square -= total * total * (1 / band_shares[band])
            store_complex(sums, phase, cross + moment, square)
    highest, lowest, pull = zero - np.inf, zero + np.inf, stiffness * expected
    high_at = low_at = high = low = zero
    for phase in range(len(line)):
        cross, square = load_complex(sums, phase)
        size = maximum(cross, zero - cross) + pull
        amplitude = if_less(cross, 0.0, zero - size, size) / (maximum(square, zero) + stiffness)
        gain = size * amplitude
        high_at = if_less(highest, gain, phase, high_at)
        high, highest = if_less(highest, gain, amplitude, high), maximum(gain, highest)
        low_at = if_less(gain, lowest, phase, low_at)
        low, lowest = if_less(gain, lowest, amplitude, low), if_less(gain, lowest, gain, lowest)
    store_complex(line, 0, highest, lowest)
    store_complex(line, 1, high_at, low_at)
    store_complex(line, 2, high, low)


@helper
def _correlate(folded: Floats, shape: Floats, fft: FftTables, line: Floats) -> None:
    for m in range(len(line)):
        real, imaginary = load_complex(folded, m)
        real, imaginary = rotate(real, imaginary, shape[m, 0], shape[m, 1])
        store_complex(line, fft.places[m], real, imaginary)
    transform(line, fft.twiddles)


@helper
def _score(
    curve: _Centred,
    prior: SignalPrior,
    cycle: Floats,
    held: tuple[float, float],
    aligned: Floats,
    lane: int,
) -> tuple[float, float, float, float]:
    """The score, phase, amplitude and scatter of the likelier way up.

    The scale of the weights is integrated out.
    """
    (expected, stiffness), freedom = held, len(curve.points.time) - len(curve.band_shares)
    squares = curve.total_weight * curve.unit**2
    closer = 0 if aligned[0, 0, lane] >= -aligned[0, 1, lane] else 1
    best = -np.inf, 0.0, curve.unit, 0.0
    for side in closer, 1 - closer:
        phase, amplitude = int(aligned[1, side, lane]), aligned[2, side, lane]
        left = max(1 + stiffness * expected**2 - abs(aligned[0, side, lane]), 0.0)
        score = -(freedom + 1) / 2 * np.log(left * squares + 1)
        if side == closer and curve.bin_of.size:
            worst = _worst(curve, cycle[phase:], curve.bin_of[lane], amplitude)
            trimmed = max(left - worst, _LEAST_LEFT * left)
            but_one = _LOG_STRAY - (freedom * np.log(trimmed * squares + 1) + np.log(freedom)) / 2
            score, left = (but_one, trimmed) if but_one > score else (score, left)
        score += log_side(prior, amplitude)
        if score > best[0]:
            best = score, 2 * phase / len(cycle), amplitude * curve.unit, left * curve.unit**2
        if log_side(prior, amplitude) >= log_side(prior, -amplitude):
            break
    return best


@helper
def _worst(curve: _Centred, cycle: Floats, bin_of: Ints, amplitude: float) -> float:
    """About how far the sum of squares would fall if the worst point were left out."""
    (_, value, weight, edges), worst = curve.points, 0.0
    for band in range(len(edges) - 1):
        first, last, mean, largest = edges[band], edges[band + 1], 0.0, 0.0
        for i in range(np.uint64(first), np.uint64(last)):
            mean += weight[i] * cycle[np.uint64(bin_of[i])]
        mean /= curve.band_shares[band]
        for i in range(np.uint64(first), np.uint64(last)):
            residual = value[i] - amplitude * (cycle[np.uint64(bin_of[i])] - mean)
            largest = max(largest, weight[i] * residual * residual)
        worst = max(worst, largest / max(1 - 1 / (last - first) - 2 / len(value), 0.3))
    return worst
