"""The summary as Parquet and as CSV, unrounded."""

import io
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from simulator.store import arrow
from simulator.tabular.write import csv_bytes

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
