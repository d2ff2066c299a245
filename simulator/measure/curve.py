"""Where a curve, known with noise at some levels, reaches a target."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from simulator.measure.estimate import Estimate, Z
from simulator.measure.rows import Row, combined

CLEAR = 3.5  # MCSEs from the target, at which a level is clearly on one side of it
NEAR = 0.25  # deviations of one replicate from the target, within which a parabola follows the curve
LOPSIDED = 2  # the fit reaches at most this many times as far on one side as on the other
LOG_WITHIN = 8  # the ratio of the highest level to the lowest, up to which the fit is in their logarithms


class Point(NamedTuple):
    x: float
    row: Row

    def gap(self, target: float) -> float:
        """Its distance above the target."""
        return self.row.estimate.value - target

    def side(self, target: float, z: float = CLEAR) -> int:
        """1 if it is clearly above the target, -1 if clearly below, and otherwise 0."""
        low, high = self.row.estimate.interval(z)
        return int(low > target) - int(high < target)


class Neighbourhood(NamedTuple):
    """The levels on each side of a crossing, with the nearest first."""

    sides: tuple[list[Point], list[Point]]
    edges: tuple[Point | None, Point | None]  # the nearest that are too far from the target for the fit to pass them
    deviation: float  # of one replicate
    limit: float  # the distance from the target that is too far
    is_one_of_several: bool

    def reach(self, x: float) -> float:
        """The distance from x to the nearer edge or, without any, to the farther end."""
        ends = [abs(side[-1].x - x) for side in self.sides]
        return min((abs(edge.x - x) for edge in self.edges if edge), default=max(ends))

    def window(self, x: float) -> list[Point]:
        """The levels to fit, in order."""
        found, reach = [], self.reach(x)
        for side, edge in zip(self.sides, self.edges, strict=True):
            inside = side[: side.index(edge) + 1] if edge else side
            found += [side[0], *(point for point in inside[1:] if abs(point.x - x) <= LOPSIDED * reach)]
        return sorted(found, key=lambda point: point.x)


class Crossing(NamedTuple):
    x: float
    slope: float
    around: Neighbourhood
    window: list[Point]
    noise: Estimate  # of x, from the replicates alone
    interpolation_error: float
    slope_mcses: float
    plateau: tuple[float, float] | None  # the levels between which the curve may stay at the target

    @property
    def mcse(self) -> float:
        """The whole error."""
        if self.plateau:
            return max(self.x - self.plateau[0], self.plateau[1] - self.x) / Z
        return math.hypot(self.noise.mcse, self.interpolation_error)


def find_crossing(points: list[Point], target: float) -> Crossing | None:
    """The first crossing, from a line or a parabola through the levels near it; None if the levels bracket none."""
    if (around := _neighbourhood(points, target)) is None:
        return None
    window = [side[0] for side in around.sides]
    degree, x = 1, _root(window, 1, target, window[0].x) or window[0].x
    for _ in range(2):  # the window depends a little on the root
        wider = around.window(x)
        for tried in range(min(2, len(wider) - 1), 0, -1):
            if (root := _root(wider, tried, target, x)) is not None:
                window, degree, x = wider, tried, root
                break
    at_root, slopes = _weights(window, degree, x)
    if not (slope := _combine(slopes, window)).value:
        return None
    slope_mcses = abs(slope.value) / slope.mcse if slope.mcse else math.inf
    noise = _combine(at_root / slope.value, window)
    # Allow for the slope's own error, as Fieller's interval does, and for a search that stops when it comes out steep.
    slope_error = 1 / max(slope_mcses, 3)
    noise.mcse *= (1 + slope_error / 3) / math.sqrt(1 - (Z * slope_error) ** 2)
    error = _interpolation_error(points, window, degree, x) / abs(slope.value)
    error = min(error, max(x - window[0].x, window[-1].x - x) / Z)  # the crossing is surely within the window
    return Crossing(x, slope.value, around, window, noise, error, slope_mcses, _plateau(around, target, x, slope.value))


def _neighbourhood(points: list[Point], target: float) -> Neighbourhood | None:
    clear = [(i, side) for i, point in enumerate(points) if (side := point.side(target))]
    changes = [i for (i, side), (_, following) in itertools.pairwise(clear) if side != following]
    if len(changes) > 1:
        points = points[: changes[1] + 1]
    if (found := _split(points, target)) is None:
        return None
    split, direction = found
    estimate = min(points, key=lambda point: abs(point.gap(target))).row.estimate
    deviation = estimate.mcse * math.sqrt(estimate.used) if math.isfinite(estimate.mcse) else 0
    if estimate.is_share and 0 < target < 1:
        deviation = math.sqrt(target * (1 - target))
    limit = min(NEAR * deviation, max(abs(point.gap(target)) for point in points) / 2)

    def edge(side: list[Point], sign: int) -> Point | None:
        return next((p for p in side if sign * p.gap(target) >= limit and p.side(target, 2.5)), None)

    below, above = points[split::-1], points[split + 1 :]
    edges = edge(below, -direction), edge(above, direction)
    return Neighbourhood((below, above), edges, deviation, limit, len(changes) > 1)


def _split(points: list[Point], target: float) -> tuple[int, int] | None:
    """The level after which the curve passes the target, and 1 if it rises. Noise may make single levels disagree."""
    sums = np.cumsum([0, *(point.row.estimate.used * point.gap(target) for point in points)])
    turns = {1: int(sums.argmin()), -1: int(sums.argmax())}
    inside = [(abs(2 * sums[i] - sums[-1]), i - 1, direction) for direction, i in turns.items() if 0 < i < len(points)]
    if not inside and len(points) > 1 and 0 in (points[0].gap(target), points[-1].gap(target)):
        direction = 1 if points[-1].gap(target) > points[0].gap(target) else -1
        return 0 if points[0].gap(target) == 0 else len(points) - 2, direction
    return max(inside)[1:] if inside else None


def _plateau(around: Neighbourhood, target: float, x: float, slope: float) -> tuple[float, float] | None:
    """The nearest clear levels, if those between them stay at the target where the slope says that they cannot."""
    ends, is_flat = [], False
    slope = max([slope, *(edge.gap(target) / (edge.x - x) for edge in around.edges if edge and edge.x != x)], key=abs)
    for side in around.sides:
        unclear = list(itertools.takewhile(lambda point: not point.side(target), side))
        ends.append(side[min(len(unclear), len(side) - 1)].x)
        expected = np.array([slope * (point.x - x) for point in unclear])
        used = np.array([point.row.estimate.used for point in unclear])
        # For the levels up to each: how far they are from the target and how far they should be, in standard errors.
        should_be = np.sqrt(np.cumsum(used * expected**2)) / (around.deviation or math.inf)
        with np.errstate(all="ignore"):
            seen = np.cumsum(used * expected * [p.gap(target) for p in unclear]) / around.deviation**2 / should_be
        is_flat |= bool(np.any((seen < 1.5) & (should_be > 6.5 + seen.clip(0))))
    return (ends[0], ends[1]) if is_flat else None


def _offsets(window: list[Point], x: float) -> np.ndarray:
    """The levels' distances from x. On a logarithmic scale, powers and power curves are straighter."""
    levels = np.array([point.x for point in window], float)
    return x * np.log(levels / x) if _is_logarithmic(window) else levels - x


