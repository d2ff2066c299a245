"""Find the names in what a method returned: those of its outcomes, and those of an outcome's elements."""

import dataclasses
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from simulator.values import text

Elements = tuple[tuple[str, ...], list[Any]]  # names and values


def named_outcomes(result: Any) -> Any:
    """What a method returned, as something whose `items` are its outcomes. A value without names is `estimate`."""
    if result is None or (isinstance(result, float) and result != result):  # how a loop marks a failure
        return {}
    if isinstance(result, Mapping):
        return result
    if isinstance(result, tuple) and hasattr(result, "_asdict"):
        return result._asdict()
    if dataclasses.is_dataclass(result):
        return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    if isinstance(result, SimpleNamespace):
        return vars(result)
    if hasattr(result, "set_index"):
        return result.set_index("term") if "term" in result.columns else result
    if hasattr(result, "items") and all(isinstance(name, str) for name, _ in result.items()):
        return result
    return {"estimate": result}


def elements_of_one(value: Any) -> Elements | None:
    """The elements of one replicate's dict, labelled Series or matrix. None for anything else."""
    if isinstance(value, Mapping):
        return _names(value), list(value.values())
    if hasattr(value, "iloc") and value.ndim == 2:
        return _names((row, column) for row in value.index for column in value.columns), list(value.to_numpy().flat)
    if hasattr(value, "iloc"):
        return (_names(value.index.tolist()), value.tolist()) if _has_names(value.index) else None
    if (matrix := _as_matrix(value, 2)) is not None:
        return _names(np.ndindex(matrix.shape)), matrix.ravel().tolist()
    return None


def elements_of_block(value: Any) -> Elements | None:
    """The elements of a dict of arrays, a data frame with a row for each replicate, or a stack of matrices."""
    is_frame = hasattr(value, "iloc") and value.ndim == 2
    if isinstance(value, Mapping) or (is_frame and _has_names(value.columns)):
        return _names(value), [column for _, column in value.items()]
    if (stack := _as_matrix(value, 3)) is not None:
        return _names(np.ndindex(stack.shape[1:])), list(stack.reshape(len(stack), -1).T)
    return None


def _as_matrix(value: Any, axes: int) -> np.ndarray | None:
    """A value as an array, if it has at least so many axes."""
    try:
        array = np.asarray(np.ma.filled(value.astype(float), np.nan) if hasattr(value, "filled") else value)
    except Exception:  # the outcome is refused later, with the reason
        return None
    return array if array.ndim >= axes else None


def _has_names(labels: Any) -> bool:
    """Whether a pandas index is more than the numbering that pandas gives by itself. Groups 0, 1, ... are names."""
    is_numbering = type(labels).__name__ == "RangeIndex" and (labels.start, labels.step) == (0, 1)
    return not (is_numbering and labels.name is None and len(labels))


def _names(labels: Any) -> tuple[str, ...]:
    return tuple(label if type(label) is str else _name(label) for label in labels)


def _name(label: Any) -> str:
    if isinstance(label, tuple):
        return ", ".join(map(_name, label))
    return text(label) if type(label) is float else str(label)
