"""`simulator summarize`: store someone else's table as results, and give it the same measures and report."""

import hashlib
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simulator import __version__
from simulator.config.document import Document
from simulator.config.model import checked
from simulator.config.write import as_yaml
from simulator.errors import InputError, unknown
from simulator.external.estimates import ROLES, Columns, Estimate, Truth, parse_truth, read_estimates
from simulator.external.measures import Asked, default_measures
from simulator.measure.catalog import Catalog
from simulator.outputs.stored import replace_outputs
from simulator.outputs.write import Report
from simulator.plan.cells import SUMMARY_COLUMNS, Cell
from simulator.plan.experiment import Experiment
from simulator.results import Results
from simulator.store import arrow
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.store.parts import OutcomeType, Provenance, Rows, label_fields
from simulator.store.record import Record, StudyDescription
from simulator.tabular.read import read_tables
from simulator.validate.config import check_against, check_names
from simulator.values import as_list, describe, digest, grouped, plain, text

Names = Sequence[str] | str
_FROM_THE_TABLE = {"study": "table", "seed": 0, "replicates": 1, "design": {}, "methods": ["all"]}


def summarize(
    table: Any,
    estimate: Names,
    out: str | Path,
    se: Names = (),
    truth: Truth = None,
    method: Names = (),
    by: Names = (),
    replicate: str | None = None,
    versus: Any = None,
    df: Names = (),
    report: bool = True,
    lower: Names = (),
    upper: Names = (),
    p_value: Names = (),
    variance: Names = (),
    level: float | None = None,
    against: float | None = None,
) -> Results:
    """Give a table of simulation results the summary and the report of a run.

    Args:
        table: A file or a data frame with a row for each estimate, or a list of them.
        estimate: The column of estimates. Several are a wide table, with a method named after each; the columns of
            `se`, `variance`, `lower`, `upper` and `p_value` are then in the same order.
        out: The results folder to write.
        se: The column of standard errors, for intervals and tests.
        truth: The true value, its column, or a dict with one for each level of a factor.
        method: The columns that name the method; by default one called "method".
        by: The columns of the factors.
        replicate: The column that numbers the replicates, which pairs the methods; by default one called "replicate".
        versus: The method to compare the others with.
        df: The column of degrees of freedom, for t intervals. A blank one means a normal interval.
        report: Whether to write the report, besides the replicates and the summary.
        lower: The column of lower limits, which are then used in place of the SE.
        upper: That of upper limits.
        p_value: The column of p-values, which are then used for `rejection`.
        variance: The column of squared standard errors, in place of `se`.
        level: The confidence level of the intervals, by default 0.95. Tests are at 1 minus it.
        against: The null value of the tests, by default 0; for a ratio, 1.

    Returns:
        The `Results`. Measures that need an argument that was left out are skipped.
    """
    sources = list(table) if isinstance(table, list | tuple) else [table]
    files = [os.path.relpath(source, out) for source in sources if isinstance(source, str | Path)]
    given = dict(zip(ROLES, (estimate, se, variance, df, lower, upper, p_value), strict=True))
    given |= {"method": method, "by": by}
    settings = {"files": files} | {name: names for name, option in given.items() if (names := as_list(plain(option)))}
    more = {name: option for name, option in {"truth": truth, "replicate": replicate}.items() if option is not None}
    name = Path(files[0]).stem if files else "table"
    document = Document({"table": settings | more}, name, Path(out), name)
    if level is not None and not 0 < level < 1:
        raise InputError(f"--level is a number between 0 and 1, such as 0.9; found {level:g}.")
    results = _summarize(
        document, sources, out, report, Asked(None if versus is None else text(versus), level, against)
    )
    if len(files) == len(sources) and not (config := Path(out, f"{name}.yaml")).exists():
        config.write_text(as_yaml({key: document.data[key] for key in ("title", "table", "measures")}), "utf-8")
    return results


def run_table(document: Document, out: str | Path, report: bool) -> Results:
    """Run a config whose replicates are those of its `table`."""
    if clashing := [key for key in _FROM_THE_TABLE if key in document.data]:
        raise document.error((clashing[0],), "this comes from the `table`. Remove one of the two.")
    return _summarize(document, None, out, report, Asked())


