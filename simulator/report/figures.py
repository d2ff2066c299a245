"""Turn a layout into a finished figure: panels, labels, legend, caption and files."""

import importlib.util
import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from rich.cells import cell_len

from simulator.config.model import Figure as Settings
from simulator.measure.rows import QUANTITY, Row
from simulator.report import plots, replicate_plots
from simulator.report.layout import Layout
from simulator.report.panel import Canvas, Sheet, literal
from simulator.report.words import sentence

Plot = Callable[[Sheet, Axes, list[Row]], plots.Labels]
PLOTS: dict[str, Plot] = {
    "line": plots.line,
    "point": plots.line,
    "bar": plots.bar,
    "lollipop": plots.lollipop,
    "nested_loop": plots.nested_loop,
    "heatmap": plots.heatmap,
    "winner": plots.winner,
    "zip": replicate_plots.zip_plot,
    "histogram": replicate_plots.distribution,
    "ecdf": replicate_plots.distribution,
    "scatter": replicate_plots.against,
    "bland_altman": replicate_plots.against,
}


@dataclass
class Picture:
    title: str
    caption: str
    files: dict[str, bytes]  # by extension; none if the figure could not be drawn


@cache
def _add_japanese_font() -> None:
    """The package is not imported, because that would change the user's own matplotlib settings."""
    spec = importlib.util.find_spec("matplotlib_fontja")
    assert spec and spec.origin
    font_manager.fontManager.addfont(Path(spec.origin).parent / "fonts" / "ipaexg.ttf")


@contextmanager
def style() -> Iterator[None]:
    _add_japanese_font()
    with matplotlib.style.context(Path(__file__).with_name("style.mplstyle"), after_reset=True):
        yield


def compose(canvas: Canvas, layout: Layout) -> tuple[Figure, str, str]:
    """The figure of a layout, with its title and the facts for its caption."""
    sheet, panels, settings = Sheet(canvas, layout), layout.panels(), layout.settings
    spots, (down, across) = _spots(layout, list(panels))
    sheet.shared["columns"] = across
    mixed = len({(own[0].measure, own[0].outcome) for own in panels.values()}) > 1
    figure = Figure(figsize=_size(sheet, down, across), layout="constrained")
    value_axis = "y" if layout.kind in ("line", "point", "bar", "nested_loop") else "x"
    shared = {f"share{axis}": not ((mixed or settings.free) and axis == value_axis) for axis in "xy"}
    shared["sharex"] &= layout.kind not in ("histogram", "zip")
    grid = figure.subplots(down, across, squeeze=False, **shared)  # type: ignore[call-overload]
    labels = {}
    for spot, rows in zip(spots, panels.values(), strict=True):
        ax = grid[spot]
        labels[ax] = PLOTS[layout.kind](sheet, ax, rows)
        names = [name for name in (layout.roles.get("row"), *layout.facets) if name]
        ax.set_title(literal(", ".join(sheet.label(name, rows[0]) for name in names), 84 // across))
        _log_axes(ax, [axis for axis in settings.log if axis == value_axis or layout.kind != "line"], layout.kind)
        if (spot[0] + 1, spot[1]) not in spots:
            ax.tick_params(labelbottom=True)
    for ax in set(grid.flat) - set(labels):
        ax.set_visible(False)
    if colourbar := sheet.shared.get("colourbar"):
        figure.colorbar(colourbar[0], ax=grid, label=literal(sentence(colourbar[1]), 45), aspect=30)
    _finish(figure, labels, settings)
    first = layout.rows[0]
    fixed = [name for name in layout.fixed if name not in (QUANTITY, "method") and first.get(name) is not None]
    given = [sheet.label(name, first) for name in fixed]
    if "method" in layout.fixed:
        given.insert(0, canvas.words.variant(first.cell.method, dict(layout.get(first, "method")[1])))
    facts = [sentence("; ".join(given)) + "."] * bool(given)
    facts += [f"{sentence(caution)}." for caution in {row.estimate.caution for row in layout.rows} if caution]
    title = settings.title or sentence(labels[grid[spots[0]]][value_axis == "y"] if not mixed else "results")
    return figure, title, " ".join([*facts, *sheet.notes])


def _spots(layout: Layout, keys: list[tuple[Any, ...]]) -> tuple[list[tuple[int, int]], tuple[int, int]]:
    """Each panel's row and column, and the shape of the grid."""
    if "row" in layout.roles:
        rows, columns = ([*dict.fromkeys(part)] for part in zip(*((key[0], key[1:]) for key in keys), strict=True))
        return [(rows.index(key[0]), columns.index(key[1:])) for key in keys], (len(rows), len(columns))
    across = 1 if layout.kind == "nested_loop" else 2 if len(keys) == 4 else min(len(keys), 3 + (len(keys) > 12))
    return [divmod(index, across) for index in range(len(keys))], (math.ceil(len(keys) / across), across)


def _size(sheet: Sheet, down: int, across: int) -> tuple[float, float]:
    height = 3.3 if across == down == 1 or sheet.layout.kind == "nested_loop" else 2.8 if down == 1 else 2.0
    if sheet.layout.kind == "lollipop":
        height = 0.5 + 0.32 * min(25, len(sheet.levels("y")))
    height *= 1 + 0.17 * len(sheet.layout.loops)
    return max(6.4 if across == 1 else 7.2, 1.8 * across), 1.1 + down * height


def _log_axes(ax: Axes, names: list[Any], kind: str) -> None:
    for name in names:
        if (name, kind) not in (("x", "point"), ("x", "bar"), ("x", "nested_loop"), ("y", "lollipop")):
            ax.set(**{f"{name}scale": "log"})
            axis = getattr(ax, f"{name}axis")
            low, high = axis.get_view_interval()
            axis.set_major_locator(
                LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7) if high < 10 * low else (1, 2, 5) if high < 300 * low else (1,))
            )
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axis.set_minor_formatter(NullFormatter())


