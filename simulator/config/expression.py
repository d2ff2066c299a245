"""The small language of `derived`, `where`, `truth` and `exclude`. It is parsed, and never given to `eval`.

A value is a number, text or a list, or an array of numbers or of text with one entry for each replicate. True and false
are 1 and 0, and NaN is a missing value, so a missing input gives a missing result, unless the others settle it.
"""

import ast
import functools
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from simulator.errors import unknown
from simulator.values import plain

MAX_LENGTH, MAX_DEPTH = 2000, 40

_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_CONSTANTS = {"true": 1.0, "false": 0.0, "True": 1.0, "False": 0.0, "pi": math.pi, "inf": math.inf}
_SPELLINGS = {"^": "**", "−": "-", "×": "*", "≤": "<=", "≥": ">=", "≠": "!="}
# Each with its fewest and most arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int, int]] = {
    **{name: (getattr(np, name), 1, 1) for name in ("abs", "sqrt", "log", "log10", "exp", "floor", "ceil", "sign")},
    "min": (lambda *values: functools.reduce(np.minimum, values), 2, 100),
    "max": (lambda *values: functools.reduce(np.maximum, values), 2, 100),
    "round": (lambda value, digits=0.0: np.round(value * 10.0**digits) / 10.0**digits, 1, 2),
    "len": (len, 1, 1),
}


def _both(left: Any, right: Any) -> Any:
    return np.where((left == 0) | (right == 0), 0.0, np.minimum(left, right))[()]


def _either(left: Any, right: Any) -> Any:
    return np.where((left == 1) | (right == 1), 1.0, np.maximum(left, right))[()]


# With one argument, these reduce its elements.
_REDUCERS: dict[str, Callable[[list[Any]], Any]] = {
    "any": lambda values: functools.reduce(_either, map(_truth, values)),
    "all": lambda values: functools.reduce(_both, map(_truth, values)),
    "sum": sum,
    "mean": lambda values: sum(values) / len(values),
    "min": lambda values: functools.reduce(np.minimum, values),
    "max": lambda values: functools.reduce(np.maximum, values),
}


class ExpressionError(Exception):
    """An expression is not valid, or cannot take the values that it was given."""


class Variable(NamedTuple):
    """A name in an expression, with the element that `name["trt"]`, `name.trt` or `name[0]` picks."""

    name: str
    element: str | int | None = None


class Named(NamedTuple):
    """A named level. It is its value, but also equals its name."""

    label: str
    value: Any


class Reduction(NamedTuple):
    """A call such as any(p_value <= 0.05)."""

    function: str
    inner: Expression

    def of(self, *values: Any) -> Any:
        """Its value, from that of the inner expression for each element."""
        try:
            return _REDUCERS[self.function]([_number(_as_value(value)) for value in values])
        except TypeError:
            raise ExpressionError(f"{self.function} needs numbers, which '{self.inner.text:.60}' is not.") from None

    def level(self, levels: Mapping[str, Any]) -> Any:
        """Its value for some levels, whose lists and mappings have the elements."""
        names = (variable.name for variable in self.inner.variables if variable.element is None)
        listed = {name: value for name in names if isinstance(value := _unnamed(levels.get(name)), list | dict)}
        first = next(iter(listed.values()), [None])
        elements = list(first) if isinstance(first, dict) else range(len(first))
        each = ({**levels, **{name: picked(value, at) for name, value in listed.items()}} for at in elements)
        return self.of(*(self.inner.level(one, whole=levels) for one in each))


