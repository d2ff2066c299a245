"""Run a study's code in this process, and keep what that changes apart from the calling program."""

import importlib
import os
import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simulator.study.code import MAIN, Code, import_libraries, modules_restored
from simulator.study.generators import GLOBAL, Generators, held_generators, restored
from simulator.study.objects import is_array, named_objects, resolve_lazy_import

NUMPY_ERRORS: Any = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}  # its defaults


@dataclass
class Settings:
    """What a study changed in its process while it was imported."""

    numpy_errors: Any
    warning_filters: list[Any]
    variables: dict[str, str]
    folder: str | None

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Apply the settings for a while."""
        with warnings.catch_warnings(), np.errstate(**self.numpy_errors), _environment(self.variables, self.folder):
            warnings.filters[:] = self.warning_filters  # type: ignore[index]
            yield


@dataclass
class Loaded:
    """A study's code once it has run."""

    names: dict[str, Any]
    settings: Settings
    has_drawn: bool = False  # from a global generator, on import

    @cached_property
    def objects(self) -> dict[int, tuple[str, Any]]:
        """What its modules hold, each with a name, by id."""
        return {id(value): (name, value) for name, value in named_objects(self.names)}

    @cached_property
    def generators(self) -> dict[str, Any]:
        """The global generators, and those that its modules hold."""
        return GLOBAL | held_generators(self.objects.values())

    @cached_property
    def constants(self) -> dict[int, Any]:
        """The objects in its modules that keep their identity in a copy of the data, by id."""
        objects = [*GLOBAL.values(), *(value for _, value in self.objects.values())]
        return {id(value): value for value in objects if not _is_data(type(value))}


def _is_data(kind: type) -> bool:
    return is_array(kind) or issubclass(kind, list | tuple | dict | set)


def load(code: Code, seed: int) -> Loaded:
    """Run some code afresh, with the global generators seeded. The settings that it makes are undone here."""
    code.install()
    before, start = os.environ.copy(), os.getcwd()
    with warnings.catch_warnings(), np.errstate(**NUMPY_ERRORS), _environment({}, None):
        import_libraries(code.libraries)  # first, so that it does not matter whether they draw
        generators = Generators(GLOBAL, in_use=GLOBAL)
        generators.seed(f"{seed} import")
        seeded = generators.state_in_use()
        names = pickle.loads(code.pickled) if code.pickled else vars(importlib.import_module(MAIN))
        _resolve_lazy_imports(code)
        variables = {name: value for name, value in os.environ.items() if before.get(name) != value}
        settings = Settings(
            np.geterr(), list(warnings.filters), variables, None if os.getcwd() == start else os.getcwd()
        )
    _set_variables({name: before.get(name) for name in variables})
    return Loaded(names, settings, has_drawn=generators.state_in_use() != seeded)


def _resolve_lazy_imports(code: Code) -> None:
    """Make the lazy imports of the study's modules, so that their functions and generators can be found."""
    done: set[str] = set()
    while waiting := [name for name in code.sources if name in sys.modules and name not in done]:
        done.update(waiting)
        for namespace in [vars(sys.modules[name]) for name in waiting]:
            for name in list(namespace):
                resolve_lazy_import(namespace, name)


@contextmanager
def study_imports() -> Iterator[None]:
    """Let studies be loaded here, and leave the calling program's modules and global generators as they were."""
    with (
        tempfile.TemporaryDirectory(prefix="simulator-", ignore_cleanup_errors=True) as cache,
        _environment({"NUMBA_CACHE_DIR": cache}, None),
        modules_restored(),
        restored(GLOBAL.values()),
    ):
        use_numba_cache(cache)
        yield
    _configure_numba()


def use_numba_cache(folder: str) -> None:
    """Give numba an empty cache, since it misses edits to the functions and constants that a function uses."""
    os.environ["NUMBA_CACHE_DIR"] = folder
    _configure_numba()


def _configure_numba() -> None:
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()


@contextmanager
def _environment(variables: Mapping[str, str], folder: str | None) -> Iterator[None]:
    """Set environment variables and the working folder for a while."""
    before, start = {name: os.environ.get(name) for name in variables}, os.getcwd()
    _set_variables(variables)
    if folder:
        os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(start)
        _set_variables(before)


def _set_variables(variables: Mapping[str, str | None]) -> None:
    """Set environment variables, or unset those whose value is None."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
