"""Write rows as CSV that a spreadsheet reads as they are."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from simulator.values import text


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    """Some rows as CSV."""
    csv.writer(sink := io.StringIO()).writerows(map(_field, row) for row in rows)
    return sink.getvalue().encode(errors="backslashreplace")


def _field(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        return (
            "'" + value
            if re.match(r"\s*[=+@-]|[\t\r]", value) and not re.fullmatch(r"-[\d.]+( \([\d.]+\))?", value)
            else value
        )
    if isinstance(value, bool):
        return text(value)
    return None if value != value else value
