"""The fast parts of the search for dips, each against a plain calculation."""

import numpy as np
import pytest

from misspec.periods.transits.binning import bin_series
from misspec.periods.transits.colour import fit_colour, step_spectrum
from misspec.periods.transits.fast_folding import fold_periods
from misspec.periods.transits.stellar_noise import fit_noise
from misspec.periods.transits.transit_shape import DipTrain, dip_columns


@pytest.mark.parametrize("period", [5.31, 17.77, 31.5, 32.2, 64.9, 333.3, 1700.4])
def test_folding_finds_the_period_and_phase_of_a_row_of_pulses(period):
    sample, epoch = np.arange(5000), 0.6 * period
    pull = np.exp(-0.5 * ((sample - epoch + period / 2) % period - period / 2) ** 2 / 1.2**2)
    first = max(int(period) - 3, 2)
    ratio, periods, epochs = fold_periods(3 * pull, np.ones(5000), first, first + 6)
    best = ratio.argmax()
    for cycle in (0, int(5000 / period) - 1):
        assert epochs[best] + cycle * periods[best] == pytest.approx(epoch + cycle * period, abs=2)


def test_folding_at_a_whole_period_is_a_plain_sum():
    pull = np.random.default_rng(0).normal(0, 0.1, 37 * 100)
    pull[11::37] += 3
    ratio = fold_periods(pull, np.ones(len(pull)), 37, 37)[0, 0]
    depth = 7 * np.sqrt(1.4**0.5 / 100)
    assert ratio == pytest.approx(np.sum(depth * pull[11::37] - depth**2 / 2), rel=1e-5)


def test_the_spectrum_is_flat_for_white_noise_and_sharp_at_a_line():
    periodogram = np.random.default_rng(1).exponential(size=3001)
    assert step_spectrum(periodogram, 6.0) == pytest.approx(periodogram.mean())
    periodogram[777] = 500
    power = step_spectrum(periodogram, 6.0)
    assert power[777] == pytest.approx(500)
    assert np.delete(power, 777) == pytest.approx(1, abs=0.3)


def test_filling_gaps_gives_the_inverse_covariance_of_the_points_that_remain():
    rng = np.random.default_rng(2)
    slot = np.flatnonzero(rng.random(600) < 0.9)
    series = np.convolve(rng.normal(size=610), [1, 0.7, 0.3], "valid")[slot]
    colour = fit_colour(slot, series, np.ones(len(slot)))
    covariance = np.fft.irfft(colour.power)[abs(slot[:, None] - slot)]
    exact = np.linalg.solve(covariance, series)
    assert np.std(colour.solve(series) - exact) < 0.05 * exact.std()


def test_matches_of_noise_scatter_as_their_information_says():
    time, rng = np.arange(0, 200, 0.02), np.random.default_rng(3)
    value = rng.normal(size=len(time)) + 9 * np.sin(2.1 * time) + 3 * np.sin(60 * time)
    bins = bin_series(time, value / value.std(), np.zeros(len(time)), 0.5)
    noise = fit_noise(bins, bins.value)
    boxes = np.array([abs(time - middle) < 0.07 for middle in np.arange(0.5, 199, 0.4)], float)
    score = boxes @ noise.pull(bins.value) / np.sqrt(noise.information(boxes))
    assert score.std() == pytest.approx(1, abs=0.1)
    # A sinusoid is known from its other cycles, so it costs a transit almost nothing.
    assert noise.information(boxes).mean() > 0.75 * 7 * value.var()


def test_derivatives_of_the_shape():
    train, time = DipTrain(2.0, 0.3, 1.0, 0.2, 0.3, 0.6), np.linspace(0, 9, 20001)
    columns, step = dip_columns(train, time, 0.02, 6), 1e-6
    moved = [
        train._replace(epoch=0.3 + step),
        train._replace(period=2.0 + step),
        train._replace(duration=0.2 * np.exp(step)),
        train._replace(ingress=0.3 + 0.21 * step),
        train._replace(darkening=0.6 + 0.24 * step),
    ]
    for column, other in zip(columns[1:], moved, strict=True):
        difference = (other.at(time, 0.02) - columns[0]) / step
        assert np.std(column - difference) < 0.03 * column.std()
