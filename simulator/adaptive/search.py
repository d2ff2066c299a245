"""Add levels and replicates near each crossing, until it is known as well as the config asks.

`levels.py` chooses them. Each step depends only on the replicates so far, so the search is the same on any schedule
and after a restart.
"""

import math
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import chain

from simulator.adaptive.levels import Goal, wishes
from simulator.errors import listing
from simulator.measure.crossing import KIND, points_of
from simulator.measure.reader import Reader
from simulator.measure.rows import Row, select
from simulator.measure.summary import summarise, with_their_sources
from simulator.plan.cells import Cell
from simulator.plan.plan import Plan

MAX_ROUNDS = 100

CellsAt = Callable[[float], list[Cell]]  # those that a crossing's measure needs at a level; none if it is ruled out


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
                cells_at = partial(plan.cells_at, row.sources[0].cells(), row.settings.factor or "", is_possible)
                if row.sources[0].sources:  # an average over conditions is read between the levels that it has
                    cells_at = partial(plan.cells_at, [], "", is_possible)
                latest[_key(row)] = row, (goal := _goal(plan, row, row in precise, cells_at))
                if cells := _step(plan, row, goal, cells_at, raised):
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


def _step(plan: Plan, row: Row, goal: Goal, cells_at: CellsAt, raised: dict[Hashable, Cell]) -> list[Cell]:
    """Raise the replicates of the cells that a search wants next, and note them. Returns those that will bring news."""
    known = {cell.id for source in row.sources for cell in source.cells()}
    wanted = []
    for x, replicates in wishes(points_of(row), goal).items():
        for cell in cells_at(x):
            if cell.replicates < replicates:
                raised[cell.id] = replace(cell, replicates=replicates)
                plan.update([raised[cell.id]])
            if cell.id in raised or cell.id not in known:
                wanted.append(cell)
    return wanted


def _goal(plan: Plan, row: Row, is_precise: bool, cells_at: CellsAt) -> Goal:
    factor, precision = row.settings.factor or "", plan.config.precision
    configured = [source.cell for source in row.sources if not source.cell.is_added]
    levels, step = [cell.value(factor) for cell in configured], row.settings.step
    if step is None and not plan.has_floats(factor) and all(isinstance(level, int) for level in levels):
        step = 1
    failed = {source.cell.value(factor) for source in row.sources} - {point.x for point in points_of(row)}
    return Goal(
        target=row.settings.value[0],
        mcse=precision.mcse if precision and is_precise else None,
        replicates=max(cell.replicates for cell in configured),
        cap=plan.config.replicates,
        origin=min(filter(math.isfinite, levels), default=0),
        step=step,
        is_allowed=lambda level: level not in failed and bool(cells_at(level)),
    )
