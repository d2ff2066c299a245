"""The kinds of figure that show rows of the summary.

To add one, write a function here under `@figure_kind(...)`. It draws one panel and returns the labels of its axes;
facets, legends and captions are done for it. `FigureKind` in layout.py explains the arguments. Configs are checked
against these kinds before a run, so matplotlib is imported only inside the functions.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import CenteredNorm, Normalize, to_rgba
lazy from matplotlib.ticker import MaxNLocator

from simulator.errors import listing
from simulator.measure import ranking
from simulator.measure.crossing import points_of
from simulator.measure.rows import Row
from simulator.report.layout import MAX_PANELS, MEASURE_SETTINGS, Layout, figure_kind
from simulator.report.panel import COLOURS, REFERENCE, Look, Panels, inches_of_text, literal, make_logarithmic
from simulator.report.words import number
from simulator.values import grouped, is_number

Labels = tuple[str, str]
INTERVALS = "Error bars are 95% Monte Carlo intervals; some may be too short to see."


def quantity_of(panels: Panels, rows: list[Row]) -> str:
    """What some rows measure."""
    names = dict.fromkeys(panels.words.quantity(row) for row in rows)
    return next(iter(names)) if len(names) == 1 else "value"


def draw_estimates(
    panels: Panels,
    ax: Axes,
    at: list[float],
    rows: list[Row],
    look: Look,
    across: bool = False,
    colour: Any = None,
    has_intervals: bool = True,
) -> np.ndarray:
    """Draw the rows' intervals, and return their values."""
    values = np.array(panels.mark_unplottable(ax, at, [row.estimate.value for row in rows], look, across))
    if not (has_intervals and panels.layout.settings.intervals):
        _note_largest_error(panels)
        return values
    low, high = np.array([row.estimate.interval() for row in rows]).T
    known = np.isfinite(values + low + high)
    colour = colour or look.colour
    (ax.hlines if across else ax.vlines)(np.array(at)[known], low[known], high[known], colour, linewidth=1.1, zorder=3)
    panels.notes[INTERVALS] = None
    return values


def _note_largest_error(panels: Panels) -> None:
    largest = max((row.estimate.mcse for row in panels.layout.rows if row.estimate.mcse > 0), default=0)
    panels.notes[f"The largest MCSE is {largest:.2g}."] = None


def draw_references(
    panels: Panels, ax: Axes, at: list[float], rows: list[Row], joined: bool, across: bool = False
) -> None:
    """Draw the lines or marks that the rows are compared with."""
    found = [panels.references(row) for row in rows]
    for label in dict.fromkeys(label for references in found for label in references):
        values = np.array([references.get(label, math.nan) for references in found], float)
        style: Any = REFERENCE | {"label": label if label.startswith("_") else literal(label)}
        if label != "exact" and (values == values[0]).all():
            (ax.axvline if across else ax.axhline)(values[0], **style | {"linestyle": ":"})
        elif joined and np.isfinite(values).sum() > 1:
            ax.plot(at, values, **style | ({"linestyle": "-", "zorder": 2.8} if label == "exact" else {}))
        else:
            ticks = {"linestyle": "", "marker": "|" if across else "_", "markersize": 11, "zorder": 4}
            ax.plot(*((values, at) if across else (at, values)), **style | ticks)


