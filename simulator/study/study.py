"""A loaded study: its functions and what their signatures ask for."""

import collections.abc
import functools
import inspect
import types
import typing
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from simulator.config.document import Document
from simulator.config.locate import find_study
from simulator.config.model import Config, checked
from simulator.errors import InputError, user_traceback
from simulator.study.code import MAIN, Code

HOOKS = ("prepare", "generate", "score", "validate", "exact_values")
_LISTS = (list, tuple, collections.abc.Sequence, np.ndarray)


class Function:
    """A function of the study, whose first `leading` arguments are given by position and the rest by name."""

    def __init__(self, name: str, function: Callable[..., Any], leading: int) -> None:
        self.name, self.call = name, function
        every = list(
            inspect.signature(function, follow_wrapped=not isinstance(function, functools.partial)).parameters.values()
        )
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in every)
        self.parameters = {p.name: p for p in every[leading:] if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        self.defaults = {name: p.default for name, p in self.parameters.items() if p.default is not p.empty}
        self.required = [name for name in self.parameters if name not in self.defaults]
        self.summary = first_paragraph(function)
        self._adapters: dict[str, TypeAdapter[Any] | None] = {}

    def annotation(self, name: str) -> Any:
        annotation = self.parameters[name].annotation if name in self.parameters else Any
        holder = types.SimpleNamespace(__annotations__={name: annotation})
        names = getattr(inspect.unwrap(self.call), "__globals__", {})
        try:
            return typing.get_type_hints(holder, names, include_extras=True)[name]
        except Exception:  # names imported for type checkers alone, or a note in place of a type
            return Any

    def takes_list(self, name: str) -> bool:
        return any(issubclass(kind, _LISTS) and kind is not str for kind in _kinds(self.annotation(name)))

    def convert(self, name: str, value: Any) -> Any:
        """Check a level against the parameter's annotation. Raises ValueError with the rule that it breaks."""
        if name not in self._adapters:
            self._adapters[name] = _adapter(self.annotation(name))
        adapter = self._adapters[name]
        if adapter is None:
            return value
        if isinstance(value, list) and np.ndarray in _kinds(self.annotation(name)):
            return np.array(value, dtype=float)
        try:
            return adapter.validate_python(value)
        except ValidationError as error:
            raise ValueError(", or ".join(dict.fromkeys(e["msg"] for e in error.errors()))) from None


def _adapter(annotation: Any) -> TypeAdapter[Any] | None:
    if annotation in (Any, inspect.Parameter.empty):
        return None
    try:
        return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
    except PydanticUserError:  # dataclasses and models bring their own config
        return TypeAdapter(annotation)


def _kinds(annotation: Any) -> list[type]:
    """The classes that an annotation allows, looking through unions, aliases and Annotated."""
    origin = typing.get_origin(annotation) or annotation
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return [kind for argument in typing.get_args(annotation) for kind in _kinds(argument)]
    if hasattr(origin, "__value__"):
        return _kinds(origin.__value__)
    return [origin] if isinstance(origin, type) else []


def first_paragraph(documented: Any) -> str:
    doc = "" if isinstance(documented, functools.partial) else documented.__doc__ or ""
    return " ".join(doc.strip().split("\n\n")[0].split())


@dataclass
class Study:
    name: str
    about: str
    names: dict[str, Any]
    code: Code
    _functions: dict[tuple[str, int], Function] = field(default_factory=dict)

    def function(self, name: str, leading: int = 0) -> Function:
        if (name, leading) not in self._functions:
            self._functions[name, leading] = Function(name, self.names[name], leading)
        return self._functions[name, leading]

    def hook(self, name: str) -> Function | None:
        return self.function(name, 2 if name == "score" else 0) if self.has(name) else None

    def has(self, name: str) -> bool:
        return callable(self.names.get(name))

    def public(self) -> list[str]:
        """The names that a config might mean as a method, measure or drawing."""
        own = (MAIN, "functools", *self.code.sources)
        names = [name for name in self.names if self.has(name) and not name.startswith("_") and name not in HOOKS]
        names = [name for name in names if not isinstance(self.names[name], type)]
        return [name for name in names if not self.code.sources or getattr(self.names[name], "__module__", "") in own]


def load_file(path: Path) -> Study:
    code = Code.of_file(path)
    try:
        names = code.load()
    except (Exception, SystemExit) as error:
        raise InputError(f"{path}: the study cannot be loaded.\n{user_traceback(error)}") from None
    return Study(path.name, first_paragraph(types.SimpleNamespace(__doc__=names["__doc__"])), names, code)


def load_study(document: Document) -> tuple[Config, Study]:
    """Check a config and load its study. Functions in a dict config are replaced there by their names."""
    given, functions = document.data.get("study"), _name_entries(document)
    if isinstance(given, str | int | float | None):
        config = checked(document)
        if functions:
            raise document.error(("study",), "with functions as methods, give the study as functions too.")
        study = load_file(find_study(document, config.study))
    else:
        document.data["study"] = "functions"
        config = checked(document)
        study = Study("functions", "", _named_functions(given) | functions, Code(str(Path.cwd())))
        study.code.install()
    if not study.has("generate"):
        raise document.error(("study",), f"{study.name} has no `generate`. Define generate(rng, ...) to make the data.")
    return config, study


def _named_functions(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    if isinstance(given, list):
        return {getattr(function, "__name__", ""): function for function in given}
    return {"generate": given} if callable(given) else dict(getattr(given, "__dict__", {}))


def _name_entries(document: Document) -> dict[str, Any]:
    """Replace functions among a dict config's methods, measures and figures by their names, and return them."""
    found: dict[str, Any] = {}

    def named(item: Any) -> Any:
        if isinstance(item, dict):
            return {named(key): settings for key, settings in item.items()}
        if not callable(item):
            return item
        name = getattr(item, "__name__", "")
        if not name.isidentifier() or found.setdefault(name, item) is not item:
            cure = "Define it with `def`, or name it in the study: study={'generate': generate, 'name': function}."
            raise document.error((), f"{item!r} has no name of its own. {cure}")
        current = getattr(item, "__globals__", {}).get(name, item)
        if getattr(current, "__qualname__", "") == getattr(item, "__qualname__", None) and current is not item:
            warnings.warn(f"The config holds an earlier definition of {name}. Build the config again.", stacklevel=2)
        return name

    for section in ("methods", "measures", "figures"):
        if isinstance(document.data.get(section), list):
            document.data[section] = [named(item) for item in document.data[section]]
    return found
