"""Imports follow the flow from config to report."""

import ast
import graphlib

from lab import ROOT

LAYERS = ["errors", "values", "config", "study", "plan", "store", "runner", "measure", "report"]
LAYERS += ["validate", "outputs", "pipeline", "results", "external", "api", "cli", "__main__"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def modules():
    paths = [path for path in (ROOT / "simulator").rglob("*.py") if path.stem != "__init__"]
    return {".".join(path.relative_to(ROOT).with_suffix("").parts): set(imports(path)) for path in paths}


def layer(module):
    """Every module has its place: a new one must be added to LAYERS."""
    return LAYERS.index(module.split(".")[1])


def test_no_layer_imports_a_later_one_and_there_are_no_cycles():
    found = modules()
    graph = {name: used & found.keys() for name, used in found.items()}
    assert [(name, other) for name, used in graph.items() for other in used if layer(other) > layer(name)] == []
    graphlib.TopologicalSorter(graph).prepare()


def test_the_engine_and_the_studies_do_not_import_each_other():
    studies = list((ROOT / "studies").glob("*.py"))
    assert not {"studies", *(path.stem for path in studies)} & set().union(*modules().values())
    assert not [path for path in studies if any(name.startswith("simulator") for name in imports(path))]
