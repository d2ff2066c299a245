"""What passes between a run and its workers. The module is light, so that workers can start before the run plans."""

import struct
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from simulator.plan.calls import Analysis, Generation


class Fault(NamedTuple):
    """Why a call is known to end its worker. The next worker takes it as failed, and does not make it."""

    cause: Literal["crash", "timeout"]
    message: str
    may_have_more_time: bool = False  # a block that took longer than one replicate may


class Work(NamedTuple):
    """Replicates start..stop of some cells of one condition."""

    generation: "Generation"
    analyses: tuple["Analysis", ...]
    start: int
    stop: int
    faults: dict[tuple[str, int, int], Fault] = {}  # by the key of the cell or the data, and the call's replicates
    is_suspect: bool = False  # it killed a worker once, and is run alone in a fresh one
    is_slow: bool = False  # it was put off for taking far longer than its fellows, and now gets all the time it needs

    @property
    def size(self) -> int:
        """How many replicates of cells this is."""
        return (self.stop - self.start) * len(self.analyses)

    @property
    def condition(self) -> int:
        """The number of its condition."""
        return self.analyses[0].cell.condition


IDLE, PREPARE, GENERATE = -3, -2, -1


class Position(NamedTuple):
    """The call that a worker is making. It writes this into shared memory, where its death does not erase it."""

    serial: int  # tells a call from the same one made before
    work: int  # an index into the task's works
    step: int  # an index into the work's analyses, or IDLE, PREPARE or GENERATE
    block_start: int
    block_stop: int
    start: int  # of the call's replicates, which are fewer than the block's once that has been cut
    stop: int
    limit: float  # the seconds after which it is stopped


POSITION = struct.Struct("7qd")


class Task(NamedTuple):
    """A call of one of the functions in `tasks.py`."""

    function: str
    arguments: tuple[Any, ...]
    run: str  # identifies the run; a worker begins each run as a fresh process
    needs_fresh_worker: bool = False


class Stopped(NamedTuple):
    """What a task gives if its worker did not live to answer."""

    reason: Literal["crash", "memory", "overdue"]
    position: Position | None = None  # None if it was not in the study's code
    detail: str = ""
