from collections import namedtuple
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest

from simulator.study.original import Original


def isolate(value):
    return Original(lambda: value, strict=True).get()


Pair = namedtuple("Pair", "x y")


@dataclass(frozen=True, slots=True)
class Frozen:
    x: np.ndarray


@dataclass
class Shared:
    x: np.ndarray
    calls = 0

    @cached_property
    def doubled(self):
        Shared.calls += 1
        return 2 * self.x


@pytest.mark.parametrize(
    ("wrap", "reach"),
    [
        (lambda x: x, lambda d: d),
        (lambda x: [{"a": (1, x)}], lambda d: d[0]["a"][1]),
        (lambda x: Pair(x, 1), lambda d: d.x),
        (Frozen, lambda d: d.x),
        (Shared, lambda d: d.x),
        (lambda x: (pd.DataFrame({"x": x}),), lambda d: d[0].iloc),
    ],
)
def test_changing_a_copy_leaves_the_original(wrap, reach):
    original = wrap(np.ones(3))
    copy = isolate(original)
    reach(copy)[0] = 5
    assert np.all(reach(copy)[0] == 5)
    assert np.all(reach(original)[0] == 1)


def test_cached_work_is_shared_but_cannot_be_spoilt():
    original, before = Shared(np.ones(3)), Shared.calls
    shared = Original(lambda: original, strict=True, shares_work=True)
    first, second = shared.get(), isolate(shared.get())
    first.doubled[:] = 0
    assert type(second) is Shared
    assert second.doubled.tolist() == [2, 2, 2]
    assert Shared.calls == before + 1


def test_a_method_that_sorts_in_place_harms_no_other_method_or_replicate(lab):
    lab.study("""
        import numpy as np
        def prepare():
            return np.zeros(2)
        def generate(rng, n):
            return {"x": rng.normal(size=n)}
        def spoil(data, prepared):
            data["x"].sort()
            prepared += 1
            return {"first": data["x"][0]}
        def look(data, prepared):
            return {"first": data["x"][0] + prepared[0]}
    """)
    alone = lab.run("alone", methods=["look"]).replicates("look")
    together = lab.run(methods=["spoil", "look"])
    pd.testing.assert_frame_equal(alone, together.replicates("look"))
    assert together.summary.failed.sum() == 0


def test_a_method_that_changes_its_copy_gets_cached_values_to_match():
    shared = Original(lambda: Shared(np.ones(3)), strict=True, shares_work=True)
    assert shared.get().doubled[0] == 2
    rebound, edited = shared.get(), shared.get()
    rebound.x = np.zeros(3)
    edited.x[0] = 4
    assert [view.doubled[0] for view in (rebound, edited, shared.get())] == [0, 8, 2]
