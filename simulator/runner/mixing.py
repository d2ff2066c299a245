"""Refuse a vectorised method that mixes the replicates of its batch. This check runs in a worker."""

import math
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from simulator.plan.streams import FIRST_BLOCK
from simulator.runner.guards import generated
from simulator.runner.outcomes import Outcomes
from simulator.runner.session import TRIAL_BLOCK
from simulator.runner.simulation import Simulation
from simulator.store import arrow
from simulator.study.copies import Copies
from simulator.study.objects import arrays

LARGE_TRIAL_SECONDS = 3


def mixed_outcomes(simulation: Simulation) -> list[str]:
    """A message for each method with a forgotten `axis` that leaves the shape right, as in x.mean(-1) / x.std()."""
    found = {}
    if simulation.largest >= TRIAL_BLOCK:
        found = _mixed(simulation, TRIAL_BLOCK, [(1, False)], math.inf)
    if (batch := min(simulation.largest, 1024) - 1) > 4 * TRIAL_BLOCK:
        batch = min(batch, max(FIRST_BLOCK, simulation.work.analyses[0].cell.replicates) - 1)
        # A rare replicate may fall back on the others, or change them all, as with `if (x == 0).any()`.
        found |= _mixed(simulation, batch, [(batch // 2, False), (3, True)], LARGE_TRIAL_SECONDS)
    return list(found.values())


def _mixed(simulation: Simulation, batch: int, mixtures: list[tuple[int, bool]], limit: float) -> dict[str, str]:
    """The methods whose first replicates change with the rest of the batch. `mixtures` are as for `_block`."""
    found: dict[str, str] = {}
    blocks: list[Copies] = []
    with suppress(Exception):  # data that cannot be mixed are not judged
        blocks = [_block(simulation, batch, *mixture) for mixture in [(batch, False), *mixtures]]
    for analysis, analyser in zip(simulation.work.analyses, simulation.analysers, strict=True):
        draws = any(call and call.takes_rng for call in (analyser.method, analyser.score))
        if draws or not blocks:
            continue
        seconds = min(limit, analyser.step.limit(batch, is_whole=True))
        simulation.announce(analyser.step.number, 0, batch, 0, batch, seconds, simulation.lessons.warm_up)
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            outcomes = Outcomes(analysis)
            for data in [*blocks, blocks[0]]:
                outcomes.add_block(analyser.analyse(0, batch, 0, data.get), batch, slice(0, batch))
            for name, chunks in outcomes.columns().items():
                whole, *mixed, again = map(arrow.to_numpy, chunks)
                if whole.dtype == float and _agree(whole, again, batch):  # or else it is noisy
                    if not all(_agree(whole, values, kept) for values, (kept, _) in zip(mixed, mixtures, strict=True)):
                        found[analysis.cell.method] = (
                            f"The outcome '{name}' of {analysis.cell} depends on the other replicates of its batch. "
                            "Is an `axis=-1` missing, as in x.mean(axis=-1) / x.std() or in `if (x == 0).any()`?"
                        )
    return found


def _agree(first: np.ndarray, second: np.ndarray, kept: int) -> bool:
    return np.allclose(first[..., :kept], second[..., :kept], 1e-3, 1e-6, equal_nan=True)


def _block(simulation: Simulation, batch: int, kept: int, repeats: bool) -> Copies:
    """The first block's data. After the `kept` replicates come those of another block, or else their own `repeats`."""

    def make() -> Any:
        data, donors = (Copies(generated(simulation, start, batch)).get() for start in (0, batch))
        for array, donor in zip(arrays(data), arrays(donors), strict=True):
            if not np.array_equal(array, donor):
                if type(array) is not np.ndarray or array.shape[0] != batch or batch in array.shape[1:]:
                    raise ValueError("the batch axis is not plain")
                array[kept:] = array[np.arange(kept, batch) % kept] if repeats else donor[kept:]
        return data

    return Copies(make(), make)
