"""Read a data frame that R has saved, or the replicates in one of SimDesign's files."""

import datetime
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
lazy import rdata

from simulator.errors import InputError, listing

SIMDESIGN_CURE = "For the result of SimDesign's runSimulation, save its replicates: saveRDS(SimResults(x), FILE)."
_EPOCH = datetime.datetime(1970, 1, 1)


class Frame(dict[str, Any]):
    """A data frame's columns as R holds them. One that pandas would refuse then harms no other."""


def read_r(path: Path) -> tuple[list[str], list[list[Any]]]:
    """The names and the columns of the one data frame in a file."""
    read = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    try:
        with warnings.catch_warnings(action="ignore"):  # of classes such as tibble, which are read as data frames
            found = read(path, constructor_dict=_CONSTRUCTORS)
    except NotImplementedError, AssertionError, AttributeError, ValueError, TypeError:
        raise InputError(f"{path} holds more than plain data. Save just the data frame. {SIMDESIGN_CURE}") from None
    if isinstance(found, Frame) or not isinstance(found, Mapping):
        found = {"": found}
    if isinstance(found.get("condition"), Frame) and "results" in found:
        found = {"": _with_condition(found["condition"], found["results"])}
    frames = {name: value for name, value in found.items() if isinstance(value, Frame)}
    if len(frames) != 1:
        held = f"several data frames ({listing(frames)})" if frames else "no data frame"
        raise InputError(f"{path} holds {held}. Save the one that you mean with saveRDS. {SIMDESIGN_CURE}")
    [frame] = frames.values()
    columns = {str(name): _values(column) for name, column in frame.items() if not isinstance(column, Frame)}
    return list(columns), list(columns.values())


def _with_condition(condition: Frame, results: Any) -> Any:
    if hasattr(results, "dims") and len(results.dims) == 2:  # a matrix with named columns
        results = Frame(zip(results[results.dims[1]].values, results.values.T, strict=True))
    if not isinstance(results, Frame):
        return None
    count = len(next(iter(results.values())))
    return Frame({name: _values(column) * count for name, column in condition.items()} | results)


def _values(column: Any) -> list[Any]:
    """A column's values, with None where one is missing."""
    if isinstance(column, Mapping):
        return list(column.values())
    return column if isinstance(column, list) else np.ma.asarray(getattr(column, "values", column)).tolist()


def _factor(codes: Any, attributes: Mapping[str, Any]) -> list[Any]:
    levels = _values(attributes["levels"])
    return [levels[code - 1] if code else None for code in _values(codes)]


def _times(numbers: Any, unit: str) -> list[Any]:
    values = _values(numbers)
    return [None if x is None or not np.isfinite(x) else _EPOCH + datetime.timedelta(**{unit: x}) for x in values]


def _simdesign(summary: Any, attributes: Mapping[str, Any]) -> Any:
    return attributes.get("extra_info", {}).get("stored_results")


_CONSTRUCTORS: Any = {
    "data.frame": lambda columns, _: Frame(columns),
    "factor": _factor,
    "Date": lambda days, _: _times(days, "days"),
    "POSIXct": lambda seconds, _: _times(seconds, "seconds"),
    "SimDesign": _simdesign,
}
