"""No period is invented, and the real one is found beneath a drift or beside other signals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from misspec import InputError, find_period

KEPLER = 0.0204335 * np.arange(3400)
SECTOR = np.arange(0, 27, 0.02)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def wave(time, period):
    return np.sin(2 * np.pi * time / period)


def finds(period, *curve, rel=0.01, **options):
    found = find_period(*curve, **options)
    return found.period == pytest.approx(period, rel=rel) and found.false_alarm < 0.01


def test_a_smooth_drift_has_no_period_but_dips_on_it_have():
    drift = 1 + 0.006 * np.tanh((KEPLER - 40) / 10) + 6e-5 * noise(3400)
    assert find_period(KEPLER, drift).false_alarm > 0.05
    assert finds(8.992, KEPLER, drift - 0.003 * ((KEPLER - 2) % 8.992 < 0.15), rel=1e-3)


@pytest.mark.parametrize("scatter", [0, 0.01])
@pytest.mark.parametrize(
    "trend", [lambda t: t, lambda t: (t - 70) ** 2, lambda t: 50 * np.exp(-t / 30)]
)
def test_a_precise_trend_on_a_grid_is_no_alias_of_the_step(trend, scatter):
    t = np.arange(200.0)
    assert find_period(t, trend(t) + scatter * noise(200)).false_alarm > 0.01


@pytest.mark.parametrize("slope", [1, 30, 1000])
def test_a_period_beneath_a_steep_trend(slope):
    y = slope * SECTOR + wave(SECTOR, 0.9) + 0.1 * noise(len(SECTOR))
    found = find_period(SECTOR, y)
    assert found.period == pytest.approx(0.9, rel=1e-3)
    assert found.residuals.std() == pytest.approx(0.1, rel=0.1)


def test_two_runs_with_an_offset():
    t = np.append(np.arange(0, 10, 0.02), np.arange(1000, 1010, 0.02))
    assert finds(1.37, t, wave(t, 1.37) + 3 * (t > 500) + 0.1 * noise(1000))


def test_weekly_carbon_dioxide_and_yearly_sunspots():
    from statsmodels.datasets import co2, sunspots

    weeks, years = co2.load_pandas().data, sunspots.load_pandas().data
    assert finds(365.25, weeks.index, weeks.co2, rel=1e-3)
    assert finds(11, years.YEAR, years.SUNACTIVITY)


@pytest.mark.parametrize("period", [0.0139, 0.031])
def test_fast_waves_at_a_cadence_of_two_minutes(period):
    t = np.arange(0, 6, 2 / 1440)
    assert finds(period, t, wave(t, period) + noise(len(t)))


def test_a_period_of_years_sampled_about_monthly():
    t = np.arange(0, 12_000, 30.4) + 2 * noise(395, 1)
    assert finds(5000, t, wave(t, 5000) + 0.3 * noise(395), rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_times_in_whole_milliseconds(seed):
    t = np.cumsum(np.random.default_rng(seed).integers(5, 41, 1000))
    assert finds(17.3, t, 0.35 * wave(t, 17.3) + noise(1000, seed))


@pytest.mark.parametrize(
    "week",
    [(1, 0.95, 0.97, 1.02, 1.15, 1.3, 0.7), (1, 1.1, 0.9, 1, 1.2, 0.8, 0.5), (1,) * 5 + (2, 2)],
)
def test_a_weekly_pattern_in_rising_sales(week):
    day = np.arange(1826)
    assert finds(7, day, 100 * (1 + 0.4 * day / 1826) * np.take(week, day % 7) + 6 * noise(1826))


@pytest.mark.parametrize("slope", [1, 2, 3])
def test_red_noise_is_not_periodic(slope):
    alarms = []
    for seed in range(6):
        spectrum = noise((4096, 2), seed) @ [1, 1j] * np.arange(1, 4097) ** (-slope / 2)
        red = np.fft.irfft([0, *spectrum])[: len(SECTOR)]
        alarms.append(find_period(SECTOR, red / red.std() + 0.05 * noise(len(SECTOR))).false_alarm)
    assert min(alarms) > 0.01


def test_two_modes_on_five_nights_give_the_stronger():
    t = np.concatenate([night + np.linspace(0, 0.24, 170) for night in (0, 1.02, 3.01, 4, 7.03)])
    first, second = 2 * np.pi * t / 0.2234 + 1, 2 * np.pi * t / 0.1727
    y = 10.6 + 0.16 * np.sin(first) + 0.12 * np.sin(second) + 0.04 * np.sin(first + second)
    assert finds(0.2234, t, y + 0.006 * noise(850), 0.006, rel=2e-3)


def test_a_mode_outside_the_range_is_background():
    y = wave(SECTOR, 1.3) + 0.5 * wave(SECTOR, 0.31) + 0.1 * noise(len(SECTOR))
    assert finds(1.3, SECTOR, y, period_range=(1, 2))


@pytest.mark.parametrize("seed", range(3))
def test_short_transits_at_a_cadence_of_two_minutes(seed):
    t = np.arange(0, 27, 2 / 1440)
    dip = (t - 0.4 * seed) % 1.3 < 20 / 1440
    assert finds(1.3, t, 1 + 1e-3 * (noise(len(t), seed) - 19 * dip / np.sqrt(dip.sum())))


def test_spots_that_come_and_go_mostly_give_the_rotation_and_never_its_double():
    ratios = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        born, longitude = rng.uniform(-5, 32, (15, 1)), rng.random((15, 1))
        facing = np.cos(2 * np.pi * (SECTOR / 1.9 + longitude)).clip(0)
        spots = (facing * np.exp(-(((SECTOR - born) / 7) ** 2))).sum(axis=0)
        found = find_period(SECTOR, 12 + 0.01 * spots + 5e-4 * noise(len(SECTOR)))
        ratios.append(found.period / 1.9)
    assert np.mean(abs(np.array(ratios) - 1) < 0.08) >= 0.75 and max(ratios) < 1.5


def test_two_flares_among_many_are_no_period():
    rng = np.random.default_rng(1)
    since = SECTOR - rng.uniform(0, 27, (8, 1))
    flares = rng.exponential(size=8) @ (np.exp(-since.clip(0) / 0.1) * (since > 0))
    assert (
        find_period(SECTOR, 10 + flares + 0.02 * noise(len(SECTOR)), flux=True).false_alarm > 0.01
    )


@settings(max_examples=8)
@given(st.floats(-8, 10))
def test_a_dense_series_may_be_in_any_unit(log_unit):
    t, unit = np.arange(300) + 0.003 * noise(300, 1), 10.0**log_unit
    assert finds(13.7 * unit, unit * t, wave(t, 13.7) + t / 100 + 0.3 * noise(300))


def test_rows_are_kept_where_most_lack_an_error():
    t = np.random.default_rng(0).uniform(0, 300, 60)
    sigma = np.where(np.arange(60) < 5, 0.1, np.nan)
    found = find_period(t, wave(t, 0.55) + 0.1 * noise(60), sigma, period_range=(0.2, 1))
    assert (found.n_points, found.n_dropped) == (60, 0)


def test_hundreds_of_bands_are_pooled_and_more_refused():
    t, band = np.random.default_rng(0).uniform(0, 300, 3000), np.arange(3000) % 300
    flat, near = band + 0.1 * noise(3000), {"band": band, "period_range": (0.5, 1)}
    assert finds(0.7, t, flat + wave(t, 0.7), 0.1, **near)
    assert find_period(t, flat, 0.1, **near).false_alarm > 0.01
    with pytest.raises(InputError, match="bands are over the limit"):
        find_period(np.arange(20_000), noise(20_000), band=np.arange(20_000))


def test_supernovae_are_not_periodic(data):
    rows = pd.read_parquet(data / "supernovae" / "observations.parquet")
    alarms = [
        find_period(curve.time, curve.mag, curve.magerr, band=curve.band).false_alarm
        for _, curve in rows.groupby("id")
    ]
    assert np.mean(np.array(alarms) < 0.01) <= 0.03


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("k2-32.csv", 8.992),
        ("k2-3.csv", 10.054),
        ("kic10080943.parquet", 1 / 1.0594),
        ("ogle-double-mode.csv", 1 / 0.7410152),
        ("vx-hya.csv", 0.2234),
        ("t-umi.csv", 313),
    ],
)
def test_real_series(data, name, period):
    rows = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(data / "series" / name)
    columns = (rows[column] for column in rows.columns[:3])
    assert finds(period, *columns, rel=3e-3, flux="flux" in rows)
