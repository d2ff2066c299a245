"""Which outcomes the methods have, stored or derived, and how their elements match."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from simulator.config.expression import Expression, ExpressionError, Named, Reduction, Variable, picked
from simulator.errors import InputError, is_near, listing, unknown
from simulator.plan.cells import Cell, parameter_names
from simulator.plan.derived import derived_in_order, expression_at
from simulator.plan.experiment import Experiment
from simulator.store import arrow
from simulator.store.parts import ORDER, OutcomeType, Types, merge_types
from simulator.values import describe, grouped, text

Element = int | str | None


class Column(NamedTuple):
    """One value for each replicate of a cell: stored, or else computed from those of some other columns."""

    cell: Cell
    outcome: str
    element: Element = None
    compute: Callable[..., Any] | None = None
    sources: tuple[Column, ...] = ()

    def cells(self) -> list[Cell]:
        """The cells whose replicates it reads."""
        return [self.cell, *(cell for source in self.sources for cell in source.cells())]


class Lacks(Exception):
    """A cell lacks the outcome or the level of this name, so a measure passes it by."""


class LacksElement(Exception):
    """An input has no value for this element, so a measure leaves the element out."""


class Mismatch(Exception):
    """The elements of two inputs cannot be matched."""


@dataclass
class Shape:
    """The elements that an outcome has in a cell."""

    width: int = 0  # of a vector
    names: dict[str, None] = field(default_factory=dict)
    orders: set[tuple[str, ...]] = field(default_factory=set)  # in which replicates gave the names; at least two differ


class Lead(NamedTuple):
    """The element that a row is for, and the outcome that it is an element of. Other inputs are matched to it."""

    cell: Cell
    outcome: str
    element: Element


class Catalog:
    """The outcomes of an experiment's methods. `observed` gives what a cell's replicates, or its trial, returned."""

    def __init__(
        self, experiment: Experiment, observed: Callable[[Cell], Iterable[OutcomeType]], is_from_trial: bool = False
    ) -> None:
        self.document, self._observed, self.is_from_trial = experiment.document, observed, is_from_trial
        self.parameters = parameter_names(experiment.cells)
        self.types: dict[str, Types] = {}  # by method and outcome; for named elements, the type that they share
        self._with_elements: set[tuple[str, str]] = set()
        self._shapes: dict[Cell, dict[str, Shape]] = {}
        self.derived: dict[str, Expression] = {}
        by_method = grouped(experiment.cells, lambda cell: cell.method)
        for method, cells in by_method.items():
            self._add_stored(method, [seen for cell in cells for seen in observed(cell) if seen.kind != ORDER])
        self._usual_shapes: dict[tuple[str, str], Shape] = {}
        for method, outcome in self._with_elements:
            first = next(cell for cell in by_method[method] if any(seen.outcome == outcome for seen in observed(cell)))
            self._usual_shapes[method, outcome] = self.shape(first, outcome)
        self.outcomes = list(dict.fromkeys(name for by_outcome in self.types.values() for name in by_outcome))
        for name, expression in derived_in_order(self.document, experiment.config).items():
            if name in self.outcomes:
                raise self.document.error(("derived", name), "a method returns an outcome of this name. Rename one.")
            is_level = name in self.parameters or all(used in self.parameters for used in expression.names)
            if not is_level and all(self.types.values()):
                self._add_derived(name, expression, by_method)

    @classmethod
    def from_trials(cls, experiment: Experiment, by_method: dict[str, list[OutcomeType]]) -> Catalog:
        """A catalog for checks before a run, in which each cell has all that its method was seen to return.

        An element that one method named may be a rare one of another, so it counts for both.
        """
        distinct = {
            method: {seen._replace(replicate=0, names=tuple(seen.names)): None for seen in found if seen.kind != ORDER}
            for method, found in by_method.items()
        }
        named = {seen: None for found in distinct.values() for seen in found if seen.names}
        for found in distinct.values():
            unnamed = {seen.outcome for seen in found if seen.kind != "null" and not seen.names}
            may_be_named = {seen.outcome for seen in found} - unnamed
            found |= {seen._replace(kind="null"): None for seen in named if seen.outcome in may_be_named}
        return cls(experiment, lambda cell: distinct[cell.method], is_from_trial=True)

    def _add_stored(self, method: str, observed: list[OutcomeType]) -> None:
        distinct = dict.fromkeys((seen.outcome, seen.kind, bool(seen.names)) for seen in observed)
        merged = merge_types(method, ((outcome, arrow.KINDS[kind]) for outcome, kind, _ in distinct))
        self.types[method] = {name: pa.float64() if kind == pa.null() else kind for name, kind in merged.items()}
        named = {outcome for outcome, _, is_named in distinct if is_named}
        for outcome, kind, is_named in distinct:
            if outcome in named and not is_named and kind != "null":
                message = f"{method} returns '{outcome}' both with named elements and without."
                cure = "Always name them, with text in place of 0, 1, ...; NaN or None marks a missing value."
                raise InputError(f"{message} {cure}")
            if is_named or kind == "vector":
                self._with_elements.add((method, outcome))

    def _add_derived(self, name: str, expression: Expression, by_method: dict[str, list[Cell]]) -> None:
        with expression_at(self.document, ("derived", name)):
            self.check_names(expression)
            self.derived[name] = expression
            self.outcomes.append(name)
            for method, cells in by_method.items():
                needed = [used for used in expression.names if used in self.outcomes]
                if all(used in self.types[method] for used in needed):
                    if self._leading(method, expression):
                        self._with_elements.add((method, name))
                    self.types[method][name] = self.type_of(cells[0], expression)
            if not any(name in by_outcome for by_outcome in self.types.values()):
                raise ExpressionError(f"no method returns all of {listing(needed)}.")

    def check_names(self, expression: Expression, more: Iterable[str] = ()) -> None:
        """Raise ExpressionError for a name that is no outcome, factor or option, nor among `more`."""
        known = [*self.outcomes, *self.parameters, "method", *more]
        for name in expression.names:
            if name not in known:
                raise ExpressionError(f"{unknown('outcome or factor', name, known)} Put text in quotes.")

    def type_of(self, cell: Cell, expression: Expression) -> pa.DataType:
        """The type of an expression's values, from a try with stand-ins. Raises ExpressionError."""
        by_outcome = self.types[cell.method]
        values: dict[Variable, Any] = {}
        for variable in expression.variables:
            if variable.name in by_outcome:
                values[variable] = np.array([""], object) if by_outcome[variable.name] == pa.string() else np.ones(1)
            else:
                level = picked(_level(cell, variable.name), variable.element)
                is_collection = isinstance(getattr(level, "value", level), list | dict)
                values[variable] = 1.0 if is_collection and not expression.takes_whole(variable) else level
        for variable, reduction in expression.reductions.items():
            is_text = self.type_of(cell, reduction.inner) == pa.string()
            values[variable] = reduction.of("" if is_text else np.ones(1))
        result = expression.evaluate(values)
        if expression.is_condition or (expression.is_name and by_outcome.get(expression.names[0]) == pa.bool_()):
            return pa.bool_()
        if isinstance(result, list | dict):
            raise ExpressionError(f"'{expression.text:.80}' is a list, where one value is needed.")
        return pa.string() if np.asarray(result).dtype.kind in "OU" else pa.float64()

    def _leading(self, method: str, expression: Expression) -> str | None:
        """The first outcome with elements that an expression uses whole."""
        whole = (variable.name for variable in expression.variables if variable.element is None)
        return next((name for name in whole if (method, name) in self._with_elements), None)

    def shape(self, cell: Cell, outcome: str) -> Shape:
        """The elements of an outcome in a cell."""
        if outcome in self.derived:
            return self.shape(cell, self._leading(cell.method, self.derived[outcome]) or "")
        if cell not in self._shapes:
            shapes = self._shapes[cell] = {}
            for seen in self._observed(cell):
                shape = shapes.setdefault(seen.outcome, Shape())
                shape.width = max(shape.width, seen.width)
                if seen.kind == ORDER:
                    shape.orders.add(tuple(seen.names))
                else:
                    shape.names |= dict.fromkeys(seen.names)
        if not self._shapes[cell]:  # every replicate failed
            return self._usual_shapes.get((cell.method, outcome), Shape())
        return self._shapes[cell].get(outcome, Shape())

    def elements(self, cell: Cell, outcome: str) -> list[Element]:
        """The names or the positions of an outcome's elements; for a single value, just None."""
        if (cell.method, outcome) not in self._with_elements:
            return [None]
        shape = self.shape(cell, outcome)
        return list(shape.names) or list(range(max(1, shape.width)))

    def column(self, cell: Cell, name: str, lead: Lead) -> Column:
        """An outcome of a cell, at the element that matches the lead. Raises Lacks, LacksElement or Mismatch."""
        if name not in self.types[cell.method]:
            raise Lacks(name)
        if name in self.derived:
            found = self.value(cell, self.derived[name], lead)
            assert isinstance(found, Column)
            return found._replace(outcome=name, element=lead.element) if found.compute else found
        if (cell.method, name) not in self._with_elements:
            return Column(cell, name)
        if lead.element is None:
            raise Mismatch(
                f"'{name}' has elements, but the outcome that it goes with has none. Pick one, as in {name}[0]."
            )
        shape = self.shape(cell, name)
        if isinstance(lead.element, str) == bool(shape.names) or not (shape.names or shape.width):
            if shape.names and lead.element not in shape.names:
                raise LacksElement
            return Column(cell, name, lead.element)
        if isinstance(lead.element, str):
            order = self._order(lead.cell, lead.outcome, f"'{name}'", None if self.is_from_trial else shape.width)
            return Column(cell, name, order.index(lead.element))
        width = self.shape(lead.cell, lead.outcome).width
        if self.is_from_trial and lead.element >= len(shape.names):
            raise LacksElement
        order = self._order(cell, name, f"'{lead.outcome}'", None if self.is_from_trial else width)
        return Column(cell, name, order[lead.element])

    def _order(self, cell: Cell, outcome: str, other: str, length: int | None) -> tuple[str, ...]:
        """The names of an outcome's elements, if they can be matched by position to something of this length."""
        orders = self.shape(cell, outcome).orders or {tuple(self.shape(cell, outcome).names)}
        names = min(orders, key=lambda order: (-len(order), order))
        example = "{" + ", ".join(f"{name}: ..." for name in names[:2]) + "}"
        cure = f"Give {other} by name, as in {example}."
        if len(orders) > 1:
            raise Mismatch(
                f"the names in '{outcome}' of {cell} differ between replicates, so positions mean nothing. {cure}"
            )
        if length not in (None, len(names)):
            found = f"{len(names)} ({listing(names, 6)})"
            raise Mismatch(f"{other} has {length} values, but '{outcome}' of {cell} has {found}. {cure}")
        return names

    def matched(self, level: Any, lead: Lead, what: str, is_from_config: bool = False) -> Any:
        """The entry of a list or a mapping that goes with the lead; any other value as it is."""
        value = level.value if isinstance(level, Named) else level
        if isinstance(value, dict):
            keys = [lead.element] if lead.element is not None else [lead.outcome, *lead.cell.labels.values()]
            for key in map(text, keys):
                if key in value:
                    return value[key]
            raise LacksElement
        if not isinstance(value, list) or lead.element is None:
            return level
        if isinstance(lead.element, str):
            value = flattened(value)
            length = len(value) if is_from_config or not self.is_from_trial else None
            position = self._order(lead.cell, lead.outcome, what, length).index(lead.element)
        else:
            position = lead.element
        if position < len(value):
            return value[position]
        if self.is_from_trial and not is_from_config:  # the trial may have been of another condition
            return 0.0
        raise Mismatch(
            f"{what} has {len(value)} values, but '{lead.outcome}' of {lead.cell} has more. Give one for each."
        )

    def value(self, cell: Cell, expression: Expression, lead: Lead, extra: dict[str, Column] | None = None) -> Any:
        """An expression in a cell: a Column, or a constant if it uses no outcome. `extra` has further columns."""
        columns: dict[Variable, Column] = {}
        constants: dict[Variable, Any] = {}
        for variable in expression.variables:
            name, element = variable
            if extra and name in extra:
                columns[variable] = extra[name]
            elif name in self.outcomes:
                columns[variable] = (
                    self._picked(cell, name, element) if element is not None else self.column(cell, name, lead)
                )
            elif element is not None or expression.takes_whole(variable):
                constants[variable] = picked(_level(cell, name), element)
            else:
                constants[variable] = self.matched(_level(cell, name), lead, f"'{name}'")
        for variable, reduction in expression.reductions.items():
            value = self._reduced(cell, reduction)
            (columns if isinstance(value, Column) else constants)[variable] = value
        if not columns:
            return expression.evaluate(constants)
        if expression.is_name:
            return columns[expression.variables[0]]

        def compute(*values: np.ndarray) -> Any:
            return expression.evaluate(constants | dict(zip(columns, values, strict=True)))

        return Column(cell, expression.text, None, compute, tuple(columns.values()))

    def _reduced(self, cell: Cell, reduction: Reduction) -> Any:
        """A reduction over the elements of the first outcome that has any, or else over those of its levels."""
        inner = reduction.inner
        if not any(name in self.outcomes for name in inner.names):
            return reduction.level({name: _level(cell, name) for name in inner.names})
        outcome, columns = self._leading(cell.method, inner) or "", []
        for element in self.elements(cell, outcome):
            with suppress(LacksElement):
                columns.append(self.value(cell, inner, Lead(cell, outcome, element)))
        if not columns:
            raise LacksElement
        return Column(cell, inner.text, None, reduction.of, tuple(columns))

    def _picked(self, cell: Cell, name: str, element: str | int) -> Column:
        if name not in self.types[cell.method]:
            raise Lacks(name)
        if (cell.method, name) not in self._with_elements:
            raise Mismatch(f"'{name}' of {cell.method} has no elements.")
        elements = self.elements(cell, name)
        if isinstance(elements[0], str) and elements[0].isdigit():  # groups that are labelled with numbers
            element = str(element)
        if element in elements or name in self.derived:
            return self.column(cell, name, Lead(cell, name, element))
        if isinstance(element, str) == isinstance(elements[0], str) and (
            self.is_from_trial or not is_near(element, elements)
        ):
            return Column(cell, name, element)  # other conditions may have it
        raise Mismatch(f"at {describe(cell.labels) or cell.method}: {unknown(f'element of {name}', element, elements)}")


def flattened(value: Any) -> Any:
    """A matrix that is given as a list of rows, as the list of its elements. Any other value stays as it is."""
    while isinstance(value, list) and value and all(isinstance(row, list) for row in value):
        value = [item for row in value for item in row]
    return value


def _level(cell: Cell, name: str) -> Any:
    label, value = cell.label(name), cell.value(name)
    return Named(label, value) if isinstance(label, str) and label != value else value
