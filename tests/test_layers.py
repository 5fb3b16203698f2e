"""Imports point one way, and the package starts without its heavy libraries."""

import ast
import subprocess
import sys
from pathlib import Path

import misspec

LAYERS = [
    "arrays", "errors", "runtime", "io", "models", "solve", "weights", "covariance", "report",
    "fitting", "periods", "survey", "studies", "integrations", "cli",
]  # fmt: skip
PACKAGE = Path(misspec.__file__).parent


def imported(node):
    """The modules that run-time code under this node imports."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{name.name}" for name in node.names)
    elif isinstance(node, ast.Import):
        yield from (name.name for name in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def test_imports_point_down():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {module}"
        for path in PACKAGE.glob("*/**/*.py")
        for module in imported(ast.parse(path.read_text()))
        if module.startswith("misspec.") and module != "misspec.__version__"
        if LAYERS.index(module.split(".")[1]) > LAYERS.index(path.relative_to(PACKAGE).parts[0])
    ]
    assert upward == []


def test_importing_the_package_and_its_command_loads_no_arithmetic():
    code = "import sys, misspec.cli; print({'numpy', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
