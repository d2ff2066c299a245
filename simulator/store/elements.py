"""Read one element of a vector outcome without decoding all the others again."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np


class ElementCache:
    """Keeps decoded vectors in a temporary file, with each element's values together."""

    def __init__(self, folder: Path) -> None:
        place = str(folder) if os.access(folder, os.W_OK) else None
        self._file = tempfile.SpooledTemporaryFile(2**25, dir=place)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[Hashable, tuple[int, ...]] = {}
        self._lock = threading.Lock()

    def element(self, key: Hashable, element: int, decode: Callable[[], np.ndarray]) -> np.ndarray | None:
        """One row of the array that `decode` gives, which is called once for each key. None if it has no such row."""
        with self._lock:
            if key not in self._places:
                rows = np.atleast_2d(decode())
                self._places[key] = (self._file.seek(0, 2), *rows.shape)
                self._file.write(rows.tobytes())
            start, count, length = self._places[key]
            self._file.seek(start + 8 * length * element)
            return np.frombuffer(self._file.read(8 * length)) if element < count else None
