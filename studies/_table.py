"""The columns x of a regression, read from a user's file."""

import csv
import math
from pathlib import Path

import numpy as np

from _criteria import Array


def read_table(path: str) -> Array:
    """The numbers of a CSV file, below any title and header, and without an unnamed first column of row names."""
    if not Path(path).is_file():
        raise ValueError(f"x must be fixed, redrawn or the path of a CSV file, and there is no file {path}.")
    try:
        lines = Path(path).read_text("utf-8-sig").rstrip().splitlines() or [""]
    except UnicodeDecodeError:
        raise ValueError(f"x: {path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    mark = next((mark for mark in ";\t" if mark in lines[-1]), ",")
    rows = [(line, row) for line, row in enumerate(csv.reader(lines, delimiter=mark), 1) if "".join(row).strip()]
    header: list[str] = []
    while rows and (not rows[0][1][0] or all(math.isnan(_number(cell)) for cell in rows[0][1])):
        header = rows.pop(0)[1]
        if not header[0]:
            break
    if not rows:
        raise ValueError(f"x: {path} has no rows of numbers.")
    width, skip = len(rows[0][1]), bool(header) and not header[0]
    if not header and width > 1 and rows[0][1] == [str(column) for column in range(width)]:
        raise ValueError(f"x: line {rows[0][0]} of {path} may be a header or data. Add a header with names.")
    for line, row in rows:
        if len(row) != width or len(header) not in (0, 1, width):
            raise ValueError(
                f"x: line {line} of {path} has {len(row)} fields, unlike the lines above. Fill or remove it."
            )
        for column in (column for column in range(skip, width) if not math.isfinite(_number(row[column]))):
            name = header[column] if len(header) == width else column + 1
            raise ValueError(f"x: line {line} of {path} has '{row[column]}' in column {name}. Give a number there.")
    return np.array([[_number(cell) for cell in row[skip:]] for _, row in rows])


def _number(text: str) -> float:
    """A comma inside a field is a decimal mark."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
