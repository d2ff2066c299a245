"""A run's study as it is loaded in one worker."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from simulator.errors import InputError, RunError, user_traceback
from simulator.plan.calls import Call
from simulator.runner.caller import Caller
from simulator.runner.incidents import is_machine_fault
from simulator.runner.simulation import Announce, Simulation, Timing
from simulator.runner.work import PREPARE, Work
from simulator.study.code import Code, set_variables
from simulator.study.dependencies import Line
from simulator.study.recorder import Recorder
from simulator.study.scratch import ScratchFiles
from simulator.study.state import ModuleState
from simulator.study.statements import Seeding
from simulator.values import describe, leaves


class Context(NamedTuple):
    """What all the tasks of a run share."""

    code: Code
    code_hash: str
    strings: set[tuple[str, Line]]  # in the code that is run
    lines: dict[str, dict[str, list[tuple[int, int]]] | None]  # for each method, the code that works for it
    seeding: Seeding  # of `generate`
    draws_unseen: bool  # some function may draw from a generator whose state is not watched
    versions: dict[str, str]  # for a worker on another machine to confirm
    data_files: dict[str, str]  # where the worker finds each data file that the config names
    fields: dict[str, pa.Schema]  # each method's factor and option columns
    timeout: float | None


class Session:
    """Loads the study, and loads it again whenever what it did for one condition could reach the next.

    `announcer` gives the Announce for a work, by its index in the task, and `block` is as for ScratchFiles.
    """

    def __init__(
        self, context: Context, announcer: Callable[[int], Announce], block: Callable[[], int | None], now: float
    ) -> None:
        self.context, self.announcer = context, announcer
        planned = replace(context.code, sources=dict(context.code.sources))  # loading may add modules to the original
        self.recorder = Recorder(planned, context.data_files.values())
        self.recorder.scratch = ScratchFiles(block)
        self.recorder.begin_task(now)
        self.reserved = {method: [*fields.names, "replicate"] for method, fields in context.fields.items()}
        self.timing = Timing(context.timeout)
        self._largest: dict[str, int] = {}
        self.load()
        self.recorder.note_strings(context.strings)

    def load(self) -> None:
        """Run the study's code afresh."""
        set_variables(self.recorder.assigned)
        try:
            with self.recorder.recording():
                self.names, self.settings = self.context.code.load()
        except (Exception, SystemExit) as error:
            if is_machine_fault(error):
                raise
            raise RunError(f"A worker could not load the study.\n{user_traceback(error)}") from None
        self.recorder.assigned.clear()  # those of the import are among the settings
        self.state = ModuleState(self.names, self.context.code.sources, self.recorder.assigned)
        self.baseline = self.state.loaded  # the state before the condition's first replicate
        self._caller: Caller | None = None
        self._condition: int | None = None

    def has_changed_state(self) -> bool:
        """Whether the condition's replicates have changed anything in the study's modules."""
        return not self.state.snapshot().equals(self.baseline)

    @contextmanager
    def simulation(self, index: int, pickled: bytes, is_alone: bool = False, **changes: Any) -> Iterator[Simulation]:
        """The simulation of a task's work, under the study's settings. `changes` replace fields of the work.

        If it `is_alone`, nothing that earlier replicates did can reach it.
        """
        work = pickle.loads(pickled)  # only now, because levels may be instances of the study's own classes
        is_new = work.condition != self._condition
        if (is_new and not self.state.snapshot().equals(self.state.loaded)) or (is_alone and self.has_changed_state()):
            self.load()
            work = pickle.loads(pickled)
        work = self._with_local_files(work._replace(**changes))
        announce = self.announcer(index)
        with self.settings.applied():
            self.recorder.note_strings((text, None) for text in _texts(work))
            with self.recorder.recording():
                announce(PREPARE, work.start, work.start, work.start, work.start, float("inf"))
                caller = self._prepared(work)
                self._condition = work.condition
                if work.generation.key not in self._largest:
                    self._largest[work.generation.key] = caller.largest_block(work.generation)
                yield Simulation(caller, work, self._largest[work.generation.key], self.timing, announce)
        if path := self.recorder.scratch.shared:
            raise InputError(
                f"Replicate after replicate writes {path} and uses it, so workers would overwrite each other's. "
                "Give each call a folder of its own: `with tempfile.TemporaryDirectory() as folder:`."
            )

    def _prepared(self, work: Work) -> Caller:
        if self._caller is None or self._caller.key != work.generation.prepare_key:
            self._caller = None
            try:
                self._caller = Caller(self.names, work.generation, self.state.constants, shares_work=True)
            except (Exception, SystemExit) as error:
                if is_machine_fault(error):
                    raise
                where = describe(work.analyses[0].cell.levels) or "the only condition"
                raise RunError(f"prepare failed at {where}.\n{user_traceback(error)}") from None
            self.baseline = self.state.snapshot() if work.generation.prepare else self.state.loaded
        return self._caller

    def _with_local_files(self, work: Work) -> Work:
        files = self.context.data_files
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
