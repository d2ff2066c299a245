"""A row of the summary, and how claims, findings, figures and precision choose among rows."""

from dataclasses import dataclass, field
from typing import Any

from simulator.config.document import Place
from simulator.config.model import Measure, Selection
from simulator.errors import unknown
from simulator.measure.estimate import Estimate, combined_mcse
from simulator.measure.forms import Builder
from simulator.measure.sample import Column, Where
from simulator.plan.design import Cell
from simulator.values import Label, grouped, matches, text

ROW_KEYS = ("outcome", "measure", "point", "element", "versus", "where")
QUANTITY = "quantity"  # the measure and the outcome together, for a figure that shows several


@dataclass(eq=False)
class Row:
    cell: Cell
    place: Place
    kind: str
    base: str  # the measure that a difference or ratio compares; otherwise the kind
    settings: Measure
    outcome: str
    inputs: dict[str, Column | float] = field(default_factory=dict)
    condition: Where = Where()
    build: Builder | None = None
    point: Label = None
    element: int | None = None
    rival: Cell | None = None
    estimate: Estimate = field(default_factory=Estimate)

    @property
    def measure(self) -> str:
        return self.settings.name or self.kind

    @property
    def versus(self) -> str | None:
        return self.rival.variant if self.rival else None

    @property
    def where(self) -> str | None:
        return self.settings.where

    @property
    def exact(self) -> float | None:
        """The study's exact value for this row, if it has one."""
        own = self._exact(self.cell)
        if self.rival is None or own is None:
            return own
        other = self._exact(self.rival)
        return own - other if self.kind == "difference" and other is not None else None

    def _exact(self, cell: Cell) -> float | None:
        keys = {"mean": self.outcome, "frequency": f"{self.outcome} = {text(self.point)}"}
        key = keys.get(self.base, self.base) if self.element is None and self.kind != "crossing" else ""
        conditional = cell.exact.get(f"{key} | {self.where}")
        return cell.exact.get(key) if conditional is None and self.where in (None, "finite") else conditional

    def get(self, name: str) -> Any:
        if name == QUANTITY and name not in self.cell.labels:
            return self.measure, self.outcome
        return getattr(self, name) if name in ROW_KEYS else self.cell.label(name)

    def keys(self) -> dict[str, Any]:
        """Everything that tells this row from the others."""
        cell = self.cell
        return {**cell.levels, "method": cell.method, **cell.options, **{key: getattr(self, key) for key in ROW_KEYS}}

    def others(self, *left_out: str) -> tuple[tuple[str, Any], ...]:
        """The keys apart from these: rows that agree on them form a series."""
        return tuple((name, label) for name, label in self.keys().items() if name not in left_out)


def select(rows: list[Row], selection: Selection) -> list[Row]:
    """`of` names measures or outcomes. For an outcome with several measures, the default is its mean."""
    rows = [row for row in rows if not selection.measure or row.measure in selection.measure]
    chosen = [] if selection.of else rows
    for name in selection.of:
        own = [row for row in rows if row.measure == name] or [row for row in rows if row.outcome == name]
        means = [row for row in own if row.measure == "mean"] or [row for row in own if row.kind == "mean"]
        chosen += means if means and not selection.measure else own
    return [row for row in chosen if all(matches(row.get(k), wanted) for k, wanted in selection.filter.items())]


def unmatched(rows: list[Row], selection: Selection) -> str:
    """Why a selection is empty, with the nearest level where one is misspelt."""
    rows = select(rows, selection.model_copy(update={"filter": {}}))
    for name, wanted in selection.filter.items():
        levels = dict.fromkeys(text(row.get(name)) for row in rows if row.get(name) is not None)
        if levels and not any(matches(level, wanted) for level in levels):
            return f"its filter matches no results: {unknown(f'level of {name}', text(wanted), levels)}"
    return "its filter matches no results."


def narrow(items: list[Any], at: dict[str, Any], get: Any = Row.get) -> list[Any]:
    """Keep one level of each name in `at`: the one asked for or, if the design lacks it, the nearest or first."""
    for name, wanted in at.items():
        levels = grouped(items, lambda item, name=name: get(item, name))  # type: ignore[misc]

        def distance(level: Any, wanted: Any = wanted) -> float:
            numeric = all(isinstance(x, int | float) for x in (level, wanted))
            return abs(level - wanted) if numeric else 0 if matches(level, wanted) else float("inf")

        items = levels[min(levels, key=distance)] if levels else []
    return items


def contrast(first: Row, second: Row, weights: tuple[float, float] = (1, -1)) -> Estimate:
    """A weighted sum of two rows, by default their difference, with an MCSE that respects their pairing."""
    a, b = first.estimate, second.estimate
    mcse = combined_mcse([(weights[0], a), (weights[1], b)], first.cell.stream == second.cell.stream)
    value = weights[0] * a.value + weights[1] * b.value
    return Estimate(value, mcse, min(a.used, b.used), max(a.failed, b.failed), caution=a.caution or b.caution)
