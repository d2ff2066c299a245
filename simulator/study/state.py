"""Notice when a study changes the state that it keeps in its modules, or uses a global generator."""

import operator
import os
import pickle
import random
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64

from simulator.study.copies import ATOMS, GLOBAL_GENERATORS
from simulator.study.libraries import is_users, is_users_module


class Snapshot(NamedTuple):
    values: list[Any]
    contents: int

    def equals(self, other: "Snapshot") -> bool:
        """Whether every name is bound as before, to a value with the same contents."""
        is_alike = self.contents == other.contents and len(self.values) == len(other.values)
        return is_alike and all(map(operator.is_, self.values, other.values))


class ModuleState:
    """A loaded study's globals, class attributes, defaults and closures, and the environment `variables` it sets."""

    def __init__(self, names: dict[str, Any], modules: Iterable[str], variables: Iterable[str] = ()) -> None:
        self._namespaces: dict[int, Mapping[str, Any]] = {}
        self._changeable: list[Any] = []
        self.constants: dict[int, Any] = {}  # the objects that they hold, by id
        self._modules, self._variables = modules, variables  # which may grow
        self._add(self._add_namespace(names))
        self.loaded = self.snapshot()

    def _add(self, waiting: list[Any]) -> None:
        while waiting:
            value = waiting.pop()
            if type(value) not in ATOMS and id(value) not in self.constants:
                self.constants[id(value)] = value
                waiting += self._look_inside(value)

    def _add_namespace(self, names: Mapping[str, Any]) -> list[Any]:
        if id(names) in self._namespaces:
            return []
        self._namespaces[id(names)] = names
        return [value for name, value in names.items() if not name.startswith("__")]

    def _look_inside(self, value: Any) -> list[Any]:
        if isinstance(value, ModuleType):
            return self._add_namespace(vars(value)) if is_users_module(value) else []
        if isinstance(value, type):
            return self._add_namespace(vars(value)) if is_users(value) else []
        if isinstance(value, FunctionType):
            if not is_users(value):
                return []
            inside = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            if value.__closure__:
                self._watch(value.__closure__)
            return [*inside, *self._add_namespace(vars(value)), *self._add_namespace(value.__globals__)]
        if not _is_code(value):
            self._watch(value)
        if type(value) in (list, tuple, dict) and len(value) <= 100:
            return list(value.values() if isinstance(value, dict) else value)
        return []

    def _watch(self, value: Any) -> None:
        with suppress(Exception):  # what cannot be pickled is left to the check of a run's replicates
            _Hasher().dump(value)
            self._changeable.append(value)

    def snapshot(self) -> Snapshot:
        """The present state. A module that a function has imported since counts as a change."""
        self._add([sys.modules[name] for name in self._modules if name in sys.modules])
        values = [item for names in self._namespaces.values() for name, item in names.items() if name[:2] != "__"]
        hasher = _Hasher()
        hasher.dump([os.environ.get(name) for name in self._variables])
        with suppress(Exception):  # the hash so far differs from that of the whole
            hasher.dump(self._changeable)
        return Snapshot(values, hasher.hashed.intdigest())


def _is_code(value: Any) -> bool:
    """Whether a value is a function, a descriptor or a type in some form, whose own caches are of no concern."""
    kind = type(value)
    is_wrapper = callable(value) and hasattr(value, "__wrapped__") and not is_users(kind)
    is_type = isinstance(value, type | ModuleType) or kind.__module__ == "typing" or hasattr(value, "__origin__")
    return is_wrapper or is_type or hasattr(kind, "__get__")


class _Hasher(pickle.Pickler):
    def __init__(self) -> None:
        self.hashed = xxh3_64()
        sink = SimpleNamespace(write=self.hashed.update)
        super().__init__(sink, protocol=5, buffer_callback=lambda buffer: self.hashed.update(buffer.raw()))

    def reducer_override(self, obj: Any) -> Any:
        """The result is only hashed, so code can stand as its id."""
        if obj is int:
            return NotImplemented
        if type(obj) is CellType:
            return int, (), None, iter([obj.cell_contents])
        if id(obj) in GLOBAL_GENERATORS or _is_code(obj) or type(obj).__name__ in ("lock", "RLock"):
            return int, (id(obj),)
        return NotImplemented


def global_generators() -> list[tuple[Any, int]]:
    """For NumPy's and Python's global generator: its words, and how many of them it has used."""
    state = np.random.get_state(legacy=False)["state"]  # type: ignore[call-overload]
    words = random.getstate()[1]
    return [(state["key"].tobytes(), state["pos"]), (words[:-1], words[-1])]


def advance_global_generators() -> list[tuple[Any, int]]:
    """Draw from the global generators and return their state, so that seeding them again shows as a change."""
    np.random.random()
    random.random()
    return global_generators()
