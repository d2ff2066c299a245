"""Refuse a study whose replicates repeat, or cannot be repeated. These checks run in a worker."""

import inspect
import math
import operator
import pickle
import random
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64

from simulator.errors import InputError
from simulator.plan.cells import Cell
from simulator.plan.streams import generator, is_used, words_drawn
from simulator.runner.compare import TIMING, differing
from simulator.runner.cutting import cut, other_batch
from simulator.runner.simulation import Simulation
from simulator.runner.work import GENERATE
from simulator.store.parts import Rows
from simulator.study.copies import arrays, have_equal_state
from simulator.study.state import global_generators
from simulator.values import describe

BATCH = 7  # unlikely to equal another dimension of the data, so a wrong axis shows
MAX_SEEDS = 4  # that one replicate is taken to draw
_JUST_SEEDED = 624  # the position of a Mersenne Twister that has not been drawn from

_USE_RNG = (
    "Give the function that draws an `rng` argument and use only that: rng.normal(...), dist.rvs(random_state=rng), "
    "or random_state=rng.integers(2**32) in scikit-learn. Draw what stays fixed in `prepare`."
)


def not_repeatable(cell: Cell, outcome: str) -> InputError:
    """The refusal of a study whose replicate came out differently a second time."""
    return InputError(
        f"The outcome '{outcome}' of {cell} changed when the same replicate was repeated. There are three causes.\n"
        f"- The study draws from something other than its `rng`, such as np.random in `generate`. {_USE_RNG}\n"
        "- One call leaves something behind for the next. Pass values on in the data and not in globals, copy a "
        "global, a default argument or a cached value before changing it, and put a library's settings back.\n"
        f"- The outcome is a timing. Name it `{TIMING}`."
    )


def require_same(rows: list[Rows], again: list[Rows], is_exact: bool = True) -> None:
    """Refuse the study unless the same replicates gave the same outcomes."""
    for first, second in zip(rows, again, strict=True):
        if (outcome := differing(first, second, is_exact)) is not None:
            raise not_repeatable(first.cell, outcome)


def generated(simulation: Simulation, block: Any, batch: int) -> Any:
    """The data of a block, outside the run's own loop."""
    caller = simulation.caller
    with warnings.catch_warnings(action="ignore"):
        return caller.context.copy().run(caller.call, simulation.work.generation.generate, block, batch=batch)


def data_repeat(simulation: Simulation) -> bool:
    """Whether the same block gives the same arrays twice."""
    with suppress(Exception):
        first, second = (generated(simulation, 0, min(BATCH, simulation.largest)) for _ in range(2))
        return pickle.dumps(list(arrays(first))) == pickle.dumps(list(arrays(second)))
    return True


class _Draw(NamedTuple):
    data: Any
    used_rng: bool
    global_states: list[tuple[Any, int]]
    used_global: bool


def _draw(simulation: Simulation, block: int, batch: int) -> _Draw:
    np.random.seed()
    random.seed()
    before, rng = global_generators(), generator(simulation.work.generation.generate.stream, block)
    data = generated(simulation, rng, batch)
    after = global_generators()
    return _Draw(data, is_used(rng), after, before != after)


def require_fresh_draws(simulation: Simulation, fixes_a_seed: bool, methods_used_global: bool) -> None:
    """Refuse a condition whose replicates repeat because they are drawn from a copied or reseeded generator.

    Data that are constant on purpose draw from no generator at all.
    """
    work, batch = simulation.work, min(BATCH, simulation.largest)
    try:
        first, second = _draw(simulation, 0, batch), _draw(simulation, batch, batch)
    except Exception:
        if not simulation.caller.has_drawn_from_prepared:
            return
        first = second = _Draw(None, True, [], False)
    cause = ""
    is_constant = not (first.used_rng or second.used_rng)
    is_deterministic = not any(call and "rng" in call.supplied for a in work.analyses for call in (a.method, a.score))
    for (words, position), (other_words, _) in zip(first.global_states, second.global_states, strict=True):
        if words == other_words and position != _JUST_SEEDED:
            cause = "`generate` seeds a global generator anew on each call"
    if simulation.caller.has_drawn_from_prepared:
        cause = "a generator in what `prepare` returned starts from the same state on each call"
    elif (fixes_a_seed or first.used_global) and _blocks_repeat(simulation, first.data, second.data, batch):
        cause = cause or "`generate` draws from a generator with a fixed seed"
    elif is_constant and (fixes_a_seed or (methods_used_global and is_deterministic)):
        if have_equal_state(first.data, second.data):
            cause = cause or "`generate` does not draw from `rng`, and a generator has a fixed seed"
    if cause:
        where = describe(work.analyses[0].cell.levels) or "the only condition"
        raise InputError(
            f"The replicates repeat at {where}: {cause}. So the study draws from something other than its `rng`. "
            + _USE_RNG
        )


