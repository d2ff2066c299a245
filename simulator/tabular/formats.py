"""Read the binary formats of tables, each through its library, into columns of Python values."""

from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
lazy import pandas as pd
lazy from python_calamine import CalamineWorkbook, CellError

from simulator.tabular.r_files import read_r


def frame_columns(frame: Any) -> tuple[list[str], list[list[Any]]]:
    """The names and the columns of a pandas data frame. A named index is a column too."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    columns = []
    for _, column in frame.items():
        values = column.astype(object).where(column.notna(), None).tolist()
        if is_single := column.dropna().to_numpy().dtype == np.float32:
            values = [
                number if number is None else Decimal(str(np.float32(number))) for number in values
            ]  # 0.002, as it looks
        if is_single or column.dtype == object:
            values = [float(number) if isinstance(number, Decimal) else number for number in values]
        columns.append(values)
    return [str(name) for name in frame.columns], columns


def _parquet(path: Path) -> tuple[list[str], list[list[Any]]]:
    return frame_columns(pq.ParquetFile(path).read().to_pandas(integer_object_nulls=True))


def _stata(path: Path) -> tuple[list[str], list[list[Any]]]:
    try:
        return frame_columns(pd.read_stata(path))
    except ValueError:  # two codes have one label
        return frame_columns(pd.read_stata(path, convert_categoricals=False))


def sheets(path: Path) -> dict[str, list[list[Any]]]:
    """The rows of each sheet of a spreadsheet. An error is its text, such as #REF!, and merged rows repeat a value."""
    book, found = CalamineWorkbook.from_path(str(path)), {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
        rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
        found[name] = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]
    return found


COLUMN_FORMATS: dict[str, Callable[[Path], tuple[list[str], list[list[Any]]]]] = {
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": _stata,
    ".rds": read_r,
    ".rda": read_r,
    ".rdata": read_r,
}
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
