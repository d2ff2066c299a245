"""Write the summary, the replicates and the report into a folder of new outputs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from simulator.config.document import Document
from simulator.config.model import Config
from simulator.errors import InputError, first_function
from simulator.measure import claims
from simulator.measure.digest import digest
from simulator.measure.incidents import IncidentTotal, incident_totals, missing_totals
from simulator.measure.ranking import rank
from simulator.measure.reader import Reader, reading
from simulator.measure.rows import Row
from simulator.measure.summary import Summary, summarise, summary_table
from simulator.outputs.drawings import bind_drawing
from simulator.outputs.summary import summary_csv, summary_parquet
from simulator.plan.cells import Cell
from simulator.plan.experiment import Experiment
from simulator.report.choose import figures_of
from simulator.report.figure_set import Shown, figure_set
from simulator.report.findings import claim_wording, drivers, findings
from simulator.report.notes import idle_labels, notes
from simulator.report.overview import overview
from simulator.report.tables import tables
from simulator.report.words import Words
from simulator.runner.log import Log, replay_command
from simulator.runner.pool import usable_cores
from simulator.store.folder import Folder, Outputs
from simulator.store.index import Index
from simulator.store.record import Record
from simulator.store.view import build_view
from simulator.validate.hooks import Hooks
lazy from simulator.report.page import figure_name, report_files, retitled


class Report(NamedTuple):
    """Asks for a report."""

    hooks: Hooks | None = None  # without them, the study's own drawings are left out
    earlier: Folder | None = None  # the figures that it has are taken from there


def write_outputs(
    outputs: Outputs,
    experiment: Experiment,
    record: Record,
    index: Index,
    folder: Path,
    report: Report | None,
    cores: int | None = None,
    log: Log | None = None,
) -> Record:
    """Write all the outputs of some stored replicates, and return the record with what was found.

    `folder` is for printed commands. A partial record gets no `replicates/`, and leaves out what it cannot have yet.
    """
    is_partial, log = record.status == "partial", log or Log(quiet=True)
    with reading(experiment, index, cores or usable_cores()) as reader:
        log.step("Summarising the replicates")
        summary = summarise(experiment, reader, is_partial=is_partial)
        if not {"figures", "tables"} <= experiment.config.model_fields_set:
            summary.digest = digest(summary.rows, reader)
        record = _write_summary(outputs, experiment, record, summary, reader, folder)
        if report:
            log.step("Writing the report")
            try:
                record = _write_report(outputs, experiment, record, summary, reader, report)
            except InputError:  # a figure needs an outcome that no replicate has given yet
                if not is_partial:
                    raise
                plain = replace(experiment, config=experiment.config.model_copy(update={"figures": []}))
                record = _write_report(outputs, plain, record, summary, reader, report)
    if not is_partial:
        write_replicates(outputs, index, experiment.cells)
    log.end_steps()
    return record


def retitle(folder: Folder, config: Config, document: Document) -> bool:
    """Give a folder that is otherwise up to date a config's title and description. Returns whether they are new."""
    stored = folder.existing_record()
    record, files = replace(stored, config=document.data, changes=document.changes), {}
    is_new = any(stored.config.get(key) != record.config.get(key) for key in ("title", "description"))
    if is_new and "report.html" in stored.outputs:
        files["report.html"] = retitled((folder.path / "report.html").read_bytes(), config, record)
    if is_new or stored.changes != record.changes:
        folder.amend(record, files)
    return is_new


def _write_summary(
    outputs: Outputs, experiment: Experiment, record: Record, summary: Summary, reader: Reader, folder: Path
) -> Record:
    columns = summary_table(experiment, summary.rows)
    outputs.write("summary.csv", summary_csv(columns))
    outputs.write("summary.parquet", summary_parquet(columns))
    incidents = incident_totals(reader.index, [*experiment.cells, *experiment.added])
    if record.origin != "table":
        incidents += missing_totals([*experiment.cells, *experiment.added], summary.rows, reader)
    words = Words(experiment.config.labels)
    verdicts = claims.judge(experiment.config.claims, summary.rows, claim_wording(summary.rows, words))
    return replace(
        record,
        overview=overview(experiment.config, _tabulated(experiment, summary)),
        findings=findings(experiment.config, summary.rows) + drivers(experiment.config, summary.digest),
        claims=[vars(verdict) for verdict in verdicts],
        notes=[
            *record.run_notes,
            *notes(summary, reader.catalog, incidents, words),
            *idle_labels(experiment, record.study, summary.rows, reader.catalog),
        ],
        troubles=[_incident_fields(total, folder if record.origin == "file" else None) for total in incidents],
    )


def _tabulated(experiment: Experiment, summary: Summary) -> list[Row]:
    return summary.rows if "tables" in experiment.config.model_fields_set else summary.digest or summary.rows


def _incident_fields(total: IncidentTotal, folder: Path | None) -> dict[str, Any]:
    return {
        "kind": total.first.kind,
        "method": total.cell.method,
        "function": first_function(total.first.traceback),
        "message": total.first.message,
        "traceback": total.first.traceback,
        "replay": replay_command(folder, total.cell, total.replicate),
        "count": total.count,
        "conditions": total.conditions,
    }


def write_replicates(outputs: Outputs, index: Index, cells: list[Cell]) -> None:
    """Write `replicates/`."""
    outputs.add(build_view(index, cells, outputs.path / "replicates"))


def _write_report(
    outputs: Outputs, experiment: Experiment, record: Record, summary: Summary, reader: Reader, report: Report
) -> Record:
    """Write the page, figures and tables, and return the record with its figures and notes on those not drawn."""
    hooks, earlier = report
    layouts, stored = (
        figures_of(experiment, reader.catalog, summary.rows, summary.digest),
        earlier.record() if earlier else None,
    )
    figures = figure_set(
        experiment, record, layouts, reader, partial(bind_drawing, hooks), partial(_stored_figure, earlier, stored)
    )
    problems = [f"Figure {i} is not drawn. {layout.problem}" for i, layout in enumerate(layouts, 1) if layout.problem]
    drawn = [(number, figure) for number, figure in enumerate(figures, 1) if figure.files]
    listed = {figure.key: [figure_name(number, figure), figure.title, figure.caption] for number, figure in drawn}
    record = replace(record, notes=record.notes + problems, figures=listed)
    for name, content in report_files(
        experiment, record, figures, tables(experiment.config, _tabulated(experiment, summary), rank)
    ):
        outputs.write(name, content)
    return record


def _stored_figure(folder: Folder | None, record: Record | None, key: str) -> Shown | None:
    if not folder or not record or key not in record.figures:
        return None
    stem, title, caption = record.figures[key]
    names = {extension: f"{stem}.{extension}" for extension in ("png", "pdf")}
    if not all(folder.has_output(record, name) for name in names.values()):
        return None
    return Shown(
        key, title, caption, {extension: (folder.path / name).read_bytes() for extension, name in names.items()}
    )
