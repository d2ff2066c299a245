"""Give each function its own copy of the data, so that changing it in place harms no other."""

import copy
from collections.abc import Iterator
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_IMMUTABLE = (bool, bytes, type(None), np.number, np.bool_)
_ORIGINAL = "_simulator_original"


def isolate(value: Any) -> Any:
    """A deep copy, except that read-only arrays are shared and objects with cached properties are copied lazily."""
    kind: Any = type(value)
    if kind is int or kind is float or kind is str:
        return value
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy("K") if value.flags.writeable else value
    if isinstance(value, _IMMUTABLE):
        return value
    if kind is tuple or kind is list:
        return kind([isolate(item) for item in value])
    if kind is dict:
        return {key: isolate(item) for key, item in value.items()}
    if _cached_names(kind):
        view: Any = object.__new__(kind if _ORIGINAL in vars(value) else _view_class(kind, tuple(vars(value))))
        vars(view)[_ORIGINAL] = value
        return view
    try:
        return copy.deepcopy(value)
    except TypeError:  # a connection, a lock or a module has no copy
        return value


@cache
def _cached_names(kind: type) -> tuple[str, ...]:
    """The cached properties of a class written in plain Python."""
    bases = kind.__mro__[:-1]
    if kind.__new__ is not object.__new__ or any(vars(base).get("__slots__") for base in bases):
        return ()
    return tuple(name for base in bases for name, item in vars(base).items() if isinstance(item, cached_property))


@cache
def _view_class(kind: type, attributes: tuple[str, ...]) -> type:
    """A subclass whose attributes are copied from the original on first use.

    Cached properties are computed on the original, which no method can change, so methods share that work safely.
    A view that its method has changed computes its own.
    """

    def forward(name: str) -> cached_property[Any]:
        def get(view: Any) -> Any:
            original = vars(view)[_ORIGINAL]
            if name in attributes or _same(view, original):
                return isolate(getattr(original, name))
            return getattr(kind, name).func(view)

        return cached_property(get)

    def reduce(view: Any) -> Any:
        return object.__new__, (kind,), {name: getattr(view, name) for name in attributes}

    forwarded = {name: forward(name) for name in (*attributes, *_cached_names(kind))}
    return type(kind.__name__, (kind,), {**forwarded, "__reduce__": reduce, "__module__": kind.__module__})


def _same(own: Any, original: Any) -> bool:
    """Whether a copy is surely unchanged."""
    if own is original or (type(own) is not type(original) and _ORIGINAL not in getattr(own, "__dict__", ())):
        return own is original
    if isinstance(own, np.ndarray):
        return own.shape == original.shape and bool((own == original).all())
    if isinstance(own, tuple | list | dict):
        mine, theirs = members(own), members(original)
        return mine.keys() == theirs.keys() and all(_same(item, theirs[key]) for key, item in mine.items())
    if _ORIGINAL in getattr(own, "__dict__", ()):
        touched = {name: item for name, item in vars(own).items() if name != _ORIGINAL}
        return all(_same(item, getattr(original, name, None)) for name, item in touched.items())
    return bool(own.equals(original)) if hasattr(own, "equals") else False


def members(value: Any) -> dict[Any, Any]:
    """What a container or a plain object holds, by index, key or attribute."""
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if isinstance(value, type | FunctionType | ModuleType):
        return {}
    slots = {name: getattr(value, name, None) for name in getattr(value, "__dataclass_fields__", ())}
    return {} if _ORIGINAL in getattr(value, "__dict__", ()) else slots | getattr(value, "__dict__", {})


def arrays(value: Any, depth: int = 6) -> Iterator[Any]:
    """The arrays and data frames inside some data."""
    if hasattr(type(value), "__array__"):
        yield value
    elif depth:
        for item in members(value).values():
            yield from arrays(item, depth - 1)
