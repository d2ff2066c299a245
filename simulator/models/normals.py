"""NumPy's normal draws, bit for bit, in one compiled loop. Importing this module imports numba."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba.np.random._constants import fi_double as HEIGHTS
from numba.np.random._constants import ki_double as INSIDE
from numba.np.random._constants import wi_double as WIDTHS
from numba.np.random._constants import ziggurat_nor_inv_r as TAIL_SCALE
from numba.np.random._constants import ziggurat_nor_r as TAIL

from simulator.models.compiling import compiled, compiling

NAME = "the normal draws"
LARGE = 1024  # draws in one call, for which handing the generator's state over pays
State = tuple[Any, Any, Any, Any]


@compiled
def _word(state: State) -> tuple[Any, State]:
    """One step of SFC64."""
    a, b, c, counter = state
    word, rotated = a + b + counter, (c << np.uint64(24)) | (c >> np.uint64(40))
    return word, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + word, counter + np.uint64(1))


@compiled
def _uniform(state: State) -> tuple[float, State]:
    word, state = _word(state)
    return np.int64(word >> np.uint64(11)) * 2.0**-53, state


@compiled
def _fill(words: np.ndarray, out: np.ndarray) -> None:
    """Marsaglia and Tsang's ziggurat. A word gives a layer, a sign and a size, which nearly always lies inside it."""
    state, i = (words[0], words[1], words[2], words[3]), 0
    while i < len(out):
        word, state = _word(state)
        layer, size = word & np.uint64(255), (word >> np.uint64(9)) & np.uint64(2**52 - 1)
        x = np.int64(size) * WIDTHS[layer] * (1 - np.int64((word >> np.uint64(7)) & np.uint64(2)))
        if size >= INSIDE[layer] and layer:
            u, state = _uniform(state)
            if not (HEIGHTS[layer - np.uint64(1)] - HEIGHTS[layer]) * u + HEIGHTS[layer] < math.exp(-0.5 * x * x):
                continue
        elif size >= INSIDE[layer]:
            beyond = height = 0.0
            while not 2 * height > beyond * beyond:
                u, state = _uniform(state)
                v, state = _uniform(state)
                beyond, height = -TAIL_SCALE * math.log1p(-u), -math.log1p(-v)
            x = -(TAIL + beyond) if size & np.uint64(256) else TAIL + beyond
        out[np.uintp(i)] = x
        i += 1
    words[0], words[1], words[2], words[3] = state


def _count(size: Any) -> int:
    return math.prod(size) if hasattr(size, "__len__") else size


class QuickGenerator(np.random.Generator):
    """A Generator on SFC64 whose large calls of `normal` and `standard_normal` are quicker, and give the same."""

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:  # type: ignore[override]
        if size is None or dtype is not np.float64 or out is not None or _count(size) < LARGE:
            return super().standard_normal(size, dtype, out)
        state, values = self.bit_generator.state, np.empty(size)
        _fill(state["state"]["state"], values.reshape(-1))
        self.bit_generator.state = state
        return values

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:  # type: ignore[override]
        means, sds = np.asarray(loc), np.asarray(scale)
        shape = np.broadcast_shapes(means.shape, sds.shape) if size is None else size
        is_plain = {means.dtype.kind, sds.dtype.kind} <= set("if") and not np.signbit(sds).any()
        if not is_plain or _count(shape) < LARGE:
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
            kind(np.random.SFC64(1)).normal(0.1, 0.3, 50_000) for kind in (QuickGenerator, np.random.Generator)
        )
    return QuickGenerator if np.array_equal(ours, theirs) else np.random.Generator
