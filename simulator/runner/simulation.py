"""Generate data and apply methods, block by block. This is the one loop that every run goes through."""

import contextvars
import copy
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simulator.plan.calls import Analysis
from simulator.plan.streams import block_of, generator, is_used
from simulator.runner.caller import Caller
from simulator.runner.cutting import Uncuttable, cut, other_batch, pieces
from simulator.runner.incidents import Incidents, KnownFault, Warned, WarningLog, is_machine_fault
from simulator.runner.outcomes import FAILED, Outcomes
from simulator.runner.work import GENERATE, Work
from simulator.store.parts import Cost, Rows
from simulator.study.copies import arrays
from simulator.study.original import TWINS, Original

MAX_BYTES = 2**25

# Without a timeout, a call is put off once it has taken this many times as long as the longest of its fellows, and:
SLOW_FACTOR = 10
SLOW_SECONDS = 5  # at least this long,
WARM_UP_SECONDS = 60  # with this much more for a function's first call in a worker, which may import or compile

Announce = Callable[[int, int, int, int, int, float], None]  # takes the fields of a Position from `step` on


class Timing:
    """What a worker knows of how long calls take."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self.longest: dict[str, float] = {}  # seconds for each replicate, by the key of a cell or of data
        self.called: set[str] = set()


class Step:
    """One function's calls within a work: `generate`, or a method with `score`."""

    def __init__(self, number: int, key: str, function: str, work: Work, timing: Timing) -> None:
        self.number, self.key, self.function, self.timing = number, key, function, timing
        self.is_slow, self.seconds = work.is_slow, 0.0
        self.is_warm, self.longest = function in timing.called, timing.longest.get(key, 0.0)
        self.limit_for_one = self.limit(1)

    def limit(self, size: int, is_whole: bool = False) -> float:
        """The seconds after which a call for this many replicates is stopped.

        Under a timeout, a block gets only the time of one replicate, or what is usual for it, unless it `is_whole`.
        It is then searched for the replicates that are too slow, without waiting as long as all of them might take.
        """
        timeout, usual = self.timing.timeout, SLOW_FACTOR * self.longest * size
        if timeout:
            return timeout * size if is_whole else min(timeout * size, max(timeout, usual))
        if self.is_slow or not usual:
            return math.inf
        return max(SLOW_SECONDS, usual) + (0 if self.is_warm else WARM_UP_SECONDS)

    def learn(self, seconds: float, size: int) -> None:
        """Note how long a block took."""
        self.seconds += seconds
        if not self.is_warm:
            self.is_warm = True
            self.timing.called.add(self.function)
        elif seconds > self.longest * size:
            self.longest = self.timing.longest[self.key] = seconds / size
        else:
            return
        self.limit_for_one = self.limit(1)


class Attempt(NamedTuple):
    """What came of a method's call for some replicates."""

    start: int
    stop: int
    result: Any
    error: BaseException | None
    warned: Warned
    has_bystanders: bool = False


class Block:
    """The data of the replicates start..stop, with the settings that `generate` left."""

    __slots__ = ("start", "stop", "data", "context", "filters")
    data: Original
    context: contextvars.Context
    filters: list[Any]

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop


