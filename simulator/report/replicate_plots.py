"""The kinds of figure that show raw replicates. They are added as those of plots.py are."""

from functools import partial
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from simulator.measure import replicates
from simulator.measure.rows import Row
from simulator.report.layout import figure_kind
from simulator.report.panel import REFERENCE, Panels, literal
from simulator.report.plots import Labels

outcome_figure = partial(
    figure_kind, draws_outcomes=True, value_axis="x", settings=("log", "reference", "free", "band")
)


def _first(panels: Panels, row: Row, most: int) -> replicates.Shown:
    """The first replicates of a row. The caption says if they are not all."""
    log = panels.layout.settings.log
    shown = replicates.first_replicates(row, panels.reader, most, must_be_positive=bool(log) and log != ["y"])
    if shown.read < row.replicates:
        panels.notes[f"This shows a sample: the first {shown.read:,} replicates of each condition."] = None
    return shown


def _say_hidden(panels: Panels, ax: Axes, hidden: int, edge: str) -> None:
    if hidden:
        box, y = {"facecolor": "white", "edgecolor": "none", "pad": 1}, 0.98 if edge == "top" else 0.02
        ax.text(0.99, y, f"{hidden:,} not shown", transform=ax.transAxes, ha="right", va=edge, size=8.5, bbox=box)
        panels.notes["Values that are missing, infinite or beyond the axis are counted in the corner."] = None


def _distributions(panels: Panels, ax: Axes, rows: list[Row], most: int) -> tuple[list[tuple[Any, Any]], int]:
    """The values and the style of each series that has any, and how many values cannot be drawn."""
    series = list(panels.series(rows))
    found, hidden = [], 0
    for look, _, (row, *_) in series:
        shown = _first(panels, row, most)
        hidden += shown.hidden
        style = {"color": look.colour, "linestyle": look.dashes if len(series) > 1 else "-", "label": look.label}
        if len(shown.inputs["of"]):
            found.append((shown.inputs["of"], style | {"linewidth": 1.4, "gid": "values"}))
        for label, value in panels.references(row).items():
            ax.axvline(value, **REFERENCE, label={"exact": "exact mean"}.get(label, label))
    return found, hidden


def _outcome(panels: Panels, rows: list[Row]) -> str:
    return panels.words(rows[0].outcome) if len({row.outcome for row in rows}) == 1 else "value"


@outcome_figure(has_own_x=True)
def histogram(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """The distribution of an outcome, in bins."""
    series, hidden = _distributions(panels, ax, rows, 50_000)
    every = np.concatenate([np.empty(0), *(values for values, _ in series)])
    edges = replicates.bin_edges(every, "x" in panels.layout.settings.log)
    for values, style in series:
        shares, outside = replicates.histogram(values, edges)
        hidden += outside
        ax.stairs(shares, edges, color=style["color"], fill=True, alpha=0.25)
        ax.stairs(shares, edges, **style)
    _say_hidden(panels, ax, hidden, "top")
    return _outcome(panels, rows), "share of replicates"


@outcome_figure()
def ecdf(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """The cumulative distribution of an outcome."""
    series, hidden = _distributions(panels, ax, rows, 10_000)
    for values, style in series:
        ax.ecdf(values, **style)
    _say_hidden(panels, ax, hidden, "bottom")
    return _outcome(panels, rows), "cumulative share"


def _pairs(panels: Panels, ax: Axes, row: Row) -> tuple[np.ndarray, np.ndarray, str, dict[str, Any]]:
    """A method's values and its rival's, the rival's name, and the style of the points."""
    assert row.rival
    shown = _first(panels, row, 2000)
    _say_hidden(panels, ax, shown.hidden, "top")
    style = panels.look(row).points | {"linestyle": "", "markersize": 2.5, "alpha": 0.4, "markeredgewidth": 0.5}
    rival = panels.words.variant(row.rival.method, row.rival.options)
    return shown.inputs["of"], shown.inputs.rival["of"], rival, style | {"gid": "values"}


@outcome_figure(has_colours=False, settings=("versus", "log", "free"))
def scatter(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """An outcome of one method against that of another."""
    row, outcome = rows[0], panels.words(rows[0].outcome)
    values, other, rival, style = _pairs(panels, ax, row)
    ax.plot(other, values, **style)
    ends = [min(values.min(), other.min()), max(values.max(), other.max())] if len(values) else []
    ax.plot(ends, ends, **REFERENCE, label="equal")
    name = panels.words.variant(row.cell.method, row.cell.options)
    return f"{outcome}, {rival}", f"{outcome}, {name}" if "method" in panels.layout.fixed else outcome


@outcome_figure(has_colours=False, settings=("versus", "free"))
def bland_altman(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """The difference between two methods against their average."""
    values, other, rival, style = _pairs(panels, ax, rows[0])
    ax.plot((values + other) / 2, values - other, **style)
    if len(values):
        mean, *limits = replicates.agreement(values - other)
        ax.axhline(mean, color=REFERENCE["color"], linewidth=0.9, label="mean difference")
        for limit in limits:
            ax.axhline(limit, **REFERENCE, label="middle 95% of differences")
    return f"average {panels.words(rows[0].outcome)} of the two methods", f"difference from {rival}"


@figure_kind(name="zip", measure="coverage", has_colours=False, settings=("free",), value_axis="x", has_own_x=True)
def zip_plot(panels: Panels, ax: Axes, rows: list[Row]) -> Labels:
    """Intervals less the truth, ranked by how far they are from holding it."""
    shown, level = _first(panels, rows[0], 5000), float(rows[0].point or 0)
    lower, upper, centile = replicates.ranked_intervals(shown.inputs, level)
    holds = (lower <= 0) & (upper >= 0)
    for chosen, colour, label in ((holds, "#9ecae1", "holds the truth"), (~holds, "#8c2d04", "misses it")):
        ax.hlines(centile[chosen], lower[chosen], upper[chosen], colour, linewidth=0.8, label=label)
    ax.axvline(0, color="#222222", linewidth=0.7)
    ax.axhline(100 * level, **REFERENCE, label=literal(f"nominal {100 * level:g}%"))
    low, high = rows[0].estimate.interval()
    ax.axhspan(100 * low, 100 * high, color="#E69F00", alpha=0.4, linewidth=0, label="95% interval of the coverage")
    _say_hidden(panels, ax, shown.hidden, "bottom")
    return "interval minus the truth", "centile of distance from the truth"
