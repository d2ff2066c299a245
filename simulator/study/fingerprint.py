"""Hash everything that a function can reach: its code, its helpers and the values of its constants.

Comments, formatting and docstrings do not count. Libraries count by version.
"""

import ast
import copyreg
import dis
import functools
import hashlib
import importlib
import importlib.util
import re
import sys
import typing
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from simulator.study.code import Code, is_local, is_users

_REFLECTION = {"globals", "eval", "exec", "__import__", "importlib", "import_module"}
_NOT_BEHAVIOUR = re.compile(
    r"__(doc|dict|weakref|firstlineno|slotnames|signature|pydantic_(?!fields__)\w+)__|_abc_impl"
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def version_of(library: str) -> str:
    if library == "python":
        return f"{sys.version_info.major}.{sys.version_info.minor}"
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    with suppress(ImportError, AttributeError):
        return str(importlib.import_module(library).__version__)
    return ",".join(metadata.version(name) for name in metadata.packages_distributions().get(library, [])) or "none"


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """A node and the statements within it, without the far more numerous expressions."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


_dump = functools.lru_cache(maxsize=1024)(ast.dump)


@functools.lru_cache(maxsize=64)
def _tree(source: bytes) -> ast.Module:
    tree = ast.parse(source)
    for node in _statements(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree


@functools.lru_cache(maxsize=64)
def _syntax(source: bytes) -> tuple[dict[int, ast.FunctionDef], list[ast.stmt]]:
    """The syntax of the functions that start on each line, and the statements that are run for their effect."""
    tree = _tree(source)
    functions = {}
    for node in _statements(tree):
        if isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            functions[line] = node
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
        self._done: dict[int, tuple[int, Any]] = {}
        self.effects = False
        self._visit(function)
        for name in sorted(code.imported):
            self._module_effects(name)
        self._add(code.errors)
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
            self._object(value)

    def _object(self, value: Any) -> None:
        """What a wrapper wraps, or else what pickle would store."""
        state: Any
        try:
            if wrapped := getattr(value, "__wrapped__", None):
                state = [wrapped, vars(value) if is_local(sys.modules.get(type(value).__module__)) else None]
            else:
                state = copyreg.dispatch_table.get(type(value), lambda own: own.__reduce_ex__(4))(value)
                state = state if isinstance(state, str) else [list(p) if isinstance(p, Iterator) else p for p in state]
        except Exception:  # a lock or an open file, say
            state = None
        if state is None or (isinstance(value, np.ufunc) and "vectorized" in value.__name__):
            self._everything()
        self._visit([type(value), state])

    def _everything(self) -> None:
        """When in doubt: all the code that the study loaded."""
        self._add([ast.dump(_tree(self.code.sources[name][1])) for name in sorted(self.code.imported)])

    def _named(self, value: FunctionType | type | ModuleType) -> None:
        home = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        self._add(getattr(value, "__qualname__", home))
        if id(value) in self._done:
            return self._add(self._done[id(value)][0])
        self._done[id(value)] = (len(self._done), value)
        if home in sys.modules and home != "__main__" and not is_local(sys.modules[home]):
            self._library(home)
            if isinstance(value, FunctionType) and "<locals>" in value.__qualname__:
                self._visit(_closure(value))
            return
        self._module_effects(home)
        if isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, type):
            self._visit([value.__bases__, {k: v for k, v in vars(value).items() if not _NOT_BEHAVIOUR.fullmatch(k)}])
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
        if name in self.code.sources and name in sys.modules:
            names = vars(sys.modules[name])
            for statement in _syntax(self.code.sources[name][1])[1]:
                self.effects = True
                self._add(ast.dump(statement))
                self._visit([names.get(node.id) for node in ast.walk(statement) if isinstance(node, ast.Name)])

    def _function(self, function: FunctionType) -> None:
        code, names = function.__code__, function.__globals__
        source = next((source for path, source in self.code.sources.values() if path == code.co_filename), b"")
        syntax = None if code.co_name == "<lambda>" else _syntax(source)[0].get(code.co_firstlineno)
        self._visit(_dump(syntax) if syntax else code)
        self._visit(_annotated_classes(list(function.__annotations__.values()), names))
        self._visit([function.__defaults__, function.__kwdefaults__, _closure(function), vars(function)])
        instructions = _instructions(code)
        for index, instruction in enumerate(instructions):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and instruction.argval in names:
                self._visit(names[instruction.argval])
            elif instruction.opname == "LOAD_CONST" and isinstance(instruction.argval, str):
                self._visit([names.get(name) for name in re.findall(r"@(\w+)", instruction.argval)])  # pandas queries
            elif instruction.opname == "IMPORT_NAME":
                level, members = [i.argval for i in instructions[:index] if i.opname != "EXTENDED_ARG"][-2:]
                self._import(instruction.argval, names, members, level)
        if source and _REFLECTION & {i.argval for i in instructions if i.opname in ("LOAD_GLOBAL", "IMPORT_NAME")}:
            self._namespace(names)  # names are computed, so anything nearby may be used
            for path in sorted(Path(self.code.folder).glob("*.py")):
                with suppress(SyntaxError):
                    self._add(ast.dump(_tree(path.read_bytes())))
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


def _annotated_classes(annotations: Iterable[Any], names: dict[str, Any]) -> list[type]:
    """The user's own classes among some annotations: levels are converted to them, so their code runs."""
    found = []
    for annotation in annotations:
        if isinstance(annotation, str):
            words = [names.get(word) for word in re.findall(r"\w+", annotation)]
            found += _annotated_classes([word for word in words if not isinstance(word, str)], names)
        elif isinstance(annotation, type):
            found += [annotation] * is_users(annotation)
        else:
            found += _annotated_classes(typing.get_args(annotation), names)
    return found
