"""Studies that are given as functions, from a notebook or a script: their fingerprints and their pickle.

They have no file, so their fingerprint is made from their compiled code and the values that it can reach.
"""

import copyreg
import dis
import functools
import io
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from xxhash import xxh3_128

from simulator.study.code import Code
from simulator.study.fingerprint import CALLED_WORD, Fingerprint
from simulator.study.generators import GLOBAL
from simulator.study.libraries import is_users, is_users_module
from simulator.study.objects import GENERATORS, resolve_lazy_import
from simulator.values import digest

_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_NOT_BEHAVIOUR = re.compile(
    r"__(doc|dict|weakref|firstlineno|slotnames|signature|annotate\w*|annotations_cache|pydantic_(?!fields__)\w+)__"
    r"|_abc_impl"
)
_CACHED_FUNCTION = type(functools.cache(int))


class LiveFingerprinter:
    """Fingerprints functions that are alive in this process, and notes the user's modules that they use."""

    def __init__(self, names: dict[str, Any], code: Code) -> None:
        self.names, self.code = names, code
        self.modules: set[str] = set()
        self._digests: list[str] = []
        self._named_in_text: list[tuple[FunctionType, str]] = []  # globals that a formula or a query may use

    def of_function(self, name: str) -> Fingerprint:
        """The fingerprint of a function of the study."""
        found = Fingerprint("")
        found.digest = self._hash([self.names[name], np.geterr()], found)
        self._digests.append(found.digest)
        return found

    def of_text(self, text: str, evaluates_text: bool) -> str:
        """A level cannot name code here, because workers get only what the functions themselves use."""
        return ""

    def of_everything(self) -> str:
        """A hash of all the functions that were fingerprinted."""
        return digest(sorted(self._digests))

    def pickled(self, names: list[str]) -> bytes:
        """The pickle of these functions, once they have been fingerprinted."""
        named = [(function, word, function.__globals__[word]) for function, word in self._named_in_text]
        return _pickle_by_value(_Study({name: self.names[name] for name in names}, named), self.modules)

    def _hash(self, root: Any, found: Fingerprint) -> str:
        """Visit each value once, without recursion, so that cycles and long chains cost only their size."""
        hashed, waiting = xxh3_128(), [root]
        seen: dict[int, tuple[int, Any]] = {}
        while waiting:
            value = waiting.pop()
            if type(value) in _ATOMS:
                hashed.update(ascii(value).encode() + b",")
                if isinstance(value, str) and len(value) < 1000:
                    found.strings.add((value, None))
            elif id(value) in seen:
                hashed.update(b"#%d," % seen[id(value)][0])
            else:
                seen[id(value)] = (len(seen), value)
                members = self._members(value, found)
                hashed.update(f"{type(value).__name__}[{len(members)}]".encode())
                waiting += members
        return hashed.hexdigest()[:24]

    def _members(self, value: Any, found: Fingerprint) -> list[Any]:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return [str(value.dtype), *value.shape, xxh3_128(value.tobytes()).intdigest()]
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (dict, MappingProxyType):
            return [*value.keys(), *value.values()]
        if type(value) in (set, frozenset):
            return sorted(value, key=lambda item: ascii(item) if type(item) in _ATOMS else type(item).__name__)
        if isinstance(value, CodeType):
            return [value.co_code, *value.co_names, *value.co_varnames, *value.co_consts, value.co_exceptiontable]
        if isinstance(value, FunctionType | type | ModuleType):
            return self._definition(value, found)
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, GENERATORS):  # it is seeded for each call
            return [type(value)]
        return [type(value), *_state(value)]

    def _definition(self, value: FunctionType | type | ModuleType, found: Fingerprint) -> list[Any]:
        home = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        name = getattr(value, "__qualname__", home)
        if not (is_users_module(value) if isinstance(value, ModuleType) else is_users(value)):
            found.libraries.add(home.partition(".")[0])
            self.code.note_library(home)
            return [home, name, *(_closure(value) if "<locals>" in name else [])]
        self.modules.add(home)
        if isinstance(value, ModuleType):
            return [
                {key: resolve_lazy_import(vars(value), key) for key in sorted(vars(value)) if not key.startswith("__")}
            ]
        if isinstance(value, type):
            body = {key: item for key, item in vars(value).items() if not _NOT_BEHAVIOUR.fullmatch(key)}
            return [name, *value.__bases__, body]
        members = [name, value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), *_closure(value)]
        with suppress(NameError):
            members.append(value.__annotations__)
        for instruction in _instructions(value.__code__):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                members.append(resolve_lazy_import(value.__globals__, instruction.argval))
            elif isinstance(instruction.argval, str) and instruction.opname == "LOAD_CONST":
                for word in CALLED_WORD.findall(instruction.argval):
                    if word in value.__globals__:
                        members.append(resolve_lazy_import(value.__globals__, word))
                        self._named_in_text.append((value, word))
            elif instruction.opname == "IMPORT_NAME" and instruction.argval:
                members += self._imported(instruction.argval.partition(".")[0], found)
        return members

    def _imported(self, module: str, found: Fingerprint) -> list[Any]:
        """Workers read a module that a function imports from its file, and record that."""
        if not self.code.add(module):
            found.libraries.add(module)
            return []
        return [self.code.sources[module].content]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _closure(function: Any) -> list[Any]:
    values = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # an empty cell
            values.append(cell.cell_contents)
    return values


def _state(value: Any) -> list[Any]:
    """What a library's wrapper wraps, or else what pickle would store."""
    if not is_users(type(value)) and not isinstance(value, functools.partial) and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    try:
        reduce: Any = copyreg.dispatch_table.get(type(value))
        state = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:  # pickling the study will report it
        return []
    if isinstance(state, str):
        return [state]
    return [list(item) if isinstance(item, Iterator) else item for item in state]


class _Study:
    """Unpickles as its functions, with the globals that their text names and with NumPy's error settings."""

    def __init__(self, functions: dict[str, Any], named: list[tuple[FunctionType, str, Any]]) -> None:
        self.arguments = (functions, named, np.geterr())

    def __reduce__(self) -> Any:
        return _restore, self.arguments


def _restore(functions: dict[str, Any], named: list[tuple[FunctionType, str, Any]], errors: Any) -> dict[str, Any]:
    for function, word, value in named:
        function.__globals__[word] = value
    np.seterr(**errors)
    return functions


class _Pickler(cloudpickle.Pickler):
    """Also pickles the two caches of functools, and leaves each process its own global generators."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, functools.cached_property):
            return functools.cached_property, (obj.func,), {"attrname": obj.attrname}
        if type(obj) is _CACHED_FUNCTION and is_users(obj):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        for name, generator in GLOBAL.items():
            if obj is generator:
                return _global_generator, (name,)
        return super().reducer_override(obj)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _global_generator(name: str) -> Any:
    return GLOBAL[name]


def _pickle_by_value(value: Any, modules: set[str]) -> bytes:
    """Pickle functions together with the user's modules that they use."""
    new = modules - cloudpickle.list_registry_pickle_by_value()
    added = [sys.modules[name] for name in new if name in sys.modules]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
