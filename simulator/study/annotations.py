"""Check a level against a parameter's annotation, without changing what the level means."""

import collections.abc
import inspect
import typing
from pathlib import PurePath
from typing import Any

import numpy as np
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from simulator.config.rules import wanted
from simulator.values import is_number

_LISTS = (list, tuple, collections.abc.Sequence, np.ndarray)
_CONCRETE: dict[type, type] = {np.integer: np.int64, np.signedinteger: np.int64, np.unsignedinteger: np.uint64}
_CONCRETE |= {np.inexact: np.float64, np.complexfloating: np.complex128}
_PYTHON_TYPES = {np.floating: float, np.integer: int, np.bool_: bool, np.number: float}


class Annotation:
    """The annotation of one parameter."""

    def __init__(self, annotation: Any) -> None:
        self.is_given = annotation not in (Any, inspect.Parameter.empty)
        kinds = _alternatives(annotation)
        classes = [origin for kind in kinds if isinstance(origin := typing.get_origin(kind) or kind, type)]
        self.takes_list = any(issubclass(kind, _LISTS) and not issubclass(kind, str | bytes) for kind in classes)
        self.is_float = int not in classes and any(issubclass(kind, float | np.floating) for kind in classes)
        self._array = next((kind for kind in kinds if (typing.get_origin(kind) or kind) is np.ndarray), None)
        self.takes_table = self._array is not None and not any(issubclass(kind, str | PurePath) for kind in classes)
        self._adapter = _adapter(annotation) if self.is_given else None

    def convert(self, level: Any) -> Any:
        """The level as the function gets it. Raises ValueError with the rule that it breaks."""
        if self._array is not None and isinstance(level, list | np.ndarray):
            level = _as_array(level, self._array)
        if self._adapter is None:
            return level
        try:
            return _with_meaning_of(level, self._adapter.validate_python(level))
        except ValidationError as error:
            reasons = [found["ctx"]["error"] for found in error.errors() if found["type"] == "value_error"]
            raise ValueError(reasons[0] if reasons else f"It should be {wanted(error.errors())}") from None


def _alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, looking through unions, aliases and Annotated."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _alternatives(arguments[0])
    if origin is typing.Union:
        return [kind for argument in arguments for kind in _alternatives(argument)]
    if hasattr(origin or annotation, "__value__"):
        value = (origin or annotation).__value__
        return _alternatives(value[arguments] if arguments else value)
    return [annotation]


def _adapter(annotation: Any) -> TypeAdapter[Any] | None:
    for config in (ConfigDict(arbitrary_types_allowed=True), None):  # dataclasses and models bring their own config
        try:
            return TypeAdapter(_in_python_types(annotation), config=config)
        except PydanticUserError:
            continue
        except Exception:  # a protocol, or a note in place of a type
            break
    return None


def _in_python_types(annotation: Any) -> Any:
    """An annotation with Python's number types in place of NumPy's."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, typing.TypeAliasType):
        return _in_python_types(annotation.__value__)
    for numpy_type, python_type in _PYTHON_TYPES.items():
        if isinstance(origin or annotation, type) and issubclass(origin or annotation, numpy_type):
            return python_type
    if origin is typing.Annotated:
        return typing.Annotated[(_in_python_types(arguments[0]), *arguments[1:])]
    if origin is typing.Union:
        return typing.Union[tuple(map(_in_python_types, arguments))]  # noqa: UP007
    if origin in (list, tuple, dict, collections.abc.Sequence) and arguments:
        return origin[tuple(map(_in_python_types, arguments))]
    return annotation


def _as_array(level: Any, annotation: Any) -> np.ndarray:
    """An array of the annotated dtype; without one, whole numbers become floats."""
    array = np.array(level)
    inner = [kind for argument in typing.get_args(annotation)[1:] for kind in typing.get_args(argument)]
    dtype = next((kind for kind in inner if isinstance(kind, type) and issubclass(kind, np.generic)), None)
    if dtype is None or dtype in (np.floating, np.number):
        return array.astype(float) if array.dtype.kind == "i" else array
    converted: np.ndarray = array.astype(_CONCRETE.get(dtype, dtype))
    if converted.dtype.kind in "biu" and not np.array_equal(converted, array):
        raise ValueError(f"It should hold only values of the type {dtype.__name__}")
    return converted


def _with_meaning_of(level: Any, converted: Any) -> Any:
    """What pydantic made of a level, unless that is another kind of value."""
    if isinstance(level, np.ndarray):
        return level
    if isinstance(level, list) and type(converted) in (list, tuple):
        return type(converted)(map(_with_meaning_of, level, converted, strict=False))
    if isinstance(level, dict) and type(converted) is dict:
        pairs = zip(level.values(), converted.items(), strict=False)
        return {key: _with_meaning_of(given, item) for given, (key, item) in pairs}
    if isinstance(level, str) and type(converted) is bool:
        raise ValueError("It should be true or false")
    if isinstance(level, str) and type(converted) in (int, float, complex):
        raise ValueError("It should be a number, without quotes")
    if is_number(level) and type(converted) in (int, float):
        return converted
    if type(converted) in (int, float, complex, bytes) or isinstance(converted, collections.abc.Iterator):
        return level
    return converted
