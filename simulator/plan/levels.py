"""Expand the grids of a design, and the options of a method, into checked levels."""

import hashlib
import itertools
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simulator.config.document import Document, Place
from simulator.plan.design import SUMMARY_COLUMNS
from simulator.study.study import Function
from simulator.values import Label, digest, leaves, plain, text

MAX_CONDITIONS = 100_000
SUPPLIED = ("rng", "batch", "prepared")


@dataclass
class Level:
    label: Label
    value: Any
    place: Place
    identity: str  # of the value as typed; keys the random numbers
    contents: list[str]  # what else keys the stored work: the hashes of its data files, and the order of its keys
    received: dict[str, Any] = field(default_factory=dict)  # by function, as its annotation converts it
    default_of: set[str] = field(default_factory=set)


Setting = dict[str, Level]


class Levels:
    """Reads the levels of one config, and collects the data files that they name."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.files: dict[str, str] = {}

    def cross(self, grid: dict[str, Any], place: Place, takers: list[Function]) -> list[Setting]:
        levels = {name: self._levels(name, given, (*place, name), takers) for name, given in grid.items()}
        self.limit(math.prod(map(len, levels.values())), MAX_CONDITIONS, place)
        return [dict(zip(levels, chosen, strict=True)) for chosen in itertools.product(*levels.values())]

    def limit(self, count: int, most: int, place: Place) -> None:
        if count > most:
            raise self.document.error(place, f"{count:,} combinations are more than the limit of {most:,}. Use fewer.")

    def _levels(self, name: str, given: Any, place: Place, functions: list[Function]) -> list[Level]:
        if name in (*SUMMARY_COLUMNS, "replicate"):
            raise self.document.error(place, f"the results already have a column '{name}'. Rename it in the study too.")
        if name in SUPPLIED:
            raise self.document.error(place, f"'{name}' is supplied by the run, so a config cannot set it.")
        if given in ([], {}):
            raise self.document.error(place, "this is empty. Give at least one level.")
        takers = [f for f in functions if name in f.parameters or f.takes_any]
        if isinstance(given, dict):
            levels = [self._level(name, value, (*place, key), takers, str(key)) for key, value in given.items()]
        elif isinstance(given, list) and not _is_one_list(name, given, takers):
            levels = [self._level(name, value, (*place, index), takers) for index, value in enumerate(given)]
        else:
            levels = [self._level(name, given, place, takers)]
        seen: set[str] = set()
        for level in levels:
            if {level.identity, f"label {text(level.label)}"} & seen:
                raise self.document.error(level.place, f"the level {text(level.value)} is repeated. List it once.")
            seen |= {level.identity, f"label {text(level.label)}"}
        return levels

    def _level(self, name: str, value: Any, place: Place, takers: list[Function], label: Label = None) -> Level:
        try:
            identity = digest(value)
        except TypeError:
            message = f"a level is a number, text, a list or a mapping, not {value!r:.60}. Pass a name for it."
            raise self.document.error(place, message) from None
        if label is None:
            label = text(value) if isinstance(value, list | dict) else value
        level = Level(label, value, place, identity, [text(value)] * ("{" in text(value)))
        located = leaves(value, lambda leaf: self._locate(leaf, level))
        for function in takers:
            try:
                level.received[function.name] = function.convert(name, located)
            except ValueError as error:
                raise self.document.error(place, f"{function.name} cannot take {text(value)}. {error}.") from None
            if name in function.defaults and digest(*simple(function.defaults[name])) == identity:
                level.default_of.add(function.name)
        return level

    def _locate(self, leaf: Any, level: Level) -> Any:
        """Text that names a data file becomes its full path, so that the study can open it from anywhere."""
        if not isinstance(leaf, str) or not Path(leaf).suffix:
            return leaf
        for folder in (self.document.folder, Path.cwd()):
            if os.path.isfile(path := os.path.abspath(folder / leaf)):
                if path not in self.files:
                    with open(path, "rb") as file:
                        self.files[path] = hashlib.file_digest(file, "sha256").hexdigest()
                level.contents.append(self.files[path])
                return path
        return leaf


def _is_one_list(name: str, given: list[Any], takers: list[Function]) -> bool:
    return not any(isinstance(item, list) for item in given) and any(f.takes_list(name) for f in takers)


def simple(default: Any) -> list[Any]:
    """A default in a list, if a config could have typed it; else an empty list."""
    try:
        digest(value := plain(default))
    except TypeError:
        return []
    return [value]
