"""Make the rows of the summary: empty, to check a config before a run, or filled in from stored replicates."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from simulator.config.document import Document, Place
from simulator.config.model import Measure, entries
from simulator.errors import InputError, user_traceback
from simulator.measure import delta
from simulator.measure.estimate import Contradiction, Estimate
from simulator.measure.exact import add_exact_values
from simulator.measure.kinds import KINDS
from simulator.measure.reader import Catalog, Reader
from simulator.measure.request import Request
from simulator.measure.rows import Mistake, Row
from simulator.plan.cells import SUMMARY_COLUMNS
from simulator.plan.experiment import Experiment
from simulator.values import describe, grouped

Entry = tuple[Place, str, Measure]


@dataclass
class Summary:
    rows: list[Row]
    absent: list[Row] = field(default_factory=list)  # rows that have no value, each with its reason
    skipped: list[str] = field(default_factory=list)  # measures that a partial summary cannot have yet


@contextmanager
def placed(document: Document, place: Place) -> Iterator[None]:
    """Give a measure's mistake its place in the config."""
    try:
        yield
    except Mistake as mistake:
        raise document.error((*place, mistake.setting) if mistake.setting else place, mistake.message) from None


def measures_in_order(experiment: Experiment) -> list[Entry]:
    """The config's measures, with those that are made from others last."""
    listed = entries("measures", experiment.config.measures)
    return sorted(listed, key=lambda entry: entry[1] in KINDS and bool(KINDS[entry[1]].rows_from))


def empty_rows(experiment: Experiment, catalog: Catalog, measures: list[Entry] | None = None) -> list[Row]:
    """The rows that some measures will have, by default the config's. For a frequency, one stands for all values."""
    rows: list[Row] = []
    for place, name, settings in measures or measures_in_order(experiment):
        with placed(experiment.document, place):
            rows += Request(experiment, catalog, place, name, settings).rows([r for r in rows if not r.sources])
    _refuse_twins(experiment.document, rows)
    return rows


def summarise(
    experiment: Experiment, reader: Reader, measures: list[Entry] | None = None, is_partial: bool = False
) -> Summary:
    """Compute some measures, by default the config's. If the run `is_partial`, one that cannot be had is skipped."""
    rows: list[Row] = []
    skipped = []
    for place, name, settings in measures or measures_in_order(experiment):
        try:
            with placed(experiment.document, place):
                request = Request(experiment, reader.catalog, place, name, settings)
                empty = request.rows([row for row in rows if not row.sources])
                with experiment.study.running() if experiment.study and request.function else nullcontext():
                    rows += _filled(empty, reader)
        except InputError:
            if not is_partial:
                raise
            skipped.append(settings.name or name)
    _refuse_twins(experiment.document, rows)
    add_exact_values(rows, reader.catalog)
    absent = [row for row in rows if row.estimate.absence]
    return Summary([row for row in rows if not row.estimate.absence], absent, skipped)


def _filled(rows: list[Row], reader: Reader) -> list[Row]:
    if rows and rows[0].base.estimate and not rows[0].sources:
        return rows[0].base.estimate(rows, reader)
    if rows and rows[0].kind.estimate:
        return rows[0].kind.estimate(rows, reader)
    for row in rows:
        row.estimate = _from_formula(row, reader)
    return rows


def _from_formula(row: Row, reader: Reader) -> Estimate:
    assert row.formula
    sample = row.sample(reader)
    formula = row.formula(row.point, sample.mean)
    if row.base is KINDS["mean"] and reader.catalog.types[row.cell.method][row.outcome] == pa.bool_():
        formula = formula._replace(is_share=not row.rival or _is_boolean(row.inputs.rival["of"], reader))
    try:
        estimate = delta.estimate(sample, formula, row.known_means)
    except Contradiction as contradiction:
        raise Mistake(f"for {row.cell}, {contradiction}", "controls") from None
    except Exception as error:
        if row.base.name in KINDS:
            raise
        raise Mistake(f"failed for {row.cell}.\n{user_traceback(error)}") from None
    return replace(estimate, mcse=0.0, caution=None) if row.rival is row.cell else estimate


def _is_boolean(column: Any, reader: Reader) -> bool:
    return reader.catalog.types[column.cell.method][column.outcome] == pa.bool_()


def _refuse_twins(document: Document, rows: list[Row]) -> None:
    for twins in grouped(rows, lambda row: (row.identity(), row.where)).values():
        if len(twins) > 1:
            keys = describe({key: twins[0].get(key) for key in ("measure", "outcome", "point")})
            raise document.error(twins[1].place, f"two rows would both be {keys}. Give this measure a `name`.")


def summary_table(experiment: Experiment, rows: list[Row]) -> dict[str, list[Any]]:
    """The columns of summary.parquet. A row that `where` does not apply to is left out if it would repeat another."""
    options = list(dict.fromkeys(name for cell in experiment.cells for name in cell.options))
    distinct = grouped(rows, lambda row: (row.identity(), row.where if row.is_restricted else None))
    records = [_record(alike[0]) for alike in distinct.values()]
    names = [*experiment.cells[0].levels, "method", *options, *SUMMARY_COLUMNS[1:]]
    return {name: [record.get(name) for record in records] for name in names}


def _record(row: Row) -> dict[str, Any]:
    estimate = row.estimate
    low, high = estimate.interval()
    return row.keys() | {
        "value": estimate.value,
        "mcse": estimate.mcse,
        "used": estimate.used,
        "failed": estimate.failed,
        "where": row.where if row.is_restricted else None,
        "left_out": row.left_out,
        "mc_low": float(low),
        "mc_high": float(high),
        "exact_value": row.exact,
        "variance_gain": estimate.gain,
        "mcse_caution": estimate.caution,
    }