@figure_kind(axes=("x",), can_scatter=True, settings=(*MEASURE_SETTINGS, "dash"))
def line(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """A measure along a factor, joined by lines."""
    return _along(panels, ax, rows, may_join=True)


@figure_kind(axes=("x",), can_scatter=True, settings=(*MEASURE_SETTINGS, "dash"))
def point(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """A measure at each level of a factor, with the series side by side."""
    return _along(panels, ax, rows, may_join=False)


def _along(panels: Panels, ax: Axes, rows: list[Row], may_join: bool) -> Labels:
    """Draw each series along x, with its intervals and references. Where the layout pools factors, as a scatter."""
    layout, name = panels.layout, panels.layout.roles["x"]
    levels = [level for level in panels.levels("x") if level is not None]
    joined = may_join and len(levels) > 1 and not layout.pooled
    is_log = "x" in layout.settings.log
    numeric = (joined or is_log or bool(layout.settings.xlim) or bool(layout.pooled)) and all(
        is_number(level) and math.isfinite(level) for level in levels
    )
    numeric = numeric and (not is_log or min(levels) > 0)
    if is_log and not numeric:
        panels.notes["The levels along x are not all positive numbers, so that axis is not logarithmic."] = None
    place = {level: level for level in levels} if numeric else panels.categories(ax, "x")
    for look, shift, series in panels.series(rows):
        for row in (row for row in series if layout.get(row, name) not in place):  # a method without this option
            ax.axhline(row.estimate.value, color=look.colour, linestyle=look.dashes, label=look.label)
        series = sorted(
            (row for row in series if layout.get(row, name) in place), key=lambda r: place[layout.get(r, name)]
        )
        if series:
            at = [place[layout.get(row, name)] + (0 if joined or numeric else 0.6 * shift) for row in series]
            style: Any = look.points | {"linestyle": "", "gid": "values"}
            if joined and not _follows_theory(panels, series):
                style |= {"linestyle": look.dashes, "markevery": 1 + len(at) // 40}
            if layout.pooled:
                style |= {"markersize": 3.5}
            ax.plot(at, draw_estimates(panels, ax, at, series, look), **style)
            draw_references(panels, ax, at, series, joined)
    if numeric:
        _number_axis(panels, ax, levels)
    if layout.pooled:
        panels.notes[
            f"Each point is a condition. They also differ in {listing(map(panels.words, layout.pooled), 8)}."
        ] = None
    return panels.words.axis(name, rows[0]), quantity_of(panels, rows)


def _follows_theory(panels: Panels, rows: list[Row]) -> bool:
    """Whether a lone series is drawn against a curve of its own, which a line between its points would hide."""
    layout = panels.layout
    if "colour" in layout.roles or not any(isinstance(name, str) for name in layout.settings.reference):
        return False
    return all(panels.references(row).keys() - {"nominal", "_null"} for row in rows)


def _number_axis(panels: Panels, ax: Axes, levels: list[float]) -> None:
    if is_log := "x" in panels.layout.settings.log:
        make_logarithmic(ax, "x")
    if len(levels) <= 24 // panels.across and _spread_out(levels, is_log):
        ax.set_xticks(levels, [literal(panels.tick(panels.layout.roles["x"], level)) for level in levels])
        ax.set_xticks([], minor=True)
    elif not is_log and all(isinstance(level, int) for level in levels):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


@figure_kind(
    measure="crossing", has_colours=False, has_own_x=True, settings=("free", "intervals"), default_panels=MAX_PANELS
)
def curve(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """The levels that a crossing was found from, with its target and its interval."""
    [row] = rows
    points, look, found = points_of(row), panels.look(row), row.estimate
    at = [tried.x for tried in points]
    values = draw_estimates(panels, ax, at, [tried.row for tried in points], look)
    ax.plot(at, values, color=look.colour, marker="o", markersize=3.5, linewidth=0.8, gid="values")
    ax.axhline(row.settings.value[0], **REFERENCE)
    ax.axvline(found.value, color=COLOURS[1], linewidth=0.8)
    if math.isfinite(found.mcse):
        ax.axvspan(*np.clip(found.interval(), at[0], at[-1]), color=COLOURS[1], alpha=0.25, linewidth=0)
    corner = 0.06 if values[-1] > values[0] else 0.88
    ax.text(0.97, corner, number(found.value, found.mcse), transform=ax.transAxes, ha="right", color=COLOURS[1])
    if 0 < 8 * at[0] < at[-1]:
        make_logarithmic(ax, "x")
    panels.notes["Points are the levels that were tried. The band is the 95% interval of the crossing."] = None
    return panels.words(row.settings.factor), panels.words.quantity(row.sources[0])


def _spread_out(levels: list[float], log: bool) -> bool:
    gaps = np.diff(np.sort(np.log(levels) if log else levels))
    return len(gaps) == 0 or gaps.min() > 0.07 * gaps.sum()


@figure_kind(
    axes=("x",),
    log_axes="y",
    first_axis=lambda row: "point" if row.kind.counts_values else None,
    settings=(*MEASURE_SETTINGS, "mark"),
)
def bar(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """A measure as bars. Those of a frequency have its values along x."""
    name, place = panels.layout.roles["x"], panels.categories(ax, "x")
    width = 0.8 / (len(panels.levels("colour")) if "colour" in panels.layout.roles else 1)
    for look, shift, series in panels.series(rows):
        at = [place[panels.layout.get(row, name)] + 0.8 * shift for row in series]
        values = draw_estimates(panels, ax, at, series, look, colour="#222222")
        ax.bar(
            at, values, width, color=look.colour, hatch=look.hatch, edgecolor="white", linewidth=0.4, label=look.label
        )
        draw_references(panels, ax, at, series, joined=False)
    if (mark := panels.layout.settings.mark) is not None:
        _mark_level(panels, ax, mark, rows[0], place)
    share = rows[0].kind.counts_values and not rows[0].settings.name
    return panels.words.axis(name, rows[0]), "share of replicates" if share else quantity_of(panels, rows)


def _mark_level(panels: Panels, ax: Axes, mark: float | str, row: Row, place: dict[Any, int]) -> None:
    level: Any = mark
    label = "_mark"
    if isinstance(mark, str):
        name = mark.removeprefix("exact.")
        level, label = row.cell.value(name) if name == mark else row.cell.exact.get(name), literal(panels.words(name))
    if is_number(level) and level in place:
        ax.axvspan(place[level] - 0.5, place[level] + 0.5, color="0.88", linewidth=0, zorder=0, label=label)
    else:
        panels.notes[f"No level is marked where {mark} is not on the axis."] = None


@figure_kind(
    axes=("y",),
    has_colours=False,
    value_axis="x",
    log_axes="x",
    first_axis=lambda row: "method",
    height=lambda layout: 0.5 + 0.32 * min(25, len(layout.levels(layout.roles["y"]))),
)
def lollipop(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """A measure for each method, with a stem from its reference."""
    name, place = panels.layout.roles["y"], panels.categories(ax, "y")
    ax.set_ylim(len(place) - 0.5, -0.5)
    if not panels.layout.settings.log:
        ax.locator_params("x", nbins=max(3, 7 // panels.across))
    at = [float(place[panels.layout.get(row, name)]) for row in rows]
    for y, row in zip(at, rows, strict=True):
        look, stems = panels.look(row), [v for label, v in panels.references(row).items() if label != "exact"]
        [value] = draw_estimates(panels, ax, [y], [row], look, across=True)
        if stems:
            ax.hlines(y, stems[0], value, look.colour, linewidth=5, alpha=0.2)
        ax.plot([value], [y], linestyle="", gid="values", **look.points)
    draw_references(panels, ax, at, rows, joined=False, across=True)
    return quantity_of(panels, rows), "" if name == "method" else panels.words.axis(name, rows[0])


def _grid(panels: Panels, ax: Axes) -> tuple[Callable[[Row], tuple[int, int]], tuple[int, int], Labels]:
    layout, across, up = panels.layout, panels.categories(ax, "x"), panels.categories(ax, "y")
    x, y = layout.roles["x"], layout.roles["y"]
    labels = "" if x == "method" else panels.words.axis(x, layout.rows[0]), panels.words.axis(y, layout.rows[0])
    return lambda row: (up[layout.get(row, y)], across[layout.get(row, x)]), (len(up), len(across)), labels


def _grid_height(layout: Layout) -> float:
    return max(2.0, 0.24 * min(40, len(layout.levels(layout.roles["y"]))))


@figure_kind(axes=("x", "y"), has_colours=False, settings=("free",), value_axis="x", log_axes="", height=_grid_height)
def heatmap(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """A measure over two factors."""
    position, shape, labels = _grid(panels, ax)
    like = [row for row in panels.layout.rows if (row.measure, row.outcome) == (rows[0].measure, rows[0].outcome)]
    like = rows if panels.layout.is_free else like
    finite = [row.estimate.value for row in like if math.isfinite(row.estimate.value)] or [0]
    centre = next(iter(panels.references(rows[0]).values()), None)
    low, high, colours = min(finite), max(finite), colormaps["viridis"]
    scale, values = Normalize(low, high), np.full(shape, np.nan)
    if centre is not None:
        low, high, colours = min(low, centre), max(high, centre), colormaps["RdBu"]
        scale = CenteredNorm(centre, max(high - centre, centre - low) or 1)
        panels.notes[f"The palest colour stands for {centre:g}."] = None
    roomy = shape[1] * panels.across <= 1.5 * inches_of_text(ax.figure)[0] - 2 and shape[0] <= 25
    decimals = max(0, 2 - math.floor(math.log10(max(abs(low), abs(high)) or 1)))
    for row in rows:
        value, (y, x) = row.estimate.value, position(row)
        values[y, x] = value if math.isfinite(value) else math.nan
        if roomy or not math.isfinite(value):
            shown = f"{value:z.{decimals}f}".replace("nan", "×").replace("inf", "∞").replace("-", "−")
            shade = colours(scale(value))[:3] if not panels.is_grey else [scale(value)] * 3
            ink = "white" if math.isfinite(value) and np.dot(shade, [0.3, 0.59, 0.11]) < 0.5 else "black"
            ax.text(x, y, shown, ha="center", va="center", fontsize=0.75 * panels.font_size, color=ink)
    image = ax.imshow(values, cmap=colours, norm=scale, origin="lower", aspect="auto", interpolation="nearest")
    if rows[0].kind.name == "importance" and panels.layout.roles["y"] == "element":
        ax.set_ylim(shape[0] - 0.5, -0.5)
    if len(like) < len(panels.layout.rows):
        ax.figure.colorbar(image, ax=ax)
    else:
        panels.colourbar = (image, quantity_of(panels, rows), (low, high))
    _note_largest_error(panels)
    return labels


def _without_a_goal(rows: list[Row]) -> str | None:
    if any(ranking.goal(row) is None for row in rows):
        return "say which value wins: give the measure `best: lowest` or `highest`."
    return None


@figure_kind(axes=("x", "y"), colours_methods=True, settings=(), value_axis="x", log_axes="", objection=_without_a_goal)
def winner(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """The best method over two factors."""
    position, shape, labels = _grid(panels, ax)
    colours, wins, draws = np.zeros((*shape, 4)), [], []
    for (y, x), rivals in grouped(rows, position).items():
        if not (finite := [row for row in rivals if math.isfinite(row.estimate.value) and not row.is_benchmark]):
            ax.text(x, y, "×", ha="center", va="center")
            continue
        best, *tied = ranking.leaders(finite)
        if tied and ranking.is_exact_tie(best, tied[0]):
            draws.append((x, y))
        else:
            colours[y, x] = to_rgba(panels.look(best).colour, 0.1 if tied else 0.35)
            wins.append((best, x, y, bool(tied)))
    ax.imshow(colours, origin="lower", aspect="auto", interpolation="nearest")
    size = min(9, 240 / max(shape[0], shape[1] * panels.across))
    for (_, tied), alike in grouped(wins, lambda win: (panels.layout.get(win[0], "method"), win[3])).items():
        look = panels.look(alike[0][0])
        style: Any = look.points | {"markersize": size, "markerfacecolor": "none" if tied else look.colour}
        ax.plot(
            [win[1] for win in alike],
            [win[2] for win in alike],
            linestyle="",
            gid="tied" if tied else "values",
            **style,
        )
    key: Any = {"linestyle": "", "color": "#555555", "markersize": size, "gid": "reference"}
    if draws:
        ax.plot(*zip(*draws, strict=True), marker="$=$", markeredgewidth=0, label="exact tie", **key)
    if any(is_tied for *_, is_tied in wins):
        ax.plot([], [], marker="h", markerfacecolor="none", label="hollow: too close to call", **key)
    panels.notes[f"Each cell shows the method with the best {quantity_of(panels, rows)}."] = None
    panels.notes["A hollow marker means that another method cannot be told from it."] = None
    return labels
