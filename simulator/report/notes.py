"""What a reader must know before trusting the numbers."""

import math
from collections.abc import Iterator

from simulator.errors import listing
from simulator.measure.claims import MIN_REPLICATES
from simulator.measure.rows import Row
from simulator.measure.summary import Summariser, left_out
from simulator.report.words import percent
from simulator.values import describe, grouped


def notes(rows: list[Row], summariser: Summariser) -> list[str]:
    return [*_doubts(rows), *_omissions(rows), *likely_slips(rows, summariser), *_crossings(rows, summariser)]


def _which(rows: list[Row]) -> str:
    return listing(dict.fromkeys(f"the {row.measure} of {row.outcome} for {row.cell.method}" for row in rows), 4)


def _doubts(rows: list[Row]) -> Iterator[str]:
    if any(row.cell.replicates < MIN_REPLICATES for row in rows):
        yield f"With fewer than {MIN_REPLICATES} replicates, the values and their MCSEs are rough."
    for caution, own in grouped(rows, lambda row: row.estimate.caution).items():
        if caution:
            yield f"In {len(own):,} of {len(rows):,} rows, {caution}: {_which(own)}. The tables mark them with †."
    if infinite := [row for row in rows if math.isinf(row.estimate.value)]:
        yield f"These are infinite: {_which(infinite)}. `where: finite` leaves infinite outcomes out."


def _omissions(rows: list[Row]) -> Iterator[str]:
    if failed := [row for row in rows if row.estimate.failed]:
        worst = max(failed, key=lambda row: row.estimate.failed / row.cell.replicates)
        share = percent(worst.estimate.failed / worst.cell.replicates)
        yield f"Failed or missing replicates are left out of {_which(failed)}. The most is {share}, for {worst.cell}."
    if conditional := [row for row in rows if row.where and row.kind != "crossing" and left_out(row)]:
        worst = max(conditional, key=lambda row: left_out(row) / row.cell.replicates)
        count, total = left_out(worst), worst.cell.replicates
        yield (
            f"Some measures are conditional (where: {worst.where}). The most left out is {count:,} of {total:,} "
            f"replicates ({percent(count / total)}), for {worst.cell}."
        )
    if plain := [row for row in rows if row.settings.controls and row.estimate.gain is None]:
        yield f"Control variates need a known mean and every replicate, so they were not applied to {_which(plain)}."


def likely_slips(rows: list[Row], summariser: Summariser) -> Iterator[str]:
    types = summariser.outline.types
    used = {row.cell.method for row in rows} | {row.rival.method for row in rows if row.rival}
    used |= {value.cell.method for row in rows for value in row.inputs.values() if isinstance(value, tuple)}
    for method in (name for name in types if name not in used):
        yield f"No measure uses {method}, which returns {listing(types[method])}."
    errors = [row.estimate.mcse for row in rows if not row.estimate.share and row.estimate.used > 1]
    if 0 in errors and not any(error > 0 for error in errors):
        yield "Every replicate gave the same outcomes. Does the study draw from the `rng` that it is given?"
    intervals = [row for row in rows if "se" in row.inputs and row.point is not None and "df" not in row.inputs]
    if normal := [row for row in intervals if "df" in types[row.cell.method]]:
        yield f"A normal quantile is used for {_which(normal)}. Add `df: df` for t intervals."


def _crossings(rows: list[Row], summariser: Summariser) -> Iterator[str]:
    if any(row.kind == "crossing" for row in rows):
        yield "A crossing lies on a straight line between two levels. Its MCSE leaves out the error of that line."
    for (name, factor, value), own in grouped(
        summariser.unbracketed, lambda pair: (pair[0].name or "crossing", pair[0].factor, pair[0].value)
    ).items():
        places = [{k: v for k, v in row.cell.labels.items() if k != factor} for _, row in own]
        sides = ["above" if row.estimate.value > value else "below" for _, row in own]
        shown = (
            f"{row.cell.method} ({describe(place)}; always {side})".replace("(; ", "(")
            for (_, row), place, side in zip(own, places, sides, strict=True)
        )
        yield f"There is no {name} where the levels of {factor} do not bracket {value:g}: {listing(shown, 4)}."
