"""The package's imports point one way. Imports inside functions and for type checking count too."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A layer may import those in the rows above its own, but not its neighbours in the same row.
LAYERS = [
    {"core"},
    {"objectives", "metrics", "data", "forest"},
    {"hosts"},
    {"estimators"},
    {"evaluation"},
    {"bench"},
    {"cli"},
]
HOST_LIBRARIES = {"lightgbm", "xgboost", "dask", "distributed", "torch"}
MOST_FILES_IN_A_FOLDER = 12


def import_graph(root):
    """Map each module of the package to everything that it imports."""
    paths = {module_name(path, root): path for path in (root / "boostrank").glob("*/**/*.py")}
    return {name: set(imports(path, root, paths)) for name, path in paths.items()}


def module_name(path, root):
    return ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def imports(path, root, modules):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = list(path.relative_to(root).parts[: -node.level]) if node.level else []
            source = ".".join([*package, *filter(None, [node.module])])
            for alias in node.names:
                submodule = f"{source}.{alias.name}"
                yield submodule if submodule in modules else source


def layer_of(module):
    return module.split(".")[1]


def wrong_way_imports(graph):
    row_of = {layer: row for row, layers in enumerate(LAYERS) for layer in layers}
    for module, imported in graph.items():
        own = layer_of(module)
        for other in imported & graph.keys():
            if layer_of(other) != own and row_of[layer_of(other)] >= row_of[own]:
                yield module, other


def package_with(root, sources):
    for name, source in sources.items():
        path = root / "boostrank" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    return import_graph(root)


def test_imports_point_only_upward():
    assert not list(wrong_way_imports(import_graph(ROOT)))


def test_there_is_no_cycle():
    graph = import_graph(ROOT)
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= graph.keys()


def test_only_hosts_import_hosts():
    for module, imported in import_graph(ROOT).items():
        libraries = {name.split(".")[0] for name in imported}
        assert layer_of(module) == "hosts" or not libraries & HOST_LIBRARIES, module


def test_no_folder_is_a_heap():
    for package in (ROOT / "boostrank").rglob("__init__.py"):
        modules = set(package.parent.glob("*.py")) - {package}
        assert len(modules) <= MOST_FILES_IN_A_FOLDER, package.parent


def test_a_wrong_import_is_seen_deep_in_a_subpackage(tmp_path):
    sources = {"core/a/b/low.py": "def f():\n    from ....cli import high", "cli/high.py": ""}
    found = list(wrong_way_imports(package_with(tmp_path, sources)))
    assert found == [("boostrank.core.a.b.low", "boostrank.cli.high")]


def test_a_cycle_is_seen_within_a_layer(tmp_path):
    sources = {"core/a.py": "import boostrank.core.x.b", "core/x/b.py": "from .. import a"}
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(package_with(tmp_path, sources)).prepare()
