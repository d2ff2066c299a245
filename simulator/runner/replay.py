"""Make one stored replicate again, in this process. If that is no longer possible, say so."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simulator import __version__
from simulator.config.model import checked
from simulator.errors import InputError, listing, unknown
from simulator.plan.cells import Cell
from simulator.plan.plan import Plan
from simulator.plan.streams import block_of
from simulator.runner.batches import simulation_class
from simulator.runner.caller import Caller
from simulator.runner.check import TIMING
from simulator.runner.compare import LOOSE, TIGHT, differences, failed
from simulator.runner.cutting import Uncuttable, cut, other_batch, pieces
from simulator.runner.named import elements_of_block, named_outcomes
from simulator.runner.simulation import Simulation
from simulator.runner.tasks import processor
from simulator.runner.timing import Timing
from simulator.runner.work import Fault, Lessons, Work
from simulator.store.folder import Folder
from simulator.store.index import Index, Span
from simulator.store.parts import Rows
from simulator.study.dependencies import in_words
from simulator.study.study import from_functions, load_study
from simulator.values import describe

CHECK_SECONDS = 2  # the most that a method may take, to be run just to confirm some data


def stored_plan(folder: Folder, functions: dict[str, Any] | None = None) -> Plan:
    """The plan of a folder's stored config, with the study as it is now. Call this within `study_imports`."""
    record = folder.existing_record()
    document = folder.document(record)
    if record.origin == "file":
        return Plan(document, *load_study(document))
    if record.origin == "table" or functions is None:
        raise InputError("These results have no study file. Replay them from what simulator.run returned.")
    return Plan(document, checked(document), from_functions(functions))


def is_as_stored(folder: Folder, plan: Plan) -> bool:
    """Whether a plan's study still makes the data that a folder's results came from, as far as one replicate shows."""
    try:
        Replay(folder, plan, None, 0, plan.cells[0].levels).confirm_data()
    except InputError:
        return False
    return True


