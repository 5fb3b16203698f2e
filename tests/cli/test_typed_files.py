"""Tables as people and instruments save them, through the commands."""

import subprocess
import sys

import pytest

DECAY, LINE = "counts ~ a*exp(-t/tau) + c", "y ~ a + b*x"
DECAYS = [
    *("hidden-sheet.xlsx", "note.csv", "note.xlsx", "r-table.txt", "ragged-comments.csv"),
    *("settings-sheet.xlsx", "statistics-below.csv", "text.xls", "three-headers.csv", "utf16.txt"),
]


@pytest.mark.parametrize("name", [*(f"decay-{kind}" for kind in DECAYS), "decay.csv.zip"])
def test_each_decay_is_the_example(misspec, data, name):
    found = misspec("fit", data / "typed" / name, DECAY, "--json").json
    assert found == misspec("fit", "decay.csv", DECAY, "--json").json


@pytest.mark.parametrize(
    ("name", "slope"),
    [
        ("clock.csv", 2 * 1440),
        ("durations.xlsx", 2 * 24),
        ("german-thousands.txt", 500),
        ("month-name.csv", 2),
        ("short-year.csv", 2),
    ],
)
def test_each_line_has_its_slope(misspec, data, name, slope):
    found = misspec("fit", data / "typed" / f"line-{name}", LINE, "--json").json
    assert found["params"][1] == pytest.approx(slope) and found["n_points"] == 40


def test_labels_survive(misspec, data):
    groups = data / "typed" / "groups-windows-1252.csv"
    printed = misspec("fit", groups, "response ~ a + b*dose", "--by", "compound", "--csv").out
    assert "Café," in printed and "5 µM," in printed
    stars = misspec("period", data / "typed" / "stars-hash-id.csv", "--max-period=1", "--json").json
    assert {star["id"]: star["n_points"] for star in stars} == {"1": 30, "#2": 30, "3": 30}


def test_a_pipe_can_be_searched_into_a_file(misspec, tmp_path):
    command = [sys.executable, "-c", "import sys, misspec.cli; sys.exit(misspec.cli.main())"]
    command += ["period", "-", "--max-period=1", "-o", "out.csv"]
    content = (tmp_path / "star.csv").read_bytes()
    first, again = (subprocess.run(command, input=content, capture_output=True) for _ in "12")
    assert first.returncode == 0 and "stdin,0.5677" in (tmp_path / "out.csv").read_text()
    assert b"input files have changed" in again.stderr


def test_standard_input_is_read_without_pandas(misspec, tmp_path):
    code = "import sys, misspec.cli; misspec.cli.main(); assert 'pandas' not in sys.modules"
    for command, name, *more in ("fit", "decay", DECAY), ("period", "survey", "--max-period=1"):
        content = (tmp_path / f"{name}.csv").read_text().encode("utf-16")
        piped = [sys.executable, "-c", code, command, "-", *more, "--csv"]
        printed = subprocess.check_output(piped, input=content).decode()
        assert (
            printed.splitlines() == misspec(command, f"{name}.csv", *more, "--csv").out.splitlines()
        )
