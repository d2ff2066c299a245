"""What passes between a run and its workers."""

import struct
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from simulator.plan.calls import Analysis, Generation


class Fault(NamedTuple):
    """Why a call is known to end its worker. The next worker takes it as failed, and does not make it."""

    cause: Literal["crash", "timeout"]
    message: str
    may_have_more_time: bool = False  # a block that took longer than one replicate may


class Work(NamedTuple):
    """Replicates start..stop of some cells of one condition."""

    generation: Generation
    analyses: tuple[Analysis, ...]
    start: int
    stop: int
    faults: dict[tuple[str, int, int], Fault] = {}  # by the key of the cell or the data, and the call's replicates
    is_suspect: bool = False  # it stopped a worker once, and gets a second try in a fresh one
    is_slow: bool = False  # it was put off for taking far longer than its fellows, and now gets all the time it needs
    is_plain: bool = False  # each function gets freshly generated data, and no copy
    is_trial: bool = False  # its blocks are small, and one that crashes is not searched for the replicate at fault

    @property
    def size(self) -> int:
        """How many replicates of cells this is."""
        return (self.stop - self.start) * len(self.analyses)

    @property
    def condition(self) -> int:
        """The number of its condition."""
        return self.analyses[0].cell.condition

    @property
    def keys(self) -> list[str]:
        """The keys of its data and of its cells."""
        return [self.generation.key, *(analysis.cell.key for analysis in self.analyses)]

    @property
    def needs_fresh_worker(self) -> bool:
        """Whether nothing may run before it in its worker."""
        return self.is_suspect or self.is_plain

    def key_of(self, step: int) -> str:
        """The key of the data or the cell that one of its steps makes."""
        return self.generation.key if step < 0 else self.analyses[step].cell.key


@dataclass
class Lessons:
    """What workers have learnt of a study. Tasks carry it, to spare others the same; no number depends on it."""

    generators: set[str] = field(default_factory=set)  # those that it draws from, besides `rng`
    changes_prepared: bool = False
    warm_up: float = 0.0  # the seconds that a first call may take besides the timeout
    longest: dict[str, float] = field(default_factory=dict)  # seconds for a replicate, by the key of data or a cell

    def add(self, other: Lessons) -> None:
        """Take in what another has learnt."""
        self.generators = self.generators | other.generators
        self.changes_prepared |= other.changes_prepared
        self.warm_up = max(self.warm_up, other.warm_up)
        self.longest |= {key: max(seconds, self.longest.get(key, 0)) for key, seconds in other.longest.items()}

    def about(self, works: list[Work]) -> Lessons:
        """The part that concerns some works."""
        longest = {key: self.longest[key] for work in works for key in work.keys if key in self.longest}
        return Lessons(self.generators, self.changes_prepared, self.warm_up, longest)


PREPARE, GENERATE = -2, -1


class Position(NamedTuple):
    """The call that a worker is making. It writes this into shared memory, where its death does not erase it."""

    serial: int  # tells a call from the same one made before
    work: int  # an index into the task's works
    step: int  # an index into the work's analyses, or PREPARE or GENERATE
    block_start: int
    block_stop: int
    start: int  # of the call's replicates, which are fewer than the block's once that has been cut
    stop: int
    limit: float  # the seconds after which it is stopped
    warm_up: float  # as in Lessons


POSITION = struct.Struct("7q2d")
PAUSED = -1.0  # as a limit: the call's clock is stopped
AT_REST = Position(0, 0, 0, 0, 0, 0, 0, 0, 0)


def position_in(memory: object) -> Position | None:
    """The call that a worker announced last, if it may still be running."""
    position = Position(*POSITION.unpack_from(memory))  # type: ignore[arg-type]
    return position if position.limit else None  # `pack_into` writes zeros first, and the limit after the rest


class Stopped(NamedTuple):
    """What a task gives if its worker did not live to answer."""

    reason: Literal["crash", "memory", "overdue"]
    position: Position | None = None  # None if it was not in the study's code
    detail: str = ""


class Slow(NamedTuple):
    """News of a call that has run for 1, 2, 4, ... seconds."""

    position: Position
    seconds: float
