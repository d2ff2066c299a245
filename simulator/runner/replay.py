"""Run one replicate again, in this process."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simulator.config.document import Document
from simulator.errors import InputError, listing, unknown
from simulator.plan.plan import Plan
from simulator.plan.streams import block_of
from simulator.runner.simulation import Simulation, Work
from simulator.store.folder import Folder
from simulator.study.code import study_imports
from simulator.study.isolate import members
from simulator.values import describe


@contextmanager
def _located(
    document: Document, folder: Folder, method: str | None, replicate: int, levels: dict[str, Any]
) -> Iterator[tuple[Simulation, Work]]:
    """The work for the whole block that holds a replicate."""
    if document.data.get("study") in ("functions", "table"):
        raise InputError("These results have no study file. Replay them from what simulator.run returned.")
    with study_imports(), threadpool_limits(1):
        plan = Plan(document)
        if method is not None and method not in plan.methods:
            raise InputError(unknown("method", method, plan.methods))
        found = [analysis for analysis in plan.analyses if method in (None, analysis.cell.method)]
        for name, wanted in levels.items():
            if not any(name in analysis.cell.labels for analysis in found):
                raise InputError(unknown("factor or option", name, found[0].cell.labels))
            if not any(analysis.cell.matches({name: wanted}) for analysis in found):
                raise InputError(unknown(f"level of {name}", wanted, dict.fromkeys(a.cell.label(name) for a in found)))
            found = [analysis for analysis in found if analysis.cell.matches({name: wanted})]
        choices = dict.fromkeys(describe(a.cell.labels if method else a.cell.levels) for a in found)
        if len(choices) > 1:
            raise InputError(f"Give levels that pick one of: {listing((f'({choice})' for choice in choices), 6)}.")
        if not 0 <= replicate < plan.config.replicates:
            raise InputError(f"Replicates are numbered from 0 to {plan.config.replicates - 1}.")
        before = folder.record().get("fingerprints", {})
        if changed := [name for name, digest in plan.fingerprints.items() if before.get(name, digest) != digest]:
            warnings.warn(f"{listing(changed)} changed since the run; this replays the current code.", stacklevel=4)
        simulation, work = (
            Simulation(plan.study.names, {}),
            Work(plan.recipes[found[0].cell.condition], (found[0],), 0, 1),
        )
        start, stop = block_of(replicate, simulation.largest(work))
        with plan.study.code.settings():
            yield simulation, work._replace(start=start, stop=stop)


def _generate(simulation: Simulation, work: Work, batch: int) -> Any:
    return work.recipe.generate(simulation.names, work.start, batch=batch, prepared=simulation.prepared(work))


def data(document: Document, folder: Folder, replicate: int, levels: dict[str, Any]) -> Any:
    with _located(document, folder, None, replicate, levels) as (simulation, work):
        batch = work.stop - work.start
        block = _generate(simulation, work, batch)
        if "batch" not in work.recipe.generate.supplied:
            return block
        return _one(block, _generate(simulation, work, 3), batch, replicate - work.start)


def _one(block: Any, other: Any, batch: int, index: int) -> Any:
    """One replicate of a block. Its arrays are those that change shape in a block of another size."""
    if hasattr(type(block), "__array__"):
        axes = [
            i for i, lengths in enumerate(zip(np.shape(block), np.shape(other), strict=True)) if lengths == (batch, 3)
        ]
        return np.take(np.asarray(block), index, axes[0]) if axes else block
    others = members(other)
    picked = {key: _one(item, others[key], batch, index) for key, item in members(block).items() if key in others}
    if isinstance(block, dict):
        return picked
    if isinstance(block, tuple | list):
        return getattr(block, "_make", type(block))(picked.values())
    block = copy.copy(block) if picked else block
    for name, item in picked.items():
        object.__setattr__(block, name, item)
    return block


def outcomes(document: Document, folder: Folder, method: str, replicate: int, levels: dict[str, Any]) -> dict[str, Any]:
    """What the method returns for the replicate. Its exceptions are not caught."""
    with _located(document, folder, method, replicate, levels) as (simulation, work):
        block = _generate(simulation, work, work.stop - work.start)
        result = simulation.analyse(work.analyses[0], block, work.start, simulation.prepared(work))
        result = result._asdict() if hasattr(result, "_asdict") else result
        if "batch" not in work.recipe.generate.supplied:
            return dict(result.items())
        return {name: np.asarray(values)[replicate - work.start] for name, values in result.items()}
