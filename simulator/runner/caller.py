"""Call the study's functions for one condition, each with values that are its own."""

import contextvars
import math
import time
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from simulator.plan.calls import Call, Generation
from simulator.plan.streams import FIRST_BLOCK, generator, is_used, largest_block, words_drawn
from simulator.runner.incidents import is_machine_fault
from simulator.study.copies import ATOMS, Copier, arrays, have_equal_state
from simulator.study.original import TWINS, Original, cached_names

SHARED_BYTES = 2**20  # prepared arrays this large are shared read-only, because a copy for each call would dominate


class Caller:
    """Makes the calls that share one result of `prepare`. Creating it calls `prepare`.

    `constants` and `shares_work` are as for an Original.
    """

    def __init__(
        self, names: dict[str, Any], generation: Generation, constants: Collection[int] = (), shares_work: bool = False
    ) -> None:
        self.names, self.constants, self.shares_work = names, constants, shares_work
        self.key, self._prepare = generation.prepare_key, generation.prepare
        self.context = contextvars.copy_context()  # with NumPy's error settings as `prepare` leaves them
        self.has_drawn_from_prepared = False  # from a generator in it, which starts afresh on each call
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore", append=True):
            before = list(warnings.filters)
            self.prepared = self.context.run(Original, self._make_prepared, False, constants, shares_work)
            self.filters = [rule for rule in warnings.filters if rule not in before]  # the warning filters that it adds
        self.seconds = time.perf_counter() - began

    def _make_prepared(self) -> Any:
        prepared = self._prepare and self.call(self._prepare, 0)
        for array in arrays(prepared):
            if isinstance(array, np.ndarray) and array.nbytes >= SHARED_BYTES:
                array.setflags(write=False)
        return prepared

    def call(self, call: Call, block: Any, *leading: Any, batch: int = 1, **more: Any) -> Any:
        """Make a call for the block that starts at this replicate, or with a generator given in its place."""
        arguments = call.arguments.copy()
        for name, value in call.arguments.items():
            if type(value) not in ATOMS:
                arguments[name] = self.own_copy(value)
        for name in call.supplied:
            if name == "rng":
                arguments[name] = block if type(block) is np.random.Generator else generator(call.stream, block)
            else:
                arguments[name] = batch if name == "batch" else self.prepared.get()
        result = self.names[call.function](*leading, **arguments, **more)
        if "prepared" in arguments and (copier := self.prepared.last_copier) and copier.generators:
            self.has_drawn_from_prepared |= _has_drawn(copier, arguments.get("rng"))
        return result

    def own_copy(self, value: Any) -> Any:
        """A copy of a level, for one call."""
        return Original(lambda: value, False, self.constants).get()

    def largest_block(self, generation: Generation) -> int:
        """The condition's largest block, from the size of one replicate's data or of its random draws."""
        if not generation.is_vectorised:
            return 1
        rng, data, has_failed = generator(f"{generation.generate.stream} size", 0), None, False
        self.prepared.last_copier = None
        try:
            with warnings.catch_warnings(action="ignore", append=True):
                data = self.context.copy().run(self.call, generation.generate, rng, batch=2)
        except (Exception, SystemExit) as error:
            if is_machine_fault(error):
                raise
            has_failed = True
        TWINS.clear()
        copier = self.prepared.last_copier
        filled: list[Any] = [copied for _, copied in copier.instances if cached_names(type(copied))] if copier else []
        fixed = {np.shape(array) for held in (self.prepared.value, *filled) for array in arrays(held)}
        values = sum(math.prod(shape) for shape in map(np.shape, arrays(data)) if shape not in fixed)
        largest = largest_block(8 * max(values, words_drawn(rng)) // 2)
        return min(largest, FIRST_BLOCK) if has_failed else largest


def _has_drawn(copier: Copier, rng: np.random.Generator | None) -> bool:
    """Whether a call drew from its copy of a generator. A cached property may, as long as the call draws anew too."""
    is_lazy = any(vars(own).keys() & cached_names(type(own)) for _, own in copier.instances if cached_names(type(own)))
    if is_lazy and (rng is None or is_used(rng)):
        return False
    return not all(have_equal_state(original, copied) for original, copied in copier.generators)
