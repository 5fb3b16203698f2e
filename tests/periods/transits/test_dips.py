"""The search for dips on curves whose truth is known. Dips are trapezoids, unlike the model."""

import numpy as np
import pytest

from misspec.periods.transits.binning import could_show_dips
from misspec.periods.transits.dips import find_dips

CADENCE = 10 / 1440
SECTOR = np.delete(np.arange(0, 27, CADENCE), np.s_[1850:2000])


def trapezoid(time, period, epoch, duration, ingress=0.2):
    lag = abs((time - epoch + period / 2) % period - period / 2)
    return np.clip((1 - 2 * lag / duration) / ingress, 0, 1)


def planet(time, snr, period=3.3, epoch=1.1, duration=0.11):
    shape = trapezoid(time, period, epoch, duration)
    return snr * shape / np.linalg.norm(shape)


def noise(time, seed=0):
    return np.random.default_rng(seed).normal(size=len(time))


def spots(time, rotation=4.7):
    phase, growth = 2 * np.pi * time / rotation, 1 + 0.4 * np.sin(time / 5)
    return 12 * growth * np.sin(phase) + 4 / growth * np.sin(2 * phase + time / 9)


def pulsations(time):
    modes = [(13.9, 9), (17.2, 6), (21.43, 8), (8.1, 3), (5.77, 2)]
    return sum(size * np.sin(2 * np.pi * rate * time + rate) for rate, size in modes)


def flares(time):
    starts = {2.0: 60, 7.35: 15, 11.1: 200, 19.4: 30, 23.0: 10}
    fading = (size * np.exp(-abs(time - at) / 0.02) * (time > at) for at, size in starts.items())
    return -sum(fading)


def strays(time):
    rng = np.random.default_rng(5)
    return rng.normal(0, 30, len(time)) * (rng.random(len(time)) < 0.005)


def walk(time, seed=1):
    return 0.3 * noise(time, seed).cumsum()


BACKGROUNDS = {
    "none": np.zeros_like,
    "spots": spots,
    "pulsations": pulsations,
    "flares": lambda time: spots(time) + flares(time),
    "strays": strays,
    "jump at the gap": lambda time: 500.0 * (time > 13.5),
    "jump": lambda time: 30.0 * (time > 9.0),
    "one deep dip": lambda time: 80 * trapezoid(time, 100, 16.4, 0.3),
    "noisy stretch": lambda time: 4 * noise(time, 9) * (abs(time - 12) < 2),
    "steep trend": lambda time: 1e4 * np.exp(-time / 10),
    "sawtooth": lambda time: 20 * np.sin(11 * time + 0.6 * np.sin(11 * time)),
}


def search(time, value, limits=(0.3, 27), variance=None):
    return find_dips(time, value, np.zeros(len(time)) if variance is None else variance, limits)


def best(time, value, **options):
    return search(time, value, **options).candidates[0]


@pytest.mark.parametrize("name", BACKGROUNDS)
@pytest.mark.parametrize("snr", [14, 300])
def test_a_planet_is_found_beneath_any_background(name, snr):
    dips = planet(SECTOR, snr)
    found = best(SECTOR, BACKGROUNDS[name](SECTOR) + noise(SECTOR) + dips)
    assert found.period == pytest.approx(3.3, abs=0.01)
    assert found.false_alarm < 1e-3
    assert found.probability > 0.95
    assert len(found.trains) == 1
    assert found.depth == pytest.approx(dips.max(), rel=0.3)


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_no_background_is_taken_for_dips(name):
    found = search(SECTOR, BACKGROUNDS[name](SECTOR) + noise(SECTOR)).candidates
    assert all(each.false_alarm > 0.01 for each in found)


@pytest.mark.parametrize("background", [lambda *_: 0, walk], ids=["white", "red"])
def test_false_alarms_are_as_rare_as_stated(background):
    time = SECTOR[::2]
    curves = (noise(time, seed) + background(time, seed + 999) for seed in range(150))
    alarms = np.array([best(time, value).false_alarm for value in curves])
    assert np.mean(alarms < 0.01) <= 0.03
    assert 0.05 < np.mean(alarms < 0.2) < 0.32


