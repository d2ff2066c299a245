"""Send a plan's tasks to the pool, and name the calls that take long."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from simulator.errors import RunError, Unfinished
from simulator.plan.cells import Cell
from simulator.plan.plan import Plan
from simulator.runner.log import Log, replay_command
from simulator.runner.pool import Pool
from simulator.runner.session import Source
from simulator.runner.tasks import Task
from simulator.runner.timing import WARM_UP_SECONDS
from simulator.runner.work import GENERATE, PREPARE, Fault, Lessons, Position, Slow, Stopped, Work
from simulator.values import describe, duration, grouped

NAMED_AFTER = 16  # seconds, for a call whose fellows are not known
MAX_STOPS = 12  # of workers in one task, before `finish` gives it up
MAX_IDLE_DEATHS = 3  # in a row and for each worker, outside the calls of replicates
TIMEOUT_CURE = "To fail replicates that take too long, put `timeout: SECONDS` in the config."


class Dispatcher:
    """Runs tasks for a plan. `folder` is the results folder, for the commands that messages print."""

    def __init__(self, plan: Plan, pool: Pool, log: Log, folder: Path | None = None, is_shard: bool = False) -> None:
        self.plan, self.pool, self.log, self.lessons = plan, pool, log, Lessons()
        self.folder = folder if plan.study.is_file else None
        self.is_plain = False  # whether works are: see `check.py`
        self._running: dict[Task, tuple[str, str, float]] = {}  # the calls that have taken over a second so far
        self._named: set[str] = set()
        self._idle_deaths = 0
        functions = plan.functions
        lines: dict[str, Any] = {}
        for method in functions.methods:
            used = [functions.fingerprints[function.name].lines for function in functions.behind(method)]
            lines[method] = {path: [span for found in used for span in found[path]] for path in used[0]} or None
        pool.on_slow, pool.file_hashes = self._on_slow, plan.design.levels.files
        pool.source = Source(
            code=plan.study.code,
            code_hash=functions.code_hash,
            seed=plan.config.seed,
            literals={text for f in functions.simulating for text in functions.fingerprints[f.name].strings},
            lines=lines,
            versions={} if pool.is_local else functions.versions,
            data_files={path: path for path in plan.design.levels.files},
            timeout=plan.config.timeout,
            is_only_worker=pool.is_local and pool.jobs == 1 and not is_shard,
        )

    def whole_conditions(self, cells: Iterable[Cell]) -> list[Work]:
        """A work for all the replicates of these cells in each condition."""
        return [
            Work(self.plan.generations[number], tuple(map(self.plan.analysis, alike)), 0, alike[0].replicates)
            for number, alike in grouped(cells, lambda cell: cell.condition).items()
        ]

    def results(self, tasks: Iterable[Task]) -> Generator[tuple[Task, Any]]:
        """Each task with its result, or Stopped, as they end."""
        with closing(self.pool.results(map(self._with_lessons, tasks))) as found:
            for task, result in found:
                self._running.pop(task, None)
                if isinstance(result, Stopped):
                    self._learn_from_stop(task, result)
                    yield task, result
                else:
                    self.lessons.add(result[1])
                    self._idle_deaths = 0
                    yield task, result[0]

    def _with_lessons(self, task: Task) -> Task:
        task.lessons = self.lessons.about(task.works)
        return task

    def _learn_from_stop(self, task: Task, stopped: Stopped) -> None:
        position = stopped.position
        if position and position.step != PREPARE:
            work = task.works[position.work]
            is_timed = position.limit >= WARM_UP_SECONDS or (position.start > work.start and not work.is_trial)
            ended = work.keys[: position.step + 1 + is_timed]  # the steps before it, and itself on earlier replicates
            self.lessons.add(Lessons(warm_up=position.warm_up, longest=dict.fromkeys(ended, 0)))
            return
        self._idle_deaths += 1
        if self._idle_deaths >= MAX_IDLE_DEATHS * self.pool.capacity():
            where = f"in {self.describe(task.works[position.work], position)}" if position else "between replicates"
            if stopped.reason == "memory":
                raise Unfinished(f"Workers keep running out of memory {where}. Use fewer --jobs, or a larger machine.")
            raise RunError(f"Workers keep dying {where} ({stopped.detail}).")

    def finish(self, tasks: list[Task]) -> list[Any]:
        """The result of each task. A call that stops its worker is taken as failed, and the task begins again.

        The result is Stopped if that keeps happening, or if a call runs out of memory.
        """
        found: dict[Task, Any] = {}
        waiting = tasks
        for _ in range(MAX_STOPS):
            if not waiting:
                break
            found.update(self.results(waiting))
            stopped = [task for task in waiting if isinstance(found[task], Stopped)]
            waiting = []
            for task in stopped:
                position = found[task].position
                if position is None or position.step == PREPARE:
                    waiting.append(task)
                elif found[task].reason != "memory":
                    task.works[position.work] = self.with_fault(task.works[position.work], found[task])
                    waiting.append(task)
        return [found[task] for task in tasks]

    def _on_slow(self, task: Task, slow: Slow) -> None:
        (position, seconds), work = slow, task.works[slow.position.work]
        self._running[task] = (self.describe(work, position), self.replay(work, position), seconds)
        method = work.analyses[max(0, position.step)].cell.method
        if seconds >= NAMED_AFTER and position.limit == math.inf and not work.is_slow and method not in self._named:
            self._named.add(method)
            self.name_slow(work, position, f"has been running for {duration(seconds)}. It may be stuck.")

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

    def fault_of(self, stopped: Stopped) -> Fault:
        """How the call that stopped a worker is to be taken."""
        position, timeout = stopped.position, self.plan.config.timeout
        assert position
        if stopped.reason == "overdue" and timeout:
            size = position.stop - position.start
            may_have_more_time = size > 1 and position.limit < timeout * size
            return Fault("timeout", f"Timeout: the replicate took longer than {timeout:g} s", may_have_more_time)
        return Fault("crash", f"Crash: the replicate killed its worker ({stopped.detail or stopped.reason})")

    def with_fault(self, work: Work, stopped: Stopped) -> Work:
        """The work, knowing that the call which stopped its worker is to be taken as failed."""
        position = stopped.position
        assert position
        call = (work.key_of(position.step), position.start, position.stop)
        return work._replace(faults=work.faults | {call: self.fault_of(stopped)})
