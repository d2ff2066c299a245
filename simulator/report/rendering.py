"""Turn figures into PNG and PDF files, on several cores where that is safe."""

import io
import multiprocessing
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

from fontTools import subset
from matplotlib.backends import backend_agg, backend_pdf  # noqa: F401 (once, and not in each fork)
from matplotlib.figure import Figure

from simulator.report.fitting import fit_text

Files = dict[str, bytes]  # by extension

_FIGURES: list[Figure] = []


@contextmanager
def _without_layout_tables() -> Iterator[None]:
    """Have fontTools drop a font's rules for placing glyphs. A PDF has no use for them, and they take half its time."""
    usual = getattr(subset.Options, "_drop_tables_default", [])
    subset.Options._drop_tables_default = [*usual, "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    try:
        yield
    finally:
        subset.Options._drop_tables_default = usual


@_without_layout_tables()
def files_of(figures: list[Figure], cores: int) -> list[Files]:
    """The files of some figures. On Linux, copies of this process each take a share of them."""
    count = min(cores, len(figures))
    if count < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return list(map(_files, figures))
    _FIGURES[:] = figures  # forks inherit them, and many cannot be pickled
    try:
        with ProcessPoolExecutor(count, multiprocessing.get_context("fork")) as pool:
            with warnings.catch_warnings(action="ignore"):  # of other threads, whose locks matplotlib does not need
                found = pool.map(_files_of_number, range(len(figures)))
            return list(found)
    finally:
        _FIGURES.clear()


def _files_of_number(number: int) -> Files:
    return _files(_FIGURES[number])


def _files(figure: Figure) -> Files:
    found = {}
    fit_text(figure)
    for extension, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
        figure.savefig(buffer := io.BytesIO(), format=extension, metadata=metadata)
        found[extension] = buffer.getvalue()
    return found
