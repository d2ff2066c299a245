"""The one reader of files of tables: results from elsewhere, designs, and matrices of numbers."""

import csv
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from simulator.errors import InputError, unknown
from simulator.tabular.cells import Spelling, folded, looks_numeric, tidy
from simulator.tabular.formats import COLUMN_FORMATS, SPREADSHEETS, frame_columns, sheets
from simulator.tabular.table import Table
from simulator.values import plain

MAX_BYTES = 2**30
HEADER_WITHIN = 50  # rows
SEPARATORS = "\t;|, "
TOTALS = ("total", "totals", "grandtotal", "sum", "合計", "計")

Rows = list[tuple[int, list[Any]]]  # each with its line in the file


def read_tables(source: Any, names: Collection[str], may_lack_names: bool = False) -> list[Table]:
    """Read a file or a pandas data frame. In text and spreadsheets, the header is the row with one of `names`.

    A workbook gives each sheet that has such a row. If there is none and the table `may_lack_names`, the header is the
    first of the widest rows.
    """

    def header_row(rows: Rows) -> int | None:
        wanted = set(map(folded, names))
        found = [i for i, (_, row) in enumerate(rows) if any(folded(str(cell)) in wanted for cell in row)]
        return max(found, key=lambda i: min(2, len(_trimmed(rows[i][1]))), default=None)

    tables, likely_header = _read(source, header_row)
    if not tables and may_lack_names:
        return read_tables(source, likely_header)
    if not tables:
        raise InputError(f"{source}: {unknown('column', next(iter(names), ''), likely_header)}")
    return tables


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

    if not (tables := _read(path, header_row)[0]):
        raise InputError(f"{path} has no rows of numbers.")
    table = tables[0]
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
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read as a table: {str(error) or type(error).__name__}") from None


def _read(source: Any, header_row: Callable[[Rows], int | None]) -> tuple[list[Table], list[str]]:
    """The tables; or, if `header_row` finds none in the first rows, the cells that look most like a header."""
    if not isinstance(source, str | Path):
        header, columns = frame_columns(source)
        return [Table("the data frame", header, columns, range(1, len(source) + 1))], []
    with _readable(path := Path(source)):
        if reader := COLUMN_FORMATS.get(path.suffix.lower()):
            header, columns = reader(path)
            return [Table(str(path), header, columns, range(1, 1 + max(map(len, columns), default=0)))], []
        if is_workbook := path.suffix.lower() in SPREADSHEETS:
            layouts: dict[str, Any] = {name: partial(enumerate, rows, 1) for name, rows in sheets(path).items()}
        else:
            text = path.read_text("utf-8-sig")
            layouts = {mark: partial(_split, text, mark) for mark in SEPARATORS}
        tops = {key: list(islice(_not_blank(rows()), HEADER_WITHIN)) for key, rows in layouts.items()}
        found = {key: at for key, top in tops.items() if (at := header_row(top)) is not None}
        if not found:
            candidates = [row for key, top in tops.items() if key != " " for _, row in top]
            return [], [str(cell) for cell in max(candidates, key=len, default=[])]
        if not is_workbook:
            mark = min(found, key=lambda mark: _awkwardness(mark, tops[mark], found[mark]))
            return [_table(str(path), list(layouts[mark]()), found[mark], mark)], []
        headed = {name: at for name, at in found.items() if at < len(tops[name]) - 1} or found  # some rows follow
        widths = {name: len(_trimmed(tops[name][at if at >= 0 else -1 - at][1])) for name, at in headed.items()}
        names = [name for name in headed if widths[name] > 1] or list(headed)  # a sheet of notes may name a column
        sources = {name: f"{path} ({name})" if len(names) > 1 else str(path) for name in names}
        return [_table(sources[name], list(layouts[name]()), found[name], "") for name in names], []


def _split(text: str, separator: str) -> Iterator[tuple[int, list[Any]]]:
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader if row)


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


def _table(source: str, every_row: Rows, at: int, separator: str) -> Table:
    """The table whose header is this row. A negative number -1 - i means that it has none, and starts at row i."""
    unit, rows = "line" if separator else "row", list(_not_blank(every_row))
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
    filled, top = {line for line, _ in rows}, rows[max(at, 0)][0]
    blank_lines = [line for line, row in every_row if line > top and line not in filled and len(row) >= len(header)]
    table = Table(source, header, columns, [line for line, _ in body], unit, Spelling(sample, separator), blank_lines)
    _refuse_totals(table)
    return table


def _refuse_totals(table: Table) -> None:
    """Refuse a last row that calls itself the total, where the rows above do not have such labels."""
    for *above, last in table.columns:
        if above and isinstance(last, str) and folded(last).rstrip(":") in TOTALS and last not in above:
            is_among_numbers = all(looks_numeric(cell) or cell == "" for cell in above)
            if is_among_numbers or any(map(partial(_ends_with_its_sum, table), range(len(table.columns)))):
                raise InputError(f"{table.place(-1)} is a row of totals ('{last}'). Delete it.")


def _ends_with_its_sum(table: Table, column: int) -> bool:
    with suppress(InputError):
        *above, last = table.numbers(column)
        return bool(last and np.isclose(np.nansum(above), last, rtol=1e-3))
    return False
