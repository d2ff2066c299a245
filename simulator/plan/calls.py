"""Calls of the study's functions, written down so that any worker can make them."""

from typing import Any, NamedTuple

from simulator.plan.cells import Cell

SUPPLIED = ("rng", "batch", "prepared")  # the arguments that the engine gives, and a config cannot


class Call(NamedTuple):
    """How to call one function of the study."""

    function: str
    arguments: dict[str, Any]
    supplied: tuple[str, ...]  # which of SUPPLIED it takes
    stream: str


class Generation(NamedTuple):
    """How to make a condition's data."""

    prepare: Call | None
    generate: Call
    prepare_key: str  # the same for conditions that `prepare` cannot tell apart
    key: str  # the same for conditions that have the same data

    @property
    def is_vectorised(self) -> bool:
        """Whether one call makes a block of replicates."""
        return "batch" in self.generate.supplied


class Analysis(NamedTuple):
    """How to fill one cell from that data."""

    cell: Cell
    method: Call
    score: Call | None
