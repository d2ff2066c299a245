"""Lay rows of the summary out as tables: by default measures and conditions down, and methods across."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby, pairwise, zip_longest
from typing import Any, NamedTuple

from simulator.config.model import Config
from simulator.config.model import Table as Settings
from simulator.errors import listing
from simulator.measure.rows import Row, select
from simulator.report.caveats import bases, caveats, remarks
from simulator.report.words import Words, sentence, throughout, with_error
from simulator.values import grouped, is_number

MAX_COLUMNS = 4  # of methods, unless the config asks for more
SIGNS = "ᵃᵇᶜᵈᵉᶠᵍʰʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"  # of remarks
MAX_EXACT_REMARKS = 8


class Entry(NamedTuple):
    text: str
    order: Any = None  # the number to sort by
    mark: str = ""
    mcse: float = math.nan


@dataclass
class Table:
    title: str
    header: list[str]
    keys: int  # how many of the columns say which row this is
    body: list[list[Entry]]
    notes: list[str]
    groups: list[str] = field(default_factory=list)  # for each column of values, the first part of its heading
    names: list[str] = field(default_factory=list)  # of the keys, as the config has them

    def numbers(self) -> list[list[Any]]:
        """The body with unrounded numbers, and with text only for labels that are not numbers."""
        return [
            [entry.text if entry.order is None else entry.order for entry in line[: self.keys]]
            + [math.nan if entry.order is None else entry.order for entry in line[self.keys :]]
            for line in self.body
        ]

    def spare_keys(self) -> list[int]:
        """The columns of labels that the others determine, so that a narrow screen can do without them."""
        needed = list(range(self.keys))
        for column in reversed(needed[1:]):
            others = [other for other in needed if other != column]
            if len({tuple(line[other].text for other in others) for line in self.body}) == len(self.body):
                needed = others
        return [column for column in range(self.keys) if column not in needed]

    def spans(self) -> list[tuple[str, int]]:
        """The headings above the groups of columns, each with how many it spans."""
        return [(name, len(list(run))) for name, run in groupby(self.groups)]

    def grouped_body(self) -> list[list[Entry]]:
        """The body without the leading labels that repeat those above them."""
        found = self.body[:1]
        for above, line in pairwise(self.body):
            same = next((i for i in range(self.keys - 1) if above[i] != line[i]), max(0, self.keys - 1))
            found.append([Entry("")] * same + line[same:])
        return found

    def short_header(self) -> list[str]:
        """The headings that go under the spans."""
        starts = [""] * self.keys + [f"{name}, " for name in self.groups]
        return [name.removeprefix(start) for name, start in zip_longest(self.header, starts, fillvalue="")]


def tables(config: Config, rows: list[Row], rank: Callable[[list[Row]], dict[Row, str]] = lambda _: {}) -> list[Table]:
    """The config's tables, or else one for each set of measures with the same shape. `rank` marks the best and tied."""
    words = Words(config.labels)
    if "tables" in config.model_fields_set:
        filled = [(settings, chosen) for settings in config.tables if (chosen := select(rows, settings))]
        shown = {row.place for settings, chosen in filled if settings.marks for row in chosen}
        marks = rank([row for row in rows if row.place in shown])
        return [table(settings, chosen, marks, words) for settings, chosen in filled]
    marks = rank(rows)
    return [table(Settings(), alike, marks, words) for alike in by_shape(rows)]


def by_shape(rows: list[Row]) -> list[list[Row]]:
    """The rows of each set of measures that have the same methods and vary in the same ways."""
    alike = grouped(grouped(rows, quantity).values(), _shape).values()
    return [[row for measure in measures for row in measure] for measures in alike]


def quantity(row: Row) -> tuple[Any, ...]:
    """A row's level of the column `measure`."""
    return row.measure, row.outcome, row.where, row.versus, row.place if row.sources else None


def _shape(rows: list[Row]) -> tuple[Any, ...]:
    varying = [name for name in (*rows[0].cell.levels, "point", "element") if len({r.get(name) for r in rows}) > 1]
    return frozenset(row.cell.variant for row in rows), quantity(rows[0])[-1], *varying


