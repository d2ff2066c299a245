"""The summary as Parquet and as CSV, unrounded."""

import csv
import io
import re
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from simulator.store import arrow
from simulator.values import text

_TYPES = dict.fromkeys(("method", "outcome", "measure", "versus", "where", "mcse_caution"), pa.string())
_TYPES |= dict.fromkeys(("value", "mcse", "mc_low", "mc_high", "exact_value", "variance_gain"), pa.float64())


def summary_parquet(records: list[dict[str, Any]], names: list[str]) -> bytes:
    columns = {name: [record[name] for record in records] for name in names}
    arrays = [arrow.labels(values, _TYPES.get(name) or arrow.label_type(values)) for name, values in columns.items()]
    pq.write_table(pa.Table.from_arrays(arrays, names), sink := io.BytesIO())
    return sink.getvalue()


def summary_csv(records: list[dict[str, Any]], names: list[str]) -> bytes:
    writer = csv.writer(sink := io.StringIO())
    writer.writerow(map(_field, names))
    writer.writerows([_field(record[name]) for name in names] for record in records)
    return sink.getvalue().encode()


def _field(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        return "'" + value if re.match(r"\s*[=+@-]|[\t\r]", value) and not re.fullmatch(r"-[\d.]+", value) else value
    return text(value) if isinstance(value, bool) else None if value != value else value
