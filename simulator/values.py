"""One spelling, one identity and one label for each value that a config can hold."""

import hashlib
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any

Label = bool | int | float | str | None


def leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to everything inside nested lists, tuples and dicts."""
    if isinstance(value, dict):
        return {key: leaves(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(leaves(item, change) for item in value)
    return change(value)


def typed(value: Any) -> Any:
    """Turn tuples, ranges and arrays into lists, and paths into text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [typed(item) for item in value]
    return str(value) if isinstance(value, PurePath) else value


def plain(value: Any) -> Any:
    """As `typed`, with whole numbers as ints, so that 1 and 1.0 have one label and one stream."""
    if type(value) in (int, str):
        return value
    return leaves(typed(value), _whole_as_int)


def _whole_as_int(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return int(value)
    return value


def as_column(values: list[Any]) -> list[Any]:
    """Values that stand together, with their numbers as floats if one has a fraction, and otherwise as ints."""
    values = plain(values)
    if any(isinstance(value, float) and math.isfinite(value) for value in values):
        return [float(value) if is_number(value) else value for value in values]
    return values


def digest(*values: Any) -> str:
    """A hash of JSON values that does not depend on the order of keys."""
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=12).hexdigest()


def text(value: Any) -> str:
    """A value as a config would spell it."""
    value = plain(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def describe(labels: Mapping[str, Any]) -> str:
    """Levels as messages show them: "n = 50, p = 0.5"."""
    return ", ".join(f"{name} = {text(label)}" for name, label in labels.items() if label is not None)


def file_name(name: str) -> str:
    """A name that is safe on any file system, with other characters percent-encoded."""
    flags = re.UNICODE if sys.getfilesystemencoding() == "utf-8" else re.ASCII
    return re.sub(r"[^\w-]", lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name, flags=flags)


def folder_names(names: Iterable[str]) -> dict[str, str]:
    """A folder for each name. Where a system that ignores case or reserves names would object, it has ~2, ~3, ..."""
    taken = Counter(["con", "prn", "aux", "nul", *(f"{port}{n}" for port in ("com", "lpt") for n in range(10))])
    found = {}
    for name in sorted(set(names), reverse=True):  # lower case first
        taken[plain_name := file_name(name).casefold()] += 1
        found[name] = file_name(name) + (f"~{taken[plain_name]}" if taken[plain_name] > 1 else "")
    return found


def as_list(value: Any) -> list[Any]:
    """A setting that may be absent, one value or a list, as a list."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def is_number(value: Any) -> bool:
    """Whether a value is an int or a float, and not a boolean."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def matches(label: Any, wanted: Any) -> bool:
    """Whether a label is the wanted one, or among the wanted ones."""
    spelling = text(label)
    return spelling == text(wanted) or (isinstance(wanted, list) and any(spelling == text(w) for w in wanted))


def grouped[T](items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    """Group items by key, in the order of first appearance."""
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 condition", "1,200 conditions"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def duration(seconds: float) -> str:
    """A time in seconds, minutes or hours."""
    unit, length = next((pair for pair in (("h", 3600), ("min", 60)) if seconds >= 2 * pair[1]), ("s", 1))
    return f"{seconds / length:.{0 if seconds >= 10 * length else 1}f} {unit}"


def file_size(nbytes: float) -> str:
    """A number of bytes with its unit."""
    power = min(4, int(math.log10(max(nbytes, 1)) // 3))
    return f"{nbytes / 1000**power:.3g} {['bytes', 'kB', 'MB', 'GB', 'TB'][power]}"
