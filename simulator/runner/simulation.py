"""Generate data and apply methods, block by block. This is the one loop that every run goes through."""

import contextvars
import copy
import math
import warnings
from collections.abc import Callable, Container
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from simulator.plan.calls import Analysis
from simulator.plan.streams import block_of
from simulator.runner.caller import BoundCall, Caller
from simulator.runner.cutting import Uncuttable, cut, other_batch, pieces
from simulator.runner.incidents import Incidents, KnownFault, Warned, WarningLog, is_machine_fault
from simulator.runner.outcomes import FAILED, Outcomes
from simulator.runner.timing import Step, Timing
from simulator.runner.work import GENERATE, Work
from simulator.store.parts import Cost, Rows
from simulator.study.copies import CachedWork, Copies
from simulator.study.objects import arrays

MAX_BYTES = 2**25

Announce = Callable[[int, int, int, int, int, float, float], None]  # takes the fields of a Position from `step` on


class Attempt(NamedTuple):
    """What came of a method's call for some replicates."""

    start: int
    stop: int
    result: Any
    error: BaseException | None
    warned: Warned
    has_bystanders: bool = False


class Block:
    """The data of the replicates start..stop, with the settings that `generate` left; or else its error."""

    __slots__ = ("start", "stop", "data", "context", "filters", "error")
    start: int
    stop: int
    data: Copies
    context: contextvars.Context
    filters: list[Any]
    error: BaseException | None


class Analyser:
    """One cell's method and `score`, and what they have given so far."""

    def __init__(self, analysis: Analysis, caller: Caller, step: Step, start: int) -> None:
        self.cell, self.step = analysis.cell, step
        self.method = BoundCall(analysis.method, caller)
        self.score = BoundCall(analysis.score, caller) if analysis.score else None
        self.outcomes, self.incidents = Outcomes(analysis, start), Incidents(step.timing.timeout)

    def analyse(self, data: Copies, start: int, stop: int, block: int | str) -> Any:
        """What the method and `score` make of some data."""
        result = self.method.call(start, stop, block, data.get())
        return self.score.call(start, stop, block, data.get(), result) if self.score else result

    def keep(self, attempt: Attempt, start: int, stop: int) -> None:
        """Add the replicates of an attempt that lie in start..stop."""
        start, stop = max(start, attempt.start), min(stop, attempt.stop)
        if start < stop:
            kept = slice(start - attempt.start, stop - attempt.start)
            self.outcomes.add_block(attempt.result, attempt.stop - attempt.start, kept)
            if attempt.error:
                self.incidents.add_error(attempt.error, start, stop, attempt.has_bystanders)
            self.incidents.add_warnings(attempt.warned, start, stop)