def test_a_crowd_of_faint_strays_is_seldom_taken_for_dips():
    def alarm(seed):
        rng = np.random.default_rng(seed)
        faint = rng.exponential(10, len(SECTOR)) * (rng.random(len(SECTOR)) < 0.05)
        return best(SECTOR, faint + rng.normal(size=len(SECTOR))).false_alarm

    assert np.count_nonzero([alarm(seed) < 1e-3 for seed in range(40)]) <= 2


@pytest.mark.parametrize("period", [0.43, 3.3])
def test_dips_of_one_point_are_found_whether_few_or_many(period):
    dips = 15 * ((SECTOR - 0.2003) % period < CADENCE)
    found = best(SECTOR, noise(SECTOR) + dips)
    assert found.period == pytest.approx(period, rel=0.003)
    assert found.false_alarm < 1e-3


def test_steps_in_the_level_are_no_dips():
    time = SECTOR[::3]
    switches = (np.random.default_rng(seed).random(len(time)) < 0.01 for seed in range(10))
    alarms = [best(time, 10 * (each.cumsum() % 2) + noise(time)).false_alarm for each in switches]
    assert min(alarms) > 1e-3
    assert best(time, 50 * (time % 2.1) + noise(time)).false_alarm > 0.01


def test_errors_cover_the_truth():
    pulls = []
    for seed in range(60):
        dips = planet(SECTOR, 20, epoch=1 + seed / 50)
        found = best(SECTOR, noise(SECTOR, seed) + spots(SECTOR) + dips)
        late = (found.epoch - 1 - seed / 50 + 1.65) % 3.3 - 1.65
        off = [late, found.frequency - 1 / 3.3, found.odd_even]
        pulls.append(np.divide(off, [found.epoch_err, found.frequency_err, found.odd_even_err]))
        assert abs(found.epoch - 13.5) < 1.7
    assert np.std(pulls, axis=0) == pytest.approx(1, abs=0.35)


def test_the_fit_leaves_white_noise():
    value = noise(SECTOR) + spots(SECTOR) + planet(SECTOR, 100)
    found = search(SECTOR, value)
    left = value - found.background - found.candidates[0].dips(SECTOR)
    assert left.std() == pytest.approx(1, abs=0.05)
    assert np.std(found.background - spots(SECTOR)) < 0.3


def test_planets_come_out_one_by_one_the_strong_first():
    orbits = [(7.9, 2.0, 120), (4.6, 0.5, 40), (1.37, 0.3, 15)]
    value = noise(SECTOR) + spots(SECTOR)
    value += sum(planet(SECTOR, snr, period, epoch) for period, epoch, snr in orbits)
    for period, _, _ in orbits:
        found = best(SECTOR, value)
        assert found.period == pytest.approx(period, abs=0.01)
        assert found.probability > 0.95
        value -= found.dips(SECTOR)
    assert best(SECTOR, value).false_alarm > 0.01


@pytest.mark.parametrize("period", [0.9, 2.6, 6.1])
@pytest.mark.parametrize(
    ("depth", "phase", "eclipses"),
    [
        (50, 0.5, 1),
        (45, 0.5, 2),
        (20, 0.5, 2),
        (6, 0.5, 2),
        (50, 0.42, 2),
        (15, 0.7, 2),
    ],
)
def test_a_binary_has_two_eclipses_unless_they_are_the_same(period, depth, phase, eclipses):
    value = noise(SECTOR) + 2 * np.cos(4 * np.pi * (SECTOR - 1) / period)
    value += 50 * trapezoid(SECTOR, period, 1, 0.09, 0.8)
    value += depth * trapezoid(SECTOR, period, 1 + phase * period, 0.09, 0.8)
    found = best(SECTOR, value)
    assert found.period == pytest.approx(period * eclipses / 2, rel=1e-3)
    assert [each.depth for each in found.trains] == pytest.approx(
        [50, depth][:eclipses], abs=4 + 6 / period
    )


def test_an_eccentric_binary_is_not_taken_for_a_third_of_its_period():
    value = 50 * trapezoid(SECTOR, 2.6, 1, 0.1) + 40 * trapezoid(SECTOR, 2.6, 1.87, 0.1)
    assert best(SECTOR, noise(SECTOR) + value).period == pytest.approx(2.6, rel=1e-3)


def test_twenty_minute_transits_at_a_fast_cadence():
    time = np.arange(0, 27, 2 / 1440)
    found = best(time, noise(time) + planet(time, 12, 1.3, 0.4, 20 / 1440))
    assert found.period == pytest.approx(1.3, abs=1e-3)


