"""Find, and on request delete, the stored work that some cells do not use."""

import shutil
from pathlib import Path

from simulator.plan.cells import Cell
from simulator.store.folder import Folder
from simulator.store.index import Index, Part
from simulator.store.parts import label_fields
from simulator.store.view import Contents
from simulator.values import grouped


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*.parquet"))


def _in_use(index: Index, cells: list[Cell]) -> dict[Part, Contents]:
    distinct = {(cell.shelf, cell.key): cell for cell in sorted(cells, key=lambda cell: cell.replicates)}
    return grouped(((cell, span) for cell in distinct.values() for span in index.held(cell)), lambda pair: pair[1].part)


def _fraction_used(part: Part, used: Contents) -> float:
    return sum(span.stop - span.start for _, span in used) / part.rows


def superseded_bytes(folder: Folder, index: Index, cells: list[Cell]) -> int:
    """About how much `delete_superseded` would free."""
    used = (part.path.stat().st_size * _fraction_used(part, spans) for part, spans in _in_use(index, cells).items())
    return _size(folder.parts) - round(sum(used))


def delete_other_shelves(folder: Folder, cells: list[Cell]) -> int:
    """Keep only the shelves of these cells, and return the bytes freed."""
    before, current = _size(folder.parts), {cell.shelf for cell in cells}
    for shelf in folder.parts.glob("*"):
        if shelf.name not in current:
            shutil.rmtree(shelf)
    return before - _size(folder.parts)


def delete_superseded(folder: Folder, index: Index, cells: list[Cell]) -> int:
    """Keep only the rows of these cells, and return the bytes freed.

    Whole shelves and parts go first, since the disk may be full. Any other part goes only once its rows are safe.
    """
    before, fields, in_use = _size(folder.parts), label_fields(cells), _in_use(index, cells)
    delete_other_shelves(folder, cells)
    for path in [*index.damaged, *(part.path for part in index.parts if part not in in_use)]:
        path.unlink()
    for part, used in in_use.items():
        if _fraction_used(part, used) < 1:
            index.write(list(index.rows(used)), fields[used[0][0].method], part.provenance, folder.scratch)
            part.path.unlink()
    return before - _size(folder.parts)
