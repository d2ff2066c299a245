"""Give each function a value as if it had just been made, while the work of cached properties is done only once."""

import functools
import types
import warnings
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from simulator.study.copies import ATOMS, Copier, Doubt, Overlap, has_members, have_equal_state, members, per_class
from simulator.study.libraries import is_users


class _Result(NamedTuple):
    """A cached property's value, for as long as its object is unchanged."""

    value: Any
    used: list[str]  # the other cached properties that computing it filled
    settings: Any


class _Twin(NamedTuple):
    """A copy of an object with cached properties."""

    copy: Any
    original: Any
    results: dict[tuple[int, str], _Result]  # by the id of an original and the property's name


TWINS: dict[int, _Twin] = {}  # by the id of the copy; the simulation empties it between calls


class Original:
    """The value that `make` returns. `get` gives a copy or, where a faithful copy is in doubt, makes it again.

    `strict` and `constants` are as for a Copier. With `shares_work`, copies share their cached properties.
    """

    __slots__ = ("value", "_make", "_strict", "_constants", "_results", "_mode", "last_copier")

    def __init__(
        self, make: Callable[[], Any], strict: bool, constants: Collection[int] = (), shares_work: bool = False
    ) -> None:
        self.value, self._make, self._strict, self._constants = make(), make, strict, constants
        self._results: dict[tuple[int, str], _Result] | None = {} if shares_work else None
        self._mode = "copy"
        self.last_copier: Copier | None = None

    @property
    def is_intact(self) -> bool:
        """Whether `value` itself has been kept from every function."""
        return self._mode != "make"

    def stop_copying(self) -> None:
        """Hand out the value itself, and after that make it again."""
        self._mode = "hand out"

    def get(self) -> Any:
        """The value, for one function to do with as it likes."""
        value = self.value
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return value.copy("K") if value.flags.writeable else value
        if type(value) in ATOMS:
            return value
        if self._mode == "make":
            return self._make()
        if self._mode == "hand out":
            self._mode = "make"
            return value
        copier = Copier(self._strict, self._constants, keep_views=self._mode == "keep views")
        try:
            copied = copier.copy(value)
        except (Doubt, RecursionError) as doubt:
            self._mode = "keep views" if isinstance(doubt, Overlap) and self._mode == "copy" else "hand out"
            return self.get()
        for original, twin in copier.instances:
            if cached_names(type(twin)):
                if id(original) in TWINS:  # data that hold a copy of `prepared`
                    TWINS[id(twin)] = TWINS[id(original)]._replace(copy=twin)
                elif self._results is not None:
                    _share_work_of(type(twin))
                    TWINS[id(twin)] = _Twin(twin, original, self._results)
        if not self._strict:
            self.last_copier = copier
        return copied


@per_class
def cached_names(kind: type) -> dict[str, functools.cached_property[Any]]:
    """The cached properties that the user defined for a class."""
    found = {name: item for base in reversed(kind.__mro__) if is_users(base) for name, item in vars(base).items()}
    return {name: item for name, item in found.items() if isinstance(item, functools.cached_property)}


@per_class
def _share_work_of(kind: type) -> None:
    for name, descriptor in cached_names(kind).items():
        if getattr(descriptor.func, "func", None) is not _shared_value:
            descriptor.func = functools.partial(_shared_value, descriptor.func, name)


def _shared_value(compute: Callable[[Any], Any], name: str, instance: Any) -> Any:
    """A cached property's value: a copy of what another function computed, if that is just what this one would get.

    So the object must be unchanged, and computing the value must neither change it nor warn.
    """
    twin = TWINS.get(id(instance))
    if twin is None or cached_names(type(instance))[name].func.args[0] is not compute:  # type: ignore[attr-defined]
        return compute(instance)
    pairs: dict[int, tuple[Any, Any]] = {}
    if not _is_unchanged(instance, twin.original, twin, pairs):
        return compute(instance)
    key, settings = (id(twin.original), name), (np.geterr(), tuple(warnings.filters))
    result = twin.results.get(key)
    if result is not None and result.settings == settings:
        copier = Copier(strict=False)
        copier.copies |= {id(original): copied for copied, original in pairs.values()}
        for other in result.used:
            if other not in instance.__dict__:
                instance.__dict__[other] = copier.copy(twin.results[key[0], other].value)
        return copier.copy(result.value)
    before = set(instance.__dict__)
    value, warned = _noting_warnings(compute, instance)
    pairs.clear()
    if result is None and not warned and _is_unchanged(instance, twin.original, twin, pairs):
        copier = Copier(strict=False)
        copier.copies |= {id(copied): original for copied, original in pairs.values()}
        try:
            for copied, _ in pairs.values():
                if type(copied) is np.ndarray:
                    copier.note_view(copied)  # a view of the object's own array must stay one
            used = [other for other in instance.__dict__ if other not in before]
            twin.results[key] = _Result(copier.copy(value), used, settings)
        except (Doubt, RecursionError):
            pass
    return value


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


def _is_unchanged(copied: Any, original: Any, twin: _Twin, pairs: dict[int, tuple[Any, Any]]) -> bool:
    """Whether a copy still equals its original, apart from shared cached values. Fills in the matching objects."""
    kind: Any = type(copied)
    if copied is original:
        return True
    if kind is not type(original):
        return False
    if (key := id(copied)) in pairs:
        return pairs[key][1] is original
    if kind not in ATOMS:
        pairs[key] = (copied, original)
    if has_members(copied):
        mine, theirs = members(copied), members(original)
    elif kind is types.FunctionType:
        states = [(f.__code__, f.__defaults__, [c.cell_contents for c in f.__closure__ or ()]) for f in pairs[key]]
        return _is_unchanged(states[0], states[1], twin, pairs)
    elif kind is types.MethodType:
        return copied.__func__ is original.__func__ and _is_unchanged(copied.__self__, original.__self__, twin, pairs)
    else:
        return have_equal_state(copied, original)
    if len(mine) != len(theirs):
        source = TWINS.get(key, twin)
        shared = ((name, source.results.get((id(source.original), name))) for name in mine if name not in theirs)
        theirs = theirs | {name: result.value for name, result in shared if result and source.copy is copied}
    if mine.keys() != theirs.keys() or (isinstance(copied, dict) and list(mine) != list(theirs)):
        return False
    for name, item in mine.items():
        if item is not theirs[name] and not _is_unchanged(item, theirs[name], twin, pairs):
            return False
    return True
