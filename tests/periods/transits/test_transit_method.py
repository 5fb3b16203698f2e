"""find_period(method="transit"), on simulated curves and on the raw files of known planets."""

import pickle

import numpy as np
import pandas as pd
import pytest

import misspec
from misspec.errors import InputError

TIME = 2458000 + np.arange(0, 27, 10 / 1440)
IN_TRANSIT = abs((TIME - 2458001.1 + 1.65) % 3.3 - 1.65) < 0.05
NOISE = 1e-3 * np.random.default_rng(0).normal(size=len(TIME))
SPOTS = 0.01 * np.sin(TIME * 1.3)
FLUX = (1 + SPOTS + NOISE) * (1 - 3e-3 * IN_TRANSIT)


def transit(time, value, *sigma, **options):
    return misspec.find_period(time, value, *sigma, method="transit", **options)


@pytest.mark.parametrize(
    ("value", "flux", "depth"),
    [
        (FLUX, True, 3e-3),
        (FLUX, False, 3e-3),
        (5e4 * FLUX, False, 150),
        (1e6 * (FLUX - 1), True, 3000),
        (1e6 * (FLUX - 1), False, 3000),
        (12 - 2.5 * np.log10(FLUX), False, 3.26e-3),
        (-2.5 * np.log10(FLUX), False, 3.26e-3),
    ],
)
def test_fluxes_and_magnitudes_give_the_same_planet(value, flux, depth):
    found = transit(TIME, value, flux=flux)
    assert found.period == pytest.approx(3.3, abs=3e-3)
    assert (found.shape, found.period_range[0]) == ("transit", 0.2)
    assert found.false_alarm < 1e-10
    assert found.epoch == pytest.approx(2458014.3, abs=0.004)
    assert found.depth == pytest.approx(depth, rel=0.2)
    assert found.duration == pytest.approx(0.105, abs=0.015)
    assert abs(found.odd_even) < 3 * found.odd_even_err
    assert found.residuals.std() == pytest.approx(depth / 3, rel=0.12)


def test_bands_of_different_brightness_and_noise_in_any_order():
    rng = np.random.default_rng(1)
    band, order = rng.integers(0, 3, len(TIME)), rng.permutation(len(TIME))
    value = np.array([100.0, 2000.0, 40.0])[band] * (FLUX + 5 * NOISE * (band == 2))
    found = transit(TIME[order], value[order], band=np.array(list("gri"))[band][order], flux=True)
    assert found.period == pytest.approx(3.3, abs=3e-3)
    assert found.amplitude == pytest.approx({"g": 0.15, "r": 3, "i": 0.06}, rel=0.25)
    assert found.mean == pytest.approx({"g": 100, "r": 2000, "i": 40}, rel=2e-3)


def test_the_result_folds_predicts_plots_and_pickles():
    found = pickle.loads(pickle.dumps(transit(TIME, FLUX, np.full(len(TIME), 1e-3), flux=True)))
    (folded,) = found.fold()
    model = np.interp(folded.phase, folded.model_phase, folded.model_value)
    assert np.std(folded.value - model) == pytest.approx(1e-3, rel=0.1)
    later = found.predict(found.epoch + found.period * np.array([100, 100.5]), background=False)
    assert later[1] - later[0] == pytest.approx(found.depth, rel=0.02)
    frequency, explained = found.spectrum()
    assert frequency[explained.argmax()] == pytest.approx(1 / 3.3, rel=3e-3)
    assert "transit" in found.summary()
    found.plot()


@pytest.mark.parametrize("method", ["transit", "evidence"])
def test_a_box_whose_edges_match_at_another_period(method):
    time = np.arange(0, 20, 1 / 48)
    flux = 1 + 0.004 * np.sin(time / 3 + time**2 / 90) - 0.008 * (abs(time % 3.3 - 1) < 0.06)
    flux += 0.0005 * np.random.default_rng(0).normal(size=len(time))
    found = misspec.find_period(time, flux, flux=True, period_range=(1, 8), method=method)
    assert found.period == pytest.approx(3.3, abs=3 * found.period_err)
    assert found.duration == pytest.approx(0.12, abs=0.02)


def test_a_given_range_or_frequency_is_kept_to():
    assert transit(TIME, FLUX, period_range=(4, 9)).period == pytest.approx(6.6, abs=0.01)
    assert transit(TIME, FLUX, frequency=[1 / 3.3]).depth == pytest.approx(3e-3, rel=0.2)


def test_curves_that_can_show_no_dips_get_a_status():
    assert transit(TIME[:10], FLUX[:10]).status == "too-few-points"
    found = transit(TIME, FLUX, period_range=(0.001, 0.01))
    assert found.status == "no-dips"
    assert "no dip" in found.summary()


def test_options_of_other_methods_are_refused():
    with pytest.raises(InputError, match="harmonics is no option"):
        transit(TIME, FLUX, harmonics=2)


@pytest.mark.parametrize(
    ("name", "periods"),
    [("k2-32", [8.992, 20.66, 31.715, 4.349]), ("k2-3", [10.054, 24.646, 44.556])],
)
def test_known_planets_come_out_of_raw_files_one_by_one(data, name, periods):
    time, flux = pd.read_csv(data / "series" / f"{name}.csv").to_numpy().T
    for period in periods:
        found = transit(time, flux, flux=True)
        assert found.period == pytest.approx(period, rel=2e-4)
        assert found.false_alarm < 0.02
        flux = flux / found.predict(time, background=False) * found.mean
    assert transit(time, flux, flux=True).false_alarm > 0.02


def test_a_real_pulsator_has_no_transits(data):
    time, magnitude = pd.read_parquet(data / "series" / "kic9651065.parquet").to_numpy().T
    assert transit(time[:20000], 11 + magnitude[:20000]).false_alarm > 0.01


def test_a_time_of_zero_among_julian_dates_changes_nothing():
    found = transit(np.append(0, TIME - 2400000), np.append(1, FLUX), flux=True)
    assert found.period == pytest.approx(transit(TIME, FLUX, flux=True).period, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_sharp_dip_on_a_strong_background_is_not_taken_for_its_two_edges(seed):
    rng = np.random.default_rng(seed)
    time = (np.flatnonzero(rng.random(120) < 0.6)[:, None] + np.arange(0, 0.3, 0.004)).ravel()
    flux = rng.normal(1, 1e-3, len(time)) + 0.2 * (time % 1 - 0.15) ** 2
    found = transit(time, flux - 5e-3 * (time % 2.873 < 0.11), flux=True)
    assert found.shape == "transit" and found.period == pytest.approx(2.873, abs=1e-3)
    assert found.duration == pytest.approx(0.11, abs=0.015)