def _is_logarithmic(window: list[Point]) -> bool:
    return len(window) > 2 and window[-1].x < LOG_WITHIN * window[0].x


def _weights(window: list[Point], degree: int, x: float) -> np.ndarray:
    """What each level contributes to the value and to the slope at x, in a polynomial fit by least squares."""
    offsets = _offsets(window, x)
    scale, roots = abs(offsets).max(), np.sqrt([point.row.estimate.used for point in window])
    weights = np.linalg.pinv(np.vander(offsets / scale, degree + 1, increasing=True) * roots[:, None]) * roots
    return np.array([weights[0], weights[1] / scale])


def _root(window: list[Point], degree: int, target: float, near: float) -> float | None:
    offsets, gaps = _offsets(window, near), [point.gap(target) for point in window]
    fit = np.polynomial.Polynomial.fit(offsets, gaps, degree, w=np.sqrt([p.row.estimate.used for p in window]))
    inside = [
        r.real for r in fit.roots().astype(complex).tolist() if not r.imag and offsets[0] <= r.real <= offsets[-1]
    ]
    if not inside:
        return None
    offset = min(inside, key=abs)
    return near * math.exp(offset / near) if _is_logarithmic(window) else near + offset


def _combine(weights: np.ndarray, window: list[Point]) -> Estimate:
    return combined(list(zip(weights.tolist(), (point.row for point in window), strict=True)))


def _interpolation_error(points: list[Point], window: list[Point], degree: int, x: float) -> float:
    """Twice the change in the fit at x when it gets another degree, and another level if it has none to spare.

    With a level near x, only what noise cannot explain counts. Without one, what noise may hide counts too.
    """
    first, last = points.index(window[0]), points.index(window[-1])
    weights = dict(zip(window, _weights(window, degree, x)[0], strict=True))
    errors = []
    widened = [points[max(0, first - 1) : last + 1], points[first : last + 2]]
    for wider in [window] if len(window) > degree + 1 else widened:
        if len(wider) > degree + 1:
            change = _combine(_weights(wider, degree + 1, x)[0] - [weights.get(point, 0) for point in wider], wider)
            noise = change.mcse**2 if len(window) == 2 else -9 * change.mcse**2
            errors.append(2 * math.sqrt(max(0, change.value**2 + noise)))
    if errors:
        return max(errors)
    if degree > 1:  # with no level to spare, compare the parabola with the line between the neighbours of x
        pair = window[:2] if x <= window[1].x else window[1:]
        line = dict(zip(pair, _weights(pair, 1, x)[0], strict=True))
        return abs(_combine(np.array([weights[point] - line.get(point, 0) for point in window]), window).value)
    return math.inf
