"""An edit or an upgrade never leaves an old kernel running."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import misspec

KERNEL = "from misspec.runtime.kernels import kernel\n{}\n@kernel\ndef {}(x):\n    return {}\n"
MODULES = {
    "constant": "FACTOR = 2\n",
    "inner": KERNEL.format("from misspec import (\nconstant as c,\n)", "scaled", "c.FACTOR * x"),
    "outer": KERNEL.format("from misspec.inner import scaled", "shifted", "scaled(x) + 1"),
    "apart": KERNEL.format("", "negated", "-x"),
}
PROGRAM = """
from misspec.apart import negated
from misspec.outer import shifted
print(shifted(10), negated(1), len(shifted.stats.cache_hits), len(negated.stats.cache_hits))
"""


@pytest.mark.parametrize("place", ["install", "chosen", "home"])
def test_a_change_to_a_called_file_renews_its_callers_and_nothing_else(tmp_path, place):
    package = tmp_path / "install" / "misspec"
    shutil.copytree(Path(misspec.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for name, source in MODULES.items():
        (package / f"{name}.py").write_text(source)
    home = str(tmp_path / "home")
    environment = os.environ | {"PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    environment |= {"HOME": home, "XDG_CACHE_HOME": home}
    environment["NUMBA_CACHE_DIR"] = str(tmp_path / place) if place == "chosen" else ""
    if place == "home":  # Unwritable even for root.
        (package / "__pycache__").touch()

    def run():
        return subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment).split()

    assert run() == [b"21", b"-1", b"0", b"0"]
    (package / "constant.py").write_text("FACTOR = 3\n")
    assert run() == [b"31", b"-1", b"0", b"1"]
    assert len(list((tmp_path / place).rglob("outer.shifted*.nbi"))) == 1
