"""Compute works and store each part as it comes, whatever happens to the workers."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from simulator.errors import RunError, Unfinished, listing
from simulator.runner.caches import OwnFiles
from simulator.runner.dispatch import Dispatcher
from simulator.runner.schedule import Queue
from simulator.runner.tasks import Done, NewPart
from simulator.runner.work import GENERATE, PREPARE, Position, Stopped, Work
from simulator.store.index import Index
from simulator.study.dependencies import in_words
from simulator.values import duration

MAX_MEMORY_FAULTS = 3  # in one cell, after which the rest of it is left undone
MAX_IDLE_DEATHS = 3  # in a row and for each worker, outside the study's calls
MAX_NAMED_SLOW = 5


class Runner:
    """Threads take tasks from one queue, wait for their workers, and store the results, one thread at a time."""

    def __init__(self, dispatcher: Dispatcher, index: Index, scratch: Path, own_files: OwnFiles) -> None:
        self.dispatcher, self.pool, self.index, self.scratch = dispatcher, dispatcher.pool, index, scratch
        self.own_files, self.queue = own_files, Queue()
        self.out_of_memory: list[str] = []  # the calls that were left undone, in words
        self._generation = index.next_generation()
        self._slow: list[Work] = []  # put off until nothing else is left
        self._longest: dict[str, float] = {}
        self._memory_faults: Counter[str] = Counter()
        self._in_flight = self._idle_deaths = self._slow_named = 0
        self._is_over = False
        self._changed = threading.Condition()
        self._advance: Callable[[int], None] = lambda count: None
        self._data_files = {path: _signature(path) for path in dispatcher.context.data_files}

    def run(self, works: list[Work], advance: Callable[[int], None]) -> None:
        """Compute and store some works. `advance` hears how many replicates each task finished."""
        self._advance, self._is_over = advance, False
        self._generation = max(self._generation, self.index.next_generation())
        self.queue.put(works)
        try:
            self.pool.map(self._serve, range(min(self.pool.threads(), self.queue.size)))
        finally:
            with self._changed:
                self._is_over = True
                self._changed.notify_all()

    def _serve(self, _: int) -> None:
        while task := self._next_task():
            works, seconds = task
            keys = [key for work in works for key in (work.generation.key, *(a.cell.key for a in work.analyses))]
            longest = {key: self._longest[key] for key in keys if key in self._longest}
            scratch = self.scratch if self.pool.is_local else None
            result = self.dispatcher.call("compute", works, 2 * seconds, longest, self._generation, scratch)
            with self._changed:
                if self._is_over:
                    return
                if isinstance(result, Stopped):
                    self._recover(works, result)
                else:
                    self._store(works, result)
                self._in_flight -= 1
                self._changed.notify(2)

    def _next_task(self) -> tuple[list[Work], float] | None:
        with self._changed:
            while not self._is_over:
                if not self.queue.size and not self._in_flight:
                    if not self._slow:
                        self._changed.notify_all()
                        return None
                    self.dispatcher.log.say("All other work is stored. Only the slow calls are left.")
                    self.queue.put(self._slow)
                    self._slow = []
                if self.queue.size and self._in_flight < self.pool.capacity():
                    works, seconds = self.queue.take(self.pool.workers())
                    if works := [work for work in map(self._viable, works) if work.analyses]:
                        self._in_flight += 1
                        self._changed.notify()
                        return works, seconds
                else:
                    self._changed.wait(1)
        return None

    def _viable(self, work: Work) -> Work:
        kept = (own for own in work.analyses if self._memory_faults[own.cell.key] < MAX_MEMORY_FAULTS)
        return work._replace(analyses=tuple(kept))

    def _store(self, works: list[Work], done: Done) -> None:
        """Commit a task's parts, and put back the work that it had no time for."""
        for part in done.parts:
            self._confirm(part)
            self.own_files.note(part.dependencies)
        for part in done.parts:
            path = part.contents if isinstance(part.contents, Path) else self.scratch / "part"
            if isinstance(part.contents, bytes):
                path.write_bytes(part.contents)
            self.index.commit(path, part.shelf, part.checksum)
        begun = len(done.progress)
        rest = [works[begun - 1]._replace(start=done.progress[-1].stop), *works[begun:]]
        self.queue.put(rest)
        for work, progress in zip(works, done.progress, strict=False):
            self.queue.learn(work, progress, self.pool.workers())
        self._longest |= done.longest
        self._idle_deaths = 0
        self._advance(sum(work.size for work in works) - sum(work.size for work in rest))

    def _confirm(self, part: NewPart) -> None:
        """Refuse a part whose worker met other files or variables than the run does."""
        for path, signature in self._data_files.items():
            if _signature(path) != signature:
                raise RunError(f"The data file {path} changed during the run. Run again to use its new contents.")
        kinds = ("file ", "output ") if self.pool.is_local else ("file ", "output ", "variable ", "absent ")
        opened = {key: state for key, state in part.dependencies.items() if key.startswith(kinds)}
        if not (changed := self.dispatcher.plan.study.recorder.surroundings.changed([opened])):
            return
        names = listing(map(in_words, changed), 5)
        if self.pool.is_local:
            raise RunError(f"{names} changed during the run. Run again to use the new contents.")
        raise RunError(
            f"A worker and this run differ in {names}, so the worker's numbers are not stored. Give the workers the "
            "same, or put the value or the file's name in the config, which sends it to them."
        )

    def _recover(self, works: list[Work], stopped: Stopped) -> None:
        """Put a lost task's work back, with the call that stopped it set apart."""
        position = stopped.position
        if position is None or position.step == PREPARE:
            self._count_idle_death(works, stopped)
            return self.queue.put(works)
        work = works[position.work]
        hit = work.analyses if position.step == GENERATE else (work.analyses[position.step],)
        start, stop = max(work.start, position.block_start), min(work.stop, position.block_stop)
        others = tuple(analysis for analysis in work.analyses if not any(analysis is own for own in hit))
        self.queue.put([*works[: position.work], *works[position.work + 1 :]])
        self.queue.put([work._replace(stop=start), work._replace(start=stop)])
        self.queue.put([work._replace(analyses=others, start=start, stop=stop)])
        culprit = work._replace(analyses=hit, start=start, stop=stop)
        if stopped.reason == "overdue" and not self.dispatcher.context.timeout:
            self._put_off(work, culprit, position)
        elif stopped.reason != "overdue" and not work.is_suspect:  # it may have been chance
            self.queue.put([culprit._replace(is_suspect=True)])
        elif stopped.reason == "memory":
            self._memory_faults.update(analysis.cell.key for analysis in hit)
            call, replay = self.dispatcher.describe(work, position), self.dispatcher.replay(work, position)
            self.out_of_memory.append(f"  {call}\n    {replay}")
        else:
            self.queue.put(
                [culprit._replace(faults=self.dispatcher.with_fault(work, stopped).faults, is_suspect=False)]
            )

    def _put_off(self, work: Work, culprit: Work, position: Position) -> None:
        self._slow.append(culprit._replace(is_slow=True))
        self._slow_named += 1
        if self._slow_named <= MAX_NAMED_SLOW:
            news = f"is still running after {duration(position.limit)}, far longer than the others. It is put off."
            self.dispatcher.name_slow(work, position, news)

    def _count_idle_death(self, works: list[Work], stopped: Stopped) -> None:
        self._idle_deaths += 1
        if self._idle_deaths < MAX_IDLE_DEATHS * self.pool.workers():
            return
        position = stopped.position
        where = f"in {self.dispatcher.describe(works[position.work], position)}" if position else "between replicates"
        if stopped.reason == "memory":
            raise Unfinished(f"Workers keep running out of memory {where}. Use fewer --jobs, or a larger machine.")
        raise RunError(f"Workers keep dying {where} ({stopped.detail}).")


def _signature(path: str) -> tuple[int, int] | None:
    if not os.path.exists(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns
