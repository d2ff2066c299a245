"""NumPy to Arrow and back through buffers. pyarrow's own converters import pandas, which takes half a second."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from simulator.values import Label, is_number, text

VECTOR = pa.list_(pa.field("element", pa.float64()))
KINDS = {
    "null": pa.null(),
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "str": pa.string(),
    "vector": VECTOR,
}
NAMES = {kind: name for name, kind in KINDS.items()}
_NUMBERS = [pa.null(), pa.bool_(), pa.int64(), pa.float64()]
_DTYPES = {pa.bool_(): "bool", pa.int64(): "int64", pa.float64(): "float64"}
_TYPES = {"b": pa.bool_(), "i": pa.int64(), "f": pa.float64()}


def _bits(flags: Any) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.asarray(flags, bool), bitorder="little"))


def numbers(values: np.ndarray, present: Any = None) -> pa.Array:
    """Wrap contiguous bool, int64 or float64 values. NaN becomes null, which every reader takes as missing."""
    if values.dtype.kind == "f" and len(values) and np.isnan(values.min()):
        present = ~np.isnan(values) if present is None else ~np.isnan(values) & present
    data = _bits(values) if values.dtype.kind == "b" else pa.py_buffer(values)
    validity = None if present is None else _bits(present)
    return pa.Array.from_buffers(_TYPES[values.dtype.kind], len(values), [validity, data])


def _offsets(lengths: Any) -> pa.Buffer:
    return pa.py_buffer(np.cumsum(np.append(0, lengths), dtype=np.int32))


def vectors(flat: np.ndarray, lengths: Any, present: Any = None) -> pa.Array:
    """An array of vectors with these lengths, whose elements follow each other in `flat`."""
    validity = None if present is None else _bits(present)
    return pa.Array.from_buffers(VECTOR, len(lengths), [validity, _offsets(lengths)], children=[numbers(flat)])


def labels(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """An array of Python values, of which None is null."""
    present = [value is not None for value in values]
    if kind != pa.string():
        return numbers(np.array([0 if value is None else value for value in values], _DTYPES[kind]), present)
    spelt = ["" if value is None else value if type(value) is str else text(value) for value in values]
    encoded = [value.encode(errors="backslashreplace") for value in spelt]
    buffers = [_bits(present), _offsets(list(map(len, encoded))), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(kind, len(values), buffers)


def repeated(values: Sequence[Label], counts: Any, kind: pa.DataType) -> pa.Array:
    """Runs of constant labels. Text is a dictionary array, which Parquet writes four times faster."""
    present = np.repeat([value is not None for value in values], counts) if None in values else None
    if kind != pa.string():
        return numbers(np.repeat(np.array([value or 0 for value in values], _DTYPES[kind]), counts), present)
    index = {value: i for i, value in enumerate(dict.fromkeys("" if v is None else text(v) for v in values))}
    codes = np.repeat(np.array([index["" if v is None else text(v)] for v in values], np.int32), counts)
    buffers = [None if present is None else _bits(present), pa.py_buffer(codes)]
    return pa.DictionaryArray.from_buffers(pa.dictionary(pa.int32(), kind), len(codes), buffers, labels([*index], kind))


def label_type(values: Iterable[Any]) -> pa.DataType:
    """The narrowest type for a column of labels; a mixture is text."""
    present = [value for value in values if value is not None]
    if present and all(isinstance(value, bool) for value in present):
        return pa.bool_()
    if all(type(value) is int and abs(value) < 2**63 for value in present):
        return pa.int64()
    return pa.float64() if all(map(is_number, present)) else pa.string()


def common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """The type that holds both, if there is one."""
    if first in _NUMBERS and second in _NUMBERS:
        return max(first, second, key=_NUMBERS.index)
    return first if second in (first, pa.null()) else second if first == pa.null() else None


def _flags(buffer: pa.Buffer, array: pa.Array) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def to_numpy(array: pa.Array) -> np.ndarray:
    """Floats with NaN for null; objects for text; for vectors, one row for each element."""
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if array.type == pa.string():
        encoded = array.dictionary_encode()
        words = np.array([*encoded.dictionary.to_pylist(), np.nan], object)
        return words[np.nan_to_num(to_numpy(encoded.indices.cast(pa.int64())), nan=-1).astype(np.intp)]
    validity, data = array.buffers()[:2]
    if pa.types.is_list(array.type):
        offsets = np.frombuffer(data, np.int32, len(array) + 1, 4 * array.offset)
        lengths = np.diff(offsets)
        padded = np.full((len(array), lengths.max()), np.nan)
        padded[np.arange(lengths.max()) < lengths[:, None]] = to_numpy(array.values)[offsets[0] : offsets[-1]]
        return np.ascontiguousarray(padded.T)
    if array.type == pa.bool_():
        values = _flags(data, array).astype(float)
    else:
        values = np.frombuffer(data, _DTYPES[array.type], len(array), 8 * array.offset).astype(float, copy=False)
    return np.where(_flags(validity, array), values, np.nan) if array.null_count else values
