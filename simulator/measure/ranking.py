"""Which method is best in each condition, and which others cannot be told from it."""

import math
from statistics import NormalDist

from simulator.measure.estimate import Z
from simulator.measure.rows import Row, contrast
from simulator.values import grouped

ROUNDING = 1e-12


def goal(row: Row) -> str | float | None:
    """'lowest', 'highest', the value to be nearest to, or None where no value is best."""
    best = row.kind.best if row.settings.best is None else row.settings.best
    return row.point if best == "point" else best


def rank(rows: list[Row]) -> dict[Row, str]:
    """Mark a row 'best' if it clearly beats all its rivals. Otherwise those that may be best are 'tied'."""
    marks: dict[Row, str] = {}
    ranked = [
        row for row in rows if goal(row) is not None and not row.is_benchmark and math.isfinite(row.estimate.value)
    ]
    for rivals in grouped(
        ranked, lambda row: (row.place if row.sources else None, row.others("method", *row.cell.options))
    ).values():
        if len(rivals) > 1:
            found = leaders(rivals)
            marks |= dict.fromkeys(found, "best" if len(found) == 1 else "tied")
    return marks


def leaders(rivals: list[Row]) -> list[Row]:
    """The row that looks best, then those that a paired 5% test, corrected for their number, cannot tell from it."""
    first, *others = sorted(rivals, key=_badness)
    z = -NormalDist().inv_cdf(0.025 / max(1, len(others)))
    return [first, *(row for row in others if not _is_worse(row, first, z))]


def is_exact_tie(row: Row, other: Row) -> bool:
    """Whether two rows are equally good, apart from rounding."""
    return math.isclose(_badness(row), _badness(other), rel_tol=ROUNDING, abs_tol=ROUNDING * abs(row.estimate.value))


def extreme(rows: list[Row], end: str) -> tuple[Row, Row | None]:
    """The 'lowest' or 'highest' row, and the next one if a paired 5% test cannot tell the two apart."""
    first, *others = sorted(rows, key=lambda row: row.estimate.value * (1 if end == "lowest" else -1))
    gap = contrast(first, others[0]) if others else None
    return first, others[0] if gap and not abs(gap.value) > Z * gap.mcse else None


def _is_worse(row: Row, leader: Row, z: float) -> bool:
    """The leader may lie on either side of a target, so the row must be farther out than both."""
    if is_exact_tie(row, leader):
        return False
    sign = _sign(row)
    for side in (sign,) if isinstance(goal(row), str) else (1, -1):
        gap = sign * _offset(row) - side * _offset(leader)
        is_surely_apart = gap > z * (row.estimate.mcse + leader.estimate.mcse)
        if not is_surely_apart and not gap > z * contrast(row, leader, (sign, -side)).mcse:
            return False
    return True


def _offset(row: Row) -> float:
    best = goal(row)
    return row.estimate.value - (0 if isinstance(best, str) else best or 0)


def _sign(row: Row) -> float:
    """The direction in which its value is worse."""
    return {"lowest": 1, "highest": -1}.get(str(goal(row))) or math.copysign(1, _offset(row))


def _badness(row: Row) -> float:
    return _sign(row) * _offset(row)
