"""Take some replicates out of a block's data."""

import copy
import itertools
from typing import Any

import numpy as np

from simulator.study.objects import members

PIECES = 8  # into which a failing range is cut


class Uncuttable(Exception):
    """The replicates of a block cannot be told apart in its data."""


def pieces(start: int, stop: int) -> list[tuple[int, int]]:
    """The ranges into which a failing range of replicates is cut."""
    step = -(-(stop - start) // PIECES)
    return list(itertools.pairwise([*range(start, stop, step), stop]))


def other_batch(batch: int) -> int:
    """A size of block to compare with."""
    return 5 if batch == 3 else 3


def cut(data: Any, other: Any, batch: int, chosen: int | slice) -> Any:
    """The chosen replicates of data for `batch` of them. One replicate has no batch axis.

    `other` is the data for `other_batch(batch)`. What changes its length between the two holds replicates.
    """
    found: list[bool] = []
    result = _cut(data, other, (batch, other_batch(batch)), chosen, found, depth=8)
    if not found:
        raise Uncuttable
    return result


def _cut(data: Any, other: Any, sizes: tuple[int, int], chosen: int | slice, found: list[bool], depth: int) -> Any:
    if hasattr(type(data), "__array__") and np.ndim(data):
        return _cut_array(data, other, sizes, chosen, found)
    if type(data) is int and type(other) is int and (data, other) == sizes and isinstance(chosen, slice):
        return chosen.stop - chosen.start
    if type(data) in (list, tuple) and type(other) is type(data) and (len(data), len(other)) == sizes:
        found.append(True)
        return data[chosen]
    items, others = members(data), members(other)
    if items.keys() != others.keys() and isinstance(data, tuple | list | dict):
        raise Uncuttable
    before = len(found)
    keys = [key for key in items if key in others and depth]
    changed = {key: _cut(items[key], others[key], sizes, chosen, found, depth - 1) for key in keys}
    if len(found) == before:
        return data
    if isinstance(data, tuple | list):
        return getattr(data, "_make", type(data))(changed.values())
    result = copy.copy(data)
    for key, item in changed.items():
        if isinstance(data, dict):
            result[key] = item
        else:
            object.__setattr__(result, key, item)
    return result


def _cut_array(data: Any, other: Any, sizes: tuple[int, int], chosen: int | slice, found: list[bool]) -> Any:
    if np.shape(data) == np.shape(other):
        return data
    lengths = list(itertools.zip_longest(np.shape(data), np.shape(other)))
    if lengths.count(sizes) != 1:
        raise Uncuttable
    found.append(True)
    index = (slice(None),) * lengths.index(sizes) + (chosen,)
    return data.iloc[index if data.ndim > 1 else chosen] if hasattr(data, "iloc") else data[index]
