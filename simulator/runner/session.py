"""A run's study as it is loaded in one worker."""

import itertools
import math
import os
import pickle
import sys
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from simulator.errors import InputError, RunError, user_traceback
from simulator.models import batch
from simulator.plan.calls import Call
from simulator.runner.batches import simulation_class
from simulator.runner.caller import Caller
from simulator.runner.incidents import is_machine_fault
from simulator.runner.simulation import Announce, Simulation
from simulator.runner.timing import Timing
from simulator.runner.work import AT_REST, PAUSED, POSITION, PREPARE, Lessons, Work, position_in
from simulator.study.code import MAIN, Code
from simulator.study.dependencies import Line
from simulator.study.libraries import Versions
from simulator.study.loading import load, use_numba_cache
from simulator.study.recorder import Recorder
from simulator.values import describe, leaves

TRIAL_BLOCK = 7  # unlikely to equal another dimension of the data, so a wrong axis shows
DRAWS_FOR_NUMBA, DRAWS_WITH_NUMBA = 1e8, 1e7  # that repay importing it; and loading one more function

# A process that a method starts imports the study by this file.
_STUB = """\
import importlib, pickle, sys
with open(__file__ + ".pickle", "rb") as file:
    pickle.load(file).install()
sys.modules.pop(__name__, None)
importlib.import_module(__name__)
"""


class Source(NamedTuple):
    """What a worker needs to load a run's study."""

    code: Code
    code_hash: str
    seed: int
    literals: set[tuple[str, Line]]  # in the code that is run
    lines: dict[str, dict[str, list[tuple[int, int]]] | None]  # for each method, the code that works for it
    versions: dict[str, str]  # for a worker on another machine to confirm
    data_files: dict[str, str]  # where the worker finds each data file that the config names
    timeout: float | None
    is_only_worker: bool

    def write_stub(self, folder: str) -> None:
        """Let other processes import the study from a folder."""
        if not self.code.pickled:
            Path(folder, f"{MAIN}.py").write_text(_STUB)
            Path(folder, f"{MAIN}.py.pickle").write_bytes(pickle.dumps(self.code))


