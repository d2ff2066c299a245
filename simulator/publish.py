"""From stored parts to a finished results folder: replicates, summary, report and run.json."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simulator.experiment import Experiment
from simulator.measure import claims, summary
from simulator.measure.incidents import troubles
from simulator.measure.summary import Summariser
from simulator.plan.design import SUMMARY_COLUMNS, Cell
from simulator.report import exports, layout
from simulator.report.findings import findings
from simulator.report.notes import notes
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.store.view import build_view
from simulator.values import digest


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
    facts["rebuilt"] = experiment.record.get("rebuilt", False)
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
            "notes": [*experiment.record.get("run_notes", []), *notes(rows, summariser)],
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
