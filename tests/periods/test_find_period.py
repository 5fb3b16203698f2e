"""The default search on the inputs that users bring, with known truth."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from misspec import InputError, find_period
from misspec.errors import FitError
from misspec.periods.findings import FLAGS
from misspec.periods.presentation.period_rows import SCALARS

PERIOD = 0.55
NEAR = {"period_range": (0.2, 2)}


def sine(seed=0, n=40, period=PERIOD, baseline=1000):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, baseline, n))
    return t, np.sin(2 * np.pi * t / period) + rng.normal(0, 0.05, n), np.full(n, 0.05)


def eclipses(t, period, first, second, width=0.03):
    phase = t / period % 1
    return sum(
        depth * np.exp(-0.5 * (((phase - at + 0.5) % 1 - 0.5) / width) ** 2)
        for depth, at in ((first, 0), (second, 0.5))
    )


def is_base(found):
    return found.status == "ok" and found.period == pytest.approx(PERIOD, rel=1e-4)


@pytest.mark.parametrize("method", ["evidence", "least-squares"])
def test_default_range_is_physical_and_stated(method):
    t, y, sigma = sine()
    found = find_period(t, y, sigma, method=method)
    assert is_base(found)
    assert found.period_range == (0.04, np.ptp(t))
    assert abs(found.period - PERIOD) < 3 * found.period_err < 1e-4
    assert found.probability > 0.95 and found.false_alarm < 1e-6 and found.flags == ()


@pytest.mark.parametrize("period", [0.06, 3.7, 310.0])
def test_default_range_runs_from_delta_scuti_stars_to_miras(period):
    assert find_period(*sine(period=period)).period == pytest.approx(period, rel=0.01)


def test_missing_values_and_zero_errors_are_dropped_and_counted():
    t, y, sigma = sine()
    y[3], sigma[7] = np.nan, 0
    found = find_period(t, y, sigma, **NEAR)
    assert is_base(found) and (found.n_points, found.n_dropped) == (38, 2)


@pytest.mark.parametrize("method", ["evidence", "least-squares"])
@pytest.mark.parametrize(
    ("t", "y", "status"),
    [
        (np.arange(40.0), np.full(40, 0.1), "constant"),
        ([1.0, 2.0, 3.5], [1.0, 2.0, 1.0], "too-few-points"),
        ([], [], "too-few-points"),
        (np.repeat([1.0, 7.3], 20), np.arange(40.0), "too-few-points"),
        (np.ones(20), np.arange(20.0), "no-baseline"),
        ((sine()[0] + 2459000).astype(np.float32), sine()[1], "times-too-coarse"),
    ],
)
def test_hopeless_curves_get_a_status(t, y, status, method):
    found = find_period(t, y, method=method)
    assert found.status == status and np.isnan(found.period) and found.candidates == ()
    assert list(found.scalars()) == list(SCALARS)
    with pytest.raises(FitError):
        found.fold()


def test_float32_values_order_and_repeats_change_nothing():
    t, y, sigma = sine()
    base = find_period(t, y, sigma, **NEAR)
    rows = np.random.default_rng(1).permutation(np.tile(np.arange(40), 2))
    twice = find_period(t[rows], y[rows], sigma[rows], **NEAR)
    assert (twice.period, twice.period_err) == (base.period, base.period_err)
    assert is_base(find_period(t, y.astype(np.float32), sigma, **NEAR))


def test_whole_number_times_list_their_aliases_with_odds():
    rng = np.random.default_rng(2)
    t = rng.choice(1000, 40, replace=False)
    found = find_period(t, np.sin(2 * np.pi * t / 7.3) + rng.normal(0, 0.05, 40))
    assert found.period == pytest.approx(7.3, rel=1e-3) and found.probability < 0.8
    aliases = [each for each in found.candidates if each.relation == "daily alias"]
    assert len(aliases) >= 3 and all(each.probability > 0.005 for each in aliases[:3])


def test_even_sampling_is_searched_down_to_twice_its_step():
    t = np.arange(0, 100, 0.1)
    found = find_period(t, np.sin(t))
    assert found.period == pytest.approx(2 * np.pi) and found.probability > 0.99
    assert found.period_range == pytest.approx((0.2, 99.9))


def test_even_sampling_gives_the_longest_alias_however_exact_the_data():
    t = np.arange(0, 100, 0.1)
    found = find_period(t, np.sin(t), period_range=(0.04, None))
    assert found.period == pytest.approx(2 * np.pi) and 0.9 < found.probability < 0.99
    assert 1 / found.candidates[1].period == pytest.approx(10 - 1 / (2 * np.pi))


def test_unequal_eclipses_give_the_whole_period():
    t, _, sigma = sine(n=200)
    y = eclipses(t, 0.8, 0.6, 0.4) + np.random.default_rng(3).normal(0, 0.05, 200)
    found = find_period(t, y, sigma)
    assert found.period == pytest.approx(0.8, rel=1e-4)
    [half] = [each for each in found.candidates if each.relation == "half"]
    assert half.period == pytest.approx(0.4, rel=1e-3)


@pytest.mark.parametrize("declared", [True, False])
def test_a_shallow_transit_in_fluxes(declared):
    t = np.arange(0, 27, 0.02)
    flux = 1e4 * (1 - 0.002 * (t / 3.1 % 1 < 0.03)) + np.random.default_rng(4).normal(0, 5, len(t))
    assert find_period(t, flux, flux=declared).period == pytest.approx(3.1, rel=2e-3)


def test_times_in_seconds_are_refused_by_name():
    t, y, sigma = sine()
    with pytest.raises(InputError, match="days, not seconds"):
        find_period(86400 * t, y, sigma)


@pytest.mark.parametrize("method", ["evidence", "least-squares"])
def test_a_period_beyond_the_range_is_flagged_at_its_edge(method):
    t = np.linspace(0, 100, 200)
    found = find_period(t, np.sin(t), period_range=(6.3, 10), method=method)
    assert 6.3 <= found.period < 6.31 and found.flags == ("range-edge",)


def test_under_two_cycles_is_flagged():
    found = find_period(*sine(period=700), period_range=(10, 3000))
    assert found.period == pytest.approx(700, rel=0.03) and found.flags == ("few-cycles",)


def test_a_users_grid():
    t, y, sigma = sine()
    even_in_period = 1 / np.linspace(0.5, 0.6, 3000)
    assert is_base(find_period(t, y, sigma, frequency=even_in_period))
    exact = find_period(t, y, sigma, frequency=even_in_period, method="least-squares")
    assert np.isclose(even_in_period, 1 / exact.period, rtol=1e-13).any()
    coarse = find_period(t, y, sigma, frequency=np.linspace(0.5, 5, 500))
    assert "coarse-grid" in coarse.flags and set(coarse.flags) <= set(FLAGS)
    assert is_base(find_period(t, y, sigma, frequency=[1 / PERIOD]))


@pytest.mark.parametrize("blunder", [3.0, -8.0, 99.0, 1e12])
@pytest.mark.parametrize("error", [0.05, 1e-9])
def test_one_wild_point_does_not_decide(blunder, error):
    for seed in range(3):
        t, y, sigma = sine(seed, n=25)
        y[11], sigma[11] = blunder, error
        assert is_base(find_period(t, y, sigma, **NEAR))


def test_bands_share_a_phase_with_one_band_a_night():
    t, y, sigma = sine(n=24)
    band = np.arange(24) % 6
    found = find_period(t, y * (1 - 0.1 * band) + 15 + band, sigma, band=band, **NEAR)
    assert is_base(found) and found.probability > 0.8


@pytest.mark.parametrize("method", ["evidence", "least-squares"])
@pytest.mark.parametrize("flux", [False, True])
def test_the_folded_model_follows_the_points(method, flux):
    t, y, sigma = sine()
    band = np.array(["g", "r"])[np.arange(40) % 2]
    found = find_period(
        t, y + 20 + (band == "r"), sigma, band=band, flux=flux, method=method, **NEAR
    )
    found = pickle.loads(pickle.dumps(found))
    assert [each.name for each in found.fold()] == ["g", "r"]
    for each in found.fold():
        model = np.interp(each.phase, each.model_phase, each.model_value, period=1)
        assert np.std(each.value - model) < 0.07
    frequency, power = found.spectrum()
    assert 1 / frequency[power.argmax()] == pytest.approx(PERIOD, rel=1e-3)
    assert 0 <= power.min() < 0.8 < power.max() <= 1


def test_least_squares_takes_three_harmonics_only_where_needed():
    t, y, sigma = sine()
    assert find_period(t, y, sigma, method="least-squares", **NEAR).harmonics == 1
    found = find_period(t, (t / PERIOD % 1) + y / 20, sigma, method="least-squares", **NEAR)
    assert found.harmonics == 3 and is_base(found)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "lomb"},
        {"harmonics": 2},
        {"weights": "equal"},
        {"method": "least-squares", "prior": "rrlyrae"},
        {"method": "least-squares", "harmonics": 0},
        {"method": "least-squares", "weights": "inverse-variance"},
        {"period_range": (2, 1)},
        {"period_range": (0, 1)},
        {"period_range": 3},
        {"period_range": (1, 2), "frequency": [0.7]},
        {"frequency": [-1, 1]},
        {"prior": "cepheid"},
        {"flux": "yes"},
        {"threads": 0},
    ],
)
def test_bad_options_are_refused_even_without_data(options):
    with pytest.raises(InputError):
        find_period([], [], **options)


@given(st.floats(-30, 30), st.floats(-1e5, 1e6))
def test_units_and_epochs_do_not_matter(log_unit, epoch):
    t, y, sigma = sine(baseline=100)
    unit = 10.0**log_unit
    base = find_period(t, y, sigma, **NEAR)
    moved = find_period(t + epoch, unit * y, unit * sigma, **NEAR)
    assert abs(moved.period - base.period) < 0.3 * base.period_err


@given(
    st.lists(
        st.tuples(
            st.floats(0, 50),
            st.floats(-1e9, 1e9) | st.sampled_from([0.0, 1.0]),
            st.floats(1e-12, 1e9),
            st.sampled_from("gr"),
        ),
        min_size=6,
        max_size=50,
    ),
    st.sampled_from([{}, {"prior": "rrlyrae"}, {"flux": True}, {"method": "least-squares"}]),
)
def test_any_table_gives_a_status_or_proper_odds(rows, options):
    t, y, sigma, band = zip(*rows, strict=True)
    found = find_period(t, y, sigma, band=band, **NEAR, **options)
    if found.status == "ok":
        assert 0.2 <= found.period <= 2 and found.period_err >= 0
        assert 0 <= found.probability <= 1 and 0 <= found.false_alarm <= 1
        assert sum(each.probability for each in found.candidates) <= 1 + 1e-9