class Replay:
    """One replicate of the condition that `levels` picks, and of the option values of `method` if one is named."""

    def __init__(self, folder: Folder, plan: Plan, method: str | None, replicate: int, levels: dict[str, Any]) -> None:
        self.plan, self.replicate, self.record = plan, replicate, folder.existing_record()
        stored = {(cell.method, cell.key): cell for cell in sorted(folder.cells(), key=lambda cell: cell.replicates)}
        _add_searched_levels(plan, [cell for cell in stored.values() if cell.is_added and cell.matches(levels)])
        self.cells = _chosen(plan, method, levels)
        self.cells = [cell for cell in self.cells if not cell.is_added or (cell.method, cell.key) in stored]
        if not self.cells or any((cell.method, cell.key) not in stored for cell in self.cells):
            raise self._cannot("a data file or a default of the study has changed since the run")
        twins = {cell: stored[cell.method, cell.key] for cell in self.cells}
        self.cells = [replace(cell, shelf=twin.shelf, replicates=twin.replicates) for cell, twin in twins.items()]
        if not 0 <= replicate < self.cells[0].replicates:
            raise InputError(f"Replicates are numbered from 0 to {self.cells[0].replicates - 1}.")
        self.index = Index(folder.parts, {cell.shelf for cell in self.cells}, verify=False)
        if changed := self._changed([function.name for function in plan.functions.makers]):
            raise self._cannot(f"{listing(changed)} changed since the run")

    def _cannot(self, reason: str) -> InputError:
        cure = "Undo the change, or run the config again."
        return InputError(f"The stored replicate {self.replicate} cannot be made again: {reason}. {cure}")

    def _changed(self, names: list[str]) -> list[str]:
        """Those of some functions whose code has changed. Another release may make its fingerprints in another way."""
        now, before = self.plan.functions.fingerprints, self.record.fingerprints
        if self.record.versions.get("simulator") != __version__:
            return []
        return [name for name in names if before.get(name) != now[name].digest]

    def _changed_method(self, cell: Cell) -> list[str]:
        return self._changed([cell.method, *(function.name for function in self.plan.functions.scorers)])

    def _span(self, cell: Cell) -> Span | None:
        return next(iter(self.index.held(cell, self.replicate, self.replicate + 1)), None)

    @contextmanager
    def _simulation(self, cell: Cell) -> Iterator[Simulation]:
        generation, span = self.plan.generations[cell.condition], self._span(cell)
        recorded = span.part.provenance.dependencies if span else {}
        if changed := self.plan.study.recorder.surroundings.changed([recorded]):
            raise self._cannot(f"{listing(map(in_words, changed), 3)} changed since the run")
        with self.plan.study.running(), threadpool_limits(1):
            caller = Caller(self.plan.study.loaded, generation)
            largest = caller.largest_block(generation)
            start, stop = block_of(self.replicate, largest)
            work = Work(generation, (self.plan.analysis(cell),), start, stop, self._faults(cell, start, stop))
            yield simulation_class(generation.is_vectorised)(
                caller, work, largest, Timing(None, Lessons()), lambda *_: None
            )

    def _faults(self, cell: Cell, start: int, stop: int) -> dict[tuple[str, int, int], Fault]:
        """The pieces of the block that hold another replicate's crash or timeout, which must not be made here."""
        ranges = [gap for incident, gaps in self.index.incidents(cell) if incident.cause for gap in gaps]
        faults, waiting = {}, [(start, stop)]
        while waiting:
            first, last = waiting.pop()
            if any(a < last and b > first for a, b in ranges) and (first, last) != (self.replicate, self.replicate + 1):
                faults[cell.key, first, last] = Fault("crash", "Another replicate of the block ends its worker")
                waiting += pieces(first, last) if last - first > 1 else []
        return faults

    def outcomes(self) -> dict[str, Any]:
        """What the method returns. Its exception is raised here, with its frames for a debugger."""
        [cell] = self.cells
        if changed := self._changed_method(cell):
            warnings.warn(f"{listing(changed)} changed since the run; this replays the current code.", stacklevel=3)
        return self._confirmed(cell, is_compared=not changed)

    def _confirmed(self, cell: Cell, is_compared: bool = True) -> dict[str, Any]:
        for _ in range(2):  # the first try may import a library whose threads were not yet limited
            values, outcome = self._compute(cell, is_compared)
            if outcome is None:
                return values
        causes = "Something that the study uses has changed, or it depends on the order of a set, which differs here"
        raise self._cannot(f"its '{outcome}' of {cell} now comes out differently. {causes}")

    def _compute(self, cell: Cell, is_compared: bool) -> tuple[dict[str, Any], str | None]:
        """The replicate's outcomes, and the name of one that differs from the stored one."""
        with self._simulation(cell) as simulation, warnings.catch_warnings():
            result, start, stop = simulation.result_of(self.replicate)
        outcomes, place = simulation.analysers[0].outcomes, self.replicate - start
        if simulation.work.generation.is_vectorised:
            outcomes.add_block(result, stop - start, slice(place, place + 1))
            values = {name: _of_replicate(value, place) for name, value in named_outcomes(result).items()}
        else:
            outcomes.add_one(result)
            values = dict(named_outcomes(result))
        if not is_compared or (span := self._span(cell)) is None:
            return values, None
        again = Rows(cell, span.start, span.stop, outcomes.columns(), [], [], simulation.largest)
        tolerance = TIGHT if span.part.provenance.processor == processor() else LOOSE
        found = differences(next(self.index.rows([(cell, span)])), again, tolerance)
        if noisy := found.keys() & set(self.record.noisy.get(cell.method, [])):
            warnings.warn(f"{listing(sorted(noisy))} of {cell.method} is not repeated by the seed.", stacklevel=5)
        return values, next((name for name in found if name not in noisy and name != TIMING), None)

    def confirm_data(self) -> None:
        """Have the cheapest method that is unchanged give its stored outcomes, unless even that takes long."""
        spans = {cell: span for cell in self.cells if (span := self._span(cell)) and not self._changed_method(cell)}
        for cell in sorted(spans, key=lambda cell: spans[cell].cost.replicate):
            span = spans[cell]
            has_failed = failed(next(self.index.rows([(cell, span)])), span.start, span.stop).any()
            if not has_failed and span.cost.replicate < CHECK_SECONDS:
                self._confirmed(cell)
                break

    def data(self) -> Any:
        """The replicate's data."""
        self.confirm_data()
        with self._simulation(self.cells[0]) as simulation:
            work, generate = simulation.work, simulation.generate
            batch = work.stop - work.start
            block = generate.call(work.start, work.stop, work.start)
            if not work.generation.is_vectorised:
                return block
            other = generate.call(work.start, work.start + other_batch(batch), work.start)
        try:
            return cut(block, other, batch, self.replicate - work.start)
        except Uncuttable:
            raise InputError("One replicate cannot be taken from these data: they have no plain batch axis.") from None


def _of_replicate(outcome: Any, place: int) -> Any:
    """One replicate of a block's outcome."""
    if elements := elements_of_block(outcome):
        return {name: np.asarray(column)[place] for name, column in zip(*elements, strict=True)}
    return np.asarray(outcome)[place]


def _add_searched_levels(plan: Plan, wanted: list[Cell]) -> None:
    """Plan the cells at the levels of some that a search added."""
    for factor in {settings.factor for entry in plan.config.measures for settings in entry.values() if settings.factor}:
        for level in {cell.value(factor) for cell in wanted} - {cell.value(factor) for cell in plan.cells}:
            for cell in plan.cells:
                plan.cells_at([cell], factor, lambda _: True, level)


def _chosen(plan: Plan, method: str | None, levels: dict[str, Any]) -> list[Cell]:
    if method is not None and method not in plan.functions.methods:
        raise InputError(unknown("method", method, plan.functions.methods))
    cells = [cell for cell in plan.cells + plan.added if method in (None, cell.method)]
    for name, wanted in levels.items():
        if not any(name in cell.labels for cell in cells):
            raise InputError(unknown("factor or option", name, cells[0].labels))
        if not any(cell.matches({name: wanted}) for cell in cells):
            raise InputError(unknown(f"level of {name}", wanted, dict.fromkeys(cell.label(name) for cell in cells)))
        cells = [cell for cell in cells if cell.matches({name: wanted})]
    choices = dict.fromkeys(describe(cell.labels if method else cell.levels) for cell in cells)
    if len(choices) > 1:
        raise InputError(f"Give levels that pick one of: {listing((f'({choice})' for choice in choices), 6)}.")
    return cells