class Session:
    """The loaded study. A process has one, which its forks inherit."""

    current: Session

    @classmethod
    def open(cls, source: Source, folder: str) -> Session:
        """This process's session. `folder` is the run's temporary one."""
        if not hasattr(cls, "current"):
            cls.current = cls(source, Path(folder))
        return cls.current

    def __init__(self, source: Source, folder: Path) -> None:
        _confirm_versions(source.versions)
        use_numba_cache(str(folder / "numba"))
        self.source, self._folder = source, folder
        self.memory: Any = bytearray(POSITION.pack(*AT_REST))  # in which it announces its calls
        self.timing = Timing(source.timeout, Lessons())
        planned = replace(source.code, sources=dict(source.code.sources))  # loading may add modules to the original
        self.recorder = Recorder(planned, source.data_files.values())
        self.recorder.scratch.block = self._block
        self.begin_task(Lessons())
        try:
            with _silenced(), self.recorder.recording():  # the run has shown what it prints
                self.loaded = load(source.code, source.seed)
        except (Exception, SystemExit) as error:
            if is_machine_fault(error):
                raise
            raise RunError(f"A worker could not load the study.\n{user_traceback(error)}") from None
        self.recorder.note_literals(source.literals)
        sys.path += [str(folder), source.code.folder]
        if source.timeout:
            sys.meta_path.insert(0, self)  # type: ignore[arg-type]
        batch.while_loading = self._untimed
        self._serials = itertools.count(1)
        self._caller: Caller | None = None
        self._largest: dict[str, int] = {}

    def begin_task(self, lessons: Lessons) -> None:
        """Take in what other workers have learnt, and note the time."""
        self.timing.lessons.add(lessons)
        self._folder.touch()
        self.recorder.begin_task(self._folder.stat().st_mtime)

    def simulate(self, index: int, work: Work, seconds: float = math.inf, methods: Container[str] = ()) -> Simulation:
        """Compute a work for about this long at most. `index` is its place in the task, and `methods` narrow it.

        It is begun again if it shows that more must be seeded or copied, or if a first call passed the timeout.
        """
        while True:
            with self.simulation(index, work, methods) as simulation:
                simulation.run(time.perf_counter() + seconds)
            if not simulation.caller.learn() and not any(step.was_late for step in simulation.steps):
                return simulation

    @contextmanager
    def simulation(self, index: int, work: Work, methods: Container[str] = ()) -> Iterator[Simulation]:
        """A work's simulation, before it has run. Meanwhile the study's settings apply, and its inputs are recorded."""
        work, announce = self._with_local_files(work), self._announcer(index)
        with self.loaded.settings.applied():
            self.recorder.note_literals((text, None) for text in _texts(work))
            with self.recorder.recording():
                announce(PREPARE, work.start, work.start, work.start, work.start, math.inf, 0)
                caller = self._caller_for(work)
                if work.generation.key not in self._largest:
                    self._largest[work.generation.key] = caller.largest_block(work.generation)
                largest = self._largest[work.generation.key]
                if work.is_trial:
                    largest = min(largest, TRIAL_BLOCK)
                kind = simulation_class(work.generation.is_vectorised)
                yield kind(caller, work, largest, self.timing, announce, methods)
        POSITION.pack_into(self.memory, 0, *AT_REST)
        if (path := self.recorder.scratch.shared) and not self.source.is_only_worker:
            raise InputError(
                f"Replicate after replicate writes {path} and uses it, so workers would overwrite each other's. Give "
                "each call a folder of its own, `with tempfile.TemporaryDirectory() as folder:`, or use --jobs 1."
            )

    def _caller_for(self, work: Work) -> Caller:
        lessons, caller = self.timing.lessons, self._caller
        if caller and caller.key == work.generation.prepare_key and caller.copies_prepared == lessons.changes_prepared:
            return caller
        self._caller = caller = None  # frees what it has prepared
        try:
            self._caller = Caller(self.loaded, work.generation, lessons)
        except (Exception, SystemExit) as error:
            if is_machine_fault(error):
                raise
            where = describe(work.analyses[0].cell.levels) or "the only condition"
            raise RunError(f"prepare failed at {where}.\n{user_traceback(error)}") from None
        return self._caller

    def expect(self, replicates: float) -> None:
        """Hear how many replicates are left for this worker, and have numba draw normals if that will pay."""
        least = DRAWS_WITH_NUMBA if "simulator.models.compiling" in sys.modules else DRAWS_FOR_NUMBA
        if self._caller and self._caller.words_each * replicates > least:
            with suppress(ImportError):  # it takes its tables from inside numba
                from simulator.models.normals import quick_generator

                Caller.generator_class = quick_generator()

    @contextmanager
    def _untimed(self) -> Iterator[None]:
        """Stop the call's clock, and then restart it."""
        if position := position_in(self.memory):
            self._announcer(position.work)(*position._replace(limit=PAUSED)[2:])
        yield
        if position:
            self._announcer(position.work)(*position[2:])

    def _announcer(self, index: int) -> Announce:
        return partial(POSITION.pack_into, self.memory, 0, next(self._serials), index)

    def _block(self) -> int | None:
        position = position_in(self.memory)
        return position.block_start if position and position.step != PREPARE else None

    def find_spec(self, *_: Any) -> None:
        """As a finder of modules, restart the call's clock at each import, so that imports do not count against it."""
        if position := position_in(self.memory):
            self._announcer(position.work)(*position[2:])

    def _with_local_files(self, work: Work) -> Work:
        files = self.source.data_files
        if all(original == local for original, local in files.items()):
            return work

        def local(leaf: Any) -> Any:
            return type(leaf)(files[str(leaf)]) if isinstance(leaf, str | Path) and str(leaf) in files else leaf

        def moved(record: Any) -> Any:
            calls = {name: call for name, call in record._asdict().items() if isinstance(call, Call)}
            return record._replace(**{n: c._replace(arguments=leaves(c.arguments, local)) for n, c in calls.items()})

        return work._replace(generation=moved(work.generation), analyses=tuple(map(moved, work.analyses)))


def _texts(work: Work) -> list[str]:
    """The text among a work's levels."""
    found: list[Any] = []
    for call in (*work.generation, *(call for analysis in work.analyses for call in analysis)):
        if isinstance(call, Call):
            leaves(call.arguments, found.append)
    return [str(leaf) for leaf in found if isinstance(leaf, str | Path)]


@contextmanager
def _silenced() -> Iterator[None]:
    """Drop this process's output for a while. The streams stay the same objects, since a logger may keep them."""
    saved = {stream: os.dup(stream.fileno()) for stream in (sys.stdout, sys.stderr) if stream}
    with open(os.devnull, "wb") as nowhere:
        for stream in saved:
            os.dup2(nowhere.fileno(), stream.fileno())
    try:
        yield
    finally:
        for stream, descriptor in saved.items():
            stream.flush()
            os.dup2(descriptor, stream.fileno())
            os.close(descriptor)


def _confirm_versions(planned: dict[str, str]) -> None:
    if planned:
        here = Versions().of(planned.keys() - {"python"})
        if other := [
            f"{name} {here.get(name, 'missing')}, not {v}" for name, v in planned.items() if here.get(name) != v
        ]:
            raise RunError(f"A worker has {'; '.join(other)}. Give the workers the same library versions as this run.")
