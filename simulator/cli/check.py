"""`simulator check`: everything that a run checks, and an estimate of what it will cost."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from time import perf_counter
from typing import Any

from simulator.api import start_workers_for
from simulator.config.locate import open_config
from simulator.errors import RunError, listing
from simulator.pipeline import checked_plan
from simulator.plan.streams import LARGEST_BLOCK, block_of
from simulator.runner.check import Checker
from simulator.runner.dispatch import Dispatcher
from simulator.runner.log import Log
from simulator.runner.pool import Pool
from simulator.runner.process import Launch
from simulator.runner.tasks import Destination, Task, compute
from simulator.runner.work import Stopped
from simulator.store.parts import OutcomeType, label_fields
from simulator.study.loading import study_imports
from simulator.validate.hooks import Hooks
from simulator.validate.methods import try_and_check
from simulator.values import counted, duration, file_size, grouped, text

SAMPLED_CONDITIONS = 24
REPEATED_SECONDS = 5  # a sample that is this quick is taken again, since first calls may import or compile


def check(config: str, jobs: int | None, replicates: str | None, set: Sequence[str]) -> None:
    """Check a config, and print what it will run."""
    with closing(Pool(jobs, Launch.here())) as pool, study_imports():
        document = open_config(config, set, replicates)
        if "table" in document.data:
            raise document.error(("table",), "a table needs no computing, so `simulator run` is its check.")
        start_workers_for(document, pool.launch)
        plan = checked_plan(document)
        Hooks(plan).add_exact_values()
        dispatcher = Dispatcher(plan, pool, Log())
        stored: dict[str, list[OutcomeType]] = {method: [] for method in plan.functions.methods}
        catalog, slips = try_and_check(Checker(dispatcher), stored, "To debug, use `simulator run`.")
        if catalog is None:
            raise RunError("Some method gave no outcome when it was tried, or its worker died.")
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
        print(
            f"The time goes to: {listing((f'{name} {part / total:.0%}' for name, part in seconds.most_common()), 6)}."
        )


def _cost(dispatcher: Dispatcher) -> tuple[Counter[str], float, list[str]]:
    """The seconds of each function, the bytes, and the failures: from a short task in some conditions, scaled up."""
    works, replicates = dispatcher.whole_conditions(dispatcher.plan.cells), dispatcher.plan.config.replicates
    count, start = min(len(works), SAMPLED_CONDITIONS), block_of(replicates // 2, LARGEST_BLOCK)[0]
    sampled = [works[round(i * (len(works) - 1) / max(1, count - 1))]._replace(start=start) for i in range(count)]
    seconds: Counter[str] = Counter()
    failures: list[str] = []
    nbytes, began = 0.0, perf_counter()

    def sample() -> list[Any]:
        destination = Destination(label_fields(dispatcher.plan.cells), 0, None)
        return dispatcher.finish([Task(compute, [work], (0.05, destination)) for work in sampled])

    first = sample()
    for done in sample() if perf_counter() - began < REPEATED_SECONDS else first:
        if not isinstance(done, Stopped):
            [progress] = done.progress
            scale = replicates / (progress.stop - start) * len(works) / count
            seconds.update({name: scale * part for name, part in progress.by_function.items()})
            nbytes += scale * progress.nbytes
            failures += filter(None, [progress.failure])
    return seconds, nbytes, failures
