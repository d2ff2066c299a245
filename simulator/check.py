"""`simulator check`: everything that a run checks, and an estimate of what it will cost."""

from collections.abc import Sequence

import cloudpickle

from simulator.config.locate import open_config
from simulator.errors import RunError, listing
from simulator.experiment import Experiment
from simulator.measure.references import wanted_outcomes
from simulator.plan.plan import Plan
from simulator.plan.streams import LARGEST_BLOCK, block_of
from simulator.report.words import duration, size
from simulator.runner import schedule, worker
from simulator.runner.pool import Pool, usable_jobs
from simulator.runner.runner import job_for, probe_methods, whole_conditions
from simulator.store.parts import Types
from simulator.study.code import study_imports
from simulator.values import grouped, text

SAMPLED_CONDITIONS = 12


def check(config: str, jobs: int | None, replicates: str | None, set: Sequence[str]) -> None:
    with study_imports():
        plan = Plan(document := open_config(config, set, replicates))
        experiment, pool, job = Experiment.from_plan(plan), Pool(usable_jobs(jobs)), job_for(plan, 0, None)
        job.files = {}  # local workers read the files where they are
        experiment.add_exact_values()
        types = _outcomes(plan, pool, job)
        slips = experiment.check(types)
        seconds, nbytes = _cost(plan, pool, job)
    print(f"{document.source} is valid: {len(plan.conditions):,} conditions of {plan.config.replicates:,} replicates.")
    for name in plan.factors:
        print(f"  factor {name}: {listing(dict.fromkeys(text(cell.levels[name]) for cell in plan.cells))}")
    for method, cells in grouped(plan.cells, lambda cell: cell.method).items():
        options = [f"{name}: {listing(dict.fromkeys(text(c.label(name)) for c in cells))}" for name in cells[0].options]
        print(f"  method {method}{''.join(f' ({option})' for option in options)} returns {listing(types[method])}")
    for slip in slips:
        print(f"Note: {slip}")
    most = "at most " * bool(plan.config.precision)
    time = f"{duration(seconds / pool.workers())} of computing on {pool.workers()} cores"
    print(f"Estimate: {most}about {time}, and {size(nbytes)} on disk.")


def _outcomes(plan: Plan, pool: Pool, job: worker.Job) -> dict[str, Types]:
    probes = probe_methods(plan, pool, job, list(plan.methods), wanted_outcomes(plan.config))
    for method in plan.methods:
        if method not in probes:
            raise RunError(f"{method} killed its worker.")
        if failure := probes[method].failure:
            raise RunError(f"{method} failed on every replicate that was tried.\n{failure[1].traceback}")
    return {method: found.types for method, found in probes.items()}


def _cost(plan: Plan, pool: Pool, job: worker.Job) -> tuple[float, float]:
    """Time a short task from the middle of a few conditions, and scale up."""
    works = whole_conditions(plan)
    count = min(len(works), SAMPLED_CONDITIONS)
    sampled = [works[round(i * (len(works) - 1) / max(1, count - 1))] for i in range(count)]
    start = block_of(plan.config.replicates // 2, LARGEST_BLOCK)[0]
    sampled = [work._replace(start=start) for work in sampled]
    tasks = ((index, worker.compute, (job, cloudpickle.dumps([work]), 0.1)) for index, work in enumerate(sampled))
    seconds = nbytes = 0.0
    for index, done in pool.map(tasks):
        work, [progress] = sampled[index], done.progress
        scale = (
            schedule.size(work._replace(start=0))
            / schedule.size(work._replace(stop=progress.stop))
            * len(works)
            / count
        )
        seconds += scale * progress.seconds
        nbytes += scale * progress.nbytes
    return seconds, nbytes
