"""Drive the pool: probe new methods, compute what is missing, store each part, and outlive dying workers."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from simulator import __version__
from simulator.errors import RunError
from simulator.plan.design import Cell
from simulator.plan.plan import Plan
from simulator.plan.streams import block_of
from simulator.runner import worker
from simulator.runner.pool import Pool, Task
from simulator.runner.probe import SEARCH_CALLS, Probe
from simulator.runner.schedule import Queue, merge, size
from simulator.runner.simulation import Work
from simulator.store.index import Index, Range
from simulator.store.parts import label_fields
from simulator.values import grouped

DEATHS_PER_CELL = 3  # after which the rest of the cell is left undone
SEARCHES_PER_METHOD = 6  # after which a deadly cell is named without searching it for the replicate


class Killer(NamedTuple):
    cell: Cell
    start: int
    stop: int
    out_of_memory: bool


def job_for(plan: Plan, generation: int, scratch: Path | None) -> worker.Job:
    versions, fields = plan.versions | {"simulator": __version__}, label_fields(plan.cells)
    return worker.Job(os.urandom(8).hex(), plan.study.code, versions, plan.levels.files, fields, generation, scratch)


def whole_conditions(plan: Plan, method: str | None = None) -> list[Work]:
    chosen = [analysis for analysis in plan.analyses if method in (None, analysis.cell.method)]
    by_condition = grouped(chosen, lambda analysis: analysis.cell.condition).items()
    return [Work(plan.recipes[index], tuple(own), 0, plan.config.replicates) for index, own in by_condition]


def probe_methods(
    plan: Plan, pool: Pool, job: worker.Job, methods: list[str], wanted: set[str], known: Iterable[str] = ()
) -> dict[str, Probe]:
    """Probe methods, and look harder if a wanted outcome is neither known nor seen: it may be a rare one."""
    probes = _probe(plan, pool, job, methods, set())
    unseen = wanted - {*known, *(name for found in probes.values() for name in found.types)}
    if unseen and not any(found.failure for found in probes.values()):
        probes |= _probe(plan, pool, job, list(plan.methods), unseen)
    return probes


def _probe(plan: Plan, pool: Pool, job: worker.Job, methods: list[str], wanted: set[str]) -> dict[str, Probe]:
    """A method that kills its worker is left out, for the run to track down."""

    def task(method: str) -> Task:
        works = whole_conditions(plan, method)
        spread = [*works[:: 1 + len(works) // SEARCH_CALLS], works[-1]] if len(works) > SEARCH_CALLS else works
        return method, worker.try_method, (job, cloudpickle.dumps(spread), wanted)

    if not methods:
        return {}
    pool.share(plan.levels.files)
    try:
        return dict(pool.map(map(task, methods)))
    except pool.deaths:
        alone = [_probe(plan, pool, job, [method], wanted) for method in methods if len(methods) > 1]
        return {method: found for probes in alone for method, found in probes.items()}


class Runner:
    def __init__(self, plan: Plan, pool: Pool, index: Index, scratch: Path) -> None:
        self.plan, self.pool, self.index, self.scratch = plan, pool, index, scratch
        self.job = job_for(plan, index.generation, scratch.resolve() if pool.local else None)
        self.queue = Queue()
        self.killers: list[Killer] = []
        self.advance: Callable[[int], None] = lambda count: None
        self._deaths: Counter[str] = Counter()
        self._strikes: Counter[str] = Counter()
        self._files = {path: _signature(path) for path in plan.levels.files}

    def missing(self, gaps: Callable[[Cell], list[Range]]) -> list[Work]:
        """The work that fills these gaps. Cells that differ only in a factor they never see are computed once."""
        found = {analysis.cell: gaps(analysis.cell) for analysis in self.plan.analyses}
        distinct = {(c.shelf, c.key): c for c in sorted(filter(found.get, found), key=lambda cell: cell.replicates)}
        works: list[Work] = []
        for whole in whole_conditions(self.plan):
            own = [a for a in whole.analyses if distinct.get((a.cell.shelf, a.cell.key)) is a.cell]
            works += merge(whole.recipe, [(analysis, found[analysis.cell]) for analysis in own])
        return works

    def run(self, works: list[Work]) -> None:
        self.queue.put_first(works)
        while self.queue.waiting:
            in_flight: dict[int, list[Work]] = {}
            try:
                self._round(in_flight)
            except self.pool.deaths:
                self._recover([work for _, works in sorted(in_flight.items()) for work in works])

    def _round(self, in_flight: dict[int, list[Work]]) -> None:
        """Run until the queue is empty, or the cluster has grown and needs more tasks in flight."""
        workers, grown = self.pool.workers(), False

        def tasks() -> Iterator[Task]:
            for tag in itertools.count():
                if grown or not self.queue.waiting:
                    return
                works, seconds = self.queue.take(workers)
                if works := [work for work in map(self._viable, works) if work.analyses]:
                    in_flight[tag] = works
                    yield self._task(tag, works, seconds)

        with closing(self.pool.map(tasks())) as results:
            for tag, done in results:
                self.queue.put_first(self._store(in_flight.pop(tag), done))
                grown = grown or self.pool.workers() > workers

    def _task(self, tag: int, works: list[Work], seconds: float) -> Task:
        return tag, worker.compute, (self.job, cloudpickle.dumps(works), 2 * seconds)

    def _store(self, works: list[Work], done: worker.Done) -> list[Work]:
        """Commit a task's parts, and return the work that it had no time for."""
        for path, signature in self._files.items():
            if self.pool.local and _signature(path) != signature:
                raise RunError(f"The data file {path} changed during the run. Run again to use its new contents.")
        for shelf, hashed, contents in done.parts:
            if isinstance(contents, bytes):
                (self.scratch / "part").write_bytes(contents)
            self.index.commit(contents if isinstance(contents, Path) else self.scratch / "part", shelf, hashed)
        for work, progress in zip(works, done.progress, strict=False):
            self.queue.learn(work, progress)
        begun = len(done.progress)
        rest = [
            work for work in (works[begun - 1]._replace(start=done.progress[-1].stop), *works[begun:]) if size(work)
        ]
        self.advance(sum(map(size, works)) - sum(map(size, rest)))
        return rest

    def _recover(self, lost: list[Work]) -> None:
        """A death may be chance, so work is first just retried. Work that is lost twice is run on its own."""
        self._strikes.update({work.recipe.key for work in lost})
        self.queue.put_first(work for work in lost if self._strikes[work.recipe.key] < 2)
        for work in lost:
            if self._strikes[work.recipe.key] >= 2:
                self._alone(work)

    def _alone(self, work: Work, last_try: bool = False) -> None:
        """Run work by itself. If it kills the worker, split it until one method and block is to blame."""
        pending = [self._viable(work)]
        try:
            while pending and pending[0].analyses:
                [(_, done)] = self.pool.map([self._task(0, pending, 1)])
                pending = self._store(pending, done)
        except self.pool.deaths as death:
            work, cell = pending[0], pending[0].analyses[0].cell
            hopeless = len(work.analyses) == 1 and self._deaths[cell.method] >= SEARCHES_PER_METHOD
            if not hopeless and len(smaller := self._split(work)) > 1:
                for part in smaller:
                    self._alone(part)
            elif not (hopeless or last_try):
                self._alone(work, last_try=True)
            else:
                self.killers.append(Killer(cell, work.start, work.stop, isinstance(death, MemoryError)))
                self._deaths.update({cell.key: DEATHS_PER_CELL if hopeless else 1, cell.method: 1})

    def abandoned(self, cell: Cell) -> bool:
        return self._deaths[cell.key] >= DEATHS_PER_CELL

    def _split(self, work: Work) -> list[Work]:
        if len(work.analyses) > 1:
            return [work._replace(analyses=(analysis,)) for analysis in work.analyses]
        cuts = (block_of(work.start + (work.stop - work.start) * i // 16, self.queue.largest(work)) for i in range(16))
        edges = sorted({work.start, work.stop, *(min(stop, work.stop) for _, stop in cuts)})
        return [work._replace(start=start, stop=stop) for start, stop in itertools.pairwise(edges)]

    def _viable(self, work: Work) -> Work:
        return work._replace(analyses=tuple(a for a in work.analyses if not self.abandoned(a.cell)))

    def largest_blocks(self) -> dict[int, int]:
        """Each condition's largest block, which takes a worker to find."""
        works = whole_conditions(self.plan)
        self.pool.share(self.plan.levels.files)
        [(_, sizes)] = self.pool.map([(0, worker.largest_blocks, (self.job, cloudpickle.dumps(works)))])
        return {work.analyses[0].cell.condition: largest for work, largest in zip(works, sizes, strict=True)}


def _signature(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns
