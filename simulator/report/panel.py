"""What every kind of plot shares: one panel's rows, the look of each series, and reference lines."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes

from simulator.measure.rows import Row
from simulator.measure.summary import Summariser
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
_NULLS = {"bias": 0, "relative_bias": 0, "model_se_error": 0, "relative_precision": 0, "difference": 0, "ratio": 1}


def literal(words: str, width: int = 200) -> str:
    """Text that matplotlib shows as typed, wrapped to a width in Latin letters."""
    width = width if max(words, default=" ") < "\u3000" else max(4, int(width * 0.55))
    return " " * words.startswith("_") + textwrap.fill(words, width).replace("$", r"\$")


@dataclass
class Look:
    number: int
    colour: Any
    label: str

    @property
    def points(self) -> dict[str, Any]:
        """Every other marker is hollow and larger, so that series which coincide can both be seen."""
        hollow = {"markerfacecolor": "none", "markersize": 7} if self.number % 2 else {}
        return {"color": self.colour, "marker": MARKERS[self.number % len(MARKERS)], "label": self.label} | hollow

    @property
    def dashes(self) -> Any:
        return DASHES[self.number % len(DASHES)]

    @property
    def hatch(self) -> str:
        return HATCHES[self.number % len(HATCHES)]


class Canvas:
    """What the figures of one report share. A method keeps the look that it first got."""

    def __init__(self, words: Words, summariser: Summariser, marks: dict[Row, str]) -> None:
        self.words, self.summariser, self.marks = words, summariser, marks
        self._numbers: dict[str, dict[Any, int]] = {}

    def number(self, name: str, level: Any) -> int:
        numbers = self._numbers.setdefault(name, {})
        return numbers.setdefault(level, len(numbers))


class Sheet:
    """One figure's layout, with its labels, and the notes that its panels leave for the caption."""

    def __init__(self, canvas: Canvas, layout: Layout) -> None:
        self.canvas, self.layout, self.words = canvas, layout, canvas.words
        self.notes: dict[str, None] = {}
        self.shared: dict[str, Any] = {}
        self._levels = {name: layout.levels(name) for name in {"method", *layout.roles.values()}}
        self._one_method = len({row.cell.method for row in layout.rows}) == 1

    def levels(self, role: str) -> list[Any]:
        return self._levels[self.layout.roles[role]]

    def tick(self, name: str, level: Any) -> str:
        if name == "method":
            return self.words.variant(level[0], self._telling(*level), self._one_method)
        if isinstance(level, tuple):
            return self.label(name, next(row for row in self.layout.rows if row.get(name) == level))
        return self.words.of(name, level)

    def _telling(self, method: str, options: Any) -> dict[str, Any]:
        """The options that tell this method's series apart. The caption gives the rest."""
        own = [dict(other) for name, other in self._levels["method"] if name == method]
        telling = {name: label for name, label in options if any(other.get(name) != label for other in own)}
        if constant := {name: label for name, label in options if name not in telling}:
            self.notes[sentence(self.words.variant(method, constant)) + "."] = None
        return telling

    def label(self, name: str, row: Row) -> str:
        level = self.layout.get(row, name)
        return self.tick(name, level) if name == "method" else self.words.level(name, level, row)

    def look(self, row: Row) -> Look:
        name = self.layout.roles.get("colour", "method")
        level, levels = self.layout.get(row, name), self._levels[name]
        label = literal(self.label(name, row), 40) if "colour" in self.layout.roles else ""
        if len(levels) > 2 and all(map(is_number, levels)):
            index = levels.index(level)
            return Look(index, matplotlib.colormaps["viridis"](0.85 * index / (len(levels) - 1)), label)
        for other in levels:
            self.canvas.number(name, other)
        number = self.canvas.number(name, level)
        return Look(number, (COLOURS if name == "method" else OTHER_COLOURS)[number % len(COLOURS)], label)

    def series(self, rows: list[Row]) -> Iterator[tuple[Look, float, list[Row]]]:
        """Each colour's look, its place from -0.5 to 0.5 among side-by-side series, and its rows."""
        name = self.layout.roles.get("colour")
        levels = self.levels("colour") if name else [None]
        found = grouped(rows, lambda row: self.layout.get(row, name))
        for index, level in enumerate(levels):
            if level in found:
                yield self.look(found[level][0]), (index + 0.5) / len(levels) - 0.5, found[level]

    def categories(self, ax: Axes, role: str) -> dict[Any, int]:
        """Put a column's levels on an axis at 0, 1, ..., and label as many as fit."""
        name, levels = self.layout.roles[role], self.levels(role)
        room = 70 // self.shared["columns"] if role == "x" else 24
        ticks = [self.tick(name, level) for level in levels]
        longest = max(map(len, ticks))
        tilt = role == "x" and not all(map(is_number, levels)) and longest * len(levels) > 1.6 * room
        step = math.ceil(
            len(levels) / (25 if role == "y" else room / 3 if tilt else max(3, room / (min(longest, 6) + 1)))
        )
        wrap = 24 if role == "y" or tilt else max(6, room * step // len(levels))
        axis = ax.xaxis if role == "x" else ax.yaxis
        axis.set_ticks(range(0, len(levels), step), [literal(tick, wrap) for tick in ticks[::step]])
        for tick in axis.get_ticklabels() if tilt else ():
            tick.set(rotation=35, ha="right", rotation_mode="anchor")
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
        if not found.keys() - {"exact"} and not self.layout.kind.startswith(("hist", "ecdf")):
            nominal = row.kind in ("coverage", "bias_eliminated_coverage", "rejection")
            found["nominal" if nominal else "_null"] = row.point if nominal else _NULLS.get(row.kind)
        return {label: value for label, value in found.items() if is_number(value) and math.isfinite(value)}

    def mark_unplottable(self, ax: Axes, at: list[float], values: list[float], look: Look, across: bool = False) -> Any:
        """Mark infinite and missing values on the panel's edge, and return the values with NaN in their place."""
        log = ("x" if across else "y") in self.layout.settings.log
        shown = [value if math.isfinite(value) and (value > 0 or not log) else math.nan for value in values]
        for place, value, kept in zip(at, values, shown, strict=True):
            if math.isnan(kept):
                sign = "missing" if math.isnan(value) else "∞" if value > 0 else "≤ 0" if math.isfinite(value) else "−∞"
                point = (place, 0.96 if value > 0 else 0.04)
                transform = ax.get_yaxis_transform() if across else ax.get_xaxis_transform()
                x, y = point[::-1] if across else point
                ax.text(
                    x,
                    y,
                    "×" if sign == "missing" else sign,
                    transform=transform,
                    color=look.colour,
                    ha="center",
                    va="center",
                )
                ax.update_datalim([(place, place)], updatex=not across, updatey=across)
                self.notes["Values that cannot be drawn are marked at the edge; × is a missing value."] = None
        return shown
