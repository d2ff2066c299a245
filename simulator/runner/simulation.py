"""Generate data and apply methods, one replicate after another. `batches.py` does it for blocks of replicates."""

import math
import warnings
from collections.abc import Callable, Container
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from simulator.plan.calls import Analysis
from simulator.runner.caller import BoundCall, Caller
from simulator.runner.incidents import Incidents, KnownFault, WarningLog, is_machine_fault
from simulator.runner.outcomes import FAILED, Outcomes
from simulator.runner.timing import Step, Timing
from simulator.runner.work import GENERATE, Work
from simulator.store.parts import Cost, Rows
from simulator.study.copies import CachedWork, Copies

MAX_BYTES = 2**25
_FLOAT = np.dtype(float)

Announce = Callable[[int, int, int, int, int, float, float], None]  # takes the fields of a Position from `step` on


class Analyser:
    """One cell's method and `score`, and what they have given so far."""

    def __init__(self, analysis: Analysis, caller: Caller, step: Step, start: int) -> None:
        self.cell, self.step = analysis.cell, step
        self.method = BoundCall(analysis.method, caller)
        self.score = BoundCall(analysis.score, caller) if analysis.score else None
        self.outcomes, self.incidents = Outcomes(analysis, start), Incidents(step.timing.timeout)

    def analyse(self, start: int, stop: int, block: int | str, get_data: Callable[[], Any]) -> Any:
        """What the method and `score` make of the data of the replicates start..stop."""
        result = self.method.call(start, stop, block, get_data())
        return self.score.call(start, stop, block, get_data(), result) if self.score else result


class Simulation:
    """Computes one work, in blocks of at most the `largest` size. Any `methods` leave the others out."""

    def __init__(
        self, caller: Caller, work: Work, largest: int, timing: Timing, announce: Announce, methods: Container[str] = ()
    ) -> None:
        self.caller, self.work, self.largest, self.announce = caller, work, largest, announce
        self.log, self.lessons = WarningLog(), timing.lessons
        self.generate = BoundCall(work.generation.generate, caller)
        self.generating = Step(GENERATE, "generate", work, timing)
        self.analysers = [
            Analyser(analysis, caller, Step(number, analysis.cell.method, work, timing), work.start)
            for number, analysis in enumerate(work.analyses)
            if not methods or analysis.cell.method in methods
        ]
        self.steps = [self.generating, *(analyser.step for analyser in self.analysers)]
        self.stop, self.generated = work.start, 0  # how far it has got; how many replicates that took

    def run(self, deadline: float = math.inf) -> None:
        """Compute at least the first block, and go on until the deadline or the limit on memory."""
        with self.log.collecting():
            warnings.filters[:0] = self.caller.filters  # type: ignore[index]
            self._loop(deadline, list(warnings.filters))
        CachedWork.current = None

    def _loop(self, deadline: float, filters: list[Any]) -> None:
        """The user's own loop. Each call is announced, and runs in a copy of the settings that came before it."""
        log, announce, faults, generating = self.log, self.announce, self.work.faults, self.generating
        warm_up, now = self.lessons.warm_up, perf_counter()
        for start in range(self.work.start, self.work.stop):
            stop, context, failure, nbytes = start + 1, self.caller.context.copy(), None, 0
            try:
                if faults:
                    self.raise_known_fault(generating, start, stop)
                log.caller, generating.was_called = generating, True
                announce(GENERATE, start, stop, start, stop, generating.limit_for_one, warm_up)
                data = context.run(self.generate.call, start, stop, start)
                is_array = type(data) is np.ndarray and data.dtype is _FLOAT and data.flags.carray
                get_data = data.copy if is_array else self.copies_of(data, start, stop).get
            except BaseException as error:
                failure = self.failure(error)
            inherited = filters if warnings.filters == filters else list(warnings.filters)
            from_generate = log.take() if log.warned else None
            now = generating.learn(now, 1)
            for analyser in self.analysers:
                step, result = analyser.step, FAILED
                try:
                    if faults and not failure:
                        self.raise_known_fault(step, start, stop)
                    if not failure:
                        log.caller, step.was_called = step, True
                        announce(step.number, start, stop, start, stop, step.limit_for_one, warm_up)
                        result = context.copy().run(analyser.analyse, start, stop, start, get_data)
                except BaseException as error:
                    analyser.incidents.add_error(self.failure(error), start, stop)
                if failure or from_generate or log.warned:
                    analyser.incidents.add(failure, (from_generate or {}) | log.take(), start, stop)
                if warnings.filters != inherited:
                    warnings.filters[:] = inherited  # type: ignore[index]
                nbytes += analyser.outcomes.add_one(result)
                now = step.learn(now, 1)
            if inherited is not filters:
                warnings.filters[:] = filters  # type: ignore[index]
            data = get_data = result = None  # type: ignore[assignment]  # free them before the next are made
            if now > deadline or nbytes > MAX_BYTES:
                break
        self.stop, self.generated = stop, stop - self.work.start

    def copies_of(self, data: Any, start: int, stop: int) -> Copies:
        """What gives each function its own data, of those that `generate` has just made."""
        CachedWork.current = None
        again = partial(self.generate.call, start, stop, start)
        copies = Copies(data, again, self.caller.shared, may_copy=not self.work.is_plain)
        if copies.classes and self.caller.lessons and (len(self.analysers) > 1 or self.analysers[0].score):
            CachedWork.current = CachedWork(copies, self.caller.generators)
        return copies

    def raise_known_fault(self, step: Step, start: int, stop: int) -> None:
        """Raise KnownFault in place of a call that is known to end its worker."""
        if fault := self.work.faults.get((step.key, start, stop)):
            raise KnownFault(fault)

    def failure(self, error: BaseException) -> BaseException:
        """An error as the failure of a replicate. One that says nothing of the study is raised instead."""
        is_ctrl_c = isinstance(error, KeyboardInterrupt) and self.caller.lessons is None  # a worker never gets one
        if is_ctrl_c or is_machine_fault(error):
            raise error
        return error

    def result_of(self, replicate: int) -> tuple[Any, int, int]:
        """For a replay: what the first method returns, and for which replicates. Its error is raised here."""
        stop = replicate + 1
        warnings.filters[:0] = self.caller.filters  # type: ignore[index]
        context = self.caller.context.copy()
        copies = self.copies_of(context.run(self.generate.call, replicate, stop, replicate), replicate, stop)
        return context.run(self.analysers[0].analyse, replicate, stop, replicate, copies.get), replicate, stop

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
