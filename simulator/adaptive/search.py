"""Add levels and replicates near each crossing, until it is known as well as the config asks.

Bisection with few replicates finds the neighbourhood. After that most replicates go to the level nearest the crossing,
where interpolation has no error, and the rest to one level on each side, which give the slope. Each step depends only
on the replicates so far, so the search is the same on any schedule and after a restart.
"""

import math
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import chain

from simulator.errors import listing
from simulator.measure.crossing import KIND, points_of
from simulator.measure.curve import Crossing, Point, find_crossing
from simulator.measure.reader import Reader
from simulator.measure.rows import Row, select
from simulator.measure.summary import summarise, with_their_sources
from simulator.plan.cells import Cell
from simulator.plan.plan import Plan
from simulator.plan.streams import FIRST_BLOCK, LARGEST_BLOCK, block_of
from simulator.values import plain

MAX_ROUNDS = 60
GROWTH = 5  # of the replicates near the crossing, from one round to the next
SIDE_SHARE = 0.08  # of those replicates, for the level on each side
SIDE_MCSES, SIDE_DEVIATIONS = 28, 0.27  # its distance: so many MCSEs, but at most so many of one replicate's deviations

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

    def nearest(self, x: float, resolution: float) -> float:
        """The allowed level nearest to x. Without a step, it is rounded to about the resolution."""
        if self.step:
            return plain(float(f"{self.origin + self.step * round((x - self.origin) / self.step):.12g}"))
        return plain(round(x, 1 - math.floor(math.log10(resolution or 1e-12))))

    def count(self, replicates: float) -> int:
        """At least so many replicates, in whole blocks and within the cap."""
        return min(self.cap, block_of(max(FIRST_BLOCK, math.ceil(min(replicates, self.cap))) - 1, LARGEST_BLOCK)[1])


def search(
    plan: Plan,
    fill: Callable[[list[Cell]], None],
    reading: Callable[[], AbstractContextManager[Reader]],
    is_possible: Callable[[list[Cell]], bool],
) -> list[str]:
    """Run the searches of all a plan's crossings side by side. Returns a note on those that fell short of their goal.

    `fill` computes what some cells lack, and `is_possible` says whether the study allows them.
    """
    measures = with_their_sources(plan.experiment, lambda entry: entry[1] == KIND.name)
    if not measures:
        return []
    experiment = plan.experiment
    latest: dict[Hashable, tuple[Row, Goal]] = {}
    ended: set[Hashable] = set()
    for _ in range(MAX_ROUNDS):
        raised: dict[Hashable, Cell] = {}  # by id
        needed: set[Hashable] = set()  # the ids of the cells for the searches that go on
        with reading() as reader:
            summary = summarise(experiment, reader, measures, is_partial=bool(latest))
            rows = [row for row in (*summary.rows, *summary.absent) if row.kind is KIND]
            rows = [row for row in rows if not latest or (_key(row) in latest and _key(row) not in ended)]
            precise = set(select(rows, plan.config.precision)) if plan.config.precision else set()
            for row in rows:
                latest[_key(row)] = row, (goal := _goal(plan, row, row in precise))
                if cells := _step(plan, row, goal, is_possible, raised):
                    needed.update(cell.id for cell in chain(cells, *(source.cells() for source in row.sources)))
                else:
                    ended.add(_key(row))
        if not needed:
            break
        fill(list(raised.values()))
        cells, added = ([cell for cell in listed if cell.id in needed] for listed in (plan.cells, plan.added))
        experiment = replace(experiment, cells=cells, added=added)
    goals = dict(latest.values())
    short = [row for row, goal in goals.items() if goal.mcse and row.estimate.mcse > goal.mcse]
    if not short:
        return []
    cure = "Raise `replicates`, which caps each level, or give the crossing a smaller `step`."
    places = listing(dict.fromkeys(f"({row.cell})" for row in short), 4)
    return [f"{short[0].measure} did not reach an MCSE of {goals[short[0]].mcse:g} for {places}. {cure}"]


def _key(row: Row) -> Hashable:
    """Identifies a search from round to round."""
    return row.place, row.sources[0].identity(), row.settings.value[0]


def _step(
    plan: Plan, row: Row, goal: Goal, is_possible: Callable[[list[Cell]], bool], raised: dict[Hashable, Cell]
) -> list[Cell]:
    """Raise the replicates of the cells that a search wants next, and note them. Returns those that will bring news."""
    known = {cell.id for source in row.sources for cell in source.cells()}
    wanted = []
    points = points_of(row)
    stored = {point.x: point.row.replicates for point in points}
    wishes = {x: replicates for x, replicates in _wishes(points, goal).items() if replicates > stored.get(x, 0)}
    for x, replicates in wishes.items():
        for cell in _cells_at(plan, row, x, goal, is_possible):
            if cell.replicates < replicates:
                raised[cell.id] = replace(cell, replicates=replicates)
                plan.update([raised[cell.id]])
            if cell.id in raised or cell.id not in known:
                wanted.append(cell)
    return wanted


def _goal(plan: Plan, row: Row, is_precise: bool) -> Goal:
    factor, precision = row.settings.factor or "", plan.config.precision
    configured = [source.cell for source in row.sources if not source.cell.is_added]
    levels, step = [cell.value(factor) for cell in configured], row.settings.step
    if step is None and not plan.has_floats(factor) and all(isinstance(level, int) for level in levels):
        step = 1
    return Goal(
        target=row.settings.value[0],
        mcse=precision.mcse if precision and is_precise else None,
        replicates=max(cell.replicates for cell in configured),
        cap=plan.config.replicates,
        origin=min(filter(math.isfinite, levels), default=0),
        step=step,
    )


