"""Choose the stored replicates that `check.py` computes again."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from simulator.plan.cells import Cell
from simulator.plan.plan import Plan
from simulator.plan.streams import block_of
from simulator.runner.check import TIMING
from simulator.runner.compare import LOOSE, TIGHT, Sampled, failed
from simulator.runner.tasks import processor
from simulator.runner.work import Work
from simulator.store.index import Index, Span

FEW, MANY = 8, 256  # replicates of each method: a few, and more where they are only a small share of those stored
SHARE = 1 / 200
SEARCHED, OUTCOMES = 4096, 8  # the replicates and the outcomes of a cell that are searched for unusual values
OVERHEAD = 0.001  # seconds for each work, besides its calls


def sample(plan: Plan, index: Index, cells: list[Cell], seconds: float, is_new: bool) -> list[Sampled]:
    """Stored blocks of one method, as far as about this much time allows.

    Between them they cover each level. Some are the last that a worker computed, and some are unusual. Work that
    `is_new` gets one block however long that takes, on freshly generated data. A difference may then refuse the
    study, so it must be a clear one.
    """
    stored = {cell: spans for cell in cells if (spans := index.held(cell))}
    total = sum(span.stop - span.start for spans in stored.values() for span in spans)
    wanted = max(min(FEW, total // 10), min(MANY, int(total * SHARE)))
    cheapest_first = sorted(stored, key=lambda cell: _seconds(stored[cell][-1]))
    chosen = cheapest_first if len(stored) <= wanted and total < 10**4 else list(_covering(cheapest_first))
    each = max(1, wanted // max(1, len(chosen)))
    last = _in_turn([(cell, *block) for block in _blocks(stored[cell], each)] for cell in chosen)
    unusual = islice(_in_turn(_unusual(index, cell) for cell in chosen[:FEW]), min(wanted, total // 100))
    blocks: list[tuple[Cell, Span]] = []
    prepared = set()
    for cell, span, start, stop in [*islice(last, len(chosen)), *unusual, *last]:
        cost = (
            OVERHEAD + span.cost.replicate * _block_size(span, start) + (0 if cell in prepared else span.cost.prepare)
        )
        if cost <= seconds or (is_new and not blocks):
            seconds -= cost
            prepared.add(cell)
            blocks.append((cell, span.clip(start, stop)))
    found = []
    for (cell, span), rows in zip(blocks, index.rows(blocks), strict=True):
        work = Work(plan.generations[cell.condition], (plan.analysis(cell),), span.start, span.stop, is_plain=is_new)
        found.append(Sampled(work, rows, LOOSE if is_new or span.part.provenance.processor != processor() else TIGHT))
    return found


def _in_turn[T](groups: Iterable[Iterable[T]]) -> Iterator[T]:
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
    return [(cell, index.held(cell, i, i + 1)[0], i, i + 1) for i in dict.fromkeys(found) if i in sound]


def _last_blocks(span: Span) -> Iterator[tuple[Span, int, int]]:
    """A span's blocks from its end, apart from those that have a crash or a timeout, or that failed wholly."""
    errors = [(found.cause, a, b) for found in span.incidents if found.kind == "error" for a, b in found.ranges]
    stop = span.stop
    while stop > span.start:
        first, last = block_of(stop - 1, span.largest_block)
        start = max(first, span.start)
        skipped = [a for cause, a, b in errors if (a < last and b > first if cause else a <= start and stop <= b)]
        if not skipped:
            yield span, start, stop
        stop = min([start, *skipped])
