"""`simulator summarize`: store someone else's table as results, and give it the same measures and report."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simulator import __version__
from simulator.config.document import Document
from simulator.config.model import checked
from simulator.errors import InputError, unknown
from simulator.external.table import Table, read_table
from simulator.outputs.stored import write_all
from simulator.plan.cells import SUMMARY_COLUMNS, Cell
from simulator.plan.experiment import Experiment
from simulator.results import Results
from simulator.store import arrow
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.store.parts import OutcomeType, Provenance, Rows, label_fields
from simulator.store.record import Record, StudyDescription
from simulator.values import as_list, describe, digest, grouped, text


def summarize(
    table: str | Path,
    estimate: str,
    out: str | Path,
    se: str | None = None,
    truth: float | str | None = None,
    method: str | None = None,
    by: Sequence[str] | str = (),
    replicate: str | None = None,
    versus: Any = None,
    df: str | None = None,
    report: bool = True,
) -> Results:
    """Give a table of simulation results the summary and the report of a run.

    Args:
        table: A CSV or Parquet file with a row for each estimate.
        estimate: The column of estimates.
        out: The results folder to write.
        se: The column of standard errors, for intervals and tests.
        truth: The true value, or its column.
        method: The column that names the method; by default one called "method".
        by: The columns of the factors.
        replicate: The column that numbers the replicates, which pairs the methods; by default one called "replicate".
        versus: The method to compare the others with.
        df: The column of degrees of freedom, for t intervals.
        report: Whether to write the report, besides the replicates and the summary.

    Returns:
        The `Results`. Measures that need an argument that was left out are skipped.
    """
    source, factors = read_table(table, [estimate]), as_list(by) if isinstance(by, str) else list(by)
    for name in {*factors} & {*SUMMARY_COLUMNS, "replicate"}:
        raise InputError(f"--by {name}: the summary already has a column of that name. Rename it in the table.")
    truth, replicate = _truth(source, truth), replicate or ("replicate" if source.find("replicate") else None)
    method = method or ("method" if source.find("method") else None)
    if versus is not None and not replicate:
        raise InputError("--versus pairs the methods by replicate. Name the column that numbers them with --replicate.")
    named = [name for name in (estimate, se, df, truth) if isinstance(name, str) and name not in factors]
    outcomes = {name: source.numbers(name) for name in named}
    if se and (negative := np.flatnonzero(outcomes[se] < 0)).size:
        raise InputError(f"{source.place(negative[0])}: {se} is negative, which a standard error cannot be.")
    failed = np.isnan(outcomes[estimate]) | np.isnan(outcomes[se or estimate])
    outcomes = {name: np.where(failed, np.nan, values) for name, values in outcomes.items()}
    pieces = _pieces(source, outcomes, method, factors, replicate)
    cells = [rows.cell for rows in pieces]
    methods = list(dict.fromkeys(cell.method for cell in cells))
    if versus is not None and text(versus) not in methods:
        raise InputError(f"--versus: {unknown('method', versus, methods)}")
    zero = truth == 0 or (isinstance(truth, str) and (source.numbers(truth) == 0).any())
    data = {
        "title": f"Summary of {Path(source.source).name}",
        "study": "table",
        "seed": 0,
        "replicates": max(cell.replicates for cell in cells),
        "design": {name: list(dict.fromkeys(cell.levels[name] for cell in cells)) for name in factors},
        "methods": methods,
        "measures": _measures(estimate, se, truth, df, None if versus is None else text(versus), relative=not zero),
    }
    document = Document(data, source.source, Path(), Path(source.source).stem)
    name = Path(source.source).name
    record = Record(
        name=document.name,
        origin="table",
        config=data,
        config_folder=".",
        study=StudyDescription(name=name, about=f"Results read from {name}.", methods=methods),
        versions={"simulator": __version__},
        timing={"finished": time.strftime("%Y-%m-%d %H:%M %Z"), "seconds": 0},
    )
    _store(Experiment(document, checked(document), cells), record, pieces, folder := Folder(out), report)
    return Results(folder.path)


def _truth(source: Table, truth: float | str | None) -> float | str | None:
    if truth is None or source.find(str(truth)):
        return truth
    try:
        return float(truth)
    except ValueError:
        raise InputError(f"--truth is a number or a column: {unknown('column', truth, source.header)}") from None


def _pieces(
    source: Table, outcomes: dict[str, np.ndarray], method: str | None, factors: list[str], replicate: str | None
) -> list[Rows]:
    """Each cell's rows in an order of their own, so that the order of the table does not matter."""
    count = len(source.lines)
    for name in filter(None, [method, replicate]):
        if None in (labels := source.labels(name)):
            raise InputError(f"{source.place(labels.index(None))}: {name} is missing. Fill it in, or delete the row.")
    methods = list(map(text, source.labels(method))) if method else ["all"] * count
    levels = [source.labels(name) for name in factors]
    numbers: Any = source.labels(replicate) if replicate else None
    conditions = grouped(range(count), lambda row: tuple(column[row] for column in levels))
    pieces = []
    for condition, (labels, members) in enumerate(
        sorted(conditions.items(), key=lambda item: list(map(_order, item[0])))
    ):
        shown = dict(zip(factors, labels, strict=True))
        order = (
            {number: i for i, number in enumerate(sorted({numbers[row] for row in members}, key=_order))}
            if replicate
            else {}
        )
        for name, rows in sorted(grouped(members, methods.__getitem__).items()):
            if replicate:
                for twins in (own for own in grouped(rows, numbers.__getitem__).values() if len(own) > 1):
                    where = describe({replicate: numbers[twins[0]], "method": name} | shown)
                    cure = "Remove one, or name the column that tells them apart with --method or --by."
                    first = f"{source.unit} {source.lines[twins[0]]}"
                    raise InputError(f"{source.place(twins[1])}: a duplicate of {first} ({where}). {cure}")
                slots = np.array([order[numbers[row]] for row in rows])
            else:
                slots = np.argsort(np.lexsort([values[rows] for values in outcomes.values()]))
            columns = np.full((len(outcomes), len(order) or len(rows)), np.nan)
            columns[:, slots] = [values[rows] for values in outcomes.values()]
            key = digest(labels, list(outcomes), hashlib.sha256(columns.data).hexdigest())
            stream = digest(labels, None if replicate else name)
            cell = Cell(
                condition=condition,
                method=name,
                levels=shown,
                options={},
                values={},
                shelf=f"table-{digest(name)}",
                key=key,
                stream=stream,
                replicates=columns.shape[1],
            )
            arrays = {own: [arrow.numbers(column)] for own, column in zip(outcomes, columns, strict=True)}
            pieces.append(
                Rows(cell, 0, cell.replicates, arrays, [OutcomeType(own, "float", 0, 0) for own in outcomes], [], 1)
            )
    return pieces


