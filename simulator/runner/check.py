"""Compute a sample again, each method alone in a fresh worker, and compare.

This is the one check that a replicate depends on nothing but its identity. It finds an input that has changed, state
that leaks between calls, and workers that hold different values or repeat one another's draws.
"""

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from simulator.errors import InputError, listing
from simulator.plan.cells import Cell
from simulator.runner.compare import Difference, Sampled, differences
from simulator.runner.dispatch import Dispatcher
from simulator.runner.tasks import Task, recompute
from simulator.runner.work import Stopped
from simulator.store.parts import Rows
from simulator.values import grouped, text

TIMING = "seconds"  # an outcome that is taken to be noisy without trying
MAX_EXAMINED = 8  # differing blocks of one method
TASK_SECONDS = 0.02  # of a method's sample, that are worth a worker of their own
MAX_TRIES, TRY_SECONDS, TRY_SHARE = 256, 0.25, 0.05  # to see a discrete outcome vary; or this share of the cell's time


class Mismatch(NamedTuple):
    cell: Cell
    outcome: str
    difference: Difference

    def __str__(self) -> str:
        replicate, *values = self.difference
        first, second = ("missing" if value != value else text(value) for value in values)
        return f"'{self.outcome}' of {self.cell}, replicate {replicate}, was {first} and is now {second}"


class Checker:
    """`noisy` has each method's outcomes that differ on every try, as timings do. They are valid, and not compared."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.noisy: dict[str, set[str]] = defaultdict(set)

    def mismatches(self, sample: list[Sampled]) -> dict[str, Mismatch]:
        """A difference for each method that has one, apart from rounding and noise."""
        by_method = grouped(sample, lambda sampled: sampled.rows.cell.method).values()
        shares = [share for alike in by_method for share in self._shares(alike, len(by_method))]
        tasks = [Task(recompute, [sampled.work for sampled in share], needs_fresh_worker=True) for share in shares]
        differing = defaultdict(list)
        for share, result in zip(shares, self.dispatcher.finish(tasks), strict=True):
            for sampled, [again] in [] if isinstance(result, Stopped) else zip(share, result, strict=True):
                if names := differences(sampled.rows, again, sampled.tolerance).keys():
                    differing[again.cell.method].append((sampled, set(names)))
        found = {}
        for method, blocks in differing.items():
            self.noisy[method] |= {name for _, names in blocks for name in names if name.partition(".")[0] == TIMING}
            suspects = (sampled for sampled, names in blocks if names - self.noisy[method])
            for sampled in islice(suspects, MAX_EXAMINED):
                if mismatch := self._examine(sampled):
                    found[method] = mismatch
                    break
        return found

    def _shares(self, sample: list[Sampled], methods: int) -> list[list[Sampled]]:
        """One method's sample for each of some workers. It goes backwards, so that a leak takes another course."""
        sample = sorted(sample, key=lambda sampled: (sampled.work.condition, sampled.work.start), reverse=True)
        seconds = sum(sampled.seconds for sampled in sample)
        count = max(1, min(len(sample), self.dispatcher.pool.workers() // methods, int(seconds / TASK_SECONDS)))
        return [sample[len(sample) * i // count : len(sample) * (i + 1) // count] for i in range(count)]

    def _examine(self, sampled: Sampled) -> Mismatch | None:
        """Try one block over and over in two fresh workers, to tell noise from a difference that has a cause."""
        cell, noisy = sampled.rows.cell, self.noisy[sampled.rows.cell.method]
        seconds = max(TRY_SECONDS, TRY_SHARE * sampled.rows.cost.replicate * cell.replicates)
        for tries in sorted({2, max(2, min(MAX_TRIES, int(seconds / (sampled.seconds + 1e-4))))}):
            tasks = [Task(recompute, [sampled.work], (tries,), needs_fresh_worker=True) for _ in range(2)]
            results = self.dispatcher.finish(tasks)
            if any(isinstance(result, Stopped) for result in results):
                return None
            one, other = ([rows for [rows] in result] for result in results)
            within = [(worker[0], later) for worker in (one, other) for later in worker[1:]]
            across = list(zip(one, other, strict=True))
            noisy |= _varying(within, sampled.tolerance) & _varying(across, sampled.tolerance)
            found = differences(sampled.rows, other[0], sampled.tolerance)
            found |= differences(sampled.rows, one[0], sampled.tolerance)
            if not (left := [name for name in found if name not in noisy]):
                return None
        return Mismatch(cell, left[0], found[left[0]])

    def notes(self) -> list[str]:
        """What the report says of the noisy outcomes."""
        names = [f"'{name}' of {method}" for method, noisy in self.noisy.items() for name in sorted(noisy)]
        if not names:
            return []
        cause = "Timings do that, and so does default_rng() without a seed; to repeat such draws, take `rng`"
        return [f"These outcomes are valid, but differ on every try: {listing(names, 8)}. {cause}."]


def _varying(pairs: list[tuple[Rows, Rows]], tolerance: float) -> set[str]:
    ordered = [*pairs, *((second, first) for first, second in pairs)]  # since a failure counts only in the second
    return {name for first, second in ordered for name in differences(first, second, tolerance)}


def refusal(mismatches: dict[str, Mismatch]) -> InputError:
    """The error for a study whose replicates came out differently again, after they were computed plainly."""
    return InputError(
        "".join(f"Computed again alone, {mismatch}.\n" for mismatch in mismatches.values())
        + f"So {listing(mismatches)}, or `generate`, depends on more than its arguments. The usual causes:\n"
        "- A call leaves something behind for the next. Pass values on in the data, and copy a global before changing "
        "it. In place of a counter, take the argument `replicate`.\n"
        "- Each worker draws its own fixed value, as in a cached function. Draw it in `prepare`.\n"
        "- A library has a generator of its own, as PyTorch does. Seed it in each call, with rng.integers(2**32)."
    )
