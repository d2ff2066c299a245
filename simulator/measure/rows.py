"""A row of the summary, the kind of measure that it holds, and how rows are chosen."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from simulator.config.document import Place
from simulator.config.model import Measure, Selection
from simulator.errors import unknown
from simulator.measure.catalog import Element
from simulator.measure.delta import Formula
from simulator.measure.estimate import Estimate, weighted_sum
from simulator.measure.reader import Reader
from simulator.measure.restriction import Restriction
from simulator.measure.sample import Inputs, Sample
from simulator.plan.cells import Cell
from simulator.study.function import Function
from simulator.values import Label, as_list, grouped, is_number, matches, text

ROW_KEYS = ("outcome", "measure", "point", "element", "versus", "where")
QUANTITY = "quantity"  # the measure and the outcome together, for a figure that shows several

Mean = Callable[[Callable[[Inputs], Any]], tuple[float, int]]  # the mean of a term in a pass of its own, and its count
FormulaMaker = Callable[[Any, Mean], Formula]  # takes the row's point


@dataclass(frozen=True, kw_only=True, eq=False)
class Kind:
    """A kind of measure. `kinds.py` has the built-in ones, and says how to add one."""

    name: str
    about: str  # what it is, for the report
    words: str = ""  # its name in tables and figures, if that is not `name`
    inputs: tuple[str, ...] = ("of",)  # among of, truth and se; or "interval", or "test" for a p-value or an interval
    settings: tuple[str, ...] = ()  # those that it takes besides its inputs and the general ones
    point: str | None = None  # the setting whose values each get a row: q, alpha or level
    best: str | float | None = None  # "lowest", "highest", a target, or "point"
    null: str | float | None = None  # where figures draw a line: a number, or "point"
    counts_values: bool = False  # its points are the values of an outcome, which may be text
    # One of the following says how it is computed.
    formula: FormulaMaker | None = None  # as a function of means
    statistic: Callable[[Any, Inputs], Any] | None = None  # from its point and whole columns, with a resampled error
    function: Function | None = None  # by the study's own function, which is one of those two
    compare: Callable[[Any, Any], Any] | None = None  # from another measure of two methods
    estimate: Callable[[list[Row], Reader], list[Row]] | None = None  # in any other way, for all its rows at once
    # With `estimate`, for a measure of other measures: makes its rows from theirs, in place of `inputs`.
    rows_from: Callable[[Row, list[Row]], list[Row]] | None = None
    title: Callable[[Row, Callable[[Any], str], str], str] | None = None  # from a row, labels, and its source's
    scope: Callable[[Row, Callable[[Any], str]], str] | None = None  # what tables and captions say that it covers
    link: Callable[[list[Row]], list[Row]] | None = None  # ties its empty rows to each other


@dataclass(eq=False, kw_only=True)
class Row:
    """One measure of one cell."""

    cell: Cell
    place: Place  # of the measure in the config
    kind: Kind
    base: Kind  # the measure that a difference or a ratio compares; otherwise the kind
    settings: Measure
    outcome: str = ""
    point: Label = None
    element: Element = None
    rival: Cell | None = None
    inputs: Inputs = field(default_factory=Inputs)
    known_means: list[float] = field(default_factory=list)  # of the controls among the inputs
    restriction: Restriction = Restriction()
    basis: str = ""  # its interval or test, in words
    null: Row | None = None  # the row that gives its critical value
    sources: list[Row] = field(default_factory=list)  # for a measure of other measures
    estimate: Estimate = field(default_factory=Estimate)
    exact: float | None = None
    is_benchmark: bool = False  # it is not ranked

    @property
    def measure(self) -> str:
        """Its entry in the summary's `measure` column."""
        return self.settings.name or self.kind.name

    @property
    def versus(self) -> str | None:
        """The method that it compares with."""
        return self.rival.variant if self.rival else None

    @property
    def where(self) -> str | None:
        """The restriction that the measure asks for."""
        return self.sources[0].where if self.sources else self.settings.where

    @property
    def applied_where(self) -> str | None:
        """The part of `where` that applies to this row, without conditions on outcomes that its method lacks."""
        return self.sources[0].applied_where if self.sources else self.restriction.text

    def _own_cells(self) -> list[Cell]:
        columns = (*self.inputs.varying(), *self.restriction.columns)
        return [self.cell, *(cell for column in columns for cell in column.cells())]

    def cells(self) -> list[Cell]:
        """The cells whose replicates it reads."""
        if self.sources:
            return [cell for source in self.sources for cell in source.cells()]
        return list(dict.fromkeys(self._own_cells() + (self.null._own_cells() if self.null else [])))

    @property
    def replicates(self) -> int:
        """How many replicates all of its inputs have."""
        if not (self.rival or self.inputs.controls or self.restriction.columns):
            return self.cell.replicates
        return min(cell.replicates for cell in self._own_cells())

    @property
    def left_out(self) -> int | None:
        """How many replicates its restriction left out, if it has one."""
        if self.sources or not self.applied_where:
            return None
        return self.replicates - self.estimate.used - (0 if self.counts_failures else self.estimate.failed)

    @property
    def counts_failures(self) -> bool:
        """Whether its failed replicates are among those that it has used."""
        return self.settings.failures == "count"

    @property
    def failed_share(self) -> float:
        """The share of its replicates that failed or gave no value."""
        failed = self.estimate.failed
        if failed and self.sources:
            return failed / (self.estimate.used + (0 if self.sources[0].counts_failures else failed))
        return failed and failed / self.replicates

    def sample(self, reader: Reader) -> Sample:
        """Its replicates."""
        return Sample(reader, self.replicates, self.inputs, self.restriction.columns, self.counts_failures)

    def get(self, name: str) -> Any:
        """Its level of a factor or option, or one of the ROW_KEYS."""
        if name == QUANTITY and name not in self.cell.labels:
            return self.measure, self.outcome
        return getattr(self, name) if name in ROW_KEYS else self.cell.label(name)

    def keys(self) -> dict[str, Any]:
        """Everything that tells this row from the others."""
        cell = self.cell
        columns = {"outcome": self.outcome, "measure": self.measure, "point": self.point, "element": self.element}
        return {
            **cell.levels,
            "method": cell.method,
            **cell.options,
            **columns,
            "versus": self.versus,
            "where": self.where,
        }

    def identity(self) -> tuple[Any, ...]:
        """The same as `keys` without `where`, in a form that is quick to compare."""
        cell, point = self.cell, (self.point, type(self.point))
        return (
            cell.condition,
            cell.method,
            repr(cell.options),
            self.outcome,
            self.measure,
            point,
            self.element,
            self.rival,
        )

    def others(self, *left_out: str) -> tuple[tuple[str, Any], ...]:
        """The keys apart from these: rows that agree on them form a series."""
        if not self.cell.levels.keys().isdisjoint(left_out):
            left_out += tuple(self.cell.determined)
        if self.base.point in self.settings.model_fields_set and "method" not in left_out:
            if set(re.findall(r"\w+", str(getattr(self.settings, self.base.point or "")))).intersection(left_out):
                left_out += ("point",)  # it follows that factor
        return tuple((name, label) for name, label in self.keys().items() if name not in left_out)


