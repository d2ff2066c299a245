"""`crossing`: the level of a factor at which another measure reaches a value."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from simulator.config.model import Measure, Selection
from simulator.errors import unknown
from simulator.measure.estimate import Estimate
from simulator.measure.reader import Reader
from simulator.measure.rows import Kind, Mistake, Row, contrast, select
from simulator.values import grouped, is_number


def _rows_from(blank: Row, rows: list[Row]) -> list[Row]:
    """A row for each series of the measure `of` along the factor."""
    settings, factor = blank.settings, blank.settings.factor
    if factor is None or settings.value is None:
        raise Mistake("give `factor` and `value`, as in {of: power, factor: n, value: 0.8}.")
    chosen = select(rows, Selection(of=settings.of, measure=[settings.measure] if settings.measure else []))
    if len({row.measure for row in chosen}) != 1:
        names = dict.fromkeys(row.measure for row in rows)
        raise Mistake(f"`of` must name one measure: {unknown('measure', ', '.join(settings.of), names)}")
    chosen = [row for row in chosen if row.cell.labels.get(factor) is not None]
    if not chosen or not all(is_number(row.cell.value(factor)) for row in chosen):
        names = {name: None for row in rows for name in row.cell.labels if is_number(row.cell.value(name))}
        raise Mistake(unknown("numeric factor", factor, names), "factor")
    found = []
    for series in grouped(chosen, lambda row: row.others(factor)).values():
        first = series[0]
        levels, options = (
            {name: None if name == factor else label for name, label in labels.items()}
            for labels in (first.cell.levels, first.cell.options)
        )
        found.append(
            replace(
                blank,
                cell=replace(first.cell, levels=levels, options=options, exact={}),
                base=first.base,
                outcome=first.outcome,
                point=first.point,
                element=first.element,
                rival=first.rival,
                sources=sorted(series, key=lambda row: row.cell.value(factor)),
            )
        )
    return found


def _estimate(rows: list[Row], reader: Reader) -> list[Row]:
    return [replace(row, estimate=_interpolate(row.sources, row.settings)) for row in rows]


def _interpolate(series: list[Row], settings: Measure) -> Estimate:
    """Where the line through the first two levels that bracket the target reaches it."""
    factor, target = settings.factor or "", settings.value or 0
    for before, after in itertools.pairwise(series):
        low, high = before.estimate.value, after.estimate.value
        if min(low, high) <= target <= max(low, high) and 0 < abs(high - low) < math.inf:
            first, span = before.cell.value(factor), after.cell.value(factor) - before.cell.value(factor)
            part, slope = (target - low) / (high - low), (high - low) / span
            estimate = contrast(before, after, ((1 - part) / slope, part / slope))
            if abs(high - low) < 3 * contrast(before, after).mcse:
                estimate.caution = "the bracketing levels barely differ, so the MCSE cannot be trusted"
            return replace(estimate, value=first + part * span)
    side = "above" if series[-1].estimate.value > target else "below"
    return Estimate(absence=f"the levels of {factor} do not bracket {target:g}, since the measure is always {side} it")


def _title(settings: Measure, words: Callable[[Any], str]) -> str:
    return f"{words(settings.factor)} at which {words(settings.of[0])} is {words(settings.value)}"


KIND = Kind(
    name="crossing",
    about="the level at which a measure reaches a value",
    settings=("measure", "factor", "value"),
    rows_from=_rows_from,
    estimate=_estimate,
    title=_title,
)
