"""The summary as Parquet and as CSV, unrounded."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from simulator.store import arrow
from simulator.values import text

_TYPES = dict.fromkeys(("method", "outcome", "measure", "versus", "where", "mcse_caution"), pa.string())
_TYPES |= dict.fromkeys(("value", "mcse", "mc_low", "mc_high", "exact_value", "variance_gain"), pa.float64())


def summary_parquet(columns: dict[str, list[Any]]) -> bytes:
    """The contents of summary.parquet."""
    arrays = [arrow.labels(values, _TYPES.get(name) or arrow.label_type(values)) for name, values in columns.items()]
    pq.write_table(pa.Table.from_arrays(arrays, list(columns)), sink := io.BytesIO())
    return sink.getvalue()


def summary_csv(columns: dict[str, list[Any]]) -> bytes:
    """The contents of summary.csv."""
    return csv_bytes([columns, *zip(*columns.values(), strict=True)])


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