class Mistake(Exception):
    """A measure's settings are wrong. The summary adds the place in the config, down to `setting` if there is one."""

    def __init__(self, message: str, setting: str | None = None) -> None:
        self.message, self.setting = message, setting


def select(rows: list[Row], selection: Selection) -> list[Row]:
    """The rows that a selection chooses. `of` names measures or outcomes; an outcome stands first for its mean."""
    rows = [row for row in rows if not selection.measure or row.measure in selection.measure]
    chosen = [] if selection.of else rows
    for name in selection.of:
        named = [row for row in rows if row.measure == name] or [row for row in rows if row.outcome == name]
        means = [row for row in named if row.measure == "mean"] or [row for row in named if row.kind.name == "mean"]
        chosen += means if means and not selection.measure else named
    for name, wanted in selection.filter.items():
        chosen = [row for row in chosen if matches(row.get(name), wanted) or _is_exempt(row, name, selection)]
    return chosen


def select_at(rows: list[Row], selection: Selection, at: dict[str, Any]) -> list[Row]:
    """The rows that a selection chooses, at one level of each name in `at`."""
    chosen = select(rows, selection)
    for name, wanted in at.items():
        kept = set(narrow([row for row in chosen if not _is_exempt(row, name, selection)], {name: wanted}, Row.get))
        chosen = [row for row in chosen if row in kept or _is_exempt(row, name, selection)]
    return chosen


