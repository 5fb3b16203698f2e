"""Imports point one way, names are unique, and the package starts without its heavy libraries."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import misspec

# From the bottom up, as in docs/architecture.md.
LAYERS = [
    {"arrays", "errors", "runtime"},
    {"io"},
    {"solve", "models"},
    {"noise"},
    {"covariance", "weights"},
    {"report"},
    {"fitting"},
    {"periods"},
    {"survey", "studies"},
    {"cli", "integrations"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(misspec.__file__).parent
PATHS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}
TREES = {module: ast.parse(path.read_text()) for module, path in PATHS.items()}


def imported(module):
    """The package's modules that this one imports anywhere: in functions, or for types alone."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in PATHS)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                # The front page leads anywhere, so it would hide an import that points up.
                assert node.module != "misspec" or whole in PATHS or alias.name == "__version__"
                yield from [name for name in (whole, node.module) if name in PATHS][:1]


def test_imports_point_down():
    upward = [
        f"{module} imports {other}"
        for module in PATHS
        for other in imported(module)
        if HEIGHT[other.split(".")[1]] > HEIGHT[module.split(".")[1]]
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter({module: set(imported(module)) for module in PATHS}).prepare()


def test_no_file_name_repeats():
    names = Counter(path.name for path in PATHS.values() if path.name != "__init__.py")
    assert [name for name, count in names.items() if count > 1] == []


def test_no_class_name_repeats():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_importing_the_package_and_its_command_loads_no_arithmetic():
    code = "import sys, misspec.cli.app; print({'numpy', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
