"""Make a figure's text fit, by measuring it as it is laid out."""

import itertools
import math
import textwrap
import warnings
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

ROUNDS = 8
MAX_HEIGHT = 12  # inches, to which a figure may grow for its labels
GAP = 2  # points, between two labels


def fit_text(figure: Figure) -> None:
    """Wrap what is too long, and tilt or thin the labels of ticks that touch. The layout is then fixed."""
    engine = figure.get_layout_engine()
    assert engine
    for _ in range(ROUNDS):
        with warnings.catch_warnings(action="ignore"):  # that there is no room yet
            engine.execute(figure)
        changes = [_wrap(text, room, along) for text, room, along in _rooms(figure)]
        height = figure.get_figheight()
        for axis in (axis for ax in figure.axes if ax.get_visible() for axis in (ax.xaxis, ax.yaxis)):
            if figure.get_figheight() == height:  # or else it must be laid out again first
                changes.append(_space_ticks(axis))
        if not any(changes):
            break
    else:
        engine.execute(figure)
    figure.set_layout_engine("none")


def _rooms(figure: Any) -> list[tuple[Text, float, str]]:
    """Each title and label, with the pixels that it may take, and in which direction."""
    width, height = figure.bbox.size
    found = [(text, 0.96 * width, "width") for text in figure.texts if not text.get_rotation()]
    top = min((text.get_window_extent().y0 for text, *_ in found), default=height)
    found += [(text, 2 * top - height - 4, "height") for text in figure.texts if text.get_rotation()]
    left = max((text.get_window_extent().x1 for text in figure.texts if text.get_rotation()), default=0)
    for ax in (ax for ax in figure.axes if ax.get_visible()):
        box = ax.bbox
        middle = box.x0 + box.width * ax.xaxis.label.get_position()[0]
        to_edges = 2 * min(middle - left, width - middle) - 4
        is_alone = sum(bool(other.get_xlabel()) for other in figure.axes) == 1
        found += [(ax.title, box.width, "width"), (ax.xaxis.label, to_edges if is_alone else box.width, "width")]
        found.append((ax.yaxis.label, box.height, "height"))
        for text in ax.texts:
            if text.get_gid() in ("width", "height"):
                found.append((text, getattr(box, text.get_gid()), text.get_gid()))
    return found


def _wrap(text: Text, room: float, along: str) -> bool:
    if not text.get_text() or (size := getattr(text.get_window_extent(), along)) <= room + 1:
        return False
    lines = text.get_text().splitlines()
    longest, words = max(map(len, lines)), " ".join(lines)
    fitting = max(3, min(longest - 1, int(longest * room / size)))
    if max(map(len, words.split())) > fitting and text.get_fontsize() > 6:  # type: ignore[operator]
        text.set_fontsize(max(6, text.get_fontsize() * 0.85))  # type: ignore[operator]
    text.set_text(textwrap.fill(words, fitting, break_long_words=text.get_fontsize() <= 6))  # type: ignore[operator]
    return True


def shown_ticks(axis: Any) -> list[tuple[float, Text]]:
    """The labelled ticks that lie within an axis."""
    low, high = sorted(axis.get_view_interval())
    slack = 1e-9 * (high - low)
    axis.get_ticklabels()  # brings them up to date
    ticks = zip(axis.get_majorticklocs(), axis.get_major_ticks(), strict=False)
    labels = [(at, label) for at, tick in ticks for label in (tick.label1, tick.label2) if label.get_visible()]
    return [(at, label) for at, label in labels if label.get_text() and low - slack <= at <= high + slack]


def _space_ticks(axis: Any) -> bool:
    ticks, gap = shown_ticks(axis), GAP * axis.figure.dpi / 72
    if len(ticks) < 2:
        return False
    boxes, is_x = [label.get_window_extent() for _, label in ticks], axis.axis_name == "x"
    spans = sorted(tuple(box.intervalx if is_x else box.intervaly) for box in boxes)
    if all(first[1] + gap <= second[0] for first, second in itertools.pairwise(spans)):
        return False
    if is_x and ticks[0][1].get_rotation() != 90 and max(len(label.get_text()) for _, label in ticks) > 2:
        axis.set_tick_params(labelrotation=90)
        for _, label in ticks:
            label.set(ha="center", va="top", rotation_mode="default")
        axis.figure.set_figheight(axis.figure.get_figheight() + _extra_height(axis, boxes))
        return True
    needed = sum(end - begin + gap for begin, end in spans[1:]) / max(1, spans[-1][0] - spans[0][0])
    is_named = any(char.isalpha() for _, label in ticks for char in label.get_text())
    if is_named and not is_x and axis.figure.get_figheight() < MAX_HEIGHT:  # a name cannot be guessed from the next
        return _grow(axis, boxes)
    kept, limits = ticks[:: max(2, math.ceil(needed))], axis.get_view_interval().copy()
    axis.set_ticks([at for at, _ in kept], [label.get_text() for _, label in kept])
    axis.set_view_interval(*limits, ignore=True)
    return True


def _grow(axis: Any, boxes: list[Any]) -> bool:
    """Give the figure the height for all the labels of an axis."""
    figure, grid = axis.figure, axis.axes.get_subplotspec().get_topmost_subplotspec().get_gridspec()
    lacking = len(boxes) * (max(box.height for box in boxes) + 1.5 * GAP * figure.dpi / 72) - axis.axes.bbox.height
    figure.set_figheight(min(MAX_HEIGHT, figure.get_figheight() + max(0.2, grid.nrows * lacking / figure.dpi)))
    return True


def _extra_height(axis: Any, boxes: list[Any]) -> float:
    """The inches that upright labels need more, for the first axis that gets them."""
    turned = sum(any(label.get_rotation() == 90 for label in ax.get_xticklabels()) for ax in axis.figure.axes)
    return 0 if turned > 1 else max(0, max(box.width - box.height for box in boxes)) / axis.figure.dpi
