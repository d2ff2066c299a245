"""Which replicates are stored, and where. The parts themselves are the only record."""

import bisect
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simulator.plan.cells import Cell
from simulator.store import arrow
from simulator.store.elements import ElementCache
from simulator.store.parts import (
    ORDER,
    Cost,
    Incident,
    OutcomeType,
    Provenance,
    Rows,
    Types,
    checksum,
    column_name,
    merge_types,
    write_part,
)
from simulator.values import grouped

Range = tuple[int, int]


@dataclass(eq=False)
class Part:
    """A stored file of replicates."""

    path: Path
    provenance: Provenance
    labels_hash: str
    types: Types
    rows: int
    group_rows: int


class Span(NamedTuple):
    """Replicates start..stop of one cell, which begin at this row of a part."""

    start: int
    stop: int
    part: Part
    row: int
    outcome_types: list[OutcomeType]
    incidents: list[Incident]
    largest_block: int
    cost: Cost

    def clip(self, start: int, stop: int) -> Span:
        """The replicates of the span that lie in a range."""
        start, stop = max(start, self.start), min(stop, self.stop)
        if (start, stop) == (self.start, self.stop):
            return self
        return self._replace(start=start, stop=stop, row=self.row + start - self.start)


class Index:
    """The stored replicates on some shelves. Where parts overlap, the later generation counts."""

    def __init__(self, root: Path, shelves: Iterable[str] = (), verify: bool = True) -> None:
        """Read the footers of the parts on some shelves. With `verify`, check every byte of them too."""
        self.root, self.verify = root, verify
        self.parts: list[Part] = []
        self.damaged: list[Path] = []
        self.spans: dict[tuple[str, str], list[Span]] = defaultdict(list)
        self._decoded = lru_cache(maxsize=24)(self._decode)
        self._elements = ElementCache(root.parent)
        self.open(shelves)

    def open(self, shelves: Iterable[str]) -> None:
        """Add the parts on some shelves."""
        paths = [path for shelf in shelves for path in sorted((self.root / shelf).glob("*.parquet"))]
        with ThreadPoolExecutor(4) as threads:
            found = list(threads.map(lambda path: _open(path, self.verify), paths))
        self.damaged += [path for path, opened in zip(paths, found, strict=True) if opened is None]
        for part, spans in sorted(filter(None, found), key=lambda opened: opened[0].provenance.generation):
            self._add(part, spans)

    def close(self, shelf: str) -> None:
        """Forget a shelf."""
        self.parts = [part for part in self.parts if part.path.parent.name != shelf]
        self.spans = defaultdict(list, {key: spans for key, spans in self.spans.items() if key[0] != shelf})

    def next_generation(self) -> int:
        """A generation that counts above all that is stored."""
        return 1 + max((part.provenance.generation for part in self.parts), default=0)

    def commit(self, written: Path, shelf: str, hashed: str) -> None:
        """Move a finished part onto its shelf, in one step that either happens or does not."""
        (self.root / shelf).mkdir(parents=True, exist_ok=True)
        path = written.replace(self.root / shelf / f"{hashed}-{os.urandom(6).hex()}.parquet")
        self._add(*_describe(path))

    def write(self, spans: list[Rows], fields: pa.Schema, provenance: Provenance, scratch: Path) -> None:
        """Store rows that this process holds as one new part."""
        with open(scratch / "part", "wb") as sink:
            hashed = write_part(sink, spans, fields, provenance._replace(generation=self.next_generation()))
        self.commit(scratch / "part", spans[0].cell.shelf, hashed)

    def _add(self, part: Part, spans: list[tuple[str, Span]]) -> None:
        self.parts.append(part)
        for key, span in spans:
            held = self.spans[part.path.parent.name, key]
            first, last = _overlapping(held, span.start, span.stop)
            before = [old.clip(old.start, span.start) for old in held[first:last][:1] if old.start < span.start]
            after = [old.clip(span.stop, old.stop) for old in held[first:last][-1:] if old.stop > span.stop]
            held[first:last] = [*before, span, *after]

    def held(self, cell: Cell, start: int = 0, stop: int | None = None) -> list[Span]:
        """The stored spans of a cell, by default within the replicates that it asks for."""
        stop = cell.replicates if stop is None else stop
        held = self.spans.get((cell.shelf, cell.key), [])
        if len(held) == 1 and start <= held[0].start and held[0].stop <= stop:
            return held.copy()
        return [span.clip(start, stop) for span in held[slice(*_overlapping(held, start, stop))]]

    def missing(self, cell: Cell, start: int, stop: int) -> list[Range]:
        """The ranges of a cell's replicates that are not stored."""
        edges = [start, *(edge for span in self.held(cell, start, stop) for edge in span[:2]), stop]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]

    def incidents(self, cell: Cell) -> Iterator[tuple[Incident, list[Range]]]:
        """Each stored incident of a cell, with the current replicates that it hit."""
        for span in self.held(cell):
            for incident in span.incidents:
                first = bisect.bisect_right(incident.ranges, span.start, key=lambda r: r[1])
                last = bisect.bisect_left(incident.ranges, span.stop, key=lambda r: r[0])
                if ranges := [(max(a, span.start), min(b, span.stop)) for a, b in incident.ranges[first:last]]:
                    yield incident, ranges

    def types(self, cells: list[Cell]) -> dict[str, Types]:
        """The stored columns of each method's outcomes."""
        types = {}
        for method, alike in grouped(cells, lambda cell: cell.method).items():
            observed = (seen for cell in alike for seen in self.outcome_types(cell) if seen.kind != ORDER)
            found = dict.fromkeys((seen.outcome, seen.kind, *seen.names) for seen in observed)
            named = {outcome for outcome, _, *element in found if element}
            columns = [
                (column_name(outcome, *element) if element else outcome, arrow.KINDS[kind])
                for outcome, kind, *element in found
                if element or outcome not in named
            ]
            merged = merge_types(method, columns)
            types[method] = {name: pa.float64() if kind == pa.null() else kind for name, kind in merged.items()}
        return types

    def outcome_types(self, cell: Cell) -> list[OutcomeType]:
        """What the replicates that a cell asks for have returned."""
        return [seen for span in self.held(cell) for seen in span.outcome_types if seen.replicate < span.stop]

    def read(self, cell: Cell, outcome: str, element: int | None, start: int, stop: int) -> np.ndarray:
        """One outcome of some replicates, with NaN where it is missing."""
        runs = []
        for span in self.held(cell, start, stop):
            for group, first, last in _groups(span):
                key, kind, values = (span.part, group, outcome), span.part.types.get(outcome), None
                if kind == arrow.VECTOR and element is not None:
                    values = self._elements.element(key, element, partial(self._decode, *key))
                elif kind not in (None, arrow.VECTOR):
                    values = self._decoded(*key)
                runs.append(np.full(last - first, np.nan) if values is None else values[first:last])
        return runs[0] if len(runs) == 1 else np.concatenate(runs or [np.empty(0)])

    def _group(self, part: Part, group: int, names: list[str]) -> pa.Table:
        with pa.OSFile(str(part.path)) as source:
            file = pq.ParquetFile(source, metadata=_footer(part.path), pre_buffer=False)
            return file.read_row_group(group, names, use_threads=False)

    def _decode(self, part: Part, group: int, outcome: str) -> np.ndarray:
        return arrow.to_numpy(self._group(part, group, [outcome])[outcome].chunk(0))

    def rows(self, wanted: list[tuple[Cell, Span]]) -> Iterator[Rows]:
        """Stored spans, read back so that they can be written again."""
        read = lru_cache(maxsize=32)(lambda part, group: self._group(part, group, list(part.types)))
        for cell, span in wanted:
            tables = [read(span.part, group).slice(first, last - first) for group, first, last in _groups(span)]
            outcomes = {name: [c for table in tables for c in table[name].chunks] for name in span.part.types}
            yield Rows(
                cell, span.start, span.stop, outcomes, span.outcome_types, span.incidents, span.largest_block, span.cost
            )


