"""Total the errors and warnings of a run: by method and message, and within that by condition."""

from dataclasses import dataclass, field

import numpy as np

from simulator.measure.catalog import Column
from simulator.measure.reader import Reader
from simulator.measure.rows import Row
from simulator.plan.cells import Cell
from simulator.store.index import Index
from simulator.store.parts import GROUP_ROWS, Incident
from simulator.values import describe, grouped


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


def missing_totals(rows: list[Row], reader: Reader) -> list[IncidentTotal]:
    """For each method, the replicates that raised no error, and yet left a measure without its input."""
    found: dict[str, IncidentTotal] = {}
    for cell, alike in grouped((row for row in rows if row.estimate.failed), lambda row: row.cell).items():
        worst = max(alike, key=lambda row: row.estimate.failed)
        columns = [column for column in worst.inputs.varying() if column.cell is cell]
        count, first, name = _missing(cell, columns, reader) if columns else (0, 0, "")
        if count:
            message = f"'{name}' is NaN or None"
            incident = Incident("missing", message, message, "")
            total = found.setdefault(cell.method, IncidentTotal(first=incident, cell=cell, replicate=first))
            total.count += count
            total.conditions[describe(cell.labels) or "the only condition"] = count
    return list(found.values())


def _missing(cell: Cell, columns: list[Column], reader: Reader) -> tuple[int, int, str]:
    """How many replicates lack a column without an error, the first of them, and what it lacks."""
    errors = [span for incident, ranges in reader.index.incidents(cell) if incident.kind == "error" for span in ranges]
    count, first, name = 0, 0, ""
    for start in range(0, cell.replicates, GROUP_ROWS):
        values = [reader.read(column, start, min(start + GROUP_ROWS, cell.replicates)) for column in columns]
        is_missing = np.array([x != x for x in values])
        for begin, end in errors:
            is_missing[:, max(0, begin - start) : max(0, end - start)] = False
        places = np.flatnonzero(is_missing.any(axis=0))
        if len(places) and not count:
            first, name = start + int(places[0]), columns[is_missing[:, places[0]].argmax()].outcome
        count += len(places)
    return count, first, name
