"""Where a curve, known with noise at some levels, reaches a target."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from simulator.measure.estimate import Estimate, Z
from simulator.measure.rows import Row, combined

CLEAR = 3.5  # MCSEs from the target, at which a level is clearly on one side of it
SLOPE_MCSES = 9  # levels are added to the fit until its slope is this many of its own errors
FAR = 2.5  # a level that is this many times as far from the crossing as the others stays out of the fit


class Point(NamedTuple):
    x: float
    row: Row

    def gap(self, target: float) -> float:
        """Its distance above the target."""
        return self.row.estimate.value - target

    def side(self, target: float) -> int:
        """1 if it is clearly above the target, -1 if clearly below, and otherwise 0."""
        low, high = self.row.estimate.interval(CLEAR)
        return int(low > target) - int(high < target)


class Crossing(NamedTuple):
    x: float
    slope: float
    before: Point  # the neighbouring levels between which the curve crosses
    after: Point
    noise: Estimate  # of x, from the replicates alone
    interpolation_error: float
    slope_mcses: float
    is_one_of_several: bool

    @property
    def mcse(self) -> float:
        """The whole error."""
        return math.hypot(self.noise.mcse, self.interpolation_error)


def find_crossing(points: list[Point], target: float) -> Crossing | None:
    """The first crossing, from a line or a parabola through the nearest levels; None if the levels bracket none."""
    clear = [i for i, point in enumerate(points) if point.side(target)]
    changes = [
        pair for pair in itertools.pairwise(clear) if points[pair[0]].side(target) != points[pair[1]].side(target)
    ]
    if len(changes) > 1:
        points = points[: changes[1][0] + 1]
    if (split := _split(points, target)) is None:
        return None
    first, last = _first_window(points, split, target)
    while True:
        window = points[first : last + 1]
        degree = min(2, len(window) - 1)
        if (x := _root(window, degree, target, points[split].x)) is None:
            window, degree = points[split : split + 2], 1
            x = _root(window, degree, target, points[split].x) or points[split].x
        at_root, slopes = _weights(window, degree, x)
        slope = _combine(slopes, window)
        wider = _widened(points, first, last, x)
        if abs(slope.value) >= SLOPE_MCSES * slope.mcse or not wider or len(window) < last + 1 - first:
            break
        first, last = wider
    if not slope.value:
        return None
    slope_mcses = abs(slope.value) / slope.mcse if slope.mcse else math.inf
    noise = _combine(at_root / slope.value, window)
    # Allow for the slope's own error, as Fieller's interval does, and for a search that stops when it comes out steep.
    slope_error = 1 / max(slope_mcses, 3)
    noise.mcse *= (1 + slope_error / 2) / math.sqrt(1 - (Z * slope_error) ** 2)
    noise.used, noise.failed = (sum(getattr(p.row.estimate, name) for p in window) for name in ("used", "failed"))
    error = _interpolation_error(points, window, degree, x) / abs(slope.value)
    worst = max(x - window[0].x, window[-1].x - x) / Z  # the crossing is surely within the window
    before, after = points[split : split + 2]
    return Crossing(x, slope.value, before, after, noise, min(error, worst), slope_mcses, len(changes) > 1)


def _first_window(points: list[Point], split: int, target: float) -> tuple[int, int]:
    """The first and last level to fit: the nearest that are clearly on each side, unless one is far beyond the rest."""
    first, last = split, split + 1
    while first > 0 and not points[first].side(target):
        first -= 1
    while last < len(points) - 1 and not points[last].side(target):
        last += 1
    distances = [abs(point.x - (points[split].x + points[split + 1].x) / 2) for point in points]
    others = [distances[i] for i in (first + 1, last - 1)] if last - first > 2 else [math.inf]
    if first < split and distances[first] > FAR * max(*others, min(distances[first], distances[last])):
        first += 1
    if last > split + 1 and distances[last] > FAR * max(*others, distances[first]):
        last -= 1
    return first, last


def _widened(points: list[Point], first: int, last: int, x: float) -> tuple[int, int] | None:
    """A window with the nearest further level, or None if that is too far for one parabola."""
    reach = FAR * max(x - points[first].x, points[last].x - x)
    near = [i for i in (first - 1, last + 1) if 0 <= i < len(points) and abs(points[i].x - x) <= reach]
    if not near:
        return None
    nearest = min(near, key=lambda i: abs(points[i].x - x))
    return min(first, nearest), max(last, nearest)


def _split(points: list[Point], target: float) -> int | None:
    """The level after which a rising or falling fit passes the target. Noise may make single levels disagree."""
    sums = np.cumsum([0, *(point.row.estimate.used * point.gap(target) for point in points)])
    rising, falling = int(sums.argmin()), int(sums.argmax())
    inside = [(abs(2 * sums[i] - sums[-1]), i - 1) for i in (rising, falling) if 0 < i < len(points)]
    if not inside and len(points) > 1 and 0 in (points[0].gap(target), points[-1].gap(target)):
        return 0 if points[0].gap(target) == 0 else len(points) - 2
    return max(inside)[1] if inside else None


def _weights(window: list[Point], degree: int, x: float) -> np.ndarray:
    """What each level contributes to the value and to the slope at x, in a polynomial fit by least squares."""
    offsets = np.array([point.x - x for point in window])
    scale, roots = abs(offsets).max(), np.sqrt([point.row.estimate.used for point in window])
    weights = np.linalg.pinv(np.vander(offsets / scale, degree + 1, increasing=True) * roots[:, None]) * roots
    return np.array([weights[0], weights[1] / scale])


def _root(window: list[Point], degree: int, target: float, near: float) -> float | None:
    xs, gaps = [point.x for point in window], [point.gap(target) for point in window]
    roots = np.polynomial.Polynomial.fit(xs, gaps, degree, w=np.sqrt([p.row.estimate.used for p in window])).roots()
    inside = [root.real for root in roots.astype(complex).tolist() if not root.imag and xs[0] <= root.real <= xs[-1]]
    return min(inside, key=lambda root: abs(root - near), default=None)


def _combine(weights: np.ndarray, window: list[Point]) -> Estimate:
    return combined(list(zip(weights.tolist(), (point.row for point in window), strict=True)))


def _interpolation_error(points: list[Point], window: list[Point], degree: int, x: float) -> float:
    """Twice the change in the fit at x when it gets another degree and another level.

    With a level near x, only what noise cannot explain counts. Without one, what noise may hide counts too.
    """
    first, last = points.index(window[0]), points.index(window[-1])
    own = dict(zip(window, _weights(window, degree, x)[0], strict=True))
    errors = []
    for wider in (points[max(0, first - 1) : last + 1], points[first : last + 2]):
        if len(wider) > degree + 1:
            change = _combine(_weights(wider, degree + 1, x)[0] - [own.get(point, 0) for point in wider], wider)
            noise = change.mcse**2 if len(window) == 2 else -9 * change.mcse**2
            errors.append(2 * math.sqrt(max(0, change.value**2 + noise)))
    if errors:
        return max(errors)
    if degree > 1:  # with no level to spare, compare the parabola with the line between the neighbours of x
        pair = window[:2] if x <= window[1].x else window[1:]
        line = dict(zip(pair, _weights(pair, 1, x)[0], strict=True))
        return abs(_combine(np.array([own[point] - line.get(point, 0) for point in window]), window).value)
    return math.inf
