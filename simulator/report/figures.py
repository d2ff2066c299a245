"""Turn a layout into a finished figure: panels, labels, legend and caption."""

import math
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simulator.config.model import Config, Style
from simulator.config.model import Figure as Settings
from simulator.measure.reader import Reader
from simulator.measure.rows import QUANTITY, Row
from simulator.report.caveats import bases, caveats
from simulator.report.choose import BindDrawing, Drawing
from simulator.report.layout import Layout
from simulator.report.panel import Palette, Panels, inches_of_text, literal, make_logarithmic
from simulator.report.style import make_grey
from simulator.report.words import Words, sentence, throughout

Labels = tuple[str, str]


class Drawn(NamedTuple):
    figure: Figure | None  # None if it could not be drawn
    title: str
    caption: str


def draw_figure(layout: Layout | Drawing, config: Config, palette: Palette, reader: Reader, bind: BindDrawing) -> Drawn:
    """One figure, with its title and caption. Call this within `styled`."""
    settings, words, width = layout.settings, Words(config.labels), config.style.width
    name = layout.name if isinstance(layout, Drawing) else layout.kind.name
    drawn = Drawn(None, settings.title or sentence(words(name).replace("_", " ")), layout.problem)
    if isinstance(layout, Drawing):
        draw, facts = bind(layout)
        drawn = Drawn(draw and compose_drawing(draw, settings, width), drawn.title, facts)
    elif not layout.problem:
        drawn = compose(layout, words, palette, reader, config.style)
    if drawn.figure and config.style.grayscale:
        make_grey(drawn.figure)
    opening = "This figure is not drawn." if drawn.figure is None else settings.caption or ""
    return drawn._replace(caption=f"{opening} {drawn.caption}".strip())


def compose(layout: Layout, words: Words, palette: Palette, reader: Reader, style: Style) -> Drawn:
    """The figure of a layout, with its title and the facts for its caption."""
    kind, settings, by_panel = layout.kind, layout.settings, layout.panels()
    spots, (down, across) = _spots(layout, list(by_panel), style.width)
    panels = Panels(layout, words, palette, reader, across, style.grayscale)
    is_mixed = len({(alike[0].measure, alike[0].outcome) for alike in by_panel.values()}) > 1
    figure = Figure(figsize=_scaled(_size(layout, down, across), style.width), layout="constrained")
    is_shared = {"x": not kind.has_own_x, "y": True} | {kind.value_axis: not (is_mixed or layout.is_free)}
    grid = figure.subplots(down, across, squeeze=False, sharex=is_shared["x"], sharey=is_shared["y"])
    labels = {}
    firsts: dict[tuple[str, str], Axes] = {}  # the panels of one measure share its scale
    for spot, rows in zip(spots, by_panel.values(), strict=True):
        ax = grid[spot]
        first = firsts.setdefault((rows[0].measure, rows[0].outcome), ax)
        if is_mixed and not layout.is_free and first is not ax:
            (ax.sharex if kind.value_axis == "x" else ax.sharey)(first)
        labels[ax] = kind.draw(panels, ax, rows)
        _strips(panels, ax, rows[0], spot, spots)
        for axis in settings.log:
            if axis == kind.value_axis or not kind.can_scatter:  # those that can scatter see to x themselves
                make_logarithmic(ax, axis)
        if settings.band:
            shade = ax.axvspan if kind.value_axis == "x" else ax.axhspan
            shade(*settings.band, color="#999999", alpha=0.18, linewidth=0, zorder=0.5)
            panels.notes["The shaded band runs from {:g} to {:g}.".format(*settings.band)] = None
        if (spot[0] + 1, spot[1]) not in spots:
            ax.tick_params(labelbottom=True)
    for ax in set(grid.flat) - set(labels):
        ax.set_visible(False)
    for ax in labels:
        _limit(panels, ax)
    if "dash" in layout.roles:
        panels.dash_key(list(labels)[-1])
    if panels.colourbar:
        image, label, (low, high) = panels.colourbar
        bar = figure.colorbar(image, ax=grid, label=literal(sentence(label)), aspect=30)
        if low < high:
            bar.ax.set_ylim(low, high)
    _finish(figure, labels, settings)
    title = ", ".join(dict.fromkeys(pair["xy".index(kind.value_axis)] for pair in labels.values()))
    return Drawn(figure, settings.title or sentence(title), _facts(panels))


def _strips(panels: Panels, ax: Axes, row: Row, spot: tuple[int, int], spots: list[tuple[int, int]]) -> None:
    """Name a panel's levels: in a grid, once above each column and once beside each row."""
    down = panels.layout.roles.get("row")
    if not down or spot == min(other for other in spots if other[1] == spot[1]):
        ax.set_title(literal(", ".join(panels.label(name, row) for name in panels.layout.facets)))
    if down and spot == max(other for other in spots if other[0] == spot[0]):
        place: Any = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "left", "va": "center"}
        ax.annotate(literal(panels.label(down, row)), (1, 0.5), (4, 0), rotation=-90, gid="height", **place)


