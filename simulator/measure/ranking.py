"""Which method is best in each condition, and which others cannot be told from it."""

import math
from statistics import NormalDist

from simulator.measure.estimate import Z
from simulator.measure.rows import Row, contrast
from simulator.values import grouped


def goal(row: Row) -> str | float | None:
    """'lowest', 'highest', the value to be nearest to, or None where no value is best."""
    best = row.kind.best if row.settings.best is None else row.settings.best
    return row.point if best == "point" else best


def rank(rows: list[Row]) -> dict[Row, str]:
    """Mark rows as 'best' or 'tied'. Ties are by a paired 5% test, corrected for the number of rivals."""
    marks = {}
    ranked = [row for row in rows if goal(row) is not None and math.isfinite(row.estimate.value)]
    for rivals in grouped(ranked, lambda row: row.others("method", *row.cell.options)).values():
        if len(rivals) < 2:
            continue
        best, *others = sorted(rivals, key=lambda row: _badness(row)[0])
        marks[best] = "best"
        z = -NormalDist().inv_cdf(0.025 / len(others))
        for row in others:
            gap, signs = _badness(row)[0] - _badness(best)[0], (_badness(row)[1], -_badness(best)[1])
            surely_apart = gap > z * (row.estimate.mcse + best.estimate.mcse)
            if not surely_apart and not gap > z * contrast(row, best, signs).mcse:
                marks[row] = "tied"
    return marks


def winner(rows: list[Row]) -> tuple[Row, bool] | None:
    """The best of the methods in some rows, and whether another cannot be told from it. None if none has a value."""
    finite = [row for row in rows if math.isfinite(row.estimate.value)]
    if not finite:
        return None
    marks = rank(finite)
    return next((row for row in finite if marks.get(row) == "best"), finite[0]), "tied" in marks.values()


def extreme(rows: list[Row], end: str) -> tuple[Row, Row | None]:
    """The 'lowest' or 'highest' row, and the next one if a paired 5% test cannot tell the two apart."""
    first, *others = sorted(rows, key=lambda row: row.estimate.value * (1 if end == "lowest" else -1))
    gap = contrast(first, others[0]) if others else None
    return first, others[0] if gap and not abs(gap.value) > Z * gap.mcse else None


def _badness(row: Row) -> tuple[float, float]:
    """The distance from the goal, and its slope in the value."""
    best, value = goal(row), row.estimate.value
    if isinstance(best, str):
        return (value, 1) if best == "lowest" else (-value, -1)
    return abs(value - (best or 0)), math.copysign(1, value - (best or 0))
