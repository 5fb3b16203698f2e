"""The manual's examples run, its links lead somewhere, and it names the whole API."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from typer.testing import CliRunner

import misspec
from misspec.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    plt.switch_backend("agg")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@PAGES
def test_examples_run(page, scratch):
    namespace = {}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("misspec ") and "examples/" in line:
            result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:])
            assert result.exit_code == 0, (line, result.output, result.exception)


def test_the_readme_shows_real_output(scratch):
    transcripts = blocks(ROOT / "README.md", "console")
    assert len(transcripts) == 2
    for transcript in transcripts:
        command, *shown = transcript.splitlines()
        printed = CliRunner().invoke(app, shlex.split(command)[2:]).stdout.splitlines()
        assert set(shown) - {"..."} <= set(printed)


@PAGES
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in misspec.__all__ if name not in reference] == []
