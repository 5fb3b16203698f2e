"""What all the commands have in common."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from misspec.cli.app import app

FIT = 'fit decay.csv "counts ~ a*exp(-t/tau) + c"'
PERIOD = "period star.csv --min-period 0.5 --max-period 0.6"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit", "Missing argument"),
        ("fitt", "fitt"),
        ("fit absent.csv y~a*x", "absent.csv"),
        ("fit . y~a*x", "irectory"),
        ("fit decay.csv a*t", "must name the column"),
        ("fit decay.csv count~a*t", "no column 'count'"),
        ("fit decay.csv counts~a*time", "names no column"),
        ("fit decay.csv counts~a*(t", ")"),
        ("fit decay.csv counts~a*counts+t", "both sides"),
        (f"{FIT} --colour red", "--colour"),
        (f"{FIT} --start 1", "a=1"),
        (f"{FIT} --start a=one", "'one'"),
        (f"{FIT} --start b=1", "'b'"),
        (f"{FIT} --bounds a=1", "0:10"),
        (f"{FIT} --sigma err", "no column 'err'"),
        (f"{FIT} --stack 2:9", "picks no columns"),
        (f"{FIT} --stack 1:2", "another use"),
        (f"{FIT} --inputs fix", "--inputs"),
        (f"{FIT} --covariance hc9", "hc9"),
        (f"{FIT} --sheet one", "not a workbook"),
        (f"{FIT} --json --csv", "not both"),
        (f"{FIT} --plot decay.csv", ".png"),
        (f"{FIT} --plot absent/a.png", "no folder"),
        ("period absent.csv", "absent.csv"),
        ("period decay.csv", "--mag or --flux"),
        ("period simulate.py", "simulate.py"),
        ("period star.csv --min-period 2 --max-period 1", "period"),
        (f"{PERIOD} --method magic", "magic"),
        (f"{PERIOD} --prior absent", "absent"),
        (f"{PERIOD} --band V", "the bands are g, r"),
        (f"{PERIOD} --workers 0", "--workers"),
        (f"{PERIOD} -o star.csv", "did not write"),
        (f"{PERIOD} -o out.xlsx", ".parquet"),
        ("period survey.csv --plot a.png", "--only 1"),
        ("period survey.csv --only 99", "'99'"),
        ("learn survey.csv -o star.csv", "did not write"),
        ("learn survey.csv -o p.json --periods decay.csv", "no column 'id'"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(misspec, line, cause):
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    status, out, err = misspec(*shlex.split(line))
    assert status in (1, 2) and not out
    assert err.startswith("misspec: error: ") and err.count("\n") == 1 and cause in err
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@pytest.mark.parametrize("line", [FIT, PERIOD])
def test_pictures_replace_only_their_own_files(misspec, line):
    Path("a.html").touch()
    assert misspec(*shlex.split(line), "--plot", "a.png", "--report", "a.html").status == 0
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert "</html>" in Path("a.html").read_text("utf-8")
    for option, path in ("--plot", Path("a.png")), ("--report", Path("a.html")):
        # Only the formula's or the range's fault is met, so the file itself was accepted.
        assert "did not write" not in misspec(*shlex.split(line), option, path, "--decimal=x").err
        path.write_text("mine")
        assert "did not write" in misspec(*shlex.split(line), option, path).err
        assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [("--help", "numpy"), (FIT, "pandas"), (PERIOD, "pandas")],
)
def test_small_jobs_skip_slow_imports(misspec, line, unwanted):
    code = "import sys, misspec.cli; assert not misspec.cli.main(); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code, *shlex.split(line)], capture_output=True, text=True, check=True
    )
    assert not {unwanted, "matplotlib", "astropy"} & set(run.stdout.splitlines()[-1].split())


def test_the_manual_names_every_option():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8")
    for command in typer.main.get_command(app).commands.values():
        for option in (name for parameter in command.params for name in parameter.opts):
            assert not option.startswith("-") or f"`{option}" in manual
