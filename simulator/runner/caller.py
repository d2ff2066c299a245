"""Call the study's functions, each with its own random numbers and with values that no other call has changed."""

import contextvars
import math
import time
import warnings
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from simulator.plan.calls import SEEDS, Call, Generation
from simulator.plan.streams import FIRST_BLOCK, Stream, generator, largest_block, words_drawn
from simulator.runner.incidents import is_machine_fault
from simulator.runner.work import Lessons
from simulator.study.copies import Copies
from simulator.study.generators import Generators, Seed, held_generators
from simulator.study.loading import Loaded
from simulator.study.objects import ATOMS, arrays, cached_properties, checksum, is_array, named_objects


class Caller:
    """Makes the calls that share one result of `prepare`. Creating it calls `prepare`.

    Seeding every generator and copying `prepared` for each call would be slow, and most studies need neither. So a
    worker does only what its `lessons` ask for, and `learn` says afterwards whether that was too little. Without
    lessons, it does all.
    """

    generator_class = np.random.Generator  # for blocks. A long run sets a quicker one, which gives the same numbers

    def __init__(self, loaded: Loaded, generation: Generation, lessons: Lessons | None = None) -> None:
        self.loaded, self.key, self.lessons = loaded, generation.prepare_key, lessons
        self.context = contextvars.copy_context()  # with NumPy's error settings as `prepare` leaves them
        self.shared = loaded.constants  # what a copy of the data does not copy, by id
        self.generators = Generators(loaded.generators, in_use=loaded.generators)
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore", append=True):
            before = list(warnings.filters)
            prepared = generation.prepare and self.context.run(BoundCall(generation.prepare, self).call, 0, 1, 0)
            self.filters = [rule for rule in warnings.filters if rule not in before]  # the warning filters that it adds
        self.seconds = time.perf_counter() - began
        self.words_each = 0  # that a replicate draws from `rng`, once `largest_block` has looked
        self._hold(prepared)

    def _hold(self, prepared: Any) -> None:
        objects = list(named_objects({"prepared": prepared}, known=self.loaded.objects))
        held = held_generators(objects)
        every = self.loaded.generators | held
        self.generators = Generators(every, self.lessons.generators if self.lessons else every)
        self.generators.watch_the_idle()
        parts = {id(value): value for _, value in objects}
        self.shared = self.shared | {id(value): value for value in held.values()}
        self.shared |= {key: value for key, value in parts.items() if type(value) is FunctionType}
        self.prepared = Copies(prepared, shared=self.shared)
        self._unwatched = set(self.prepared.uncopied or self.shared)
        self._shapes = set(map(np.shape, arrays(prepared)))
        self._uncached = None  # a copy from before any call could fill its cached properties
        if self.prepared.classes:
            kept = self.shared | {key: value for key, value in parts.items() if is_array(type(value))}
            self._uncached = Copies(Copies(prepared, shared=kept).get(), shared=kept)
        self.copies_prepared = self.lessons is None or self.lessons.changes_prepared
        if not self.copies_prepared:
            self._checksum = self.checksum_of(prepared)
            self.shared |= parts

    def checksum_of(self, prepared: Any) -> int | None:
        """A hash of all that a call could change in `prepared`, or in a copy of it."""
        return checksum(prepared, self._unwatched)

    def learn(self) -> bool:
        """Whether the calls so far drew from a generator that was not seeded, or changed `prepared` itself."""
        assert self.lessons
        has_drawn = self.generators.find_used()
        if has_drawn:
            self.lessons.generators = self.lessons.generators | self.generators.in_use.keys()
        has_changed = not self.copies_prepared and self.checksum_of(self.prepared.value) != self._checksum
        self.lessons.changes_prepared |= has_changed
        return has_drawn or has_changed

    def largest_block(self, generation: Generation) -> int:
        """The condition's largest block, from the size of one replicate's data or of its random draws."""
        if not generation.is_vectorised:
            return 1
        call = generation.generate._replace(stream=f"{generation.generate.stream} size")
        generate, data, has_failed = BoundCall(call, self), None, False
        if self._uncached and "prepared" in call.supplied:
            generate.fix("prepared", self._uncached.get())
        try:
            with warnings.catch_warnings(action="ignore", append=True):
                data = self.context.copy().run(generate.call, 0, 2, 0)
        except (Exception, SystemExit) as error:
            if is_machine_fault(error):
                raise
            has_failed = True
        fixed = set(self._shapes)
        if self._uncached:
            for _, value in named_objects({"": generate.arguments.get("prepared")}, known=self.loaded.objects):
                fixed.update(map(np.shape, arrays(value)) if cached_properties(type(value)) else ())
        values = sum(math.prod(shape) for shape in map(np.shape, arrays(data)) if shape not in fixed)
        words = words_drawn(generate.arguments["rng"]) if generate.takes_rng else 0
        self.words_each = words // 2
        largest = largest_block(8 * max(values, words) // 2)
        return min(largest, FIRST_BLOCK) if has_failed else largest


class BoundCall:
    """One function with its levels."""

    def __init__(self, call: Call, caller: Caller) -> None:
        self.function, self.stream, self.generators = caller.loaded.names[call.function], call.stream, caller.generators
        self.arguments, self.last = dict(call.arguments), call.replicates - 1
        self.takes_rng, self.takes_batch, self.takes_replicate = map(call.takes, ("rng", "batch", "replicate"))
        self.is_vectorised = call.is_vectorised
        self._generator = (
            partial(generator, call.stream, kind=Caller.generator_class)
            if call.is_vectorised
            else Stream(call.stream).generator
        )
        self.copied = {
            name: Copies(level, shared=caller.loaded.constants)
            for name, level in call.arguments.items()
            if type(level) not in ATOMS
        }
        if call.takes("prepared") and caller.copies_prepared:
            self.copied["prepared"] = caller.prepared
        elif call.takes("prepared"):
            self.fix("prepared", caller.prepared.value)
        if call.data_names:
            self.function = partial(_with_data_spread, self.function, call.data_names)
        self._seeds = list(filter(call.takes, SEEDS))
        self._needs_more = bool(self.copied or self._seeds) or self.takes_batch or self.takes_replicate

    def fix(self, name: str, value: Any) -> None:
        """Give every call this very value."""
        self.arguments[name] = value
        self.copied.pop(name, None)

    def call(self, start: int, stop: int, block: int | str, *leading: Any) -> Any:
        """Call it for the replicates start..stop, with the random numbers of a block."""
        arguments = self.arguments
        if self.takes_rng:
            arguments["rng"] = self._generator(block)
        if self._needs_more:
            arguments = arguments | self._more_arguments(start, stop, block)
        if self.generators.in_use:
            self.generators.seed(f"{self.stream}:{block}")
        return self.function(*leading, **arguments)

    def _more_arguments(self, start: int, stop: int, block: int | str) -> dict[str, Any]:
        more = {name: copies.get() for name, copies in self.copied.items()}
        for name in self._seeds:  # 31 bits, which every library takes
            more[name] = int(Seed(f"{self.stream}:{block} {name}").generate_state(1)[0]) // 2
        if self.takes_batch:
            more["batch"] = stop - start
        if self.takes_replicate:  # the surplus of the last block is discarded, so it may repeat the last number
            more["replicate"] = np.arange(start, stop).clip(max=self.last) if self.is_vectorised else start
        return more


def _with_data_spread(function: Callable[..., Any], names: tuple[str, ...], data: Any, /, **arguments: Any) -> Any:
    """Call a method such as fit(x, y) with the parts of the data."""
    if isinstance(data, dict) and data.keys() >= set(names):
        return function(*(data[name] for name in names), **arguments)
    if isinstance(data, tuple | list) and len(data) == len(names):
        return function(*data, **arguments)
    raise TypeError(
        f"Nothing gives the argument '{names[-1]}'. Add `{names[-1]}:` to the design or to the method's options, "
        f"or let `generate` return {', '.join(names)}."
    )
