"""Match the study's exact values to rows of the summary."""

from collections import defaultdict

from simulator.config.model import Measure
from simulator.measure.catalog import Catalog
from simulator.measure.kinds import KINDS
from simulator.measure.rows import Row
from simulator.plan.cells import Cell
from simulator.values import as_list, text

_USUAL_OUTCOMES = ("estimate", "p_value")


def add_exact_values(rows: list[Row], catalog: Catalog) -> None:
    """Set `exact` in each row for which the study has a value."""
    outcomes = defaultdict(set)
    for row in rows:
        outcomes[row.cell.method, row.base].add(row.outcome)
    for row in rows:
        if row.cell.exact and row.element is None and not (row.sources or row.null):
            by_outcome = catalog.types[row.cell.method]
            is_only = len(outcomes[row.cell.method, row.base]) == 1 and not by_outcome.keys() & set(_USUAL_OUTCOMES)
            is_own_measure = row.base.name not in KINDS
            keys = _keys(row, row.outcome in _USUAL_OUTCOMES or is_only or is_own_measure, catalog)
            row.exact = _look_up(row.cell, keys, row)
            if row.rival and row.exact is not None:
                other = _look_up(row.rival, keys, row)
                row.exact = row.exact - other if row.kind is KINDS["difference"] and other is not None else None


def _keys(row: Row, is_usual_outcome: bool, catalog: Catalog) -> list[str]:
    """The keys that may hold a row's value, such as "rejection of p2 at 0.01", most specific first.

    A key may leave out the point only if that is the default, and the outcome only if it is the usual one.
    """
    if row.base is KINDS["mean"]:
        return [row.outcome]
    if row.base.counts_values:
        return [f"{row.outcome} = {text(row.point)}"]
    names = [f"{row.base.name} of {row.outcome}"]
    if is_usual_outcome and row.base.name not in catalog.types[row.cell.method]:
        names.append(row.base.name)
    if not row.base.point:
        return names
    keys = [f"{name} at {text(row.point)}" for name in names]
    return keys + names if row.point in as_list(Measure.model_fields[row.base.point].default) else keys


def _look_up(cell: Cell, keys: list[str], row: Row) -> float | None:
    where = row.applied_where
    spellings = [f"{key} | {where}" for key in keys] if where else []
    if where in (None, "finite"):
        spellings += keys
    return next((cell.exact[key] for key in spellings if key in cell.exact), None)
