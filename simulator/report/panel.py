"""What every kind of plot shares: one panel's rows, the look of each series, and reference lines."""

import math
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

lazy from matplotlib import colormaps, rcParams
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from simulator.measure.reader import Reader
from simulator.measure.rows import Row
from simulator.report.layout import Layout
from simulator.report.words import Words, sentence
from simulator.values import grouped, is_number

# Okabe and Ito's colours; markers, dashes and hatches carry the same distinction in greyscale.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
# Paul Tol's muted colours, for series that are not methods.
OTHER_COLOURS = ("#332288", "#CC6677", "#44AA99", "#999933", "#882255", "#88CCEE", "#AA4499", "#117733")
MARKERS = "os^DvPX<>p*"
DASHES = ("-", (0, (5, 1.5)), (0, (4, 1, 1, 1)), (0, (1.5, 1)), (0, (7, 1, 1, 1, 1, 1)))
HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----", "||||")
REFERENCE: dict[str, Any] = {
    "color": "#222222",
    "linewidth": 0.9,
    "linestyle": (0, (3, 2)),
    "zorder": 2.5,
    "gid": "reference",
}


def literal(words: str, width: int = 200) -> str:
    """Text that matplotlib shows as typed, wrapped to a width in Latin letters."""
    if max(words, default=" ") >= "\u3000":
        width = max(4, int(width * 0.55))
    wrapped = textwrap.fill(words, width).replace("$", r"\$")
    return f" {wrapped}" if words.startswith("_") else wrapped  # a legend leaves out a label that starts with _


def inches_of_text(figure: Any) -> Any:
    """A figure's width and height, as the inches that would hold as much text of 10 points."""
    return figure.get_size_inches() * (10 / rcParams["font.size"])


def make_logarithmic(ax: Axes, name: str) -> None:
    """Give an axis a logarithmic scale, with plain numbers."""
    ax.set(**{f"{name}scale": "log"})
    axis = getattr(ax, f"{name}axis")
    low, high = axis.get_view_interval()
    if high < 10 * low:
        axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7)))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


@dataclass
class Look:
    """How one series is drawn."""

    number: int
    colour: Any
    label: str
    dash: int | None = None  # the number of its level of `dash`

    @property
    def points(self) -> dict[str, Any]:
        """The style of its markers. Every other one is hollow and larger, so that two which coincide both show."""
        is_hollow = (self.number if self.dash is None else self.dash) % 2
        hollow = {"markerfacecolor": "none", "markersize": 7} if is_hollow else {}
        return {"color": self.colour, "marker": MARKERS[self.number % len(MARKERS)], "label": self.label} | hollow

    @property
    def dashes(self) -> Any:
        """The style of its line."""
        return DASHES[(self.number if self.dash is None else self.dash) % len(DASHES)]

    @property
    def hatch(self) -> str:
        """The pattern of its bars."""
        return HATCHES[self.number % len(HATCHES)]


class Palette:
    """Numbers the series of one report, so that a method has the same look in all its figures."""

    def __init__(self, layouts: Iterable[Any]) -> None:
        self.numbers: dict[str, dict[Any, int]] = {}  # by column and level
        for layout in layouts:
            if isinstance(layout, Layout) and layout.rows:
                numbers = self.numbers.setdefault(self.key(layout), {})
                for level in layout.levels(layout.roles.get("colour", "method")):
                    numbers.setdefault(level, len(numbers))

    @staticmethod
    def key(layout: Layout) -> str:
        """The column that a layout colours. Methods that are told apart by only some options are numbered afresh."""
        name = layout.roles.get("colour", "method")
        is_one_option = name == "method" and layout.settings.colour not in (None, name)
        return (
            f"{name} {layout.settings.colour} {layout.settings.dash}" if is_one_option or layout.settings.dash else name
        )


