"""Seed the generators that a study draws from besides its `rng`: the global ones, and those that it holds."""

import copy
import hashlib
import pickle
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from simulator.study.objects import GENERATORS

GLOBAL: dict[str, Any] = {"numpy": np.random.random.__self__, "python": random.random.__self__}  # type: ignore[attr-defined]


class Seed(ISpawnableSeedSequence):
    """Seeds a generator straight from a hash, in a third of the time that SeedSequence takes."""

    def __init__(self, identity: str) -> None:
        self.identity = identity

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.ndarray(n_words, dtype, hashlib.shake_128(self.identity.encode()).digest(8 * n_words))

    @cached_property
    def _parent(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.generate_state(8).tolist())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parent, name)

    def spawn(self, n_children: int) -> Any:
        return self._parent.spawn(n_children)

    def __reduce__(self) -> Any:
        return self._parent.__reduce__()


def held_generators(objects: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The generators among some named objects. Each is called by that name, so that it is the same in any process."""
    found, counts = {}, Counter[str]()
    for name, value in objects:
        if issubclass(type(value), GENERATORS) and type(value) is not random.SystemRandom:
            if value not in GLOBAL.values():
                counts[name] += 1
                found[f"{name} {counts[name]}"] = value
    return found


class Generators:
    """Some generators by name. Seeding takes time, so a call seeds only those that are known to be `in_use`."""

    def __init__(self, generators: dict[str, Any], in_use: Iterable[str] = ()) -> None:
        self.all = generators
        self.in_use = {name: generators[name] for name in in_use if name in generators}
        self._idle: dict[str, bytes] = {}

    def seed(self, identity: str) -> None:
        """Seed the generators in use for one call."""
        for name, generator in self.in_use.items():
            _seed(generator, Seed(f"{identity} {name}"))

    def watch_the_idle(self) -> None:
        """Give the other generators a state that any draw, and any seed of the user's, will change."""
        for name in self.all.keys() - self.in_use.keys():
            _seed(self.all[name], Seed("idle"))
            self._idle[name] = _state(self.all[name])

    def find_used(self) -> bool:
        """Take the idle generators that have changed into use. Returns whether there are any."""
        used = [name for name, state in self._idle.items() if _state(self.all[name]) != state]
        for name in used:
            self.in_use[name] = self.all[name]
            del self._idle[name]
        return bool(used)

    def state_in_use(self) -> list[bytes]:
        """The state of each generator in use."""
        return [_state(generator) for generator in self.in_use.values()]


def _seed(generator: Any, seed: Seed) -> None:
    if isinstance(generator, np.random.RandomState):
        generator.seed(seed.generate_state(4))
    elif isinstance(generator, random.Random):
        generator.seed(seed.identity)
    elif isinstance(generator, np.random.SeedSequence):
        type(generator).__init__(generator, seed.generate_state(4))
    else:
        type(generator).__init__(generator, seed)


def _state(generator: Any) -> bytes:
    return pickle.dumps(generator.state if isinstance(generator, np.random.SeedSequence) else generator.__getstate__())


@contextmanager
def restored(generators: Iterable[Any]) -> Iterator[None]:
    """Leave some generators as they are now, since the calling program may draw from them too."""
    saved = [(generator, copy.deepcopy(generator)) for generator in generators]
    try:
        yield
    finally:
        for generator, before in saved:
            if isinstance(generator, np.random.SeedSequence):
                type(generator).__init__(generator, **before.state)
            else:
                generator.__setstate__(before.__getstate__())
