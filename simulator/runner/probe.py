"""Try a method on a few replicates, and refuse a study whose numbers could not be trusted."""

import pickle
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from simulator.errors import InputError
from simulator.plan.design import Cell
from simulator.runner.incidents import caught_warnings
from simulator.runner.simulation import Simulation, Work
from simulator.store import arrow
from simulator.store.parts import Incident, Rows, Types, merge_types
from simulator.study.isolate import arrays

BATCH = 7  # unlikely to equal another dimension of the data, so a wrong axis shows
SEARCH_CALLS, SEARCH_SECONDS = 200, 10
REPEAT_CALLS = 32


class Probe(NamedTuple):
    types: Types
    failure: tuple[Cell, Incident] | None  # set if no call succeeded


def global_state() -> int:
    """Changes whenever NumPy's or Python's global generator is used."""
    state = np.random.get_state(legacy=False)["state"]  # type: ignore[call-overload]
    return hash((state["key"].tobytes(), state["pos"], random.getstate()))


def _trial(simulation: Simulation, work: Work, number: int) -> list[Rows]:
    size = min(BATCH, simulation.largest(work))
    block = (number * size, (number + 1) * size)
    return simulation.run(work._replace(start=block[0], stop=block[1]), blocks=[block])


def probe(load: Callable[[bool], tuple[Simulation, list[Work]]], wanted: set[str]) -> Probe:
    """Try one method until it succeeds and, if it can, returns the wanted outcomes. Each work is a condition."""
    simulation, works = load(False)
    method, failure = works[0].analyses[0].cell.method, None
    types: Types = {}
    deadline, state = time.perf_counter() + SEARCH_SECONDS, global_state()
    for call in range(max(SEARCH_CALLS, len(works))):
        number, index = divmod(call, len(works))
        trial = _trial(simulation, works[index], number)
        found = [(name, chunk.type) for rows in trial for name, chunks in rows.outcomes.items() for chunk in chunks]
        if found and not types:
            first = (index, number, trial)
        types = merge_types(method, [*types.items(), *found])
        failure = failure or next(((r.cell, i) for r in trial for i in r.incidents if i.kind == "error"), None)
        if (types and wanted <= types.keys()) or (call >= 10 and time.perf_counter() > deadline):
            break
    if not types:
        return Probe(types, failure)
    index, number, trial = first
    trials = {number: trial, number + 1: _trial(simulation, works[index], number + 1)}
    fresh, again = load(True)  # shows random numbers drawn on import, and state kept between calls
    for number in sorted(trials, reverse=True):
        _compare(trials[number], _trial(fresh, again[index], number))
    if state != global_state() or not _data_repeat(fresh, again[index]):
        check_repeatable(fresh, again[index], seconds=1)
    _check_replicates_apart(fresh, again[index])
    return Probe(types, None)


def check_repeatable(simulation: Simulation, work: Work, seconds: float) -> None:
    """A longer look at suspect work, since a yes-or-no outcome often repeats by chance."""
    deadline = time.perf_counter() + seconds
    for number in range(REPEAT_CALLS):
        _compare(_trial(simulation, work, number), _trial(simulation, work, number))
        if time.perf_counter() > deadline:
            break


def _values(rows: Rows) -> dict[str, str]:
    return {name: repr([chunk.to_pylist() for chunk in chunks]) for name, chunks in rows.outcomes.items()}


def _compare(trial: list[Rows], repeat: list[Rows]) -> None:
    for rows, again in zip(trial, repeat, strict=True):
        first, second = _values(rows), _values(again)
        for name in first.keys() & second.keys() - {"seconds"}:
            if first[name] != second[name]:
                raise InputError(
                    f"The outcome '{name}' of {rows.cell} changed when the same replicate was repeated, so the study "
                    "draws from something other than its `rng`. Give the function that draws an `rng` argument and use "
                    "only that: rng.normal(...), dist.rvs(random_state=rng), or random_state=rng.integers(2**32) in "
                    "scikit-learn. Draw what stays fixed in `prepare`. Name a timing `seconds`."
                )


def _data_repeat(simulation: Simulation, work: Work) -> bool:
    size, prepared = min(BATCH, simulation.largest(work)), simulation.prepared(work)
    with suppress(Exception), caught_warnings():
        draws = (work.recipe.generate(simulation.names, 0, batch=size, prepared=prepared) for _ in range(2))
        return len({hash(pickle.dumps(list(arrays(data)))) for data in draws}) == 1
    return True


def _check_replicates_apart(simulation: Simulation, work: Work) -> None:
    """Refuse a forgotten `axis` that leaves the shape right, as in x.mean(-1) / x.std()."""
    if simulation.largest(work) < BATCH:
        return
    prepared, changed = simulation.prepared(work), []
    with suppress(Exception), caught_warnings():  # data that cannot be mixed row by row are not judged
        data, mixed, other = (
            work.recipe.generate(simulation.names, block, batch=BATCH, prepared=prepared) for block in (0, 0, BATCH)
        )
        for own, donor in zip(arrays(mixed), arrays(other), strict=True):
            if not np.array_equal(own, donor):
                if type(own) is not np.ndarray or own.shape[0] != BATCH or BATCH in own.shape[1:]:
                    return
                own[1:] = donor[1:]
        for analysis in work.analyses:
            if any(call and "rng" in call.supplied for call in (analysis.method, analysis.score)):
                continue
            outcomes = simulation.outcomes(analysis)
            for sample in (data, mixed):
                outcomes.add_block(simulation.analyse(analysis, sample, 0, prepared), BATCH, slice(0, 1))
            for name, chunks in outcomes.columns().items():
                first, second = (arrow.to_numpy(chunk) for chunk in chunks)
                if name != "seconds" and first.dtype == float and not np.allclose(first, second, 1e-3, 1e-6, True):
                    changed.append(f"'{name}' of {analysis.cell}")
    if changed:
        raise InputError(
            f"The outcome {changed[0]} depends on the other replicates of its batch. "
            "Is an `axis=-1` missing, as in x.mean(axis=-1) / x.std()?"
        )