def _limit(panels: Panels, ax: Axes) -> None:
    settings = panels.layout.settings
    for axis, limits in (("x", settings.xlim), ("y", settings.ylim)):
        if limits:
            seen = getattr(ax.dataLim, f"interval{axis}")
            low, high = sorted(getattr(ax, f"set_{axis}lim")(*limits))
            if seen[0] < low or seen[1] > high:
                panels.notes["Some of what is drawn lies beyond the limits of the axes."] = None


def _facts(panels: Panels) -> str:
    """What a caption must say: the levels that are held fixed, cautions, and the panels' own notes."""
    layout, first = panels.layout, panels.layout.rows[0]
    fixed = [name for name in layout.fixed if name not in (QUANTITY, "method") and first.get(name) is not None]
    given = [panels.label(name, first) for name in fixed]
    if "method" in layout.fixed:
        given.append(
            f"the results are for {panels.words.variant(first.cell.method, dict(layout.get(first, 'method')[1]))}"
        )
    return " ".join([*throughout(given), *bases(layout.rows, panels.words), *caveats(layout.rows), *panels.notes])


def _spots(
    layout: Layout, keys: list[tuple[Any, ...]], width: float | None
) -> tuple[list[tuple[int, int]], tuple[int, int]]:
    """Each panel's row and column, and the shape of the grid."""
    if "row" in layout.roles:
        rows, columns = ([*dict.fromkeys(part)] for part in zip(*((key[0], key[1:]) for key in keys), strict=True))
        return [(rows.index(key[0]), columns.index(key[1:])) for key in keys], (len(rows), len(columns))
    if layout.kind.loops_factors:
        across = 1
    elif len(keys) == 4:
        across = 2
    else:
        across = min(len(keys), 4 if len(keys) > 12 else 3)
    across = min(across, max(1, int(width / 1.5))) if width else across
    return [divmod(index, across) for index in range(len(keys))], (math.ceil(len(keys) / across), across)


def _size(layout: Layout, down: int, across: int) -> tuple[float, float]:
    if layout.kind.height:
        height = layout.kind.height(layout)
    elif down == 1:
        height = 3.3 if across == 1 else 2.8
    else:
        height = 2.0
    return max(6.4 if across == 1 else 7.2, 1.8 * across), 1.1 + down * height


def _scaled(size: tuple[float, float], width: float | None) -> tuple[float, float]:
    """A figure's size at another width. Its height changes less, because text keeps its size."""
    return (width, size[1] * (width / size[0]) ** (0.4 if size[1] < 4.5 else 0.1)) if width else size


def _finish(figure: Figure, labels: dict[Axes, Labels], settings: Settings) -> None:
    for index, given in enumerate((settings.xlabel, settings.ylabel)):
        texts = {ax: sentence(pair[index] if given is None else given) for ax, pair in labels.items()}
        _label_axes(figure, "xy"[index], texts)
    if settings.title:
        figure.suptitle(literal(settings.title), x=0.015, ha="left")
    _legend(figure, list(labels))


def _label_axes(figure: Figure, axis: str, texts: dict[Any, str]) -> None:
    """Label every panel or, where they agree, only the outer ones."""
    cells = {ax: ax.get_subplotspec().get_topmost_subplotspec() for ax in texts}
    spots = {ax: (cell.rowspan.start, cell.colspan.start) for ax, cell in cells.items()}
    down = 1 + max(row for row, _ in spots.values())
    chosen, place = list(texts), {}
    if len(set(texts.values())) == 1:
        if axis == "y" and down > 1:
            figure.supylabel(literal(texts[chosen[0]]))
            return
        lowest = [ax for ax, (row, _) in spots.items() if row == down - 1]
        chosen = chosen[:1] if axis == "y" else [lowest[(len(lowest) - 1) // 2]]
        if axis == "x" and len(lowest) % 2 == 0:
            place = {"x": 1.05}  # between the two middle panels
    for ax in chosen:
        getattr(ax, f"set_{axis}label")(literal(texts[ax]), **place)


def _group(handle: Any) -> str | None:
    return handle.get_gid() if isinstance(handle, Artist) else None


def _legend(figure: Figure, axes: list[Axes]) -> None:
    """One legend below the panels, with the series before the reference lines, in as few rows as fit."""
    handles: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            if label not in handles or _group(handles[label]) == "tied":
                handles[label] = handle
    labels = sorted(handles, key=lambda label: _group(handles[label]) == "reference")
    shown = [textwrap.fill(" ".join(label.splitlines()), int(11 * inches_of_text(figure)[0]) - 6) for label in labels]
    for columns in dict.fromkeys(math.ceil(len(labels) / rows) for rows in range(1, len(labels) + 1)):
        legend = figure.legend([handles[label] for label in labels], shown, loc="outside lower center", ncols=columns)
        box = legend.get_window_extent()
        width, height = box.width / figure.dpi, box.height / figure.dpi
        if width < 0.98 * figure.get_figwidth() or columns == 1:
            figure.set_figheight(figure.get_figheight() + height)
            break
        legend.remove()


def compose_drawing(draw: Callable[[Axes], None], settings: Settings, width: float | None) -> Figure:
    """The figure of a study's own drawing function."""
    figure = Figure(figsize=_scaled((6.4, 4.2), width), layout="constrained")
    ax = figure.subplots()
    draw(ax)
    _finish(figure, {ax: (ax.get_xlabel(), ax.get_ylabel())}, settings)
    return figure
