"""What a worker does with a task. It needs nothing but what the task carries."""

import io
import os
import pickle
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from threadpoolctl import ThreadpoolController

from simulator import __version__
from simulator.errors import RunError, user_traceback
from simulator.plan.calls import Call
from simulator.runner import probe
from simulator.runner.simulation import MAX_BYTES, Simulation, Work
from simulator.store.parts import Rows, write_part
from simulator.study.code import Code
from simulator.study.fingerprint import version_of
from simulator.values import grouped, leaves

_ONE_TASK = threading.Lock()  # a study may keep state in its modules, which a Dask worker's threads would share
SHIPPED_FILES: dict[str, str] = {}  # on a Dask worker: the local copy of each data file, by its hash


@dataclass
class Job:
    """What all the tasks of a run share."""

    token: str
    code: Code
    versions: dict[str, str]
    files: dict[str, str]
    fields: dict[str, pa.Schema]
    generation: int
    scratch: Path | None  # where parts are written; without it they are sent back


class Progress(NamedTuple):
    stop: int
    seconds: float
    nbytes: int
    largest: int


class Done(NamedTuple):
    progress: list[Progress]  # for the works that were begun
    parts: list[tuple[str, str, Path | bytes]]  # shelf, checksum, contents


@lru_cache(maxsize=1)
def _thread_pools(imported: int) -> ThreadpoolController:
    """The BLAS and OpenMP libraries. The search is slow, so it is repeated only after new imports."""
    return ThreadpoolController()


class _Session:
    """A job as loaded in this process."""

    current: "_Session | None" = None

    def __init__(self, job: Job) -> None:
        checked = {} if job.scratch else job.versions  # local workers run in the run's own environment
        own = {name: __version__ if name == "simulator" else version_of(name) for name in checked}
        if other := [f"{name} {own[name]}, not {wanted}" for name, wanted in checked.items() if own[name] != wanted]:
            raise RunError(f"A worker has {'; '.join(other)}. Give the workers the same library versions as this run.")
        try:
            names = job.code.load()
        except Exception as error:
            raise RunError(f"A worker could not load the study.\n{user_traceback(error)}") from None
        _thread_pools(len(sys.modules)).limit(limits=1)  # sums differ in their last bits with the number of threads
        self.job = job
        self.simulation = Simulation(names, {name: [*own.names, "replicate"] for name, own in job.fields.items()})
        self.cleared: set[Any] = set()

    @classmethod
    def open(cls, job: Job, fresh: bool = False) -> "_Session":
        if fresh or cls.current is None or cls.current.job.token != job.token:
            cls.current = _Session(job)
        return cls.current

    def works(self, payload: bytes) -> list[Work]:
        """Unpickled only now, because levels may be instances of the study's own classes."""
        works = pickle.loads(payload)
        return [self._relocated(work) for work in works] if self.job.files and not self.job.scratch else works

    def _relocated(self, work: Work) -> Work:
        def local(leaf: Any) -> Any:
            named = isinstance(leaf, str | Path) and str(leaf) in self.job.files
            return type(leaf)(SHIPPED_FILES[self.job.files[str(leaf)]]) if named else leaf

        def moved(record: Any) -> Any:
            calls = {name: call for name, call in record._asdict().items() if isinstance(call, Call)}
            return record._replace(**{n: c._replace(arguments=leaves(c.arguments, local)) for n, c in calls.items()})

        return work._replace(recipe=moved(work.recipe), analyses=tuple(map(moved, work.analyses)))

    def guard(self, work: Work, seconds: float) -> None:
        """Look again at work that used a global generator: the probe saw only one condition."""
        keys = {analysis.cell.key for analysis in work.analyses}
        if not keys <= self.cleared:
            probe.check_repeatable(self.simulation, work, seconds / 5)
            self.cleared |= keys


@contextmanager
def _working(job: Job) -> Iterator[_Session]:
    """The job's session, held alone and under the study's own settings."""
    with _ONE_TASK, (session := _Session.open(job)).job.code.settings():
        yield session


def try_method(job: Job, payload: bytes, wanted: set[str]) -> probe.Probe:
    def load(fresh: bool) -> tuple[Simulation, list[Work]]:
        session = _Session.open(job, fresh)
        return session.simulation, session.works(payload)

    with _working(job):
        return probe.probe(load, wanted)


def largest_blocks(job: Job, payload: bytes) -> list[int]:
    with _working(job) as session:
        return [session.simulation.largest(work) for work in session.works(payload)]


def compute(job: Job, payload: bytes, seconds: float) -> Done:
    """Work for about this long at most, and write a part for each method and setting of its options."""
    with _working(job) as session:
        pieces, progress = _work(session, session.works(payload), seconds)
    return Done(progress, [_write(job, own) for own in grouped(pieces, lambda rows: rows.cell.variant).values()])


def _work(session: _Session, works: list[Work], seconds: float) -> tuple[list[Rows], list[Progress]]:
    deadline, state = time.perf_counter() + seconds, probe.global_state()
    pieces: list[Rows] = []
    progress: list[Progress] = []
    for work in works:
        began = time.perf_counter()
        rows = session.simulation.run(work, deadline)
        took = time.perf_counter() - began
        nbytes = sum(own.nbytes() for own in rows)
        progress.append(Progress(rows[0].stop, took, nbytes, rows[0].largest_block))
        pieces += rows
        if rows[0].stop < work.stop or time.perf_counter() > deadline or sum(p.nbytes for p in progress) > MAX_BYTES:
            break
    if state != probe.global_state():
        for work, done in zip(works, progress, strict=False):
            session.guard(work, done.seconds)
    return pieces, progress


def _write(job: Job, pieces: list[Rows]) -> tuple[str, str, Path | bytes]:
    cell, path = pieces[0].cell, job.scratch and job.scratch / os.urandom(8).hex()
    with open(path, "wb") if path else io.BytesIO() as sink:
        hashed = write_part(sink, pieces, job.fields[cell.method], None, job.generation)
        return cell.shelf, hashed, sink.getvalue() if isinstance(sink, io.BytesIO) else Path(sink.name)
