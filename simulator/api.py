"""`simulator.run`. The command line is a thin layer over it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from simulator.config.document import Document
from simulator.config.locate import find_study, open_config
from simulator.errors import InputError
from simulator.runner.process import Launch, parent_with
from simulator.study.code import Code
from simulator.values import as_list
lazy from simulator import pipeline
lazy from simulator.external.summarize import run_table
lazy from simulator.results import Results
lazy from simulator.runner.log import Log
lazy from simulator.runner.pool import Pool
lazy from simulator.store.folder import Folder
lazy from simulator.study.loading import study_imports


def run(
    config: str | Path | Mapping[Any, Any],
    out: str | Path | None = None,
    jobs: int | None = None,
    *,
    replicates: int | None = None,
    set: Mapping[str, Any] | Sequence[str] = (),
    report: bool = True,
    dask: Any = None,
    shard: str | None = None,
    retry_failed: bool = False,
    quiet: bool = False,
) -> Results:
    """Run a config, computing only what its results folder lacks.

    Args:
        config: The path of a YAML file, the name of a config in ./configs or of a shipped one, or a dict with the
            same keys. In a dict, the study, methods, measures and figures may be functions.
        out: The results folder. The default is results/NAME, and results/study for a dict.
        jobs: The number of worker processes. The default is the cores that this process may use.
        replicates: A number to use in place of the config's.
        set: Changes to the config, such as {"seed": 2, "design.n": [10, 20]}, or ["seed=2"] as for --set.
        report: Whether to write the report, figures and tables, besides the replicates and the summary.
        dask: A Dask `Client`, or a scheduler's address, to run on in place of local workers.
        shard: "I/N", to compute only part I of N. A later run without it writes the results.
        retry_failed: Whether to compute again the stored replicates that failed.
        quiet: Whether to print nothing.

    Returns:
        The `Results`, with the summary as a data frame in `.summary`.

    Raises:
        InputError: The config, the study or an argument is wrong.
        RunError: The run could not finish. What it had computed is stored.
    """
    document, part = open_config(config, set, replicates), _shard(shard)
    path = Path("results", document.name) if out is None else Path(out)
    if "table" in document.data:
        return run_table(document, path, report)
    launch = Launch.here()
    if dask is None:
        start_workers_for(document, launch)
    options = pipeline.Options(shard=part, retry_failed=retry_failed, report=report)
    with closing(_pool(dask, jobs, launch)) as pool, study_imports():
        study = pipeline.run(document, Folder(path), pool, options, Log(quiet))
    return Results(path, None if study.is_file else study.names)


def start_workers_for(document: Document, launch: Launch) -> None:
    """Have the workers' parent import a study's libraries, while this process imports the rest and plans."""
    names = as_list(document.data.get("study"))
    if names and all(isinstance(name, str) for name in names):
        with suppress(InputError):  # loading the study reports it, with any other mistakes
            parent_with(launch, Code.of_files([find_study(document, name) for name in names]).libraries)


def _shard(shard: str | None) -> tuple[int, int] | None:
    if shard is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", str(shard))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {shard}: write I/N with I from 1 to N, such as 3/10.")
    return int(match[1]), int(match[2])


def _pool(dask: Any, jobs: int | None, launch: Launch) -> Pool:
    if dask is None:
        return Pool(jobs, launch)
    try:
        from simulator.runner.cluster import Cluster
    except ImportError:
        raise InputError('--dask needs Dask. In the simulator folder, run: pip install ".[dask]"') from None
    return Cluster(dask)
