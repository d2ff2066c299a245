"""Plots of raw replicates. Replicates are independent, so the first few thousand are a fair sample."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simulator.measure.forms import RIVAL, limits
from simulator.measure.rows import Row
from simulator.measure.sample import Chunk
from simulator.report.panel import REFERENCE, Sheet, literal
from simulator.report.plots import Labels

SHOWN = {"histogram": 50_000, "ecdf": 10_000, "scatter": 2_000, "bland_altman": 2_000, "zip": 1_000}


def _replicates(sheet: Sheet, row: Row) -> Chunk:
    """The first replicates' inputs where all can be drawn. The caption says what is not shown."""
    count = min(SHOWN[sheet.layout.kind], row.cell.replicates)
    chunk, used, _ = sheet.canvas.summariser.sample(row).chunk(0, count)
    chunk = {role: np.broadcast_to(values, used.sum()) for role, values in chunk.items()}
    finite = np.all([np.isfinite(values) for role, values in chunk.items() if role.endswith(("of", "se"))] or True, 0)
    drawn = np.broadcast_to(finite, used.sum())
    if sheet.layout.settings.log and sheet.layout.settings.log != ["y"]:
        drawn = drawn & np.all([values > 0 for values in chunk.values()], 0)
    if count < row.cell.replicates:
        sheet.notes[f"This shows a sample: the first {count:,} replicates of each condition."] = None
    sheet.shared.setdefault("hidden", {})[row] = count - int(drawn.sum())
    return {role: values[drawn] for role, values in chunk.items()}


def _say_hidden(sheet: Sheet, ax: Axes, rows: list[Row]) -> None:
    if hidden := sum(sheet.shared["hidden"][row] for row in rows):
        y, edge = (0.02, "bottom") if sheet.layout.kind in ("zip", "ecdf") else (0.98, "top")
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(0.99, y, f"{hidden:,} not shown", transform=ax.transAxes, ha="right", va=edge, size=8.5, bbox=box)
        sheet.notes["Values that are missing, infinite or beyond the axis are counted in the corner."] = None


def distribution(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    """A histogram or an ECDF."""
    series = [(look, own[0], _replicates(sheet, own[0])["of"]) for look, _, own in sheet.series(rows)]
    edges = _edges(np.concatenate([values for *_, values in series]), "x" in sheet.layout.settings.log)
    for look, row, values in series:
        dashes = look.dashes if len(series) > 1 else "-"
        style: Any = {"color": look.colour, "linestyle": dashes, "label": look.label, "linewidth": 1.4, "gid": "values"}
        if len(values) and sheet.layout.kind == "ecdf":
            ax.ecdf(values, **style)
        elif len(values):
            counts = np.histogram(values, edges)[0]
            sheet.shared["hidden"][row] += len(values) - counts.sum()
            ax.stairs(counts / len(values), edges, color=look.colour, fill=True, alpha=0.25)
            ax.stairs(counts / len(values), edges, **style)
        for label, value in sheet.references(row).items():
            ax.axvline(value, **REFERENCE, label={"exact": "exact mean"}.get(label, label))
    _say_hidden(sheet, ax, rows)
    names = {row.outcome for row in rows}
    share = "cumulative share" if sheet.layout.kind == "ecdf" else "share of replicates"
    return sheet.words(rows[0].outcome) if len(names) == 1 else "value", share


def _edges(values: np.ndarray, log: bool) -> np.ndarray:
    """Bins that suit whole numbers, and that a few wild values cannot stretch."""
    if log:
        return np.exp(_edges(np.log(values), False))
    if len(values) == 0:
        return np.array([0.0, 1.0])
    low, first, third, high = np.quantile(values, [0, 0.02, 0.98, 1])
    if third > first:
        low, high = max(low, first - (third - first)), min(high, third + (third - first))
    if (values == np.round(values)).all():
        step = max(1, np.ceil((high - low) / 50))
        return np.arange(np.floor(low) - 0.5, high + step, step)
    return np.histogram_bin_edges(values, min(50, 5 + int(len(values) ** 0.5 / 2)), (low, high))


def against(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    """One method against another: a scatter plot or a Bland-Altman plot."""
    [row] = rows
    assert row.rival
    chunk, outcome = _replicates(sheet, row), sheet.words(row.outcome)
    own, other, rival = chunk["of"], chunk[RIVAL + "of"], sheet.words.variant(row.rival.method, row.rival.options)
    style: Any = sheet.look(row).points | {"linestyle": "", "markersize": 2.5, "alpha": 0.4, "markeredgewidth": 0.5}
    _say_hidden(sheet, ax, rows)
    if sheet.layout.kind == "scatter":
        ax.plot(other, own, gid="values", **style)
        ends = [min(own.min(), other.min()), max(own.max(), other.max())] if len(own) else []
        ax.plot(ends, ends, **REFERENCE, label="equal")
        name = sheet.words.variant(row.cell.method, row.cell.options)
        return f"{outcome}, {rival}", f"{outcome}, {name}" if "method" in sheet.layout.fixed else outcome
    ax.plot((own + other) / 2, own - other, gid="values", **style)
    if len(own):
        ax.axhline(np.mean(own - other), color=REFERENCE["color"], linewidth=0.9, label="mean difference")
        for limit in np.quantile(own - other, [0.025, 0.975]):
            ax.axhline(limit, **REFERENCE, label="middle 95% of differences")
    return f"average {outcome} of the two methods", f"difference from {rival}"


def zip_plot(sheet: Sheet, ax: Axes, rows: list[Row]) -> Labels:
    """Intervals less the truth, ranked by how far they are from holding it."""
    [row] = rows
    chunk, level = _replicates(sheet, row), row.settings.level
    lower, upper = (limit - chunk["truth"] for limit in limits(chunk, level))
    with np.errstate(all="ignore"):
        order = np.argsort(np.abs(lower + upper) / (upper - lower), kind="stable")
    lower, upper, centile = lower[order], upper[order], 100 * (np.arange(len(order)) + 0.5) / max(len(order), 1)
    holds = (lower <= 0) & (upper >= 0)
    for chosen, colour, label in ((holds, "#9ecae1", "holds the truth"), (~holds, "#8c2d04", "misses it")):
        ax.hlines(centile[chosen], lower[chosen], upper[chosen], colour, linewidth=0.8, label=label)
    ax.axvline(0, color="#222222", linewidth=0.7)
    ax.axhline(100 * level, **REFERENCE, label=literal(f"nominal {100 * level:g}%"))
    _say_hidden(sheet, ax, rows)
    return "interval minus the truth", "centile of distance from the truth"
