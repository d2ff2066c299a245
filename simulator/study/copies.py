"""Copy a study's data so that the copy behaves exactly as the original, or say that this is in doubt."""

import copy
import datetime
import decimal
import enum
import fractions
import functools
import logging
import pathlib
import pickle
import random
import re
import sys
import types
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterator, MappingView
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

ATOMS = {int, float, str, bool, type(None), bytes, complex, np.float64, np.int64, np.bool_}
GLOBAL_GENERATORS = {id(own.__self__): own.__self__ for own in (np.random.random, random.random)}  # type: ignore[attr-defined]
GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, np.random.SeedSequence, random.Random)
MAX_VIEWS = 32  # of one array; more are taken to overlap, since comparing each pair would be slow

_UNCHANGING = (
    *(int, float, complex, str, bytes, range, slice, frozenset, type, enum.Enum, re.Pattern, pathlib.PurePath),
    *(datetime.date, datetime.timedelta, decimal.Decimal, fractions.Fraction, logging.Logger, type(...)),
    *(np.number, np.bool_, np.datetime64, np.dtype, np.ufunc, type(np.sum), types.ModuleType, types.CodeType),
    type(None),
)
_DICTS = (dict, OrderedDict, defaultdict, Counter)


def per_class(function: Callable[[type], T]) -> Callable[[type], T]:
    """Remember what a function gives for each class. Classes are made anew when a study is loaded again."""
    remembering: Any = functools.lru_cache(maxsize=4096)(function)
    return remembering


class Doubt(Exception):
    """A copy might not behave as the original does."""


class Overlap(Doubt):
    """Two arrays share memory."""


