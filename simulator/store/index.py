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
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simulator.plan.design import Cell
from simulator.store import arrow
from simulator.store.parts import Incident, Rows, Sighting, Types, checksum, merge_types, write_part
from simulator.store.spill import Spill
from simulator.values import grouped

Range = tuple[int, int]


@dataclass(eq=False)
class Part:
    path: Path
    generation: int
    labelling: str
    types: Types
    rows: int
    group_rows: int


class Piece(NamedTuple):
    """Replicates start..stop of one cell, which begin at this row of a part."""

    start: int
    stop: int
    part: Part
    row: int
    sightings: list[Sighting]
    incidents: list[Incident]
    largest_block: int

    def clip(self, start: int, stop: int) -> "Piece":
        start, stop = max(start, self.start), min(stop, self.stop)
        return self._replace(start=start, stop=stop, row=self.row + start - self.start)


class Index:
    """The stored replicates on some shelves. Where parts overlap, the later generation counts."""

    def __init__(self, root: Path, shelves: Iterable[str], verify: bool = True) -> None:
        self.root = root
        self.parts: list[Part] = []
        self.pieces: dict[tuple[str, str], list[Piece]] = defaultdict(list)
        self._decoded = lru_cache(maxsize=24)(self._decode)
        self._spill = Spill(root.parent)
        paths = [path for shelf in shelves for path in sorted((root / shelf).glob("*.parquet"))]
        with ThreadPoolExecutor(4) as threads:
            found = list(threads.map(lambda path: _open(path, verify), paths))
        self.damaged = [path for path, opened in zip(paths, found, strict=True) if opened is None]
        for part, pieces in sorted(filter(None, found), key=lambda opened: opened[0].generation):
            self._add(part, pieces)
        self.generation = 1 + max((part.generation for part in self.parts), default=0)

    def commit(self, written: Path, shelf: str, hashed: str) -> None:
        """Move a finished part onto its shelf, in one step that either happens or does not."""
        (self.root / shelf).mkdir(parents=True, exist_ok=True)
        path = written.replace(self.root / shelf / f"{hashed}-{os.urandom(6).hex()}.parquet")
        self._add(*_describe(path))

    def write(self, pieces: list[Rows], fields: pa.Schema, scratch: Path) -> None:
        """Store rows that this process holds as one new part."""
        with open(scratch / "part", "wb") as sink:
            hashed = write_part(sink, pieces, fields, None, self.generation)
        self.commit(scratch / "part", pieces[0].cell.shelf, hashed)

    def _add(self, part: Part, pieces: list[list[Any]]) -> None:
        self.parts.append(part)
        row = 0
        for key, start, stop, sightings, incidents, block in pieces:
            held = self.pieces[part.path.parent.name, key]
            first, last = _overlapping(held, start, stop)
            before = [p.clip(p.start, start) for p in held[first:last][:1] if p.start < start]
            after = [p.clip(stop, p.stop) for p in held[first:last][-1:] if p.stop > stop]
            about = [Sighting(*seen) for seen in sightings], [Incident(**incident) for incident in incidents], block
            piece = Piece(start, stop, part, row, *about)
            held[first:last] = [*before, piece, *after]
            row += stop - start

    def held(self, cell: Cell, start: int = 0, stop: int | None = None) -> list[Piece]:
        stop = cell.replicates if stop is None else stop
        held = self.pieces.get((cell.shelf, cell.key), [])
        return [piece.clip(start, stop) for piece in held[slice(*_overlapping(held, start, stop))]]

    def missing(self, cell: Cell, start: int, stop: int) -> list[Range]:
        edges = [start, *(edge for piece in self.held(cell, start, stop) for edge in piece[:2]), stop]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]

    def incidents(self, cell: Cell) -> Iterator[tuple[Incident, list[Range]]]:
        """Each stored incident of a cell, with the current replicates that it hit."""
        for piece in self.held(cell):
            for incident in piece.incidents:
                first = bisect.bisect_right(incident.ranges, piece.start, key=lambda r: r[1])
                last = bisect.bisect_left(incident.ranges, piece.stop, key=lambda r: r[0])
                if ranges := [(max(a, piece.start), min(b, piece.stop)) for a, b in incident.ranges[first:last]]:
                    yield incident, ranges

    def types(self, cells: list[Cell]) -> dict[str, Types]:
        """Each method's outcomes."""
        types = {}
        for method, own in grouped(cells, lambda cell: cell.method).items():
            seen = dict.fromkeys(sighting[:2] for cell in own for sighting in self._sightings(cell))
            merged = merge_types(method, ((name, arrow.KINDS[kind]) for name, kind in seen))
            types[method] = {name: pa.float64() if kind == pa.null() else kind for name, kind in merged.items()}
        return types

    def width(self, cell: Cell, outcome: str) -> int:
        return max((seen.width for seen in self._sightings(cell) if seen.outcome == outcome), default=0)

    def _sightings(self, cell: Cell) -> Iterator[Sighting]:
        return (seen for piece in self.held(cell) for seen in piece.sightings if seen.replicate < piece.stop)

    def read(self, cell: Cell, outcome: str, element: int | None, start: int, stop: int) -> np.ndarray:
        """One outcome of some replicates, with NaN where it is missing."""
        runs = []
        for piece in self.held(cell, start, stop):
            for group, first, last in _groups(piece):
                key, kind, values = (piece.part, group, outcome), piece.part.types.get(outcome), None
                if kind == arrow.VECTOR and element is not None:
                    values = self._spill.element(key, element, partial(self._decode, *key))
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

    def rows(self, wanted: list[tuple[Cell, Piece]]) -> Iterator[Rows]:
        """Stored pieces, read back so that they can be written again."""
        read = lru_cache(maxsize=32)(lambda part, group: self._group(part, group, list(part.types)))
        for cell, piece in wanted:
            tables = [read(piece.part, group).slice(first, last - first) for group, first, last in _groups(piece)]
            outcomes = {name: [c for table in tables for c in table[name].chunks] for name in piece.part.types}
            yield Rows(cell, piece.start, piece.stop, outcomes, piece.sightings, piece.incidents, piece.largest_block)


def _overlapping(held: list[Piece], start: int, stop: int) -> Range:
    return bisect.bisect_right(held, start, key=lambda p: p.stop), bisect.bisect_left(held, stop, key=lambda p: p.start)


def _groups(piece: Piece) -> Iterator[tuple[int, int, int]]:
    """The row groups that hold a piece, and its rows within each."""
    size, end = piece.part.group_rows, piece.row + piece.stop - piece.start
    for group in range(piece.row // size, (end - 1) // size + 1):
        yield group, max(piece.row - group * size, 0), min(end - group * size, size)


@lru_cache(maxsize=256)  # a part never changes
def _footer(path: Path) -> pq.FileMetaData:
    with pa.OSFile(str(path)) as source:
        return pq.read_metadata(source)


def _open(path: Path, verify: bool) -> tuple[Part, list[list[Any]]] | None:
    if verify and not path.name.startswith(checksum(path)):
        return None
    try:
        return _describe(path)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _describe(path: Path) -> tuple[Part, list[list[Any]]]:
    footer = _footer(path)
    fields = list(footer.schema.to_arrow_schema())
    about = json.loads(footer.metadata[b"simulator"])
    outcomes = fields[[f.name for f in fields].index("replicate") + 1 :]
    types = {f.name: f.type for f in outcomes}
    part = Part(path, about["generation"], about["labelling"], types, footer.num_rows, footer.row_group(0).num_rows)
    return part, about["pieces"]
