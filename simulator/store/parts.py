"""Write a part: one Parquet file that says which replicates it holds, named by its checksum."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_64

from simulator.errors import InputError
from simulator.plan.cells import Cell
from simulator.store import arrow
from simulator.study.dependencies import Dependencies
from simulator.values import digest, grouped

GROUP_ROWS = 2**17
GROUP_BYTES = 2**22  # of one outcome in one row group

ORDER = "order"

Types = dict[str, pa.DataType]


@dataclass
class Incident:
    """An error or warning, with the replicates that it hit."""

    kind: str  # "error" or "warning"
    group: str  # the message without its numbers
    message: str
    traceback: str
    ranges: list[list[int]] = field(default_factory=list)
    cause: str = ""  # "crash" or "timeout", where the error was not an exception
    timeout: float | None = None  # the limit that was passed
    has_bystanders: bool = False  # whole blocks failed, since their data could not be cut


class OutcomeType(NamedTuple):
    """The first replicate of some rows at which an outcome had this type and, for a vector, this length.

    Schemas and summaries come from those within the current replicates, so they do not depend on what else happens
    to be stored.
    """

    outcome: str
    kind: str
    width: int
    replicate: int
    names: Sequence[str] = ()  # the name of one element; or, for the kind ORDER, all the names that a replicate gave


def column_name(outcome: str, element: str) -> str:
    """The stored column of a named element."""
    return f"{outcome}.{element}"


class Cost(NamedTuple):
    """In seconds: one replicate's data and analysis, and the condition's `prepare`."""

    replicate: float = 0.0
    prepare: float = 0.0


class Rows(NamedTuple):
    """Consecutive replicates of one cell."""

    cell: Cell
    start: int
    stop: int
    outcomes: dict[str, list[pa.Array]]
    outcome_types: list[OutcomeType]
    incidents: list[Incident]
    largest_block: int
    cost: Cost = Cost()

    def nbytes(self) -> int:
        """About how much the outcomes take, in memory and on disk."""
        total = 0
        for chunks in self.outcomes.values():
            is_wide = any(chunk.type in (arrow.VECTOR, pa.string()) for chunk in chunks)
            total += sum(chunk.nbytes for chunk in chunks) if is_wide else 8 * (self.stop - self.start)
        return total


class Provenance(NamedTuple):
    """Under which circumstances a part was computed."""

    generation: int = 0  # where parts overlap, the higher counts
    dependencies: Dependencies = {}
    code_hash: str = ""  # of all the study's code
    processor: str = ""


def label_fields(cells: list[Cell]) -> dict[str, pa.Schema]:
    """Each method's factor and option columns."""
    factors = _fields([cell.levels for cell in cells])
    by_method = grouped(cells, lambda cell: cell.method)
    return {name: pa.schema(factors + _fields([cell.options for cell in alike])) for name, alike in by_method.items()}


def _fields(rows: list[dict[str, Any]]) -> list[pa.Field]:
    columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    return [pa.field(name, arrow.label_type(column), nullable=None in column) for name, column in columns.items()]


def merge_types(method: str, pairs: Iterable[tuple[str, pa.DataType]]) -> Types:
    """One type for each outcome of a method."""
    types: Types = {}
    for name, kind in pairs:
        if name in types and kind != types[name]:
            if (common := arrow.common_type(types[name], kind)) is None:
                message = f"{method} returns '{name}' both as {_words(types[name])} and as {_words(kind)}."
                raise InputError(f"{message} Return one kind of value; NaN or None marks a missing one.")
            kind = common
        types[name] = kind
    return types


def _words(kind: pa.DataType) -> str:
    return "text" if kind == pa.string() else "a vector" if pa.types.is_list(kind) else "a number"


def labels_hash(cells: Iterable[Cell], fields: pa.Schema) -> str:
    """Identifies the contents of a part's factor and option columns."""
    return digest([(f.name, str(f.type), f.nullable) for f in fields], [cell.labels for cell in cells])


