"""Give each function a value of its own, while the work of cached properties is done only once."""

import copy
import functools
import warnings
from collections.abc import Callable, Container
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import Any

import numpy as np

from simulator.study.generators import Generators
from simulator.study.libraries import is_users
from simulator.study.objects import ATOMS, cached_properties, checksum, held_by, is_array, per_class


class Copies:
    """`get` gives a deep copy of a value or, where that cannot serve, has it made `again`.

    Read-only arrays, and the objects whose ids are in `shared`, are not copied.
    """

    def __init__(
        self, value: Any, again: Callable[[], Any] | None = None, shared: Container[int] = (), may_copy: bool = True
    ) -> None:
        self.value, self._again, self._is_spent = value, again, False
        self.classes: set[type] = set()  # of the objects in it that have cached properties
        self.uncopied = self._look_through(shared) if may_copy else None

    def _look_through(self, shared: Container[int]) -> dict[int, Any] | None:
        """What the copies share, by id; or None if `deepcopy` would share something that can change."""
        uncopied, seen, waiting = {}, set(), [self.value]
        while waiting:
            item = waiting.pop()
            if (kind := type(item)) in ATOMS or (key := id(item)) in seen:
                continue
            seen.add(key)
            if key in shared or (issubclass(kind, np.ndarray) and not item.flags.writeable):
                uncopied[key] = item
            elif kind in (FunctionType, BuiltinMethodType) and _holds_state(item):
                return None
            elif kind is not np.ndarray:
                waiting += held_by(item)
                if cached_properties(kind):
                    self.classes.add(kind)
        return uncopied

    def get(self) -> Any:
        """The value, for one function to do with as it likes."""
        if self.uncopied is not None:
            try:
                return copy.deepcopy(self.value, self.uncopied.copy())
            except MemoryError:
                raise
            except Exception:  # such as a lock or a Python generator
                self.uncopied = None
        if self._is_spent and self._again:
            return self._again()
        self._is_spent = True
        return self.value


def _holds_state(function: Any) -> bool:
    if isinstance(function, FunctionType):
        return bool(function.__closure__) and is_users(function)
    return not isinstance(function.__self__, ModuleType | type | None)


class CachedWork:
    """The values of the cached properties of some data, which the functions that get copies of these data share.

    A value is shared only if the object is unchanged, and computing it did not change the object, draw or warn.
    """

    current: CachedWork | None = None

    def __init__(self, data: Copies, generators: Generators) -> None:
        self._uncopied, self._generators = data.uncopied or {}, generators
        self._values: dict[tuple[Any, int], Copies] = {}
        for kind in data.classes:
            _route_cached_properties(kind)

    def value(self, compute: Callable[[Any], Any], instance: Any) -> Any:
        """A copy of what another function computed from an equal object, or else the value computed now."""
        if id(instance) in self._uncopied or (state := checksum(instance, self._uncopied)) is None:
            return compute(instance)
        if known := self._values.get((compute, state)):
            return known.get()
        draws = self._generators.state_in_use()
        value, has_warned = _noting_warnings(compute, instance)
        if has_warned or draws != self._generators.state_in_use() or state != checksum(instance, self._uncopied):
            return value
        shared = self._uncopied.keys() | _library_objects(value)
        original = Copies(value, shared=shared)
        spare = original.get()
        if original.uncopied is not None:
            self._values[compute, state] = Copies(spare, shared=shared)
        return value


def _library_objects(value: Any, depth: int = 3) -> set[int]:
    """The ids of such objects as a fitted model in a value. They are slow to copy, if they can be copied at all."""
    kind = type(value)
    if kind in ATOMS or is_array(kind):
        return set()
    if isinstance(value, list | tuple | dict | set) or is_users(kind):
        return set().union(*(_library_objects(item, depth - 1) for item in held_by(value) if depth))
    return {id(value)}


@per_class
def _route_cached_properties(kind: type) -> None:
    for descriptor in cached_properties(kind).values():
        if getattr(descriptor.func, "func", None) is not _cached_value:
            descriptor.func = functools.partial(_cached_value, descriptor.func)


def _cached_value(compute: Callable[[Any], Any], instance: Any) -> Any:
    return CachedWork.current.value(compute, instance) if CachedWork.current else compute(instance)


def _noting_warnings(compute: Callable[[Any], Any], instance: Any) -> tuple[Any, bool]:
    show, shown = warnings.showwarning, []

    def note(*arguments: Any, **named: Any) -> None:
        shown.append(True)
        show(*arguments, **named)

    warnings.showwarning = note
    try:
        return compute(instance), bool(shown)
    finally:
        warnings.showwarning = show