def _order(label: Any) -> tuple[int, Any]:
    """Numbers come first, then text, then a blank."""
    if label is None:
        return 2, 0
    return int(isinstance(label, str)), label


def _measures(of: str, se: str | None, truth: Any, df: str | None, versus: str | None, relative: bool) -> list[Any]:
    errors = {"se": se} | ({"df": df} if df else {})
    known, paired = truth is not None, versus is not None
    wanted = [
        ("bias", known, {"truth": truth}),
        ("coverage", known and se, {"truth": truth} | errors),
        ("empirical_se", True, {}),
        ("mse", known, {"truth": truth}),
        ("model_se_error", se, {"se": se}),
        ("rejection", se, errors),
        ("relative_precision", paired, {"versus": versus}),
        ("mean", True, {}),
        ("relative_bias", known and relative, {"truth": truth}),
        ("rmse", known, {"truth": truth}),
        ("model_se", se, {"se": se}),
        ("bias_eliminated_coverage", se, errors),
        ("width", se, errors),
        ("difference", paired, {"versus": versus}),
        ("ratio", paired and known, {"versus": versus, "truth": truth, "name": "mse_ratio"}),
    ]
    return [{kind: {"of": of} | settings} for kind, applies, settings in wanted if applies]


def _store(experiment: Experiment, record: Record, pieces: list[Rows], folder: Folder, report: bool) -> None:
    with folder.locked():
        index, fields = Index(folder.parts, {cell.shelf for cell in experiment.cells}), label_fields(experiment.cells)
        missing = [rows for rows in pieces if index.missing(rows.cell, 0, rows.stop)]
        for method, own in grouped(missing, lambda rows: rows.cell.method).items():
            index.write(own, fields[method], Provenance(), folder.scratch)
        write_all(folder, experiment, record, index, None, report)
