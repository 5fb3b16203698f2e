"""The manual's examples run, its links lead somewhere, and it names the whole API."""

import re
import shlex
import shutil

import pytest
from manual import PAGES, ROOT, blocks, run_examples
from typer.testing import CliRunner

import misspec
from misspec.cli.app import app

EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@EACH_PAGE
def test_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_the_readme_shows_real_output(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    transcripts = blocks(ROOT / "README.md", "console")
    assert len(transcripts) == 2
    for transcript in transcripts:
        command, *shown = transcript.splitlines()
        printed = CliRunner().invoke(app, shlex.split(command)[2:]).stdout.splitlines()
        assert set(shown) - {"..."} <= set(printed)


@EACH_PAGE
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in misspec.__all__ if name not in reference] == []
