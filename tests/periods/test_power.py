import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.time import Time
from exact_harmonics import exact_power, nightly_star
from hypothesis import given
from hypothesis import strategies as st

from misspec import InputError, periodogram
from misspec.periods.curve import clean_curve

T, Y, SIGMA, _ = nightly_star(40)
FREQUENCY = np.linspace(0.5, 5, 500)


def power(t=T, y=Y, sigma=SIGMA, frequency=FREQUENCY, **options):
    return periodogram(t, y, sigma, frequency=frequency, **options)


def assert_same(actual, expected, tolerance=1e-6):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("name", ["stripe82", "asas3", "catalina", "sculptor"])
@pytest.mark.parametrize("harmonics", [1, 3, 6])
def test_exact_on_real_cadences(data, name, harmonics):
    table = pd.read_parquet(data / name / "observations.parquet")
    rng = np.random.default_rng(harmonics)
    star = table[table.id == rng.choice(table.id)]
    star = star[star.band == star.band.mode()[0]]
    for rows in star, star.sample(15, random_state=0):
        curve = clean_curve(rows.time, rows.mag, rows.magerr)
        frequency = np.arange(0.05, 3.1 * curve.baseline, 0.1) / curve.baseline
        ours = power(rows.time, rows.mag, rows.magerr, frequency, harmonics=harmonics)
        near = frequency.searchsorted([0, 1, 1.00274, 2, 3.00821])[:, None] + np.arange(-12, 13)
        chosen = np.unique(
            [*near.ravel().clip(0), ours.argmax(), *rng.integers(len(ours), size=40)]
        )
        exact, reliable = exact_power(curve, curve.sigma**-2, frequency[chosen], harmonics)
        assert ours.min() >= 0 and ours.max() <= 1
        assert abs(ours[chosen] - exact)[reliable].max() < 2e-5


@pytest.mark.parametrize(
    "frequency",
    [FREQUENCY, FREQUENCY[::-1], 1 / np.linspace(0.2, 2, 300), [1.75], FREQUENCY.astype("f4")],
    ids=["even", "falling", "even in period", "one", "float32"],
)
@pytest.mark.parametrize("weights", ["auto", "equal", "inverse-variance"])
def test_power_is_on_the_users_grid(frequency, weights):
    curve = clean_curve(T, Y, SIGMA)
    precision = np.ones(40) if weights == "equal" else curve.sigma**-2
    exact, _ = exact_power(curve, precision, np.asarray(frequency, float), 2)
    assert_same(power(frequency=frequency, harmonics=2, weights=weights), exact)


def test_one_displaced_frequency_is_not_put_back_on_the_grid():
    frequency = np.linspace(1, 2, 20_000)
    frequency[777] += 1e-7
    assert_same(power(frequency=frequency)[777:778], power(frequency=frequency[777:778]), 1e-10)


@pytest.mark.parametrize("shape", [(), (0,), (20, 25)])
def test_power_has_the_shape_of_the_frequencies(shape):
    size = int(np.prod(shape))
    assert_same(power(frequency=FREQUENCY[:size].reshape(shape)), power()[:size].reshape(shape))


def test_each_band_has_its_own_offset():
    band = np.array(list("gr") * 20)
    shifted = power(y=Y + 5 * (band == "r"), band=band)
    assert_same(shifted, power(band=band))
    assert shifted.max() > 0.3


@given(
    shift=st.floats(-2.5e6, 2.5e6),
    stretch=st.sampled_from([1e-9, 24.0, 86400.0]),
    scale=st.sampled_from([1e-170, 1e-17, -3.0, 1e170]),
    seed=st.integers(0, 99),
)
def test_origins_units_and_order_do_not_matter(shift, stretch, scale, seed):
    order = np.random.default_rng(seed).permutation(40)
    t, y, sigma = (T + shift) * stretch, (Y + 1000) * scale, SIGMA * abs(scale)
    moved = power(t[order], y[order], sigma[order], FREQUENCY / stretch, harmonics=2)
    assert_same(moved, power(harmonics=2), 1e-5)


def test_containers_types_and_repeats_do_not_matter():
    expected = power()
    assert_same(power(pd.Series(T), list(Y), tuple(SIGMA)), expected)
    assert_same(power(y=Y.astype(np.float32)), expected, 1e-5)
    assert_same(power(np.tile(T, 2), np.tile(Y, 2), np.tile(SIGMA, 2)), expected)
    assert_same(power(sigma=0.3), power(sigma=None))


def test_dates_and_quantities_count_in_days():
    expected, hourly = power(), FREQUENCY / 24 / u.h
    assert_same(power(Time(T, format="mjd", scale="tai"), frequency=hourly), expected)
    assert_same(power(pd.to_datetime(T - 40587, unit="D")), expected)
    assert_same(power(T * 1440 * u.min, Y * u.Jy, SIGMA * 1e3 * u.mJy, hourly), expected)


@pytest.mark.parametrize(
    ("column", "bad"), [(0, np.nan), (1, np.inf), (2, 0), (2, -1), (2, np.nan)]
)
def test_a_bad_row_is_dropped_and_counted(column, bad):
    columns = np.array([T, Y, SIGMA])
    columns[column, 5] = bad
    with pytest.warns(UserWarning, match="dropped 1 of 40 rows"):
        assert_same(power(*columns), power(*np.delete(columns, 5, axis=1)))


def test_whole_number_times_repeat_their_power():
    assert_same(power(T.round(), frequency=FREQUENCY + 1), power(T.round()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.full(40, 17.3)}, "values are equal"),
        ({"t": np.full(40, 3.0)}, "times are equal"),
        ({"harmonics": 20}, "too few"),
        ({"t": (T + 2404000).astype(np.float32)}, "too coarse"),
        ({"y": Y[1:]}, "40 values, but y"),
        ({"t": T.reshape(2, 20)}, "one-dimensional"),
        ({"frequency": [1, np.nan, 3]}, "finite"),
        ({"frequency": [1, 2, np.inf]}, "finite"),
        ({"frequency": np.broadcast_to(1.0, 10**9)}, "limit"),
        ({"frequency": FREQUENCY * u.Hz}, "t needs a unit"),
        ({"frequency": FREQUENCY * u.d, "t": T * u.d}, "cycles per unit of time"),
        ({"t": T * u.s}, "frequency needs a unit"),
        ({"harmonics": 0}, "whole number"),
        ({"harmonics": 1.5}, "whole number"),
        ({"harmonics": 21}, "whole number"),
        ({"weights": "grouped"}, "must be one of"),
        ({"weights": SIGMA}, "must be one of"),
        ({"weights": "adaptive", "sigma": None}, "needs the errors"),
        ({"threads": 0}, "from 1 to"),
    ],
)
def test_refusals_name_the_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        power(**arguments)
