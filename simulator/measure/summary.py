"""Make the rows of the summary: empty, to check a config before a run, or filled in from stored replicates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from simulator.config.document import Document, Place
from simulator.config.model import Measure, entries
from simulator.errors import InputError, Mistakes
from simulator.measure.catalog import Catalog
from simulator.measure.compute import filled
from simulator.measure.exact import add_exact_values
from simulator.measure.kinds import KINDS
from simulator.measure.reader import Reader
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
    digest: list[Row] = field(default_factory=list)  # what default tables and figures show of a large design


@contextmanager
def placed(document: Document, place: Place) -> Iterator[None]:
    """Give a measure's mistake its place in the config."""
    try:
        yield
    except Mistake as mistake:
        raise document.error((*place, mistake.setting) if mistake.setting else place, mistake.message) from None


def measures_in_order(experiment: Experiment) -> list[Entry]:
    """The config's measures, with those that are made from others last."""
    return sorted(entries("measures", experiment.config.measures), key=_is_made_from_others)


def _is_made_from_others(entry: Entry) -> bool:
    return entry[1] in KINDS and bool(KINDS[entry[1]].rows_from)


def with_their_sources(experiment: Experiment, is_wanted: Callable[[Entry], bool]) -> list[Entry]:
    """Some of the config's measures in order, with those that they may be made from."""
    listed = measures_in_order(experiment)
    kept: list[Entry] = []
    named: set[str] = set()
    measures = {settings.name or name for _, name, settings in listed}
    for entry in reversed(listed):  # a source comes before what is made from it
        may_be_named = named - measures and not _is_made_from_others(entry)  # by its outcome
        if is_wanted(entry) or may_be_named or (entry[2].name or entry[1]) in named:
            kept.insert(0, entry)
            if _is_made_from_others(entry):
                named.update(filter(None, [*entry[2].of, entry[2].measure]))
    return kept


def empty_rows(experiment: Experiment, catalog: Catalog, measures: list[Entry] | None = None) -> list[Row]:
    """The rows that some measures will have, by default the config's. For a frequency, one stands for all values."""
    rows: list[Row] = []
    with Mistakes() as mistakes:
        for entry in measures or measures_in_order(experiment):
            if not (mistakes and _is_made_from_others(entry)):
                with mistakes.noting(), placed(experiment.document, entry[0]):
                    rows += Request(experiment, catalog, *entry).rows(rows)
    _refuse_twins(experiment.document, rows)
    return rows


def summarise(
    experiment: Experiment, reader: Reader, measures: list[Entry] | None = None, is_partial: bool = False
) -> Summary:
    """Compute some measures, by default the config's. If the run `is_partial`, one that cannot be had is skipped."""
    rows: list[Row] = []
    skipped = []
    at_added_levels = cache(lambda: _at_added_levels(experiment, reader))
    for place, name, settings in measures or measures_in_order(experiment):
        try:
            with placed(experiment.document, place):
                request = Request(experiment, reader.catalog, place, name, settings)
                earlier = rows + at_added_levels() if request.kind.rows_from else []
                rows += _filled(experiment, request.rows(earlier), reader)
        except InputError:
            if not is_partial:
                raise
            skipped.append(settings.name or name)
    _refuse_twins(experiment.document, rows)
    add_exact_values(rows, reader.catalog)
    for wanted in experiment.config.benchmark:
        for row in rows:
            row.is_benchmark |= row.cell.matches({"method": wanted} if isinstance(wanted, str) else wanted)
    absent = [row for row in rows if row.estimate.absence]
    return Summary([row for row in rows if not row.estimate.absence], absent, skipped)


def _filled(experiment: Experiment, rows: list[Row], reader: Reader) -> list[Row]:
    with experiment.study.running() if experiment.study and rows and rows[0].base.function else nullcontext():
        return filled(rows, reader)


def _at_added_levels(experiment: Experiment, reader: Reader) -> list[Row]:
    """The rows, at the levels that a search added, of the measures that others are made from."""
    added = [cell for cell in experiment.added if cell.replicates]
    if not added:
        return []
    rows, whole = [], replace(experiment, cells=experiment.cells + added)
    for entry in with_their_sources(experiment, _is_made_from_others):
        if not _is_made_from_others(entry):
            with placed(experiment.document, entry[0]):
                empty = Request(whole, reader.catalog, *entry).rows([])
                rows += _filled(experiment, [row for row in empty if row.cell.is_added], reader)
    return rows


def _refuse_twins(document: Document, rows: list[Row]) -> None:
    for twins in grouped(rows, lambda row: (row.identity(), row.where)).values():
        if len(twins) > 1:
            keys = describe({key: twins[0].get(key) for key in ("measure", "outcome", "point")})
            raise document.error(twins[1].place, f"two rows would both be {keys}. Give this measure a `name`.")


def summary_table(experiment: Experiment, rows: list[Row]) -> dict[str, list[Any]]:
    """The columns of summary.parquet. A row that `where` does not apply to is left out if it would repeat another."""
    options = list(dict.fromkeys(name for cell in experiment.cells for name in cell.options))
    distinct = grouped(rows, lambda row: (row.identity(), row.applied_where))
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
        "where": row.applied_where,
        "left_out": row.left_out,
        "mc_low": float(low),
        "mc_high": float(high),
        "exact_value": row.exact,
        "variance_gain": estimate.gain,
        "mcse_caution": estimate.caution,
    }
