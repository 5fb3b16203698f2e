"""Simulated light curves of spotted stars, and planets to inject. Transits come from batman."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats

NOISE = 1e-3  # In ten minutes.
_TEN_MINUTES = 10 / 1440
_SOLAR_ORBIT = 4.206  # In stellar radii, at a period of one day.


class Mission(NamedTuple):
    name: str
    days: float
    minutes: float
    gap_every: float  # Days between downlinks, which last a day.
    periods: tuple[float, float]  # Of the injected planets.
    searched: tuple[float, float]

    @property
    def cadence(self) -> float:
        return self.minutes / 1440

    @property
    def noise(self) -> float:
        return NOISE * (_TEN_MINUTES / self.cadence) ** 0.5

    def times(self, rng: np.random.Generator) -> Floats:
        time = np.arange(0, self.days, self.cadence)
        observed = (time % self.gap_every < self.gap_every - 1) & (rng.random(len(time)) > 0.02)
        return 2000 + time[observed]


TESS = Mission("TESS sector, 10 minutes", 27.4, 10, 13.7, (1, 8), (0.5, 13.0))
FAST_TESS = TESS._replace(name="TESS sector, 2 minutes", minutes=2)
KEPLER = Mission("Kepler, four years", 1460, 29.4244, 31, (1, 300), (0.5, 480.0))


def spots(time: Floats, rng: np.random.Generator) -> Floats:
    """Dark spots that grow, turn out of sight and fade: rotation in 2 to 15 days, 0.2 to 2%."""
    rotation, amplitude = np.exp(rng.uniform(np.log([2, 0.002]), np.log([15, 0.02])))
    life, tilt = rotation * rng.uniform(2, 6), np.arccos(rng.uniform(0, 0.8))
    count = int(4 * (np.ptp(time) + 4 * life) / life)
    dark = np.zeros(len(time))
    for peak in rng.uniform(time[0] - 2 * life, time[-1] + 2 * life, count):
        near = slice(*time.searchsorted([peak - 5 * life, peak + 5 * life]))
        latitude, longitude = rng.uniform(-0.7, 0.7), rng.uniform(0, 2 * np.pi)
        angle = 2 * np.pi * (time[near] - peak) / rotation * (1 - 0.1 * latitude**2) + longitude
        facing = np.cos(tilt) * np.sin(latitude) + np.sin(tilt) * np.cos(latitude) * np.cos(angle)
        facing = facing.clip(0)
        size = rng.exponential() * np.exp(-(((time[near] - peak) / life) ** 2))
        dark[near] += size * facing * (0.4 + 0.6 * facing)
    return -amplitude / np.sqrt(2) * (dark - dark.mean()) / dark.std()


def red_noise(time: Floats, rng: np.random.Generator, slope: float, knee: float) -> Floats:
    """A power law that meets white noise of variance 1 at the frequency `knee`."""
    step = np.median(np.diff(time))
    slot = np.rint((time - time[0]) / step).astype(int)
    size = 1 << int(np.log2(slot[-1]) + 2)
    frequency = np.fft.rfftfreq(size, step).clip(0.1 / np.ptp(time))
    shaped = np.fft.rfft(rng.normal(size=size)) * (frequency / knee) ** (-slope / 2)
    series = np.fft.irfft(shaped)[slot]
    return series - series.mean()


def flares(time: Floats, rng: np.random.Generator) -> Floats:
    """One every three days, and strays of either sign in one point of 500; in units of noise."""
    extra = rng.normal(0, 8, len(time)) * (rng.random(len(time)) < 0.002)
    for start in rng.uniform(time[0], time[-1], rng.poisson(np.ptp(time) / 3)):
        after = slice(*time.searchsorted([start, start + 1]))
        fading = np.exp(-(time[after] - start) / rng.uniform(0.005, 0.04))
        extra[after] += 3 * (1 + rng.pareto(1.0)) * fading
    return extra


def pulsations(time: Floats, rng: np.random.Generator) -> Floats:
    """Ten modes of 1 to 25 cycles a day, in units of noise."""
    modes = zip(rng.uniform(1, 25, 10), 10 ** rng.uniform(-0.5, 1, 10), strict=True)
    return sum(size * np.sin(2 * np.pi * (rate * time + rng.random())) for rate, size in modes)


class Planet(NamedTuple):
    period: float
    epoch: float
    depth: float
    duration: float
    flux: Floats  # Negative in transit, and 0 elsewhere.


def planet(time: Floats, mission: Mission, snr: float, rng: np.random.Generator) -> Planet:
    """Its star has 0.2 to 10 times the Sun's density. `snr` counts the white noise alone."""
    import batman

    orbit = batman.TransitParams()
    orbit.per = float(np.exp(rng.uniform(*np.log(mission.periods))))
    orbit.t0, orbit.rp = time[0] + rng.random() * orbit.per, 0.04
    orbit.a = _SOLAR_ORBIT * np.cbrt(np.exp(rng.uniform(*np.log([0.2, 10]))) * orbit.per**2)
    impact = rng.uniform(0, 0.9)
    orbit.inc, orbit.ecc, orbit.w = np.degrees(np.arccos(impact / orbit.a)), 0.0, 90.0
    orbit.limb_dark, orbit.u = "quadratic", [0.4, 0.25]
    # batman's samples include both ends, so nine of them stand for a ninth more than they span.
    span = mission.cadence * 8 / 9
    exposed = batman.TransitModel(orbit, time, supersample_factor=9, exp_time=span)
    flux = exposed.light_curve(orbit) - 1
    middle = 1 - batman.TransitModel(orbit, np.array([orbit.t0])).light_curve(orbit)[0]
    scale = snr * mission.noise / np.linalg.norm(flux)
    chord = np.sqrt(((1 + orbit.rp) ** 2 - impact**2) / (orbit.a**2 - impact**2))
    duration = orbit.per / np.pi * np.arcsin(chord)
    return Planet(orbit.per, orbit.t0, scale * middle, duration, scale * flux)


STARS = {
    "white": lambda time, rng, noise: 0.0,
    "spotted": lambda time, rng, noise: spots(time, rng),
    "red, slope 1": lambda time, rng, noise: noise * red_noise(time, rng, 1, 5),
    "red, slope 2": lambda time, rng, noise: noise * red_noise(time, rng, 2, 3),
    "red, slope 3": lambda time, rng, noise: noise * red_noise(time, rng, 3, 2),
    "flaring": lambda time, rng, noise: spots(time, rng) + noise * flares(time, rng),
    "pulsating": lambda time, rng, noise: noise * pulsations(time, rng),
}


def star(kind: str, time: Floats, mission: Mission, rng: np.random.Generator) -> Floats:
    """A flux about 1, with no planet."""
    return 1 + STARS[kind](time, rng, mission.noise) + rng.normal(0, mission.noise, len(time))


def simulate(
    mission: Mission, kind: str, snr: tuple[float, float] | None, seed: list[int]
) -> tuple[Floats, Floats, Planet | None]:
    """Times, fluxes and the planet, whose signal-to-noise ratio lies in the range `snr`."""
    rng = np.random.default_rng(seed)
    time = mission.times(rng)
    flux = star(kind, time, mission, rng)
    if snr is None:
        return time, flux, None
    injected = planet(time, mission, rng.uniform(*snr), rng)
    return time, flux + injected.flux, injected


def is_right(period: float, injected: Planet, mission: Mission) -> bool:
    """Whether the transits stay within a duration or so of the true ones at both ends."""
    return bool(abs(period / injected.period - 1) * mission.days < max(2 * injected.duration, 0.1))
