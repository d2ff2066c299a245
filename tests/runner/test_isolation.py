"""Each function sees what it would in plain Python, whatever else runs and whatever ran before."""

import pandas as pd
import pytest

from lab import CHECKS, ONE_BY_ONE, mcses, row

pytestmark = pytest.mark.usefixtures("no_check")  # it would mend these by computing plainly

IMPORTS = """
    import threading, types, warnings
    from dataclasses import dataclass, replace
    from functools import cached_property
    import numpy as np
"""


@pytest.mark.parametrize(
    ("data", "spoil", "look"),
    [
        ("types.SimpleNamespace(x=x, xp=np, lock=threading.Lock())", "d.x.fill(0)", "d.x[0]"),
        ("(value for value in x)", "list(d)", "next(d)"),
        ("lambda: x", "d().fill(0)", "d()[0]"),
        ("{'x': x, 'draw': rng.normal}", "d['draw']()", "d['x'][0] + 0 * d['draw']()"),
        ("(held := {}, held.values(), x)", "d[0].update(a=0)", "(d[0].update(b=d[2][0]), sum(d[1]))[1]"),
        ("np.array([x, None], object)", "d[0].fill(0)", "d[0][0]"),
        ("(KIND, x)", "None", "d[1][0] * (d[0] is KIND)"),
    ],
    ids=["uncopyable", "generator", "closure", "rng", "dict_view", "objects", "identity"],
)
@pytest.mark.long_after_first
def test_a_method_gets_what_fresh_data_would_give(lab, data, spoil, look):
    lab.study(
        IMPORTS,
        f"""
        class Kind:
            def __init__(self): self.name = "a"
        KIND = Kind()
        def generate(rng, n):
            x = rng.normal(size=n)
            return {data}
        def spoil(d): return {{"x": ({spoil}, 0)[1]}}
        def look(d): return {{"x": {look}}}
        """,
    )
    found = lab.run(methods=["spoil", "look"]).replicates("look")
    lab.study("def generate(rng, n): return rng.normal(size=n)\ndef look(d): return {'x': d[0]}")
    pd.testing.assert_frame_equal(found, lab.run("plain", methods=["look"]).replicates("look"))


SAMPLE = """
    @dataclass
    class Sample:
        x: np.ndarray
        rng: np.random.Generator

        @cached_property
        def centre(self):
            log("centre")
            if self.x[0] > 1: warnings.warn("far out")
            if self.x[0] < -1: raise ArithmeticError("far in")
            return self.x.mean(keepdims=True)

        @cached_property
        def folds(self): return self.rng.permutation(len(self.x))

        @cached_property
        def fresh(self): return self.rng.normal()

    def generate(rng, n): return Sample(rng.normal(size=n), rng)
"""


def test_cached_work_is_shared_and_its_warnings_and_errors_count_for_each_method(lab):
    lab.study(
        IMPORTS,
        SAMPLE,
        """
        def first(data): return {"x": (data.centre[0], data.centre.fill(0))[0]}
        def second(data): return {"x": data.centre[0], "is_own_class": type(data) is Sample}
        """,
    )
    results = lab.run(replicates=1000, methods=["first", "second"])
    assert results.replicates("first").x.equals(results.replicates("second").x)
    assert row(results, outcome="is_own_class").value == 1
    found = {(own["kind"], own["method"]): own for own in results.record["troubles"]}
    assert all(f"in {method}" in own["traceback"] for (_, method), own in found.items())
    unshared = [found[kind, "first"]["count"] for kind in ("error", "warning")]
    assert unshared == [found[kind, "second"]["count"] for kind in ("error", "warning")]
    assert lab.calls()["centre"] <= 1000 + sum(unshared) + 2 * CHECKS


def test_cached_draws_do_not_depend_on_the_other_methods(lab):
    lab.study(IMPORTS, SAMPLE, "def cv(data): return {'x': data.folds[0]}\ndef look(data): return {'x': data.fresh}")
    alone = lab.run("alone", methods=["look"]).replicates("look")
    pd.testing.assert_frame_equal(alone, lab.run(methods=["cv", "look"]).replicates("look"))


def test_replace_and_the_live_views_of_a_graph_work(lab):
    lab.study(
        IMPORTS,
        SAMPLE.replace("return Sample(rng.normal(size=n), rng)", "return Sample(rng.random(n), rng), nx.path_graph(n)"),
        """
        import networkx as nx
        def mean(data):
            sample, graph = data
            before = len(graph.edges), sample.centre
            graph.remove_edge(0, 1)
            return {"lost": before[0] - len(graph.edges), "moved": replace(sample, x=0 * sample.x + 0.25).centre[0]}
        """,
    )
    assert lab.run().summary[["value", "failed"]].to_numpy().tolist() == [[1, 0], [0.25, 0]]


