"""Random numbers from identity: which block a replicate is in, and that block's generator."""

import ctypes
from hashlib import shake_128
from typing import Any

import numpy as np

from simulator.study.generators import Seed

VERSION = 1  # stored work is reused only under the same version; a seed's numbers are promised not to change
FIRST_BLOCK = 128
LARGEST_BLOCK = 16_384
BLOCK_BYTES = 2**20
_SEEDING_WORDS = 13
_AHEAD = 512  # replicates whose generators are seeded together


def block_of(replicate: int, largest: int) -> tuple[int, int]:
    """The start and stop of a replicate's block.

    Blocks grow with the replicate's number, to at most an eighth of it, so little is drawn only to be discarded.
    All sizes are powers of two, so a boundary for one value of `largest` is one for every smaller value too.
    """
    size = min(largest, max(FIRST_BLOCK, (1 << replicate.bit_length()) // 16))
    start = replicate - replicate % size
    return start, start + size


def largest_block(bytes_each: int) -> int:
    """The largest block whose data stay near the processor's cache."""
    fitting = max(1, BLOCK_BYTES // max(1, bytes_each))
    return min(LARGEST_BLOCK, 1 << (fitting.bit_length() - 1))


def generator(stream: str, block: int | str, kind: type[np.random.Generator] = np.random.Generator) -> Any:
    """The generator of the block that starts at this replicate."""
    return kind(np.random.SFC64(Seed(f"{stream}:{block}")))  # type: ignore[arg-type]


class Stream:
    """Gives what `generator` does. For replicate after replicate it is quicker, by setting one generator's state."""

    def __init__(self, stream: str) -> None:
        self._stream, self._calls = stream, 0
        self._states: dict[int | str, bytes] = {}

    def generator(self, block: int | str) -> np.random.Generator:
        """The generator of the block that starts at this replicate. It serves until the next is asked for."""
        if (state := self._states.get(block)) is None:
            self._calls += 1
            if self._calls < _AHEAD // 8 or isinstance(block, str):
                return generator(self._stream, block)
            self._seed_ahead(block)
            state = self._states[block]
        self._memory[:] = state
        self._seed.__dict__ = {"identity": f"{self._stream}:{block}"}
        return self._generator

    def _seed_ahead(self, first: int) -> None:
        """Seed as NumPy's SFC64 does: three words and a counter, and twelve steps. A test compares the two."""
        blocks, prefix = range(first, first + _AHEAD), f"{self._stream}:".encode()
        hashes = b"".join([shake_128(b"%s%d" % (prefix, block)).digest(24) for block in blocks])
        words: Any = np.frombuffer(hashes, np.uint64)
        a, b, c = words.reshape(-1, 3).T.copy()
        for counter in range(1, _SEEDING_WORDS):
            a, b, c = b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + a + b + np.uint64(counter)
        states = np.column_stack([a, b, c, np.full_like(a, _SEEDING_WORDS), np.zeros_like(a)])  # no spare half word
        self._states = dict(zip(blocks, states.view("V40").ravel().tolist(), strict=True))
        self._seed = Seed("")
        self._generator = np.random.Generator(bits := np.random.SFC64(self._seed))  # type: ignore[arg-type]
        self._memory = memoryview((ctypes.c_ubyte * 40).from_address(bits.ctypes.state_address)).cast("B")


def words_drawn(rng: np.random.Generator) -> int:
    """How many 64-bit words have been drawn from one of our generators. SFC64 counts them in its state."""
    return int(rng.bit_generator.state["state"]["state"][3]) - _SEEDING_WORDS


def is_used(rng: np.random.Generator) -> bool:
    """Whether anything has been drawn or spawned from one of our generators."""
    return words_drawn(rng) > 0 or "_parent" in vars(rng.bit_generator.seed_seq)
