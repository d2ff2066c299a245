"""The tasks that a worker is given. `trying.py` has those of a trial."""

import io
import os
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from simulator.runner.session import Session
from simulator.runner.simulation import MAX_BYTES, Simulation
from simulator.runner.work import Lessons, Work
from simulator.store.parts import Provenance, Rows, write_part
from simulator.study.dependencies import Dependencies
from simulator.values import grouped


@dataclass(eq=False)
class Task:
    """A function that a worker calls with its session, some works, and further arguments."""

    function: Callable[..., Any]
    works: list[Work]
    arguments: tuple[Any, ...] = ()
    needs_fresh_worker: bool = False
    lessons: Lessons = field(default_factory=Lessons)

    def __call__(self) -> tuple[Any, Lessons]:
        """In a worker: the function's result, and what the worker has learnt."""
        session = Session.current
        session.begin_task(self.lessons)
        return self.function(session, self.works, *self.arguments), session.timing.lessons.about(self.works)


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


class Destination(NamedTuple):
    """How a task writes its parts."""

    fields: dict[str, pa.Schema]  # each method's factor and option columns
    generation: int
    scratch: Path | None  # without this folder, the parts are sent back


def compute(session: Session, works: list[Work], seconds: float, destination: Destination, left: float = 0) -> Done:
    """Work for about this long at most, and write a part for each method and setting of its options.

    `left` is about how many replicates each worker has before it.
    """
    session.expect(left)
    computed: list[Rows] = []
    progress: list[Progress] = []
    deadline, room = time.perf_counter() + seconds, MAX_BYTES
    for index, work in enumerate(works):
        simulation = session.simulate(index, work, deadline - time.perf_counter())
        computed += (rows := simulation.rows())
        progress.append(_progress(simulation, rows))
        room -= progress[-1].nbytes
        if simulation.stop < work.stop or time.perf_counter() > deadline or room < 0:
            break
    by_variant = grouped(computed, lambda rows: rows.cell.variant).values()
    return Done(progress, [_write(session, alike, destination) for alike in by_variant])


def recompute(session: Session, works: list[Work], tries: int = 1) -> list[list[Rows]]:
    """The rows of each work, so many times over."""
    return [session.simulate(index, work).rows() for index, work in enumerate(works) for _ in range(tries)]


def largest_blocks(session: Session, works: list[Work]) -> list[int]:
    """The largest block of each work's condition."""
    found = []
    for index, work in enumerate(works):
        with session.simulation(index, work) as simulation:
            found.append(simulation.largest)
    return found


@cache
def processor() -> str:
    """The kind of processor, as far as it affects rounding."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])  # type: ignore[func-returns-value]
    return " ".join([platform.machine(), *extensions])


def _progress(simulation: Simulation, computed: list[Rows]) -> Progress:
    steps = grouped(simulation.steps, lambda step: step.function)
    by_function = {function: sum(step.seconds for step in alike) for function, alike in steps.items()}
    failures = (
        f"{rows.cell}: {incident.message}"
        for rows in computed
        for incident in rows.incidents
        if incident.kind == "error" and not rows.outcomes
    )
    return Progress(
        stop=simulation.stop,
        seconds=sum(by_function.values()),
        by_function=by_function,
        prepare_seconds=simulation.caller.seconds,
        nbytes=sum(rows.nbytes() for rows in computed),
        largest=simulation.largest,
        failure=next(failures, ""),
    )


def _write(session: Session, computed: list[Rows], destination: Destination) -> NewPart:
    cell, path = computed[0].cell, destination.scratch and destination.scratch / os.urandom(8).hex()
    dependencies = session.recorder.dependencies(session.source.lines[cell.method])
    provenance = Provenance(destination.generation, dependencies, session.source.code_hash, processor())
    with open(path, "wb") if path else io.BytesIO() as sink:
        hashed = write_part(sink, computed, destination.fields[cell.method], provenance)
        contents = sink.getvalue() if isinstance(sink, io.BytesIO) else Path(sink.name)
    return NewPart(cell.shelf, hashed, contents, dependencies)
