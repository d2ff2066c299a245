"""A design that is given as a table, with a row for each condition."""

import difflib
from collections.abc import Iterator
from typing import Any

from simulator.config.document import Document, Place
from simulator.config.locate import table_rows
from simulator.tabular.cells import folded
from simulator.tabular.read import read_tables


def design_rows(
    document: Document, given: str | list[Any], place: Place, parameters: list[str]
) -> Iterator[tuple[Place, dict[str, Any]]]:
    """The place and the levels of each row of a file or of a list of rows. An empty cell has the level None.

    A column that is typed a little differently from one of the study's `parameters` is that parameter. One that
    nothing takes is a label, unless it looks like a misspelling.
    """
    rows = given if isinstance(given, list) else _read(document, given, place, parameters)
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise document.error(place, "a table is a file, or a list of rows such as {n: 10, shift: 0.5}.")
    columns = list(dict.fromkeys(name for row in rows for name in row))
    absent = {folded(name): name for name in parameters if name not in columns}
    names = {name: name if name in parameters else absent.pop(folded(name), name) for name in columns}
    for name in columns:
        if names[name] not in parameters and (near := difflib.get_close_matches(folded(name), absent, 1, 0.8)):
            cure = "Rename the column; if it is only a label, give it a name less like that."
            message = f"nothing takes the column '{name}'. Did you mean '{absent[near[0]]}'? {cure}"
            raise document.error((*place, -1), message)
    for name in columns:
        if names[name] in parameters and any(type(row.get(name)) in (int, float) for row in rows):
            _refuse_misspelt_numbers(document, place, name, [row.get(name) for row in rows])
    for number, row in enumerate(rows):
        yield (*place, number), {names[name]: row.get(name) for name in columns}


def _refuse_misspelt_numbers(document: Document, place: Place, name: str, levels: list[Any]) -> None:
    for number, level in enumerate(levels):
        if isinstance(level, str) and (level.startswith("#") or not any(map(str.isalpha, level))):
            cure = "Write it plainly, as in -1500.5, or leave the cell empty for the default."
            raise document.error((*place, number), f"{name} is '{level}', among numbers. {cure}")


def _read(document: Document, name: str, place: Place, parameters: list[str]) -> list[dict[str, Any]]:
    if not (path := document.folder / name).is_file():
        cure = "A design is a mapping of factors to levels, or the path of a table, relative to the config."
        raise document.error(place, f"there is no file {path}. {cure}")
    tables, taken = read_tables(path, parameters, may_lack_names=True), set(map(folded, parameters))
    columns = max((taken.intersection(map(folded, table.header)) for table in tables), key=len)
    tables = [table for table in tables if columns <= set(map(folded, table.header))]
    lines = [f"{table.source}:{line}" for table in tables for line in table.lines]
    document.origins[*place, -1] = str(path)
    document.origins |= {(*place, row): line for row, line in enumerate(lines)}
    return [row for table in tables for row in table_rows(table, lambda name: folded(name) in taken)]
