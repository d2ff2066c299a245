"""NumPy's normal draws, bit for bit, by numba's quicker loop. Importing this module imports numba."""

from functools import cache
from typing import Any

import numpy as np

from simulator.models.compiling import compiled, compiling

NAME = "the normal draws"
LARGE = 4096  # draws in one call, for which handing the generator to numba pays


@compiled
def _fill(rng: np.random.Generator, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = rng.standard_normal()


class QuickGenerator(np.random.Generator):
    """A Generator whose large calls of `normal` and `standard_normal` are quicker, and give the same."""

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:  # type: ignore[override]
        if size is None or dtype is not np.float64 or out is not None or np.prod(size) < LARGE:
            return super().standard_normal(size, dtype, out)
        _fill(self, (values := np.empty(size)).reshape(-1))
        return values

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:  # type: ignore[override]
        means, sds = np.asarray(loc), np.asarray(scale)
        shape = np.broadcast_shapes(means.shape, sds.shape) if size is None else size
        is_plain = {means.dtype.kind, sds.dtype.kind} <= set("if") and not np.signbit(sds).any()
        if not is_plain or np.prod(shape) < LARGE:
            return super().normal(loc, scale, size)
        values = self.standard_normal(shape)
        if sds.ndim or sds != 1:
            values *= sds
        values += means
        return values


@cache
def quick_generator() -> type[np.random.Generator]:
    """QuickGenerator, once it has given the same as NumPy here; otherwise NumPy's own."""
    with compiling(NAME):
        ours, theirs = (
            kind(np.random.SFC64(1)).normal(0.1, 0.3, LARGE) for kind in (QuickGenerator, np.random.Generator)
        )
    return QuickGenerator if np.array_equal(ours, theirs) else np.random.Generator