def test_deep_transits_that_last_a_single_exposure():
    time = np.arange(0, 80, 0.0204)
    found = best(time, noise(time) + 25 * trapezoid(time, 1.7133, 0.3, 0.025))
    assert found.period == pytest.approx(1.7133, abs=1e-3)
    assert found.false_alarm < 1e-6


def test_strong_dips_that_no_single_one_shows():
    time = np.arange(0, 400, 0.0204)
    found = best(time, noise(time) + spots(time) + planet(time, 70, 0.8375, 0.2, 0.08))
    assert found.period == pytest.approx(0.8375, abs=1e-4)
    assert found.snr > 50


def test_nights_from_the_ground_with_their_error_bars():
    rng = np.random.default_rng(2)
    nights = np.flatnonzero(rng.random(150) < 0.7)
    time = (nights[:, None] + np.sort(rng.uniform(0, 0.3, (len(nights), 40)))).ravel()
    sigma = rng.choice([1.0, 1.0, 6.0], len(time))
    value = sigma * noise(time) + 0.3 * rng.normal(size=len(nights)).repeat(40)
    found = best(time, value + planet(time, 20), variance=sigma**2)
    assert found.period == pytest.approx(3.3, abs=0.002)
    assert best(time, value, variance=sigma**2).false_alarm > 0.01


def test_deep_eclipses_in_a_sparse_curve():
    time = np.sort(np.random.default_rng(3).uniform(0, 1000, 700))
    found = best(time, noise(time) + 30 * trapezoid(time, 2.345, 0.3, 0.12), limits=(0.5, 100))
    assert found.period == pytest.approx(2.345, abs=1e-3)
    assert found.depth == pytest.approx(30, rel=0.2)


def test_sectors_years_apart_at_different_cadences():
    time = np.concatenate([SECTOR[::3], 740 + np.arange(0, 27, 2 / 1440)])
    found = best(time, noise(time) + planet(time, 60))
    assert found.period == pytest.approx(3.3, abs=1e-3)


def test_a_period_that_gaps_leave_open_is_the_spacing_that_was_seen():
    found = search(SECTOR, noise(SECTOR) + planet(SECTOR, 60, 8.0, 5.3)).candidates
    assert [each.period for each in found[:2]] == pytest.approx([16, 8], abs=0.01)
    assert 0.3 < found[0].probability < 0.7


def test_dips_without_noise():
    found = best(SECTOR, trapezoid(SECTOR, 3.3, 1.1, 0.11))
    assert found.period == pytest.approx(3.3, abs=1e-3)
    assert found.false_alarm < 1e-6


def test_units_and_threads_change_nothing():
    value = noise(SECTOR) + planet(SECTOR, 20)
    plain = best(SECTOR, value)
    moved = find_dips(SECTOR + 2458000, 7 + 1e-9 * value, np.ones(len(value)), (0.3, 27), 2)
    assert moved.candidates[0].snr == pytest.approx(plain.snr, rel=0.01)
    assert moved.candidates[0].depth == pytest.approx(1e-9 * plain.depth, rel=0.02)


@pytest.mark.parametrize("seed", range(40))
def test_any_sampling_gives_finite_candidates_within_the_limits(seed):
    rng = np.random.default_rng(seed)
    size, step = int(np.exp(rng.uniform(1, 7))), np.exp(rng.uniform(-8, 1))
    gaps = [np.ones(size), rng.exponential(size=size), rng.integers(0, 3, size)][seed % 3]
    time = step * gaps.cumsum()
    value = [rng.normal(size=size), rng.standard_cauchy(size), rng.poisson(0.2, size), time]
    limits = np.sort(np.ptp(time) * np.exp(rng.uniform(-6, 1, 2)))
    found = search(time, value[seed % 4].astype(float), tuple(limits))
    assert np.isfinite(found.background).all()
    for each in found.candidates:
        assert limits[0] <= each.period <= limits[1]
        assert np.isfinite([each.depth_err, each.epoch_err, each.log_odds, each.snr]).all()
    assert sum(each.probability for each in found.candidates) <= 1


def test_only_dense_curves_could_show_dips():
    assert could_show_dips(SECTOR)
    assert not could_show_dips(SECTOR[:100])
    assert not could_show_dips(np.sort(np.random.default_rng(0).uniform(0, 3000, 2000)))
    assert not could_show_dips(np.arange(1000.0).repeat(5))
