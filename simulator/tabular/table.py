"""The one reader of tables: results from elsewhere, designs, and matrices of numbers."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from simulator.errors import InputError, unknown
from simulator.tabular.cells import Ambiguous, Spelling, folded, looks_numeric, tidy
from simulator.tabular.formats import COLUMN_FORMATS, SPREADSHEETS, frame_columns, sheets
from simulator.values import Label, plain

MAX_BYTES = 2**30
HEADER_WITHIN = 50  # rows
SEPARATORS = "\t;|, "

Rows = list[tuple[int, list[Any]]]  # each with its line in the file


@dataclass
class Table:
    source: str
    header: list[str]
    columns: list[list[Any]]
    lines: Sequence[int]  # where each row is in the file
    unit: str = "row"
    spelling: Spelling = field(default_factory=Spelling)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def find(self, name: str) -> list[int]:
        """The columns of this name or, if there is none, of one that is typed a little differently."""
        exact = [i for i, own in enumerate(self.header) if own == name]
        return exact or [i for i, own in enumerate(self.header) if folded(own) == folded(name)]

    def _position(self, column: str | int) -> int:
        if isinstance(column, int):
            return column
        if not (found := self.find(column)):
            raise InputError(f"{self.source}: {unknown('column', column, filter(None, self.header))}")
        if len(found) > 1:
            raise InputError(f"{self.source}: two columns are called '{column}'. Rename one.")
        return found[0]

    def _refuse(self, row: int, position: int, reason: str) -> InputError:
        name = self.header[position] or f"column {position + 1}"
        return InputError(f"{self.place(row)}: {name} is '{self.columns[position][row]}', {reason}")

    def values(self, column: str | int) -> list[Any]:
        """The cells of a column, by name or position: numbers, booleans, text, or None where one is missing."""
        cells, read = self.columns[position := self._position(column)], {}
        for cell in dict.fromkeys(cell for cell in cells if type(cell) is str):
            try:
                read[cell] = self.spelling.value(cell)
            except Ambiguous:
                cure = "Write numbers with one kind of decimal mark and no thousands separators, or save as Parquet."
                raise self._refuse(cells.index(cell), position, f"which may or may not be thousands. {cure}") from None
        return [read[cell] if type(cell) is str else None if _is_nan(cell) else cell for cell in cells]

    def numbers(self, column: str | int) -> np.ndarray:
        """A column of numbers, with NaN where one is missing."""
        values = [None if own == "null" else own for own in self.values(column)]  # elsewhere it may name a scenario
        for row, value in enumerate(values):
            if value is not None and not isinstance(value, int | float):
                cure = "Write one kind of decimal mark and no thousands separators; leave a missing value empty or NA."
                raise self._refuse(row, self._position(column), f"which is not a number. {cure}")
        return np.array(values, float)

    def labels(self, column: str | int) -> list[Label]:
        """A column of levels. Two that differ only in case or spacing are refused, as a likely slip."""
        found = [plain(own) if own is None or isinstance(own, int | float) else str(own) for own in self.values(column)]
        spellings: dict[str, str] = {}
        for label in dict.fromkeys(label for label in found if isinstance(label, str)):
            if (first := spellings.setdefault(folded(label), label)) != label:
                message = f"{self.header[self._position(column)]} is {label!r} here and {first!r} above"
                raise InputError(f"{self.place(found.index(label))}: {message}. Spell them alike, or make them differ.")
        return found


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and cell != cell


def read_table(source: Any, names: Collection[str], may_lack_names: bool = False) -> Table:
    """Read a file or a pandas data frame. In text and spreadsheets, the header is the row with one of `names`.

    If no row has one and the table `may_lack_names`, it is the first of the widest rows.
    """

    def header_row(rows: Rows) -> int | None:
        wanted = set(map(folded, names))
        found = [i for i, (_, row) in enumerate(rows) if any(folded(str(cell)) in wanted for cell in row)]
        return max(found, key=lambda i: min(2, len(_trimmed(rows[i][1]))), default=None)

    table = _read(source, header_row)
    if isinstance(table, list) and may_lack_names:
        return read_table(source, table)
    if isinstance(table, list):
        raise InputError(f"{source}: {unknown('column', next(iter(names), ''), table)}")
    return table


def read_matrix(path: Path) -> np.ndarray:
    """Read a table of numbers. It may lack a header, and a first column without a heading holds row names."""

    def header_row(rows: Rows) -> int | None:
        """The row above the first numbers if it fits them, or else none: see `_table`."""
        for i, (_, row) in enumerate(rows):
            below = rows[i + 1][1] if i + 1 < len(rows) else []
            is_all_names = len(row) > 1 and all(row) and not any(map(looks_numeric, row))
            if is_all_names and len(below) == len(row) and any(map(looks_numeric, below)):
                return i
            if len(row) > 1 and row[0] == "" and any(row):
                return i
            if any(map(looks_numeric, row)) and not any(" " in tidy(str(cell)) for cell in row):
                if not looks_numeric(row[0]) and sum(map(looks_numeric, row)) < len(row) / 2:
                    continue
                return i - 1 if i and len(_trimmed(rows[i - 1][1])) >= len(_trimmed(row)) - 1 > 0 else -1 - i
        return None

    table = _read(path, header_row)
    if isinstance(table, list):
        raise InputError(f"{path} has no rows of numbers.")
    is_headed = any(table.header)
    if not is_headed and len(table.columns) > 1 and all(table.values(i)[0] == i for i in range(len(table.columns))):
        raise InputError(f"{table.place(0)} may be a header or data. Add a header with names.")
    first = 1 if is_headed and not table.header[0] else 0
    matrix = np.column_stack([table.numbers(i) for i in range(first, len(table.columns))])
    for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
        raise InputError(f"{table.place(row)}: column {first + column + 1} has no finite number. Fill it in.")
    return matrix


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than 1 GiB, the limit for a table. Split it by a factor.")
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, or as Parquet.") from None
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from None


def _read(source: Any, header_row: Callable[[Rows], int | None]) -> Table | list[str]:
    """The table; or, if `header_row` finds none in its first rows, the cells that look most like a header."""
    if not isinstance(source, str | Path):
        header, columns = frame_columns(source)
        return Table("the data frame", header, columns, range(1, len(source) + 1))
    with _readable(path := Path(source)):
        if reader := COLUMN_FORMATS.get(path.suffix.lower()):
            header, columns = reader(path)
            return Table(str(path), header, columns, range(1, 1 + max(map(len, columns), default=0)))
        if path.suffix.lower() in SPREADSHEETS:
            layouts = [("", lambda sheet=sheet: _not_blank(enumerate(sheet, 1))) for sheet in sheets(path)]
        else:
            text = path.read_text("utf-8-sig")
            layouts = [(mark, lambda mark=mark: _split(text, mark)) for mark in SEPARATORS]  # type: ignore[misc]
        tops = [list(islice(rows(), HEADER_WITHIN)) for _, rows in layouts]
        found = [(i, at) for i, top in enumerate(tops) if (at := header_row(top)) is not None]
        if not found:
            candidates = [row for (mark, _), top in zip(layouts, tops, strict=True) if mark != " " for _, row in top]
            return [str(cell) for cell in max(candidates, key=len, default=[])]
        best, at = min(found, key=lambda pair: _awkwardness(layouts[pair[0]][0], tops[pair[0]], pair[1]))
        return _table(str(path), list(layouts[best][1]()), at, layouts[best][0])


def _split(text: str, separator: str) -> Iterator[tuple[int, list[Any]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return _not_blank((reader.line_num, row) for row in reader)


def _not_blank(rows: Any) -> Iterator[tuple[int, list[Any]]]:
    return ((line, row) for line, row in rows if any(cell != "" and str(cell).strip() for cell in row))


def _trimmed(row: list[Any]) -> list[Any]:
    end = len(row)
    while end and row[end - 1] == "":
        end -= 1
    return row[:end]


def _awkwardness(separator: str, top: Rows, at: int) -> tuple[bool, ...]:
    """Orders the ways to split a file: the right one gives several fields, and as many in each row."""
    widths = [len(row) for _, row in top[at if at >= 0 else -1 - at :]]
    return widths[0] == 1, separator == " ", len(set(widths[1:])) > 1


def _table(source: str, rows: Rows, at: int, separator: str) -> Table:
    """The table whose header is this row. A negative number -1 - i means that it has none, and starts at row i."""
    unit = "line" if separator else "row"
    if at >= 0:
        heading = rows[at][1]
        body = [(line, row) for line, row in rows[at + 1 :] if row != heading]  # files that were joined repeat it
        header = [tidy(str(plain(cell))) for cell in _trimmed(heading)]
    else:
        body = rows[-1 - at :]
        header = [""] * max(len(_trimmed(row)) for _, row in body[:HEADER_WITHIN])
    if not body:
        raise InputError(f"{source} has no rows below its header.")
    if separator != "," and all(len(_trimmed(row)) == len(header) + 1 for _, row in body[:HEADER_WITHIN]):
        if len({row[0] for _, row in body}) == len(body):
            header.insert(0, "")  # R's write.table leaves the row names without a heading
    for line, row in body:
        if len(row) != len(header) and (len(row) < len(header) or any(map(str, row[len(header) :]))):
            cure = "Is the file cut short, or does a number hold a comma?"
            raise InputError(f"{source}, {unit} {line}: {len(row)} fields, where the table has {len(header)}. {cure}")
    columns = [list(column) for column in islice(zip(*(row for _, row in body), strict=False), len(header))]
    sample = (cell for column in columns for cell in column[:2000] if isinstance(cell, str))
    return Table(source, header, columns, [line for line, _ in body], unit, Spelling(sample, separator))
