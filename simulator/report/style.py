"""The look of figures: the report's own, changed by the config's `style`."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.collections import Collection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

from simulator.errors import unknown
from simulator.plan.experiment import Experiment

_SCALED = ["axes.titlesize", "axes.labelsize", "figure.labelsize", "figure.titlesize", "legend.fontsize"]
_SCALED += ["font.size", "xtick.labelsize", "ytick.labelsize", "lines.markersize", "lines.linewidth"]
_COLOURS: dict[type, tuple[str, ...]] = {
    Line2D: ("markerfacecolor", "markeredgecolor", "color"),
    Patch: ("facecolor", "edgecolor"),
    Collection: ("facecolor", "edgecolor"),
    Text: ("color",),
}


@cache
def _add_japanese_font() -> None:
    """The package is not imported, because that would change the user's own matplotlib settings."""
    spec = importlib.util.find_spec("matplotlib_fontja")
    assert spec and spec.origin
    font_manager.fontManager.addfont(Path(spec.origin).parent / "fonts" / "ipaexg.ttf")


@contextmanager
def styled(experiment: Experiment) -> Iterator[None]:
    """Draw in here. The user's own matplotlib settings are left as they were."""
    _add_japanese_font()
    style, document, settings = experiment.config.style, experiment.document, matplotlib.rcParams
    with matplotlib.style.context(Path(__file__).with_name("style.mplstyle"), after_reset=True):
        for key in _SCALED:
            settings[key] *= (style.size or 10) / 10  # type: ignore[index]
        for name in style.use:
            if not (path := document.folder / name).is_file() and name not in matplotlib.style.available:
                raise document.error(("style",), unknown("matplotlib style or file", name, matplotlib.style.available))
            matplotlib.style.use(path if path.is_file() else name)
        if style.font:
            fonts = ["serif", "sans-serif", "monospace", *sorted(font_manager.get_font_names())]
            if style.font not in fonts:
                raise document.error(("style", "font"), unknown("font on this machine", style.font, fonts))
            settings["font.family"] = [style.font, "DejaVu Sans", "IPAexGothic"]
        if style.dpi:
            settings["savefig.dpi"] = style.dpi
        yield


def make_grey(figure: Figure) -> None:
    """Replace every colour by the grey of the same lightness."""
    artists: list[Any] = figure.findobj()
    artists += [holder.get_bbox_patch() for holder in artists if isinstance(holder, Text)]
    artists += [getattr(holder, "arrow_patch", None) for holder in artists]
    for artist in artists:
        if isinstance(artist, AxesImage) and (values := np.asarray(artist.get_array())).ndim == 3:
            colours = values.reshape(-1, values.shape[-1]) / (1 if values.dtype.kind == "f" else 255)
            artist.set_data(_grey(colours).reshape(*values.shape[:2], 4))
        elif isinstance(artist, AxesImage | Collection) and artist.get_array() is not None:
            artist.set_cmap("gray")
        else:
            for name in next((names for kind, names in _COLOURS.items() if isinstance(artist, kind)), ()):
                if len(greys := _grey(getattr(artist, f"get_{name}")())):
                    artist.set(**{name: greys if isinstance(artist, Collection) else tuple(greys[0])})


def _grey(colours: Any) -> np.ndarray:
    rgba = to_rgba_array(colours).copy()
    rgba[:, :3] = (rgba[:, :3] @ [0.299, 0.587, 0.114]).clip(0, 1)[:, None]
    return rgba
