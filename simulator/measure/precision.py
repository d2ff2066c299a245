"""Decide how many replicates each condition needs to reach a target MCSE."""

from collections.abc import Iterator

from simulator.config.document import Place
from simulator.config.model import Config, Measure, Precision, entries
from simulator.measure.estimate import Estimate, Z
from simulator.measure.rows import Row, select
from simulator.measure.summary import Summariser

FIRST_CHECK = 256


def checkpoints(cap: int) -> Iterator[int]:
    """256, 384, 512, 768, ... up to the cap: fixed counts, so that no schedule or restart changes the result."""
    count = FIRST_CHECK
    while count < cap:
        yield count
        count = count * 4 // 3 if count % 3 == 0 else count * 3 // 2
    yield cap


def target_rows(summariser: Summariser, config: Config, precision: Precision) -> list[Row]:
    """The rows that must reach the target: a measure's, or else the mean of an outcome."""
    place: Place = ("precision",)
    if len(precision.of) != 1:
        raise summariser.document.error(place, "`of` must name one outcome or measure.")
    listed = list(entries("measures", config.measures))
    names = precision.measure or precision.of
    named = [entry for entry in listed if (entry[2].name or entry[1]) in names]
    means = [
        e for e in listed if e[1] == "mean" and not e[2].name and precision.of[0] in e[2].of and not precision.measure
    ]
    if any(kind in ("quantile", "frequency", "crossing") for _, kind, _ in named):
        raise summariser.document.error(
            place, "the target must be a function of means. For a crossing, name the measure it crosses."
        )
    measures = named or means or [(place, "mean", Measure(of=precision.of))]
    return select([row for entry in measures for row in summariser.rows(*entry)], precision)


def is_precise(estimate: Estimate, mcse: float) -> bool:
    """No spread at all may only mean that a rare event has not yet occurred. A share answers with its interval."""
    low, high = estimate.interval()
    varies = estimate.mcse > 0 or estimate.gain == float("inf")
    return (
        varies and not estimate.caution and estimate.used >= 100 and max(estimate.mcse, (high - low) / (2 * Z)) <= mcse
    )
