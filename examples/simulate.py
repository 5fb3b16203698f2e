"""Write the example files beside this script. All of them are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd


def decay(random):
    """Poisson counts around 1000 exp(-t/4) + 50, so the noise is far from even."""
    t = np.sort(random.uniform(0, 20, 60)).round(2)
    return pd.DataFrame({"t": t, "counts": random.poisson(1000 * np.exp(-t / 4) + 50)})


def dose_response(random):
    """Three replicates at each dose, from Hill curves with an EC50 of 3 for A and 12 for B."""
    dose = np.repeat([0.1, 0.3, 1, 3, 10, 30, 100, 300], 3)
    tables = []
    for compound, ec50 in {"A": 3, "B": 12}.items():
        mean = 5 + 95 / (1 + (ec50 / dose) ** 1.2)
        response = random.normal(mean, 1 + 0.04 * mean).round(1)
        columns = {"dose": dose, "replicate": np.resize([1, 2, 3], len(dose)), "response": response}
        tables.append(pd.DataFrame({"compound": compound} | columns))
    return pd.concat(tables)


def spectrum(random):
    """Three Gaussian lines, two of which overlap, on a sloping baseline."""
    nm = np.linspace(400, 600, 201)
    lines = [(450, 14, 1.0), (505, 22, 0.8), (528, 16, 0.5)]  # Centre, full width and height.
    mean = sum(top * 0.5 ** (2 * (nm - centre) / width) ** 2 for centre, width, top in lines)
    absorbance = random.normal(mean + 0.5 - 0.0006 * nm, 0.015)
    return pd.DataFrame({"nm": nm, "absorbance": absorbance.round(4)})


def photons(random):
    """Poisson counts in bins of 0.25 ns, around 60 exp(-t/3.5) + 0.5."""
    t = np.arange(0.125, 25, 0.25)
    return pd.DataFrame({"ns": t, "counts": random.poisson(60 * np.exp(-t / 3.5) + 0.5)})


def standards(random):
    """An assay's standards in two-fold steps, in duplicate, half-way at a concentration of 40."""
    conc = np.repeat([0, *500 / 2.0 ** np.arange(8)[::-1]], 2)
    mean = 0.05 + 2.4 * conc**1.1 / (40**1.1 + conc**1.1)
    return pd.DataFrame({"conc": conc, "od": random.normal(mean, 0.01 + 0.025 * mean).round(3)})


def star(random, period=0.5678, points=40):
    """A sawtooth pulsator, seen at night for three years, in one band a night."""
    nights = np.sort(random.choice(1100, points, replace=False))
    time = 60000 + nights + random.normal(0.25, 0.07, points)
    is_g = random.random(points) < 0.5
    phase = 2 * np.pi * (time / period + random.random())
    shape = sum(np.sin(k * phase) / k**1.2 for k in range(1, 7))
    error = random.uniform(0.01, 0.05, points)
    mag = random.normal(np.where(is_g, 17.2, 17.0) - np.where(is_g, 0.35, 0.25) * shape, error)
    columns = {"time": time.round(5), "mag": mag.round(3), "magerr": error.round(3)}
    return pd.DataFrame(columns | {"band": np.where(is_g, "g", "r")})


def survey(random):
    """Twelve such stars. Star k has a period of 0.45 + 0.02 k days."""
    stars = {k: star(random, 0.45 + 0.02 * k, 30) for k in range(1, 13)}
    return pd.concat(stars, names=["id"]).reset_index("id")


if __name__ == "__main__":
    for make in (decay, dose_response, spectrum, photons, standards, star, survey):
        path = Path(__file__).with_name(f"{make.__name__}.csv")
        make(np.random.default_rng(0)).to_csv(path, index=False)