def _finish(figure: Figure, labels: dict[Axes, plots.Labels], settings: Settings) -> None:
    for index, given in enumerate((settings.xlabel, settings.ylabel)):
        texts = {ax: sentence(own[index] if given is None else given) for ax, own in labels.items()}
        _label_axes(figure, "xy"[index], texts)
    if settings.title:
        figure.suptitle(literal(settings.title, int(10.5 * figure.get_figwidth())), x=0.015, ha="left")
    _legend(figure, list(labels))


def _label_axes(figure: Figure, axis: str, texts: dict[Any, str]) -> None:
    """Label every panel or, where they agree, only the outer ones."""
    spots = {ax: (ax.get_subplotspec().rowspan.start, ax.get_subplotspec().colspan.start) for ax in texts}
    down, across = (1 + max(numbers) for numbers in zip(*spots.values(), strict=True))
    room = 12 * ((figure.get_figwidth() - 0.8) / across if axis == "x" else (figure.get_figheight() - 1) / down)
    chosen = list(texts)
    if len(set(texts.values())) == 1:
        if axis == "y" and down > 1:
            figure.supylabel(literal(texts[chosen[0]], int(room * down)))
            return
        lowest = [ax for ax, (row, column) in spots.items() if (row + 1, column) not in spots.values()]
        chosen = chosen[:1] if axis == "y" else lowest
        if axis == "x" and across % 2 and len(texts) == down * across:
            chosen, room = [lowest[across // 2]], room * across
    for ax in chosen:
        ax.set(**{f"{axis}label": literal(texts[ax], int(room))})


def _role(handle: Any) -> str | None:
    return handle.get_gid() if isinstance(handle, Artist) else None


def _legend(figure: Figure, axes: list[Axes]) -> None:
    """One legend below the panels, with the series before the reference lines, in as few rows as fit."""
    handles: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            if label not in handles or _role(handles[label]) == "tied":
                handles[label] = handle
    labels = sorted(handles, key=lambda label: _role(handles[label]) == "reference")
    widths = [8 + max(map(cell_len, label.splitlines())) for label in labels]
    for rows in range(1, len(labels) + 1):
        if sum(max(widths[i : i + rows]) for i in range(0, len(labels), rows)) < 14 * figure.get_figwidth():
            break
    if labels:
        figure.set_figheight(figure.get_figheight() + 0.2 * rows)
        columns = math.ceil(len(labels) / rows)
        figure.legend([handles[label] for label in labels], labels, loc="outside lower center", ncols=columns)


def compose_drawing(draw: Callable[[Axes], None], settings: Settings) -> Figure:
    """The figure of a study's own drawing function."""
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    ax = figure.subplots()
    draw(ax)
    _finish(figure, {ax: (ax.get_xlabel(), ax.get_ylabel())}, settings)
    return figure


def files(figure: Figure) -> dict[str, bytes]:
    found = {}
    for extension, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
        figure.savefig(buffer := io.BytesIO(), format=extension, metadata=metadata)
        figure.set_layout_engine("none")  # lay out once, not for each format
        found[extension] = buffer.getvalue()
    return found