class Simulation:
    """Computes one work, in blocks of at most the `largest` size. Any `methods` leave the others out."""

    def __init__(
        self, caller: Caller, work: Work, largest: int, timing: Timing, announce: Announce, methods: Container[str] = ()
    ) -> None:
        self.caller, self.work, self.largest, self.announce = caller, work, largest, announce
        self.log, self.lessons, self.is_vectorised = WarningLog(), timing.lessons, work.generation.is_vectorised
        self.generate = BoundCall(work.generation.generate, caller)
        self.generating = Step(GENERATE, "generate", work, timing)
        self.analysers = [
            Analyser(analysis, caller, Step(number, analysis.cell.method, work, timing), work.start)
            for number, analysis in enumerate(work.analyses)
            if not methods or analysis.cell.method in methods
        ]
        self.steps = [self.generating, *(analyser.step for analyser in self.analysers)]
        self.stop, self.generated = work.start, 0  # how far it has got; with the surplus of its blocks
        has_several_calls = len(self.analysers) > 1 or work.analyses[0].score is not None
        self._shares_work = has_several_calls and caller.lessons is not None
        self._now, self._nbytes = 0.0, 0

    def run(self, deadline: float) -> None:
        """Compute at least the first block, and go on until the deadline or the limit on memory."""
        with self.log.collecting():
            warnings.filters[:0] = self.caller.filters  # type: ignore[index]
            filters, self._now = list(warnings.filters), perf_counter()
            while self.stop < self.work.stop:
                if self.generated and (self._now > deadline or self._nbytes > MAX_BYTES):
                    break
                first, last = block_of(self.stop, self.largest) if self.largest > 1 else (self.stop, self.stop + 1)
                self._analyse_block(self.generate_block(first, last, filters))
                if warnings.filters != filters:
                    warnings.filters[:] = filters  # type: ignore[index]

    def generate_block(self, first: int, last: int, filters: list[Any]) -> Block:
        """Call `generate`. `filters` are the warning filters as they stand."""
        step, block = self.generating, Block()
        block.start, block.stop, block.error = first, last, None
        if self.work.faults and (fault := self.work.faults.get((step.key, first, last))):
            block.error = KnownFault(fault)
            return block
        limit = step.limit_for_one if last - first == 1 else step.limit(last - first, is_whole=True)
        self.announce(GENERATE, first, last, first, last, limit, self.lessons.warm_up)
        self.log.caller, step.was_called, block.context = step, True, self.caller.context.copy()
        make = partial(self.generate.call, first, last, first)
        try:
            block.data = block.context.run(Copies, make, self.caller.shared, not self.work.is_plain)
        except BaseException as error:
            block.error = self._failure(error)
            return block
        block.filters = filters if warnings.filters == filters else list(warnings.filters)
        if block.data.classes and self._shares_work:
            CachedWork.current = CachedWork(block.data, self.caller.generators)
        return block

    def _analyse_block(self, block: Block) -> None:
        """Apply each method to a block, and keep the replicates that the work asks for."""
        log, size, start = self.log, block.stop - block.start, self.stop
        stop = block.stop if block.stop < self.work.stop else self.work.stop
        from_generate = log.take() if log.warned else None
        now, nbytes = perf_counter(), 0
        self.generating.learn(now - self._now, size)
        for analyser in self.analysers:
            if from_generate:
                analyser.incidents.add_warnings(from_generate, start, stop)
            if self.is_vectorised:
                for attempt in self.attempts(analyser, block):
                    analyser.keep(attempt, start, stop)
            else:
                result, error = (FAILED, block.error) if block.error else self._try(analyser, block)
                analyser.outcomes.add_one(result)
                if error:
                    analyser.incidents.add_error(error, start, stop)
                if log.warned:
                    analyser.incidents.add_warnings(log.take(), start, stop)
            before, now = now, perf_counter()
            analyser.step.learn(now - before, size)
            nbytes += analyser.outcomes.nbytes
        if CachedWork.current:
            CachedWork.current = None
        self.stop, self.generated, self._now, self._nbytes = stop, self.generated + size, now, nbytes

    def _try(
        self, analyser: Analyser, block: Block, piece: tuple[int, int, Copies] | None = None, is_whole: bool = False
    ) -> tuple[Any, BaseException | None]:
        """A method's outcomes for a block or a piece of it, or else FAILED and the error."""
        step, (start, stop, data) = analyser.step, piece or (block.start, block.stop, block.data)
        if self.work.faults and (fault := self.work.faults.get((step.key, start, stop))):
            if not (is_whole and fault.may_have_more_time):
                return FAILED, KnownFault(fault)
        limit = step.limit_for_one if stop - start == 1 else step.limit(stop - start, is_whole)
        self.announce(step.number, block.start, block.stop, start, stop, limit, self.lessons.warm_up)
        self.log.caller, step.was_called = step, True
        try:
            stream = f"{start}-{stop}" if piece else start
            return block.context.copy().run(analyser.analyse, data, start, stop, stream), None
        except BaseException as error:
            return FAILED, self._failure(error)
        finally:
            if warnings.filters != block.filters:
                warnings.filters[:] = block.filters  # type: ignore[index]

    def _failure(self, error: BaseException) -> BaseException:
        is_ctrl_c = isinstance(error, KeyboardInterrupt) and self.caller.lessons is None  # a worker never gets one
        if is_ctrl_c or is_machine_fault(error):
            raise error
        return error

    def attempts(self, analyser: Analyser, block: Block) -> list[Attempt]:
        """Apply a method to a block. If that fails, cut the block until only the replicates at fault do.

        The whole block is searched whichever of its replicates are wanted, so the outcome depends on nothing else.
        """
        is_trial = self.work.is_trial
        result, error = (FAILED, block.error) if block.error else self._try(analyser, block, is_whole=is_trial)
        whole = Attempt(block.start, block.stop, result, error, self.log.take(), block.stop - block.start > 1)
        if error is None or block.error or not whole.has_bystanders or (is_trial and isinstance(error, KnownFault)):
            return [whole]
        found = self._isolate_failures(analyser, block)
        if isinstance(error, KnownFault) and error.fault.may_have_more_time:
            if not any(isinstance(attempt.error, KnownFault) for attempt in found):
                result, error = self._try(analyser, block, is_whole=True)
                return [whole._replace(result=result, error=error, warned=self.log.take())]
        if found and all(attempt.error for attempt in found):
            return [whole._replace(has_bystanders=False)]
        return found or [whole]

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
                result, error = self._try(analyser, block, (start, stop, Copies(make, self.caller.shared)))
                warned = self.log.take()
                if error and stop - start > 1:
                    waiting += pieces(start, stop)[::-1]
                elif any(np.shape(array)[:1] != (stop - start,) for array in arrays(result)):
                    raise Uncuttable
                else:
                    found.append(Attempt(start, stop, FAILED if error else copy.deepcopy(result), error, warned))
        except Exception as error:
            self._failure(error)
            return []
        return found

    def rows(self) -> list[Rows]:
        """What each cell has given."""
        return [
            Rows(
                cell=analyser.cell,
                start=self.work.start,
                stop=self.stop,
                outcomes=analyser.outcomes.columns(),
                outcome_types=analyser.outcomes.types(),
                incidents=list(analyser.incidents.groups.values()),
                largest_block=self.largest,
                cost=Cost((analyser.step.seconds + self.generating.seconds) / self.generated, self.caller.seconds),
            )
            for analyser in self.analysers
        ]


def _piece(data: Copies, other: Any, batch: int, chosen: slice) -> Any:
    return cut(data.get() if data.uncopied is None else data.value, other, batch, chosen)
