"""A seed keeps its numbers across releases. The values here are those of release 0.1.0: never change them."""

import pytest

STUDY = """
    from dataclasses import dataclass
    from functools import cached_property
    import numpy as np

    @dataclass
    class Fixed:
        x: np.ndarray

        @cached_property
        def twice(self):
            return np.r_[self.x, self.x]

    def prepare(rng, n):
        return Fixed(rng.random(n))

    def generate(rng, batch, prepared, n, shift=0):
        return prepared, shift + prepared.twice[:n] + rng.random((batch, n))

    def first(data):
        return data[1][..., 0]

    def jittered(data, rng, scale):
        return data[1][..., -1] + scale * rng.random(data[1].shape[:-1])

    def score(data, result, rng):
        return {"x": result, "u": rng.random(np.shape(result))}
"""
FORMS = {"vectorised": STUDY, "one_by_one": STUDY.replace("batch, prepared", "prepared").replace("(batch, n)", "n")}
PINNED = {
    "vectorised": {
        "first x": 1932094965876066,
        "first u": 474935261681886,
        "jittered x": 5568018904957816,
        "jittered u": 946723164862479,
    },
    "one_by_one": {
        "first x": 1926317264365997,
        "first u": 473760826808325,
        "jittered x": 5562792258151717,
        "jittered u": 951135472451922,
    },
}


def sums(lab, form):
    """Sums of whole numbers made from the outcomes, which are the same on any processor."""
    lab.study(FORMS[form])
    design = {"n": [3, 1500], "shift": [0, 2]}
    results = lab.run(seed=7, replicates=4500, design=design, methods=["first", {"jittered": {"scale": [1, 2]}}])
    found = {}
    for method in ("first", "jittered"):
        table = results.replicates(method)
        for name in ("x", "u"):
            found[f"{method} {name}"] = int(((table[name] * 2**30).astype(int) * (1 + table.index % 97)).sum())
    return found


@pytest.mark.parametrize("form", FORMS)
def test_replicates_are_those_of_the_first_release(lab, form):
    assert sums(lab, form) == PINNED[form]
