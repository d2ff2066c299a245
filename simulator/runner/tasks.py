"""The tasks that a worker can be given. Each needs nothing but what it carries.

A task's works come pickled one by one, since they can be unpickled only once the study is loaded.
"""

import io
import itertools
import mmap
import os
import pickle
import platform
import sys
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simulator.errors import RunError
from simulator.plan.cells import Cell
from simulator.runner import guards
from simulator.runner.audit import Auditor
from simulator.runner.mixing import require_replicates_apart
from simulator.runner.session import Context, Session
from simulator.runner.simulation import MAX_BYTES, Announce
from simulator.runner.work import IDLE, POSITION, PREPARE, Position
from simulator.store.parts import Incident, OutcomeType, Provenance, Rows, write_part
from simulator.study.code import MAIN, Code, SourceFile
from simulator.study.dependencies import Dependencies
from simulator.study.libraries import Versions
from simulator.study.state import advance_global_generators, global_generators
from simulator.study.statements import Seeding
from simulator.values import grouped

SEARCH_CALLS, SEARCH_SECONDS = 200, 10
REPEAT_CALLS, REPEAT_SECONDS = 32, 1

# A process that a method starts imports the study by this file.
_STUB = """\
import importlib, pickle, sys
with open(__file__ + ".pickle", "rb") as file:
    pickle.load(file).install()
sys.modules.pop(__name__, None)
importlib.import_module(__name__)
"""


class Trial(NamedTuple):
    """What trying a method showed."""

    types: list[OutcomeType]
    failure: tuple[Cell, Incident] | None  # set if no call succeeded
    success: tuple[int, int, list[Rows]] | None = None  # the first: its work, its block's number, and its rows


class Progress(NamedTuple):
    """How far a task got with one of its works."""

    stop: int
    seconds: float
    by_function: dict[str, float]  # the same seconds
    prepare_seconds: float
    nbytes: int
    largest: int
    failure: str  # the cell and the error, if every replicate of one failed


class NewPart(NamedTuple):
    shelf: str
    checksum: str
    contents: Path | bytes
    dependencies: Dependencies


class Done(NamedTuple):
    progress: list[Progress]  # for the works that were begun
    parts: list[NewPart]
    longest: dict[str, float]  # as in Timing


