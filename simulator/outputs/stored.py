"""Make outputs from what a folder stores, without its config file: again for a finished run, or early for another."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from simulator.config.document import Place
from simulator.config.model import checked, entries
from simulator.errors import InputError, RunError
from simulator.measure.kinds import KINDS
from simulator.outputs.write import Report, write_outputs
from simulator.plan.cells import Cell
from simulator.plan.experiment import Experiment
from simulator.report.layout import FIGURE_KINDS
from simulator.runner.replay import is_as_stored, stored_plan
from simulator.store.folder import PARTIAL, Folder, Outputs
from simulator.store.index import Index
from simulator.store.record import Record, to_json
from simulator.study.loading import study_imports
from simulator.validate.hooks import Hooks
from simulator.values import describe, grouped


def stored_experiment(
    folder: Folder,
    record: Record,
    may_load_study: bool,
    functions: dict[str, Any] | None = None,
    origins: dict[Place, str] | None = None,
) -> tuple[Experiment, Hooks | None]:
    """A folder's experiment. The study is loaded only if measures or drawings of its own need it.

    Drawings show the study's data, so the hooks are None unless it still gives what is stored. `origins`
    names the source of any part of the config that is not the stored one.
    """
    document = replace(folder.document(record), origins=origins or {})
    cells = grouped(folder.cells(), lambda cell: cell.is_added)
    experiment = Experiment(document, checked(document), cells[False], added=cells.get(True, []))
    listed = entries("measures", experiment.config.measures)
    names = [settings.measure if name in KINDS and KINDS[name].compare else name for _, name, settings in listed]
    measures = [name for name in names if name and name not in KINDS]
    drawings = [name for _, name, _ in entries("figures", experiment.config.figures) if name not in FIGURE_KINDS]
    if not may_load_study or not (measures or drawings):
        return experiment, None
    try:
        plan = stored_plan(folder, functions)
    except InputError as error:
        if measures and record.status == "complete":
            raise InputError(f"The measure {measures[0]} needs the study, but: {error}") from None
        return experiment, None
    return replace(experiment, study=plan.study), Hooks(plan) if drawings and is_as_stored(folder, plan) else None


def rebuild(folder: Folder) -> Folder:
    """Write the summary and the report of a folder again, and return the folder that has them.

    For an unfinished run that is its `partial` folder, and the run is not disturbed.
    """
    with study_imports():
        if folder.existing_record().status == "unfinished":
            with tempfile.TemporaryDirectory() as scratch:
                outputs = Outputs(Path(scratch))
                write_partial(folder, outputs, has_report=True)
                return Folder(folder.shown / PARTIAL) if folder.show_partial(outputs) else folder
        if folder.existing_record().status == "partial":
            raise InputError(f"{folder.shown} is a partial report. Name the results folder that holds it.")
        with folder.locked():
            record = replace(folder.finished_record(needs_summary=False), stamp=None)  # measures may have been edited
            experiment, hooks = stored_experiment(folder, record, may_load_study=True)
            index = Index(folder.parts, {cell.shelf for cell in experiment.cells})
            for cell in experiment.cells + experiment.added:
                if index.missing(cell, 0, cell.replicates):
                    cure = "Run the config again to compute them. Nothing has been changed."
                    raise RunError(f"Stored replicates of {cell} are missing or damaged. {cure}")
            replace_outputs(folder, experiment, record, index, Report(hooks))
    return folder


def replace_outputs(
    folder: Folder, experiment: Experiment, record: Record, index: Index, report: Report | None
) -> None:
    """Give a locked folder new outputs from replicates that are all stored."""
    outputs = Outputs(folder.scratch / "outputs")
    record = write_outputs(outputs, experiment, record, index, folder.shown, report)
    record = replace(record, figures={})  # a run must not keep them, since the study's drawings may have been edited
    folder.finish(outputs, record, experiment.cells + experiment.added)


def write_partial(folder: Folder, outputs: Outputs, has_report: bool) -> tuple[Experiment, Index]:
    """Write outputs from each cell's unbroken first replicates. Later ones would over-represent the quick replicates.

    Only a report loads the study. Returns the experiment as far as it was used, and the index.
    """
    with folder.locks.briefly():
        record = folder.existing_record()
        experiment, hooks = stored_experiment(folder, record, may_load_study=False)
    if has_report:
        experiment, hooks = stored_experiment(folder, record, may_load_study=True)
    index, cells = Index(folder.parts, {cell.shelf for cell in experiment.cells}), []
    wanted = {cell.id: cell.replicates for cell in experiment.cells}
    for cell in experiment.cells:
        gaps = index.missing(cell, 0, cell.replicates)
        cells.append(replace(cell, replicates=gaps[0][0]) if gaps else cell)
    experiment = replace(experiment, cells=cells)
    progress = [_progress(alike, wanted) for alike in grouped(cells, lambda cell: cell.condition).values()]
    done = sum(cell.replicates for cell in cells) / sum(wanted.values())
    note = f"These results are partial: they use the first {done:.0%} of the replicates, and the run has not finished."
    record = replace(record, status="partial", progress=progress, run_notes=[note])
    record = write_outputs(outputs, experiment, record, index, folder.shown, Report(hooks) if has_report else None)
    outputs.write("run.json", to_json(replace(record, outputs=dict(outputs.checksums)).fields(), 1))
    return experiment, index


def _progress(cells: list[Cell], wanted: dict[tuple[int, str], int]) -> dict[str, Any]:
    """How far a condition's slowest method has got."""
    return {
        "condition": describe(cells[0].levels) or "the only condition",
        "stored": min(cell.replicates for cell in cells),
        "wanted": wanted[cells[0].id],
    }
