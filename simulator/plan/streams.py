"""Random numbers from identity: which block a replicate is in, and that block's generator."""

import numpy as np

from simulator.study.generators import Seed

VERSION = 1  # stored work is reused only under the same version; a seed's numbers are promised not to change
FIRST_BLOCK = 128
LARGEST_BLOCK = 16_384
BLOCK_BYTES = 2**20
_SEEDING_WORDS = 13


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


def generator(stream: str, block: int | str) -> np.random.Generator:
    """The generator of the block that starts at this replicate."""
    return np.random.Generator(np.random.SFC64(Seed(f"{stream}:{block}")))  # type: ignore[arg-type]


def words_drawn(rng: np.random.Generator) -> int:
    """How many 64-bit words have been drawn from one of our generators. SFC64 counts them in its state."""
    return int(rng.bit_generator.state["state"]["state"][3]) - _SEEDING_WORDS


def is_used(rng: np.random.Generator) -> bool:
    """Whether anything has been drawn or spawned from one of our generators."""
    return words_drawn(rng) > 0 or "_parent" in vars(rng.bit_generator.seed_seq)
