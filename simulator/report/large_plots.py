"""The kinds of figure that show many conditions at once. They are added as those of plots.py are."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from simulator.errors import listing
from simulator.measure import replicates
from simulator.measure.rows import Row
from simulator.report.layout import FIGURE_KINDS, MEASURE_SETTINGS, figure_kind
from simulator.report.panel import Panels, literal
from simulator.report.plots import Labels, draw_estimates, draw_references, quantity_of
from simulator.values import grouped

LOOP_HEIGHT, TRACK_HEIGHT = 3.0, 0.38  # inches
FEW_STEPS = 40  # with more, markers, dashes and intervals would hide the steps
BOX_REPLICATES = 10_000


@figure_kind(
    log_axes="y",
    loops_factors=True,
    settings=(*MEASURE_SETTINGS, "dash"),
    height=lambda layout: LOOP_HEIGHT + TRACK_HEIGHT * len(layout.loops),
)
def nested_loop(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """Every condition in turn along x, with the factors' levels as steps underneath, all in the config's order."""
    layout = panels.layout
    loops = {name: list(dict.fromkeys(row.get(name) for row in layout.rows)) for name in layout.loops}
    steps = {row: tuple(levels.index(row.get(name)) for name, levels in loops.items()) for row in layout.rows}
    place = {step: index for index, step in enumerate(sorted(set(steps.values())))}
    is_dense = len(place) > FEW_STEPS
    has_intervals = layout.settings.intervals if "intervals" in layout.settings.model_fields_set else not is_dense
    for look, _, series in panels.series(rows):
        series = sorted(series, key=steps.__getitem__)
        at = [float(place[steps[row]]) for row in series]
        values = draw_estimates(panels, ax, at, series, look, has_intervals=has_intervals)
        style: Any = look.points | {"linestyle": look.dashes, "linewidth": 0.7 if is_dense else 1.1}
        if is_dense:
            style |= {"marker": "", "linestyle": look.dashes if panels.is_grey or "dash" in layout.roles else "-"}
        ax.plot(at, values, drawstyle="steps-mid", gid="values", **style)
        draw_references(panels, ax, at, series, joined=False)
    ax.set(xticks=[], xlim=(-0.5, len(place) - 0.5))
    if loops:
        _tracks(panels, ax, loops, list(place))
    return "", quantity_of(panels, rows)


def _tracks(panels: Panels, ax: Any, loops: dict[str, list[Any]], steps: list[tuple[int, ...]]) -> None:
    grid = ax.get_subplotspec().subgridspec(2, 1, height_ratios=[LOOP_HEIGHT, TRACK_HEIGHT * len(loops)], hspace=0)
    ax.set_subplotspec(grid[0])
    strip = ax.figure.add_subplot(grid[1], sharex=ax)
    strip.set(yticks=[], ylim=(len(loops), 0), frame_on=False)
    room = int(15 * ax.figure.get_figwidth() * 10 / panels.font_size) - 14
    for depth, (name, levels) in enumerate(loops.items()):
        heights = [depth + 0.95 - 0.4 * step[depth] / max(1, len(levels) - 1) for step in steps]
        strip.stairs(heights, np.arange(len(steps) + 1) - 0.5, baseline=None, color="#555555", linewidth=0.6)
        title = f"{panels.words(name)}: {', '.join(panels.words.of(name, level) for level in levels)}"
        if len(title) > room:
            panels.notes[f"{title}."] = None
            title = f"{title[: room - 1]}…"
        strip.text(-0.5, depth + 0.5, literal(title), va="bottom", size=0.8 * panels.font_size, in_layout=False)


@figure_kind(
    axes=("x",),
    log_axes="y",
    pools_factors=True,
    first_axis=lambda row: "method",
    settings=tuple(name for name in MEASURE_SETTINGS if name != "intervals"),
)
def box(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """A measure's spread over conditions, or an outcome's over replicates."""
    layout, name, place = panels.layout, panels.layout.roles["x"], panels.categories(ax, "x")
    width = 0.75 / (len(panels.levels("colour")) if "colour" in layout.roles else 1)
    for look, shift, series in panels.series(rows):
        boxes = grouped(series, lambda row: place[layout.get(row, name)])
        for number, (x, alike) in enumerate(boxes.items()):
            line = {"color": look.colour, "linewidth": 0.9}
            fill = {"facecolor": (look.colour, 0.3), "edgecolor": look.colour, "hatch": look.hatch * panels.is_grey}
            drawn = ax.boxplot(
                _values(panels, alike),
                positions=[x + 0.8 * shift],
                widths=width,
                manage_ticks=False,
                patch_artist=True,
                showcaps=False,
                boxprops=fill | {"linewidth": 0.9},
                whiskerprops=line,
                medianprops=line | {"linewidth": 1.6, "gid": "values"},
                flierprops={"marker": ".", "markersize": 2.5, "markeredgecolor": look.colour},
            )
            drawn["boxes"][0].set_label("" if number else look.label)
        at = [place[layout.get(row, name)] + 0.8 * shift for row in series]
        draw_references(panels, ax, at, series, joined=False)
    over = f"the conditions that differ in {listing(map(panels.words, layout.pooled), 8)}"
    if layout.kind.draws_outcomes:
        over = f"the replicates, or the first {BOX_REPLICATES:,}"
    panels.notes[f"A box holds the middle half of {over}. Its line is the median, and dots lie far outside it."] = None
    quantity = panels.words(rows[0].outcome) if layout.kind.draws_outcomes else quantity_of(panels, rows)
    return "" if name == "method" else panels.words.axis(name, rows[0]), quantity


def _values(panels: Panels, rows: list[Row]) -> Any:
    if panels.layout.kind.draws_outcomes:
        shown = replicates.first_replicates(rows[0], panels.reader, BOX_REPLICATES)
        values, hidden = shown.inputs["of"], shown.hidden
    else:
        values = [row.estimate.value for row in rows if math.isfinite(row.estimate.value)]
        hidden = len(rows) - len(values)
    if hidden:
        panels.notes["Values that are missing or infinite are left out."] = None
    return values


BOX_OF_REPLICATES = replace(FIGURE_KINDS["box"], pools_factors=False, draws_outcomes=True)
