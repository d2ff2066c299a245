"""`across`: the mean of another measure over some factors, or the share of conditions in which it is acceptable."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any

from simulator.errors import listing, unknown
from simulator.measure.estimate import Estimate, Influence
from simulator.measure.reader import Reader
from simulator.measure.rows import Kind, Mistake, Row, combined, source_rows, summarising
from simulator.values import grouped

GAPS = "some conditions have no value, and are left out"


def _rows_from(blank: Row, rows: list[Row]) -> list[Row]:
    """A row for each set of the measure's rows that differ only in what is under `over`."""
    settings, chosen = blank.settings, [row for row in source_rows(blank, rows) if not row.cell.is_added]
    known = [*dict.fromkeys(name for row in chosen for name in row.cell.labels), "element"]
    for name in settings.over:
        if name not in known:
            raise Mistake(unknown("factor", name, known), "over")
    over, source = settings.over or list(chosen[0].cell.levels), chosen[0]
    if settings.between and not settings.between[0] < settings.between[1]:
        raise Mistake("give the lower limit first, as in [0.925, 0.975].", "between")
    best = source.kind.best if source.settings.best is None else source.settings.best
    kind = replace(KIND, best="highest") if settings.between else replace(KIND, best=best, null=source.kind.null)
    blank = replace(blank, kind=kind, settings=settings.model_copy(update={"over": over}))
    return [summarising(blank, alike, over) for alike in grouped(chosen, lambda row: row.others(*over)).values()]


def _estimate(rows: list[Row], reader: Reader) -> list[Row]:
    for row in rows:
        sources = [source for source in row.sources if not math.isnan(source.estimate.value)]
        if sources:
            row.estimate = _share(sources, *row.settings.between) if row.settings.between else _mean(sources)
        row.estimate.used = sum(source.estimate.used for source in sources)
        row.estimate.failed = sum(source.estimate.failed for source in row.sources)
        if sources and len(sources) < len(row.sources):
            row.estimate.caution = GAPS
    return rows


def _by_stream(rows: list[Row]) -> list[list[Row]]:
    """Sets of rows that share no random numbers with each other."""
    if any(row.null or row.sources for row in rows):  # these draw on several conditions
        return [rows]
    return list(grouped(rows, lambda row: row.cell.stream).values())


def _mean(rows: list[Row]) -> Estimate:
    """The conditions are fixed, so the error is that of their values alone."""
    weight, estimates = 1 / len(rows), [row.estimate for row in rows]
    parts = [combined([(weight, row) for row in alike]) for alike in _by_stream(rows)]
    mcse = math.hypot(*(part.mcse for part in parts))
    doubtful = [estimate for estimate in estimates if estimate.caution]
    is_doubtful = not math.hypot(*(weight * estimate.mcse for estimate in doubtful)) <= mcse / 3
    can_be_paired = all(estimate.influences or estimate.is_share for estimate in estimates)
    influences = [influence for estimate in estimates for influence in estimate.influences] if can_be_paired else []
    return Estimate(
        value=sum(part.value for part in parts),
        mcse=mcse,
        has_spread=any(estimate.has_spread for estimate in estimates),
        caution=doubtful[0].caution if doubtful and is_doubtful else None,
        influences=tuple(Influence(sample, partial(_scaled, weight, part)) for sample, part in influences),
    )


def _scaled(weight: float, part: Callable[[Any], Any], inputs: Any) -> Any:
    return weight * part(inputs)


def _share(rows: list[Row], low: float, high: float) -> Estimate:
    """The MCSE is the share's own spread. The interval counts the conditions in doubt first out, and then in."""

    def spread(estimate: Estimate) -> float:
        if not 0 < estimate.mcse < math.inf or math.isinf(estimate.value):
            return 0 if estimate.mcse == 0 or math.isinf(estimate.value) else 0.5
        law = NormalDist(estimate.value, estimate.mcse)
        chance = law.cdf(high) - law.cdf(low)
        return math.sqrt(max(0, chance * (1 - chance)))

    def limits(z: float) -> tuple[float, float]:
        intervals = [row.estimate.interval(z) for row in rows]
        surely = sum(low <= first and last <= high for first, last in intervals)
        return surely / len(rows), sum(not (last < low or first > high) for first, last in intervals) / len(rows)

    mcse = math.hypot(*(sum(spread(row.estimate) for row in alike) for alike in _by_stream(rows))) / len(rows)
    value = sum(low <= row.estimate.value <= high for row in rows) / len(rows)
    return Estimate(value=value, mcse=round(mcse, 6), limits=limits)


def _title(row: Row, words: Callable[[Any], str], source: str) -> str:
    if between := row.settings.between:
        return f"share of conditions with {source} from {between[0]:g} to {between[1]:g}"
    return f"average {source}"


def _basis(row: Row, words: Callable[[Any], str]) -> str:
    return f"over {listing(map(words, row.settings.over))}, with each condition counting the same"


KIND: Kind = Kind(
    name="across",
    about="the mean of another measure over some factors, or the share of those conditions where it lies in a range",
    settings=("measure", "over", "between"),
    rows_from=_rows_from,
    estimate=_estimate,
    title=_title,
    scope=_basis,
)
