"""Find, and on request delete, the stored work that the current config does not use."""

import shutil
from pathlib import Path

from simulator.plan.design import Cell
from simulator.store.folder import Folder
from simulator.store.index import Index, Part, Piece
from simulator.store.parts import label_fields
from simulator.values import grouped


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*.parquet"))


def _in_use(index: Index, cells: list[Cell]) -> dict[Part, list[tuple[Cell, Piece]]]:
    distinct = {(cell.shelf, cell.key): cell for cell in sorted(cells, key=lambda cell: cell.replicates)}
    return grouped(((cell, piece) for cell in distinct.values() for piece in index.held(cell)), lambda p: p[1].part)


def _share(part: Part, used: list[tuple[Cell, Piece]]) -> float:
    return sum(piece.stop - piece.start for _, piece in used) / part.rows


def superseded_bytes(folder: Folder, index: Index, cells: list[Cell]) -> int:
    used = sum(part.path.stat().st_size * _share(part, pieces) for part, pieces in _in_use(index, cells).items())
    return _size(folder.parts) - round(used)


def delete_superseded(folder: Folder, index: Index, cells: list[Cell]) -> int:
    """Keep the current rows alone, and return the bytes freed. A part goes only once its current rows are safe."""
    before, fields, in_use = _size(folder.parts), label_fields(cells), _in_use(index, cells)
    for part in list(index.parts):
        used = in_use.get(part, [])
        if _share(part, used) == 1:
            continue
        if used:
            index.write(list(index.rows(used)), fields[used[0][0].method], folder.scratch)
        part.path.unlink()
    current = {cell.shelf for cell in cells}
    for shelf in folder.parts.glob("*"):
        if shelf.name not in current:
            shutil.rmtree(shelf)
    return before - _size(folder.parts)
