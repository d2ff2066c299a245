"""The one table that the terminal shows: a grid of the leading results, cut down until it fits a screen."""

import textwrap
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len, chop_cells, set_cell_size

from simulator.config.model import Config
from simulator.config.model import Table as Settings
from simulator.measure.rows import Row, narrow, select
from simulator.report.tables import Table, by_shape, quantity, table
from simulator.report.words import Words
from simulator.values import grouped, is_number

WIDTH = 100
HEIGHT, HEIGHT_WITH_CLAIMS = 22, 18  # with its title and notes
MAX_ACROSS, MAX_LABEL, MAX_REMARKS = 8, 34, 2


def overview(config: Config, rows: list[Row]) -> list[str]:
    """The lines of the config's first table, or else of one for its first finding or its first measures."""
    settings, chosen, at = _leading(config, rows)
    if not chosen:
        return []
    words, height = Words(config.labels), HEIGHT_WITH_CLAIMS if config.claims else HEIGHT
    grid = _Grid(settings, chosen, at)
    grid.shorten(height)
    while len(grid.combinations(grid.across)) > MAX_ACROSS:
        grid.narrow()
    while True:
        laid_out = table(grid.settings(), grid.rows, {}, words, MAX_REMARKS)
        body, notes = _aligned(laid_out), laid_out.notes + ["summary.csv has more."] * (len(grid.rows) < len(chosen))
        lines = [*wrapped(laid_out.title), *body, *wrapped(" ".join(dict.fromkeys(notes)), most=height // 3)]
        is_wide = max(map(cell_len, body)) > WIDTH
        if is_wide and grid.has_errors:
            grid.has_errors = False
        elif is_wide and len(grid.rows) > 1:
            grid.narrow()
        elif len(lines) > height and len(laid_out.body) > 1:
            grid.shorten(len(laid_out.body) - 1)
        else:
            return lines


def wrapped(words: str, indent: str = "", most: int | None = None) -> list[str]:
    """Text as lines that fit the screen. Those after the first are indented."""
    wrapper = textwrap.TextWrapper(WIDTH, "", indent, break_on_hyphens=False, max_lines=most, placeholder=" …")
    lines = wrapper.wrap(_printable(words))
    return [piece for line in lines for piece in chop_cells(line, WIDTH)]  # some characters take two cells


def _leading(config: Config, rows: list[Row]) -> tuple[Settings, list[Row], dict[str, Any]]:
    """The table's settings, its rows, and the levels to prefer if some must be held fixed."""
    for settings in config.tables:
        if chosen := select(rows, settings):
            return settings, chosen, {}
    for finding in config.findings:
        if chosen := select(rows, finding):
            return Settings(), by_shape(chosen)[0], finding.at
    answers = [row for row in rows if row.sources and row.kind.name != "importance"]
    return Settings(), next(iter(by_shape(answers or rows)), []), {}


class _Grid:
    """Rows with the names that go down and across. It shrinks by whole levels, so that it stays a grid."""

    def __init__(self, settings: Settings, rows: list[Row], at: dict[str, Any]) -> None:
        self.rows, self._at, self._settings, self.has_errors = rows, at, settings, settings.mcse
        cell, placed = rows[0].cell, [*settings.rows, *settings.columns]
        is_one_method = len({row.cell.method for row in rows}) == 1
        self._options = [name for name in cell.options if is_one_method] + placed  # apart from `method`
        factors = [name for name in cell.levels if name not in cell.determined]
        names = ["measure", *factors, "point", "element", *(cell.options if is_one_method else []), "method"]
        self.down, self.across = list(settings.rows), list(settings.columns)
        for name in names:
            shown = self.down + self.across
            if name not in shown and len(self.combinations([*shown, name])) > len(self.combinations(shown)):
                self.down.append(name)
        free = [name for name in self.down if name not in placed and len(self.combinations([name])) <= MAX_ACROSS]
        if free and not self.across and (len(self.down) > 1 or free == ["method"]):
            self.across = [next((name for name in ("method", "measure") if name in free), free[-1])]
            self.down.remove(self.across[0])

    def settings(self) -> Settings:
        """Those of the table as it is now."""
        return self._settings.model_copy(update={"rows": self.down, "columns": self.across, "mcse": self.has_errors})

    def _level(self, row: Row, name: str) -> Any:
        if name == "method":
            return row.cell.method, *(item for item in row.cell.options.items() if item[0] not in self._options)
        return quantity(row) if name == "measure" else row.get(name)

    def combinations(self, names: list[str]) -> list[tuple[Any, ...]]:
        """The levels of some names that occur together."""
        return list(dict.fromkeys(tuple(self._level(row, name) for name in names) for row in self.rows))

    def shorten(self, most: int) -> None:
        """Leave at most so many lines."""
        while len(self.combinations(self.down)) > most:
            self._shrink(self.down, most)

    def narrow(self) -> None:
        """Leave fewer columns. Methods go down before any is left out."""
        if "method" in self.across and len(self.combinations(["method"])) > 1:
            self.across.remove("method")
            self.down.append("method")
        elif (columns := len(self.combinations(self.across))) > 1:
            self._shrink(self.across, min(columns - 1, MAX_ACROSS))
        else:
            self._shrink(self.down, len(self.combinations(self.down)) - 1)

    def _shrink(self, names: list[str], most: int) -> None:
        """Drop the last measure, or hold one name fixed, or keep only `most` levels of the one that still varies."""
        levels = {name: grouped(self.rows, lambda row: self._level(row, name)) for name in names}  # noqa: B023
        varying = [name for name in names if len(levels[name]) > 1]
        name = min(varying, key=lambda name: (name != "measure", name == "method", len(levels[name])))
        found = list(levels[name])
        if name == "measure":
            kept = found[:-1]
        elif len(varying) > 1:
            self.rows = narrow(self.rows, {name: self._at.get(name, found[0])}, self._level)
            return
        elif all(map(is_number, found)) and most > 1:
            kept = [found[i * (len(found) - 1) // (most - 1)] for i in range(most)]
        else:
            kept = found[:most]
        self.rows = [row for row in self.rows if self._level(row, name) in kept]


def _aligned(laid_out: Table) -> list[str]:
    """A table's heading and body. A long heading takes several lines."""
    body = [[_shortened(entry.text) for entry in line] for line in laid_out.body]
    headings = [
        textwrap.wrap(_printable(heading), max(12, *map(cell_len, column)), max_lines=3, placeholder=" …")
        for heading, column in zip(laid_out.header, zip(*body, strict=True), strict=True)
    ]
    lines = [*reversed(list(zip_longest(*map(reversed, headings), fillvalue=""))), *body]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return cell + gap if column < laid_out.keys else gap + cell

    return ["  ".join(map(padded, range(len(widths)), line, strict=False)).rstrip() for line in lines]


def _shortened(label: str) -> str:
    """A label without its middle, if it is long."""
    label = _printable(label)
    if cell_len(label) <= MAX_LABEL:
        return label
    return f"{set_cell_size(label, MAX_LABEL // 2)}…{set_cell_size(label[::-1], MAX_LABEL // 2 - 1)[::-1]}"


def _printable(words: str) -> str:
    return "".join(char if char.isprintable() else " " for char in words)