@pytest.mark.long
def test_a_shared_formula_fit_is_made_once(lab):
    lab.study(
        IMPORTS,
        """
        import pandas as pd, statsmodels.formula.api as smf
        @dataclass
        class Trial:
            frame: pd.DataFrame
            @cached_property
            def fit(self):
                log("fit")
                return smf.ols("y ~ np.exp(x)", self.frame).fit()
        def generate(rng, n): return Trial(pd.DataFrame(rng.normal(size=(n, 2)), columns=["x", "y"]))
        def model(data): return {"se": data.fit.bse.iloc[1]}
        def robust(data): return {"se": data.fit.HC3_se.iloc[1], "at": data.fit.predict({"x": [0]}).iloc[0]}
        """,
    )
    assert lab.run(replicates=100, methods=["model", "robust"]).summary.failed.sum() == 0
    assert lab.calls()["fit"] <= 100 + 2 * CHECKS


def test_settings_that_a_method_changes_do_not_reach_the_next(lab):
    strict = "def strict(data):\n    np.seterr(all='raise')\n    warnings.simplefilter('error')\n    return {'x': 1}"
    lab.study(IMPORTS, ONE_BY_ONE, strict, "def lax(data): return {'x': 1 / (1 / (0 * data[0]))}")
    assert lab.run(methods=["strict", "lax"]).summary.failed.sum() == 0


def test_block_sizes_do_not_depend_on_what_a_worker_has_cached(lab):
    lab.study(
        IMPORTS,
        """
        class Fixed:
            def __init__(self, e): self.e = e
            @cached_property
            def both(self): return np.stack([self.e, self.e])
        def prepare(rng, n): return Fixed(rng.normal(size=n))
        def generate(rng, batch, prepared, sigma): return sigma * rng.choice(prepared.e, (batch, len(prepared.e)))
        def mean(data, prepared): return {"x": data @ prepared.both[1]}
        """,
    )
    both = lab.run(jobs=1, design={"n": 2000, "sigma": [1, 2]}).replicates("mean", sigma=2)
    pd.testing.assert_frame_equal(both, lab.run("one", design={"n": 2000, "sigma": 2}).replicates("mean"))


def test_a_warning_from_a_thread_is_only_a_warning(lab):
    body = "def mean(data):\n    thread = threading.Thread(target=warnings.warn, args=['slow'])\n    thread.start()\n"
    lab.study(IMPORTS, ONE_BY_ONE, body + "    thread.join()\n    return {'x': data[0]}")
    assert [(own["kind"], own["count"]) for own in lab.run().record["troubles"]] == [("warning", 200)]


def test_a_cached_property_that_draws_from_a_global_generator_is_each_methods_own(lab):
    lab.study(
        IMPORTS,
        SAMPLE.replace("self.rng.normal()", "np.random.normal()"),
        "def first(data): return data.fresh\ndef look(data): return data.fresh",
    )
    alone = lab.run("alone", methods=["look"]).replicates("look")
    pd.testing.assert_frame_equal(alone, lab.run(methods=["first", "look"]).replicates("look"))


def test_a_method_that_changes_its_data_gets_cached_values_to_match(lab):
    spoil = "def spoil(data):\n    data.x[:] = 0.5\n    return data.centre[0]"
    lab.study(IMPORTS, SAMPLE, "def look(data): return data.centre[0]", spoil)
    assert set(lab.run(methods=["look", "spoil"]).replicates("spoil").estimate) == {0.5}


@pytest.mark.parametrize("spoil", ["prepared['x'] += 1", "data[0][:] = 9", "prepared['t']['z'] = 0", "weights.pop()"])
@pytest.mark.long_after_first
def test_changing_prepared_or_a_level_in_place_harms_no_other_call(lab, spoil):
    lab.study(f"""
        import numpy as np, pandas as pd
        def prepare(): return {{"x": np.zeros(2), "t": pd.DataFrame({{"z": [1]}})}}
        def generate(rng, prepared): return prepared["x"], rng.normal()
        def spoil(data, prepared, weights: list):
            if data[1] > 2: {spoil}
            return len(weights) + (data[1] > 2)
        def look(data, prepared): return data[0][0] + prepared["x"][0] + prepared["t"].z[0]
    """)
    results = lab.run(design={"weights": [1, 2]}, methods=["spoil", "look"])
    assert set(results.replicates("look").estimate) == {1}
    assert results.replicates("spoil").estimate.min() == 2


def test_prepared_is_not_copied_while_nothing_changes_it(lab):
    lab.study("""
        class Table(dict):
            def __deepcopy__(self, memo):
                log("copy")
                return Table(self)
        def prepare(): return Table(a=1)
        def generate(rng, prepared, n): return prepared, rng.normal()
        def mean(data, prepared): return data[1] + prepared["a"]
    """)
    lab.run()
    assert not lab.calls()


def test_data_that_cannot_be_looked_into_run(lab):
    lab.study("""
        class Settings(dict):
            __getattr__ = dict.__getitem__
        USUAL = Settings(shift=1)
        def generate(rng, n): return Settings(x=rng.normal(USUAL.shift, size=n))
        def mean(data): return data.x.mean()
    """)
    assert mcses(row(lab.run()), 1) < 4