class Copier:
    """Makes one deep copy. Read-only arrays, classes, modules and a module's own functions are shared.

    A `strict` copier doubts whatever it does not know. Otherwise that is left to `copy.deepcopy`, or shared if it has
    no copy, as a connection has none. `constants` are the ids of the objects that modules hold, which keep their
    identity. With `keep_views`, arrays that share memory do so in the copy too.
    """

    def __init__(self, strict: bool, constants: Collection[int] = (), keep_views: bool = False) -> None:
        self.strict, self.constants, self.keep_views = strict, constants, keep_views
        self.copies: dict[int, Any] = dict(GLOBAL_GENERATORS)
        self.instances: list[tuple[Any, Any]] = []  # each object and its copy
        self.generators: list[tuple[Any, Any]] = []
        self._views: dict[int, list[np.ndarray]] = {}

    def copy(self, value: Any) -> Any:
        """The copy of a value. Raises Doubt."""
        kind: Any = type(value)
        if kind in ATOMS or (handler := _handler(kind)) is None:
            return value
        if (key := id(value)) not in self.copies:
            self.copies[key] = handler(self, value)
        return self.copies[key]

    def note_view(self, array: np.ndarray) -> None:
        """Raise Overlap if writing to an array would show in one that was noted before, or the other way round."""
        others = self._views.setdefault(id(array if array.base is None else _owner(array)), [])
        for other in others:
            can_change = array.flags.writeable or other.flags.writeable
            if can_change and other is not array and (len(others) > MAX_VIEWS or _share_memory(array, other)):
                raise Overlap
        if len(others) <= MAX_VIEWS:
            others.append(array)

    def _array(self, array: np.ndarray) -> np.ndarray:
        if self.keep_views and array.base is not None:
            return self._view(array)
        self.note_view(array)
        if array.dtype.kind == "O":
            copied = array.copy("K")
            if not set(map(type, array.flat)) <= ATOMS:
                for index in np.ndindex(array.shape):
                    copied[index] = self.copy(array[index])
            return copied
        return array.copy("K") if array.flags.writeable else array

    def _view(self, array: np.ndarray) -> np.ndarray:
        owner = _owner(array)
        if type(owner) is not np.ndarray or not owner.flags.forc or array.dtype.hasobject:
            raise Doubt
        offset = array.ctypes.data - owner.ctypes.data
        view = np.ndarray(array.shape, array.dtype, self.copy(owner).ravel("K"), offset, array.strides)
        if not array.flags.writeable:
            view.setflags(write=False)
        return view

    def _tuple(self, items: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple.__new__(type(items), [self.copy(item) for item in items])

    def _list(self, items: list[Any]) -> list[Any]:
        copied: list[Any] = self.copies.setdefault(id(items), [])
        copied += [item if type(item) in ATOMS else self.copy(item) for item in items]
        return copied

    def _dict(self, items: dict[Any, Any]) -> dict[Any, Any]:
        if "__builtins__" in items:  # a module's globals
            return items
        copied = self.copies[id(items)] = {} if type(items) is dict else copy.copy(items)
        copied.clear()
        for key, item in items.items():
            copied[self.copy(key)] = item if type(item) in ATOMS else self.copy(item)
        return copied

    def _set(self, items: set[Any]) -> set[Any]:
        copied = {self.copy(item) for item in items}
        if self.strict and list(copied) != list(items):
            raise Doubt
        return copied

    def _frame(self, frame: Any) -> Any:
        if any(kind == np.dtype(object) for kind in (frame.dtypes if frame.ndim == 2 else [frame.dtype])):
            if any(map(_handler, set(map(type, frame.to_numpy().flat)) - {type(sys.modules["pandas"].NA)})):
                raise Doubt  # pandas does not copy a list in a cell
        return frame.copy(deep=True)

    def _generator(self, generator: Any) -> Any:
        self.generators.append((generator, copied := copy.deepcopy(generator)))
        return copied

    def _method(self, method: Any) -> Any:
        owner = self.copy(method.__self__)
        if owner is method.__self__:
            return method
        if isinstance(method, types.MethodType):
            return types.MethodType(method.__func__, owner)
        return getattr(owner, method.__name__)

    def _partial(self, call: functools.partial[Any]) -> Any:
        return functools.partial(self.copy(call.func), *self.copy(call.args), **self.copy(call.keywords))

    def _function(self, function: types.FunctionType) -> Any:
        if "<locals>" not in function.__qualname__ or id(function) in self.constants:
            return function
        originals = function.__closure__ or ()
        new = [cell for cell in originals if id(cell) not in self.copies]
        cells = tuple(self.copies.setdefault(id(cell), types.CellType()) for cell in originals)
        copied = types.FunctionType(function.__code__, function.__globals__, function.__name__, None, cells)
        self.copies[id(function)] = copied
        for cell in new:
            with suppress(ValueError):  # an empty cell
                self.copies[id(cell)].cell_contents = self.copy(cell.cell_contents)
        for name in ("__defaults__", "__kwdefaults__", "__dict__", "__qualname__", "__doc__"):
            setattr(copied, name, self.copy(getattr(function, name)))
        return copied

    def _instance(self, instance: Any) -> Any:
        if id(instance) in self.constants:
            return self._unknown(instance)
        kind = type(instance)
        copied = self.copies[id(instance)] = kind() if kind is types.SimpleNamespace else object.__new__(kind)
        for slot in _slots(kind):
            with suppress(AttributeError):  # it is not set
                slot.__set__(copied, self.copy(slot.__get__(instance)))
        if kind.__dictoffset__:
            target = copied.__dict__
            for name, item in instance.__dict__.items():
                target[name] = item if type(item) in ATOMS else self.copy(item)
        self.instances.append((instance, copied))
        return copied

    def _unknown(self, value: Any) -> Any:
        if self.strict or isinstance(value, MappingView):
            raise Doubt
        if id(value) in self.constants or type(value) is object:
            return value
        try:
            return copy.deepcopy(value, self.copies)
        except Exception:
            if isinstance(value, Iterator):
                raise Doubt from None
            return value


_WITH_MEMBERS = (Copier._instance, Copier._tuple, Copier._list, Copier._dict)


@per_class
def _handler(kind: type) -> Callable[[Copier, Any], Any] | None:
    """How objects of a class are copied, or None if they cannot change."""
    pandas = sys.modules.get("pandas")
    if issubclass(kind, _UNCHANGING):
        return None
    if issubclass(kind, tuple) and (kind is tuple or hasattr(kind, "_fields")) and not kind.__dictoffset__:
        return Copier._tuple
    if kind in _DICTS:
        return Copier._dict
    if issubclass(kind, GENERATORS):
        return Copier._generator
    if pandas and (kind in (pandas.DataFrame, pandas.Series) or issubclass(kind, pandas.Index)):
        return Copier._frame
    known: dict[type, Callable[[Copier, Any], Any]] = {
        np.ndarray: Copier._array,
        list: Copier._list,
        set: Copier._set,
        functools.partial: Copier._partial,
        types.FunctionType: Copier._function,
        types.MethodType: Copier._method,
        types.BuiltinMethodType: Copier._method,
        types.SimpleNamespace: Copier._instance,
    }
    return known.get(kind, Copier._instance if _is_plain_class(kind) else Copier._unknown)


def _is_plain_class(kind: type) -> bool:
    """Whether all the state of a class's objects is in their attributes."""
    if kind is object or hasattr(kind, "__del__") or hasattr(kind, "__deepcopy__"):
        return False
    try:
        object.__new__(kind)  # refused for a class with a compiled base
    except TypeError:
        return False
    return bool(kind.__dictoffset__ or hasattr(kind, "__slots__"))


@per_class
def _slots(kind: type) -> list[Any]:
    bases = [base for base in kind.__mro__ if "__slots__" in vars(base)]
    return [item for base in bases for item in vars(base).values() if isinstance(item, types.MemberDescriptorType)]


def _owner(array: Any) -> Any:
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def _share_memory(first: np.ndarray, second: np.ndarray) -> bool:
    try:
        return np.shares_memory(first, second, max_work=10_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def members(value: Any) -> dict[Any, Any]:
    """What a container or a plain object holds, by index, key or attribute."""
    if isinstance(value, (tuple, list)):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    kind: Any = type(value)
    if isinstance(value, (type, types.FunctionType, types.ModuleType)):
        return {}
    attributes = getattr(value, "__dict__", {})
    if slots := _slots(kind):
        return {slot.__name__: getattr(value, slot.__name__, None) for slot in slots} | attributes
    return attributes


def has_members(value: Any) -> bool:
    """Whether `members` gives all the state of a value."""
    return _handler(type(value)) in _WITH_MEMBERS


def arrays(value: Any, depth: int = 6) -> Iterator[Any]:
    """The arrays and data frames inside some data."""
    if hasattr(type(value), "__array__"):
        yield value
    elif depth:
        for item in members(value).values():
            yield from arrays(item, depth - 1)


def have_equal_state(first: Any, second: Any) -> bool:
    """Whether two values of one class are surely alike, bit for bit."""
    kind: Any = type(first)
    if kind is np.ndarray and not first.dtype.hasobject:
        return first.shape == second.shape and first.dtype == second.dtype and first.tobytes() == second.tobytes()
    if _handler(kind) is Copier._frame and hasattr(first, "attrs"):
        names = [(own.index.names, getattr(own, "name", None), own.attrs) for own in (first, second)]
        return bool(first.equals(second)) and names[0] == names[1]
    try:
        return pickle.dumps(first) == pickle.dumps(second)
    except Exception:
        return False
