"""Decide how many replicates each condition needs to reach a target MCSE."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

from simulator.config.model import Measure, Precision
from simulator.errors import listing
from simulator.measure.estimate import Estimate, Z
from simulator.measure.reader import Reader
from simulator.measure.rows import select
from simulator.measure.summary import Entry, measures_in_order, summarise, with_their_sources
from simulator.plan.cells import Cell
from simulator.plan.experiment import Experiment
from simulator.plan.plan import Plan
from simulator.values import counted, describe

FIRST_CHECK = 256
MCSE_ERROR = 0.05  # the largest relative error that an MCSE may itself have


def checkpoints(cap: int) -> Iterator[int]:
    """256, 384, 512, 768, ... up to the cap: fixed counts, so that no schedule or restart changes the result."""
    count = FIRST_CHECK
    while count < cap:
        yield count
        count = count * 4 // 3 if count % 3 == 0 else count * 3 // 2
    yield cap


def target_measures(experiment: Experiment, precision: Precision) -> list[Entry]:
    """The measures that must reach the target: those that it names, or else the mean of an outcome."""
    if len(precision.of) != 1:
        raise experiment.document.error(("precision",), "`of` must name one outcome or measure.")
    listed = measures_in_order(experiment)
    named = with_their_sources(
        experiment, lambda entry: (entry[2].name or entry[1]) in (precision.measure or precision.of)
    )
    means = [
        (place, name, settings)
        for place, name, settings in listed
        if name == "mean" and not settings.name and precision.of[0] in settings.of and not precision.measure
    ]
    return named or means or [(("precision",), "mean", Measure(of=precision.of))]


def reach_precision(
    plan: Plan,
    cells: list[Cell],
    precision: Precision,
    fill: Callable[[list[Cell]], None],
    reading: Callable[[], AbstractContextManager[Reader]],
) -> list[str]:
    """Raise some conditions' replicates until each is precise enough. Returns a note on those that hit the cap.

    `fill` computes what some cells lack.
    """
    experiment, active, cap = plan.experiment, cells, plan.config.replicates
    measures = target_measures(experiment, precision)
    for count in checkpoints(cap):
        active = [replace(cell, replicates=count) for cell in active]
        plan.update(active)
        fill(active)
        if measures[-1][1] == "crossing":  # the search spends the rest, near the crossing
            return []
        with reading() as reader:
            summary = summarise(replace(experiment, cells=active), reader, measures, is_partial=True)
            rows = select(summary.rows, precision)
            imprecise = {
                cell.condition for row in rows if not is_precise(row.estimate, precision.mcse) for cell in row.cells()
            }
        if not summary.skipped and not (active := [cell for cell in active if cell.condition in imprecise]):
            return []
    capped = [f"({levels})" for levels in dict.fromkeys(describe(cell.levels) or "the only one" for cell in active)]
    return [
        f"{counted(len(capped), 'condition')} hit the cap of {cap:,} replicates before a trusted MCSE of "
        f"{precision.mcse:g}: {listing(capped, 10)}."
    ]


def is_precise(estimate: Estimate, mcse: float) -> bool:
    """Whether an estimate surely has this MCSE. No spread may only mean that a rare event has not yet occurred."""
    low, high = estimate.interval()
    if not estimate.has_spread or estimate.caution or estimate.used < 100:
        return False
    return max(estimate.mcse, (high - low) / (2 * Z)) <= mcse and _error_of_mcse(estimate) <= MCSE_ERROR


def _error_of_mcse(estimate: Estimate) -> float:
    """The relative standard error of the MCSE, √((kurtosis - 1)/4n). It is large until a long tail has been met."""
    if estimate.is_share or len(estimate.influences) != 1 or not estimate.mcse:
        return 0
    [(sample, influence)] = estimate.influences
    squares = sample.moments(lambda inputs: [(influence(inputs) / estimate.mcse) ** 2])
    return math.sqrt(squares.products[0, 0]) / (2 * estimate.used * squares.mean[0])
