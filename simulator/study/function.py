"""A function of the study, and what its signature asks for."""

import functools
import inspect
import types
import typing
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from simulator.study.annotations import Annotation


class Function:
    """A function whose first `leading` arguments are given by position, and the rest by name."""

    def __init__(self, name: str, function: Callable[..., Any], leading: int) -> None:
        self.name, self.call = name, function
        every = list(_signature(function).parameters.values())
        self.leading = [p.name for p in every[:leading]]
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in every)
        self.parameters = {p.name: p for p in every[leading:] if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        self.defaults = {name: p.default for name, p in self.parameters.items() if p.default is not p.empty}
        self.required = [name for name in self.parameters if name not in self.defaults]
        self.summary = "" if isinstance(function, functools.partial) else first_paragraph(function.__doc__)
        self._annotations: dict[str, Annotation] = {}

    def takes(self, name: str) -> bool:
        """Whether it has a parameter of this name, or `**kwargs`."""
        return name in self.parameters or self.takes_any

    def wants_float(self, name: str) -> bool:
        """Whether a parameter's annotation, or else its default, is a float."""
        annotation = self.annotation(name)
        return annotation.is_float if annotation.is_given else isinstance(self.defaults.get(name), float)

    def annotation(self, name: str) -> Annotation:
        """The annotation of a parameter."""
        if name not in self._annotations:
            written = self.parameters[name].annotation if name in self.parameters else Any
            holder = types.SimpleNamespace(__annotations__={name: written})
            names = getattr(inspect.unwrap(self.call), "__globals__", {})
            try:
                resolved = typing.get_type_hints(holder, names, include_extras=True)[name]
            except Exception:  # names imported for type checkers alone, or a note in place of a type
                resolved = Any
            self._annotations[name] = Annotation(resolved)
        return self._annotations[name]


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """A signature whose annotations may name what was never imported."""
    is_partial = isinstance(function, functools.partial)
    return inspect.signature(function, follow_wrapped=not is_partial, annotation_format=Format.FORWARDREF)


def first_paragraph(docstring: str | None) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join((docstring or "").strip().split("\n\n")[0].split())
