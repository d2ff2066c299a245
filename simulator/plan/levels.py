"""Expand a grid of factors, or the options of a method, into checked levels."""

import functools
import hashlib
import itertools
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simulator.config.document import Document, Place
from simulator.errors import Mistakes
from simulator.plan.calls import SUPPLIED
from simulator.study.dependencies import opened
from simulator.study.function import Function
from simulator.tabular.read import read_matrix
from simulator.values import Label, digest, is_number, leaves, plain, text

MAX_CONDITIONS = 100_000


@dataclass
class Level:
    label: Label
    value: Any  # with whole numbers as ints
    is_float: bool  # as it was typed
    place: Place
    identity: str  # of the value; keys the random numbers
    contents: list[str] = field(default_factory=list)  # what else keys the stored work, such as its data files' hashes
    received: dict[str, Any] = field(default_factory=dict)  # by function, as its annotation converts it
    default_of: set[str] = field(default_factory=set)  # the functions whose default it is
    as_float_for: set[str] = field(default_factory=set)  # those that get 1.0 where their annotation would allow 1


Setting = dict[str, Level]  # a level for each of some factors or options


class Levels:
    """Reads the levels of one config, and collects the data files that they name.

    `code_named_by` gives a hash of the code that some text names, as a formula may.
    """

    def __init__(self, document: Document, code_named_by: Callable[[str], str], mistakes: Mistakes) -> None:
        self.document, self.code_named_by, self.mistakes = document, code_named_by, mistakes
        self.files: dict[str, str] = {}
        self._matrix = functools.cache(lambda path: read_matrix(Path(path)))

    def cross(self, grid: dict[str, Any], place: Place, functions: list[Function]) -> list[Setting]:
        """Every combination of a grid's levels, checked against the functions that take them."""
        levels = {}
        for name, given in grid.items():
            with self.mistakes.noting():
                levels[name] = self._levels(name, given, (*place, name), functions)
        self.limit(math.prod(map(len, levels.values())), MAX_CONDITIONS, place)
        return [dict(zip(levels, chosen, strict=True)) for chosen in itertools.product(*levels.values())]

    def limit(self, count: int, most: int, place: Place) -> None:
        """Refuse too many combinations."""
        if count > most:
            raise self.document.error(place, f"{count:,} combinations are more than the limit of {most:,}. Use fewer.")

    def check_name(self, name: str, place: Place) -> None:
        """Refuse a name that a factor or option cannot have."""
        if name in SUPPLIED:
            raise self.document.error(place, f"'{name}' is supplied by the run, so a config cannot set it.")

    def _levels(self, name: str, given: Any, place: Place, functions: list[Function]) -> list[Level]:
        self.check_name(name, place)
        if given in ([], {}):
            raise self.document.error(place, "this is empty. Give at least one level.")
        if isinstance(given, dict):
            levels = [self.level(name, value, (*place, key), functions, str(key)) for key, value in given.items()]
        elif isinstance(given, list) and not _is_one_list(name, given, functions):
            levels = [self.level(name, value, (*place, index), functions) for index, value in enumerate(given)]
        else:
            levels = [self.level(name, given, place, functions)]
        seen: set[str] = set()
        for level in levels:
            if {level.identity, f"label {text(level.label)}"} & seen:
                raise self.document.error(level.place, f"the level {text(level.value)} is repeated. List it once.")
            seen |= {level.identity, f"label {text(level.label)}"}
        return levels

    def level(self, name: str, typed: Any, place: Place, functions: list[Function], label: Label = None) -> Level:
        """One level, as each of the functions that take it will get it."""
        try:
            identity = digest(value := plain(typed))
        except TypeError:
            message = f"a level is a number, text, a list or a mapping, not {typed!r:.60}. Pass a name for it."
            raise self.document.error(place, message) from None
        if label is None:
            label = text(value) if isinstance(value, list | dict) or value != value else value
        level = Level(label=label, value=value, is_float=isinstance(typed, float), place=place, identity=identity)
        if "{" in text(value):
            level.contents.append(text(value))  # the order of a mapping's keys
        located = leaves(typed, lambda leaf: self._locate(leaf, level))
        for function in functions:
            if function.takes(name):
                try:
                    self._convert(level, located, function, name)
                except ValueError as error:
                    message = f"{function.name} cannot take {text(value)}. {str(error).rstrip('.')}."
                    if isinstance(value, str) and re.fullmatch(r"[-.\d]+( +[-.\d]+)+", value):
                        message += " Put commas between levels."
                    raise self.document.error(place, message) from None
        return level

    def _convert(self, level: Level, given: Any, function: Function, name: str) -> None:
        """Note in a level what one function receives. Raises ValueError if its annotation refuses that."""
        annotation, defaults = function.annotation(name), typable_defaults(function)
        if annotation.takes_table and isinstance(given, str) and given in self.files:
            given = self._matrix(given)
        elif is_number(given) and function.wants_float(name):
            given = float(given)
        received = level.received[function.name] = annotation.convert(given)
        if name in defaults and digest(defaults[name]) == level.identity:
            level.default_of.add(function.name)
            usual = function.defaults[name]
        elif isinstance(given, float | list | dict):
            usual = annotation.convert(plain(given))
        else:
            return
        if _count_floats(received) > _count_floats(usual):
            level.as_float_for.add(function.name)

    def _locate(self, leaf: Any, level: Level) -> Any:
        """Text that names a data file becomes its full path, so that the study can open it from anywhere."""
        if not isinstance(leaf, str):
            return leaf
        if code := self.code_named_by(leaf):
            level.contents.append(code)
        for folder in (self.document.folder, Path.cwd()) if Path(leaf).suffix else ():
            if os.path.isfile(path := os.path.abspath(folder / leaf)):
                if path not in self.files:
                    with opened(path) as file:
                        self.files[path] = hashlib.file_digest(file, "sha256").hexdigest()
                level.contents.append(self.files[path])
                return path
        return leaf


def _count_floats(value: Any) -> int:
    found: list[Any] = []
    leaves(value, found.append)
    return sum(isinstance(leaf, float) for leaf in found)


def _is_one_list(name: str, given: list[Any], functions: list[Function]) -> bool:
    annotations = [function.annotation(name) for function in functions if function.takes(name)]
    if any(isinstance(item, str) for item in given) and any(annotation.takes_table for annotation in annotations):
        return False
    return any(annotation.takes_list for annotation in annotations) and not any(isinstance(i, list) for i in given)


@functools.lru_cache(maxsize=64)
def typable_defaults(function: Function) -> dict[str, Any]:
    """The defaults of a function that a config could have typed."""
    found = {}
    for name, default in function.defaults.items():
        try:
            digest(value := plain(default))
        except TypeError:
            continue
        found[name] = value
    return found


def arguments_for(function: Function, setting: Setting) -> dict[str, Any]:
    """The levels of a setting that a function takes."""
    return {name: level.received[function.name] for name, level in setting.items() if function.name in level.received}


def identities(functions: list[Function], setting: Setting) -> dict[str, str]:
    """Identifies the values that some functions receive. Typing a default changes nothing."""
    return {
        name: level.identity
        for function in functions
        for name, level in setting.items()
        if function.name in level.received and function.name not in level.default_of
    }
