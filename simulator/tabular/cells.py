"""Read the text of a table's cells as numbers, booleans or missing values."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

_MISSING = re.compile(r"|\.[a-z]?|#?N/?A|<NA>|NaN|(?-i:NULL)", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BOOLEANS = {"true": True, "false": False}


class Ambiguous(Exception):
    """A number may have a decimal mark or a thousands separator."""


def tidy(cell: str) -> str:
    """A cell's text without outer spaces, and in one Unicode form."""
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell).strip()


def _as_number(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")


def looks_numeric(cell: Any) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    if not isinstance(cell, str):
        return isinstance(cell, int | float)
    return bool(_NUMBER.fullmatch(_as_number(tidy(cell)).replace(",", ".")))


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A name without the differences that typing makes: letter case, width, spaces and a full stop."""
    return re.sub(r"[\s\0]|\.$", "", unicodedata.normalize("NFKC", name).casefold())


def as_label(cell: Any) -> Any:
    """A cell that is no number or text, such as a date, as text."""
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return cell if cell is None or isinstance(cell, int | float | str) else str(cell)


class Spelling:
    """How a file writes its numbers, as some of its cells show.

    "1,234" and "1.234" are read only if other numbers show which mark is the decimal one. In a file that is not
    separated by semicolons and has no decimal comma, that is the point.
    """

    def __init__(self, cells: Iterable[str] = (), separator: str = ",") -> None:
        numbers = [_as_number(tidy(cell)) for cell in set(cells) if looks_numeric(cell)]
        clear = [number for number in numbers if not _MAY_BE_THOUSANDS.fullmatch(number)]
        has_commas, has_points = (any(mark in number for number in clear) for mark in ",.")
        self.is_clear = has_commas != has_points
        self._is_decimal = {
            ",": has_commas and not has_points,
            ".": not has_commas and (has_points or separator != ";"),
        }

    def value(self, cell: str) -> bool | int | float | str | None:
        """What a cell holds. Raises Ambiguous."""
        if _MISSING.fullmatch(text := tidy(cell)):
            return None
        number = _as_number(text)
        if not _NUMBER.fullmatch(number.replace(",", ".")):
            return _BOOLEANS.get(text.lower(), text)
        if _MAY_BE_THOUSANDS.fullmatch(number) and not self._is_decimal[number[-4]]:
            raise Ambiguous
        return int(number) if number.lstrip("+-").isdigit() and len(number) < 20 else float(number.replace(",", "."))
