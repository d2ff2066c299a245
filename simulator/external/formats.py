"""Read the binary formats of tables, each through its library, into columns of Python values."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simulator.errors import InputError, listing


def frame_columns(frame: Any) -> tuple[list[str], list[list[Any]]]:
    """The names and the columns of a pandas data frame. A named index is a column too."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    for _, column in frame.items():
        is_single = column.dtype == np.float32
        values = column.astype(object).where(column.notna(), None).tolist()
        columns.append(_as_they_look(values) if is_single else values)
    return [str(name) for name in frame.columns], columns


def _as_they_look(singles: list[Any]) -> list[Any]:
    """Single-precision numbers as their shortest decimals: 0.002, not 0.0020000000949949026."""
    return [None if value is None else float(str(np.float32(value))) for value in singles]


def _parquet(path: Path) -> tuple[list[str], list[list[Any]]]:
    table = pq.read_table(path)
    columns = []
    for column in table.columns:
        values = column.to_pylist()
        if pa.types.is_decimal(column.type):
            values = [None if value is None else float(value) for value in values]
        columns.append(_as_they_look(values) if column.type == pa.float32() else values)
    return table.column_names, columns


def _stata(path: Path) -> tuple[list[str], list[list[Any]]]:
    import pandas as pd

    return frame_columns(pd.read_stata(path))


def _r(path: Path) -> tuple[list[str], list[list[Any]]]:
    import pandas as pd
    import rdata

    with warnings.catch_warnings(action="ignore"):  # of classes such as tibble, which are read as data frames
        found = {"": rdata.read_rds(path)} if path.suffix.lower() == ".rds" else rdata.read_rda(path)
    frames = {name: value for name, value in found.items() if isinstance(value, pd.DataFrame)}
    if len(frames) != 1:
        held = f"several data frames ({listing(frames)})" if frames else "no data frame"
        raise InputError(f"{path} holds {held}. Save the one that you mean with saveRDS.")
    [frame] = frames.values()
    return frame_columns(frame.reset_index(drop=True))


def sheets(path: Path) -> list[list[list[Any]]]:
    """The rows of each sheet of a spreadsheet."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_path(str(path))
    return [book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names]


COLUMN_FORMATS: dict[str, Callable[[Path], tuple[list[str], list[list[Any]]]]] = {
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": _stata,
    ".rds": _r,
    ".rda": _r,
    ".rdata": _r,
}
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
