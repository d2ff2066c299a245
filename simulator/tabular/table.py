"""A table that has been read, and its columns as numbers or as labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from simulator.errors import InputError, unknown
from simulator.tabular.cells import Ambiguous, Spelling, as_label, folded, tidy
from simulator.values import Label, is_number, plain, text


@dataclass
class Table:
    source: str
    header: list[str]
    columns: list[list[Any]]
    lines: Sequence[int]  # where each row is in the file
    unit: str = "row"
    spelling: Spelling = field(default_factory=Spelling)
    blank_lines: list[int] = field(default_factory=list)  # of the rows that have only separators

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def find(self, name: str) -> list[int]:
        """The columns of this name or, if there is none, of one that is typed a little differently."""
        exact = [i for i, heading in enumerate(self.header) if heading == name]
        return exact or [i for i, heading in enumerate(self.header) if folded(heading) == folded(name)]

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
        texts = dict.fromkeys(cell for cell in cells if type(cell) is str)
        spelling = Spelling(islice(texts, 2000))
        for cell in texts:
            try:
                read[cell] = (spelling if spelling.is_clear else self.spelling).value(cell)
            except Ambiguous:
                cure = "Write numbers with one kind of decimal mark and no thousands separators, or save as Parquet."
                raise self._refuse(cells.index(cell), position, f"which may or may not be thousands. {cure}") from None
        return [read[cell] if type(cell) is str else None if _is_nan(cell) else cell for cell in cells]

    def numbers(self, column: str | int) -> np.ndarray:
        """A column of numbers, with NaN where one is missing."""
        values = [None if cell == "null" else cell for cell in self.values(column)]  # elsewhere it may name a scenario
        for row, value in enumerate(values):
            if value is not None and not isinstance(value, int | float):
                cure = "Write one kind of decimal mark and no thousands separators; leave a missing value empty or NA."
                raise self._refuse(row, self._position(column), f"which is not a number. {cure}")
        return np.array(values, float)

    def texts(self, column: str | int) -> list[Any]:
        """The cells of a column, with text as it was written."""
        cells = self.columns[self._position(column)]
        return [tidy(cell) or None if type(cell) is str else None if _is_nan(cell) else cell for cell in cells]

    def is_text(self, column: str | int) -> bool:
        """Whether the file says that a column is text, and reading it as numbers would change it, as for "1.10"."""
        if self.unit == "line":
            return False
        pairs = zip(self.texts(column), self.values(column), strict=True)
        return any(type(cell) is str and cell != text(value) for cell, value in pairs)

    def labels(self, column: str | int, as_text: bool = False) -> list[Label]:
        """A column of levels. Two that differ only in case or spacing are refused, as a likely slip."""
        found = [plain(as_label(cell)) for cell in (self.texts(column) if as_text else self.values(column))]
        spellings: dict[str, str] = {}
        for label in dict.fromkeys(label for label in found if isinstance(label, str)):
            if (first := spellings.setdefault(folded(label), label)) != label:
                message = f"{self.header[self._position(column)]} is {label!r} here and {first!r} above"
                raise InputError(f"{self.place(found.index(label))}: {message}. Spell them alike, or make them differ.")
        return found


def would_pool(tables: Sequence[Table], column: str) -> bool:
    """Whether two labels of a column would be one number, as "1.1" and "1.10" would. 1 and 1.0 are one anyway."""
    spellings: dict[Any, set[str]] = {}
    for table in tables:
        for cell, value in zip(table.texts(column), table.values(column), strict=True):
            if type(cell) is str and is_number(value) and re.fullmatch(r"\d+|\d+\.\d*[1-9]0*", cell):
                spellings.setdefault(value, set()).add(cell)
    return any(len(cells) > 1 for cells in spellings.values())


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and cell != cell
