"""`simulator check`: everything that a run checks, and an estimate of what it will cost."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from time import perf_counter
from typing import Any

from simulator.config.locate import open_config
from simulator.errors import RunError, listing
from simulator.measure.catalog import Catalog
from simulator.outputs.describe import record_of
from simulator.plan.plan import Plan
from simulator.plan.streams import LARGEST_BLOCK, block_of
from simulator.runner.dispatch import Dispatcher
from simulator.runner.hooks import Hooks
from simulator.runner.log import Log
from simulator.runner.pool import Pool
from simulator.runner.trial import try_methods
from simulator.runner.work import Stopped
from simulator.store.parts import OutcomeType
from simulator.study.code import study_imports
from simulator.study.study import load_study
from simulator.validate.config import check_against, check_names, wanted_outcomes
from simulator.values import counted, duration, file_size, grouped, text

SAMPLED_CONDITIONS = 24
REPEATED_SECONDS = 5  # a sample that is this quick is taken again, since first calls may import or compile


def check(config: str, jobs: int | None, replicates: str | None, set: Sequence[str]) -> None:
    """Check a config, and print what it will run."""
    with closing(Pool(jobs)) as pool, study_imports():
        document = open_config(config, set, replicates)
        if "table" in document.data:
            raise document.error(("table",), "a table needs no computing, so `simulator run` is its check.")
        plan = Plan(document, *load_study(document))
        hooks, dispatcher = Hooks(plan), Dispatcher(plan, pool, Log())
        hooks.validate()
        check_names(document, plan.config, plan.study)
        hooks.add_exact_values()
        catalog = Catalog.from_trials(plan.experiment, _outcomes(dispatcher))
        slips = check_against(plan.experiment, record_of(plan).study, catalog)
        seconds, nbytes, failures = _cost(dispatcher)
    conditions = counted(len(plan.design.conditions), "condition")
    print(f"{document.source} is valid: {conditions} of {plan.config.replicates:,} replicates.")
    for name in plan.design.factors:
        print(f"  factor {name}: {listing(dict.fromkeys(text(cell.levels[name]) for cell in plan.cells))}")
    for method, cells in grouped(plan.cells, lambda cell: cell.method).items():
        options = [f"{name}: {listing(dict.fromkeys(text(c.label(name)) for c in cells))}" for name in cells[0].options]
        print(
            f"  method {method}{''.join(f' ({option})' for option in options)} returns {listing(catalog.types[method])}"
        )
    if exclusions := plan.design.exclusions():
        print(exclusions)
    for slip in slips + [f"Every replicate that was tried failed for {failure}" for failure in failures]:
        print(f"Note: {slip}")
    about = "at most about" if plan.config.precision else "about"
    time = f"{duration(seconds.total() / pool.jobs)} of computing on {counted(pool.jobs, 'core')}"
    print(f"Estimate: {about} {time}, and {file_size(nbytes)} on disk.")
    if total := seconds.total():
        print(f"The time goes to: {listing((f'{name} {own / total:.0%}' for name, own in seconds.most_common()), 6)}.")


def _outcomes(dispatcher: Dispatcher) -> dict[str, list[OutcomeType]]:
    plan = dispatcher.plan
    trials = try_methods(dispatcher, list(plan.functions.methods), wanted_outcomes(plan.experiment))
    for method, trial in trials.items():
        if trial.failure:
            raise RunError(f"{method} failed on every replicate that was tried.\n{trial.failure[1].traceback}")
        if not trial.types:
            raise RunError(f"{method} could not be tried, because its worker died.")
    return {method: trial.types for method, trial in trials.items()}


def _cost(dispatcher: Dispatcher) -> tuple[Counter[str], float, list[str]]:
    """The seconds of each function, the bytes, and the failures: from a short task in some conditions, scaled up."""
    works, replicates = dispatcher.whole_conditions(dispatcher.plan.cells), dispatcher.plan.config.replicates
    count, start = min(len(works), SAMPLED_CONDITIONS), block_of(replicates // 2, LARGEST_BLOCK)[0]
    sampled = [works[round(i * (len(works) - 1) / max(1, count - 1))]._replace(start=start) for i in range(count)]
    seconds: Counter[str] = Counter()
    failures: list[str] = []
    nbytes, began = 0.0, perf_counter()

    def sample() -> list[Any]:
        return dispatcher.pool.map(lambda work: dispatcher.call("compute", [work], 0.05, {}, 0, None), sampled)

    first = sample()
    for done in sample() if perf_counter() - began < REPEATED_SECONDS else first:
        if not isinstance(done, Stopped):
            [progress] = done.progress
            scale = replicates / (progress.stop - start) * len(works) / count
            seconds.update({name: scale * own for name, own in progress.by_function.items()})
            nbytes += scale * progress.nbytes
            failures += filter(None, [progress.failure])
    return seconds, nbytes, failures
