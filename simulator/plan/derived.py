"""The expressions of a config: `derived` factors and outcomes, and `exclude`."""

import graphlib
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from simulator.config.document import Document, Place
from simulator.config.expression import Expression, ExpressionError
from simulator.config.model import Config, entries
from simulator.errors import listing, unknown
from simulator.study.study import Study
from simulator.values import is_number, leaves, plain, text


@contextmanager
def expression_at(document: Document, place: Place) -> Iterator[None]:
    """Give an expression's mistake its place in the config."""
    try:
        yield
    except ExpressionError as error:
        raise document.error(place, str(error)) from None


def derived_in_order(document: Document, config: Config) -> dict[str, Expression]:
    """The expressions under `derived`, each after those that it uses."""
    parsed = {}
    for name, written in config.derived.items():
        with expression_at(document, ("derived", name)):
            parsed[name] = Expression(written)
    graph = {name: [used for used in expression.names if used in parsed] for name, expression in parsed.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        names = error.args[1][1:]
        raise document.error(("derived", names[0]), f"{listing(names)} cannot be derived in a circle.") from None
    ordered: dict[str, Expression] = {}
    while len(ordered) < len(parsed):  # as written, where that is possible
        ordered |= {name: formula for name, formula in parsed.items() if all(used in ordered for used in graph[name])}
    return ordered


def exclusions(document: Document, config: Config, known: Collection[str]) -> dict[Place, Expression]:
    """The expressions under `exclude`, by their place. They may use the `known` names."""
    found: dict[Place, Expression] = {}
    for number, written in enumerate(config.exclude):
        with expression_at(document, place := ("exclude", number)):
            found[place] = Expression(written)
        for name in found[place].names:
            if name not in known:
                raise document.error(place, f"{unknown('factor or option', name, known)} Put text in quotes.")
    return found


def constants_named_as_truths(config: Config, study: Study) -> dict[str, Any]:
    """The numbers, arrays and mappings at the top of the study that a measure's `truth` names."""
    written: list[Any] = []
    for _, _, settings in entries("measures", config.measures):
        leaves(settings.truth or "truth", written.append)
    found = {}
    for name in re.findall(r"\w+", " ".join(map(str, written))):
        value: Any = study.names.get(name)
        value = plain(value.to_dict() if type(value).__name__ == "Series" else value)
        numbers: list[Any] = []
        leaves(value, numbers.append)
        if numbers and all(map(is_number, numbers)):
            found[name] = {text(key): item for key, item in value.items()} if isinstance(value, dict) else value
    return found
