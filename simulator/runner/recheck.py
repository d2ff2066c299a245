"""Compute a few stored replicates again, and compare. This catches what no record of code and files can."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple, TypeVar

import numpy as np

from simulator.errors import RunError
from simulator.plan.cells import Cell
from simulator.plan.streams import block_of
from simulator.runner.compare import TIMING, differing, failed
from simulator.runner.dispatch import Dispatcher
from simulator.runner.tasks import processor
from simulator.runner.work import PREPARE, Stopped, Work
from simulator.store.index import Index, Span
from simulator.store.parts import Rows

T = TypeVar("T")
FEW, MANY = 8, 256  # replicates of each method: a few, and more where they are only a hundredth of those stored
SEARCHED, OUTCOMES = 4096, 8  # the replicates and the outcomes of a cell that are searched for unusual values
RETRIES = 3  # of a stored success that now fails
OVERHEAD = 0.001  # seconds for each work, besides its calls


class Mismatch(NamedTuple):
    cell: Cell
    outcome: str


def sample(dispatcher: Dispatcher, index: Index, cells: list[Cell], seconds: float) -> list[Work]:
    """Stored replicates of one method, as far as about this much time allows.

    Between them they cover each level. Some are the last that a worker computed, and some are unusual.
    """
    stored = {cell: spans for cell in cells if (spans := index.held(cell))}
    total = sum(span.stop - span.start for spans in stored.values() for span in spans)
    wanted = max(min(FEW, total // 10), min(MANY, total // 100))
    cheapest_first = sorted(stored, key=lambda cell: _seconds(stored[cell][-1]))
    chosen = cheapest_first if len(stored) <= wanted and total < 10**4 else list(_covering(cheapest_first))
    last = _in_turn([(cell, *own) for own in _blocks(stored[cell], max(1, wanted // len(chosen)))] for cell in chosen)
    unusual = islice(_in_turn(_unusual(index, cell) for cell in chosen[:FEW]), min(wanted, total // 100))
    works, prepared = [], set()
    for cell, span, start, stop in [*islice(last, len(chosen)), *unusual, *last]:
        cost = (
            OVERHEAD + span.cost.replicate * _block_size(span, start) + (0 if cell in prepared else span.cost.prepare)
        )
        if cost <= seconds:
            seconds -= cost
            prepared.add(cell)
            analysis = dispatcher.plan.analyses[cell]
            works.append(Work(dispatcher.plan.generations[cell.condition], (analysis,), start, stop))
    return works


def _in_turn(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each group, then the second of each, and so on."""
    return filter(None, chain.from_iterable(zip_longest(*groups)))


def _block_size(span: Span, replicate: int) -> int:
    start, stop = block_of(replicate, span.largest_block)
    return stop - start


def _seconds(span: Span) -> float:
    return span.cost.replicate * _block_size(span, span.stop - 1) + span.cost.prepare


def _covering(cells: list[Cell]) -> Iterator[Cell]:
    """Each cell that has a level which those before it lack."""
    seen: set[tuple[str, str]] = set()
    for cell in cells:
        levels = {("method", cell.method), *((name, repr(label)) for name, label in cell.labels.items())}
        if not levels <= seen:
            seen |= levels
            yield cell


def _blocks(spans: list[Span], replicates: int) -> list[tuple[Span, int, int]]:
    """Blocks that hold about this many replicates: the last of each span, whose worker had done the most before."""
    found = []
    for block in _in_turn(map(_last_blocks, reversed(spans))):
        found.append(block)
        replicates -= block[2] - block[1]
        if replicates <= 0:
            break
    return found


def _unusual(index: Index, cell: Cell) -> list[tuple[Cell, Span, int, int]]:
    """Single replicates that may have taken a rare branch: those with a warning, or an extreme or missing outcome."""
    spans = index.held(cell, 0, stop := min(cell.replicates, SEARCHED))
    if not spans or spans[0].largest_block > 1:  # a block has many replicates anyway
        return []
    is_sound = np.concatenate([~failed(span, span.start, span.stop) for span in spans])
    sound = np.concatenate([np.arange(span.start, span.stop) for span in spans])[is_sound]
    found = [ranges[0][0] for incident, ranges in index.incidents(cell) if incident.kind == "warning"][:2]
    for name in islice(spans[0].part.types, OUTCOMES):
        values = index.read(cell, name, 0, 0, stop)[is_sound]
        if name != TIMING and values.dtype == float and len(values):
            order = sound[np.argsort(values)].tolist()  # missing values come last
            found += [order[0], order[int(np.count_nonzero(values == values)) - 1], order[-1]]
    return [(cell, index.held(cell, own, own + 1)[0], own, own + 1) for own in dict.fromkeys(found) if own in sound]


