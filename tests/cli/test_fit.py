import io
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from misspec import fit, load_fit

DECAY = "a*exp(-t/tau) + c"
HILL = "low + (high - low)/(1 + (ec50/dose)^slope)"


@pytest.mark.filterwarnings("ignore:At a bound")
@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--sigma 3 --covariance known-sigma", {"sigma": 3, "covariance": "known-sigma"}),
        ("--inputs fixed --start a=900,tau=3", {"inputs": "fixed", "start": {"a": 900, "tau": 3}}),
        ("--weights counts --loss robust", {"weights": "counts", "loss": "robust"}),
        ("--sigma 3 --x-sigma 0.01", {"sigma": 3, "x_sigma": 0.01}),
        ("--x-sigma t=0.01 --covariance serial", {"x_sigma": 0.01, "covariance": "serial"}),
        ("--fixed c=50 --bounds tau=:3.5", {"fixed": {"c": 50}, "bounds": {"tau": (-np.inf, 3.5)}}),
    ],
)
def test_the_command_gives_what_the_library_does(misspec, arguments, options):
    printed = misspec("fit", "decay.csv", f"counts ~ {DECAY}", "--json", *arguments.split()).json
    table = pd.read_csv("decay.csv")
    expected = fit(DECAY, table[["t"]], table["counts"], **options)
    assert printed["names"] == list(expected.names) and printed["status"] == expected.status
    assert_allclose(printed["params"], expected.params)
    assert_allclose(np.array(printed["stderr"], float), expected.stderr)


def test_the_summary_and_csv_show_each_parameter(misspec):
    line = "fit", "decay.csv", f"counts ~ {DECAY}"
    assert "tau" in misspec(*line).out
    tau = pd.read_csv(io.StringIO(misspec(*line, "--csv").out), index_col=0).loc["tau"]
    assert tau["lower"] < 4 < tau["upper"]


def test_a_response_can_be_an_expression_of_an_awkward_name(misspec):
    t = np.arange(9.0)
    pd.DataFrame({"Time (s)": t, "net signal": 3 * np.exp(-t / 2)}).to_excel("a.xlsx")
    found = misspec("fit", "a.xlsx", "log(`net signal`) ~ a + b*Time", "--json").json
    assert_allclose(found["params"], [np.log(3), -0.5])


@pytest.mark.parametrize("more", ["", "--groups replicate --covariance cluster"])
def test_ragged_groups_equal_separate_fits(misspec, more):
    table = pd.read_csv("dose_response.csv")
    table = pd.concat([table, table[:24:2].assign(compound="007"), table[:1].assign(compound="=x")])
    table = table.drop(index=[30, 31]).sample(frac=1, random_state=0)
    table.to_csv("ragged.csv", index=False)
    line = "fit", "ragged.csv", f"response ~ {HILL}", "--by", "compound", *more.split()
    found = {each["group"]: each for each in misspec(*line, "--json").json}
    assert list(found) == table["compound"].unique().tolist()
    assert found.pop("=x")["status"] != "ok"
    for name, each in found.items():
        rows = table[table["compound"] == name]
        assert (each["n_points"], each["n_dropped"]) == (len(rows), 0)
        options = {"groups": rows["replicate"], "covariance": "cluster"} if more else {}
        alone = fit(HILL, rows[["dose"]], rows["response"], **options)
        assert_allclose([each["params"], each["stderr"]], [alone.params, alone.stderr], rtol=1e-5)
    assert "\n'=x,low," in misspec(*line, "--csv").out
    assert re.search(r"\n007 +ec50 +[23]\.", misspec(*line).out)


@pytest.fixture
def wide(misspec):
    """The example's responses with a row for each dose, and the fits of its long form."""
    table = pd.read_csv("dose_response.csv")
    fits = misspec("fit", "dose_response.csv", f"response ~ {HILL}", "--by=compound", "--json").json
    return table.pivot(index="dose", columns=["compound", "replicate"], values="response"), fits


