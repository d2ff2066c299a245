"""Send a plan's works to the pool, and name the calls that take long."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle

from simulator.plan.cells import Cell
from simulator.plan.plan import Plan
from simulator.runner.log import Log, replay_command
from simulator.runner.pool import Pool
from simulator.runner.session import Context
from simulator.runner.work import GENERATE, PREPARE, Fault, Position, Stopped, Task, Work
from simulator.store.parts import label_fields
from simulator.study.statements import Seeding
from simulator.values import describe, duration, grouped

NAMED_AFTER = 16  # seconds, for a call whose fellows are not known
TIMEOUT_CURE = "To fail replicates that take too long, put `timeout: SECONDS` in the config."


class Dispatcher:
    """Runs tasks for a plan. `folder` is the results folder, for the commands that messages print."""

    def __init__(self, plan: Plan, pool: Pool, log: Log, folder: Path | None = None) -> None:
        self.plan, self.pool, self.log = plan, pool, log
        self.folder = folder if plan.study.is_file else None
        self._running: dict[int, tuple[str, str, float]] = {}  # the calls that have taken over a second so far
        self._named: set[str] = set()
        functions = plan.functions
        lines: dict[str, Any] = {}
        for method in functions.methods:
            own = [functions.fingerprints[function.name].lines for function in functions.behind(method)]
            lines[method] = {path: [span for found in own for span in found[path]] for path in own[0]} or None
        pool.data_files = plan.design.levels.files
        self.context = Context(
            code=plan.study.code,
            code_hash=functions.code_hash,
            strings={text for f in functions.simulating for text in functions.fingerprints[f.name].strings},
            lines=lines,
            seeding=functions.fingerprints["generate"].seeding,
            draws_unseen=any(Seeding.UNSEEN in functions.fingerprints[f.name].seeding for f in functions.simulating),
            versions={} if pool.is_local else functions.versions,
            data_files={path: path for path in plan.design.levels.files},
            fields=label_fields(plan.cells),
            timeout=plan.config.timeout,
        )

    def fit_labels(self) -> None:
        """Widen the types of the factor columns for the levels that a search has added."""
        self.context = self.context._replace(fields=label_fields([*self.plan.cells, *self.plan.added]))

    def whole_conditions(self, cells: Iterable[Cell]) -> list[Work]:
        """A work for all the replicates of these cells in each condition."""
        return [
            Work(self.plan.generations[number], tuple(self.plan.analyses[cell] for cell in own), 0, own[0].replicates)
            for number, own in grouped(cells, lambda cell: cell.condition).items()
        ]

    def call(self, function: str, works: list[Work], *arguments: Any, needs_fresh_worker: bool = False) -> Any:
        """Run one of the tasks of `tasks.Worker` on some works. Returns its result, or Stopped."""
        pickled = [cloudpickle.dumps(work) for work in works]
        task = Task(
            function, (self.context, pickled, *arguments), self.pool.run, needs_fresh_worker or works[0].is_suspect
        )

        def on_slow(position: Position, seconds: float) -> None:
            work = works[position.work]
            self._running[id(task)] = (self.describe(work, position), self.replay(work, position), seconds)
            key = work.analyses[max(0, position.step)].cell.method
            if (
                seconds >= NAMED_AFTER
                and position.limit == float("inf")
                and not work.is_slow
                and key not in self._named
            ):
                self._named.add(key)
                self.name_slow(work, position, f"has been running for {duration(seconds)}. It may be stuck.")

        result = self.pool.call(task, on_slow)
        self._running.pop(id(task), None)
        return result

    @contextmanager
    def naming_interrupted_calls(self) -> Iterator[None]:
        """Add to a KeyboardInterrupt a note on each call that had been running for over a second."""
        try:
            yield
        except KeyboardInterrupt as interrupt:
            for call, replay, seconds in list(self._running.values()):
                interrupt.add_note(f"Still running after over {duration(seconds)}: {call}\n  {replay}")
            raise

    def describe(self, work: Work, position: Position) -> str:
        """A call in words."""
        cell = work.analyses[max(0, position.step)].cell
        where = describe(cell.levels) or "the only condition"
        if position.step == PREPARE:
            return f"prepare at {where}"
        which = f"replicates {position.start} to {position.stop - 1}"
        if position.stop == position.start + 1:
            which = f"replicate {position.start}"
        return f"{f'generate at {where}' if position.step == GENERATE else cell}, {which}"

    def replay(self, work: Work, position: Position) -> str:
        """The command that makes a call again."""
        replicate = min(position.start, work.analyses[0].cell.replicates - 1)
        return replay_command(self.folder, work.analyses[max(0, position.step)].cell, replicate)

    def name_slow(self, work: Work, position: Position, news: str) -> None:
        """Tell the user of a slow call, with the way to look into it and the cure."""
        self.log.say(f"{self.describe(work, position)}, {news}\n  {self.replay(work, position)}\n  {TIMEOUT_CURE}")

    def with_fault(self, work: Work, stopped: Stopped) -> Work:
        """The work, knowing that the call which stopped its worker is to be taken as failed."""
        position, timeout = stopped.position, self.plan.config.timeout
        assert position
        if stopped.reason == "overdue" and timeout:
            has_had_all = position.limit >= timeout * (position.stop - position.start)
            fault = Fault("timeout", f"Timeout: the replicate took longer than {timeout:g} s", not has_had_all)
        else:
            fault = Fault("crash", f"Crash: the replicate killed its worker ({stopped.detail or stopped.reason})")
        key = work.generation.key if position.step == GENERATE else work.analyses[position.step].cell.key
        return work._replace(faults=work.faults | {(key, position.start, position.stop): fault})
