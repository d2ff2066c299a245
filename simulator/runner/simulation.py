"""Generate data and apply methods, block by block. This is the one loop that every run goes through."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from simulator.errors import RunError, user_traceback
from simulator.plan.calls import Analysis, Preparations, Recipe
from simulator.plan.streams import FIRST_BLOCK, block_of, generator, largest_block, words_drawn
from simulator.runner.incidents import Incidents, caught_warnings, is_machine_fault
from simulator.runner.outcomes import FAILED, Outcomes
from simulator.store.parts import Rows
from simulator.study.isolate import arrays, isolate
from simulator.values import describe

MAX_BYTES = 2**26


class Work(NamedTuple):
    """Replicates start..stop of some cells of one condition."""

    recipe: Recipe
    analyses: tuple[Analysis, ...]
    start: int
    stop: int


class Simulation:
    def __init__(self, names: dict[str, Any], reserved: dict[str, list[str]]) -> None:
        self.names, self.reserved = names, reserved
        self._preparations = Preparations(names)
        self._largest: dict[str, int] = {}

    def prepared(self, work: Work) -> Any:
        try:
            return self._preparations[work.recipe]
        except Exception as error:
            if is_machine_fault(error):
                raise
            where = describe(work.analyses[0].cell.levels)
            raise RunError(f"prepare failed at {where}.\n{user_traceback(error)}") from None

    def largest(self, work: Work) -> int:
        """The condition's largest block, from the size of one replicate's data or of its random draws."""
        call, key = work.recipe.generate, work.recipe.key
        if "batch" in call.supplied and key not in self._largest:
            prepared, rng = self.prepared(work), generator(f"{call.stream} size", 0)
            before = words_drawn(rng)
            with caught_warnings():
                data, failure = _attempt(call, self.names, rng, batch=2, prepared=prepared)
            fixed = {np.shape(array) for array in arrays(prepared)}
            held = sum(math.prod(shape) for shape in map(np.shape, arrays(data)) if shape not in fixed)
            size = 8 * max(held, words_drawn(rng) - before) // 2
            self._largest[key] = min(largest_block(size), FIRST_BLOCK) if failure else largest_block(size)
        return self._largest.get(key, 1)

    def blocks(self, work: Work) -> Iterator[tuple[int, int]]:
        largest, start = self.largest(work), work.start
        while start < work.stop:
            block = block_of(start, largest) if largest > 1 else (start, start + 1)
            yield block
            start = block[1]

    def analyse(self, analysis: Analysis, data: Any, block: int, prepared: Any) -> Any:
        result = analysis.method(self.names, block, isolate(data), prepared=prepared)
        if analysis.score:
            return analysis.score(self.names, block, isolate(data), result, prepared=prepared)
        return result

    def outcomes(self, analysis: Analysis, start: int = 0) -> Outcomes:
        method = analysis.cell.method
        source = f"score (for {method})" if analysis.score else method
        return Outcomes(analysis.cell, source, self.reserved[method], start)

    def run(self, work: Work, deadline: float = math.inf, blocks: Iterable[tuple[int, int]] = ()) -> list[Rows]:
        """Compute at least one block, and stop early once past the deadline or the limit on memory."""
        prepared, vectorised = self.prepared(work), "batch" in work.recipe.generate.supplied
        cells = [(analysis, self.outcomes(analysis, work.start), Incidents()) for analysis in work.analyses]
        with caught_warnings() as warned:
            for first, last in blocks or self.blocks(work):
                start, stop = max(first, work.start), min(last, work.stop)
                data, failure = _attempt(work.recipe.generate, self.names, first, batch=last - first, prepared=prepared)
                shared = dict(warned)
                for analysis, outcomes, incidents in cells:
                    result, error = (
                        (data, failure) if failure else _attempt(self.analyse, analysis, data, first, prepared)
                    )
                    if vectorised:
                        outcomes.add_block(result, last - first, slice(start - first, stop - first))
                    else:
                        outcomes.add_one(result)
                    if error:
                        incidents.error(error, start, stop)
                    if warned or shared:
                        for warning, stack in (shared | warned).values():
                            incidents.warning(warning, stack, start, stop)
                        warned.clear()
                del data, result
                if time.perf_counter() > deadline or sum(outcomes.nbytes for _, outcomes, _ in cells) > MAX_BYTES:
                    break
        largest = self.largest(work)
        return [
            Rows(analysis.cell, work.start, stop, own.columns(), own.sightings(), [*incidents.values()], largest)
            for analysis, own, incidents in cells
        ]


def _attempt(function: Any, *arguments: Any, **named: Any) -> tuple[Any, BaseException | None]:
    try:
        return function(*arguments, **named), None
    except (Exception, SystemExit) as error:
        if is_machine_fault(error):
            raise
        return FAILED, error
