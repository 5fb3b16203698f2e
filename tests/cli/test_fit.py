import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from misspec import fit

DECAY = "a*exp(-t/tau) + c"
HILL = "low + (high - low)/(1 + (ec50/dose)^slope)"


@pytest.mark.filterwarnings("ignore:At a bound")
@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--sigma 3 --covariance known-sigma", {"sigma": 3, "covariance": "known-sigma"}),
        ("--inputs fixed --start a=900,tau=3", {"inputs": "fixed", "start": {"a": 900, "tau": 3}}),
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


def test_a_nist_problem_saved_as_csv(misspec, data):
    y, x = np.loadtxt(data / "nist" / "nonlinear" / "Misra1a.dat", skiprows=60).T
    pd.DataFrame({"y": y, "x": x}).to_csv("misra.csv", index=False)
    found = misspec("fit", "misra.csv", "y ~ b1*(1-exp(-b2*x))", "--covariance=isj", "--json").json
    assert_allclose(found["params"], [2.3894212918e02, 5.5015643181e-04], rtol=1e-7)
    assert_allclose(found["stderr"], [2.7070075241e00, 7.2668688436e-06], rtol=1e-5)
