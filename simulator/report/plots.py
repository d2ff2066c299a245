"""Plots of summary rows. Each draws one panel and returns the labels of its axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba
from matplotlib.ticker import MaxNLocator

from simulator.measure.rows import Row
from simulator.report.panel import REFERENCE, Look, Sheet, literal
from simulator.values import grouped, is_number

Labels = tuple[str, str]
INTERVALS = "Bars are 95% Monte Carlo intervals; a marker may hide a short one."


def _quantity(sheet: Sheet, rows: list[Row]) -> str:
    names = dict.fromkeys(sheet.words.quantity(row) for row in rows)
    return next(iter(names)) if len(names) == 1 else "value"


def _estimates(
    sheet: Sheet, ax: Axes, at: list[float], rows: list[Row], look: Look, across: bool = False
) -> np.ndarray:
    """Draw the rows' intervals, and return their values."""
    values = np.array(sheet.mark_unplottable(ax, at, [row.estimate.value for row in rows], look, across))
    low, high = np.array([row.estimate.interval() for row in rows]).T
    known = np.isfinite(values + low + high)
    colour = "#222222" if sheet.layout.kind == "bar" else look.colour
    (ax.hlines if across else ax.vlines)(np.array(at)[known], low[known], high[known], colour, linewidth=1.1, zorder=3)
    sheet.notes[INTERVALS] = None
    return values


def _references(sheet: Sheet, ax: Axes, at: list[float], rows: list[Row], joined: bool, across: bool = False) -> None:
    found = [sheet.references(row) for row in rows]
    for label in dict.fromkeys(label for own in found for label in own):
        values = np.array([own.get(label, math.nan) for own in found], float)
        style: Any = REFERENCE | {"label": label if label.startswith("_") else literal(label)}
        if label != "exact" and (values == values[0]).all():
            (ax.axvline if across else ax.axhline)(values[0], **style | {"linestyle": ":"})
        elif joined and np.isfinite(values).sum() > 1:
            ax.plot(at, values, **style | ({"linestyle": "-", "zorder": 2.8} if label == "exact" else {}))
        else:
            ticks = {"linestyle": "", "marker": "|" if across else "_", "markersize": 11, "zorder": 4}
            ax.plot(*((values, at) if across else (at, values)), **style | ticks)