def _is_exempt(row: Row, name: str, selection: Selection) -> bool:
    """Whether a row's method lacks an option, and stays because the filter names it."""
    is_option = name not in ROW_KEYS and name not in row.cell.levels
    return "method" in selection.filter and is_option and row.get(name) is None


def uncovered(chosen: list[Row], selection: Selection) -> list[str]:
    """The methods that a filter names, and that have no row among those it chose."""
    covered = {row.cell.method for row in chosen}
    return [name for name in map(text, as_list(selection.filter.get("method"))) if name not in covered]


def source_rows(blank: Row, rows: list[Row]) -> list[Row]:
    """The rows of the one measure that a measure of measures names."""
    settings = blank.settings
    chosen = select(rows, Selection(of=settings.of, measure=[settings.measure] if settings.measure else []))
    chosen = [row for row in chosen if not row.sources] or chosen
    if len({row.measure for row in chosen}) != 1:
        names = dict.fromkeys(row.measure for row in rows)
        raise Mistake(f"`of` must name one measure: {unknown('measure', ', '.join(settings.of), names)}")
    return chosen


def summarising(blank: Row, sources: list[Row], over: list[str]) -> Row:
    """A row that is made from some others. What they differ in, and all that is under `over`, is null in it."""
    first, cells = sources[0], [row.cell for row in sources if not row.cell.is_added]
    nulls = {*over, *(name for name in first.cell.determined if len({repr(c.label(name)) for c in cells}) > 1)}
    levels, options = (
        {name: None if name in nulls else label for name, label in labels.items()}
        for labels in (first.cell.levels, first.cell.options)
    )
    values = {name: value for name, value in first.cell.values.items() if name not in nulls}
    return replace(
        blank,
        cell=replace(first.cell, levels=levels, options=options, values=values, exact={}),
        base=first.base,
        outcome=first.outcome,
        point=first.point if all(row.point == first.point for row in sources) else None,
        element=None if "element" in over else first.element,
        rival=first.rival,
        sources=sources,
    )


def unmatched(rows: list[Row], selection: Selection) -> str:
    """Why a selection is empty, with the nearest level where one is misspelt."""
    rows = select(rows, selection.model_copy(update={"filter": {}}))
    for name, wanted in selection.filter.items():
        levels = dict.fromkeys(text(row.get(name)) for row in rows if row.get(name) is not None)
        if levels and not any(matches(level, wanted) for level in levels):
            return f"its filter matches no results: {unknown(f'level of {name}', text(wanted), levels)}"
    return "its filter matches no results."


def narrow[T](items: list[T], at: dict[str, Any], get: Callable[[T, str], Any]) -> list[T]:
    """Keep one level of each name in `at`: the one asked for or, if the design lacks it, the nearest or first."""
    for name, wanted in at.items():
        levels = grouped(items, lambda item: get(item, name))  # noqa: B023
        items = levels[min(levels, key=lambda level: _distance(level, wanted))] if levels else []  # noqa: B023
    return items


def _distance(level: Any, wanted: Any) -> float:
    if is_number(level) and is_number(wanted):
        return abs(level - wanted)
    return 0 if matches(level, wanted) else float("inf")


def contrast(first: Row, second: Row, weights: tuple[float, float] = (1, -1)) -> Estimate:
    """A weighted sum of two rows, by default their difference, with an MCSE that respects their pairing."""
    return combined([(weights[0], first), (weights[1], second)])


def combined(weighted: list[tuple[float, Row]]) -> Estimate:
    """A weighted sum of rows, with an MCSE that respects the random numbers that they share."""
    streams = [stream for _, row in weighted for stream in {cell.stream for cell in row.cells()}]
    return weighted_sum([(weight, row.estimate) for weight, row in weighted], len(set(streams)) < len(streams))


def rivals_of(cell: Cell, versus: str | dict[str, Any], candidates: list[Cell]) -> list[Cell]:
    """The cells that `versus` may mean. Options that it leaves open follow the cell's own."""
    wanted = {"method": versus} if isinstance(versus, str) else {"method": cell.method} | versus
    found = [other for other in candidates if other.matches(wanted)]
    unnamed = {name: label for name, label in cell.options.items() if name not in wanted}
    alike = [o for o in found if all(matches(o.options.get(name, label), label) for name, label in unnamed.items())]
    return found if len(found) == 1 else alike or found
