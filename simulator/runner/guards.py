"""Refuse a `generate` that would give every replicate the same data by mistake. These checks run in a worker."""

import math
import random
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from numpy.random.bit_generator import ISeedSequence

from simulator.plan.streams import is_used
from simulator.runner.caller import BoundCall
from simulator.runner.simulation import Simulation
from simulator.runner.work import GENERATE
from simulator.study.generators import Seed
from simulator.study.objects import checksum

MAX_CALLS, MAX_SECONDS = 200, 2  # to see data vary


def generated(simulation: Simulation, start: int, size: int, generate: BoundCall | None = None) -> Any:
    """The data of a block, outside the run's own loop."""
    limit = simulation.generating.limit(size, is_whole=True)
    simulation.announce(GENERATE, start, start + size, start, start + size, limit, simulation.lessons.warm_up)
    with warnings.catch_warnings(action="ignore"):
        return simulation.caller.context.copy().run((generate or simulation.generate).call, start, start + size, start)


def fixed_seed(simulation: Simulation) -> list[str]:
    """The message if `generate` sets a seed, and every call gives the same data.

    Constant data are no mistake if no seed made them, or if every method draws for itself, as a bootstrap does.
    """
    if all(analyser.method.takes_rng for analyser in simulation.analysers):
        return []
    generate, generators, size = simulation.generate, simulation.caller.generators, simulation.largest
    deadline, seen, states = time.perf_counter() + MAX_SECONDS, set(), []
    with _noting_new_generators() as made:
        for number in range(min(MAX_CALLS, math.ceil((generate.last + 1) / size))):
            seen.add(checksum(generated(simulation, number * size, size), simulation.caller.shared))
            states.append(generators.state_in_use())
            if len(seen) > 1 or (generate.takes_rng and is_used(generate.arguments["rng"])):
                return []
            is_seeded = bool(made) or any(first == last for first, last in zip(states[0], states[-1], strict=True))
            if number and (not is_seeded or time.perf_counter() > deadline):
                break
    if len(states) < 2 or not is_seeded:
        return []
    return [
        "`generate` sets a fixed seed, so every call gives the same data. Delete that seed: the run seeds np.random, "
        "and an argument `rng`, anew for each replicate. Data that are meant to stay the same belong in `prepare`."
    ]


@contextmanager
def _noting_new_generators() -> Iterator[list[str]]:
    """Yields a list that fills as generators are made. NumPy asks of each one's seed whether it is an ISeedSequence."""
    made: list[str] = []

    def note(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and frame.f_code is random.Random.__init__.__code__:
            made.append("Python's")
        elif event == "call" and frame.f_code.co_name == "__instancecheck__":
            if frame.f_locals.get("cls") is ISeedSequence and type(frame.f_locals["instance"]) is not Seed:
                made.append("NumPy's")

    sys.setprofile(note)
    try:
        yield made
    finally:
        sys.setprofile(None)


def spent_prepared(simulation: Simulation) -> list[str]:
    """The message if `generate` goes through `prepared` call by call, though each call gets a new copy of it.

    It is known by changing `prepared` in the same way whatever the replicate, so that the next data would differ.
    """
    caller, call, size = simulation.caller, simulation.work.generation.generate, simulation.largest
    if not call.takes("prepared"):
        return []
    if not caller.copies_prepared:
        generated(simulation, 0, size)  # to see whether it must be
        return []
    generate, data, states = BoundCall(call, caller), [], []
    one, other = caller.prepared.get(), caller.prepared.get()
    for prepared, start in ((one, 0), (other, size), (one, 0)):
        generate.fix("prepared", prepared)
        data.append(checksum(generated(simulation, start, size, generate)))
        states.append(caller.checksum_of(prepared))
    if not (states[0] == states[1] != states[2] and data[0] != data[2]):
        return []
    return [
        "`generate` takes items out of `prepared`, or counts its calls there, but replicates run in no fixed order. "
        "Take the argument `replicate` instead, as in prepared[replicate]."
    ]
