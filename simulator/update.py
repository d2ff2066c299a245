"""Bring a results folder up to date: for a config, or from what it already stores."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simulator.config.document import Document
from simulator.errors import RunError
from simulator.experiment import Experiment
from simulator.plan.plan import Plan
from simulator.publish import publish, stamp
from simulator.report.words import duration, size
from simulator.results import Results
from simulator.runner.pool import Pool, stop_workers, usable_cores
from simulator.simulate import Simulate
from simulator.store.clean import delete_superseded, superseded_bytes
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.study.code import study_imports
from simulator.terminal import Terminal

MUCH_SPACE = 10**8


def update(
    document: Document,
    out: Path,
    pool: Pool,
    shard: tuple[int, int] | None,
    retry_failed: bool,
    report: bool,
    quiet: bool,
) -> None:
    plan = Plan(document)
    experiment, folder, terminal = Experiment.from_plan(plan), Folder(out), Terminal(quiet)
    with folder.locked("{}-of-{}".format(*shard) if shard else ""):
        index = _open_index(folder, experiment, terminal, alone=shard is None)
        if not retry_failed and _is_current(experiment, folder, index, report and not shard):
            return terminal.say("Nothing has changed: reusing the stored results.")
        try:
            _update(Simulate(experiment, folder, index, pool, terminal), shard, retry_failed, report)
        finally:
            if plan.has_effects:  # whatever the study changed in its workers must not reach another run
                stop_workers()


def _update(simulate: Simulate, shard: tuple[int, int] | None, retry_failed: bool, report: bool) -> None:
    experiment, folder, index, say = simulate.experiment, simulate.folder, simulate.index, simulate.terminal.say
    experiment.add_exact_values()
    simulate.probe()
    simulate.run(shard, retry_failed)
    if simulate.computed:
        say(f"Computed {simulate.computed:,} replicates in {duration(simulate.seconds)}.")
    else:
        say("Reusing the stored replicates: none are missing.")
    if shard:
        return say("Shard {}/{} is stored. When all have run, run the config without --shard.".format(*shard))
    earlier = simulate.previous.get("timing", {}).get("seconds", 0) if index.generation > 1 else 0
    experiment.record["timing"] = {
        "finished": time.strftime("%Y-%m-%d %H:%M %Z"),
        "seconds": earlier + simulate.seconds,
    }
    publish(experiment, folder, index, simulate.pool.threads(), report)
    if (superseded := superseded_bytes(folder, index, experiment.cells)) > MUCH_SPACE:
        say(f"Superseded work takes {size(superseded)}. `simulator clean` on this folder frees it.")


def _open_index(folder: Folder, experiment: Experiment, terminal: Terminal, alone: bool = True) -> Index:
    """Shards read only the parts' footers; the run that follows them checks every byte."""
    index = Index(folder.parts, {cell.shelf for cell in experiment.cells}, verify=alone)
    for path in index.damaged if alone else ():
        terminal.say(f"Discarding a damaged part: {path}")
        path.unlink()
    return index


def _is_current(experiment: Experiment, folder: Folder, index: Index, report: bool) -> bool:
    record = folder.record()
    return (
        record.get("stamp") == stamp(experiment, folder, index)
        and (not report or "report.html" in record["outputs"])
        and folder.is_intact(record["outputs"], [part.path for part in index.parts])
    )


@contextmanager
def _stored(path: str | Path, terminal: Terminal) -> Iterator[tuple[Experiment, Folder, Index]]:
    folder = Folder(path)
    folder.existing_record()
    with study_imports(), folder.locked():
        experiment = Experiment.from_folder(folder)
        yield experiment, folder, _open_index(folder, experiment, terminal)


def rebuild(path: str | Path, quiet: bool = False) -> Results:
    """Write the summary and the report again from stored replicates."""
    with _stored(path, Terminal(quiet)) as (experiment, folder, index):
        if lacking := next((cell for cell in experiment.cells if index.missing(cell, 0, cell.replicates)), None):
            folder.begin(experiment.record)
            raise RunError(f"Replicates of {lacking} are missing. Run the config again to compute them.")
        experiment.record["rebuilt"] = True  # perhaps with other measures or drawings, so the next run writes its own
        folder.begin(experiment.record, keep_cells=True)
        publish(experiment, folder, index, usable_cores(), report=True)
    return Results(folder.path)


def clean(path: str | Path, quiet: bool = False) -> int:
    """Delete the stored work that the folder's current config does not use, and return the bytes freed."""
    with _stored(path, terminal := Terminal(quiet)) as (experiment, folder, index):
        freed = delete_superseded(folder, index, experiment.cells)
    terminal.say(f"Freed {size(freed)} of superseded work. The current results are untouched.")
    return freed
