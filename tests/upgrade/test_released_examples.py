"""A program that follows an earlier release's manual keeps working."""

import json
import re
from operator import attrgetter
from pathlib import Path

import pytest
from manual import PAGES, examples, run_examples
from typer.testing import CliRunner

import misspec
from misspec.cli.app import app

MANUAL = Path(__file__).parent / "0.1.0" / "manual"
NAMES = json.loads((MANUAL / "names.json").read_text())


@pytest.mark.parametrize("page", sorted(MANUAL.glob("*.md")), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    if examples(page) not in map(examples, PAGES):  # Those are run with today's manual.
        run_examples(page, tmp_path)


def test_public_names_remain():
    for name in NAMES["python"]:
        assert attrgetter(name)(misspec) is not None


@pytest.mark.parametrize("command", NAMES["commands"])
def test_options_remain(command):
    shown = re.findall(r"--[\w-]+", CliRunner().invoke(app, [command, "--help"]).stdout)
    assert set(NAMES["commands"][command]) <= set(shown)
