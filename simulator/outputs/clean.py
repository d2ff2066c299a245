"""`simulator clean`: delete the stored work that neither the last run nor its config file wants."""

from dataclasses import replace
from pathlib import Path

from simulator.config.locate import open_config
from simulator.config.model import checked
from simulator.errors import InputError, listing
from simulator.plan.cells import Cell
from simulator.plan.plan import Plan
from simulator.store.clean import delete_other_shelves, delete_superseded
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.store.record import Record
from simulator.study.loading import study_imports
from simulator.study.study import load_study


def clean(folder: Folder) -> int:
    """Clean a folder, finished or not, and return the bytes freed."""
    folder.existing_record()
    with study_imports(), folder.locked():
        record = folder.existing_record()
        wanted = _wanted_by_file(folder, record)
        cells = [*folder.cells(), *wanted]
        if checked(folder.document(record)).has_search and (wanted or record.status != "complete"):
            return delete_other_shelves(folder, cells)  # the levels that its search wants are not known
        return delete_superseded(folder, Index(folder.parts, {cell.shelf for cell in cells}), cells)


def _wanted_by_file(folder: Folder, record: Record) -> list[Cell]:
    """The cells of the config file as it stands, which a run with --set or --replicates may have left out."""
    if not record.config_file or not (record.changes or Path(record.config_file).is_file()):
        return []
    try:
        document = open_config(record.config_file)
        if not record.changes and document.data == record.config:
            return []
        plan = Plan(document, *load_study(document))
    except InputError as error:
        cause = (
            f"The last run changed its config ({listing(record.changes)})" if record.changes else "The config changed"
        )
        raise InputError(
            f"{cause}, and what the config itself wants is unknown, so nothing is deleted. {error}"
        ) from None
    found = []
    for cell in plan.cells:
        shelves = folder.shelves(cell.shelf)
        last = record.shelves.get(cell.method)
        found += [replace(cell, shelf=shelf) for shelf in ([last] if last in shelves else shelves)]
    return found