class _Keys:
    """The levels by which a table tells its rows apart, and their words."""

    def __init__(self, rows: list[Row], placed: list[str], words: Words) -> None:
        self.placed, self.words, self.first = placed, words, rows[0]
        self.is_one_method = len({row.cell.method for row in rows}) == 1
        self.is_one_where = len({row.where for row in rows}) == 1

    def level(self, row: Row, name: str) -> Any:
        """A row's level. `method` takes along the options that have no place of their own."""
        if name == "method":
            return row.cell.method, tuple((k, v) for k, v in row.cell.options.items() if k not in self.placed)
        return quantity(row) if name == "measure" else row.get(name)

    def text(self, row: Row, name: str, stands_alone: bool = False) -> str:
        """The words for a row's level."""
        level, words = self.level(row, name), self.words
        if name == "method":
            return words.variant(level[0], dict(level[1]), self.is_one_method)
        if name == "measure":
            names = ["versus"] if self.is_one_where else ["versus", "where"]
            return ", ".join([words.quantity(row), *(words.level(n, row.get(n), row) for n in names if row.get(n))])
        return words.level(name, level, row) if stands_alone else words.of(name, level)


def table(
    settings: Settings, rows: list[Row], marks: dict[Row, str], words: Words, most_remarks: int = MAX_EXACT_REMARKS
) -> Table:
    """One table. Whatever varies and has no place in the settings goes down. Past `most_remarks`, remarks are rough."""
    down, across = _places(settings, rows)
    keys, first = _Keys(rows, down + across, words), rows[0]
    fixed = [name for name in down if len({keys.level(row, name) for row in rows}) == 1]
    points = grouped(rows, quantity).values()
    if "point" in down and "point" not in fixed and all(len({row.point for row in alike}) == 1 for alike in points):
        down.remove("point")
    down = [name for name in down if name not in fixed]
    for name in reversed(down) if settings.rows else ():  # of those that were not asked for, keep the needed ones
        others = [other for other in down + across if other != name]
        if name not in settings.rows and len({tuple(keys.level(r, other) for other in others) for r in rows}) == len(
            rows
        ):
            down.remove(name)
    marks = marks if settings.marks else {}
    columns = grouped(rows, lambda row: tuple(keys.level(row, name) for name in across))
    first_seen = [list(dict.fromkeys(levels)) for levels in zip(*columns, strict=True)]
    columns = dict(
        sorted(columns.items(), key=lambda column: list(map(list.index, first_seen, column[0], strict=False)))
    )
    signs, footnotes = _footnotes(rows, most_remarks)
    position = {row: i for i, alike in enumerate(columns.values()) for row in alike}
    has_exact = len(columns) == 1 and any(row.exact is not None for row in rows)
    order = {name: {x: i for i, x in enumerate(dict.fromkeys(keys.level(r, name) for r in rows))} for name in down}
    lines = grouped(rows, lambda row: tuple(order[name][keys.level(row, name)] for name in down))
    body = []
    for _, alike in sorted(lines.items(), key=lambda line: line[0][: len(settings.rows)]):
        line = [Entry(keys.text(alike[0], n), x if is_number(x := keys.level(alike[0], n)) else None) for n in down]
        found = {position[row]: _entry(row, marks.get(row, ""), signs[row], settings) for row in alike}
        line += [found.get(i, Entry("")) for i in range(len(columns))]
        body.append([*line, _exact(alike[0])] if has_exact else line)
    header = [words.axis(name, first) for name in down]
    header += [", ".join(keys.text(alike[0], name, True) for name in across) or "value" for alike in columns.values()]
    first_measure, *others = dict.fromkeys(keys.text(alike[0], "measure") for alike in points)
    title = sentence(
        f"{first_measure} and {len(others)} other measures" if len(others) > 2 else "; ".join([first_measure, *others])
    )
    if keys.is_one_where and first.where:
        title += f" ({words.where(first.where)})"
    given = [
        keys.text(first, name, True)
        for name in fixed
        if name not in ("measure", "method") and first.get(name) is not None
    ]
    given += [keys.text(alike[0], "point", True) for alike in points if "point" not in down + across and alike[0].point]
    header = [*header, "exact"] if has_exact else header
    groups = [keys.text(alike[0], across[0], True) for alike in columns.values()] if len(across) > 1 else []
    if "method" in fixed:
        given.append(f"the results are for {words.variant(first.cell.method, dict(keys.level(first, 'method')[1]))}")
    elif "method" not in down + across or (keys.is_one_method and keys.level(first, "method")[1]):
        given.append(f"the results are for {listing(dict.fromkeys(words.of('method', r.cell.method) for r in rows))}")
    notes = _notes(settings, rows, marks, given, words) + footnotes
    return Table(settings.title or title, header, len(down), body, notes, groups, down)


