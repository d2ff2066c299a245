"""Total the errors and warnings of a run: by method and message, and within that by condition."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from simulator.measure.catalog import Column
from simulator.measure.reader import Reader
from simulator.measure.rows import Row
from simulator.plan.cells import Cell
from simulator.store.index import Index
from simulator.store.parts import GROUP_ROWS, Incident
from simulator.values import describe, grouped

FAILURE = "failure"  # the outcome in which a method may say why it gave no value
MAX_REASONS = 20


@dataclass(kw_only=True)
class IncidentTotal:
    first: Incident
    cell: Cell  # where it first occurred
    replicate: int
    count: int = 0
    conditions: dict[str, int] = field(default_factory=dict)
    has_bystanders: bool = False


def incident_totals(index: Index, cells: list[Cell]) -> list[IncidentTotal]:
    """The incidents of some cells: errors first, and the commonest first."""
    found: dict[tuple[str, str, str], IncidentTotal] = {}
    longest = {(cell.shelf, cell.key, repr(cell.labels)): cell for cell in sorted(cells, key=lambda c: c.replicates)}
    for cell in (cell for cell in cells if longest[cell.shelf, cell.key, repr(cell.labels)] is cell):
        for incident, ranges in index.incidents(cell):
            key, count = (incident.kind, cell.method, incident.group), sum(stop - start for start, stop in ranges)
            total = found.setdefault(key, IncidentTotal(first=incident, cell=cell, replicate=ranges[0][0]))
            condition = describe(cell.labels) or "the only condition"
            total.count += count
            total.conditions[condition] = total.conditions.get(condition, 0) + count
            total.has_bystanders |= incident.has_bystanders
    return sorted(found.values(), key=lambda total: (total.first.kind, -total.count))


def missing_totals(cells: list[Cell], rows: list[Row], reader: Reader) -> list[IncidentTotal]:
    """The replicates without an error that name a `failure`, or that left a measure without its input."""
    found: dict[tuple[str, str], IncidentTotal] = {}
    by_cell = grouped((row for row in rows if row.estimate.failed), lambda row: row.cell)
    for cell in cells:
        worst = max(by_cell.get(cell, []), key=lambda row: row.estimate.failed, default=None)
        columns = [column for column in worst.inputs.varying() if column.cell is cell] if worst else []
        for message, replicates in _missing(cell, columns, reader):
            incident = Incident("missing", message, message, "")
            total = IncidentTotal(first=incident, cell=cell, replicate=int(replicates[0]))
            total, condition = found.setdefault((cell.method, message), total), describe(cell.labels)
            total.count += len(replicates)
            condition = condition or "the only condition"
            total.conditions[condition] = total.conditions.get(condition, 0) + len(replicates)
    return list(found.values())


def _missing(cell: Cell, columns: list[Column], reader: Reader) -> Iterator[tuple[str, np.ndarray]]:
    """Some replicates at a time, with why they lack a value."""
    has_reasons = any((seen.outcome, seen.kind) == (FAILURE, "str") for seen in reader.index.outcome_types(cell))
    if not (columns or has_reasons):
        return
    errors = [span for incident, ranges in reader.index.incidents(cell) if incident.kind == "error" for span in ranges]
    for start in range(0, cell.replicates, GROUP_ROWS):
        stop = min(start + GROUP_ROWS, cell.replicates)
        is_open, masks = np.ones(stop - start, bool), {}
        for begin, end in errors:
            is_open[max(0, begin - start) : max(0, end - start)] = False
        if has_reasons:
            reasons = reader.read(Column(cell, FAILURE), start, stop)
            commonest = Counter(reasons[(reasons == reasons) & (reasons != "")].tolist()).most_common(MAX_REASONS)
            masks = {reason: reasons == reason for reason, _ in commonest}
        for column in columns:
            masks[f"'{column.outcome}' is NaN or None"] = (values := reader.read(column, start, stop)) != values
        for message, mask in masks.items():
            if (mask & is_open).any():
                yield message, start + np.flatnonzero(mask & is_open)
                is_open &= ~mask
