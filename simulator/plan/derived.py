"""The expressions of a config: `derived` factors and outcomes, and `exclude`."""

import graphlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from simulator.config.document import Document, Place
from simulator.config.expression import Expression, ExpressionError
from simulator.config.model import Config
from simulator.errors import listing, unknown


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
    for name, text in config.derived.items():
        with expression_at(document, ("derived", name)):
            parsed[name] = Expression(text)
    graph = {name: [used for used in expression.names if used in parsed] for name, expression in parsed.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        names = error.args[1][1:]
        raise document.error(("derived", names[0]), f"{listing(names)} cannot be derived in a circle.") from None
    ordered: dict[str, Expression] = {}
    while len(ordered) < len(parsed):  # as written, where that is possible
        ordered |= {name: own for name, own in parsed.items() if all(used in ordered for used in graph[name])}
    return ordered


def exclusions(document: Document, config: Config, known: Collection[str]) -> dict[Place, Expression]:
    """The expressions under `exclude`, by their place. They may use the `known` names."""
    found: dict[Place, Expression] = {}
    for number, text in enumerate(config.exclude):
        with expression_at(document, place := ("exclude", number)):
            found[place] = Expression(text)
        for name in found[place].names:
            if name not in known:
                raise document.error(place, f"{unknown('factor or option', name, known)} Put text in quotes.")
    return found