def line(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    layout, name = sheet.layout, sheet.layout.roles["x"]
    levels = [level for level in sheet.levels("x") if level is not None]
    joined = layout.kind == "line" and len(levels) > 1
    numeric = joined and levels and all(is_number(level) and math.isfinite(level) for level in levels)
    numeric = numeric and ("x" not in layout.settings.log or min(levels) > 0)
    place = {level: level for level in levels} if numeric else sheet.categories(ax, "x")
    for look, shift, own in sheet.series(rows):
        for row in (row for row in own if layout.get(row, name) not in place):  # a method without this option
            ax.axhline(row.estimate.value, color=look.colour, linestyle=look.dashes, label=look.label)
        own = sorted((row for row in own if layout.get(row, name) in place), key=lambda r: place[layout.get(r, name)])
        if own:
            at = [place[layout.get(row, name)] + (0 if joined else 0.6 * shift) for row in own]
            values = _estimates(sheet, ax, at, own, look)
            theory = any(isinstance(name, str) for name in layout.settings.reference) and "colour" not in layout.roles
            theory = theory and all(sheet.references(row).keys() - {"nominal", "_null"} for row in own)
            dashes = look.dashes if joined and not theory else ""
            style: Any = look.points | {
                "linestyle": dashes,
                "markevery": 1 + len(at) // 40 * bool(dashes),
                "gid": "values",
            }
            ax.plot(at, values, **style)
            _references(sheet, ax, at, own, joined)
    if numeric and "x" in layout.settings.log:
        ax.set_xscale("log")
    if numeric and len(levels) <= 24 // sheet.shared["columns"] and _spread_out(levels, ax.get_xscale() == "log"):
        ax.set_xticks(levels, [sheet.words(level) for level in levels])
        ax.set_xticks([], minor=True)
    elif numeric and ax.get_xscale() != "log" and all(isinstance(level, int) for level in levels):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return sheet.words.axis(name, rows[0]), _quantity(sheet, rows)


def _spread_out(levels: list[float], log: bool) -> bool:
    gaps = np.diff(np.sort(np.log(levels) if log else levels))
    return len(gaps) == 0 or gaps.min() > 0.07 * gaps.sum()


def bar(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    name, place = sheet.layout.roles["x"], sheet.categories(ax, "x")
    width = 0.8 / (len(sheet.levels("colour")) if "colour" in sheet.layout.roles else 1)
    for look, shift, own in sheet.series(rows):
        at = [place[sheet.layout.get(row, name)] + 0.8 * shift for row in own]
        values = _estimates(sheet, ax, at, own, look)
        ax.bar(
            at, values, width, color=look.colour, hatch=look.hatch, edgecolor="white", linewidth=0.4, label=look.label
        )
        _references(sheet, ax, at, own, joined=False)
    share = rows[0].kind == "frequency" and not rows[0].settings.name
    return sheet.words.axis(name, rows[0]), "share of replicates" if share else _quantity(sheet, rows)


def lollipop(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    name, place = sheet.layout.roles["y"], sheet.categories(ax, "y")
    ax.set_ylim(len(place) - 0.5, -0.5)
    at = [float(place[sheet.layout.get(row, name)]) for row in rows]
    for y, row in zip(at, rows, strict=True):
        look, stems = sheet.look(row), [v for label, v in sheet.references(row).items() if label != "exact"]
        [value] = _estimates(sheet, ax, [y], [row], look, across=True)
        ax.hlines([y] * len(stems[:1]), stems[:1], value, look.colour, linewidth=5, alpha=0.2)
        ax.plot([value], [y], linestyle="", gid="values", **look.points)
    _references(sheet, ax, at, rows, joined=False, across=True)
    return _quantity(sheet, rows), "" if name == "method" else sheet.words.axis(name, rows[0])


def nested_loop(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    """Every condition in turn along x, with the factors' levels as steps underneath."""
    loops = {name: sheet.layout.levels(name) for name in sheet.layout.loops}
    steps = {row: tuple(levels.index(row.get(name)) for name, levels in loops.items()) for row in rows}
    place = {step: index for index, step in enumerate(sorted(set(steps.values())))}
    for look, _, own in sheet.series(rows):
        own = sorted(own, key=steps.__getitem__)
        at = [float(place[steps[row]]) for row in own]
        values = _estimates(sheet, ax, at, own, look)
        every = 1 + len(at) // 40
        ax.plot(at, values, drawstyle="steps-mid", linestyle=look.dashes, markevery=every, gid="values", **look.points)
        _references(sheet, ax, at, own, joined=False)
    ax.set(xticks=[], xlim=(-0.5, len(place) - 0.5))
    for depth, (name, levels) in enumerate(loops.items()):
        strip = ax.inset_axes((0, -0.17 * (depth + 1), 1, 0.07), sharex=ax)
        strip.stairs([step[depth] for step in place], np.arange(len(place) + 1) - 0.5, baseline=None, color="#555555")
        shown = [*levels[:2], "…", levels[-1]] if len(levels) > 8 else levels
        title = f"{sheet.words(name)}: {', '.join(map(sheet.words, shown))}"
        strip.set_title(literal(title), loc="left", fontsize=8.5, pad=2)
        strip.set(yticks=[], frame_on=False)
    return "", _quantity(sheet, rows)


def _grid(sheet: Sheet, ax: Axes) -> tuple[Callable[[Row], tuple[int, int]], tuple[int, int], Labels]:
    layout, across, up = sheet.layout, sheet.categories(ax, "x"), sheet.categories(ax, "y")
    x, y = layout.roles["x"], layout.roles["y"]
    labels = sheet.words.axis(x, layout.rows[0]), sheet.words.axis(y, layout.rows[0])
    return lambda row: (up[layout.get(row, y)], across[layout.get(row, x)]), (len(up), len(across)), labels


def heatmap(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    position, shape, labels = _grid(sheet, ax)
    like = [row for row in sheet.layout.rows if (row.measure, row.outcome) == (rows[0].measure, rows[0].outcome)]
    finite = [row.estimate.value for row in like if math.isfinite(row.estimate.value)] or [0]
    scale, values = Normalize(min(finite), max(finite)), np.full(shape, np.nan)
    roomy = shape[1] * sheet.shared["columns"] <= 12 and shape[0] <= 15
    for row in rows:
        value, (y, x) = row.estimate.value, position(row)
        values[y, x] = value if math.isfinite(value) else math.nan
        if roomy or not math.isfinite(value):
            shown = f"{value:.3g}".replace("nan", "×").replace("inf", "∞").replace("-", "−")
            dark = math.isfinite(value) and scale(value) < 0.55
            ax.text(x, y, shown, ha="center", va="center", fontsize=8, color="white" if dark else "black")
    image = ax.imshow(values, cmap="viridis", norm=scale, origin="lower", aspect="auto", interpolation="nearest")
    if len(like) < len(sheet.layout.rows):
        ax.figure.colorbar(image, ax=ax)
    else:
        sheet.shared["colourbar"] = (image, _quantity(sheet, rows))
    largest = max((row.estimate.mcse for row in sheet.layout.rows if row.estimate.mcse > 0), default=0)
    sheet.notes[f"The largest MCSE is {largest:.2g}."] = None
    return labels


def winner(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    position, shape, labels = _grid(sheet, ax)
    colours, wins = np.zeros((*shape, 4)), []
    for (y, x), rivals in grouped(rows, position).items():
        marks = {row: sheet.canvas.marks.get(row) for row in rivals}
        ranked = [row for row in rivals if math.isfinite(row.estimate.value)]
        if not ranked:
            ax.text(x, y, "×", ha="center", va="center")
            continue
        best = next((row for row in ranked if marks[row] == "best"), ranked[0])
        tied = "tied" in marks.values()
        colours[y, x] = to_rgba(sheet.look(best).colour, 0.1 if tied else 0.35)
        wins.append((best, x, y, tied))
    ax.imshow(colours, origin="lower", aspect="auto", interpolation="nearest")
    size = min(9, 240 / max(shape[0], shape[1] * sheet.shared["columns"]))
    for (_, tied), own in grouped(wins, lambda win: (sheet.layout.get(win[0], "method"), win[3])).items():
        look = sheet.look(own[0][0])
        style: Any = look.points | {"markersize": size, "markerfacecolor": "none" if tied else look.colour}
        ax.plot(
            [win[1] for win in own], [win[2] for win in own], linestyle="", gid="tied" if tied else "values", **style
        )
    sheet.notes[f"Each cell shows the method with the best {_quantity(sheet, rows)}."] = None
    sheet.notes["A hollow marker means that another method cannot be told from it."] = None
    return labels
