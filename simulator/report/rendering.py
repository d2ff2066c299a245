"""Turn figures into PNG and PDF files, on several cores where that is safe."""

import io
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fontTools import subset
from matplotlib.backends import backend_agg, backend_pdf  # noqa: F401 (once, and not in each fork)
from matplotlib.figure import Figure

Files = dict[str, bytes]  # by extension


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
    count = max(1, min(cores, len(figures))) if sys.platform == "linux" else 1
    waiting = [_in_a_fork(figures[first::count]) for first in range(1, count)]
    found: list[Files] = [{}] * len(figures)
    try:
        found[::count] = map(_files, figures[::count])
    finally:
        shares = [wait() for wait in waiting]
    for first, share in enumerate(shares, 1):
        found[first::count] = share or map(_files, figures[first::count])
    return found


def _files(figure: Figure) -> Files:
    found = {}
    for extension, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
        figure.savefig(buffer := io.BytesIO(), format=extension, metadata=metadata)
        figure.set_layout_engine("none")  # lay out once, not for each format
        found[extension] = buffer.getvalue()
    return found


def _in_a_fork(figures: list[Figure]) -> Callable[[], list[Files] | None]:
    """Begin some figures' files. Returns a function that waits for them, and gives None if anything went wrong."""
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore"):  # of other threads, whose locks matplotlib does not need
        child = os.fork()
    if child == 0:
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                pickle.dump(list(map(_files, figures)), pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)

    def wait() -> list[Files] | None:
        with open(reading, "rb") as pipe:
            sent = pipe.read()
        return pickle.loads(sent) if os.waitpid(child, 0)[1] == 0 else None

    return wait
