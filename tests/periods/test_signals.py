"""Several signals, and the description of each, against known truth."""

import pickle

import numpy as np
import pandas as pd
import pytest

from misspec import InputError, find_period, find_signals

SECTOR = np.arange(0, 27, 0.02)


def noise(count=SECTOR.size, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def wave(period, time=SECTOR):
    return np.sin(2 * np.pi * time / period)


def test_modes_come_strongest_first_with_their_sizes():
    truth = {0.31: 1.0, 0.123: 0.7, 1.71: 0.5, 0.087: 0.3, 0.53: 0.1}
    y = sum(size * wave(period) for period, size in truth.items()) + 0.1 * noise()
    signals = pickle.loads(pickle.dumps(find_signals(SECTOR, y)))
    assert len(signals) == 5 and signals.is_complete
    for found, (period, size) in zip(signals, truth.items(), strict=True):
        assert abs(found.period - period) < 4 * found.period_err < 1e-2 * period
        assert abs(found.amplitude - size) < 4 * found.amplitude_err < 0.05
    assert signals.residuals.std() == pytest.approx(0.1, rel=0.05)
    np.testing.assert_allclose(signals.predict(SECTOR), y - signals.residuals)
    fewer = find_signals(SECTOR, y, limit=2)
    assert [each.period for each in fewer] == pytest.approx([0.31, 0.123], rel=1e-3)
    assert not fewer.is_complete


@pytest.mark.parametrize(
    "cycle",
    [
        lambda phase: 2 * phase,
        lambda phase: np.sign(phase - 0.5),
        lambda phase: 3 * (1 - abs(phase - 0.5) / 0.05).clip(0),
    ],
    ids=["sawtooth", "square", "eclipse"],
)
def test_a_sharp_shape_is_one_signal(cycle):
    signals = find_signals(SECTOR, 12 + cycle(SECTOR / 1.37 % 1) + 0.05 * noise())
    assert len(signals) == 1


@pytest.mark.parametrize("period", [0.774, 0.908, 1.391, 1.981])
def test_deep_cusped_eclipses_leave_only_the_real_mode(period):
    depth = [(1 - abs((SECTOR / period + shift) % 1 - 0.5) / 0.04).clip(0) for shift in (0, 0.5)]
    y = 12 + 0.9 * depth[0] ** 1.5 + 0.5 * depth[1] ** 1.5 + 0.004 * wave(0.1713) + 0.006 * noise()
    periods = [each.period for each in find_signals(SECTOR, y)]
    assert periods == pytest.approx([period, 0.1713], rel=2e-3)


def test_noise_has_no_signal():
    assert len(find_signals(SECTOR, noise())) == 0


def test_combinations_and_side_peaks_are_named():
    t = np.concatenate([night + np.linspace(0, 0.24, 170) for night in (0, 1.02, 3.01, 4, 7.03)])
    first, second = 2 * np.pi * t / 0.2234 + 1, 2 * np.pi * t / 0.1727
    y = 10.6 + 0.16 * np.sin(first) + 0.12 * np.sin(second) + 0.04 * np.sin(first + second)
    signals = find_signals(t, y + 0.006 * noise(850), 0.006)
    assert [each.period for each in signals[:2]] == pytest.approx([0.2234, 0.1727], rel=1e-3)
    assert [each.relation for each in signals] == ["", "", "f1 + f2"]
    modulated = find_signals(SECTOR, wave(0.5) * (1 + 0.3 * wave(6)) + 0.05 * noise())
    assert [each.relation for each in modulated] == ["", "side peak of f1", "side peak of f1"]


@pytest.mark.parametrize(
    "options", [{"limit": 0}, {"limit": 10**6}, {"limit": 1.5}, {"bands": "g"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        find_signals(SECTOR, noise(), **options)


@pytest.mark.parametrize(
    ("name", "frequencies"),
    [
        ("k2-32.csv", 1 / np.array([8.992, 20.66, 31.71])),
        ("kic10080943.parquet", [1.0594, 1.1508, 0.8869]),
        ("kic1718594.parquet", [18.3280, 17.3375, 41.5736]),
        ("kic9651065.parquet", [19.4777, 21.7121, 30.8019]),
        ("ogle-double-mode.csv", [0.7410152, 0.5433353]),
        ("vx-hya.csv", [1 / 0.2234, 1 / 0.1727]),
    ],
)
def test_real_stars(data, name, frequencies):
    rows = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(data / "series" / name)
    columns = (rows[column] for column in rows.columns[:3])
    signals = find_signals(*columns, flux="flux" in rows, limit=8)
    found = sorted(each.frequency for each in signals[: len(frequencies)])
    assert found == pytest.approx(sorted(frequencies), rel=2e-3, abs=0.1 / np.ptp(rows.iloc[:, 0]))


def test_two_planets_in_velocities_from_three_instruments(data):
    rows = pd.read_csv(data / "series" / "hd164922.txt", sep=r"\s+")
    signals = find_signals(rows.time, rows.mnvel, rows.errvel, band=rows.tel)
    assert [each.period for each in signals[:2]] == pytest.approx([1200, 75.8], rel=0.01)


@pytest.mark.parametrize("method", ["evidence", "least-squares"])
@pytest.mark.parametrize("flux", [False, True])
def test_features_of_a_known_fourier_series(method, flux):
    t, band = np.random.default_rng(0).uniform(0, 100, 600), np.array(["g", "r"] * 300)

    def magnitudes(t):
        angle = 2 * np.pi * t / 0.61
        return 0.03 * (np.cos(angle + 1) + 0.4 * np.cos(2 * (angle + 1) + 4))

    y = 15 + (band == "r") + magnitudes(t) + 5e-4 * noise(600)
    y = 10 ** (-0.4 * (y - 15)) if flux else y
    options = {"harmonics": 2} if method == "least-squares" and not flux else {}
    found = find_period(t, y, band=band, flux=flux, method=method, period_range=(0.4, 1), **options)
    if method == "least-squares" and flux:  # Its bands share one amplitude, which fluxes do not.
        assert found.mean["r"] == pytest.approx(10**-0.4, rel=0.01)
        return
    cycle = found.epoch + 0.61 * np.linspace(-0.5, 0.5, 2001)
    assert abs(cycle[magnitudes(cycle).argmin()] - found.epoch) < max(3 * found.epoch_err, 1e-3)
    assert abs(found.epoch - 50) < 1
    half_range = np.ptp(magnitudes(cycle)) / 2 * (0.921 if flux else 1)
    assert found.amplitude["g"] == pytest.approx(half_range, rel=0.02)
    assert (found.fourier["R21"], found.fourier["phi21"]) == pytest.approx((0.4, 4), abs=0.06)
    assert np.isnan(found.depth)


def test_features_of_eclipses():
    t = np.random.default_rng(0).uniform(0, 200, 500)
    first, second = (np.exp(-((((t / 2.3 + at) % 1 - 0.5) / 0.03) ** 2)) for at in (0.5, 0))
    found = find_period(t, 14 + 0.6 * first + 0.2 * second + 0.01 * noise(500), period_range=(1, 5))
    assert abs((found.epoch / 2.3 + 0.5) % 1 - 0.5) * 2.3 < 3 * found.epoch_err < 0.01
    assert found.depth == pytest.approx(0.6, abs=0.02)
    assert found.duration == pytest.approx(2 * 0.03 * 2.3 * np.sqrt(np.log(10)), rel=0.05)
    assert abs(found.odd_even) < 3 * found.odd_even_err < 0.05


def test_residuals_follow_the_rows_given_and_predictions_the_background():
    rng = np.random.default_rng(0)
    t = rng.permutation(SECTOR)
    smooth = 0.3 * wave(0.7, t) + np.tanh((t - 12) / 3)
    y = smooth + 0.05 * noise()
    y[5] = np.nan
    found = find_period(t, y)
    np.testing.assert_allclose(found.residuals, y - found.predict(t), atol=1e-9)
    assert np.isnan(found.residuals[5]) and np.nanstd(found.residuals) < 0.055
    between = SECTOR[:-1] + 0.01
    truth = 0.3 * wave(0.7, between) + np.tanh((between - 12) / 3)
    assert np.std(found.predict(between) - truth) < 0.015
    assert np.ptp(found.predict(between, background=False)) == pytest.approx(0.6, rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_one_sinusoid_on_a_long_series_gains_no_other_terms(seed):
    t = np.arange(0, 28, 2 / 1440)
    (found,) = find_signals(t, 15 + 0.01 * wave(0.37, t) + 0.001 * noise(len(t), seed))
    assert found.shape == "sinusoid" and found.period == pytest.approx(0.37, rel=1e-3)


@pytest.mark.parametrize("cycles_off", [-6, 4, 9])
def test_a_weak_mode_near_half_the_frequency_does_not_double_the_period(cycles_off):
    y = wave(1 / 8) + 0.2 * wave(1 / (4 + cycles_off / 27)) + 0.02 * noise()
    assert find_period(SECTOR, y).period == pytest.approx(1 / 8, rel=1e-3)


@pytest.mark.parametrize("period", [0.59, 0.6, 0.65])
def test_nor_does_one_that_is_weaker_than_other_weak_terms(period):
    y = wave(0.31) + 0.4 * wave(0.23) + 0.09 * wave(0.17) + 0.07 * wave(period) + 0.04 * noise()
    assert find_period(SECTOR, y).period == pytest.approx(0.31, rel=1e-3)


def test_faint_modes_are_found_on_a_long_series_with_next_to_no_noise():
    t, periods = np.arange(0, 30, 2 / 1440), [0.328, 0.1325, 1.787]
    y = sum(wave(period, t) / 10**k for k, period in enumerate(periods)) + 1e-4 * noise(len(t))
    assert [each.period for each in find_signals(t, y)] == pytest.approx(periods, rel=1e-3)


def test_a_planet_beside_one_plain_sinusoid_on_a_long_series():
    t = np.arange(0, 28, 2 / 1440)
    y = 15 + 0.01 * wave(0.37, t) + 0.001 * (noise(len(t)) + (t % 4.1 < 0.1))
    periods = [each.period for each in find_signals(t, y)]
    assert periods == pytest.approx([0.37, 4.1], rel=3e-3)


def awkward_series(seed):
    """Any sampling, with any mixture of waves, drift, steps, strays and rounding."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([8, 25, 70, 150, 400]))
    t = rng.choice([np.arange(n) * 0.02, np.arange(n) // 3 * 1.0, rng.uniform(0, 30, n)])
    t = t + rng.choice([0, 40]) * (np.arange(n) > n // 2)
    parts = [wave(rng.uniform(0.1, 5), t), t / 10, t > np.median(t), rng.random(n) < 0.05, noise(n)]
    y = rng.choice([0, 0, 0.01, 1, 100], 5) @ np.array(parts, float) + rng.choice([0, 15])
    options = [{}, {"flux": True}, {"band": np.arange(n) % 3}, {"method": "least-squares"}]
    options += [{"method": "transit"}, {"prior": "rrlyrae"}, {"period_range": (0.5, 2)}]
    return (t, y.round(rng.choice([0, 12])), rng.choice([None, 0.1])), rng.choice(options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(25))
def test_any_series_gives_a_status_or_proper_signals(seed):
    curve, options = awkward_series(seed)
    for found in [find_period(*curve, **options), *find_signals(*curve, limit=4, **options)]:
        if found.status == "ok":
            assert 0 <= found.false_alarm <= 1 and found.period > 0 and found.period_err >= 0
            assert np.isfinite(found.features.amplitude).all() and np.isfinite(found.epoch)
            assert np.isfinite(found.background()).all() and found.summary()
