"""The verbs of the product. The command line is a thin layer over these."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from simulator.config.locate import open_config
from simulator.errors import InputError, RunError
from simulator.experiment import Experiment
from simulator.plan.plan import Plan
from simulator.publish import publish, stamp
from simulator.report.words import duration, size
from simulator.results import Results
from simulator.runner.pool import Pool, usable_cores
from simulator.simulate import Simulate
from simulator.store.clean import delete_superseded, superseded_bytes
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.study.code import study_imports
from simulator.terminal import Terminal

MUCH_SPACE = 10**8


def run(
    config: str | Path | Mapping[Any, Any],
    out: str | Path | None = None,
    jobs: int | None = None,
    *,
    replicates: int | None = None,
    set: Sequence[str] = (),
    report: bool = True,
    dask: Any = None,
    shard: str | None = None,
    retry_failed: bool = False,
    quiet: bool = False,
) -> Results:
    """Run a config (a name, a path or a dict), computing only what `out` lacks.

    `set` holds changes such as "design.n=[10, 20]". `dask` is a scheduler's address or a `Client`. `shard` is "I/N".
    """
    cores, part, terminal = usable_jobs(jobs), _shard(shard), Terminal(quiet)
    document = open_config(config, set, replicates)
    folder = Folder(Path("results", document.name) if out is None else out)
    with study_imports(), closing(_pool(dask, cores)) as pool:
        if not folder.own.exists():
            pool.warm()
        experiment = Experiment.from_plan(Plan(document))
        with folder.locked("{}-of-{}".format(*part) if part else ""):
            index = _open_index(folder, experiment, terminal, alone=part is None)
            if not retry_failed and _is_current(experiment, folder, index, report and not part):
                terminal.say("Nothing has changed: reusing the stored results.")
            else:
                _update(Simulate(experiment, folder, index, pool, terminal), part, retry_failed, cores, report)
    return Results(folder.path, lambda: open_config(config, set, replicates))


def _update(simulate: Simulate, shard: tuple[int, int] | None, retry_failed: bool, cores: int, report: bool) -> None:
    experiment, folder, index, say = simulate.experiment, simulate.folder, simulate.index, simulate.terminal.say
    experiment.add_exact_values()
    simulate.probe()
    simulate.run(shard, retry_failed, cores)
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
    publish(experiment, folder, index, cores, report)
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


def usable_jobs(jobs: int | None) -> int:
    if jobs == 0:
        raise InputError("--jobs is a number of processes: 1 or more, or -1 for all cores.")
    return usable_cores() if jobs is None else jobs if jobs > 0 else max(1, usable_cores() + 1 + jobs)


def _shard(shard: str | None) -> tuple[int, int] | None:
    if shard is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", str(shard))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {shard}: write I/N with I from 1 to N, such as 3/10.")
    return int(match[1]), int(match[2])


def _pool(dask: Any, cores: int) -> Pool:
    if dask is None:
        return Pool(cores)
    try:
        from simulator.runner.cluster import Cluster
    except ImportError:
        raise InputError('--dask needs Dask. In the simulator folder, run: pip install ".[dask]"') from None
    return Cluster(dask)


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
        folder.begin(experiment.record, keep_cells=True)
        publish(experiment, folder, index, usable_cores(), report=True)
    return Results(folder.path)


def clean(path: str | Path, quiet: bool = False) -> int:
    """Delete the stored work that the folder's current config does not use, and return the bytes freed."""
    with _stored(path, terminal := Terminal(quiet)) as (experiment, folder, index):
        freed = delete_superseded(folder, index, experiment.cells)
    terminal.say(f"Freed {size(freed)} of superseded work. The current results are untouched.")
    return freed
