"""`where`: which replicates a measure keeps."""

import operator
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from simulator.config.expression import Expression, ExpressionError
from simulator.measure.catalog import Catalog, Column, Lacks, LacksElement, Lead
from simulator.measure.sample import Inputs
from simulator.plan.cells import Cell

_SPECIAL = ("finite", "all_succeeded")


class Restriction(NamedTuple):
    """The conditions of a `where` that apply to one row."""

    text: str | None = None
    columns: tuple[Column, ...] = ()  # a replicate is kept if all are true


class Restrictor:
    """Makes the restrictions of one `where`. Raises ExpressionError.

    Of conditions that are joined with `and`, each applies to the methods that return its outcomes.
    """

    def __init__(self, where: str | None, catalog: Catalog, conditions: dict[int, list[Cell]]) -> None:
        self.where, self.catalog, self.conditions = where, catalog, conditions
        written = f"`{where}`" if where in catalog.outcomes else where
        self.conjuncts = Expression(written).conjuncts() if written else []
        for conjunct in self.conjuncts:
            catalog.check_names(conjunct, _SPECIAL)
            kinds = (
                {by_outcome.get(conjunct.names[0]) for by_outcome in catalog.types.values()}
                if conjunct.is_name
                else set()
            )
            if not conjunct.is_condition and not (conjunct.is_name and kinds <= {pa.bool_(), None}):
                raise ExpressionError(f"'{conjunct.text}' is not true or false. Compare it, as in {conjunct.text} > 0.")
        self._tried: set[tuple[str, str]] = set()

    def restriction(self, cells: list[Cell], inputs: Inputs, lead: Lead) -> Restriction:
        """The restriction of a row with these inputs, from its cell and any rival."""
        applied: dict[str, list[Column]] = {}
        for conjunct in self.conjuncts:
            names = [name for name in _SPECIAL if name in conjunct.names and name not in self.catalog.outcomes]
            special = {name: self._special(name, cells[0], inputs, lead) for name in names}
            for cell in cells[: 1 if names == conjunct.names else None]:
                with suppress(Lacks, LacksElement):
                    column = self._column(cell, conjunct, lead, special)
                    applied.setdefault(conjunct.text, []).append(column)
        if not applied:
            return Restriction()
        text = self.where if len(applied) == len(self.conjuncts) else " and ".join(applied)
        return Restriction(text, tuple(column for columns in applied.values() for column in columns))

    def _column(self, cell: Cell, conjunct: Expression, lead: Lead, special: dict[str, Column]) -> Column:
        value = self.catalog.value(cell, conjunct, lead, special)
        if (cell.method, conjunct.text) not in self._tried:
            self._tried.add((cell.method, conjunct.text))
            self.catalog.type_of(cell, conjunct)
        return value if isinstance(value, Column) else Column(cell, conjunct.text, None, lambda: float(value))

    def _special(self, name: str, cell: Cell, inputs: Inputs, lead: Lead) -> Column:
        if name == "finite":
            return Column(cell, name, None, _are_finite, tuple(inputs.varying()))
        return Column(cell, name, None, _are_present, tuple(self._signs_of_success(cell, inputs, lead)))

    def _signs_of_success(self, cell: Cell, inputs: Inputs, lead: Lead) -> Iterator[Column]:
        """For each method of the condition: the same outcomes as these inputs or, without them, its first."""
        outcomes = dict.fromkeys(column.outcome for column in inputs.varying())
        for other in self.conditions[cell.condition]:
            by_outcome, alike = self.catalog.types[other.method], []
            for outcome in outcomes:
                with suppress(Lacks, LacksElement):
                    alike.append(self.catalog.column(other, outcome, lead))
            yield from alike
            if not alike and by_outcome:
                first = min(by_outcome, key=lambda name: by_outcome[name] == pa.string())
                yield self.catalog.column(other, first, Lead(other, first, self.catalog.elements(other, first)[0]))


def _are_finite(*columns: np.ndarray) -> Any:
    return reduce(operator.and_, (np.isfinite(values) for values in columns if values.dtype == float), np.True_)


def _are_present(*columns: np.ndarray) -> Any:
    return reduce(np.logical_and, (values == values for values in columns))
