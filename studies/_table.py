"""The columns x of a regression, read from a user's file."""

from pathlib import Path

import numpy as np

from _criteria import Array


def read_table(path: str) -> Array:
    """The rows of a CSV file. A first line without any number is a header."""
    if not Path(path).is_file():
        raise ValueError(f"x must be fixed, redrawn or the path of a CSV file, and there is no file {path}.")
    cure = "Give a UTF-8 table of numbers with decimal points, split by commas or semicolons, with at most one header."
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").strip().splitlines() or [""]
        delimiter = ";" if ";" in lines[0] else ","
        names = [cell.strip(' "') for cell in lines[0].split(delimiter)]
        header = not any(_is_number(name) for name in names)
        if len(lines) == header:
            raise ValueError("it has no rows")
        x = np.loadtxt(lines[header:], delimiter=delimiter, quotechar='"', comments=None, ndmin=2)
    except ValueError as error:
        raise ValueError(f"x: cannot read {path}: {str(error).rstrip('.')}. {cure}") from None
    if not np.isfinite(x).all() or x.shape[1] != len(names):
        raise ValueError(f"x: {path} has a missing value, or rows that do not match its header. {cure}")
    return x


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
