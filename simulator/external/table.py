"""Read a table of results that R, Stata or a spreadsheet wrote."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simulator.errors import InputError, unknown
from simulator.values import Label, plain

MAX_BYTES = 2**30
HEADER_WITHIN = 50

_MISSING = re.compile(r"|\.[a-z]?|#?N/?A|NaN|NULL", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)


@dataclass
class Table:
    path: Path
    header: list[str]
    columns: list[Any]
    lines: Any  # where each row is in the file
    unit: str
    decimal_commas: bool = False

    def place(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def find(self, name: str) -> list[int]:
        exact = [i for i, own in enumerate(self.header) if own == name]
        return exact or [i for i, own in enumerate(self.header) if _folded(own) == _folded(name)]

    def _column(self, name: str) -> list[Any]:
        if not (found := self.find(name)):
            raise InputError(f"{self.path}: {unknown('column', name, filter(None, self.header))}")
        if len(found) > 1:
            raise InputError(f"{self.path}: two columns are called '{name}'. Rename one.")
        column = self.columns[found[0]]
        return column.to_pylist() if isinstance(column, pa.ChunkedArray) else column

    def _spelling(self, column: list[Any]) -> dict[str, float]:
        """The number for each text that spells one. Commas are decimal only where no value has a point."""
        texts = {value for value in column if isinstance(value, str)}
        commas = self.decimal_commas and not any(re.search(r"\.\d", value) for value in texts)
        cleaned = {
            value: value.strip().replace("\N{MINUS SIGN}", "-").replace(",", "." if commas else ",") for value in texts
        }
        return {value: float(clean) for value, clean in cleaned.items() if _NUMBER.fullmatch(clean)}

    def numbers(self, name: str) -> np.ndarray:
        column = self._column(name)
        spelling, values = self._spelling(column), np.full(len(column), np.nan)
        for row, value in enumerate(column):
            value = spelling.get(value, value) if isinstance(value, str) else value
            if isinstance(value, int | float):
                values[row] = value
            elif value is not None and not _MISSING.fullmatch(str(value).strip()):
                cure = "Write one kind of decimal mark and no thousands separators; leave a missing value empty or NA."
                raise InputError(f"{self.place(row)}: {name} is '{value}', which is not a number. {cure}")
        return values

    def labels(self, name: str) -> list[Label]:
        column = self._column(name)
        spelling = self._spelling(column)
        for row, value in enumerate(column):
            if value is None or value != value or str(value).strip() in ("", "NA", "."):
                raise InputError(f"{self.place(row)}: {name} is missing. Fill it in, or delete the row.")
        numeric = all(value in spelling for value in column)
        found = {value: plain(spelling[value] if numeric else value) for value in set(column)}
        found = {k: v if isinstance(v, int | float) else str(v).strip() for k, v in found.items()}
        spellings: dict[str, Label] = {}
        for row, value in enumerate(() if numeric else column):
            label = found[value]
            first = spellings.setdefault(_folded(str(label)), label)
            if first != label:
                message = (
                    f"{name} is {label!r} here and {first!r} above. Spell them alike, or make them clearly differ."
                )
                raise InputError(f"{self.place(row)}: {message}")
        return [found[value] for value in column]


@lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    """A name without the differences that typing makes: letter case, width, spaces and a full stop."""
    return re.sub(r"[\s\0]|\.$", "", unicodedata.normalize("NFKC", name).casefold())


def read_table(path: Path, needed: str) -> Table:
    """Read a Parquet file, or delimited text whose header is the first line that has the needed column."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than 1 GiB, the limit for a table. Split it by a factor.")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            table = pq.read_table(path)
            return Table(path, table.column_names, table.columns, range(1, len(table) + 1), "row")
        return _read_text(path, path.read_text("utf-8-sig"), needed)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, or as Parquet.") from None
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from None


def _read_text(path: Path, content: str, needed: str) -> Table:
    top = content.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    splits = [
        (i, mark, next(csv.reader([line], delimiter=mark), [])) for i, line in enumerate(top) for mark in ",;\t| "
    ]
    found = [split for split in splits if any(_folded(name) == _folded(needed) for name in split[2])]
    if not found:
        header = max((names for _, mark, names in splits if mark != " "), key=len)
        raise InputError(f"{path}: {unknown('column', needed, header)}")
    first, mark, header = min(found, key=lambda split: (split[1] == " ", len(split[2]) == 1, split[0]))
    reader = csv.reader(io.StringIO(content), delimiter=mark, skipinitialspace=True)
    numbered = ((reader.line_num, row) for row in reader)
    rows = {line: row for line, row in numbered if line > first + 1 and any(field.strip() for field in row)}
    if not rows:
        raise InputError(f"{path} has no rows below its header.")
    if all(len(row) == len(header) + 1 for row in rows.values()):
        if not any(row[-1] for row in rows.values()):
            header = [*header, ""]
        elif len({row[0] for row in rows.values()}) == len(rows) and mark != ",":
            header = ["", *header]  # R's write.table leaves the row names without a heading
    for line, row in rows.items():
        if len(row) != len(header):
            cure = "Is the file cut short, or does a number hold a comma?"
            raise InputError(f"{path}, line {line}: {len(row)} fields, where the header has {len(header)}. {cure}")
    columns = [list(column) for column in zip(*rows.values(), strict=True)]
    return Table(path, [name.strip() for name in header], columns, list(rows), "line", decimal_commas=mark != ",")
