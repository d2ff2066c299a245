"""Imports follow the flow from config to report."""

import ast
import graphlib
import inspect

import simulator
from lab import ROOT

LAYERS = [
    *["models", "errors", "values", "tabular", "config", "study", "plan", "store", "runner", "measure", "adaptive"],
    *["report", "validate", "outputs", "pipeline", "results", "external", "api", "cli", "__main__"],
]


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
    [place] = [i for i, name in enumerate(LAYERS) if f"{module}.".startswith(f"simulator.{name}.")]
    return place


def test_no_layer_imports_a_later_one_and_there_are_no_cycles():
    found = modules()
    graph = {name: used & found.keys() for name, used in found.items()}
    assert [(name, other) for name, used in graph.items() for other in used if layer(other) > layer(name)] == []
    graphlib.TopologicalSorter(graph).prepare()


def test_the_engine_and_the_studies_do_not_import_each_other():
    studies = list((ROOT / "studies").glob("*.py"))
    assert not {"studies", *(path.stem for path in studies)} & set().union(*modules().values())
    used = {name for path in studies for name in imports(path) if name.startswith("simulator.")}
    assert all(name.startswith("simulator.models") for name in used)


def test_help_explains_the_arguments_and_results_of_each_public_function():
    methods = [value for name, value in vars(simulator.Results).items() if callable(value) and name[0] != "_"]
    for function in [simulator.run, simulator.load, simulator.summarize, *methods]:
        assert "Returns:" in function.__doc__
        for name in inspect.signature(function).parameters.keys() - {"self"}:
            assert f"{name}:" in function.__doc__, (function, name)