def _summarize(document: Document, sources: list[Any] | None, out: str | Path, report: bool, asked: Asked) -> Results:
    """Read the tables, by default the config's files, and complete the config from them."""
    data, versus = document.data, asked.versus
    data |= _FROM_THE_TABLE
    settings = checked(document).table
    assert settings
    roles = {role: getattr(settings, role) for role in ROLES if getattr(settings, role)}
    needed = [name for names in (*roles.values(), settings.method, settings.by) for name in names]
    tables = []
    for file in sources or [document.folder / name for name in settings.files]:
        sheets = read_tables(file, settings.estimate)
        tables += [sheet for sheet in sheets if all(map(sheet.find, needed))] or sheets[:1]
    if not tables:
        raise document.error(("table", "files"), "name at least one file.")
    source, is_wide = tables[0], len(settings.estimate) > 1
    columns = Columns(
        roles=roles,
        truth=parse_truth(source, settings.truth),
        method=settings.method or (["method"] if source.find("method") else []),
        factors=settings.by,
        replicate=settings.replicate or ("replicate" if source.find("replicate") else None),
        others=settings.outcomes,
    )
    if versus is not None and not (columns.replicate or is_wide):
        raise InputError("--versus pairs the methods by replicate. Name the column that numbers them with --replicate.")
    factors = [f"{name}_" if name in (*SUMMARY_COLUMNS, "replicate") else name for name in columns.factors]
    estimates, outcomes = read_estimates(tables, columns)
    pieces = _pieces(estimates, outcomes, factors, columns.replicate or ("row" if is_wide else None))
    cells, name = [rows.cell for rows in pieces], Path(settings.files[0] if settings.files else source.source).name
    methods = list(dict.fromkeys(cell.method for cell in cells))
    if versus is not None and versus not in methods:
        raise InputError(f"--versus: {unknown('method', versus, methods)}")
    truth = "truth" if isinstance(columns.truth, dict) else columns.truth
    if truth in columns.factors:
        truth = factors[columns.factors.index(str(truth))]
    truths = outcomes.get(truth, [cell.label(truth) for cell in cells]) if isinstance(truth, str) else [truth]
    data.setdefault("title", f"Summary of {name}")
    data.setdefault("measures", default_measures(columns, truth, asked, relative=0 not in truths))
    data["replicates"], data["methods"] = max(cell.replicates for cell in cells), methods
    data["design"] = {name: list(dict.fromkeys(cell.levels[name] for cell in cells)) for name in factors}
    record = Record(
        name=document.name,
        origin="table",
        config=data,
        config_folder=".",
        study=StudyDescription(name=name, about=f"Results read from {name}.", methods=methods),
        versions={"simulator": __version__},
        timing={"finished": time.strftime("%Y-%m-%d %H:%M %Z"), "seconds": 0},
    )
    experiment, types = Experiment(document, checked(document), cells), {r.cell: r.outcome_types for r in pieces}
    check_names(document, experiment.config, None)
    check_against(experiment, record.study, Catalog(experiment, types.__getitem__))
    _store(experiment, record, pieces, folder := Folder(out), report)
    return Results(folder.path)


def _pieces(
    estimates: list[Estimate], outcomes: dict[str, np.ndarray], factors: list[str], replicate: str | None
) -> list[Rows]:
    """Each cell's rows in an order of their own, so that the order of the table does not matter."""
    methods, numbers = [estimate.method for estimate in estimates], [estimate.replicate for estimate in estimates]
    conditions = grouped(range(len(estimates)), lambda row: estimates[row].levels)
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
                for twins in (alike for alike in grouped(rows, numbers.__getitem__).values() if len(alike) > 1):
                    where = describe({replicate: numbers[twins[0]], "method": name} | shown)
                    cure = "Remove one, or name the column that tells them apart with --method or --by."
                    first, second = (estimates[row] for row in twins[:2])
                    place = first.table.place(first.row).removeprefix(f"{second.table.source}, ")
                    raise InputError(f"{second.table.place(second.row)}: a duplicate of {place} ({where}). {cure}")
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
            arrays = {outcome: [arrow.numbers(column)] for outcome, column in zip(outcomes, columns, strict=True)}
            pieces.append(
                Rows(
                    cell,
                    0,
                    cell.replicates,
                    arrays,
                    [OutcomeType(outcome, "float", 0, 0) for outcome in outcomes],
                    [],
                    1,
                )
            )
    return pieces


def _order(label: Any) -> tuple[int, Any]:
    """Numbers come first, then text, then a blank."""
    if label is None:
        return 2, 0
    return int(isinstance(label, str)), label


def _store(experiment: Experiment, record: Record, pieces: list[Rows], folder: Folder, report: bool) -> None:
    with folder.locked():
        index, fields = Index(folder.parts, {cell.shelf for cell in experiment.cells}), label_fields(experiment.cells)
        missing = [rows for rows in pieces if index.missing(rows.cell, 0, rows.stop)]
        for method, alike in grouped(missing, lambda rows: rows.cell.method).items():
            index.write(alike, fields[method], Provenance(), folder.scratch)
        replace_outputs(folder, experiment, record, index, Report() if report else None)