@cache
def processor() -> str:
    """The kind of processor, as far as it affects rounding."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])  # type: ignore[func-returns-value]
    return " ".join([platform.machine(), *extensions])


class Worker:
    """The state of a worker process, with a method for each kind of task."""

    def __init__(self, folder: str, position: mmap.mmap) -> None:
        self._folder, self._position, self._count = Path(folder), position, itertools.count(1)
        self._session: Session | None = None
        self._auditor = Auditor()
        self._has_tried_seeds = False
        os.environ["NUMBA_CACHE_DIR"] = os.path.join(folder, os.urandom(6).hex())  # see `study_imports`

    def announcer(self, work: int) -> Announce:
        """A function that says which call of one of the task's works is about to be made."""
        return partial(POSITION.pack_into, self._position, 0, next(self._count), work)

    def rest(self) -> None:
        """Say that none of the study's code is running."""
        self.announcer(0)(IDLE, 0, 0, 0, 0, 0)

    def position(self) -> Position | None:
        """The call that was announced last, if it may still be running."""
        position = Position(*POSITION.unpack_from(self._position))
        return None if position.step == IDLE else position

    def _block(self) -> int | None:
        position = self.position()
        return position.block_start if position and position.step != PREPARE else None

    def find_spec(self, *_: Any) -> None:
        """As a finder of modules, restart the call's clock at each import, so that imports do not count against it."""
        if position := self.position():
            self.announcer(position.work)(*position[2:])

    def preload(self, study: Path) -> None:
        """Do what can be done for a study without running any of its code."""
        with suppress(Exception):  # the run reports a study that cannot be loaded
            Code(str(study.parent)).preload(SourceFile(str(study), study.read_bytes()))

    def _open(self, context: Context) -> Session:
        self._folder.touch()
        now = self._folder.stat().st_mtime
        if self._session is None:
            _confirm_versions(context.versions)
            self._session = Session(context, self.announcer, self._block, now)
            if not context.code.pickled:
                (self._folder / f"{MAIN}.py").write_text(_STUB)
                (self._folder / f"{MAIN}.py.pickle").write_bytes(pickle.dumps(context.code))
                sys.path += [str(self._folder), context.code.folder]
            if context.timeout:
                sys.meta_path.insert(0, self)  # type: ignore[arg-type]
        self._session.recorder.begin_task(now)
        return self._session

    def try_method(self, context: Context, works: list[bytes], wanted: set[str]) -> Trial:
        """Try one method until it succeeds and, if it can, returns the wanted outcomes. Each work is a condition."""
        session, deadline = self._open(context), time.perf_counter() + SEARCH_SECONDS
        trial = Trial([], None)
        for call in range(max(SEARCH_CALLS, len(works))):
            number, index = divmod(call, len(works))
            tried = _small_block(session, index, works[index], number)
            found = [seen for rows in tried for seen in rows.outcome_types]
            errors = [(rows.cell, own) for rows in tried for own in rows.incidents if own.kind == "error"]
            trial = Trial(
                types=trial.types + found,
                failure=trial.failure or next(iter(errors), None),
                success=trial.success or ((index, number, tried) if found else None),
            )
            wanted -= {seen.outcome for seen in found}
            if (trial.types and not wanted) or (call >= 10 and time.perf_counter() > deadline):
                break
        return trial._replace(failure=None) if trial.types else trial

    def scrutinise(self, context: Context, works: list[bytes], number: int, rows: list[Rows]) -> None:
        """Refuse a method that does not repeat the rows of its trial, or that mixes the replicates of a batch."""
        session, before, [work] = self._open(context), advance_global_generators(), works
        following = _small_block(session, 0, work, number + 1)
        session.load()  # shows random numbers drawn on import, and state kept between calls
        guards.require_same(following, _small_block(session, 0, work, number + 1))
        guards.require_same(rows, _small_block(session, 0, work, number))
        used_global = before != global_generators()
        with session.simulation(0, work) as simulation:
            is_suspect = used_global or not guards.data_repeat(simulation)
        deadline = time.perf_counter() + REPEAT_SECONDS
        for number in range(REPEAT_CALLS if is_suspect else 0):  # a yes-or-no outcome often repeats by chance
            guards.require_same(_small_block(session, 0, work, number), _small_block(session, 0, work, number))
            if time.perf_counter() > deadline:
                break
        with session.simulation(0, work) as simulation:
            if context.seeding & (Seeding.FEW | Seeding.FIXED) and not self._has_tried_seeds:
                self._has_tried_seeds = True
                guards.require_distinct_data(simulation, Seeding.FEW in context.seeding)
            guards.require_prepared_unspent(simulation)
            require_replicates_apart(simulation, session.reserved)

    def recompute(self, context: Context, works: list[bytes], is_plain: bool) -> list[Rows]:
        """The rows of some works, each computed as if nothing had run before it."""
        session, found = self._open(context), []
        for index, work in enumerate(works):
            with session.simulation(index, work, is_alone=True) as simulation:
                simulation.is_plain = is_plain
                found += simulation.run(session.reserved)
        return found

    def largest_blocks(self, context: Context, works: list[bytes]) -> list[int]:
        """The largest block of each work's condition."""
        session, found = self._open(context), []
        for index, work in enumerate(works):
            with session.simulation(index, work) as simulation:
                found.append(simulation.largest)
        return found

    def compute(
        self,
        context: Context,
        works: list[bytes],
        seconds: float,
        longest: dict[str, float],
        generation: int,
        scratch: Path | None,
    ) -> Done:
        """Work for about this long at most, and write a part for each method and setting of its options.

        Parts are written into `scratch`, or else sent back.
        """
        session = self._open(context)
        session.timing.longest |= longest
        room = MAX_BYTES
        self._auditor.note_generators()
        computed: list[Rows] = []
        progress: list[Progress] = []
        for index, work in enumerate(works):
            rows, done, is_finished = self._compute(session, index, work, seconds)
            computed += rows
            progress.append(done)
            seconds -= done.seconds + (done.prepare_seconds if index else 0)
            room -= done.nbytes
            if not is_finished or seconds <= 0 or room < 0:
                break
        self.rest()
        parts = []
        for own in grouped(computed, lambda rows: rows.cell.variant).values():
            dependencies = session.recorder.dependencies(context.lines[own[0].cell.method])
            parts.append(
                _write(own, context, Provenance(generation, dependencies, context.code_hash, processor()), scratch)
            )
        learnt, session.timing.longest = session.timing.longest, {}
        return Done(progress, parts, learnt)

    def _compute(self, session: Session, index: int, work: bytes, seconds: float) -> tuple[list[Rows], Progress, bool]:
        """The rows of a work, how far they got, and whether that is its end."""
        with session.simulation(index, work) as simulation:
            began = time.perf_counter()
            rows = simulation.run(session.reserved, began + seconds)
            took = time.perf_counter() - began
        self._auditor.audit(session, index, work, simulation, rows)
        steps = grouped([simulation.generating, *simulation.steps], lambda step: step.function)
        progress = Progress(
            stop=rows[0].stop,
            seconds=took,
            by_function={function: sum(step.seconds for step in own) for function, own in steps.items()},
            prepare_seconds=simulation.caller.seconds,
            nbytes=sum(own.nbytes() for own in rows),
            largest=simulation.largest,
            failure=next(filter(None, map(_total_failure, rows)), ""),
        )
        return rows, progress, progress.stop == simulation.work.stop


def _total_failure(rows: Rows) -> str:
    errors = [incident for incident in rows.incidents if incident.kind == "error"]
    return f"{rows.cell}: {errors[0].message}" if errors and not rows.outcomes else ""


def _small_block(session: Session, index: int, work: bytes, number: int) -> list[Rows]:
    """Compute a small block of a work."""
    with session.simulation(index, work) as simulation:
        size = min(guards.BATCH, simulation.largest)
        simulation.work = simulation.work._replace(start=number * size, stop=(number + 1) * size)
        simulation.is_trial = True
        return simulation.run(session.reserved, blocks=[(simulation.work.start, simulation.work.stop)])


def _confirm_versions(planned: dict[str, str]) -> None:
    if planned:
        own = Versions().of(planned.keys() - {"python"})
        if other := [
            f"{name} {own.get(name, 'missing')}, not {v}" for name, v in planned.items() if own.get(name) != v
        ]:
            raise RunError(f"A worker has {'; '.join(other)}. Give the workers the same library versions as this run.")


def _write(computed: list[Rows], context: Context, provenance: Provenance, scratch: Path | None) -> NewPart:
    cell, path = computed[0].cell, scratch and scratch / os.urandom(8).hex()
    with open(path, "wb") if path else io.BytesIO() as sink:
        hashed = write_part(sink, computed, context.fields[cell.method], provenance)
        contents = sink.getvalue() if isinstance(sink, io.BytesIO) else Path(sink.name)
    return NewPart(cell.shelf, hashed, contents, provenance.dependencies)
