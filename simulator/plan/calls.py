"""Calls of the study's functions, written down so that any worker can make them."""

from typing import Any, NamedTuple

import numpy as np

from simulator.plan.design import Cell
from simulator.plan.streams import generator
from simulator.study.isolate import arrays, isolate

SHARED_BYTES = 2**20  # prepared arrays this large are shared read-only, because a copy for each call would dominate


class Call(NamedTuple):
    """How to call one function of the study."""

    function: str
    arguments: dict[str, Any]
    supplied: tuple[str, ...]  # which of rng, batch and prepared it takes
    stream: str

    def __call__(self, names: dict[str, Any], block: Any, *leading: Any, batch: int = 1, prepared: Any = None) -> Any:
        """Call the function for the block that starts at this replicate, or with a generator given in its place."""
        arguments = {name: isolate(value) for name, value in self.arguments.items()}
        if "rng" in self.supplied:
            arguments["rng"] = generator(self.stream, block) if isinstance(block, int) else block
        if "batch" in self.supplied:
            arguments["batch"] = batch
        if "prepared" in self.supplied:
            arguments["prepared"] = isolate(prepared)
        return names[self.function](*leading, **arguments)


class Recipe(NamedTuple):
    """How to make a condition's data."""

    prepare: Call | None
    generate: Call
    prepare_key: str
    key: str


class Analysis(NamedTuple):
    """How to fill one cell from that data."""

    cell: Cell
    method: Call
    score: Call | None


class Preparations:
    """The results of `prepare` for the last few conditions."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self.recent: list[tuple[str, Any]] = []

    def __getitem__(self, recipe: Recipe) -> Any:
        if recipe.prepare is None:
            return None
        for key, prepared in self.recent:
            if key == recipe.prepare_key:
                return prepared
        prepared = recipe.prepare(self.names, 0)
        for array in arrays(prepared):
            if isinstance(array, np.ndarray) and array.nbytes >= SHARED_BYTES:
                array.setflags(write=False)
        self.recent = [(recipe.prepare_key, prepared), *self.recent[:1]]
        return prepared
