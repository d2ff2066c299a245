"""Build `replicates/`: exactly the current config's rows, in order, with one schema for each method.

A part that is wholly current is hard-linked, at no cost in time or space. The rest is written again.
"""

import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from simulator.plan.design import Cell
from simulator.store.index import Index, Piece
from simulator.store.parts import Types, label_fields, labelling, write_part
from simulator.values import file_name, grouped

FILE_VALUES = 2**22

Run = list[tuple[Cell, Piece]]


def build_view(index: Index, cells: list[Cell], folder: Path) -> dict[Path, str]:
    """Fill an empty folder, and return the checksum of each file."""
    fields, types, checksums = label_fields(cells), index.types(cells), {}
    for method, own in grouped(cells, lambda cell: cell.method).items():
        (home := folder / file_name(method)).mkdir(parents=True)
        by_variant = grouped(own, lambda cell: cell.variant).values()
        wanted = [(cell, piece) for variant in by_variant for cell in variant for piece in index.held(cell)]
        for number, (run, whole) in enumerate(_files(wanted, fields[method], types[method])):
            path = home / f"{number:07}.parquet"
            if whole:
                checksums[path] = _link(run[0][1].part.path, path)
            else:
                with open(path, "wb") as sink:
                    checksums[path] = write_part(sink, list(index.rows(run)), fields[method], types[method], 0)
    return checksums


def _files(wanted: Run, fields: pa.Schema, types: Types) -> Iterator[tuple[Run, bool]]:
    """The pieces for each file, and whether they are the whole of a stored part as it stands."""
    pending: Run = []
    size = 0
    for _, group in itertools.groupby(wanted, key=lambda pair: pair[1].part):
        run = list(group)
        whole = _is_whole(run, fields, types)
        if pending and (whole or size > FILE_VALUES):
            yield pending, False
            pending, size = [], 0
        if whole:
            yield run, True
        else:
            pending += run
            size += sum((p.stop - p.start) * (1 + len(types) + sum(seen.width for seen in p.sightings)) for _, p in run)
    if pending:
        yield pending, False


def _is_whole(run: Run, fields: pa.Schema, types: Types) -> bool:
    part = run[0][1].part
    rows = [0, *itertools.accumulate(piece.stop - piece.start for _, piece in run)]
    return (
        rows == [*(piece.row for _, piece in run), part.rows]
        and list(part.types.items()) == list(types.items())
        and part.labelling == labelling([cell for cell, _ in run], fields)
    )


def _link(part: Path, path: Path) -> str:
    try:
        os.link(part, path)
    except OSError:  # a file system without hard links
        shutil.copyfile(part, path)
    return part.name.partition("-")[0]
