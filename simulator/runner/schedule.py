"""Cut the missing work into tasks of a second or two. Timings shape tasks and files, never blocks or numbers."""

import itertools
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from simulator.plan.calls import Analysis, Recipe
from simulator.plan.streams import LARGEST_BLOCK, block_of
from simulator.runner.simulation import Work
from simulator.runner.worker import Progress
from simulator.store.index import Range
from simulator.store.parts import GROUP_ROWS

SHORTEST_TASK, LONGEST_TASK = 0.15, 1.5
TASK_BYTES = 2**25


class Cost(NamedTuple):
    """Of one replicate of one cell."""

    seconds: float
    nbytes: float


def size(work: Work) -> int:
    return (work.stop - work.start) * len(work.analyses)


def merge(recipe: Recipe, missing: list[tuple[Analysis, list[Range]]]) -> Iterator[Work]:
    """Join the gaps of a condition's cells, so that each replicate's data are generated once."""
    edges = sorted((edge, index) for index, (_, ranges) in enumerate(missing) for gap in ranges for edge in gap)
    active: set[int] = set()
    for (edge, index), (following, _) in itertools.pairwise(edges):
        active ^= {index}
        if active and edge < following:
            yield Work(recipe, tuple(missing[i][0] for i in sorted(active)), edge, following)


def share(condition: int, replicates: int, shard: tuple[int, int], largest: int) -> Range:
    """A shard's replicates of one condition: an equal slice of whole blocks, so costs need not be known."""
    number, shards = shard
    turn = (number - 1 + condition) % shards  # spreads conditions with fewer blocks than shards

    def edge(fraction: int) -> int:
        ideal = replicates * fraction // shards
        block = block_of(ideal, largest)
        return min(block[0], min(block[1], replicates), key=lambda e: abs(e - ideal))

    return edge(turn), replicates if turn + 1 == shards else edge(turn + 1)


class Queue:
    """Work that is waiting. joblib draws from it in one thread while results come back in another."""

    def __init__(self) -> None:
        self.waiting: deque[Work] = deque()
        self.left = 0
        self._costs: dict[str, Cost] = {}
        self._largest: dict[str, int] = {}
        self._latest: Cost | None = None
        self._lock = threading.Lock()

    def put_first(self, works: Iterable[Work]) -> None:
        with self._lock:
            for work in reversed(list(works)):
                self.waiting.appendleft(work)
                self.left += size(work)

    def learn(self, work: Work, progress: Progress) -> None:
        count = size(work._replace(stop=progress.stop))
        self._latest = self._costs[work.recipe.key] = Cost(progress.seconds / count + 1e-9, progress.nbytes / count + 1)
        self._largest[work.recipe.key] = progress.largest

    def largest(self, work: Work) -> int:
        return self._largest.get(work.recipe.key, LARGEST_BLOCK if "batch" in work.recipe.generate.supplied else 1)

    def take(self, workers: int) -> tuple[list[Work], float]:
        """The next task and its seconds. Tasks shrink toward the end, so that workers finish together."""
        with self._lock:
            works: list[Work] = []
            guess = Cost(8 * workers * SHORTEST_TASK / (self.left + 1), 32)  # if it is too low, the deadline steps in
            seconds, room = SHORTEST_TASK, 1.0
            while self.waiting and room > 0.25:
                work = self.waiting.popleft()
                cost = self._costs.get(work.recipe.key, self._latest or guess)
                if not works:
                    seconds = min(max(self.left * cost.seconds / (3 * workers), SHORTEST_TASK), LONGEST_TASK)
                each = len(work.analyses) * max(cost.seconds / seconds, cost.nbytes / TASK_BYTES)
                stop = self._boundary(work, work.start + int(room / each))
                works.append(work._replace(stop=stop))
                self.left -= size(works[-1])
                room -= each * (stop - work.start)
                if stop < work.stop:
                    self.waiting.appendleft(work._replace(start=stop))
                    break
            return works, seconds

    def _boundary(self, work: Work, wish: int) -> int:
        if wish >= work.stop:
            return work.stop
        if (whole := GROUP_ROWS * round(wish / GROUP_ROWS)) > work.start and wish - work.start > GROUP_ROWS / 2:
            return min(whole, work.stop)
        largest = self.largest(work)
        return min(max(block_of(wish, largest)[0], block_of(work.start, largest)[1]), work.stop)
