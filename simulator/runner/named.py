"""Find the names in what a method returned: those of its outcomes, and those of an outcome's elements."""

from collections.abc import Mapping
from typing import Any

from simulator.values import text

Elements = tuple[tuple[str, ...], list[Any]]  # names and values


def named_outcomes(result: Any) -> Any:
    """What a method returned, with a named tuple as a dict, and a data frame indexed by its column `term`."""
    if isinstance(result, tuple) and hasattr(result, "_asdict"):
        return result._asdict()
    if hasattr(result, "set_index") and "term" in result.columns:
        return result.set_index("term")
    return result


def elements_of_one(value: Any) -> Elements | None:
    """The elements of one replicate's dict or Series. None for anything else, and for a Series labelled 0, 1, ..."""
    if isinstance(value, Mapping):
        return _names(value), list(value.values())
    if getattr(value, "ndim", 0) == 1 and hasattr(value, "iloc") and _has_names(labels := value.index.tolist()):
        return _names(labels), value.tolist()
    return None


def elements_of_block(value: Any) -> Elements | None:
    """The elements of a dict of arrays, or of a data frame with a row for each replicate. None for anything else."""
    is_frame = hasattr(value, "iloc") and value.ndim == 2
    if isinstance(value, Mapping) or (is_frame and _has_names(value.columns.tolist())):
        return _names(value), [own for _, own in value.items()]
    return None


def _has_names(labels: list[Any]) -> bool:
    return not labels or type(labels[0]) is not int or labels != list(range(len(labels)))


def _names(labels: Any) -> tuple[str, ...]:
    return tuple(label if type(label) is str else _name(label) for label in labels)


def _name(label: Any) -> str:
    if isinstance(label, tuple):
        return ", ".join(map(_name, label))
    return text(label) if type(label) is float else str(label)
