"""Calls of the study's functions, written down so that any worker can make them."""

from typing import Any, NamedTuple

from simulator.plan.cells import Cell

SUPPLIED = ("rng", "batch", "prepared", "replicate")  # the arguments that the engine gives, and a config cannot
SEEDS = ("seed", "random_state")  # those that it gives unless the config or a default does


class Call(NamedTuple):
    """How to call one function of the study."""

    function: str
    arguments: dict[str, Any]
    supplied: tuple[str, ...]  # which of SUPPLIED and SEEDS it takes
    stream: str
    replicates: int  # the most that the config asks for
    is_vectorised: bool  # it is for a block of replicates
    data_names: tuple[str, ...] = ()  # the parameters that the data are spread over, as in fit(x, y)

    def takes(self, name: str) -> bool:
        """Whether it takes one of SUPPLIED."""
        return name in self.supplied


class Generation(NamedTuple):
    """How to make a condition's data."""

    prepare: Call | None
    generate: Call
    prepare_key: str  # the same for conditions that `prepare` cannot tell apart
    key: str  # the same for conditions that have the same data

    @property
    def is_vectorised(self) -> bool:
        """Whether one call makes a block of replicates."""
        return self.generate.is_vectorised


class Analysis(NamedTuple):
    """How to fill one cell from that data."""

    cell: Cell
    method: Call
    score: Call | None
    reserved: tuple[str, ...]  # the other columns of its method's table, whose names an outcome cannot have
