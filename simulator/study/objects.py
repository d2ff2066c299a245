"""Look inside the objects of a study: what they hold, and whether they have changed."""

import functools
import gc
import pickle
import random
from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType, LazyImportType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from xxhash import xxh3_128

from simulator.study.libraries import is_users, is_users_module

ATOMS = {int, float, str, bool, type(None), bytes, complex, np.float64, np.int64, np.bool_}
GENERATORS = (np.random.BitGenerator, np.random.RandomState, np.random.SeedSequence, random.Random)
MAX_OBJECTS = 200_000  # that are looked at, the outermost first

_CODE = (type, ModuleType, FunctionType, CodeType)


def per_class[T](function: Callable[[type], T]) -> Callable[[type], T]:
    """Remember what a function gives for each class."""
    remembering: Any = functools.lru_cache(maxsize=4096)(function)
    return remembering


@per_class
def is_array(kind: type) -> bool:
    """Whether a class is one of arrays or of data frames."""
    return hasattr(kind, "__array__")


@per_class
def cached_properties(kind: type) -> dict[str, functools.cached_property[Any]]:
    """The cached properties that the user defined for a class."""
    found = {name: item for base in reversed(kind.__mro__) if is_users(base) for name, item in vars(base).items()}
    return {name: item for name, item in found.items() if isinstance(item, functools.cached_property)}


@per_class
def _is_opaque(kind: type) -> bool:
    return issubclass(kind, (*_CODE, *GENERATORS)) or is_array(kind)


def held_by(value: Any) -> list[Any]:
    """The objects that a value holds directly. Arrays, generators and code are not looked into."""
    if _is_opaque(type(value)) or (type(value) is dict and "__builtins__" in value):  # a module's globals
        return []
    return gc.get_referents(value)


def named_objects(names: Mapping[str, Any], known: Container[int] = ()) -> Iterator[tuple[str, Any]]:
    """Each object that some named values lead to, also through the user's code, with the nearest name on the way.

    Objects whose ids are `known` are passed by.
    """
    waiting, seen = deque(_public(names)), set[int]()
    while waiting and len(seen) < MAX_OBJECTS:
        name, value = waiting.popleft()
        if id(value) not in seen and id(value) not in known:
            seen.add(id(value))
            yield name, value
            waiting += _inside(name, value)


def _public(names: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(name, names[name]) for name in sorted(names) if not name.startswith("__") or callable(names[name])]


def _inside(name: str, value: Any) -> list[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, ModuleType):
        return _public(vars(value)) if is_users_module(value) else []
    if issubclass(kind, type):
        return [*_public(vars(value)), *((name, base) for base in value.__bases__)] if is_users(value) else []
    if kind is FunctionType:
        if not is_users(value):
            return []
        used = {word: value.__globals__[word] for word in _words(value.__code__) if word in value.__globals__}
        return [*_public(used), (name, value.__closure__), (name, value.__defaults__), (name, value.__kwdefaults__)]
    return [(name, item) for item in islice(held_by(value), MAX_OBJECTS) if type(item) not in ATOMS]


def _words(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words(constant)


def members(value: Any) -> dict[Any, Any]:
    """What a container or a plain object holds, by index, key or attribute."""
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if isinstance(value, _CODE):
        return {}
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ()) if name[:2] != "__"]
    return {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})


def arrays(value: Any, depth: int = 6) -> Iterator[Any]:
    """The arrays and data frames inside some data."""
    if is_array(type(value)):
        yield value
    elif depth:
        for item in members(value).values():
            yield from arrays(item, depth - 1)


def checksum(value: Any, skipped: Container[int] = ()) -> int | None:
    """A hash of a value's state in this process, or None if it is nested too deeply.

    It leaves out cached properties, and the contents of the objects whose ids are `skipped`.
    """
    hasher = _Hasher(skipped)
    try:
        hasher.dump(value)
    except RecursionError, pickle.PicklingError:
        return None
    return hasher.hashed.intdigest()


class _Hasher(pickle.Pickler):
    """Its pickle is never loaded, so an object may stand as any call with its state, or as its id."""

    def __init__(self, skipped: Container[int]) -> None:
        self.hashed, self._skipped = xxh3_128(), skipped
        sink = SimpleNamespace(write=self.hashed.update)
        super().__init__(sink, protocol=5, buffer_callback=lambda buffer: self.hashed.update(buffer.raw()))

    def reducer_override(self, obj: Any) -> Any:
        kind: Any = type(obj)
        if obj is tuple or kind is pickle.PickleBuffer:
            return NotImplemented
        if id(obj) in self._skipped or issubclass(kind, _CODE):
            return tuple, (id(obj),)
        if cached := cached_properties(kind):
            return tuple, (kind,), {name: item for name, item in members(obj).items() if name not in cached}
        if kind.__name__ == "DataFrame" and hasattr(kind, "iloc"):  # pandas regroups the columns as it is read
            return tuple, (obj.index, obj.columns, [column.array for _, column in obj.items()])
        try:
            reduced = obj.__reduce_ex__(5)
        except Exception:  # such as an open file
            return tuple, (id(obj),)
        if isinstance(reduced, str):
            return tuple, (reduced,)
        return (tuple, (kind, reduced[1]), *reduced[2:5])


def resolve_lazy_import(namespace: dict[str, Any], name: str) -> Any:
    """What a name stands for, or None. A `lazy import` is made now, or else left to fail where it is used."""
    if type(value := namespace.get(name)) is LazyImportType:
        with suppress(Exception):
            namespace[name] = value.resolve()
    return namespace.get(name)