class Simulation:
    """Computes one work. With `is_plain`, methods get freshly generated data and no copy."""

    def __init__(
        self,
        caller: Caller,
        work: Work,
        largest: int,
        timing: Timing,
        announce: Announce = lambda *_: None,
        is_plain: bool = False,
    ) -> None:
        self.caller, self.work, self.largest, self.timing = caller, work, largest, timing
        self.announce, self.is_plain, self.log = announce, is_plain, WarningLog()
        self.generating = Step(GENERATE, work.generation.key, "generate", work, timing)
        self.steps = [Step(i, a.cell.key, a.cell.method, work, timing) for i, a in enumerate(work.analyses)]
        self.is_trial = False  # a trial only needs to know that a block failed, so it does not search it for a crash
        self.has_drawn = False  # whether the first block's data came from its `rng`

    def keep_only(self, number: int, start: int, stop: int) -> None:
        """Narrow the work to some replicates of one of its analyses."""
        self.work = self.work._replace(analyses=(self.work.analyses[number],), start=start, stop=stop)
        self.steps = [self.steps[number]]

    def blocks(self) -> Iterator[tuple[int, int]]:
        """The blocks that hold the work's replicates."""
        start = self.work.start
        while start < self.work.stop:
            block = block_of(start, self.largest) if self.largest > 1 else (start, start + 1)
            yield block
            start = block[1]

    def run(self, reserved: dict[str, list[str]], deadline: float = math.inf, blocks: Iterable[Any] = ()) -> list[Rows]:
        """Compute at least one block, and stop early once past the deadline or the limit on memory.

        `reserved` has the names that each method's outcomes cannot have.
        """
        work, log, is_vectorised = self.work, self.log, self.work.generation.is_vectorised
        cells = [
            (
                step,
                analysis,
                Outcomes(analysis, reserved[analysis.cell.method], work.start),
                Incidents(self.timing.timeout),
            )
            for step, analysis in zip(self.steps, work.analyses, strict=True)
        ]
        stop, count = work.start, 0
        with log.collecting():
            warnings.filters[:0] = self.caller.filters  # type: ignore[index]
            filters, now = list(warnings.filters), time.perf_counter()
            for first, last in blocks or self.blocks():
                start, stop = max(first, work.start), min(last, work.stop)
                block, failure = self.generate(first, last, filters, is_first=not count)
                from_generate, twins = log.take() if log.warned else None, dict(TWINS) if TWINS else None
                before, now, nbytes = now, time.perf_counter(), 0
                self.generating.learn(now - before, last - first)
                for step, analysis, outcomes, incidents in cells:
                    if from_generate:
                        incidents.add_warnings(from_generate, start, stop)
                    if is_vectorised:
                        whole = Attempt(first, last, FAILED, failure, {}, has_bystanders=last - first > 1)
                        for attempt in [whole] if failure else self.attempts(step, analysis, block):
                            _keep(attempt, start, stop, outcomes, incidents)
                    else:
                        result, error = (FAILED, failure) if failure else self._call(step, analysis, block)
                        outcomes.add_one(result)
                        if error:
                            incidents.add_error(error, start, stop)
                        if log.warned:
                            incidents.add_warnings(log.take(), start, stop)
                    if TWINS:
                        TWINS.clear()
                        TWINS.update(twins or ())
                    before, now = now, time.perf_counter()
                    step.learn(now - before, last - first)
                    nbytes += outcomes.nbytes
                TWINS.clear()
                if warnings.filters != filters:
                    warnings.filters[:] = filters  # type: ignore[index]
                count += last - first
                block = twins = result = attempt = None  # type: ignore[assignment]  # free the data before the next are made
                if now > deadline or nbytes > MAX_BYTES:
                    break
        return [
            Rows(
                cell=analysis.cell,
                start=work.start,
                stop=stop,
                outcomes=outcomes.columns(),
                outcome_types=outcomes.types(),
                incidents=list(incidents.groups.values()),
                largest_block=self.largest,
                cost=Cost((step.seconds + self.generating.seconds) / count, self.caller.seconds),
            )
            for step, analysis, outcomes, incidents in cells
        ]

    def generate(self, first: int, last: int, filters: list[Any], is_first: bool = False) -> tuple[Block, Any]:
        """A block, and the error if it could not be generated."""
        step, call, block = self.generating, self.work.generation.generate, Block(first, last)
        if self.work.faults and (fault := self.work.faults.get((step.key, first, last))):
            return block, KnownFault(fault)
        limit = step.limit_for_one if last - first == 1 else step.limit(last - first, is_whole=True)
        self.announce(GENERATE, first, last, first, last, limit)
        self.log.caller, block.context = step, self.caller.context.copy()
        rng = generator(call.stream, first)
        generators = [rng]  # data that have to be made again get a generator like it

        def make() -> Any:
            return self.caller.call(call, generators.pop() if generators else first, batch=last - first)

        try:
            block.data = block.context.run(Original, make, True, self.caller.constants, self.caller.shares_work)
        except BaseException as error:
            return block, self._failure(error)
        if self.is_plain and type(block.data.value) is not np.ndarray:
            block.data.stop_copying()
        block.filters = filters if warnings.filters == filters else list(warnings.filters)
        if is_first:
            self.has_drawn = is_used(rng)
        return block, None

    def _failure(self, error: BaseException) -> BaseException:
        is_ctrl_c = isinstance(error, KeyboardInterrupt) and not self.caller.shares_work  # a worker never gets one
        if is_ctrl_c or is_machine_fault(error):
            raise error
        return error

    def _call(
        self,
        step: Step,
        analysis: Analysis,
        block: Block,
        piece: tuple[int, int, Original] | None = None,
        is_whole: bool = False,
    ) -> tuple[Any, BaseException | None]:
        """A method's outcomes for a block or a piece of it, or else FAILED and the error."""
        start, stop, data = piece or (block.start, block.stop, block.data)
        if self.work.faults and (fault := self.work.faults.get((step.key, start, stop))):
            if not (is_whole and fault.may_have_more_time):
                return FAILED, KnownFault(fault)
        limit = step.limit_for_one if stop - start == 1 else step.limit(stop - start, is_whole)
        self.announce(step.number, block.start, block.stop, start, stop, limit)
        self.log.caller = step
        try:
            return block.context.copy().run(self._analyse, analysis, data, f"{start}-{stop}" if piece else start), None
        except BaseException as error:
            return FAILED, self._failure(error)
        finally:
            if warnings.filters != block.filters:
                warnings.filters[:] = block.filters  # type: ignore[index]

    def _analyse(self, analysis: Analysis, data: Original, block: int | str) -> Any:
        result = self.caller.call(analysis.method, block, data.get())
        return self.caller.call(analysis.score, block, data.get(), result) if analysis.score else result

    def attempts(self, step: Step, analysis: Analysis, block: Block) -> list[Attempt]:
        """Apply a method to a block. If that fails, cut the block until only the replicates at fault do.

        The whole block is searched whichever of its replicates are wanted, so the outcome depends on nothing else.
        """
        result, error = self._call(step, analysis, block, is_whole=self.is_trial)
        whole = Attempt(block.start, block.stop, result, error, self.log.take(), block.stop - block.start > 1)
        if error is None or not whole.has_bystanders or (self.is_trial and isinstance(error, KnownFault)):
            return [whole]
        found = self._isolate_failures(step, analysis, block)
        if isinstance(error, KnownFault) and error.fault.may_have_more_time:
            if not any(isinstance(attempt.error, KnownFault) for attempt in found):
                result, error = self._call(step, analysis, block, is_whole=True)
                return [whole._replace(result=result, error=error, warned=self.log.take())]
        if found and all(attempt.error for attempt in found):
            return [whole._replace(has_bystanders=False)]
        return found or [whole]

    def _isolate_failures(self, step: Step, analysis: Analysis, block: Block) -> list[Attempt]:
        """The attempts on ever smaller pieces of a block, or none if its data cannot be cut."""
        batch, call = block.stop - block.start, self.work.generation.generate
        found: list[Attempt] = []
        try:
            self.announce(GENERATE, block.start, block.stop, block.start, block.stop, math.inf)
            other = self.caller.context.copy().run(self.caller.call, call, block.start, batch=other_batch(batch))
            self.log.take()
            waiting = pieces(block.start, block.stop)[::-1]
            while waiting:
                start, stop = waiting.pop()
                make = partial(_piece, block.data, other, batch, slice(start - block.start, stop - block.start))
                result, error = self._call(
                    step, analysis, block, (start, stop, Original(make, True, self.caller.constants))
                )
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


def _piece(data: Original, other: Any, batch: int, chosen: slice) -> Any:
    return cut(data.value if data.is_intact else data.get(), other, batch, chosen)


def _keep(attempt: Attempt, start: int, stop: int, outcomes: Outcomes, incidents: Incidents) -> None:
    """Add the replicates of an attempt that lie in start..stop."""
    start, stop = max(start, attempt.start), min(stop, attempt.stop)
    if start < stop:
        kept = slice(start - attempt.start, stop - attempt.start)
        outcomes.add_block(attempt.result, attempt.stop - attempt.start, kept)
        if attempt.error:
            incidents.add_error(attempt.error, start, stop, attempt.has_bystanders)
        incidents.add_warnings(attempt.warned, start, stop)