def _last_blocks(span: Span) -> Iterator[tuple[Span, int, int]]:
    """A span's blocks from its end, apart from those that have a crash or a timeout, or that failed wholly."""
    errors = [(own.cause, a, b) for own in span.incidents if own.kind == "error" for a, b in own.ranges]
    stop = span.stop
    while stop > span.start:
        first, last = block_of(stop - 1, span.largest_block)
        start = max(first, span.start)
        skipped = [a for cause, a, b in errors if (a < last and b > first if cause else a <= start and stop <= b)]
        if not skipped:
            yield span, start, stop
        stop = min([start, *skipped])


def mismatches(dispatcher: Dispatcher, index: Index, works: list[Work], is_plain: bool) -> dict[str, Mismatch]:
    """A difference from what is stored, for each method that has one.

    If `is_plain`, each method gets freshly generated data and no copy, and rounding may differ. It also may between
    kinds of processor.
    """
    # Backwards, so that what one condition or method left behind for the next is not left again.
    order = {cell: i for i, cell in enumerate(dispatcher.plan.analyses)}
    works = sorted(works, key=lambda work: -order[work.analyses[0].cell])
    seconds = sum(_stored(index, work)[1].cost.replicate * work.size for work in works)
    count = min(len(works), dispatcher.pool.workers(), 1 + int(seconds))
    tasks = [works[len(works) * i // count : len(works) * (i + 1) // count] for i in range(count)]
    if (
        is_plain and len({work.analyses[0].cell.method for work in works}) > 1
    ):  # and forwards, for a later method's traces
        tasks += filter(None, [[work for work in works[::-1] if not work.generation.is_vectorised]])
    results = dispatcher.pool.map(lambda task: _recompute(dispatcher, task, is_plain), tasks)
    recomputed = [pair for result in results for pair in result]
    wanted = [_stored(index, work) for work, _ in recomputed]
    found: dict[str, Mismatch] = {}
    for (cell, span), stored, (work, again) in zip(wanted, index.rows(wanted), recomputed, strict=True):
        if is_plain and cell.method not in found and _fails_anew(stored, again):
            retries = (_recompute(dispatcher, [work], is_plain) for _ in range(RETRIES))
            if not all(retry and _fails_anew(stored, retry[0][1]) for retry in retries):
                continue  # an error that comes and goes says nothing of the outcomes
        is_exact = not is_plain and span.part.provenance.processor == processor()
        if (outcome := differing(stored, again, is_exact)) is not None:
            found.setdefault(cell.method, Mismatch(cell, outcome))
    return found


def _fails_anew(stored: Rows, again: Rows) -> bool:
    return bool((failed(again, stored.start, stored.stop) & ~failed(stored, stored.start, stored.stop)).any())


def _stored(index: Index, work: Work) -> tuple[Cell, Span]:
    cell = work.analyses[0].cell
    return cell, index.held(cell, work.start, work.stop)[0]


def _recompute(dispatcher: Dispatcher, works: list[Work], is_plain: bool) -> list[tuple[Work, Rows]]:
    """Each work with its rows. A call that twice kills its worker has failed; one that is too slow is left out."""
    works, deaths = list(works), 0
    while works and isinstance(
        result := dispatcher.call("recompute", works, is_plain, needs_fresh_worker=True), Stopped
    ):
        deaths += 1
        if result.position and result.position.step != PREPARE and result.reason == "crash":
            if deaths > 1:
                works[result.position.work] = dispatcher.with_fault(works[result.position.work], result)
        elif result.position:
            del works[result.position.work]
        elif deaths > 2:
            raise RunError(f"Workers keep dying while they load the study ({result.detail or 'out of memory'}).")
    return list(zip(works, result, strict=True)) if works else []
