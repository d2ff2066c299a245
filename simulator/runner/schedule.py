"""Cut the missing work into tasks of a second or two. Timings shape tasks and files, never blocks or numbers."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from simulator.plan.calls import Analysis, Generation
from simulator.plan.streams import LARGEST_BLOCK, block_of
from simulator.runner.tasks import Progress
from simulator.runner.work import Work
from simulator.store.index import Range
from simulator.store.parts import GROUP_ROWS

SHORTEST_TASK, LONGEST_TASK = 0.15, 1.5
TASK_BYTES = 2**25
LONG_RUN = 5  # seconds, from which on all conditions advance together
FIRST_ROUND = 1 / 32  # of each condition's replicates, in a long run; each further round doubles them


class Rate(NamedTuple):
    """What one replicate of one cell takes, and what the condition's `prepare` does."""

    seconds: float
    nbytes: float
    prepare_seconds: float = 0.0


def merge(generation: Generation, missing: list[tuple[Analysis, list[Range]]]) -> Iterator[Work]:
    """Join the gaps of a condition's cells, so that each replicate's data are generated once."""
    edges = sorted((edge, index) for index, (_, ranges) in enumerate(missing) for gap in ranges for edge in gap)
    active: set[int] = set()
    for (edge, index), (following, _) in itertools.pairwise(edges):
        active ^= {index}
        if active and edge < following:
            yield Work(generation, tuple(missing[i][0] for i in sorted(active)), edge, following)


def shard_range(condition: int, replicates: int, shard: tuple[int, int], largest: int) -> Range:
    """A shard's replicates of one condition: an equal slice of whole blocks, so costs need not be known."""
    number, shards = shard
    turn = (number - 1 + condition) % shards  # spreads conditions with fewer blocks than shards

    def edge(fraction: int) -> int:
        ideal = replicates * fraction // shards
        block = block_of(ideal, largest)
        return min(block[0], min(block[1], replicates), key=lambda e: abs(e - ideal))

    return edge(turn), replicates if turn + 1 == shards else edge(turn + 1)


class Queue:
    """Work that is waiting.

    A short run takes the conditions in order, which gives the fewest files. A long one takes the condition that is
    least advanced, so that an early look shows the whole design.
    """

    def __init__(self) -> None:
        self.size = 0
        self._waiting: list[tuple[tuple[float, int, int], int, Work]] = []
        self._count = itertools.count()
        self._is_long = False
        self._rates: dict[str, Rate] = {}
        self._largest: dict[str, int] = {}
        self._latest: Rate | None = None

    def put(self, works: Iterable[Work]) -> None:
        """Add some works. Empty ones are dropped."""
        for work in works:
            if work.size > 0:
                advance = work.start / work.analyses[0].cell.replicates if self._is_long else 0
                heapq.heappush(self._waiting, ((advance, work.condition, work.start), next(self._count), work))
                self.size += work.size

    def learn(self, work: Work, progress: Progress, workers: int) -> None:
        """Note what a work took."""
        count = work._replace(stop=progress.stop).size
        rate = Rate(progress.seconds / count + 1e-9, progress.nbytes / count + 1, progress.prepare_seconds)
        self._latest = self._rates[work.generation.key] = rate
        self._largest[work.generation.key] = progress.largest
        if not self._is_long and progress.seconds > SHORTEST_TASK / 4 and self.size * rate.seconds > LONG_RUN * workers:
            waiting, self._waiting, self.size, self._is_long = self._waiting, [], 0, True
            self.put(work for *_, work in waiting)

    def take(self, workers: int) -> tuple[list[Work], float]:
        """The next task and its seconds. Tasks shrink toward the end, so that workers finish together."""
        works: list[Work] = []
        rest: list[Work] = []
        guess = Rate(8 * workers * SHORTEST_TASK / (self.size + 1), 32)  # if it is too low, the deadline steps in
        seconds, room, left = SHORTEST_TASK, 1.0, self.size
        while self._waiting and room > 0.25 and not (works and self._waiting[0][-1].needs_fresh_worker):
            work = heapq.heappop(self._waiting)[-1]
            self.size -= work.size
            rate = self._rates.get(work.generation.key, self._latest or guess)
            if not works:
                seconds = min(max(left * rate.seconds / (3 * workers), SHORTEST_TASK), LONGEST_TASK)
                seconds = max(seconds, 10 * rate.prepare_seconds)
            each = len(work.analyses) * max(rate.seconds / seconds, rate.nbytes / TASK_BYTES)
            fitting = int(room / each)
            stop = self._boundary(work, work.start + min(fitting, self._round(work, rate)))
            works.append(work._replace(stop=stop))
            rest.append(work._replace(start=stop))
            room -= each * (stop - work.start)
            if work.needs_fresh_worker or work.is_slow or (stop < work.stop and stop - work.start >= fitting / 2):
                break
        self.put(rest)
        return works, seconds

    def _round(self, work: Work, rate: Rate) -> int:
        """The most replicates that a condition should get before the others have had their turn."""
        if not self._is_long:
            return work.stop
        worth_preparing = 10 * rate.prepare_seconds / (rate.seconds * len(work.analyses))
        return max(work.start, int(FIRST_ROUND * work.analyses[0].cell.replicates), int(worth_preparing))

    def _boundary(self, work: Work, wish: int) -> int:
        if wish >= work.stop:
            return work.stop
        if (whole := GROUP_ROWS * round(wish / GROUP_ROWS)) > work.start and wish - work.start > GROUP_ROWS / 2:
            return min(whole, work.stop)
        largest = self._largest.get(work.generation.key, LARGEST_BLOCK if work.generation.is_vectorised else 1)
        return min(max(block_of(wish, largest)[0], block_of(work.start, largest)[1]), work.stop)
