"""Hash everything that a function can reach: its code, its helpers and the values of its constants.

Comments, formatting and docstrings do not count. Libraries count by version.
"""

import ast
import dis
import functools
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from simulator.study.code import Code, is_local

_REFLECTION = {"globals", "eval", "exec", "import_module", "__import__", "modules"}
_NOT_BEHAVIOUR = {"__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def version_of(library: str) -> str:
    if library == "python":
        return f"{sys.version_info.major}.{sys.version_info.minor}"
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    with suppress(ImportError, AttributeError):
        return str(importlib.import_module(library).__version__)
    return ",".join(metadata.version(name) for name in metadata.packages_distributions().get(library, [])) or "none"


@functools.lru_cache(maxsize=64)
def _syntax(source: bytes) -> tuple[dict[int, str], list[ast.stmt]]:
    """The syntax of the functions that start on each line, and the statements that are run for their effect."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]
    functions: dict[int, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            line = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            functions[line] = functions.get(line, "") + ast.dump(node)
    return functions, [statement for statement in tree.body if _has_effect(statement)]


def _has_effect(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return any(isinstance(target, ast.Attribute | ast.Subscript) for target in statement.targets)
    if isinstance(statement, ast.If):
        return "__name__" not in ast.unparse(statement.test)
    return not isinstance(statement, (*_DEFINITIONS, ast.Import, ast.ImportFrom, ast.AnnAssign))


@functools.lru_cache(maxsize=1024)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*dis.get_instructions(code), *(instruction for own in inner for instruction in _instructions(own))]


class Fingerprint:
    """The hash of one function, with the libraries and the local modules met on the way."""

    def __init__(self, function: Any, code: Code) -> None:
        self.code = code
        self.libraries = {"python", "numpy"}
        self.modules: set[str] = set()
        self._hash = hashlib.blake2b(digest_size=12)
        self._open: list[int] = []
        self._done: dict[int, Any] = {}
        self._visit(function)
        self.digest = self._hash.hexdigest()

    def _add(self, *facts: object) -> None:
        self._hash.update(repr(facts).encode())

    def _visit(self, value: Any) -> None:
        if isinstance(value, str | PurePath):  # a study that is moved stays the same study
            self._add(str(value).replace(self.code.folder, ""))
        elif value is None or isinstance(value, int | float | complex | bytes):
            self._add(value)
        elif id(value) in self._open:
            self._add("again", self._open.index(id(value)))
        elif isinstance(value, FunctionType | type | ModuleType):
            self._named(value)
        else:
            self._open.append(id(value))
            self._data(value)
            self._open.pop()

    def _data(self, value: Any) -> None:
        self._add(type(value).__name__)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._add(value.dtype, value.shape)
            self._hash.update(value.tobytes())
        elif type(value) in (list, tuple):
            self._add(len(value))
            for item in value:
                self._visit(item)
        elif type(value) in (dict, MappingProxyType):
            self._visit(list(value.items()))
        elif isinstance(value, set | frozenset):
            self._add(sorted(Fingerprint(item, self.code).digest for item in value))
        elif isinstance(value, CodeType):
            self._visit([value.co_code, value.co_names, value.co_varnames, value.co_consts, value.co_exceptiontable])
        elif isinstance(value, functools.cached_property):
            self._visit(value.func)
        elif isinstance(value, property):
            self._visit([value.fget, value.fset])
        elif value is not np.random.mtrand._rand:  # SciPy's distributions hold the global generator
            self._visit([type(value), _state(value)])

    def _named(self, value: FunctionType | type | ModuleType) -> None:
        home = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        self._add(getattr(value, "__qualname__", home))
        if id(value) in self._done:
            return
        self._done[id(value)] = value
        if home in sys.modules and home != "__main__" and not is_local(sys.modules[home]):
            self._library(home)
            if isinstance(value, FunctionType) and "<locals>" in value.__qualname__:
                self._visit(_closure(value))
            return
        self._module_effects(home)
        if isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, type):
            self._visit([value.__bases__, {k: v for k, v in vars(value).items() if k not in _NOT_BEHAVIOUR}])
        else:
            self._namespace(vars(value))

    def _library(self, name: str) -> None:
        self._add(name)
        if (top := name.partition(".")[0]) not in sys.stdlib_module_names:
            self.libraries.add(top)

    def _namespace(self, names: dict[str, Any]) -> None:
        self._visit({name: value for name, value in sorted(names.items()) if not name.startswith("__")})

    def _module_effects(self, name: str) -> None:
        """Top-level statements such as `np.seterr(...)` count for every function of their module."""
        if name in self.modules:
            return
        self.modules.add(name)
        if name in self.code.sources:
            names = vars(sys.modules[name])
            for statement in _syntax(self.code.sources[name][1])[1]:
                self._add(ast.dump(statement))
                self._visit([names.get(node.id) for node in ast.walk(statement) if isinstance(node, ast.Name)])

    def _function(self, function: FunctionType) -> None:
        code, names = function.__code__, function.__globals__
        source = next((source for path, source in self.code.sources.values() if path == code.co_filename), b"")
        self._visit(_syntax(source)[0].get(code.co_firstlineno, code))
        self._visit([function.__defaults__, function.__kwdefaults__, _closure(function), vars(function)])
        instructions = _instructions(code)
        for index, instruction in enumerate(instructions):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and instruction.argval in names:
                self._visit(names[instruction.argval])
            elif instruction.opname == "IMPORT_NAME":
                level, members = [i.argval for i in instructions[:index] if i.opname != "EXTENDED_ARG"][-2:]
                self._import(instruction.argval, names, members, level)
        if source and _REFLECTION & {i.argval for i in instructions if isinstance(i.argval, str)}:
            self._namespace(names)  # names are computed, so anything nearby may be used
            for path in sorted(Path(self.code.folder).glob("*.py")):
                self._add(path.read_bytes())
                self.code.sources.setdefault(path.stem, (str(path), path.read_bytes()))

    def _import(self, name: str, names: dict[str, Any], members: Any, level: int) -> None:
        """An import inside a function: follow it if it is local, and leave a library unimported."""
        top = name.partition(".")[0]
        with suppress(ImportError, ValueError):
            if not level and top not in sys.modules:
                importlib.util.find_spec(top)  # adds a local module to the snapshot
            if level or top in self.code.sources or is_local(sys.modules.get(top)):
                return self._visit(__import__(name, names, None, members, level))
        self._library(name)


def _closure(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # an empty cell
            values.append(cell.cell_contents)
    return values


def _state(value: Any) -> Any:
    """What a wrapper wraps, or what pickle would store. Locks and open files have neither."""
    try:
        state = getattr(value, "__wrapped__", None) or value.__reduce_ex__(4)
        return [list(p) if isinstance(p, Iterator) else p for p in state] if isinstance(state, tuple) else state
    except Exception:
        return None
