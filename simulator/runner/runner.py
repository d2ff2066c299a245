"""Compute works and store each part as it comes, whatever happens to the workers."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from simulator.errors import RunError, listing
from simulator.runner.dispatch import Dispatcher
from simulator.runner.schedule import Queue
from simulator.runner.tasks import Destination, Done, NewPart, Task, compute
from simulator.runner.work import GENERATE, PREPARE, Position, Stopped, Work
from simulator.store.index import Index
from simulator.store.parts import label_fields
from simulator.study.dependencies import MISSING, in_words
from simulator.values import duration

MAX_MEMORY_FAULTS = 3  # in one cell, after which the rest of it is left undone
MAX_NAMED_SLOW = 5


class Runner:
    """Cuts tasks from a queue as joblib asks for them, and stores what they give."""

    def __init__(self, dispatcher: Dispatcher, index: Index, scratch: Path) -> None:
        self.dispatcher, self.pool, self.index, self.scratch = dispatcher, dispatcher.pool, index, scratch
        self.queue = Queue()
        self.out_of_memory: list[str] = []  # the calls that were left undone, in words
        self._lock = threading.Lock()  # of the queue, since joblib asks from a thread of its own
        self._slow: list[Work] = []  # put off until nothing else is left
        self._memory_faults: Counter[str] = Counter()
        self._slow_named = 0
        self._data_files = {path: _signature(path) for path in self.pool.source.data_files}

    def run(self, works: list[Work], advance: Callable[[int], None]) -> None:
        """Compute and store some works. `advance` hears how many replicates each task finished."""
        plan, scratch = self.dispatcher.plan, self.scratch if self.pool.is_local else None
        destination = Destination(label_fields(plan.cells + plan.added), self.index.next_generation(), scratch)
        self.queue.put(works)
        while self.queue.size:  # the last tasks may have left some work
            with closing(self.dispatcher.results(self._tasks(destination))) as results:
                for task, result in results:
                    if isinstance(result, Stopped):
                        self._recover(task.works, result)
                    else:
                        advance(self._store(task.works, result))
            if self._slow and not self.queue.size:
                self.dispatcher.log.say("All other work is stored. Only the slow calls are left.")
                self.queue.put(self._slow)
                self._slow = []

    def _tasks(self, destination: Destination) -> Iterator[Task]:
        """Tasks, until the queue is empty or the pool must begin again."""
        while self.queue.size and not self.pool.must_begin_again():
            with self._lock:
                works, seconds = self.queue.take(self.pool.workers())
            if works := [work for work in map(self._viable, works) if work.analyses]:
                left = self.queue.size / len(works[0].analyses) / self.pool.workers()
                yield Task(compute, works, (2 * seconds, destination, left), works[0].needs_fresh_worker)

    def _viable(self, work: Work) -> Work:
        kept = (analysis for analysis in work.analyses if self._memory_faults[analysis.cell.key] < MAX_MEMORY_FAULTS)
        return work._replace(analyses=tuple(kept))

    def _put_back(self, works: list[Work]) -> None:
        with self._lock:
            self.queue.put(works)

    def _store(self, works: list[Work], done: Done) -> int:
        """Put back the work that a task had no time for, and commit its parts. Returns their replicates."""
        begun = len(done.progress)
        rest = [works[begun - 1]._replace(start=done.progress[-1].stop), *works[begun:]]
        with self._lock:
            self.queue.put(rest)
            for work, progress in zip(works, done.progress, strict=False):
                self.queue.learn(work, progress, self.pool.workers())
        for part in done.parts:
            self._confirm(part)
        for part in done.parts:
            path = part.contents if isinstance(part.contents, Path) else self.scratch / "part"
            if isinstance(part.contents, bytes):
                path.write_bytes(part.contents)
            self.index.commit(path, part.shelf, part.checksum)
        return sum(work.size for work in works) - sum(work.size for work in rest)

    def _confirm(self, part: NewPart) -> None:
        """Refuse a part whose worker met other files or variables than the run does."""
        for path, signature in self._data_files.items():
            if _signature(path) != signature:
                raise RunError(f"The data file {path} changed during the run. Run again to use its new contents.")
        kinds = ("file ", "output ") if self.pool.is_local else ("file ", "output ", "variable ")
        opened = {key: state for key, state in part.dependencies.items() if key.startswith(kinds)}
        if self.pool.is_local:  # another worker may have made a file that this one did not find
            opened = {key: state for key, state in opened.items() if state != MISSING}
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
            return self._put_back(works)
        work = works[position.work]
        hit = work.analyses if position.step == GENERATE else (work.analyses[position.step],)
        start, stop = max(work.start, position.block_start), min(work.stop, position.block_stop)
        others = tuple(analysis for analysis in work.analyses if not any(analysis is found for found in hit))
        self._put_back([*works[: position.work], *works[position.work + 1 :]])
        self._put_back([work._replace(stop=start), work._replace(start=stop)])
        self._put_back([work._replace(analyses=others, start=start, stop=stop)])
        culprit = work._replace(analyses=hit, start=start, stop=stop)
        if stopped.reason == "overdue" and not self.dispatcher.plan.config.timeout:
            self._put_off(work, culprit, position)
        elif not work.is_suspect and not self.dispatcher.fault_of(stopped).may_have_more_time:  # it may be chance
            self._put_back([culprit._replace(is_suspect=True)])
        elif stopped.reason == "memory":
            self._memory_faults.update(analysis.cell.key for analysis in hit)
            call, replay = self.dispatcher.describe(work, position), self.dispatcher.replay(work, position)
            self.out_of_memory.append(f"  {call}\n    {replay}")
        else:
            faults = self.dispatcher.with_fault(work, stopped).faults
            self._put_back([culprit._replace(faults=faults, is_suspect=False)])

    def _put_off(self, work: Work, culprit: Work, position: Position) -> None:
        self._slow.append(culprit._replace(is_slow=True))
        self._slow_named += 1
        if self._slow_named <= MAX_NAMED_SLOW:
            news = f"is still running after {duration(position.limit)}, far longer than the others. It is put off."
            self.dispatcher.name_slow(work, position, news)


def _signature(path: str) -> tuple[int, int] | None:
    if not os.path.exists(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns
