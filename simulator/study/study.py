"""Load a study into this process: from a file, or from functions that a dict config holds."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simulator.config.document import Document
from simulator.config.locate import find_study
from simulator.config.model import Config, checked
from simulator.errors import InputError, is_near, listing, user_traceback
from simulator.study.code import MAIN, Code
from simulator.study.function import Function, first_paragraph
from simulator.study.generators import restored
from simulator.study.loading import Loaded, Settings, load
from simulator.study.recorder import Recorder

HOOKS = ("prepare", "generate", "score", "validate", "exact_values")


@dataclass
class Study:
    name: str
    about: str
    code: Code
    loaded: Loaded
    recorder: Recorder  # of what the study uses in this process: for exact values, measures and drawings
    _functions: dict[tuple[str, int], Function] = field(default_factory=dict)

    @property
    def names(self) -> dict[str, Any]:
        """What the study defines."""
        return self.loaded.names

    @property
    def is_file(self) -> bool:
        """Whether the study was read from a file, and not given as functions."""
        return MAIN in self.code.sources

    def has(self, name: str) -> bool:
        """Whether the study has a function of this name."""
        return callable(self.names.get(name))

    def function(self, name: str, leading: int = 0) -> Function:
        """A function of the study, whose first `leading` arguments the engine supplies."""
        if (name, leading) not in self._functions:
            self._functions[name, leading] = Function(name, self.names[name], leading)
        return self._functions[name, leading]

    def hook(self, name: str) -> Function | None:
        """One of the HOOKS, if the study defines it."""
        return self.function(name, 2 if name == "score" else 0) if self.has(name) else None

    def public(self) -> list[str]:
        """The names that a config might mean as a method, measure or drawing."""
        return [
            name
            for name, value in self.names.items()
            if callable(value) and not isinstance(value, type) and not name.startswith("_") and name not in HOOKS
            if not self.is_file or (self._is_own(value) and _has_signature(self, name))
        ]

    def offered(self) -> list[str]:
        """The public names to show to a user, without those that come from a module such as `_helpers`."""
        homes = {name: getattr(self.names[name], "__module__", None) or MAIN for name in self.public()}
        return [name for name, home in homes.items() if home.startswith((MAIN, "__main__")) or not home.startswith("_")]

    def methods_for(self, typed: str) -> list[str]:
        """The names to list when a method is unknown. Where some take `data` first, the others are likely measures."""
        names = [name for name in self.offered() if name not in self.drawings()]
        takers = [name for name in names if list(self.function(name).parameters)[:1] == ["data"]]
        return [name for name in names if name in takers or not takers or is_near(typed, [name])]

    def _is_own(self, function: Any) -> bool:
        return isinstance(function, partial) or getattr(function, "__module__", "") in self.code.sources

    def drawings(self) -> list[str]:
        """The functions whose first argument is `ax`."""
        return [name for name in self.public() if list(self.function(name).parameters)[:1] == ["ax"]]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Call the study's functions in here: its settings apply, and what it uses is recorded."""
        generators = [] if self.is_file else self.loaded.generators.values()  # a notebook goes on using its own
        with self.loaded.settings.applied(), self.recorder.recording(), restored(generators):
            yield


def _has_signature(study: Study, name: str) -> bool:
    try:
        study.function(name)
    except TypeError, ValueError:  # a type alias, for one, is callable
        return False
    return True


def load_files(*paths: Path, seed: int = 0) -> Study:
    """Run a study's files. Call this within `study_imports`."""
    code = Code.of_files(list(paths))
    recorder = Recorder(code)
    try:
        with recorder.recording():
            loaded = load(code, seed)
    except (Exception, SystemExit) as error:
        raise InputError(f"{listing(paths)}: the study cannot be loaded.\n{user_traceback(error)}") from None
    about = first_paragraph(sys.modules[next(iter(code.sources))].__doc__)
    return Study(" + ".join(path.name for path in paths), about, code, loaded, recorder)


def from_functions(functions: dict[str, Any]) -> Study:
    """A study of functions that are alive in this process."""
    code = Code(str(Path.cwd()))
    code.install()
    settings = Settings(np.geterr(), list(warnings.filters), {}, None)
    return Study("functions", "", code, Loaded(functions, settings), Recorder(code))


def load_study(document: Document) -> tuple[Config, Study]:
    """Check a config and load its study. Functions in a dict config are replaced there by their names."""
    given, functions = document.data.get("study"), _name_entries(document)
    if all(isinstance(item, str | int | float | None) for item in (given if isinstance(given, list) else [given])):
        config = checked(document)
        if functions:
            raise document.error(("study",), "with functions as methods, give the study as functions too.")
        study = load_files(*(find_study(document, name) for name in config.study), seed=config.seed)
    else:
        study = from_functions(_named_functions(given) | functions)
        document.data["study"] = study.name
        config = checked(document)
    if not study.has("generate"):
        cure = "Define a function of that name, which returns one data set."
        raise document.error(("study",), f"{study.name} has no `generate`. {cure}")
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
