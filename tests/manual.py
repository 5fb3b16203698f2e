"""Running the examples on a page of the manual."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt
from typer.testing import CliRunner

from misspec.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def examples(page):
    """Its Python, and those of its commands that read the example files."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    commands = [line for line in lines if line.startswith("misspec ") and "examples/" in line]
    return blocks(page, "python"), commands


def run_examples(page, folder):
    plt.switch_backend("agg")
    shutil.copytree(ROOT / "examples", folder / "examples")
    programs, commands = examples(page)
    namespace = {}
    with chdir(folder):
        for code in programs:
            exec(compile(code, page.name, "exec"), namespace)
        for line in commands:
            result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:])
            assert result.exit_code == 0, (line, result.output, result.exception)
    plt.close("all")