def write_part(
    sink: IO[bytes], spans: list[Rows], fields: pa.Schema, provenance: Provenance, types: Types | None = None
) -> str:
    """Write some rows in order, and return the checksum. Outcomes take the given types, or else their own."""
    if types is None:
        found = ((name, chunk.type) for rows in spans for name, chunks in rows.outcomes.items() for chunk in chunks)
        types = merge_types(spans[0].cell.method, found)
    outcomes = {name: _column(spans, name, kind) for name, kind in types.items()}
    ends = np.cumsum([rows.stop - rows.start for rows in spans])
    wide = [column for column in outcomes.values() if column.type in (arrow.VECTOR, pa.string())]
    step = max(1, min([GROUP_ROWS, *(int(GROUP_BYTES * ends[-1] // (column.nbytes + 1)) for column in wide)]))
    text = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema(
        [f.with_type(text) if f.type == pa.string() else f for f in fields]
        + [pa.field("replicate", pa.int64(), nullable=False), *types.items()]
    )
    checked = _Checksummed(sink)
    with pq.ParquetWriter(
        checked,
        schema,
        compression="none",  # random floats do not compress, and the rest encodes to almost nothing
        use_dictionary=[*fields.names, *(name for name, kind in types.items() if kind in (pa.int64(), pa.string()))],
        column_encoding={"replicate": "DELTA_BINARY_PACKED"},
        write_statistics=False,
        write_batch_size=2**14,
        store_schema=False,  # so that text reads back as text, not as a category
    ) as writer:
        for first in range(0, ends[-1], step):
            last = min(first + step, ends[-1])
            columns = _identifying_columns(spans, ends, first, last, fields)
            columns += [column.slice(first, last - first) for column in outcomes.values()]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
        about = provenance._asdict() | {
            "labelling": labels_hash([rows.cell for rows in spans], fields),
            "pieces": [
                [r.cell.key, r.start, r.stop, r.outcome_types, [vars(i) for i in r.incidents], r.largest_block]
                for r in spans
            ],
            "costs": [rows.cost for rows in spans],
        }
        writer.add_key_value_metadata({"simulator": json.dumps(about)})
    return checked.hash.hexdigest()


def _column(spans: list[Rows], name: str, kind: pa.DataType) -> pa.ChunkedArray:
    chunks = [c for rows in spans for c in rows.outcomes.get(name) or [pa.nulls(rows.stop - rows.start, kind)]]
    chunks = [pa.nulls(len(c), kind) if c.type != kind and c.null_count == len(c) else c for c in chunks]
    return pa.chunked_array([chunk if chunk.type == kind else chunk.cast(kind, safe=False) for chunk in chunks], kind)


def _identifying_columns(spans: list[Rows], ends: np.ndarray, first: int, last: int, fields: pa.Schema) -> list[Any]:
    """The factor, option and replicate columns for rows first..last of a part."""
    chosen = slice(np.searchsorted(ends, first, "right"), np.searchsorted(ends, last) + 1)
    counts = np.diff(np.minimum(ends[chosen], last), prepend=first)
    labels = [rows.cell.labels for rows in spans[chosen]]
    columns = [arrow.repeated([row.get(f.name) for row in labels], counts, f.type) for f in fields]
    shifts = np.array([rows.stop for rows in spans[chosen]], np.int64) - ends[chosen]
    return [*columns, arrow.numbers(np.arange(first, last, dtype=np.int64) + np.repeat(shifts, counts))]


class _Checksummed:
    closed = False

    def __init__(self, sink: IO[bytes]) -> None:
        self.sink, self.hash = sink, xxh3_64()

    def write(self, data: bytes) -> int:
        self.hash.update(data)
        return self.sink.write(data)


def checksum(path: Path) -> str:
    """The XXH3 hash of a file."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()  # type: ignore[arg-type]
