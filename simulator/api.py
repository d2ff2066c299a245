"""`simulator.run`. The command line is a thin layer over it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simulator.config.locate import find_study, open_config
from simulator.errors import InputError
from simulator.runner.pool import Pool, usable_jobs
from simulator.study.code import study_imports

if TYPE_CHECKING:
    from simulator.results import Results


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
) -> "Results":
    """Run a config (a name, a path or a dict), computing only what `out` lacks.

    `set` holds changes such as "design.n=[10, 20]". `dask` is a scheduler's address or a `Client`. `shard` is "I/N".
    """
    document, part = open_config(config, set, replicates), _shard(shard)
    path, study = Path("results", document.name) if out is None else Path(out), document.data.get("study")
    with study_imports(), closing(_pool(dask, usable_jobs(jobs))) as pool:
        if not path.exists():  # there is surely work to do: let the workers start while the rest is imported
            pool.warm(find_study(document, study) if isinstance(study, str) else None)
        from simulator.results import Results
        from simulator.update import update

        update(document, path, pool, part, retry_failed, report, quiet)
    return Results(path, lambda: open_config(config, set, replicates))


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