def _overlapping(held: list[Span], start: int, stop: int) -> Range:
    return bisect.bisect_right(held, start, key=lambda p: p.stop), bisect.bisect_left(held, stop, key=lambda p: p.start)


def _groups(span: Span) -> Iterator[tuple[int, int, int]]:
    """The row groups that hold a span, and its rows within each."""
    size, end = span.part.group_rows, span.row + span.stop - span.start
    for group in range(span.row // size, (end - 1) // size + 1):
        yield group, max(span.row - group * size, 0), min(end - group * size, size)


@lru_cache(maxsize=256)  # a part never changes
def _footer(path: Path) -> pq.FileMetaData:
    with pa.OSFile(str(path)) as source:
        return pq.read_metadata(source)


def _open(path: Path, verify: bool) -> tuple[Part, list[tuple[str, Span]]] | None:
    if verify and not path.name.startswith(checksum(path)):
        return None
    try:
        return _describe(path)
    except OSError, ValueError, KeyError, TypeError:
        return None


def _describe(path: Path) -> tuple[Part, list[tuple[str, Span]]]:
    footer = _footer(path)
    fields = list(footer.schema.to_arrow_schema())
    about = json.loads(footer.metadata[b"simulator"])
    outcomes = fields[[f.name for f in fields].index("replicate") + 1 :]
    types = {f.name: f.type for f in outcomes}
    provenance = Provenance(**{name: about[name] for name in Provenance._fields if name in about})
    part = Part(path, provenance, about["labelling"], types, footer.num_rows, footer.row_group(0).num_rows)
    spans, row, costs = [], 0, iter(about.get("costs", []))
    for key, start, stop, outcome_types, incidents, largest_block in about["pieces"]:
        span = Span(
            start=start,
            stop=stop,
            part=part,
            row=row,
            outcome_types=[OutcomeType(*seen) for seen in outcome_types],
            incidents=[Incident(**incident) for incident in incidents],
            largest_block=largest_block,
            cost=Cost(*next(costs, ())),
        )
        spans.append((key, span))
        row += stop - start
    return part, spans
