"""What a reader must know before trusting the numbers."""

import difflib
import math
from collections.abc import Iterator

import pyarrow as pa

from simulator.errors import is_near, listing
from simulator.measure.catalog import Catalog
from simulator.measure.claims import MIN_REPLICATES
from simulator.measure.incidents import FAILURE, IncidentTotal
from simulator.measure.request import OF_EVERY_OUTCOME
from simulator.measure.rows import Row
from simulator.measure.summary import Summary
from simulator.plan.experiment import Experiment
from simulator.report.caveats import ends
from simulator.report.findings import place_of
from simulator.report.words import Words, percent
from simulator.store.record import StudyDescription
from simulator.values import grouped, text


def notes(summary: Summary, catalog: Catalog, incidents: list[IncidentTotal], words: Words) -> list[str]:
    """All the notes on a summary."""
    rows = summary.rows
    return [
        *_doubts(rows),
        *_omissions(rows, words),
        *_failures(incidents),
        *likely_slips(rows, catalog),
        *_absences(summary),
    ]


def _which(rows: list[Row]) -> str:
    return listing(dict.fromkeys(f"the {row.measure} of {row.outcome} for {row.cell.method}" for row in rows), 4)


def _cell(row: Row, rows: list[Row], words: Words) -> str:
    """The words that tell a row's cell from the others."""
    alike = [other for other in rows if other.place == row.place and other.outcome == row.outcome]
    return place_of(row, alike, words) or words(row.cell.method)


def _doubts(rows: list[Row]) -> Iterator[str]:
    if any(row.replicates < MIN_REPLICATES for row in rows):
        yield f"With fewer than {MIN_REPLICATES} replicates, the values and their MCSEs are rough."
    for caution, alike in grouped(rows, lambda row: row.estimate.caution).items():
        if caution:
            yield f"In {len(alike):,} of {len(rows):,} rows, {caution}: {_which(alike)}. The tables mark them with †."
    if infinite := [row for row in rows if math.isinf(row.estimate.value)]:
        cure = "" if all("finite" in (row.where or "") for row in infinite) else " `where: finite` leaves those out."
        yield f"These are infinite: {_which(infinite)}.{cure}"


def _omissions(rows: list[Row], words: Words) -> Iterator[str]:
    if failed := [row for row in rows if row.estimate.failed and not row.counts_failures]:
        worst = max(failed, key=lambda row: row.failed_share)
        share = percent(worst.failed_share)
        most = f"The most is {share}, for {_cell(worst, rows, words)}."
        yield f"Failed or missing replicates are left out of {_which(failed)}. {most}"
        if any(ends(row) and "failures" in row.base.settings for row in failed):
            yield "Failures could move some rates beyond their intervals. `failures: count` counts them as misses."
    for row in rows:
        if lost := [str(source.cell.value(row.settings.factor or "")) for source in row.sources if _is_lost(source)]:
            cure = "If only some levels are possible, give the crossing a `step`, as in `step: 2`."
            yield f"The search for {row.measure} got no value at {row.settings.factor} = {listing(lost, 5)}. {cure}"
            break
    if conditional := [row for row in rows if row.left_out]:
        worst = max(conditional, key=lambda row: (row.left_out or 0) / row.replicates)
        count, total = worst.left_out or 0, worst.replicates
        yield (
            f"Some results are conditional: they count only some replicates ({words.where(worst.where)}). At most "
            f"{count:,} of {total:,} ({percent(count / total)}) are left out, for {_cell(worst, rows, words)}."
        )
    if plain := [row for row in rows if row.settings.controls and row.estimate.gain is None]:
        yield f"Control variates need a known mean and every replicate, so they were not applied to {_which(plain)}."


def _is_lost(row: Row) -> bool:
    return row.cell.is_added and not row.estimate.used


def _failures(incidents: list[IncidentTotal]) -> Iterator[str]:
    if late := dict.fromkeys(total.cell.method for total in incidents if total.first.cause == "timeout"):
        yield (
            f"Some replicates of {listing(late)} passed the timeout. Such failures depend on the machine; a higher "
            "`timeout` tries them again."
        )
    if whole := dict.fromkeys(total.cell.method for total in incidents if total.has_bystanders):
        yield (
            f"Whole blocks of {listing(whole)} failed, because the error came from `generate` or the data cannot be "
            "cut along a batch axis. Most of those failures are probably bystanders, which would have succeeded alone."
        )


