"""`rejection` with `calibrate`: the power of a test whose critical value is taken from a null condition."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy.special import stdtr

from simulator.errors import unknown
from simulator.measure.catalog import Column
from simulator.measure.counting import order_statistics
from simulator.measure.estimate import Estimate, Influence, Z, influence_variance, unseen_share
from simulator.measure.reader import Reader
from simulator.measure.rows import Mistake, Row
from simulator.measure.sample import Inputs, Sample
from simulator.values import describe, grouped, text

SHIFTS = np.array([-Z, 0, Z, -2.6, 2.6, -3.3, 3.3])  # of the critical value's rank, in its standard errors
FEW = "too few null replicates lie beyond the critical value to trust the MCSE"


def find_nulls(rows: list[Row]) -> list[Row]:
    """Give each row, as its `null`, the row that differs from it only in the levels under `calibrate`."""
    levels = rows[0].settings.calibrate
    for name, level in levels.items():
        known = dict.fromkeys(label for row in rows for label in row.cell.labels)
        if name not in known:
            raise Mistake(unknown("factor", name, known), "calibrate")
        if isinstance(level, list) or not any(row.cell.matches({name: level}) for row in rows):
            present = dict.fromkeys(text(row.cell.label(name)) for row in rows)
            raise Mistake(f"{unknown(f'level of {name}', text(level), present)} Add it to the design.", "calibrate")
    for series in grouped(rows, lambda row: row.others(*levels)).values():
        nulls = [row for row in series if row.cell.matches(levels)]
        if not nulls and not series[0].cell.is_added:
            message = f"no condition differs from {series[0].cell} only in having {describe(levels)}. Add one."
            raise Mistake(message, "calibrate")
        for row in series:
            row.null = max(nulls, key=lambda candidate: candidate.replicates, default=None)
    return [row for row in rows if row.null]


def estimate(rows: list[Row], reader: Reader) -> list[Row]:
    """Fill in the rows."""
    for row in rows:
        assert row.null
        row.estimate = _power(_evidence(row, reader), _evidence(row.null, reader), float(row.point or 0))
        if row.null is row and row.estimate.influences:  # it is alpha by construction, to within one replicate
            row.estimate = replace(row.estimate, mcse=1 / row.estimate.used, influences=())
    return rows


def _evidence(row: Row, reader: Reader) -> Sample:
    """A row's sample with one input, which is the smaller the more a replicate speaks against the null."""
    inputs = row.inputs
    names = [name for name, value in inputs.own.items() if isinstance(value, Column)]

    def compute(*values: np.ndarray) -> Any:
        x = inputs.own | dict(zip(names, values, strict=True))
        if "lower" in x:
            return -abs(x["lower"] + x["upper"] - 2 * x["against"]) / (x["upper"] - x["lower"])
        if "df" in x:
            return stdtr(x["df"], -abs((x["of"] - x["against"]) / x["se"]))
        return -abs((x["of"] - x["against"]) / x["se"]) if "se" in x else x["of"]

    column = Column(row.cell, row.outcome, row.element, compute, tuple(inputs.varying()))
    return row.sample(reader)._replace(inputs=Inputs({"of": column}))


def _power(sample: Sample, null: Sample, alpha: float) -> Estimate:
    """The share of a sample that is below the null's critical value, with the error of that value in its MCSE.

    At most a share alpha of the null is below it. How power moves with it comes from the ranks at ± Z standard errors.
    A discrete test's power jumps instead, so its MCSE is such that value ± z MCSE spans the jumps within z of them.
    """

    def ranks(n: int) -> np.ndarray:
        return np.clip(np.floor(n * alpha + 1e-9 + SHIFTS * math.sqrt(n * alpha * (1 - alpha))), 0, n - 1).astype(int)

    cuts, n_null, _ = order_statistics(null, ranks)
    at_effect, at_null = (source.moments(lambda x: [x["of"] < cut for cut in cuts]) for source in (sample, null))
    if not (n_null and at_effect.n):
        return Estimate(failed=at_effect.failed)
    (low, power, high), (first, size, last) = at_effect.mean[:3], at_null.mean[:3]
    found = Estimate(
        value=float(power), used=at_effect.n, failed=at_effect.failed, caution=FEW if n_null * alpha < 5 else None
    )
    if np.max(ranks(n_null) - at_null.mean * n_null) > math.sqrt(n_null * alpha) / 2:  # so many are tied with a cut
        jump = np.max(abs(at_effect.mean - power) / np.maximum(abs(SHIFTS), Z))
        return replace(
            found, mcse=math.hypot(jump, math.sqrt(power * (1 - power) / at_effect.n) or unseen_share(at_effect.n))
        )
    slope = (high - low) / (last - first) if last > first else 0.0
    influences = (
        Influence(sample, lambda x: ((x["of"] < cuts[1]) - power) / at_effect.n),
        Influence(null, lambda x: -slope * ((x["of"] < cuts[1]) - size) / n_null),
    )
    mcse = math.sqrt(influence_variance([(1, influence) for influence in influences]))
    return replace(
        found, mcse=math.hypot(mcse, unseen_share(at_effect.n)) if power in (0, 1) else mcse, influences=influences
    )
