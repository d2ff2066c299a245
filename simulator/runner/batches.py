"""Simulate a vectorised study, block by block. A block that fails is cut until only the replicates at fault do."""

import contextvars
import copy
import math
import warnings
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from simulator.plan.streams import block_of
from simulator.runner.cutting import Uncuttable, cut, other_batch, pieces
from simulator.runner.incidents import KnownFault, Warned
from simulator.runner.outcomes import FAILED
from simulator.runner.simulation import MAX_BYTES, Analyser, Simulation
from simulator.runner.work import GENERATE
from simulator.study.copies import Copies
from simulator.study.objects import arrays


class Block(NamedTuple):
    """The data of the replicates start..stop, with the settings that `generate` left."""

    start: int
    stop: int
    data: Copies
    context: contextvars.Context
    filters: list[Any]


class Attempt(NamedTuple):
    """What came of a method's call for some replicates."""

    start: int
    stop: int
    result: Any
    error: BaseException | None
    warned: Warned
    has_bystanders: bool = False


class BatchSimulation(Simulation):
    def _loop(self, deadline: float, filters: list[Any]) -> None:
        now = perf_counter()
        while self.stop < self.work.stop:
            first, last = block_of(self.stop, self.largest)
            start, stop, block = self.stop, min(last, self.work.stop), None
            try:
                block = self._generate_block(first, last)
            except BaseException as error:
                failed = Attempt(first, last, FAILED, self.failure(error), {}, has_bystanders=last - first > 1)
            from_generate = self.log.take()
            now = self.generating.learn(now, last - first)
            for analyser in self.analysers:
                analyser.incidents.add(None, from_generate, start, stop)
                for attempt in self._attempts(analyser, block) if block else [failed]:
                    _keep(analyser, attempt, start, stop)
                now = analyser.step.learn(now, last - first)
            warnings.filters[:] = filters  # type: ignore[index]
            self.stop, self.generated = stop, self.generated + last - first
            if now > deadline or sum(analyser.outcomes.nbytes for analyser in self.analysers) > MAX_BYTES:
                break

    def _generate_block(self, start: int, stop: int) -> Block:
        step, context = self.generating, self.caller.context.copy()
        self.raise_known_fault(step, start, stop)
        self.log.caller, step.was_called = step, True
        self.announce(GENERATE, start, stop, start, stop, step.limit(stop - start, is_whole=True), self.lessons.warm_up)
        data = context.run(self.generate.call, start, stop, start)
        return Block(start, stop, self.copies_of(data, start, stop), context, list(warnings.filters))

    def _attempt(
        self,
        analyser: Analyser,
        block: Block,
        start: int,
        stop: int,
        get_data: Callable[[], Any],
        is_whole: bool = False,
    ) -> Attempt:
        """Apply a method to a block or to a piece of it. `is_whole` is as for `Step.limit`."""
        step, fault = analyser.step, self.work.faults.get((analyser.step.key, start, stop))
        if fault and not (is_whole and fault.may_have_more_time):
            return Attempt(start, stop, FAILED, KnownFault(fault), {})
        self.log.caller, step.was_called = step, True
        limit = step.limit(stop - start, is_whole)
        self.announce(step.number, block.start, block.stop, start, stop, limit, self.lessons.warm_up)
        stream: int | str = start if (start, stop) == (block.start, block.stop) else f"{start}-{stop}"
        try:
            result = block.context.copy().run(analyser.analyse, start, stop, stream, get_data)
            return Attempt(start, stop, result, None, self.log.take())
        except BaseException as error:
            return Attempt(start, stop, FAILED, self.failure(error), self.log.take())
        finally:
            warnings.filters[:] = block.filters  # type: ignore[index]

    def _attempts(self, analyser: Analyser, block: Block) -> list[Attempt]:
        """Apply a method to a block, and to its pieces if that fails.

        The whole block is searched whichever of its replicates are wanted, so the outcome depends on nothing else.
        """
        on_whole = partial(self._attempt, analyser, block, block.start, block.stop, block.data.get)
        whole = on_whole(is_whole=self.work.is_trial)
        fault = whole.error.fault if isinstance(whole.error, KnownFault) else None
        if whole.error is None or block.stop - block.start == 1 or (self.work.is_trial and fault):
            return [whole]
        found = self._isolate_failures(analyser, block)
        if fault and fault.may_have_more_time and not any(isinstance(piece.error, KnownFault) for piece in found):
            return [on_whole(is_whole=True)._replace(has_bystanders=True)]
        if found and all(piece.error for piece in found):
            return [whole]
        return found or [whole._replace(has_bystanders=True)]

    def _isolate_failures(self, analyser: Analyser, block: Block) -> list[Attempt]:
        """The attempts on ever smaller pieces of a block, or none if its data cannot be cut."""
        first, batch = block.start, block.stop - block.start
        found: list[Attempt] = []
        try:
            self.announce(GENERATE, first, block.stop, first, block.stop, math.inf, self.lessons.warm_up)
            other = self.caller.context.copy().run(self.generate.call, first, first + other_batch(batch), first)
            self.log.take()
            waiting = pieces(first, block.stop)[::-1]
            while waiting:
                start, stop = waiting.pop()
                make = partial(_piece, block.data, other, batch, slice(start - first, stop - first))
                attempt = self._attempt(analyser, block, start, stop, Copies(make(), make, self.caller.shared).get)
                if attempt.error and stop - start > 1:
                    waiting += pieces(start, stop)[::-1]
                elif any(np.shape(array)[:1] != (stop - start,) for array in arrays(attempt.result)):
                    raise Uncuttable
                else:
                    found.append(attempt if attempt.error else attempt._replace(result=copy.deepcopy(attempt.result)))
        except Exception as error:
            self.failure(error)
            return []
        return found

    def result_of(self, replicate: int) -> tuple[Any, int, int]:
        warnings.filters[:0] = self.caller.filters  # type: ignore[index]
        attempts = self._attempts(self.analysers[0], self._generate_block(self.work.start, self.work.stop))
        attempt = next(attempt for attempt in attempts if attempt.start <= replicate < attempt.stop)
        if attempt.error:
            raise attempt.error
        return attempt.result, attempt.start, attempt.stop


def _piece(data: Copies, other: Any, batch: int, chosen: slice) -> Any:
    return cut(data.get() if data.uncopied is None else data.value, other, batch, chosen)


def _keep(analyser: Analyser, attempt: Attempt, start: int, stop: int) -> None:
    """Add the replicates of an attempt that lie in start..stop."""
    start, stop = max(start, attempt.start), min(stop, attempt.stop)
    if start < stop:
        kept = slice(start - attempt.start, stop - attempt.start)
        analyser.outcomes.add_block(attempt.result, attempt.stop - attempt.start, kept)
        analyser.incidents.add(attempt.error, attempt.warned, start, stop, attempt.has_bystanders)


def simulation_class(is_vectorised: bool) -> type[Simulation]:
    """The kind of simulation that a study needs."""
    return BatchSimulation if is_vectorised else Simulation
