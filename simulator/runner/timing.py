"""How long a function's calls take, and when one is stopped."""

import math
from time import perf_counter

from simulator.runner.work import Lessons, Work

# Without a timeout, a call is put off once it has taken this many times as long as the longest of its fellows, and:
SLOW_FACTOR = 10
SLOW_SECONDS = 5  # at least this long.
WARM_UP_SECONDS = 30  # at most, for a worker's first call in a cell, which may compile or fill a cache


class Timing:
    """What a worker knows of how long calls take."""

    def __init__(self, timeout: float | None, lessons: Lessons) -> None:
        self.timeout, self.lessons = timeout, lessons
        self.warm: set[str] = set()  # the keys of the data and the cells that it has made a call for


class Step:
    """One function's calls within a work: `generate`, or a method with `score`."""

    def __init__(self, number: int, function: str, work: Work, timing: Timing) -> None:
        self.number, self.key, self.function, self.timing = number, work.key_of(number), function, timing
        self.is_slow, self.is_warm = work.is_slow, self.key in timing.warm
        self.seconds, self.longest = 0.0, timing.lessons.longest.get(self.key, 0.0)
        self.was_called = False
        # Until a call for it has ended, a second timeout may only show how long it takes to warm up.
        has_stopped = work.is_suspect or (work.is_trial and any(key == self.key for key, _, _ in work.faults))
        self._is_patient = has_stopped and self.key not in timing.lessons.longest
        self.was_late = False  # its first call passed the timeout, so it must be made again to be judged
        self.limit_for_one = self.limit(1)

    def limit(self, size: int, is_whole: bool = False) -> float:
        """The seconds after which a call for this many replicates is stopped.

        Under a timeout, a block gets only the time of one replicate, or what is usual for it, unless it `is_whole`.
        It is then searched for the replicates that are too slow, without waiting as long as all of them might take.
        """
        timeout, lessons, usual = self.timing.timeout, self.timing.lessons, SLOW_FACTOR * self.longest * size
        if not timeout:
            if self.is_slow or not usual:
                return math.inf
            return max(SLOW_SECONDS, usual) + (0 if self.is_warm else WARM_UP_SECONDS)
        limit = timeout * size if is_whole else min(timeout * size, max(timeout, usual))
        if self.is_warm:
            return limit
        return limit + (WARM_UP_SECONDS if self._is_patient else lessons.warm_up)

    def learn(self, began: float, size: int) -> float:
        """Note how long a block took. Returns the time now."""
        seconds = (now := perf_counter()) - began
        self.seconds += seconds
        if not self.is_warm and self.was_called:
            timeout, lessons = self.timing.timeout, self.timing.lessons
            self.is_warm, self.was_late = True, timeout is not None and seconds > timeout
            self.timing.warm.add(self.key)
            lessons.warm_up = max(lessons.warm_up, min(2 * seconds, WARM_UP_SECONDS))
        elif self.is_warm and seconds > self.longest * size:
            self.longest = seconds / size
        else:
            return now
        self.timing.lessons.longest[self.key] = self.longest
        self.limit_for_one = self.limit(1)
        return now
