"""Read the binary formats of tables, each through its library, into columns of Python values."""

import warnings
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from simulator.errors import InputError, listing


def frame_columns(frame: Any) -> tuple[list[str], list[list[Any]]]:
    """The names and the columns of a pandas data frame. A named index is a column too."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    columns = []
    for _, column in frame.items():
        values = column.astype(object).where(column.notna(), None).tolist()
        if is_single := column.dropna().to_numpy().dtype == np.float32:
            values = [own if own is None else Decimal(str(np.float32(own))) for own in values]  # 0.002, as it looks
        if is_single or column.dtype == object:
            values = [float(own) if isinstance(own, Decimal) else own for own in values]
        columns.append(values)
    return [str(name) for name in frame.columns], columns


def _parquet(path: Path) -> tuple[list[str], list[list[Any]]]:
    return frame_columns(pq.ParquetFile(path).read().to_pandas(integer_object_nulls=True))


def _stata(path: Path) -> tuple[list[str], list[list[Any]]]:
    import pandas as pd

    try:
        return frame_columns(pd.read_stata(path))
    except ValueError:  # two codes have one label
        return frame_columns(pd.read_stata(path, convert_categoricals=False))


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
    """The rows of each sheet of a spreadsheet. An error is its text, such as #REF!."""
    from python_calamine import CalamineWorkbook, CellError

    book = CalamineWorkbook.from_path(str(path))
    found = [
        book.get_sheet_by_name(name, load_merged_cells=False).to_python(False, preserve_errors=True)
        for name in book.sheet_names
    ]
    return [[[own.value if isinstance(own, CellError) else own for own in row] for row in rows] for rows in found]


COLUMN_FORMATS: dict[str, Callable[[Path], tuple[list[str], list[list[Any]]]]] = {
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": _stata,
    ".rds": _r,
    ".rda": _r,
    ".rdata": _r,
}
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
