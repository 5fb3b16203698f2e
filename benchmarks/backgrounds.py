"""Sources with no period, and periodic ones that are easily doubled: tables for `recovery`."""

import numpy as np
import pandas as pd

import misspec
from benchmarks.light_curves import CLASSES, Star, simulate

LEVELS = (0.05, 0.01)
TESS = np.delete(np.arange(0, 27.4, 1 / 48), np.s_[630:690])  # A sector, with its downlink gap.


def damped_walk(time, rng):
    """Its time scale lies anywhere from a few gaps to the whole baseline."""
    scale = np.exp(rng.uniform(*np.log([3 * np.ptp(time) / len(time), np.ptp(time)])))
    walk = rng.normal(size=len(time))
    for i, decay in enumerate(np.exp(-np.diff(time) / scale), 1):
        walk[i] = decay * walk[i - 1] + np.sqrt(1 - decay**2) * walk[i]
    return walk


def power_law(slope):
    """Made on a fine grid four times as long as the data, so that it does not wrap."""

    def noise(time, rng, size=2**18):
        spectrum = rng.normal(size=(size // 2, 2)) @ [1, 1j]
        series = np.fft.irfft([0, *spectrum * np.arange(1, size // 2 + 1) ** (-slope / 2)])
        return np.interp(time - time[0], np.linspace(0, 4 * np.ptp(time), size), series)

    return noise


RED_NOISES = {"damped walk": damped_walk} | {f"1/f^{k}": power_law(k) for k in (1, 2, 3)}


def red_star(noise, time, rng):
    """Red noise of unit scatter, with white noise of 1% to 50% of that."""
    red, error = noise(time, rng), np.exp(rng.uniform(*np.log([0.01, 0.5])))
    mag = 15 + 0.1 * (red / red.std() + rng.normal(0, error, len(time)))
    return Star(np.nan, time, mag, np.full(len(time), 0.1 * error))


def alarms(stars):
    found = [misspec.find_period(*star.columns[:3], band=star.band) for star in stars]
    chances = np.array([each.false_alarm for each in found])
    return len(stars), *(np.mean(chances < level) for level in LEVELS)


def no_period(draw, count=200):
    yield "Source", "Times", "Curves", *(f"Under {level}" for level in LEVELS)
    rows = pd.read_parquet(draw.data / "supernovae" / "observations.parquet")
    supernovae = [
        Star(np.nan, *(curve[name].to_numpy() for name in ("time", "mag", "magerr", "band")))
        for _, curve in rows.groupby("id")
    ]
    yield "supernovae, tuned on", "ZTF", *alarms(supernovae[::2])
    yield "supernovae, held out", "ZTF", *alarms(supernovae[1::2])
    cadences = {
        "stripe82, 40": [np.sort(star.time) for star in draw("stripe82", 40, "g")],
        "asas3, 150": [np.sort(star.time) for star in draw("asas3", 150, "V")],
        "TESS, 30 minutes": [TESS] * count,
    }
    for name, noise in RED_NOISES.items():
        for label, times in cadences.items():
            yield name, label, *alarms([red_star(noise, time, draw.rng) for time in times[:count]])


def evolving_spots(time, period, rng):
    """Spots at random longitudes, each growing and fading over some turns."""
    life = period * rng.uniform(2, 6)
    count = int(3 * (np.ptp(time) / life + 2))
    born = rng.uniform(time[0] - life, time[-1] + life, (count, 1))
    facing = np.cos(2 * np.pi * (time / period + rng.random((count, 1)))).clip(0)
    return rng.uniform(0.3, 1, count) @ (facing * np.exp(-(((time - born) / life) ** 2)))


def spotted_star(rng):
    period = np.exp(rng.uniform(*np.log([0.5, 6])))
    mag = 12 + 0.01 * evolving_spots(TESS, period, rng) + rng.normal(0, 5e-4, len(TESS))
    return Star(period, TESS, mag, 5e-4)


def doubling(draw, count=200):
    yield "Stars", "Curves", "Right", "Doubled", "Under 0.01", "Mean `probability`"
    rng = draw.rng

    def row(stars):
        found = [misspec.find_period(*star.columns[:3]) for star in stars]
        ratio = np.array(
            [each.period / star.period for each, star in zip(found, stars, strict=True)]
        )
        right = [star.is_right(each.period) for each, star in zip(found, stars, strict=True)]
        alarm = np.mean([each.false_alarm < 0.01 for each in found])
        claimed = np.mean([each.probability for each in found])
        return len(stars), np.mean(right), np.mean(abs(ratio - 2) < 0.1), alarm, claimed

    yield "ASAS Miras, 60 points", *row(draw("asas3", 60, "V", shortest=80))
    miras = [simulate("Mira", cadence, rng) for cadence in draw("asas3", 300, "V")[:count]]
    yield "Simulated Miras, 300 points", *row(miras)
    yield "Evolving spots, TESS", *row([spotted_star(rng) for _ in range(count)])


def second_signals(draw, count=100):
    """Stars with one signal, and how often `find_signals` reports none, or more than one."""
    yield "Stars", "Times", "Curves", "None", "Two or more"
    rng = draw.rng

    def row(stars):
        counts = np.array([len(misspec.find_signals(*star.columns[:3])) for star in stars])
        return len(stars), np.mean(counts == 0), np.mean(counts > 1)

    space = Star(np.nan, TESS, TESS, np.ones(len(TESS)))
    for kind in CLASSES:
        ground = draw("asas3", 150, "V")[:count]
        yield kind, "asas3, 150", *row([simulate(kind, cadence, rng) for cadence in ground])
        if CLASSES[kind][1][0] < 1:
            stars = (simulate(kind, space, rng, noise=0.03) for _ in range(10 * count))
            yield kind, "TESS", *row([star for star in stars if star.period < 8][:count])
    yield "evolving spots", "TESS", *row([spotted_star(rng) for _ in range(count)])
