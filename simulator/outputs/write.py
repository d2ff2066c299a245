"""Write the summary, the replicates and the report into a folder of new outputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from simulator.errors import first_function
from simulator.measure import claims
from simulator.measure.incidents import IncidentTotal, incident_totals
from simulator.measure.ranking import rank
from simulator.measure.reader import Reader
from simulator.measure.rows import narrow
from simulator.measure.summary import Summary, summary_table
from simulator.plan.cells import Cell
from simulator.plan.experiment import Experiment
from simulator.report import exports
from simulator.report.choose import Drawing, figures_of
from simulator.report.figure_set import Shown, figure_set
from simulator.report.findings import findings, place_of, subject_of
from simulator.report.notes import notes
from simulator.report.tables import overview, tables
from simulator.report.words import Words
from simulator.runner.hooks import Hooks
from simulator.runner.log import replay_command
from simulator.store.folder import Folder, Outputs
from simulator.store.index import Index
from simulator.store.record import Record
from simulator.store.view import build_view


def write_summary(
    outputs: Outputs, experiment: Experiment, record: Record, summary: Summary, reader: Reader, folder: Path
) -> Record:
    """Write the summary's files, and return the record with what was found. `folder` is for printed commands."""
    columns = summary_table(experiment, summary.rows)
    outputs.write("summary.csv", exports.summary_csv(columns))
    outputs.write("summary.parquet", exports.summary_parquet(columns))
    incidents = incident_totals(reader.index, experiment.cells)
    words = Words(experiment.config.labels)
    verdicts = claims.judge(
        experiment.config.claims, summary.rows, partial(place_of, words=words), partial(subject_of, words=words)
    )
    return replace(
        record,
        overview=overview(experiment.config, summary.rows),
        findings=findings(experiment.config, summary.rows),
        claims=[vars(verdict) for verdict in verdicts],
        notes=[*record.run_notes, *notes(summary, reader.catalog, incidents, words)],
        troubles=[_incident_fields(total, folder if record.origin == "file" else None) for total in incidents],
    )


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


def write_report(
    outputs: Outputs,
    experiment: Experiment,
    record: Record,
    summary: Summary,
    reader: Reader,
    hooks: Hooks | None,
    earlier: Folder | None = None,
) -> Record:
    """Write the page, figures and tables, and return the record with its figures, and notes on any that is not drawn.

    Without `hooks`, the study's own drawings are left out. Figures that the `earlier` folder has are taken from there.
    """
    from simulator.report.page import figure_name, report_files

    layouts, stored = figures_of(experiment, reader.catalog, summary.rows), earlier.record() if earlier else None
    figures = figure_set(
        experiment, record, layouts, reader, partial(bind_drawing, hooks), partial(_stored_figure, earlier, stored)
    )
    problems = [f"Figure {i} is not drawn. {layout.problem}" for i, layout in enumerate(layouts, 1) if layout.problem]
    listed = {own.key: [figure_name(i, own), own.title, own.caption] for i, own in enumerate(figures, 1) if own.files}
    record = replace(record, notes=record.notes + problems, figures=listed)
    for name, content in report_files(
        experiment, record, figures, tables(experiment.config, summary.rows, rank(summary.rows))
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


def bind_drawing(hooks: Hooks | None, drawing: Drawing) -> tuple[Callable[[Any], None] | None, str]:
    """A study's drawing bound to one condition, or None if it cannot be drawn; and the facts for its caption."""
    if hooks is None:
        return None, "It needs the study file as it was for this run."
    cells = [cell for cell in hooks.plan.cells if cell.matches(drawing.settings.filter)]
    if not (cells := narrow(cells, drawing.settings.at, Cell.label)):
        return None, "Its filter matches no results."
    draw, cell = hooks.drawing(drawing.name, cells)
    return draw, f"Drawn for {Words(hooks.plan.config.labels).settings(cell.levels)}." if cell.levels else ""