class Expression:
    """A parsed expression. Raises ExpressionError."""

    def __init__(self, text: str, depth: int = 0) -> None:
        self.text = " ".join(text.split())
        self.variables: list[Variable] = []  # outside its reductions
        self.reductions: dict[Variable, Reduction] = {}  # each is a variable too, under its text
        self._quoted: list[str] = []  # names in backticks
        if len(text) > MAX_LENGTH:
            raise ExpressionError(f"an expression may have at most {MAX_LENGTH:,} characters.")
        source = re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`|[\^−×≤≥≠]""", self._respell, self.text)
        try:
            self._source, self._tree = source, ast.parse(source, mode="eval").body
        except SyntaxError, ValueError, RecursionError, MemoryError:
            cure = "Compare with ==, join with `and` and `or`, and put text in quotes."
            raise ExpressionError(f"'{self.text:.80}' is not an expression. {cure}") from None
        self._check(self._tree, depth)
        within = [name for reduction in self.reductions.values() for name in reduction.inner.names]
        self.names: list[str] = list(dict.fromkeys([*(variable.name for variable in self.variables), *within]))

    def _respell(self, match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            self._quoted.append(match[0][1:-1])
            return f"_quoted_{len(self._quoted) - 1}"
        return _SPELLINGS.get(match[0], match[0])

    def _variable(self, node: ast.AST) -> Variable | None:
        if isinstance(node, ast.Name):
            number = node.id.removeprefix("_quoted_")
            return Variable(self._quoted[int(number)] if number.isdigit() and self._quoted else node.id)
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.value, ast.Name):
            element = node.attr if isinstance(node, ast.Attribute) else getattr(node.slice, "value", None)
            if type(element) in (str, int) and (whole := self._variable(node.value)):
                return Variable(whole.name, element)
        return None

    def _check(self, node: Any, depth: int) -> None:
        """Refuse all but the language's own forms, and note the variables."""
        if depth > MAX_DEPTH:
            raise ExpressionError(f"an expression may be nested at most {MAX_DEPTH} deep.")
        if variable := self._variable(node):
            if variable.name not in _CONSTANTS:
                self.variables.append(variable)
            return
        inner = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        if _is_reduction(node):
            self.reductions[Variable(ast.unparse(node))] = Reduction(node.func.id, self._part(node.args[0], depth + 1))
            return
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            if node.func.id not in _FUNCTIONS | _REDUCERS:
                raise ExpressionError(unknown("function", node.func.id, _FUNCTIONS | _REDUCERS))
            _, fewest, most = _FUNCTIONS.get(node.func.id, (None, 1, 1))
            if not fewest <= len(inner := node.args) <= most:
                raise ExpressionError(f"{node.func.id} cannot take {len(inner)} arguments. It works on one replicate.")
        elif not _is_allowed(node):
            cure = "Use names, numbers, quoted text, arithmetic, comparisons, `and`, `or`, `not`, `in` and functions."
            raise ExpressionError(f"an expression cannot hold '{ast.unparse(node):.60}'. {cure}")
        for child in inner:
            self._check(child, depth + 1)

    @property
    def is_condition(self) -> bool:
        """Whether its value is true or false by its form."""
        if _is_reduction(self._tree):
            return self._tree.func.id in ("any", "all")  # type: ignore[attr-defined]
        return isinstance(self._tree, ast.Compare | ast.BoolOp) or isinstance(getattr(self._tree, "op", None), ast.Not)

    @property
    def is_name(self) -> bool:
        """Whether it is just a variable."""
        return bool(self.variables) and self._variable(self._tree) is not None

    def takes_whole(self, variable: Variable) -> bool:
        """Whether it uses a variable as a list, after `in` or in `len`."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Compare):
                lists = [
                    right
                    for op, right in zip(node.ops, node.comparators, strict=True)
                    if isinstance(op, ast.In | ast.NotIn)
                ]
            else:
                lists = node.args if isinstance(node, ast.Call) and ast.unparse(node.func) == "len" else []
            if variable in map(self._variable, lists):
                return True
        return False

    def conjuncts(self) -> list[Expression]:
        """The conditions that it joins with `and`; or itself."""
        if not isinstance(self._tree, ast.BoolOp) or not isinstance(self._tree.op, ast.And):
            return [self]
        return [self._part(node) for node in self._tree.values]

    def _part(self, node: ast.AST, depth: int = 0) -> Expression:
        source = ast.get_source_segment(self._source, node) or ""
        return Expression(re.sub(r"_quoted_(\d+)", lambda match: f"`{self._quoted[int(match[1])]}`", source), depth)

    def evaluate(self, values: Mapping[Variable, Any]) -> Any:
        """Its value, given that of each variable."""
        try:
            with np.errstate(all="ignore"):
                return _unnamed(self._evaluate(self._tree, values))
        except TypeError, ValueError, OverflowError:
            cure = "Arithmetic needs single numbers: is a value text or a list?"
            raise ExpressionError(f"'{self.text:.80}' cannot be computed. {cure}") from None

    def level(self, levels: Mapping[str, Any], whole: Mapping[str, Any] | None = None) -> Any:
        """Its value for some levels, as a config would hold it; None if it is missing. Reductions get the `whole`."""
        values = {variable: picked(levels.get(variable.name), variable.element) for variable in self.variables}
        values |= {variable: reduction.level(whole or levels) for variable, reduction in self.reductions.items()}
        value = self.evaluate(values)
        return bool(value) if self.is_condition and value == value else _as_level(value)

    def _evaluate(self, node: Any, values: Mapping[Variable, Any]) -> Any:
        if variable := self._variable(node):
            return _CONSTANTS[variable.name] if variable.name in _CONSTANTS else _as_value(values[variable])
        if _is_reduction(node):
            return _as_value(values[Variable(ast.unparse(node))])
        if isinstance(node, ast.Constant):
            return _as_value(node.value)
        children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        given = [self._evaluate(child, values) for child in children if isinstance(child, ast.expr)]
        if isinstance(node, ast.List | ast.Tuple):
            return list(map(_unnamed, given))
        if isinstance(node, ast.Compare):
            results = [_compare(op, *pair) for op, *pair in zip(node.ops, given, given[1:], strict=False)]
            return functools.reduce(_both, results)
        if isinstance(node, ast.IfExp):
            return _choose(*map(_unnamed, given))
        if isinstance(node, ast.Call) and node.func.id == "len":  # type: ignore[attr-defined]
            return float(len(_listed(given[0])))
        numbers = list(map(_number, given))
        if isinstance(node, ast.Call):
            return _FUNCTIONS[node.func.id][0](*numbers)  # type: ignore[attr-defined]
        if isinstance(node, ast.BoolOp):
            return functools.reduce(_both if isinstance(node.op, ast.And) else _either, map(_truth, numbers))
        if isinstance(node, ast.UnaryOp):
            return 1 - _truth(numbers[0]) if isinstance(node.op, ast.Not) else _SIGNS[type(node.op)] * numbers[0]
        result = _ARITHMETIC[type(node.op)](*numbers)
        return _unless_missing(result, *numbers) if isinstance(node.op, ast.Pow) else result  # NaN ** 0 is 1


_SIGNS: dict[type, float] = {ast.UAdd: 1.0, ast.USub: -1.0}


def _is_reduction(node: Any) -> bool:
    is_call = isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords
    return is_call and getattr(node.func, "id", None) in _REDUCERS


def _is_allowed(node: Any) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) in (bool, int, float, str)
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return type(node.op) in (*_ARITHMETIC, *_SIGNS, ast.Not)
    if isinstance(node, ast.Compare):
        return not any(isinstance(op, ast.Is | ast.IsNot) for op in node.ops)
    return isinstance(node, ast.BoolOp | ast.IfExp | ast.List | ast.Tuple)


def picked(value: Any, element: str | int | None) -> Any:
    """One element of a level that is a list or a mapping; None if it has no such element."""
    if element is None:
        return value
    value = _unnamed(value)
    if isinstance(value, dict):
        return value.get(str(element))
    return value[element] if isinstance(value, list) and isinstance(element, int) and element < len(value) else None


def _as_value(value: Any) -> Any:
    if value is None:
        return np.float64("nan")
    if isinstance(value, np.ndarray) and value.dtype == bool:
        return value.astype(float)
    return np.float64(value) if isinstance(value, int | float) else value


def _as_level(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_level, value))
    if isinstance(value := plain(value), float):
        return None if math.isnan(value) else plain(float(f"{value:.15g}"))  # 3 * 0.1 is 0.3
    return value


def _unnamed(value: Any) -> Any:
    return _as_value(value.value) if isinstance(value, Named) else value


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or getattr(value, "dtype", None) == np.dtype(object)


def _number(value: Any) -> Any:
    if _is_text(value := _unnamed(value)) or isinstance(value, list | dict):
        raise TypeError
    return value


def _listed(value: Any) -> Any:
    if not isinstance(value := _unnamed(value), list | dict):
        raise TypeError
    return value


def _truth(number: Any) -> Any:
    return np.abs(np.sign(number))


def _unless_missing(result: Any, *inputs: Any) -> Any:
    result = np.asarray(result, float)
    for value in inputs:
        if np.any(is_missing := value != value):
            result = np.where(is_missing, np.nan, result)
    return result[()]


def _compare(op: ast.cmpop, left: Any, right: Any) -> Any:
    if type(op) in _ORDERS:
        left, right = _number(left), _number(right)
        return _unless_missing(_ORDERS[type(op)](left, right), left, right)
    candidates = _listed(right) if isinstance(op, ast.In | ast.NotIn) else [right]
    is_among = functools.reduce(
        np.maximum, (_equals(left, _as_value(candidate)) for candidate in candidates), np.float64(0)
    )
    return is_among if isinstance(op, ast.In | ast.Eq) else 1 - is_among


def _equals(left: Any, right: Any) -> Any:
    if any(isinstance(a, Named) and isinstance(b, str) and a.label == b for a, b in ((left, right), (right, left))):
        return np.float64(1)
    left, right = _unnamed(left), _unnamed(right)
    if isinstance(left, list) != isinstance(right, list):
        raise TypeError
    return _unless_missing(left == right, left, right)


def _choose(test: Any, then: Any, otherwise: Any) -> Any:
    if np.ndim(test := _number(test)) == 0:
        return test if test != test else then if test else otherwise
    if _is_text(then) != _is_text(otherwise):
        raise TypeError
    chosen = np.where(test != 0, then, otherwise).astype(object if _is_text(then) else float)
    chosen[test != test] = np.nan
    return chosen
