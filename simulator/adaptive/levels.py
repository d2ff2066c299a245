"""Which levels one search wants next, and with how many replicates.

It halves the bracket with few replicates, until it has levels near the target at two distances on each side. Those
give the slope, and show a bend or a plateau. Only then do most replicates go to the crossing itself, where
interpolation has no error.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from simulator.measure.curve import Crossing, Point, find_crossing
from simulator.plan.streams import FIRST_BLOCK, LARGEST_BLOCK, block_of
from simulator.values import plain

GROWTH = 5  # of the replicates near the crossing, from one round to the next
SLOPE_MCSES = 9  # the slope must be this many of its own errors
MAX_STEPS = 200  # to either side, in looking for a level that is allowed

Wishes = dict[float, int]  # replicates, by level


@dataclass(frozen=True)
class Goal:
    """What one search is after, and which levels it may add."""

    target: float
    mcse: float | None  # without one, as many replicates near the crossing as a configured level has
    replicates: int
    cap: int  # of one level's replicates
    origin: float
    step: float | None  # levels are the origin plus a multiple of this; None for any number
    is_allowed: Callable[[float], bool]

    def level(self, x: float, low: float, high: float) -> float | None:
        """An allowed level near x that lies strictly between two others. Without a step, it has few digits."""
        if not high - low > 1e-9 * max(abs(low), abs(high)):
            return None
        room = max(min(x - low, high - x), 1e-9 * (high - low))
        origin, step = (self.origin, self.step) if self.step else (0, 10 ** (math.floor(math.log10(room)) - 1))
        middle = round((x - origin) / step)
        for distance in range(min(MAX_STEPS, math.ceil((high - low) / step) + 1)):
            levels = {plain(float(f"{origin + step * (middle + sign * distance):.12g}")) for sign in (-1, 1)}
            for level in sorted(levels, key=lambda level: (abs(level - x), level)):
                if low < level < high and self.is_allowed(level):
                    return level
        return None

    def count(self, replicates: float) -> int:
        """At least so many replicates, in whole blocks and within the cap."""
        return min(self.cap, block_of(max(FIRST_BLOCK, math.ceil(min(replicates, self.cap))) - 1, LARGEST_BLOCK)[1])


def wishes(points: list[Point], goal: Goal) -> Wishes:
    """The levels that should have more replicates than they do. There are none when the search is over."""
    stored = {point.x: point.row.replicates for point in points}

    def news(wanted: Wishes) -> Wishes:
        return {x: replicates for x, replicates in wanted.items() if replicates > stored.get(x, 0)}

    if (crossing := find_crossing(points, goal.target)) is None:  # but an end may be on the wrong side by chance
        ends = [point for point in (*points[:1], *points[-1:]) if not point.side(goal.target)]
        return news({point.x: goal.count(min(GROWTH * point.row.replicates, 16 * goal.replicates)) for point in ends})
    stages = (_narrow, _flank, _rule_out_a_plateau, _steady_the_slope, _centre)
    return next(filter(None, (news(stage(crossing, goal)) for stage in stages)), {})


def _between(first: float, second: float, goal: Goal) -> float | None:
    low, high = sorted((first, second))
    return goal.level(math.sqrt(low * high) if 0 < 2 * low < high else (low + high) / 2, low, high)


def _probes(levels: list[float | None], crossing: Crossing, goal: Goal) -> Wishes:
    """Enough replicates to tell whether some levels are near the target."""
    around = crossing.around
    needed = (2.8 * around.deviation / around.limit) ** 2 if around.limit else 0
    return {x: goal.count(min(needed, goal.replicates)) for x in levels if x is not None}


def _narrow(crossing: Crossing, goal: Goal) -> Wishes:
    """Halve the gap inside an edge, unless a level that is near the target lies a good way towards it."""
    around, levels = crossing.around, []
    for side, other, edge in zip(around.sides, around.sides[::-1], around.edges, strict=True):
        if edge:
            inner = side[side.index(edge) - 1] if edge is not side[0] else other[0]
            if edge is side[0] or abs(inner.x - crossing.x) < 0.4 * abs(edge.x - crossing.x):
                levels.append(_between(inner.x, edge.x, goal))
    return _probes(levels, crossing, goal)


def _flank(crossing: Crossing, goal: Goal) -> Wishes:
    """On each side, levels at half the reach, at the reach, and ever farther until one is clear of the target."""
    x, reach, levels = crossing.x, crossing.around.reach(crossing.x), []
    for sign, side in zip((-1, 1), crossing.around.sides, strict=True):
        distance = reach / 2
        while 0 < distance < abs(side[-1].x - x):
            near = [point for point in side if 0.6 <= abs(point.x - x) / distance <= 1.6]
            if not near:
                low, high = sorted((x + sign * 0.6 * distance, x + sign * min(1.6 * distance, abs(side[-1].x - x))))
                levels.append(goal.level(x + sign * distance, low, high))
            if distance >= reach and (not near or any(point.side(goal.target, 2.5) for point in near)):
                break
            distance *= 2 if distance < reach else 3
    return _probes(levels, crossing, goal)


def _rule_out_a_plateau(crossing: Crossing, goal: Goal) -> Wishes:
    """More replicates at half the reach, or on what looks like a plateau, until the curve has left the target."""
    x, reach, wanted = crossing.x, crossing.around.reach(crossing.x), {}
    for side in crossing.around.sides:
        doubtful = [point for point in side if 0.3 * reach <= abs(point.x - x) <= 0.8 * reach]
        if any(point.side(goal.target, 3) for point in doubtful):
            doubtful = []
        if crossing.plateau:
            doubtful = list(takewhile(lambda point: not point.side(goal.target), side))
        for point in doubtful[-2:]:
            wanted[point.x] = goal.count(min(2 * point.row.replicates, _needed(crossing, goal) / 3))
    return wanted


def _steady_the_slope(crossing: Crossing, goal: Goal) -> Wishes:
    """More replicates at both ends of the fit."""
    if crossing.slope_mcses >= SLOPE_MCSES:
        return {}
    ends = crossing.window[0], crossing.window[-1]
    least = min(point.row.replicates for point in ends)
    wanted = least * min(3, 1.2 * (SLOPE_MCSES / crossing.slope_mcses) ** 2)
    return {point.x: goal.count(min(wanted, max(2 * FIRST_BLOCK, _needed(crossing, goal)))) for point in ends}


def _needed(crossing: Crossing, goal: Goal) -> float:
    """The replicates at the crossing itself that would meet the goal."""
    return (crossing.around.deviation / crossing.slope / goal.mcse) ** 2 if goal.mcse else 0.9 * goal.replicates


def _centre(crossing: Crossing, goal: Goal) -> Wishes:
    """More replicates at the crossing; or, if the allowed levels are far apart, at its two neighbours."""
    x, noise, needed = crossing.x, crossing.noise.mcse, _needed(crossing, goal)
    spread = crossing.around.deviation / abs(crossing.slope)
    if crossing.plateau or not (spread > 0 and noise > 0):
        return {}
    worth, is_exact = (spread / noise) ** 2, crossing.interpolation_error <= noise / 2
    stored = {point.x: point.row.replicates for point in crossing.window}
    near = [level for level in stored if abs(level - x) < noise]
    if (near and is_exact and (spread / crossing.mcse) ** 2 >= needed) or worth > 2 * needed and (near or goal.step):
        return {}
    if any(stored[level] >= min(goal.cap, 2 * needed) and abs(level - x) < noise / 2 for level in near):
        return {}
    # The last long step stops short, because the slope that says how many are needed is itself uncertain.
    wanted = min(max(GROWTH * worth, 4 * FIRST_BLOCK), needed if worth > 0.6 * needed else 0.8 * needed)
    more = max(wanted - worth, 0.02 * worth if is_exact else 0.3 * min(worth, needed))
    open_levels = [level for level in near if is_exact and stored[level] < goal.cap]
    level = max(open_levels, key=stored.__getitem__, default=None)
    if level is None:
        level = goal.level(x, max(x - 1.5 * noise, min(stored)), min(x + 1.5 * noise, max(stored)))
    if level is not None:
        return {level: goal.count(stored.get(level, 0) + more)}
    if worth >= needed:
        return {}
    below, above = max(level for level in stored if level <= x), min(level for level in stored if level >= x)
    share = (x - below) / (above - below) if above > below else 1
    return {below: goal.count(stored[below] + (1 - share) * more), above: goal.count(stored[above] + share * more)}
