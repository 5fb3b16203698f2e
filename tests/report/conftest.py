import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import misspec

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def points():
    x = np.linspace(0, 10, 30)
    return x, 2.5 * np.exp(-x / 2) + 0.5 + 0.05 * np.random.default_rng(0).normal(size=30)


@pytest.fixture(scope="session")
def decay(points):
    return misspec.fit("a*exp(-x/tau) + c", *points, 0.05)


@pytest.fixture(scope="session")
def bounded(points):
    with pytest.warns(misspec.FitWarning):
        return misspec.fit("a*exp(-x/tau) + c", *points, bounds={"tau": (0, 1)}, fixed={"c": 0.5})


@pytest.fixture(scope="session")
def batch(points):
    x, y = points
    rows = y + 0.05 * np.random.default_rng(1).normal(size=(8, 30))
    rows[3] = np.nan
    return misspec.fit_many("a*exp(-x/tau) + c", x, rows)


@pytest.fixture(scope="session")
def awkward(points):
    """A fit whose names mean something to HTML and to Matplotlib."""
    table = dict(zip(("<b>t</b> $\\nope$", "<script>y</script>"), points, strict=True))
    return misspec.fit("`<script>y</script>` ~ `_a&amp;` + `$b^$`*`<b>t</b> $\\nope$`", table)


@pytest.fixture(scope="session")
def light_curve():
    rng = np.random.default_rng(2)
    time = rng.integers(0, 300, 60) + rng.normal(0, 0.06, 60)
    value = 15 + np.sin(2 * np.pi * time / 0.55) + 0.05 * rng.normal(size=60)
    return {"t": time, "y": value, "sigma": 0.05, "period_range": (0.2, 2)}


@pytest.fixture(scope="session")
def star(light_curve):
    return misspec.find_period(**light_curve, band=["_g", "<i>$\\r$\x1b"] * 30)


@pytest.fixture(scope="session")
def constant(light_curve):
    return misspec.find_period(light_curve["t"], np.ones(60))
