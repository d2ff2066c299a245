"""Check what methods return and turn it into columns. Past this point both kinds of study look alike."""

import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from simulator.errors import InputError
from simulator.plan.calls import Analysis
from simulator.runner.named import Elements, elements_of_block, elements_of_one, named_outcomes
from simulator.store import arrow
from simulator.store.parts import ORDER, OutcomeType, column_name, merge_types

FAILED = object()
MAX_NAMES = 5000
BATCH_MEANING = (
    "`generate` takes `batch`, so each method gets that many replicates at once, along the first axis, and returns a "
    "value for each. To work on one replicate at a time, leave `batch` out of `generate`."
)

_WIDE = (arrow.VECTOR, pa.string())
_DTYPES = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}
_FLOATS = {float, np.float64}
_SCALARS = {float, int, bool, str, type(None), np.float64, np.int64, np.bool_}
_KINDS = {type(None): "null", bool: "bool", int: "int", float: "float", str: "str", np.ndarray: "vector"}


def _stored_form(value: Any) -> Any:
    """A scalar with NaN as None, and a whole number that is too large for 64 bits as a float."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) is int and abs(value) >= 2**63:
        return float(value) if value.bit_length() < 1024 else math.inf if value > 0 else -math.inf
    return None if type(value) is float and value != value else value


def _is_missing(value: Any) -> bool:
    return _stored_form(value) is None


class Outcomes:
    """The outcomes of consecutive replicates of one cell."""

    def __init__(self, analysis: Analysis, start: int = 0) -> None:
        self.cell, self.reserved, self.start = analysis.cell, analysis.reserved, start
        self.source = f"score (for {self.cell.method})" if analysis.score else self.cell.method
        self.count = 0
        self.nbytes = 0
        self._seen: dict[tuple[str, str, int], int] = {}
        self._columns: dict[str, list[Any]] = {}
        self._outcomes: set[str] = set()
        self._filled: dict[str, int] = {}
        self._elements: dict[str, tuple[str, str]] = {}  # the outcome and the element of each column that holds one
        self._orders: dict[str, dict[tuple[str, ...], int]] = {}  # the first two of each outcome, and where they began

    def add_one(self, result: Any) -> int:
        """Add what a per-replicate method returned, or FAILED. Returns about how many bytes are held."""
        if type(result) in _FLOATS and result == result:
            result = {"estimate": result}
        is_known = type(result) is dict and self._outcomes.issuperset(result)
        for name, value in result.items() if is_known else self._items(result):
            if type(value) in _FLOATS and len(column := self._columns[name]) == self.count:
                column.append(value)
                self.nbytes += 48
            elif type(value) in _SCALARS:
                self._append(name, value)
            elif (type(value) is np.ndarray and value.ndim < 2) or (elements := elements_of_one(value)) is None:
                self._append(name, self._one(name, value))
            else:
                for element, item in self._element_columns(name, elements):
                    if type(item) not in _SCALARS and type(item := self._one(element, item)) is np.ndarray:
                        raise self._refuse(element, "a named element is a single value, not a vector.")
                    self._append(element, item)
        self.count += 1
        return self.nbytes

    def _append(self, name: str, value: Any) -> None:
        column = self._columns[name]
        if len(column) < self.count:
            column += [None] * (self.count - len(column))
        column.append(value)
        self.nbytes += 48 + 3 * len(value) if isinstance(value, str) else 48  # text is copied twice on its way

    def add_block(self, result: Any, batch: int, keep: slice) -> None:
        """Add the kept replicates of what a vectorised method returned, or FAILED."""
        for outcome, whole in self._items(result):
            elements = None if type(whole) is np.ndarray and whole.ndim < 3 else elements_of_block(whole)
            for name, value in [(outcome, whole)] if elements is None else self._element_columns(outcome, elements):
                chunk = self._block(name, value, batch, keep)
                if elements and chunk.type == arrow.VECTOR:
                    raise self._refuse(name, "a named element has a single value for each replicate, not a vector.")
                if gap := self.count - self._filled.get(name, 0):
                    self._columns[name].append(pa.nulls(gap))
                self._columns[name].append(chunk)
                self._filled[name] = self.count + len(chunk)
                self.nbytes += chunk.nbytes if chunk.type in _WIDE else 8 * len(chunk)
        self.count += keep.stop - keep.start

    def _element_columns(self, outcome: str, elements: Elements) -> Iterator[tuple[str, Any]]:
        """Each element's column, with its value."""
        names, values = elements
        columns, orders = [column_name(outcome, name) for name in names], self._orders.setdefault(outcome, {})
        if names not in orders:
            if len(set(names)) < len(names):
                raise self._refuse(outcome, f"two of its elements are named '{max(names, key=names.count)}'.")
            for column, name in zip(columns, names, strict=True):
                if self._elements.get(column) != (outcome, name):
                    self._add_column(column)
                    self._elements[column] = (outcome, name)
            if len(self._elements) > MAX_NAMES:
                raise self._refuse(outcome, f"the limit is {MAX_NAMES:,} named elements. Return a vector.")
            if len(orders) < 2:
                orders[names] = self.count
        return zip(columns, values, strict=True)

    def columns(self) -> dict[str, list[pa.Array]]:
        """Each column's values, with null where a replicate lacks it."""
        columns = {}
        for name, column in self._columns.items():
            if name in self._orders and (name not in self._filled) and all(map(_is_missing, column)):
                continue  # its elements have columns of their own
            chunks = column if name in self._filled else [self._from_values(name, column, 0)]
            gap = self.count - self._filled.get(name, len(column))
            columns[name] = [*chunks, pa.nulls(gap)] if gap else chunks
        return columns

    def types(self) -> list[OutcomeType]:
        """Where each outcome first had each of its types and orders. Call this after `columns`."""
        found = []
        for (column, kind, width), position in self._seen.items():
            outcome, *element = self._elements.get(column, [column])
            found.append(OutcomeType(outcome, kind, width, self.start + position, tuple(element)))
        for outcome, orders in self._orders.items():
            found += [OutcomeType(outcome, ORDER, 0, self.start + first, names) for names, first in orders.items()]
        return found

    def _see(self, name: str, kind: str, width: int, position: int) -> None:
        self._seen.setdefault((name, kind, width), position)

    def _items(self, result: Any) -> Any:
        if result is FAILED:
            return ()
        result = named_outcomes(result)
        for name, _ in result.items():
            if name not in self._outcomes:
                if not isinstance(name, str) or not name or not name.isprintable():
                    raise self._refuse(name, "an outcome's name must be text.")
                self._add_column(name)
                self._outcomes.add(name)
        return result.items()

    def _add_column(self, name: str) -> None:
        if name in self.reserved or name in self._columns:
            raise self._refuse(name, "its table already has a column of that name. Rename the outcome.")
        self._columns[name] = []
        self._see(name, "null", 0, self.count)

    def _refuse(self, name: Any, reason: str) -> InputError:
        return InputError(f"{self.source} returned the outcome {name!r} for {self.cell}, but {reason}")

    def _array(self, name: str, value: Any) -> np.ndarray:
        try:
            array = np.asarray(value.astype(float).filled(np.nan) if hasattr(value, "filled") else value)
        except ValueError:
            raise self._refuse(name, "its rows differ in length. Pad them with NaN.") from None
        except Exception as error:
            raise self._refuse(name, f"it cannot be read as numbers ({error}).") from None
        if array.dtype.kind not in "biufUOT":
            raise self._refuse(name, f"an outcome is a number, a boolean, text or a vector, not {array.dtype}.")
        return array

    def _one(self, name: str, value: Any) -> Any:
        """One replicate's outcome as a Python scalar or a vector of its own."""
        array = self._array(name, value)
        if array.ndim == 0 and type(item := array.item()) in _SCALARS:
            return item
        if array.ndim == 0 and type(item).__name__ in ("NAType", "NaTType"):  # pandas' missing values
            return None
        if array.ndim == 0 and isinstance(item, numbers.Number | np.floating) and not isinstance(item, complex):
            return float(item)  # type: ignore[arg-type]
        if array.ndim != 1 or array.dtype.kind not in _DTYPES:
            found = type(value).__name__ if array.ndim == 0 else repr(value)[:60]
            cure = 'Return what you want of it, such as {"estimate": value}.'
            raise self._refuse(name, f"an outcome is a number, a boolean, text or numbers, not {found}. {cure}")
        self.nbytes += 8 * len(array)
        return array.astype(np.float64)

    def _block(self, name: str, value: Any, batch: int, keep: slice) -> pa.Array:
        array = self._array(name, value)
        if array.shape[:1] != (batch,) or array.ndim > 2:
            cure = f"Is an `axis=-1` missing? For a constant, use np.full.\n{BATCH_MEANING}"
            raise self._refuse(name, f"its shape is {array.shape}, where {batch} replicates need ({batch},). {cure}")
        array = array[keep]
        if array.dtype.kind not in _DTYPES:
            values = [item if type(item) in _SCALARS else self._one(name, item) for item in array.tolist()]
            return self._from_values(name, values, self.count)
        if array.ndim == 1:
            dtype = np.float64 if array.dtype == np.uint64 and array.max() >= 2**63 else _DTYPES[array.dtype.kind]
            chunk = arrow.numbers(array.astype(dtype))  # a copy: the method may reuse its array
            self._see(name, arrow.NAMES[chunk.type], 0, self.count)
            return chunk
        self._see(name, "vector", array.shape[1], self.count)
        return arrow.vectors(array.astype(np.float64, order="C").ravel(), np.full(len(array), array.shape[1]))

    def _from_values(self, name: str, values: list[Any], first: int) -> pa.Array:
        """NaN becomes null, so that it has no say in the type of a boolean, whole-number or text outcome."""
        if set(map(type, values)) <= _FLOATS:
            floats = np.array(values, np.float64)
            if not np.isnan(floats).any():
                self._see(name, "float", 0, first)
                return arrow.numbers(floats)
        values = list(map(_stored_form, values))
        shapes = [(_KINDS[type(v)], len(v) if type(v) is np.ndarray else 0) for v in values]
        for shape in (distinct := dict.fromkeys(shapes)):
            self._see(name, *shape, first + shapes.index(shape))
        kind = merge_types(self.source, [(name, arrow.KINDS[kind]) for kind, _ in distinct])[name]
        if kind == pa.null():
            return pa.nulls(len(values))
        if kind != arrow.VECTOR:
            return arrow.labels(values, kind)
        flat = np.concatenate([v for v in values if v is not None])
        return arrow.vectors(flat, [0 if v is None else len(v) for v in values], [v is not None for v in values])