def _cells_at(plan: Plan, row: Row, x: float, goal: Goal, is_possible: Callable[[list[Cell]], bool]) -> list[Cell]:
    """The cells that a crossing's measure needs at a level or, if the study rules that out, at one of the next."""
    for steps in (0, 1, -1, 2, -2) if goal.step else (0,):
        level = goal.nearest(x + steps * goal.step, 0) if goal.step else x
        if cells := plan.cells_at(row.sources[0].cells(), row.settings.factor or "", level, is_possible):
            return cells
    return []


def _wishes(points: list[Point], goal: Goal) -> Wishes:
    """The levels that one search wants next, each with its replicates."""
    if (crossing := find_crossing(points, goal.target)) is None:  # but an end may be on the wrong side by chance
        ends = [point for point in (*points[:1], *points[-1:]) if not point.side(goal.target)]
        return {point.x: goal.count(min(GROWTH * point.row.replicates, 16 * goal.replicates)) for point in ends}
    before, after = crossing.before, crossing.after
    is_narrow = after.x - before.x < 0.02 * (points[-1].x - points[0].x)
    is_straight = is_narrow and crossing.interpolation_error <= crossing.noise.mcse / 4
    if before.side(goal.target) and after.side(goal.target) and not is_straight:
        is_wide = before.x > 0 and after.x > 2 * before.x
        middle = math.sqrt(before.x * after.x) if is_wide else (before.x + after.x) / 2
        middle = goal.nearest(middle, (after.x - before.x) / 4)
        if before.x < middle < after.x and after.x - before.x > 1e-9 * (points[-1].x - points[0].x):
            return {middle: goal.count(0)}
    return _refine(points, crossing, goal)


def _refine(points: list[Point], crossing: Crossing, goal: Goal) -> Wishes:
    nearest_x, nearest = min(points, key=lambda point: abs(point.x - crossing.x))
    deviation = nearest.estimate.mcse * math.sqrt(nearest.replicates)
    if nearest.estimate.is_share and 0 < goal.target < 1:
        deviation = math.sqrt(goal.target * (1 - goal.target) * nearest.replicates / nearest.estimate.used)
    spread, noise = deviation / abs(crossing.slope), crossing.noise.mcse  # both along the factor
    if not (spread > 0 and noise > 0):
        return {}
    worth = (spread / noise) ** 2  # the replicates at the crossing itself that would give this error
    needed = (spread / goal.mcse) ** 2 if goal.mcse else 0.9 * goal.replicates
    is_exact = crossing.interpolation_error <= noise / 2
    if (is_exact or worth > 2 * needed) and (spread / crossing.mcse) ** 2 >= needed:
        return {}
    if nearest.replicates >= min(goal.cap, 2 * needed) and abs(nearest_x - crossing.x) < noise / 2:
        return {}
    # The last long step stops short, because the slope that says how many are needed is itself uncertain.
    wanted = min(max(GROWTH * worth, 4 * FIRST_BLOCK), needed if worth > 0.6 * needed else 0.8 * needed)
    wishes = _sides(points, crossing, goal, spread * min(SIDE_MCSES / math.sqrt(wanted), SIDE_DEVIATIONS), wanted)
    more = max(wanted - worth, 0.02 * worth if is_exact else 0.3 * min(worth, needed))
    stored = {point.x: point.row.replicates for point in points}
    for x, share in _centre(points, crossing, goal, is_exact).items():
        wishes[x] = max(wishes.get(x, 0), goal.count(stored.get(x, 0) + share * more))
    return wishes


def _sides(points: list[Point], crossing: Crossing, goal: Goal, distance: float, wanted: float) -> Wishes:
    """A level on each side, at about this distance from the crossing."""
    wishes = {}
    for sign in (-1, 1):
        ideal = min(max(crossing.x + sign * distance, points[0].x), points[-1].x)
        near = [point for point in points if abs(point.x - ideal) < 0.35 * distance]
        x = max(near, key=lambda point: point.row.replicates).x if near else goal.nearest(ideal, distance / 4)
        if points[0].x <= x <= points[-1].x:
            wishes[x] = goal.count(max(SIDE_SHARE * wanted, min(wanted / 4, 2 * FIRST_BLOCK)))
    return wishes


def _centre(points: list[Point], crossing: Crossing, goal: Goal, is_exact: bool) -> dict[float, float]:
    """The level at the crossing; or, if the allowed levels are far apart, its two neighbours with a share for each."""
    noise = crossing.noise.mcse
    if goal.step and goal.step > 3 * noise:
        below = goal.nearest(crossing.x - goal.step / 2, 0)
        share = (crossing.x - below) / goal.step
        pair = {below: 1 - share, goal.nearest(below + goal.step, 0): share}
        return {x: part for x, part in pair.items() if points[0].x <= x <= points[-1].x}
    near = [
        point for point in points if is_exact and abs(point.x - crossing.x) < noise and point.row.replicates < goal.cap
    ]
    x = max(near, key=lambda point: point.row.replicates).x if near else goal.nearest(crossing.x, noise)
    return {min(max(x, points[0].x), points[-1].x): 1}
