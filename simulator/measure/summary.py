"""Compute the rows of the summary."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from simulator.config.document import Place
from simulator.config.model import Config, Measure, Selection, entries
from simulator.errors import unknown, user_traceback
from simulator.measure import counting
from simulator.measure.estimate import Estimate, smooth
from simulator.measure.forms import KINDS, Term
from simulator.measure.outline import Outline
from simulator.measure.rows import Row, contrast, select
from simulator.measure.sample import Sample
from simulator.store.index import Index
from simulator.values import describe, grouped, is_number, plain


class Summariser:
    """Fills in an outline from stored replicates. Without them it returns the empty rows, for checking a config."""

    def __init__(self, outline: Outline, stored: tuple[Index, Executor] | None = None) -> None:
        self.outline, self.document, self.stored = outline, outline.document, stored
        self.unbracketed: list[tuple[Measure, Row]] = []  # the last row of each series that has no crossing

    def summary(self, config: Config) -> list[Row]:
        rows: list[Row] = []
        measures = sorted(entries("measures", config.measures), key=lambda entry: entry[1] == "crossing")
        for place, kind, settings in measures:
            rows += self._crossings(place, settings, rows) if kind == "crossing" else self.rows(place, kind, settings)
        for twins in grouped(rows, lambda row: repr(row.others())).values():
            if len(twins) > 1:
                keys = describe({key: twins[0].get(key) for key in ("measure", "outcome", "point")})
                raise self.document.error(twins[1].place, f"two rows would both be {keys}. Give this measure a `name`.")
        return rows

    def rows(self, place: Place, kind: str, settings: Measure) -> list[Row]:
        rows = self.outline.rows(place, kind, settings)
        if self.stored is None:
            return rows
        with np.errstate(all="ignore"):
            if kind == "frequency":
                return [
                    row for own in grouped(rows, lambda row: row.outcome).values() for row in self._frequencies(own)
                ]
            for row in rows:
                row.estimate = self._estimate(row)
        return rows

    def sample(self, row: Row) -> Sample:
        assert self.stored
        return Sample(*self.stored, row.cell.replicates, row.inputs, row.condition)

    def _estimate(self, row: Row) -> Estimate:
        sample = self.sample(row)
        if row.build is None:
            return counting.quantile(sample, float(row.point or 0))

        def first(term: Term) -> tuple[float, int]:
            moments = sample.moments(lambda chunk: [term(chunk)])
            return moments.mean[0], moments.n

        form = row.build(row.point, first)
        if row.kind == "mean" and self._is_boolean(row):
            form = form._replace(share=True)
        known = {
            role: mean for role, mean in row.inputs.items() if role.startswith("known ") and isinstance(mean, float)
        }
        try:
            estimate = smooth(sample, form, [(role.replace("known", "control"), mean) for role, mean in known.items()])
        except Exception as error:
            if row.kind in KINDS:
                raise
            raise self.document.error(row.place, f"failed for {row.cell}.\n{user_traceback(error)}") from None
        return replace(estimate, mcse=0.0, caution=None) if row.rival is row.cell else estimate

    def _is_boolean(self, row: Row) -> bool:
        return self.outline.types[row.cell.method][row.outcome] == pa.bool_()

    def _frequencies(self, rows: list[Row]) -> Iterator[Row]:
        """Every value that occurs anywhere gets a row everywhere, so that zero counts are shown."""
        counted = [counting.count_values(self.sample(row)) for row in rows]
        values = {*plain(rows[0].settings.values), *(value for counts, _ in counted for value in counts)}
        if len(values) > counting.MAX_DISTINCT:
            message = f"'{rows[0].outcome}' takes over {counting.MAX_DISTINCT:,} values. Use `quantile` instead."
            raise self.document.error(rows[0].place, message)
        ordered = sorted(values, key=lambda value: (isinstance(value, str), value))
        for row, (counts, failed) in zip(rows, counted, strict=True):
            estimates = counting.frequencies(self.sample(row), counts, failed, ordered)
            for value, estimate in zip(ordered, estimates, strict=True):
                yield replace(row, point=bool(value) if self._is_boolean(row) else value, estimate=estimate)

    def _crossings(self, place: Place, settings: Measure, rows: list[Row]) -> Iterator[Row]:
        self.outline.check(place, "crossing", settings)
        factor = settings.factor
        if factor is None or settings.value is None:
            raise self.document.error(place, "give `factor` and `value`, as in {of: power, factor: n, value: 0.8}.")
        rows = [row for row in rows if row.kind != "crossing"]
        source = select(rows, Selection(of=settings.of, measure=[settings.measure] if settings.measure else []))
        if len({row.measure for row in source}) != 1:
            names = dict.fromkeys(row.measure for row in rows)
            raise self.document.error(place, f"`of` must name one measure: {unknown('measure', settings.of, names)}")
        source = [row for row in source if row.cell.labels.get(factor) is not None]
        if not source or not all(is_number(row.cell.value(factor)) for row in source):
            names = {name: None for row in rows for name in row.cell.labels if is_number(row.cell.value(name))}
            raise self.document.error((*place, "factor"), unknown("numeric factor", factor, names))
        for series in grouped(source, lambda row: row.others(factor)).values():
            series.sort(key=lambda row: row.cell.value(factor))
            estimate = _interpolate(series, factor, settings.value) if self.stored else Estimate()
            if estimate is None:
                self.unbracketed.append((settings, series[-1]))
            else:
                row, cell = series[0], series[0].cell
                levels, options = (
                    {k: None if k == factor else v for k, v in d.items()} for d in (cell.levels, cell.options)
                )
                cell = replace(cell, levels=levels, options=options, exact={})
                labelled = settings.model_copy(update={"where": row.where})
                yield replace(row, cell=cell, place=place, kind="crossing", settings=labelled, estimate=estimate)


def _interpolate(series: list[Row], factor: str, target: float) -> Estimate | None:
    """Where the line through the first two levels that bracket the target reaches it."""
    for before, after in itertools.pairwise(series):
        low, high = before.estimate.value, after.estimate.value
        if min(low, high) <= target <= max(low, high) and 0 < abs(high - low) < np.inf:
            first, span = before.cell.value(factor), after.cell.value(factor) - before.cell.value(factor)
            part, slope = (target - low) / (high - low), (high - low) / span
            estimate = contrast(before, after, ((1 - part) / slope, part / slope))
            if abs(high - low) < 3 * contrast(before, after).mcse:
                estimate.caution = "the bracketing levels barely differ, so the MCSE cannot be trusted"
            return replace(estimate, value=first + part * span)
    return None


def record(row: Row, options: list[str]) -> dict[str, Any]:
    """A row as the summary table holds it."""
    cell, estimate = row.cell, row.estimate
    low, high = estimate.interval()
    return {
        **cell.levels,
        "method": cell.method,
        **{name: cell.options.get(name) for name in options},
        "outcome": row.outcome,
        "measure": row.measure,
        "value": estimate.value,
        "mcse": estimate.mcse,
        "used": estimate.used,
        "failed": estimate.failed,
        "point": row.point,
        "versus": row.versus,
        "element": row.element,
        "where": row.where,
        "left_out": None if row.where is None or row.kind == "crossing" else left_out(row),
        "mc_low": float(low),
        "mc_high": float(high),
        "exact_value": row.exact,
        "variance_gain": estimate.gain,
        "mcse_caution": estimate.caution,
    }


def left_out(row: Row) -> int:
    return row.cell.replicates - row.estimate.used - row.estimate.failed
