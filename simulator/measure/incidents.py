"""Total the errors and warnings of a run: by method and message, and within that by condition."""

from dataclasses import dataclass, field

from simulator.plan.cells import Cell
from simulator.store.index import Index
from simulator.store.parts import Incident
from simulator.values import describe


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
    for cell in cells:
        for incident, ranges in index.incidents(cell):
            key, count = (incident.kind, cell.method, incident.group), sum(stop - start for start, stop in ranges)
            total = found.setdefault(key, IncidentTotal(first=incident, cell=cell, replicate=ranges[0][0]))
            condition = describe(cell.labels) or "the only condition"
            total.count += count
            total.conditions[condition] = total.conditions.get(condition, 0) + count
            total.has_bystanders |= incident.has_bystanders
    return sorted(found.values(), key=lambda total: (total.first.kind, -total.count))