def _places(settings: Settings, rows: list[Row]) -> tuple[list[str], list[str]]:
    """The names that go down and across. Methods go across while they fit, with their options or else without."""
    options = list(dict.fromkeys(name for row in rows for name in row.cell.options))
    across, others = list(settings.columns), ["measure", *rows[0].cell.levels, "point", "element"]
    if not across and "method" not in settings.rows:
        if len({row.cell.method for row in rows}) <= MAX_COLUMNS:
            across = ["method"]
        if len({row.cell.variant for row in rows}) > (2 if rows[0].sources else 1) * MAX_COLUMNS:
            others += ["method", *options]
    names = dict.fromkeys([*settings.rows, *others, "method"])
    return [name for name in names if name not in across], across


def _notes(settings: Settings, rows: list[Row], marks: dict[Row, str], given: list[str], words: Words) -> list[str]:
    notes = ["Monte Carlo standard errors are in parentheses."]
    if not settings.mcse:
        errors = grouped((row for row in rows if math.isfinite(row.estimate.mcse)), words.quantity)
        largest = [f"{max(row.estimate.mcse for row in alike):.2g} for {name}" for name, alike in errors.items()]
        notes = [f"The largest Monte Carlo standard error is {listing(largest)}."]
    notes += throughout(given)
    notes += bases(rows, words)
    if any(row.estimate.is_share and row.estimate.value in (0, 1) for row in rows):
        notes.append("A share of 0 or 1 still has an error, because a rare exception may not have turned up.")
    if any(row in marks for row in rows):
        notes.append("Bold marks a method that is clearly the best. Underlining marks those that tie for best.")
        if benchmarks := dict.fromkeys(words.variant(r.cell.method, r.cell.options) for r in rows if r.is_benchmark):
            notes.append(f"Not ranked: {listing(benchmarks)}.")
    return notes + [f"† {sentence(text)}." for text in dict.fromkeys(row.estimate.caution for row in rows) if text]


def _footnotes(rows: list[Row], most: int) -> tuple[dict[Row, str], list[str]]:
    """The signs for each row's remarks, and the notes that explain them."""
    for is_rough in (False, True):
        by_row = {row: remarks(row, is_rough) for row in rows}
        distinct = dict.fromkeys(remark for found in by_row.values() for remark in found)
        if len(distinct) <= most:
            break
    signs = {remark: SIGNS[i % len(SIGNS)] * (1 + i // len(SIGNS)) for i, remark in enumerate(distinct)}
    notes = [f"{sign} {sentence(remark)}." for remark, sign in signs.items()]
    if is_rough:
        notes += [*caveats(rows)[: any(row.estimate.failed for row in rows)], "summary.csv has each row's counts."]
    return {row: "".join(map(signs.__getitem__, found)) for row, found in by_row.items()}, notes


def _exact(row: Row) -> Entry:
    return Entry("") if row.exact is None else Entry(with_error(row.exact, row.estimate.mcse)[0], row.exact)


def _entry(row: Row, mark: str, signs: str, settings: Settings) -> Entry:
    estimate = row.estimate
    shown, error = with_error(estimate.value, estimate.mcse, settings.digits)
    if error and settings.mcse:
        shown += f" ({error})"
    if estimate.caution:
        shown += "†"
    return Entry(shown + signs, estimate.value, mark, estimate.mcse)
