"""Try new methods on a few replicates: to learn their outcomes, and to refuse them before any work is done."""

from collections.abc import Iterable

from simulator.runner.dispatch import Dispatcher
from simulator.runner.tasks import SEARCH_CALLS, Trial
from simulator.runner.work import PREPARE, Stopped
from simulator.store.parts import Incident

MAX_STOPS = 12  # of workers in one method's trial, before it is given up


def try_methods(
    dispatcher: Dispatcher, methods: list[str], wanted: set[str], known: Iterable[str] = ()
) -> dict[str, Trial]:
    """Try methods, and look harder if a wanted outcome is neither known nor seen: it may be a rare one."""
    found = dispatcher.pool.map(lambda method: _try(dispatcher, method, set(), is_new=True), methods)
    trials = dict(zip(methods, found, strict=True))
    unseen = wanted - {*known, *(seen.outcome for trial in found for seen in trial.types)}
    if unseen and not any(trial.failure for trial in found):
        every = list(dispatcher.plan.functions.methods)
        found = dispatcher.pool.map(lambda method: _try(dispatcher, method, unseen, is_new=False), every)
        trials |= dict(zip(every, found, strict=True))
    return trials


def _try(dispatcher: Dispatcher, method: str, wanted: set[str], is_new: bool) -> Trial:
    """Try one method and, if it `is_new`, have a worker scrutinise its first success.

    If the trial loses its worker for any reason but a call's own fault, the run is left to deal with it.
    """
    works = dispatcher.whole_conditions(cell for cell in dispatcher.plan.cells if cell.method == method)
    if len(works) > SEARCH_CALLS:
        works = [*works[:: 1 + len(works) // SEARCH_CALLS], works[-1]]
    stops = 0
    while isinstance(trial := dispatcher.call("try_method", works, wanted), Stopped):
        if trial.position is None or trial.position.step == PREPARE or trial.reason == "memory":
            return Trial([], None)
        work = works[trial.position.work] = dispatcher.with_fault(works[trial.position.work], trial)
        if (stops := stops + 1) == MAX_STOPS:
            if len(works) * len(work.analyses) > MAX_STOPS or wanted:
                return Trial([], None)
            message = list(work.faults.values())[-1].message
            return Trial([], (work.analyses[0].cell, Incident("error", message, message, message)))
    if trial.success and is_new:
        index, number, rows = trial.success
        dispatcher.call("scrutinise", [works[index]], number, rows)
    return trial
