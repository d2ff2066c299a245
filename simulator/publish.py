"""From stored parts to a finished results folder: replicates, summary, report and run.json."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simulator.config.model import entries
from simulator.errors import listing
from simulator.experiment import Experiment
from simulator.measure import claims, summary
from simulator.measure.incidents import troubles
from simulator.measure.rows import Row
from simulator.measure.summary import Summariser
from simulator.plan.design import SUMMARY_COLUMNS, Cell
from simulator.report import exports, layout
from simulator.report.findings import findings
from simulator.report.words import Words, percent
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.store.view import build_view
from simulator.values import digest, grouped


@contextmanager
def summarising(
    experiment: Experiment, index: Index, jobs: int, cells: list[Cell] | None = None
) -> Iterator[Summariser]:
    outline = experiment.outline(index.types(experiment.cells), cells, width=index.width)
    with ThreadPoolExecutor(min(jobs, 8)) as threads, threadpool_limits(1), np.errstate(all="ignore"):
        yield Summariser(outline, (index, threads))


def stamp(experiment: Experiment, folder: Folder, index: Index) -> str:
    """Identifies everything that the outputs are made from."""
    facts = {key: experiment.record[key] for key in ("config", "config_folder", "study", "fingerprints", "versions")}
    cells = [(cell.shelf, cell.key) for cell in experiment.cells]
    return digest(repr(facts), cells, sorted(part.path.name for part in index.parts), str(folder.path))


def publish(experiment: Experiment, folder: Folder, index: Index, jobs: int, report: bool) -> None:
    """Write the outputs into a folder that `begin` has cleared. Only the last step marks it complete."""
    config, cells = experiment.config, experiment.cells
    folder.write_own("cells.json", experiment.cells_json())
    with summarising(experiment, index, jobs) as summariser:
        rows = summariser.summary(config)
        python = config.study == "functions"
        record: dict[str, Any] = experiment.record | {
            "findings": findings(config, rows),
            "claims": [_json_safe(vars(verdict)) for verdict in claims.judge(config.claims, rows)],
            "notes": [*experiment.record.get("run_notes", []), *_notes(experiment, rows)],
            "troubles": [vars(trouble) for trouble in troubles(index, cells, None if python else folder.path)],
        }
        folder.adopt_view(folder.scratch / "view", build_view(index, cells, folder.scratch / "view"))
        options = list(dict.fromkeys(name for cell in cells for name in cell.options))
        records = [summary.record(row, options) for row in rows]
        names = [*cells[0].levels, "method", *options, *SUMMARY_COLUMNS[1:]]
        folder.write("summary.csv", exports.summary_csv(records, names))
        folder.write("summary.parquet", exports.summary_parquet(records, names))
        if report:
            from simulator.report.page import report_files

            layouts = layout.layouts(config, rows, summariser.outline, experiment.references(rows))
            record["notes"] += [
                f"Figure {i} is not drawn. {own.problem}" for i, own in enumerate(layouts, 1) if own.problem
            ]
            for name, content in report_files(record, config, rows, layouts, summariser, experiment.drawing):
                folder.write(name, content)
    folder.save(record | {"status": "complete", "stamp": stamp(experiment, folder, index), "outputs": folder.outputs})


def _json_safe(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: str(v) if isinstance(v, float) and not math.isfinite(v) else v for name, v in fields.items()}


def _notes(experiment: Experiment, rows: list[Row]) -> Iterator[str]:
    """What a reader must know before trusting the numbers."""
    for caution, own in grouped(rows, lambda row: row.estimate.caution).items():
        if caution:
            yield f"In {len(own):,} of {len(rows):,} rows, {caution}: {_which(own)}. The tables mark them with †."
    if infinite := [row for row in rows if math.isinf(row.estimate.value)]:
        yield f"Some outcomes are infinite, and so is {_which(infinite)}. Leave them out with `where: finite`."
    if failed := [row for row in rows if row.estimate.failed]:
        worst = max(failed, key=lambda row: row.estimate.failed / row.cell.replicates)
        share = percent(worst.estimate.failed / worst.cell.replicates)
        yield f"Failed or missing replicates are left out of {_which(failed)}. The most is {share}, for {worst.cell}."
    if conditional := [row for row in rows if row.where and row.kind != "crossing" and summary.left_out(row)]:
        worst = max(conditional, key=lambda row: summary.left_out(row) / row.cell.replicates)
        count, total = summary.left_out(worst), worst.cell.replicates
        yield (
            f"Some measures are conditional (where: {worst.where}). The most left out is {count:,} of {total:,} "
            f"replicates ({percent(count / total)}), for {worst.cell}."
        )
    for place, kind, settings in entries("measures", experiment.config.measures):
        if kind == "crossing":
            count = sum(row.place == place for row in rows)
            name = Words(experiment.config.labels)(settings.name or kind)
            yield f"The {name} is given only where the levels of {settings.factor} bracket it: {count} found."


def _which(rows: list[Row]) -> str:
    return listing(dict.fromkeys(f"the {row.measure} of {row.outcome} for {row.cell.method}" for row in rows), 4)