class Panels:
    """What the panels of one figure share: its layout and labels, and what they leave for its caption."""

    def __init__(
        self, layout: Layout, words: Words, palette: Palette, reader: Reader, across: int, is_grey: bool
    ) -> None:
        self.is_grey, self.font_size = is_grey, rcParams["font.size"]
        self.layout, self.words, self.palette, self.reader, self.across = layout, words, palette, reader, across
        self.notes: dict[str, None] = {}
        self.colourbar: tuple[Any, str, tuple[float, float]] | None = None  # an image, its label, and its range
        self._levels = {name: layout.levels(name) for name in {"method", *layout.roles.values()}}
        self._one_method = len({row.cell.method for row in layout.rows}) == 1

    def levels(self, role: str) -> list[Any]:
        """The levels of the column that has a role."""
        return self._levels[self.layout.roles[role]]

    def tick(self, name: str, level: Any) -> str:
        """A level as an axis shows it."""
        if name == "method":
            return self.words.variant(level[0], self._telling(*level), self._one_method)
        if isinstance(level, tuple):
            return self.label(name, next(row for row in self.layout.rows if row.get(name) == level))
        return self.words.of(name, level)

    def _telling(self, method: str, options: Any) -> dict[str, Any]:
        """The options that tell this method's series apart. The caption gives the rest."""
        siblings = [dict(other) for name, other in self._levels["method"] if name == method]
        telling = {name: label for name, label in options if any(other.get(name) != label for other in siblings)}
        if constant := {name: label for name, label in options if name not in telling}:
            self.notes[sentence(self.words.variant(method, constant)) + "."] = None
        return telling

    def label(self, name: str, row: Row) -> str:
        """A row's level as a legend or a panel's title shows it."""
        level = self.layout.get(row, name)
        return self.tick(name, level) if name == "method" else self.words.level(name, level, row)

    def look(self, row: Row) -> Look:
        """The look of a row's series."""
        name = self.layout.roles.get("colour", "method")
        level, levels = self.layout.get(row, name), self._levels[name]
        label = literal(self.label(name, row), 40) if "colour" in self.layout.roles else ""
        if len(levels) > 2 and all(map(is_number, levels)):
            index = levels.index(level)
            return Look(index, colormaps["viridis"](0.85 * index / (len(levels) - 1)), label)
        number = self.palette.numbers[Palette.key(self.layout)][level]
        return Look(number, (COLOURS if name == "method" else OTHER_COLOURS)[number % len(COLOURS)], label)

    def series(self, rows: list[Row]) -> Iterator[tuple[Look, float, list[Row]]]:
        """Each colour's look, its place from -0.5 to 0.5 among side-by-side series, and its rows."""
        colour, dash = self.layout.roles.get("colour"), self.layout.roles.get("dash")
        levels = list(product(self.levels("colour") if colour else [None], self.levels("dash") if dash else [None]))
        found = grouped(rows, lambda row: (self.layout.get(row, colour), self.layout.get(row, dash)))
        for index, level in enumerate(levels):
            if level in found:
                look = self.look(found[level][0])
                look.dash = self.levels("dash").index(level[1]) if dash else None
                yield look, (index + 0.5) / len(levels) - 0.5, found[level]

    def dash_key(self, ax: Axes) -> None:
        """Put the levels of `dash` into the legend."""
        name = self.layout.roles["dash"]
        for number, level in enumerate(self.levels("dash")):
            row = next(row for row in self.layout.rows if self.layout.get(row, name) == level)
            look = Look(0, "#555555", literal(self.label(name, row), 40), number)
            style = look.points | {"marker": ""} if self.layout.kind.loops_factors else look.points
            ax.plot([], [], linestyle="" if self.layout.kind.name == "point" else look.dashes, **style)

    def categories(self, ax: Axes, role: str) -> dict[Any, int]:
        """Put a column's levels on an axis at 0, 1, ..., and label as many as fit."""
        name, levels = self.layout.roles[role], self.levels(role)
        room = max(4, int(min(70, 11 * inches_of_text(ax.figure)[0])) // self.across) if role == "x" else 24
        ticks, step = [self.tick(name, level) for level in levels], math.ceil(len(levels) / 40)
        longest_word = max(len(word) for tick in ticks for word in tick.split(" "))
        is_upright = role == "y" or longest_word * len(levels) > room  # `fitting.py` turns those that touch
        wrap = min(36, int(4.5 * inches_of_text(ax.figure)[0])) if is_upright else room * step // len(levels) - 1
        axis = ax.xaxis if role == "x" else ax.yaxis
        axis.set_ticks(range(0, len(levels), step), [literal(tick, max(wrap, 8)) for tick in ticks[::step]])
        axis.grid(False)
        ax.set(**{f"{role}lim": (-0.5, len(levels) - 0.5)})
        return {level: index for index, level in enumerate(levels)}

    def references(self, row: Row) -> dict[str, float]:
        """The values that a row is drawn against, by their label in the legend."""
        found: dict[str, Any] = {}
        for reference in self.layout.settings.reference:
            if reference == "exact":
                found["exact"] = row.exact
            elif isinstance(reference, str):
                value = row.get(reference) if reference == "point" else row.cell.value(reference)
                found[f"equal to {self.words.axis(reference, row)}"] = value
            else:
                found[f"_{reference}"] = reference
        if not found.keys() - {"exact"} and not self.layout.kind.draws_outcomes:
            found |= {"nominal": row.point} if row.kind.null == "point" else {"_null": row.kind.null}
        return {label: value for label, value in found.items() if is_number(value) and math.isfinite(value)}

    def mark_unplottable(self, ax: Axes, at: list[float], values: list[float], look: Look, across: bool = False) -> Any:
        """Mark infinite and missing values on the panel's edge, and return the values with NaN in their place."""
        log = ("x" if across else "y") in self.layout.settings.log
        shown = [value if math.isfinite(value) and (value > 0 or not log) else math.nan for value in values]
        for place, value, kept in zip(at, values, shown, strict=True):
            if math.isnan(kept):
                sign = "×" if math.isnan(value) else {math.inf: "∞", -math.inf: "−∞"}.get(value, "≤ 0")
                point = (place, 0.96 if value > 0 else 0.04)
                transform = ax.get_yaxis_transform() if across else ax.get_xaxis_transform()
                x, y = point[::-1] if across else point
                ax.text(
                    x,
                    y,
                    sign,
                    transform=transform,
                    color=look.colour,
                    ha="center",
                    va="center",
                )
                ax.update_datalim([(place, place)], updatex=not across, updatey=across)
                self.notes["Values that cannot be drawn are marked at the edge; × is a missing value."] = None
        return shown
