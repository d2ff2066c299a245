"""The tasks of a trial, which `trial.py` gives to workers."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from simulator.errors import InputError
from simulator.plan.cells import Cell
from simulator.runner import guards
from simulator.runner.compare import Sampled
from simulator.runner.mixing import mixed_outcomes
from simulator.runner.session import Session
from simulator.runner.simulation import Simulation
from simulator.runner.work import Work
from simulator.store.parts import Incident, OutcomeType, Rows, column_name

SEARCH_CALLS, SEARCH_SECONDS = 100, 10  # of two blocks each
CHEAP_SECONDS = 0.5  # for a block that is worth computing once more before the work


@dataclass
class Trial:
    """What trying a method showed."""

    types: list[OutcomeType] = field(default_factory=list)
    failure: tuple[Cell, Incident] | None = None  # the first
    success: Sampled | None = None  # likewise
    mistake: InputError | None = None  # in what it returned

    def outcomes(self) -> set[str]:
        """The outcomes and the named elements that have had a value."""
        filled = [seen for seen in self.types if seen.kind != "null"]
        return {seen.outcome for seen in filled} | {column_name(s.outcome, name) for s in filled for name in s.names}


def try_in_turn(session: Session, works: list[Work], wanted: set[str]) -> dict[str, Trial]:
    """Go round the conditions until each method has given outcomes, and the wanted ones are seen."""
    trials = {analysis.cell.method: Trial() for work in works for analysis in work.analyses}
    deadline = time.perf_counter() + SEARCH_SECONDS
    for call in range(max(SEARCH_CALLS, len(works))):
        waiting = [method for method, trial in trials.items() if not trial.outcomes() and not trial.mistake]
        if not waiting and wanted.difference(*(trial.outcomes() for trial in trials.values())):
            waiting = [method for method, trial in trials.items() if not trial.mistake]
        if not waiting or (call >= 5 and time.perf_counter() > deadline):
            break
        turn, index = divmod(call, len(works))
        work = works[index]._replace(start=turn * works[index].stop, stop=(turn + 1) * works[index].stop)
        _try_together(session, index, work, waiting, trials)
    return trials


def _try_together(session: Session, index: int, work: Work, methods: list[str], trials: dict[str, Trial]) -> None:
    """Try some methods as a run would. If one returns what cannot be stored, try each alone, to tell of them all."""
    present = [method for method in methods if any(analysis.cell.method == method for analysis in work.analyses)]
    if not present:
        return
    try:
        for rows in session.simulate(index, work, CHEAP_SECONDS, present).rows():
            _note(trials[rows.cell.method], work, rows)
    except InputError as error:
        if len(present) == 1:
            trials[present[0]].mistake = error
        else:
            for method in present:
                _try_together(session, index, work, [method], trials)


def _note(trial: Trial, work: Work, rows: Rows) -> None:
    errors = ((rows.cell, incident) for incident in rows.incidents if incident.kind == "error")
    trial.types += rows.outcome_types
    trial.failure = trial.failure or next(errors, None)
    if rows.outcome_types and not trial.success:
        trial.success = Sampled(work, rows)


def guard(session: Session, works: list[Work]) -> list[InputError]:
    """The mistakes in `generate`, and in the methods' batches. The last work only confirms a seed."""
    if any(work.faults for work in works):  # these checks are not worth another worker
        return []
    found = []
    for index, work in enumerate(works[:-1]):
        found += _looked_at(session, index, work._replace(is_trial=False), mixed_outcomes)
        found += _looked_at(session, index, work, guards.spent_prepared)
    seeds = (_looked_at(session, index, work, guards.fixed_seed) for index, work in enumerate(works))
    if (first := next(seeds)) and all(seeds):
        found += first
    return list(map(InputError, found))


def _looked_at(session: Session, index: int, work: Work, look: Callable[[Simulation], list[str]]) -> list[str]:
    """What a guard finds, once it is known what must be seeded or copied."""
    while True:
        found = []
        with session.simulation(index, work) as simulation, suppress(Exception, SystemExit):  # the trial reports these
            found = look(simulation)
        if not simulation.caller.learn():
            return found
