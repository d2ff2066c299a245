"""Refuse a vectorised method that mixes the replicates of its batch. This check runs in a worker."""

import math
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from simulator.errors import InputError
from simulator.plan.streams import FIRST_BLOCK
from simulator.runner.compare import TIMING
from simulator.runner.guards import BATCH, generated
from simulator.runner.outcomes import Outcomes
from simulator.runner.simulation import Simulation
from simulator.store import arrow
from simulator.study.copies import arrays

LARGE_TRIAL_SECONDS = 3


def require_replicates_apart(simulation: Simulation, reserved: dict[str, list[str]]) -> None:
    """Refuse a forgotten `axis` that leaves the shape right, as in x.mean(-1) / x.std()."""
    if simulation.largest >= BATCH:
        _require_apart(simulation, reserved, BATCH, [(1, False)], math.inf)
    if (batch := min(simulation.largest, 1024) - 1) > 4 * BATCH:
        batch = min(batch, max(FIRST_BLOCK, simulation.work.analyses[0].cell.replicates) - 1)
        # A rare replicate may fall back on the others, or change them all, as with `if (x == 0).any()`.
        _require_apart(simulation, reserved, batch, [(batch // 2, False), (3, True)], LARGE_TRIAL_SECONDS)


def _require_apart(
    simulation: Simulation, reserved: dict[str, list[str]], batch: int, mixtures: list[tuple[int, bool]], limit: float
) -> None:
    """Refuse a method if the first replicates of a batch change with the rest. `mixtures` are as for `_block`."""
    changed, caller = [], simulation.caller
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # data that cannot be mixed are not judged
        blocks = [_block(simulation, batch, *mixture) for mixture in [(batch, False), *mixtures]]
        for number, analysis in enumerate(simulation.work.analyses):
            simulation.announce(number, 0, batch, 0, batch, limit)
            if any(call and "rng" in call.supplied for call in (analysis.method, analysis.score)):
                continue
            outcomes = Outcomes(analysis, reserved[analysis.cell.method])
            for data in blocks:
                result = caller.call(analysis.method, 0, caller.own_copy(data))
                if analysis.score:
                    result = caller.call(analysis.score, 0, caller.own_copy(data), result)
                outcomes.add_block(result, batch, slice(0, batch))
            for name, chunks in outcomes.columns().items():
                whole, *mixed = map(arrow.to_numpy, chunks)
                for values, (kept, _) in zip(mixed, mixtures, strict=True):
                    if name != TIMING and whole.dtype == float:
                        if not np.allclose(whole[..., :kept], values[..., :kept], 1e-3, 1e-6, equal_nan=True):
                            changed.append(f"'{name}' of {analysis.cell}")
    if changed:
        raise InputError(
            f"The outcome {changed[0]} depends on the other replicates of its batch. "
            "Is an `axis=-1` missing, as in x.mean(axis=-1) / x.std() or in `if (x == 0).any()`?"
        )


def _block(simulation: Simulation, batch: int, kept: int, repeats: bool) -> Any:
    """The first block's data. After the `kept` replicates come those of another block, or else their own `repeats`."""
    data, donors = (simulation.caller.own_copy(generated(simulation, block, batch)) for block in (0, batch))
    for own, donor in zip(arrays(data), arrays(donors), strict=True):
        if not np.array_equal(own, donor):
            if type(own) is not np.ndarray or own.shape[0] != batch or batch in own.shape[1:]:
                raise ValueError("the batch axis is not plain")
            own[kept:] = own[np.arange(kept, batch) % kept] if repeats else donor[kept:]
    return data