def _blocks_repeat(simulation: Simulation, first: Any, second: Any, batch: int) -> bool:
    """Whether some array differs between the replicates of a block, and is the same in the next block."""
    with suppress(Exception):
        if batch > 1:
            other = generated(simulation, 0, other_batch(batch))
            chosen = [(first, slice(0, batch - 1)), (first, slice(1, batch)), (second, slice(0, batch - 1))]
            for own, shifted, later in zip(*(arrays(cut(data, other, batch, i)) for data, i in chosen), strict=True):
                if np.array_equal(own, later) and not np.array_equal(own, shifted) and len(np.unique(own)) > 2:
                    return True
    return False


def require_distinct_data(simulation: Simulation, may_draw_few_seeds: bool) -> None:
    """Refuse continuous data that repeat: some from a fixed seed, or all from fewer seeds than 10 R.

    Among 12 √R draws from a pool of 10 R, seven pairs are expected to be equal.
    """
    replicates, batch = simulation.work.analyses[0].cell.replicates, min(2, simulation.largest)
    seen, rng = [], generator(simulation.work.generation.generate.stream, 0)
    with suppress(Exception):
        generated(simulation, rng, batch)
    is_seeded = may_draw_few_seeds and words_drawn(rng) <= MAX_SEEDS * batch  # else the data come from `rng` itself
    for block in range(min(replicates, 12 * math.isqrt(replicates) if is_seeded else min(64, replicates // 8))):
        simulation.announce(GENERATE, block, block + 1, block, block + 1, simulation.timing.timeout or math.inf)
        with suppress(Exception):
            data = list(arrays(generated(simulation, block, batch)))
            if any(map(_is_continuous, data)):
                seen.append(xxh3_64(pickle.dumps(data)).intdigest())
    if 1 < len(set(seen)) < len(seen):
        raise InputError(
            f"The replicates repeat: {len(seen):,} calls of `generate` gave only {len(set(seen)):,} different data "
            "sets. Does it use a fixed seed, or a seed from a small range? "
            "Pass `rng` itself, or use rng.integers(2**32)."
        )


def _is_continuous(array: Any) -> bool:
    values = np.asarray(array)  # counted with a set, since np.unique imports numpy.ma
    return values.dtype.kind == "f" and len(set(values[values != values.round(6)][:100])) > 2


def require_prepared_unspent(simulation: Simulation) -> None:
    """Refuse a `generate` that takes items out of `prepared`, or counts in it: each replicate would start anew."""
    caller, call, is_spent = simulation.caller, simulation.work.generation.generate, False
    if "prepared" in call.supplied:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            before = _tallies(prepared := caller.prepared.get())
            keeping = call._replace(supplied=tuple(name for name in call.supplied if name != "prepared"))

            def generate() -> Any:
                batch = min(BATCH, simulation.largest)
                return caller.own_copy(
                    caller.context.copy().run(caller.call, keeping, 0, batch=batch, prepared=prepared)
                )

            first = generate()
            is_spent = _tallies(prepared) != before and not have_equal_state(first, generate())
    if is_spent:
        raise InputError(
            "The replicates repeat: `generate` takes items out of what `prepare` returned, or counts its calls there, "
            "and each call gets all of it afresh. Draw what differs between replicates in `generate`, from its `rng`."
        )


def _tallies(value: Any, depth: int = 2) -> list[Any]:
    """The counters in a value, and how far its lists and iterators have been used."""
    if inspect.isgenerator(value):
        return [inspect.getgeneratorstate(value)]
    if isinstance(value, Iterator) and not operator.length_hint(value):
        return [object()]  # it does not say, so it may have moved
    if type(value) is int or (type(value) is list and len(value) == 1 and type(value[0]) is int):
        return [str(value)]
    if isinstance(value, list | deque | set | Iterator):
        return [operator.length_hint(value)]
    inside = value if isinstance(value, dict | tuple) else getattr(value, "__dict__", {})
    items = inside.values() if isinstance(inside, Mapping) else inside
    return [own for item in islice(items, 100) for own in _tallies(item, depth - 1)] if depth else []
