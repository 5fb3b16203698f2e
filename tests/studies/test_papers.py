"""Small seeded runs, against the papers and against larger simulations by independent code."""

import re

import numpy as np
import pandas as pd
import pytest

from misspec.cli import main
from misspec.periods.curve import clean_curve
from misspec.studies.papers import long_periods, long_simulation, rivals
from misspec.studies.papers.reproduction import PaperRun, concise

# Times 10,000, at x = -0.75 and 0: the true variance, then the means of ISJ and the sandwich.
FIGURES = {
    2: [(40.8, 3.87), (39.9, 8.12), (43.2, 3.95)],
    3: [(13.0, 0.783), (39.9, 7.69), (37.4, 3.22)],
    4: [(11.0, 0.610), (40.0, 7.69), (37.1, 3.18)],
    5: [(2.42, 2.27), (2.44, 2.31), (2.39, 2.26)],
    6: [(27.8, 28.0), (27.8, 27.8), (21.4, 20.7)],
    7: [(25.7, 25.6), (25.6, 25.4), (20.1, 19.1)],
}


def number(cell):
    """The value and the error in a cell such as 1.23(4)."""
    whole, decimals, error = re.match(r"(-?\d+)\.?(\d*)\((\d+)\)", cell).groups()
    return float(f"{whole}.{decimals}"), int(error) / 10 ** len(decimals)


@pytest.fixture
def reproduce(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(["reproduce", *map(str, words)]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (40.83, 0.61, "40.8(6)"),
        (0.95044, 0.0015, "0.9504(15)"),
        (2.04e-7, 1.3e-8, "2.04(13)e-7"),
        (185.2, 61.0, "185(61)"),
        (100.0, 0.0, "100"),
    ],
)
def test_errors_are_written_on_the_last_digits(value, error, text):
    assert concise(value, error) == text


def test_table_1_is_the_published_one():
    rows = rivals.table_1(PaperRun(replicates=300)).sections[0].table.rows
    assert len(rows) == 8
    for _, _, published, exact, simulated, _ in rows:
        value, error = number(simulated)
        assert f"{float(exact):.2f}" == published
        assert abs(value - float(exact)) < 4 * error


def test_table_2_has_the_published_verdicts_and_the_default_is_always_consistent():
    rows = rivals.table_2(PaperRun(replicates=300)).sections[0].table.rows
    cells = [cell for row in rows for cell in row[2:]]
    assert sum("[no]" in cell for cell in cells) == 8
    for cell in cells:
        value, error = number(cell)
        assert (abs(value - 1) > 4 * error) == ("[no]" in cell)


@pytest.mark.parametrize("figure", FIGURES)
def test_the_figures_numbers(figure):
    found = rivals.figure_study(PaperRun(replicates=2000), figure)
    columns = (("ISJ", "variance"), *((name, "estimated_variance") for name in ("ISJ", "sandwich")))
    for (name, column), expected in zip(columns, FIGURES[figure], strict=True):
        rows = found.rows(covariance=name).loc[["f(-0.75)", "f(0)"]]
        assert (abs(1e4 * rows[column] - np.array(expected)) < 4.5e4 * rows[f"{column}_mc"]).all()
    assert found.rows(covariance="default")["coverage"].between(0.915, 0.985).all()


def test_longs_coverage_table():
    found = long_simulation.independent_study(PaperRun(replicates=2000))
    for covariance, published in long_simulation.PUBLISHED.items():
        for weights, share in zip(long_simulation.WEIGHTS, published, strict=False):
            ours = found.rows(weights, covariance).loc["joint", "coverage"]
            error = np.sqrt(share * (1 - share) * (1 / 1000 + 1 / 2000))
            assert abs(ours - share) < 3 * error, (weights, covariance)
    for weights, trace in {"1/sigma^2": 2.241, "equal": 1.112, "adaptive": 0.335}.items():
        joint = found.rows(weights).loc["joint"]
        assert abs(100 * joint["variance"] - trace) < 400 * joint["variance_mc"]


def test_least_squares_finds_the_published_periods(data):
    rows = pd.read_parquet(data / "stripe82" / "published_subsamples.parquet")
    published = pd.read_csv(data / "stripe82" / "published_estimates.csv")
    columns = ["period_inverse_variance", "period_equal", "period_adaptive"]
    for (points, star), curve in list(rows[rows["points"] > 10].groupby(["points", "id"]))[::60]:
        ours = long_periods.published_periods(clean_curve(curve.time, curve.mag, curve.magerr))
        theirs = published[(published["points"] == points) & (published["id"] == star)]
        assert ours == pytest.approx(theirs[columns].to_numpy().ravel(), rel=1e-6)


def test_the_period_table_of_simulated_stars(reproduce, tmp_path):
    rng = np.random.default_rng(0)
    time, star = rng.uniform(0, 200, 120), np.repeat([7, 8, 9], 40)
    mag = 17 + 0.3 * np.sin(2 * np.pi * time / 0.31) + 0.1 * np.sin(4 * np.pi * time / 0.31)
    rows = {"points": 40, "id": star, "time": time, "mag": rng.normal(mag, 0.02), "magerr": 0.02}
    pd.DataFrame(rows).to_parquet(tmp_path / "published_subsamples.parquet")
    (tmp_path / "stars.csv").write_text("id,period\n9,0.5\n8,0.31\n7,0.31\n")
    status, out, _ = reproduce("long-periods", "--data", tmp_path, "--workers", 1)
    assert status == 0
    assert re.search(r"40 +ours( +0\.667){9}", out)
    assert re.search(r"40 +0\.92( +0\.7\(3\)){2}", out)
    assert (tmp_path / "long-periods.png").stat().st_size
    (tmp_path / "stars.csv").write_text("id,period\n9,0.5\n")
    assert "one period for each id" in reproduce("long-periods", "--data", tmp_path)[2]


@pytest.mark.parametrize(("name", "count"), [("rivals-figures", 6), ("long-simulation", 2)])
def test_the_command_prints_tables_and_draws_figures(reproduce, tmp_path, name, count):
    status, out, _ = reproduce(name, "--replicates", 50, "--markdown")
    assert status == 0
    assert out.startswith("### ")
    assert "| --- |" in out
    assert len(list(tmp_path.glob("*.png"))) == count


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["table-1"], "'rivals-table-1'"),
        (["long-periods"], "needs --data"),
        (["long-periods", "--data", "."], "published_subsamples.parquet"),
        (["long-periods", "--seed", 1], "no --replicates or --seed"),
        (["rivals-table-1", "--data", "."], "reads no --data"),
        (["rivals-figures", "--figures", "nowhere"], "no folder"),
        (["long-simulation"], "misspec did not write it"),
    ],
)
def test_the_command_refuses_in_one_line(reproduce, tmp_path, words, cause):
    (tmp_path / "long-clouds.png").write_text("mine")
    status, out, err = reproduce(*words)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err
    assert (tmp_path / "long-clouds.png").read_text() == "mine"