@pytest.mark.parametrize(
    ("header", "stack"),
    [("dose;{0};;;{1};;", "2:7"), ("dose;{0};{0};{0};{1};{1};{1}", "{0},{1}")],
)
def test_replicates_side_by_side_equal_the_long_form(misspec, wide, header, stack):
    table, expected = wide
    names = [each["group"] for each in expected]
    rows = table.to_csv(sep=";", decimal=",", header=False)
    Path("wide.csv").write_text(f"{header.format(*names)}\n{rows}")
    line = "fit", "wide.csv", f"y ~ {HILL}", "--stack", stack.format(*names), "--by", "column"
    found = misspec(*line, "--json").json
    assert [each["group"] for each in found] == names
    for key in "params", "stderr", "n_points":
        assert_allclose([f[key] for f in found], [f[key] for f in expected], rtol=1e-5)
    assert "--stack" in misspec("fit", "wide.csv", f"`{names[0]}` ~ {HILL}").err


@pytest.mark.parametrize("stack", ["rep*", "rep1:rep3", "rep1,rep2,rep3"])
def test_stacked_columns_may_have_gaps(misspec, stack):
    Path("a.csv").write_text("x,rep1,rep2,rep3\n1,2,4,\n2,4,6,\n3,7,,\n4,8,10,\n")
    found = misspec("fit", "a.csv", "y ~ a + b*x", "--stack", stack, "--json").json
    assert found["n_points"] == 7 and found["params"] == pytest.approx([1, 2])


def test_a_dose_that_is_written_once_for_its_replicates(misspec):
    book = openpyxl.Workbook()
    for row in [("dose", "y"), *((None if k % 2 else k, k + k % 2) for k in range(8))]:
        book.active.append([None, *row])
    book.save("blank.xlsx")
    assert "as above" in misspec("fit", "blank.xlsx", "y ~ a + b*dose").err
    for row in range(2, 10, 2):
        book.active.merge_cells(f"B{row}:B{row + 1}")
    book.save("merged.xlsx")
    found = misspec("fit", "merged.xlsx", "y ~ a + b*dose", "--json").json
    assert found["n_points"] == 8 and found["params"] == pytest.approx([1, 1])
    assert "merged cell" in misspec("fit", "merged.xlsx", "dose ~ a + b*y").err


def test_groups_can_be_combinations_of_columns(misspec):
    line = "fit", "dose_response.csv", "response ~ a + b*dose", "--by", "compound,replicate"
    found = {each["group"]: each["params"] for each in misspec(*line, "--json").json}
    groups = pd.read_csv("dose_response.csv").groupby(["compound", "replicate"])
    assert len(found) == len(groups)
    for (compound, replicate), rows in groups:
        assert_allclose(
            found[f"{compound}, {replicate}"][::-1], np.polyfit(rows.dose, rows.response, 1)
        )


def test_a_nist_problem_saved_as_csv(misspec, data):
    y, x = np.loadtxt(data / "nist" / "nonlinear" / "Misra1a.dat", skiprows=60).T
    pd.DataFrame({"y": y, "x": x}).to_csv("misra.csv", index=False)
    found = misspec("fit", "misra.csv", "y ~ b1*(1-exp(-b2*x))", "--covariance=isj", "--json").json
    assert_allclose(found["params"], [2.3894212918e02, 5.5015643181e-04], rtol=1e-7)
    assert_allclose(found["stderr"], [2.7070075241e00, 7.2668688436e-06], rtol=1e-5)


def test_derived_quantities_and_readings_are_the_librarys(misspec):
    line = (
        "fit",
        "decay.csv",
        f"counts ~ {DECAY}",
        "--derive",
        "log(2)*tau = 3",
        "--invert",
        "500,9",
    )
    expected = fit(f"counts ~ {DECAY}", pd.read_csv("decay.csv"))
    half_life, reading = expected.derive("log(2)*tau", null=3), expected.invert(500, replicates=2)
    rows = pd.read_csv(io.StringIO(misspec(*line, "--mean-of", 2, "--csv").out), index_col=0)
    assert_allclose(rows.loc["log(2)*tau", "pvalue"], half_life.pvalue)
    assert_allclose(rows.loc["t at 500", "upper"], reading.upper)
    assert rows.loc["t at 9", "status"] == "above-range"
    assert re.search(r"!! t at 9 .* above-range", misspec(*line).out)
    printed = misspec(*line, "--json", "--intervals", "wald").json
    assert_allclose(printed["conf_int"], expected.conf_int(method="wald"))
    assert [each["parameter"] for each in printed["quantities"]] == list(rows.index[3:])