def likely_slips(rows: list[Row], catalog: Catalog) -> Iterator[str]:
    """What is allowed, but is more often a mistake."""
    used = {row.cell.method for row in rows} | {column.cell.method for row in rows for column in row.inputs.varying()}
    for method, types in catalog.types.items():
        if types and method not in used:
            yield f"No measure uses {method}, which returns {listing(types)}."
    yield from _misspelt_outcomes(rows, catalog)
    yield from _text_without_a_mean(rows, catalog)
    yield from _shared_truths(rows)
    single = [row for row in rows if not row.rival]  # two methods may well agree
    spreads = [row.estimate.has_spread for row in single if row.estimate.used > 1 and not row.estimate.is_share]
    if spreads and not any(spreads) and not any(0 < row.estimate.value < 1 for row in rows if row.estimate.is_share):
        if not all(row.base.inputs in (("interval",), ("se",)) for row in rows):  # a known SE is constant
            yield "Every replicate gave the same outcomes. Does the study draw random numbers?"


def _misspelt_outcomes(rows: list[Row], catalog: Catalog) -> Iterator[str]:
    measured = {column.outcome for row in rows for column in row.inputs.varying()}
    for method, types in catalog.types.items():
        for name in types:
            if name not in measured and is_near(name, lacking := measured - types.keys()):
                yield f"{method} returns '{name}', which no measure uses, but not {listing(sorted(lacking))}. A slip?"


def _text_without_a_mean(rows: list[Row], catalog: Catalog) -> Iterator[str]:
    if any(row.kind.name in OF_EVERY_OUTCOME and not row.settings.of for row in rows):
        measured = {row.outcome for row in rows} | {FAILURE}
        for method, types in catalog.types.items():
            if texts := [f"'{name}'" for name, kind in types.items() if kind == pa.string() and name not in measured]:
                cure = "Return numbers, or count the values with `frequency`."
                yield f"{method} returns {listing(texts)} as text, which is left out of the summary. {cure}"


def _shared_truths(rows: list[Row]) -> Iterator[str]:
    named = [row for row in rows if isinstance(row.element, str) and not isinstance(row.settings.truth, dict | list)]
    for terms in grouped(named, lambda row: (row.cell, row.place, row.outcome, row.point)).values():
        first, *others = (row.inputs.own.get("truth") for row in terms)
        if isinstance(first, float) and first != 0 and others and all(truth == first for truth in others):
            example = f"{{{terms[-1].element}: {text(terms[0].settings.truth or 'truth')}}}"
            names = listing((row.element for row in terms), 6)
            yield f"One truth is used for all of {names}. For one alone, write {example}."
            return


def idle_labels(experiment: Experiment, study: StudyDescription, rows: list[Row], catalog: Catalog) -> Iterator[str]:
    """A note on the keys of `labels` that name nothing."""
    config = experiment.config
    if not config.labels:
        return
    levels = {(name, text(level)) for row in rows for name, level in row.keys().items() if level is not None}
    levels |= {(name, text(level)) for cell in experiment.cells for name, level in (cell.values | cell.labels).items()}
    levels |= {("outcome", name) for name in catalog.outcomes} | {("method", name) for name in study.methods}
    known = {word for name, level in levels for word in (name, level, f"{name}.{level}")}
    known |= {*study.parameters, *study.drawings, *(name for entry in config.measures for name in entry)}
    known |= {name for cell in experiment.cells for name in cell.exact}
    for key in [key for key in config.labels if key not in known][:3]:
        nearest = difflib.get_close_matches(key, sorted(known - config.labels.keys()), n=1)
        yield f"The label for '{key}' names nothing in these results." + "".join(f" Is it '{n}'?" for n in nearest)


def _absences(summary: Summary) -> Iterator[str]:
    for (measure, reason), alike in grouped(summary.absent, lambda row: (row.measure, row.estimate.absence)).items():
        places = (f"({row.cell})" if row.element is None else f"({row.element}, {row.cell})" for row in alike)
        yield f"There is no {measure} where {reason}: {listing(places, 4)}."
    if summary.skipped:
        yield f"These measures are left out of this partial summary: {listing(summary.skipped)}."
