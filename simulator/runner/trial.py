"""Try new methods on a few replicates: to learn their outcomes, and to refuse them before any work is done."""

from collections import defaultdict

from simulator.errors import Mistakes
from simulator.plan.cells import Cell
from simulator.runner.check import Checker, refusal
from simulator.runner.compare import Sampled
from simulator.runner.session import TRIAL_BLOCK
from simulator.runner.tasks import Task, recompute
from simulator.runner.trying import CHEAP_SECONDS, SEARCH_CALLS, Trial, guard, try_in_turn
from simulator.runner.work import Stopped, Work
from simulator.store.parts import Incident

SHORT_RUN = 3  # seconds of work, up to which the check that follows it comes soon enough


def try_methods(checker: Checker, methods: list[str], wanted: set[str]) -> dict[str, Trial]:
    """Try some methods, and refuse what is wrong with them, unless they failed. `wanted` outcomes are looked for."""
    dispatcher = checker.dispatcher
    works = _spread(dispatcher.whole_conditions(cell for cell in dispatcher.plan.cells if cell.method in methods))
    size = TRIAL_BLOCK if works[0].generation.is_vectorised else 1
    works = [work._replace(stop=2 * size, is_trial=True) for work in works]
    trying, guarding = (
        Task(try_in_turn, list(works), (wanted,)),
        Task(guard, [*_first_of_each_method(works), works[-1]]),
    )
    trials, mistakes = dispatcher.finish([trying, guarding])
    if isinstance(trials, Stopped):
        return _given_up(trying.works)
    with Mistakes() as found:
        for error in [*(trial.mistake for trial in trials.values()), *([] if type(mistakes) is Stopped else mistakes)]:
            if error:
                found.add(error)
    successes = [trial.success for trial in trials.values() if trial.success]
    cost = {sampled.rows.cell.method: sampled.rows.cost.replicate for sampled in successes}
    seconds = sum(cost.get(cell.method, 0) * cell.replicates for cell in dispatcher.plan.cells)
    if len(successes) == len(trials) and seconds > SHORT_RUN:
        _check(checker, successes)
    return trials


def _spread(works: list[Work]) -> list[Work]:
    """Enough conditions to try, with every method among them."""
    chosen = [*_first_of_each_method(works), *works[:: 1 + len(works) // SEARCH_CALLS], works[-1]]
    return list({work.condition: work for work in chosen}.values())


def _first_of_each_method(works: list[Work]) -> list[Work]:
    first = {analysis.cell.method: work for work in reversed(works) for analysis in work.analyses}
    return sorted({work.condition: work for work in first.values()}.values(), key=lambda work: work.condition)


def _given_up(works: list[Work]) -> dict[str, Trial]:
    """The trials, if workers kept stopping. A method has failed if all its calls so far did that, in every cell."""
    failures: dict[str, list[tuple[Cell, Incident] | None]] = defaultdict(list)
    for work in works:
        for cell in (analysis.cell for analysis in work.analyses):
            stops = {call: fault for call, fault in work.faults.items() if call[0] in (cell.key, work.generation.key)}
            failure = None
            if stops and sum(stop - start for _, start, stop in stops) == max(stop for *_, stop in stops):
                message = next(iter(stops.values())).message
                failure = (cell, Incident("error", message, message, message))
            failures[cell.method].append(failure)
    return {method: Trial(failure=found[0] if all(found) else None) for method, found in failures.items()}


def _check(checker: Checker, successes: list[Sampled]) -> None:
    """Have the cheap first successes come out the same again; if need be, by computing all work plainly."""
    dispatcher = checker.dispatcher
    sample = [sampled for sampled in successes if sampled.seconds + sampled.rows.cost.prepare < CHEAP_SECONDS]
    if not checker.mismatches([_last_block(sampled) for sampled in sample]):
        return
    dispatcher.is_plain = True
    works = {sampled.work.condition: sampled.work._replace(is_plain=True) for sampled in sample}.values()
    tasks = [Task(recompute, [work], needs_fresh_worker=True) for work in works]
    results = zip(works, dispatcher.finish(tasks), strict=True)
    sample = [Sampled(work, rows) for work, found in results if type(found) is not Stopped for rows in found[0]]
    if mismatches := checker.mismatches([_last_block(sampled) for sampled in sample]):
        raise refusal(mismatches)


def _last_block(sampled: Sampled) -> Sampled:
    """The last block of a work, for the one cell whose rows these are."""
    work, rows = sampled.work, sampled.rows
    analyses = tuple(analysis for analysis in work.analyses if analysis.cell.key == rows.cell.key)
    start = max(rows.start, rows.stop - rows.largest_block)
    return Sampled(work._replace(analyses=analyses, start=start, stop=rows.stop, is_plain=True), rows)