def test_groups_get_a_sheet_and_a_report_with_the_troubled_first(misspec, monkeypatch):
    table = pd.read_csv("dose_response.csv")
    pd.concat([table, table[:2].assign(compound="short")]).to_csv("plate.csv", index=False)
    titles = []
    monkeypatch.setattr(
        "matplotlib.pyplot.savefig",
        lambda path, **_: (
            titles.extend(axes.get_title("left") for axes in pyplot.gcf().axes),
            path.touch(),
        ),
    )
    line = "fit", "plate.csv", f"response ~ {HILL}", "--by", "compound"
    assert misspec(*line, "--plot", "a.png", "--report", "a.html").out == misspec(*line).out
    assert titles == ["short", *table["compound"].unique()]
    page = Path("a.html").read_text(encoding="utf-8")
    assert "Data: plate.csv" in page and "TOO-FEW-POINTS" in page and "ec50" in page


def test_a_covariance_matrix_comes_from_a_file(misspec):
    table = pd.read_csv("decay.csv")
    matrix = 100 * 0.5 ** np.abs(np.subtract.outer(range(60), range(60)))
    np.savetxt("matrix.csv", matrix, delimiter=",")
    line = "fit", "decay.csv", f"counts ~ {DECAY}", "--json", "--sigma-matrix", "matrix.csv"
    assert_allclose(
        misspec(*line).json["params"], fit(f"counts ~ {DECAY}", table, sigma=matrix).params
    )
    np.savetxt("matrix.csv", matrix[1:], delimiter=",")
    assert "must be 60 by 60" in misspec(*line).err


def test_errors_in_x_go_with_by(misspec):
    table = pd.read_csv("dose_response.csv").assign(slop=lambda t: 0.05 * t.dose)
    table.to_csv("plate.csv", index=False)
    options = "--by", "compound", "--sigma", "3", "--x-sigma", "slop", "--json"
    printed = misspec("fit", "plate.csv", f"response ~ {HILL}", *options).json
    first = fit(f"response ~ {HILL}", table[table.compound == "A"], sigma=3, x_sigma="slop")
    assert_allclose(printed[0]["params"], first.params, rtol=1e-4)


def test_a_complex_response_is_fitted_and_saved(misspec):
    w = np.geomspace(0.1, 10, 20)
    z = 2 / (1 + 0.7j * w) + 0.01 * np.random.default_rng(0).normal(size=20)
    pd.DataFrame({"w": w, "re": z.real, "im": z.imag}).to_csv("z.csv", index=False)
    printed = misspec("fit", "z.csv", "re + 1j*im ~ r/(1 + 1j*w*t)", "--json", "--save", "z.json")
    assert_allclose(printed.json["params"], [2, 0.7], rtol=0.02)
    assert_allclose(load_fit("z.json").y, z)


def test_advice_names_flags_in_the_command_and_keywords_in_python(misspec):
    x = np.arange(40.0)
    y = x + np.random.default_rng(0).normal(size=40) + 50 * (x == 20)
    pd.DataFrame({"x": x, "y": y, "g": x // 5}).to_csv("stray.csv", index=False)
    command = "fit", "stray.csv", "y ~ a + b*x"
    assert "--loss robust sets" in " ".join(misspec(*command).out.split())
    unused = misspec(*command, "--groups", "g", "--weights", "equal", "--covariance", "hc3")
    assert "--weights grouped" in unused.err
    assert 'loss="robust"' in fit("a + b*x", x, y).summary()
