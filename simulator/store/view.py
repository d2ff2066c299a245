"""Build `replicates/`: exactly the current config's rows, in order, with one schema for each method.

A part that is wholly current is hard-linked, at no cost in time or space. The rest is written again.
"""

import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from simulator.plan.cells import Cell
from simulator.store.index import Index, Span
from simulator.store.parts import Provenance, Types, label_fields, labels_hash, write_part
from simulator.values import folder_names, grouped

FILE_BYTES = 2**25

Contents = list[tuple[Cell, Span]]


def build_view(index: Index, cells: list[Cell], folder: Path) -> dict[Path, str]:
    """Fill an empty folder, and return the checksum of each file."""
    fields, types, checksums = label_fields(cells), index.types(cells), {}
    homes = folder_names(fields)
    for method, alike in grouped(cells, lambda cell: cell.method).items():
        (home := folder / homes[method]).mkdir(parents=True)
        by_variant = grouped(alike, lambda cell: cell.variant).values()
        wanted = [(cell, span) for variant in by_variant for cell in variant for span in index.held(cell)]
        for number, (contents, is_whole) in enumerate(_files(wanted, fields[method], types[method])):
            path = home / f"{number:07}.parquet"
            if is_whole:
                checksums[path] = _link(contents[0][1].part.path, path)
            else:
                with open(path, "wb") as sink:
                    rows = list(index.rows(contents))
                    checksums[path] = write_part(sink, rows, fields[method], Provenance(), types[method])
    return checksums


def _files(wanted: Contents, fields: pa.Schema, types: Types) -> Iterator[tuple[Contents, bool]]:
    """The contents of each file, and whether they are the whole of a stored part as it stands."""
    pending: Contents = []
    nbytes = 0.0
    for part, group in itertools.groupby(wanted, key=lambda pair: pair[1].part):
        contents = list(group)
        is_whole = _is_whole(contents, fields, types)
        if pending and (is_whole or nbytes > FILE_BYTES):
            yield pending, False
            pending, nbytes = [], 0
        if is_whole:
            yield contents, True
        else:
            pending += contents
            row_bytes = max(part.path.stat().st_size / part.rows, 8 * (1 + len(types)))
            nbytes += row_bytes * sum(span.stop - span.start for _, span in contents)
    if pending:
        yield pending, False


def _is_whole(contents: Contents, fields: pa.Schema, types: Types) -> bool:
    part = contents[0][1].part
    rows = [0, *itertools.accumulate(span.stop - span.start for _, span in contents)]
    return (
        rows == [*(span.row for _, span in contents), part.rows]
        and list(part.types.items()) == list(types.items())
        and part.labels_hash == labels_hash([cell for cell, _ in contents], fields)
    )


def _link(part: Path, path: Path) -> str:
    try:
        os.link(part, path)
    except OSError:  # a file system without hard links
        shutil.copyfile(part, path)
    return part.name.partition("-")[0]
