"""Split a module into its top-level statements, and say what each defines and uses. Nothing is run."""

import ast
import functools
import importlib.util
import symtable
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_MUTABLE = (ast.Call, ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)
_WRAPPERS = {"dataclass", "cache", "lru_cache", "njit", "jit", "vectorize", "guvectorize", "contextmanager", "errstate"}


class Import(NamedTuple):
    module: str
    member: str | None  # None for the whole module


@dataclass(eq=False)
class Statement:
    module: str
    text: str  # without comments, docstrings or formatting
    lines: tuple[int, int]
    defines: set[str] = field(default_factory=set)
    uses: set[str] = field(default_factory=set)  # global names
    runs: set[str] = field(default_factory=set)  # the names that it may call or change on import
    reads_on_import: bool = False  # some name, whose value may depend on where the statement stands
    attributes: set[str] = field(default_factory=set)
    strings: list[str] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    is_definition: bool = False  # it binds names; any other statement is there for its effect
    assigns_a_call: bool = False
    is_handed_over: bool = False  # to a decorator that may keep it, as a library's registry does
    holds_state: bool = False  # what it defines can change afterwards


@functools.lru_cache(maxsize=128)
def statements(module: str, package: str, content: bytes) -> list[Statement]:
    """The statements that run when the module is imported. `package` resolves its relative imports."""
    try:
        return [_describe(node, module, package) for node in _split(ast.parse(content).body)]
    except SyntaxError, ValueError, RecursionError:
        return [Statement(module, repr(content), (1, content.count(b"\n") + 1), uses={"globals"})]


def _split(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """One statement for each imported name, and none for what never runs or does nothing."""
    for node in body:
        if isinstance(node, ast.Import):
            yield from (ast.copy_location(ast.Import([alias]), node) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), node)
        elif isinstance(node, ast.If) and _never_holds(ast.unparse(node.test)):
            yield from _split(node.orelse)
        elif not _is_text(node):
            yield node


def _never_holds(test: str) -> bool:
    return test in ("__name__ == '__main__'", "'__main__' == __name__", "TYPE_CHECKING", "typing.TYPE_CHECKING")


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _describe(node: ast.stmt, module: str, package: str) -> Statement:
    first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", []))])
    statement = Statement(module, "", (first, node.end_lineno or first), is_definition=_is_definition(node))
    for inner in ast.walk(node):
        _note(statement, inner, package)
    statement.text = ast.unparse(node)
    _note_names(statement, symtable.symtable(statement.text, module, "exec"))
    evaluated = [inner for expression in _evaluated_on_import(node) for inner in ast.walk(expression)]
    statement.reads_on_import = any(isinstance(inner, ast.Name) for inner in evaluated)
    is_decorated = isinstance(node, _DEFINITIONS) and bool(node.decorator_list)
    has_call = any(isinstance(inner, ast.Call) for inner in evaluated)
    if has_call or is_decorated or isinstance(node, ast.ClassDef):
        statement.runs = {inner.id for inner in evaluated if isinstance(inner, ast.Name)}
    decorators = [ast.unparse(getattr(inner, "func", inner)) for inner in getattr(node, "decorator_list", [])]
    statement.is_handed_over = any(name.rpartition(".")[2] not in _WRAPPERS for name in decorators)
    statement.assigns_a_call = has_call and not isinstance(node, _DEFINITIONS)
    statement.holds_state |= any(isinstance(inner, _MUTABLE) for inner in evaluated) or _may_cache(node)
    return statement


def _is_definition(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if ast.unparse(targets[0]) == "_":  # as in `_ = load_dotenv()`
            return False
        return not any(isinstance(inner, ast.Attribute | ast.Subscript) for t in targets for inner in ast.walk(t))
    if isinstance(node, ast.ImportFrom):
        return node.module != "__future__"
    return isinstance(node, (*_DEFINITIONS, ast.Import)) or type(node).__name__ == "TypeAlias"


def _note(statement: Statement, node: ast.AST, package: str) -> None:
    """Add what one node shows. A docstring is removed before the walk comes to it."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        statement.strings.append(node.value)
    elif isinstance(node, ast.JoinedStr):
        statement.strings.append(
            "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values)
        )
    elif isinstance(node, ast.Attribute):
        statement.attributes.add(node.attr)
    elif isinstance(node, ast.comprehension):  # `symtable` lets its names hide the same globals
        statement.uses.update(inner.id for inner in ast.walk(node.target) if isinstance(inner, ast.Name))
    elif isinstance(node, ast.Import):
        statement.imports += [Import(alias.name, None) for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        if package:
            module = importlib.util.resolve_name(module, package)
        statement.imports += [Import(module, alias.name) for alias in node.names]
    elif isinstance(node, ast.Global):
        statement.holds_state = True
    elif isinstance(node, _DEFINITIONS):
        node.body = [inner for inner in node.body if not _is_text(inner)] or [ast.Pass()]
    elif isinstance(node, ast.arg | ast.AnnAssign) and node.annotation:
        for inner in ast.walk(node.annotation):
            if isinstance(inner, ast.Constant) and isinstance(inner.value, str):
                statement.uses.update("".join(c if c.isalnum() or c == "_" else " " for c in inner.value).split())


def _note_names(statement: Statement, table: symtable.SymbolTable) -> None:
    is_top, is_function = table.get_name() == "top" and table.get_lineno() == 0, isinstance(table, symtable.Function)
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (not is_function or symbol.is_global()):
            statement.uses.add(symbol.get_name())
        if (symbol.is_assigned() or symbol.is_imported()) and (is_top or symbol.is_declared_global()):
            statement.defines.add(symbol.get_name())
    for child in table.get_children():
        _note_names(statement, child)


def _evaluated_on_import(node: ast.stmt) -> list[ast.AST]:
    if isinstance(node, _FUNCTIONS):
        return [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)]
    if isinstance(node, ast.ClassDef):
        inside = [expression for inner in node.body for expression in _evaluated_on_import(inner)]
        return [*node.decorator_list, *node.bases, *node.keywords, *inside]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return [node.value] if node.value else []
    return [node]


def _may_cache(node: ast.stmt) -> bool:
    """Whether a definition may keep values: by a decorator, or as a class that hears of its subclasses."""
    if isinstance(node, ast.ClassDef):
        return bool(node.keywords) or any(map(_may_cache, node.body))
    return isinstance(node, _FUNCTIONS) and (bool(node.decorator_list) or node.name == "__init_subclass__")
