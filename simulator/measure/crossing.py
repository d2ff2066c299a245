"""`crossing`: the level of a factor at which another measure reaches a value. `adaptive/` adds levels near it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from simulator.errors import unknown
from simulator.measure.curve import Crossing, Point, find_crossing
from simulator.measure.estimate import Estimate
from simulator.measure.reader import Reader
from simulator.measure.rows import Kind, Mistake, Row, source_rows, summarising
from simulator.values import grouped, is_number, plain, text

SEVERAL = "the curve crosses the value more than once, and only the first crossing is given"
PLATEAU = "the curve stays at the value over a range of levels, which the interval spans"
FLAT = "the levels near the crossing barely differ, so the MCSE cannot be trusted"


def _rows_from(blank: Row, rows: list[Row]) -> list[Row]:
    """A row for each value and each series of the measure `of` along the factor."""
    settings, factor = blank.settings, blank.settings.factor
    if factor is None or not settings.value:
        raise Mistake("give `factor` and `value`, as in {of: power, factor: n, value: 0.8}.")
    chosen = [row for row in source_rows(blank, rows) if row.cell.labels.get(factor) is not None]
    if not chosen or not all(is_number(row.cell.value(factor)) for row in chosen):
        names = {name: None for row in rows for name in row.cell.labels if is_number(row.cell.value(name))}
        raise Mistake(unknown("numeric factor", factor, names), "factor")
    has_points = len({row.point for row in chosen}) > 1
    found = []
    for series in grouped(chosen, lambda row: row.others(factor)).values():
        first = series[0]
        if first.cell.is_added:
            continue  # it was only computed for the sake of another series
        row = summarising(blank, series, [factor])
        for target in map(plain, settings.value):
            point = first.point
            if len(settings.value) > 1:
                point = f"{text(target)} at {text(point)}" if has_points else target
            found.append(replace(row, settings=settings.model_copy(update={"value": [target]}), point=point))
    return found


def points_of(row: Row) -> list[Point]:
    """The levels of a crossing's curve that have a value, in order, each with the most replicates it has."""
    factor, usable = (
        row.settings.factor or "",
        [source for source in row.sources if math.isfinite(source.estimate.value)],
    )
    by_level = {source.cell.value(factor): source for source in sorted(usable, key=lambda source: source.estimate.used)}
    return [Point(x, by_level[x]) for x in sorted(by_level) if math.isfinite(x)]


def _estimate(rows: list[Row], reader: Reader) -> list[Row]:
    for row in rows:
        points, [target] = points_of(row), row.settings.value
        if crossing := find_crossing(points, target):
            deciding = [point.row.estimate for point in crossing.window]
            low, high = crossing.window[0].x, crossing.window[-1].x
            deciding += [
                source.estimate
                for source in row.sources
                if not source.estimate.used and low < source.cell.value(row.settings.factor or "") < high
            ]
            row.estimate = replace(
                crossing.noise,
                value=crossing.x,
                mcse=crossing.mcse,
                has_spread=True,
                used=sum(estimate.used for estimate in deciding),
                failed=sum(estimate.failed for estimate in deciding),
                caution=_caution(crossing),
            )
        else:
            side = "above" if all(point.gap(target) > 0 for point in points) else "below"
            reason = f"the measure is {side} it throughout" if points else "the measure is missing"
            row.estimate = Estimate(absence=f"the levels of {row.settings.factor} do not bracket {target:g} ({reason})")
    return rows


def _caution(crossing: Crossing) -> str | None:
    if crossing.around.is_one_of_several:
        return SEVERAL
    if crossing.plateau:
        return PLATEAU
    if crossing.slope_mcses < 3:
        return FLAT
    estimates = [point.row.estimate for point in crossing.window]
    most = max(estimate.used for estimate in estimates)
    return next((estimate.caution for estimate in estimates if estimate.caution and 3 * estimate.used > most), None)


def _title(row: Row, words: Callable[[Any], str], source: str) -> str:
    return f"{words(row.settings.factor)} at which {source} reaches its target"


KIND: Kind = Kind(
    name="crossing",
    about="the level at which a measure reaches a value",
    settings=("measure", "factor", "value", "step"),
    rows_from=_rows_from,
    estimate=_estimate,
    title=_title,
)
