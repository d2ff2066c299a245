"""Fill in the empty rows of one measure."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from simulator.errors import InputError, user_traceback
from simulator.measure import custom, delta, resampling
from simulator.measure.catalog import Column
from simulator.measure.delta import Formula
from simulator.measure.estimate import Contradiction, Estimate, Undefined
from simulator.measure.kinds import KINDS, paired
from simulator.measure.reader import Reader
from simulator.measure.resampling import Statistic
from simulator.measure.rows import FormulaMaker, Mistake, Row
from simulator.measure.sample import Inputs
from simulator.plan.cells import Cell


def filled(rows: list[Row], reader: Reader) -> list[Row]:
    """The rows with their estimates."""
    if not rows:
        return rows
    first = rows[0]
    if first.kind.estimate:
        return first.kind.estimate(rows, reader)
    is_statistic = first.base.statistic is not None
    if function := first.base.function:
        with _explained(first):
            is_statistic = custom.is_statistic(function, [(_levels(row, row.cell), row.sample(reader)) for row in rows])
            for row in rows[:: 1 + len(rows) // 20] if is_statistic else ():
                if row.element is not None and custom.spans_elements(
                    function, _levels(row, row.cell), row.sample(reader)
                ):
                    raise Mistake(f"{function.name} reduces along an axis. {custom.ELEMENTS_CURE}")
    for row in rows:
        with _explained(row):
            estimate = _from_statistic(row, reader) if is_statistic else _from_formula(row, reader)
        row.estimate = replace(estimate, mcse=0.0, caution=None) if row.rival is row.cell else estimate
    return rows


@contextmanager
def _explained(row: Row) -> Iterator[None]:
    """Turn an error that a measure's settings or the study's own function caused into a Mistake."""
    try:
        yield
    except Contradiction as contradiction:
        raise Mistake(f"for {row.cell}, {contradiction}", "controls") from None
    except Exception as error:
        if not row.base.function or isinstance(error, Mistake | InputError):
            raise
        cure = "" if row.element is None else f"\n{custom.ELEMENTS_CURE}"
        raise Mistake(f"failed for {row.cell}.\n{user_traceback(error)}{cure}") from None


def _levels(row: Row, cell: Cell) -> dict[str, Any]:
    """The levels of a cell that the study's own measure takes."""
    assert row.base.function
    return {name: cell.value(name) for name in row.base.function.parameters if cell.value(name) is not None}


def _statistic(row: Row, cell: Cell) -> Statistic:
    if row.base.function:
        return partial(custom.call, row.base.function, _levels(row, cell))
    assert row.base.statistic
    return partial(row.base.statistic, row.point)


def _from_statistic(row: Row, reader: Reader) -> Estimate:
    if row.settings.controls:
        raise Mistake("control variates need a function of means. Remove them from this measure.", "controls")
    statistic, compare = _statistic(row, row.cell), row.kind.compare
    if not (compare and row.rival):
        return resampling.estimate(row.sample(reader), statistic)
    other = _statistic(row, row.rival)
    return resampling.estimate(row.sample(reader), lambda x: compare(np.float64(statistic(x)), other(x.of_rival())))


def _formula(row: Row, cell: Cell, inputs: dict[str, Any]) -> FormulaMaker:
    if row.base.formula:
        return row.base.formula
    names, function = [name for name, value in inputs.items() if isinstance(value, Column)], _statistic(row, cell)

    def of_means(*means: float) -> Any:
        return function(Inputs(inputs | dict(zip(names, means, strict=True))))

    return lambda point, mean: Formula(lambda x: [x[name] for name in names], of_means)


def _from_formula(row: Row, reader: Reader) -> Estimate:
    sample, make = row.sample(reader), _formula(row, row.cell, row.inputs.own)
    if row.kind.compare and row.rival:
        make = paired(make, _formula(row, row.rival, row.inputs.rival), row.kind.compare)
    try:
        formula = make(row.point, sample.mean)
    except Undefined as reason:
        return Estimate(absence=str(reason))
    if row.base is KINDS["mean"]:
        cells, types = filter(None, [row.cell, row.rival]), reader.catalog.types
        formula = formula._replace(is_share=all(types[cell.method][row.outcome] == pa.bool_() for cell in cells))
    return delta.estimate(sample, formula, row.known_means)
