"""A function's fingerprint: a hash of the statements that it can reach.

It says which methods an edit concerns. It is made from the text alone, so it is the same in every process. What the
text cannot show is recorded while the study runs (`recorder.py`), and checked before reuse (`runner/check.py`).
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from simulator.study.code import MAIN, Code
from simulator.study.dependencies import Line
from simulator.study.loading import NUMPY_ERRORS, Loaded
from simulator.study.statements import Import, Statement, statements
from simulator.values import digest, grouped

# Code that uses one of these can reach anything.
_REFLECTING_NAMES = {"globals", "eval", "exec", "__import__", "__builtins__"}
_REFLECTING_MODULES = {"importlib", "inspect", "runpy", "pkgutil", "pydoc", "pickle", "dill", "__main__", MAIN}
_REFLECTING_ATTRIBUTES = {"modules", "__globals__", "f_globals", "_getframe", "__subclasses__"}
# Code that uses one of these has a library evaluate text, in which any word may be a name.
_EVALUATORS = {"formula", "from_formula", "patsy", "formulaic", "numexpr", "sympy", "query", "eval"}

_WORD = re.compile(r"[^\W\d]\w*")
CALLED_WORD = re.compile(r"(?<=@)\w+|\b\w+(?=\s*\()")


@dataclass
class Fingerprint:
    digest: str
    definitions: dict[str, str] = field(default_factory=dict)  # a hash for each name, to say which has changed
    libraries: set[str] = field(default_factory=set)
    strings: set[tuple[str, Line]] = field(default_factory=set)  # they may name files or variables
    lines: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # by file: the code that works for it
    evaluates_text: bool = False


class Fingerprinter:
    """The graph of a study's statements. `listed` names the functions that the engine calls."""

    def __init__(self, code: Code, listed: Iterable[str], loaded: Loaded) -> None:
        self.code, self.listed, self.draws_on_import = code, set(listed), loaded.has_drawn
        errors = loaded.settings.numpy_errors  # they may be set by a statement that nothing uses
        self._settings = {} if errors == NUMPY_ERRORS else {"np.seterr": digest(errors)}
        self.on_import = [name for name in code.sources if name in sys.modules]
        self.modules: dict[str, list[Statement]] = {}
        self.definers: dict[tuple[str, str], list[Statement]] = defaultdict(list)
        self._may_import_by_name = False
        self._read_modules()
        self.all = [statement for name in sorted(self.modules) for statement in self.modules[name]]
        self.edges = {statement: list(self._edges(statement)) for statement in self.all}
        self.users: dict[Statement, list[Statement]] = defaultdict(list)
        self.runners: dict[Statement, list[Statement]] = defaultdict(list)
        for statement in self.all:
            for other in self.edges[statement]:
                self.users[other].append(statement)
            for other in self._named(statement.module, statement.runs):
                self.runners[other].append(statement)

    def of_function(self, name: str) -> Fingerprint:
        """The fingerprint of a function of the study."""
        effects = [statement for module in self.on_import for statement in self._effects(module)]
        return self._fingerprint([*self._named(MAIN, [name]), *effects])

    def of_text(self, text: str, evaluates_text: bool) -> str:
        """A hash of what a level such as "y ~ basis(x)" names in the study, or "" if it names nothing."""
        named = list(self._in_text(text, evaluates_text))
        return self._fingerprint(named).digest if named else ""

    def of_everything(self) -> str:
        """A hash of all the code."""
        return digest([statement.text for statement in self.all], *self._docstrings(self.all))

    def _docstrings(self, reached: Iterable[Statement]) -> list[str]:
        """The whole text of the files, if some statements may read the docstrings that are otherwise left out."""
        if not any((found.uses | found.attributes) & {"__doc__", "getdoc", "getsource"} for found in reached):
            return []
        return [repr(self.code.sources[name].content) for name in sorted(self.modules)]

    def _read_modules(self) -> None:
        """Read the snapshot, and add to it each module of the user's that the code may import later."""
        while unread := [name for name in self.code.sources if name not in self.modules]:
            for name in unread:
                path, content = self.code.sources[name]
                package = name if Path(path).stem == "__init__" else name.rpartition(".")[0]
                self.modules[name] = statements(name, package, content)
                for statement in self.modules[name]:
                    self._read(statement)
            if self._may_import_by_name:
                for text in {text for body in self.modules.values() for found in body for text in found.strings}:
                    if text.isidentifier() and Path(self.code.folder, f"{text}.py").is_file():
                        self.code.add(text)

    def _read(self, statement: Statement) -> None:
        for name in statement.defines:
            self.definers[statement.module, name].append(statement)
        for module, member in statement.imports:
            if member == "*":
                self.definers[statement.module, "*"].append(statement)
            if not module.startswith(".") and self.code.add(module) and member:
                self.code.add(f"{module}.{member}")
        if self._reflects(statement):
            self._may_import_by_name = True

    def _reflects(self, statement: Statement) -> bool:
        modules = {module.partition(".")[0] for module, _ in statement.imports}
        members = {member for _, member in statement.imports}
        return bool(
            statement.uses & _REFLECTING_NAMES
            or modules & {*_REFLECTING_MODULES, Path(self.code.sources[MAIN].path).stem} - self.code.sources.keys()
            or MAIN in modules
            or (statement.attributes | members) & _REFLECTING_ATTRIBUTES
            or statement.runs & {"vars", "locals"}
        )

    def _named(self, module: str, names: Iterable[str], seen: frozenset[str] = frozenset()) -> Iterator[Statement]:
        """The statements that may give these names their values in a module."""
        names = list(names)
        for name in names:
            yield from self.definers.get((module, name), ())
        for star in self.definers.get((module, "*"), ()) if names else ():
            yield star
            for source, _ in star.imports:
                if source not in seen:
                    yield from self._named(source, names, seen | {source})

    def _edges(self, statement: Statement) -> Iterator[Statement]:
        yield from self._named(statement.module, statement.uses)
        for text in statement.strings:
            yield from self._in_text(text, evaluates_text=False)
        for imported in statement.imports:
            yield from self._imported(imported)

    def _imported(self, imported: Import) -> Iterator[Statement]:
        module, member = imported
        whole = module.partition(".")[0] if member is None else f"{module}.{member}"
        for name, body in self.modules.items():
            if f"{name}.".startswith(f"{whole}."):
                yield from body
            elif f"{module}.".startswith(f"{name}."):
                yield from (statement for statement in body if not statement.is_definition)
        if member:
            yield from self._named(module, [member, "__getattr__"])

    def _in_text(self, text: str, evaluates_text: bool) -> Iterator[Statement]:
        words = set(CALLED_WORD.findall(text))
        if evaluates_text:
            words |= set(_WORD.findall(text)) - self.listed
        for module in self.modules:
            for word in words:
                yield from self.definers.get((module, word), ())

    def _effects(self, module: str) -> list[Statement]:
        """The statements that count for every function."""
        return [found for found in self.modules[module] if not found.is_definition or self._is_registered(found)]

    def _is_registered(self, statement: Statement) -> bool:
        """Whether nothing uses a definition but a library's decorator, which may keep it."""
        if self.users[statement] or statement.defines & self.listed:
            return False
        is_own_decorator = any(not other.imports for other in self._named(statement.module, statement.runs))
        return statement.is_handed_over and not is_own_decorator

    def _earlier_calls(self, reached: set[Statement]) -> list[Statement]:
        """The constants that are computed before some that are reached. Each may move a generator for the next."""
        last = {found.module: found.lines for found in self.all if found in reached and found.assigns_a_call}
        return [
            found
            for found in self.all
            if found.assigns_a_call and any(module != found.module or found.lines < last[module] for module in last)
        ]

    def _fingerprint(self, roots: list[Statement]) -> Fingerprint:
        reached, sharing_state = self._reach(roots, evaluates_text=False)
        if self.draws_on_import:
            roots = roots + self._earlier_calls(reached)
            reached, sharing_state = self._reach(roots, evaluates_text=False)
        if evaluates_text := any(map(_evaluates_text, reached)):
            reached, sharing_state = self._reach(roots, evaluates_text=True)
        if any(map(self._reflects, reached)):
            reached = set(self.all)
        ordered = [statement for statement in self.all if statement in reached]
        movable = {statement for statement in ordered if self._is_movable(statement)}
        texts = [(statement.module, statement.text) for statement in ordered if statement not in movable]
        texts += sorted((statement.module, statement.text) for statement in movable)
        paths = {name: self.code.sources[name].path for name in self.modules}
        lines: dict[str, list[tuple[int, int]]] = {path: [] for path in paths.values()}
        for statement in reached | sharing_state:
            lines[paths[statement.module]].append(statement.lines)
        imported = {module.partition(".")[0] for statement in reached for module, _ in statement.imports}
        by_name = grouped(ordered, _label)
        definitions = {name: digest([found.text for found in alike]) for name, alike in by_name.items()}
        return Fingerprint(
            digest=digest(texts, *self._docstrings(reached), *self._settings.values()),
            definitions=definitions | self._settings,
            libraries=imported - self.modules.keys() - {""},
            strings={(text, (paths[found.module], found.lines[0])) for found in reached for text in found.strings},
            lines=lines,
            evaluates_text=evaluates_text,
        )

    def _reach(self, roots: list[Statement], evaluates_text: bool) -> tuple[set[Statement], set[Statement]]:
        """The statements that the roots depend on, and those that can get at a changeable value among them.

        If one of the latter is run on import, as a decorator that fills a registry is, the roots depend on it too.
        """
        reached: set[Statement] = set()
        sharing_state: set[Statement] = set()
        forward = list(roots)
        backward: list[Statement] = []
        while forward or backward:
            if forward and (statement := forward.pop()) not in reached:
                reached.add(statement)
                forward += self.edges[statement]
                for text in statement.strings if evaluates_text else ():
                    forward += self._in_text(text, evaluates_text)
                if statement.holds_state:
                    backward.append(statement)
            if backward and (statement := backward.pop()) not in sharing_state:
                sharing_state.add(statement)
                backward += self.users[statement]
                forward += self.runners[statement]
        return reached, sharing_state

    def _is_movable(self, statement: Statement) -> bool:
        """Whether a statement means the same wherever it stands in its file."""
        is_unique = all(len(self.definers[statement.module, name]) == 1 for name in statement.defines)
        return statement.is_definition and bool(statement.defines) and not statement.reads_on_import and is_unique


def _label(statement: Statement) -> str:
    """A statement as a message names it."""
    if statement.is_definition and statement.defines:
        name = min(statement.defines)
    else:
        name = f"`{statement.text.splitlines()[0]:.40}`"
    return name if statement.module.startswith(MAIN) else f"{name} in {statement.module}"


def _evaluates_text(statement: Statement) -> bool:
    imported = {word for module, member in statement.imports for word in (*module.split("."), member)}
    return bool((statement.attributes | imported) & _EVALUATORS) or any("~" in text for text in statement.strings)
