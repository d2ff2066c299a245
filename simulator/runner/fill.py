"""Bring the store up to a plan: find what is missing, say why, and have it computed."""

import time
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path

from simulator.errors import RunError, Unfinished, listing
from simulator.plan.cells import Cell
from simulator.plan.streams import LARGEST_BLOCK, block_of
from simulator.runner.dispatch import Dispatcher
from simulator.runner.log import replay_command
from simulator.runner.runner import MAX_MEMORY_FAULTS, Runner
from simulator.runner.schedule import merge, shard_range
from simulator.runner.tasks import Task, largest_blocks
from simulator.runner.work import Stopped, Work
from simulator.store.index import Index, Range
from simulator.store.parts import Incident
from simulator.values import grouped

FEW_METHODS = 3  # more share a line for each reason


class Filler:
    """Computes what some cells lack. `reason` says why a method has work to do, and `on_work` is called before any."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        index: Index,
        scratch: Path,
        reason: Callable[[str], str],
        on_work: Callable[[], None],
        retries_failed: bool = False,
    ) -> None:
        self.dispatcher, self.plan, self.index = dispatcher, dispatcher.plan, index
        self.reason, self.on_work, self.retries_failed = reason, on_work, retries_failed
        self.runner = Runner(dispatcher, index, scratch)
        self.computed, self.seconds = 0, 0.0
        self._explained: set[str] = set()
        self._generation = index.next_generation()

    def fill(self, cells: list[Cell], shard: tuple[int, int] | None = None) -> None:
        """Compute the missing replicates of some cells, or a shard's part of them."""
        ranges = self._shard_ranges(cells, shard) if shard else {cell: (0, cell.replicates) for cell in cells}
        missing = {cell: self.index.missing(cell, *ranges[cell]) for cell in cells}
        retried = {cell: self._to_retry(cell, *ranges[cell]) for cell in cells}
        works = self._works({cell: _union(missing[cell] + retried[cell]) for cell in cells})
        if not works:
            return
        self.on_work()
        self._explain(works, {cell.method for cell in cells if missing[cell]})
        total, began = sum(work.size for work in works), time.perf_counter()
        with self.dispatcher.log.progress(total) as advance:
            self.runner.run(works, advance)
        self.computed, self.seconds = self.computed + total, self.seconds + time.perf_counter() - began
        if calls := self.runner.out_of_memory:
            rest = f"Other work is stored, but a method's condition is left after {MAX_MEMORY_FAULTS} such replicates."
            raise Unfinished(
                "\n".join(["These ran out of memory:", *calls, f"{rest} Use fewer --jobs, or more memory."])
            )

    def _shard_ranges(self, cells: list[Cell], shard: tuple[int, int]) -> dict[Cell, Range]:
        works = self.dispatcher.whole_conditions(cells)
        sizes = [LARGEST_BLOCK if work.generation.is_vectorised else 1 for work in works]
        if sizes[0] > 1 and len(works) < 10 * shard[1]:  # with more conditions, the shards even out anyway
            [found] = self.dispatcher.finish([Task(largest_blocks, works)])
            sizes = sizes if isinstance(found, Stopped) else found
        largest = {work.condition: size for work, size in zip(works, sizes, strict=True)}
        return {cell: shard_range(cell.condition, cell.replicates, shard, largest[cell.condition]) for cell in cells}

    def _is_retried(self, incident: Incident) -> bool:
        timeout = self.plan.config.timeout
        has_more_time = incident.timeout is not None and (timeout is None or timeout > incident.timeout)
        return incident.kind == "error" and (self.retries_failed or has_more_time)

    def _to_retry(self, cell: Cell, start: int, stop: int) -> list[Range]:
        """The blocks with failures of an earlier run that get another try."""
        found = []
        for span in self.index.held(cell, start, stop):
            if span.part.provenance.generation >= self._generation:
                continue
            for first, last in (
                gap for incident in filter(self._is_retried, span.incidents) for gap in incident.ranges
            ):
                if first < span.stop and last > span.start:
                    blocks = block_of(first, span.largest_block), block_of(last - 1, span.largest_block)
                    found.append((max(start, blocks[0][0]), min(stop, blocks[1][1])))
        return found

    def _works(self, gaps: dict[Cell, list[Range]]) -> list[Work]:
        """The works that fill some gaps. Cells that differ only in a factor they never see are computed once."""
        lacking = sorted((cell for cell in gaps if gaps[cell]), key=lambda cell: cell.replicates)
        distinct = set({(cell.shelf, cell.key): cell for cell in lacking}.values())
        works: list[Work] = []
        for whole in self.dispatcher.whole_conditions(cell for cell in gaps if cell in distinct):
            works += merge(whole.generation, [(analysis, gaps[analysis.cell]) for analysis in whole.analyses])
        return [work._replace(is_plain=True) for work in works] if self.dispatcher.is_plain else works

    def _explain(self, works: list[Work], lacking: set[str]) -> None:
        counts = dict.fromkeys(self.plan.functions.methods, 0)
        for work in works:
            for analysis in work.analyses:
                counts[analysis.cell.method] += work.stop - work.start
        by_method = grouped(
            (cell for cell in self.plan.cells if cell.method not in self._explained), attrgetter("method")
        )
        self._explained.update(by_method)
        reasons = {
            method: self.reason(method) if method in lacking else "retrying failed replicates"
            for method in by_method
            if counts[method]
        }
        alike = grouped(by_method, reasons.get).values() if len(by_method) > FEW_METHODS else zip(by_method)
        for methods in alike:
            spans = (span for method in methods for cell in by_method[method] for span in self.index.held(cell))
            stored, count = sum(span.stop - span.start for span in spans), sum(counts[method] for method in methods)
            phrases = [f"reusing {stored:,} stored replicates"] if stored else []
            if count:
                amount = f"{count:,}" if stored else f"{count:,} replicates"
                if self.plan.config.precision or self.plan.config.has_search:
                    amount += " to begin with"
                phrases.append(f"computing {amount} ({reasons[methods[0]]})")
            if phrases:
                self.dispatcher.log.say(f"{listing(methods, FEW_METHODS)}: {', '.join(phrases)}")

    def require_outcomes(self) -> None:
        """Stop the run if a method never succeeded."""
        for method, types in self.index.types(self.plan.cells).items():
            if not types:
                cells = [cell for cell in self.plan.cells if cell.method == method]
                raise RunError(f"{method} gave no outcome for any replicate.{self._first_error(cells)}")

    def _first_error(self, cells: list[Cell]) -> str:
        for cell in cells:
            for incident, ranges in self.index.incidents(cell):
                if incident.kind == "error":
                    replay = replay_command(self.dispatcher.folder, cell, ranges[0][0])
                    return f"\n{incident.traceback}\nTo debug: {replay}\nTo try again: --retry-failed"
        return " Does it end with `return`?"


def _union(ranges: list[Range]) -> list[Range]:
    joined: list[Range] = []
    for start, stop in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(stop, joined[-1][1]))
        else:
            joined.append((start, stop))
    return joined
