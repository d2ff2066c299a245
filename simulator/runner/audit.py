"""Look again at work that a worker has just done, if it touched anything that outlives a call."""

import time
from typing import Any

from simulator.runner import guards
from simulator.runner.session import Session
from simulator.runner.simulation import Simulation
from simulator.store.parts import Rows
from simulator.study.state import advance_global_generators, global_generators
from simulator.study.statements import Seeding

FREE_SECONDS, FRACTION = 1, 0.1  # repeating work may take this long, and this much more of the worker's time


class Auditor:
    """Refuses a study whose work depends on a global generator or on its modules' state."""

    def __init__(self) -> None:
        self._sound: set[str] = set()  # the keys of suspect cells and data that passed
        self._allowance: float = FREE_SECONDS
        self._generators: Any = None

    def note_generators(self) -> None:
        """Note the state of the global generators."""
        self._generators = advance_global_generators()

    def audit(self, session: Session, index: int, pickled: bytes, simulation: Simulation, rows: list[Rows]) -> None:
        """Judge the rows that a simulation gave for one of a task's works."""
        work, context = simulation.work, session.context
        fixes_a_seed = Seeding.FIXED in context.seeding
        used_global = self._generators != global_generators()
        self._allowance += FRACTION * sum(step.seconds for step in (simulation.generating, *simulation.steps))
        is_suspect = (used_global or fixes_a_seed or not simulation.has_drawn) and not work.faults
        if simulation.caller.has_drawn_from_prepared or (is_suspect and work.generation.key not in self._sound):
            with session.settings.applied():
                guards.require_fresh_draws(simulation, fixes_a_seed, used_global)
            self._sound.add(work.generation.key)
            self.note_generators()
        keys = {own.cell.key for own in rows}
        if not keys <= self._sound and self._allowance > 0:
            self._repeat(session, index, pickled, rows, used_global)
        if used_global:
            self.note_generators()

    def _repeat(self, session: Session, index: int, pickled: bytes, rows: list[Rows], used_global: bool) -> None:
        if (changed_state := session.has_changed_state()) or used_global or session.context.draws_unseen:
            began = time.perf_counter()
            with session.simulation(index, pickled, stop=rows[0].stop) as again:
                guards.require_same(rows, again.run(session.reserved))
            if changed_state:
                for number, own in enumerate(rows):
                    for start in (own.stop - 1, own.start) if len(rows) > 1 else (own.stop - 1,):
                        with session.simulation(index, pickled, is_alone=True) as alone:
                            alone.keep_only(number, start, own.stop)
                            guards.require_same([own], alone.run(session.reserved))
            self._allowance -= time.perf_counter() - began
            # An unseen draw, or one method's effect on another, may show only in rare replicates.
            if not session.context.draws_unseen and (not changed_state or len(rows) == 1):
                self._sound |= {own.cell.key for own in rows}
