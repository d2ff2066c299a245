"""Write the summary, the replicates and the report into a folder of new outputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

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
from simulator.report.findings import findings, place_of
from simulator.report.notes import notes
from simulator.report.tables import overview, tables
from simulator.report.words import Words
from simulator.runner.hooks import Hooks
from simulator.runner.log import replay_command
from simulator.store.folder import Outputs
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
    verdicts = claims.judge(experiment.config.claims, summary.rows, partial(place_of, words=words))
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
    outputs: Outputs, experiment: Experiment, record: Record, summary: Summary, reader: Reader, hooks: Hooks | None
) -> Record:
    """Write the page, figures and tables, and return the record with notes on figures that cannot be drawn.

    Without `hooks`, the study's own drawings are left out.
    """
    from simulator.report.page import report_files  # matplotlib takes long to import

    layouts = figures_of(experiment, reader.catalog, summary.rows)
    problems = [f"Figure {i} is not drawn. {layout.problem}" for i, layout in enumerate(layouts, 1) if layout.problem]
    record = replace(record, notes=record.notes + problems)
    tabled = tables(experiment.config, summary.rows, rank(summary.rows))
    for name, content in report_files(experiment, record, layouts, tabled, reader, partial(bind_drawing, hooks)):
        outputs.write(name, content)
    return record


def bind_drawing(hooks: Hooks | None, drawing: Drawing) -> tuple[Callable[[Any], None] | None, str]:
    """A study's drawing bound to one condition, or None if it cannot be drawn; and the facts for its caption."""
    if hooks is None:
        return None, "It needs the study file as it was for this run."
    cells = [cell for cell in hooks.plan.cells if cell.matches(drawing.settings.filter)]
    if not (cells := narrow(cells, drawing.settings.at, Cell.label)):
        return None, "Its filter matches no results."
    draw, cell = hooks.drawing(drawing.name, cells)
    return draw, f"Drawn for {Words(hooks.plan.config.labels).settings(cell.levels)}." if cell.levels else ""
