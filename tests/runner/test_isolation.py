"""Each function sees what it would in plain Python, whatever else runs and whatever ran before."""

import subprocess
import sys
from functools import partial, update_wrapper

import numpy as np
import pandas as pd
import pytest

import simulator
from lab import CHECKS, ONE_BY_ONE, WAIT, mcses, row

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
        ("(x, x[:2])", "d[0].fill(0)", "(d[0].fill(d[0][0]), d[1][1])[1]"),
        ("(held := {}, held.values(), x)", "d[0].update(a=0)", "(d[0].update(b=d[2][0]), sum(d[1]))[1]"),
        ("np.array([x, None], object)", "d[0].fill(0)", "d[0][0]"),
        ("(KIND, x)", "None", "d[1][0] * (d[0] is KIND)"),
    ],
    ids=["uncopyable", "generator", "closure", "rng", "array_view", "dict_view", "objects", "identity"],
)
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


@pytest.mark.parametrize(
    "source",
    [
        "def prepare(mu):\n    global MU\n    MU = mu\ndef generate(rng, n): return rng.normal(MU, 1, n)",
        "SEEN = {}\ndef generate(rng, n, mu): return rng.normal(SEEN.setdefault('mu', mu), 1, n)",
        "def generate(rng, n, mu, seen=[]):\n    seen += [mu][len(seen):]\n    return rng.normal(seen[0], 1, n)",
    ],
    ids=["prepare", "memo", "default"],
)
def test_a_global_of_one_condition_does_not_reach_the_next(lab, source):
    lab.study(source, "def mean(data): return {'x': data.mean()}")
    results = lab.run(jobs=1, design={"n": [10, 20], "mu": [0, 100]})
    assert all(mcses(row(results, n=n, mu=mu), mu) < 4 for n in (10, 20) for mu in (0, 100))


def test_settings_that_a_method_changes_do_not_reach_the_next(lab):
    strict = "def strict(data):\n    np.seterr(all='raise')\n    warnings.simplefilter('error')\n    return {'x': 1}"
    lab.study(IMPORTS, ONE_BY_ONE, strict, "def lax(data): return {'x': 1 / (1 / (0 * data[0]))}")
    assert lab.run(methods=["strict", "lax"]).summary.failed.sum() == 0


@pytest.mark.parametrize(
    "source",
    [
        "SEEN = {}\ndef median(data):\n    SEEN['x'] = 1\n    return {'x': 1}\ndef mean(data): return {'x': len(SEEN)}",
        "SEEN = []\ndef mean(data):\n    if data[0] > 2: SEEN.append(1)\n    return {'x': len(SEEN)}",
        "import functools\nones = functools.cache(lambda: np.ones(1))\n"
        "def median(data): return {'x': ones().fill(0) if data[0] > 2 else 1}\ndef mean(data): return {'x': ones()[0]}",
        "import csv\ndef median(data): return {'x': csv.field_size_limit(5) * 0 if data[0] > 2.5 else 1}\n"
        "def mean(data): return {'x': csv.field_size_limit()}",
    ],
    ids=["between_methods", "between_replicates", "cached_array", "library_setting"],
)
def test_outcomes_that_depend_on_earlier_calls_are_refused_and_not_reused(lab, source):
    lab.study(ONE_BY_ONE, source)
    assert "leaves something behind" in lab.refusal(replicates=2000, methods=["median", "mean"])
    try:
        again = lab.run().replicates("mean")  # it may now be computed without the other method
    except simulator.InputError as error:
        assert "leaves something behind" in str(error)
    else:
        pd.testing.assert_frame_equal(again, lab.run("alone", methods=["mean"]).replicates("mean"))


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


@pytest.mark.parametrize("shape", ["batch", ""], ids=["vectorised", "one_by_one"])
@pytest.mark.parametrize(
    ("prepared", "draw"),
    [
        ("stats.t(5)", "prepared.rvs(size)"),
        ("rng", "prepared.normal(size=size)"),
        ("None", "(np.random.seed(42), np.random.normal(size=size))[1]"),
        ("None", "np.random.default_rng(42).normal(size=size)"),
    ],
    ids=["frozen_law", "held_rng", "reseeded", "own_seed"],
)
def test_replicates_that_repeat_in_one_condition_are_refused(lab, shape, prepared, draw):
    lab.study(f"""
        import numpy as np
        {"from scipy import stats" if "stats" in prepared else ""}
        def prepare(rng): return {prepared}
        def generate(rng, prepared, n, {shape}):
            size = ({shape and "batch,"} n)
            return {draw} if n == 7 else rng.normal(size=size)
        def mean(data): return {{"x": data.mean(-1)}}
    """)
    assert "other than its `rng`" in lab.refusal(design={"n": [5, 6, 7]})


@pytest.mark.parametrize(
    ("prepared", "draw"),
    [("rng", "prepared.normal() if x > 2.3 else x"), ("np.random.SeedSequence(1)", "x + len(prepared.spawn(1))")],
)
def test_a_rare_or_partial_draw_from_prepared_is_refused(lab, prepared, draw):
    lab.study(f"""
        import numpy as np
        def prepare(rng): return {prepared}
        def generate(rng, prepared, n):
            x = rng.normal()
            return {draw}
        def mean(data): return {{"x": data}}
    """)
    assert "a generator in what `prepare` returned" in lab.refusal(replicates=1000)


def test_functions_from_a_script_bring_its_error_settings_and_the_globals_that_their_text_names(lab):
    script = """
        import numpy as np, pandas as pd, simulator
        np.seterr(all="raise")
        CUT = 3
        def generate(rng): return rng.normal()
        def mean(data):
            return {"x": pd.DataFrame({"a": [1]}).eval("a * @CUT")[0], "raises": np.geterr()["divide"] == "raise"}
        config = {"study": generate, "seed": 1, "replicates": 5, "design": {}, "methods": [mean]}
        assert simulator.run(config, report=False).summary.value.tolist() == [3, 1]
    """
    lab.study(script, name="script.py")
    subprocess.run([sys.executable, "script.py"], cwd=lab.folder, check=True, timeout=WAIT)


@pytest.mark.parametrize(
    "body",
    [
        "np.arange(n)",
        "np.random.default_rng(0).normal(size=n) + rng.normal(size=n)",
        "(np.random.seed(rng.integers(2**32)), np.random.normal(size=n))[1]",
        "(np.random.seed(1), rng.normal(size=n))[1]",
    ],
    ids=["constant", "fixed_design", "seeded_from_rng", "idle_seed"],
)
def test_sound_uses_of_constants_and_seeds_run(lab, body):
    lab.study(ONE_BY_ONE, f"def generate(rng, n): return {body}")
    assert lab.run().summary.used[0] == 200


def test_a_warning_from_a_thread_is_only_a_warning(lab):
    body = "def mean(data):\n    thread = threading.Thread(target=warnings.warn, args=['slow'])\n    thread.start()\n"
    lab.study(IMPORTS, ONE_BY_ONE, body + "    thread.join()\n    return {'x': data[0]}")
    assert [(own["kind"], own["count"]) for own in lab.run().record["troubles"]] == [("warning", 200)]


@pytest.mark.parametrize(
    ("annotation", "level", "received"),
    [
        ("npt.ArrayLike", 0.5, "0.5"),
        ("np.float64", 0.5, "0.5"),
        ("complex", 2, "2"),
        ("list[np.integer]", [1, 2], "[1, 2]"),
        ("npt.NDArray[np.int64]", [1, 2], "array([1, 2])"),
        ("np.ndarray", [1, 2], "array([1., 2.])"),
        ("float", 2, "2.0"),
    ],
)
def test_an_annotation_keeps_a_levels_meaning(lab, annotation, level, received):
    head = f"import numpy as np, numpy.typing as npt\ndef generate(rng, a: {annotation}): return repr(a)"
    lab.study(head, "def mean(data): return {'x': 1, 'got': data}")
    assert lab.run(design={"a": level}, replicates=1).replicates("mean").got[0] == received


@pytest.mark.parametrize(
    ("annotation", "level"),
    [("npt.NDArray[np.int64]", [0.5]), ("int", "08"), ("bool", "no"), ("Annotated[np.ndarray, MinLen(3)]", [1, 2])],
)
def test_a_level_of_another_kind_than_its_annotation_is_refused(lab, annotation, level):
    imports = (
        "import numpy as np, numpy.typing as npt\nfrom typing import Annotated\nfrom annotated_types import MinLen"
    )
    lab.study(imports, f"def generate(a: {annotation}): pass\ndef mean(data): pass")
    assert "generate cannot take" in lab.refusal(design={"a": level})


def test_replay_uses_the_stored_config_and_says_when_it_cannot_give_the_stored_replicate(lab):
    lab.study(
        ONE_BY_ONE.replace("rng.normal(shift", "rng.normal(shift + os.lstat(f'{__file__}{7}').st_size"), "import os"
    )
    lab.study("", name="study.py7")
    results = lab.run()
    lab.save(seed=2)
    assert np.mean(results.data(3)) == results.replicates("mean").estimate[3]
    for change in (lambda: lab.study("1", name="study.py7"), lambda: lab.edit("rng.normal", "rng.laplace")):
        change()
        for ask in (lambda: results.data(3), lambda: results.replay("mean", 3)):
            with pytest.raises(simulator.InputError, match="cannot be made again"):
                ask()


def test_a_module_that_is_imported_late_is_reset_for_each_condition(lab):
    lab.study("K = 1", name="settings.py")
    lab.study("""
        def prepare(n):
            import settings
            if n == 5:
                settings.K = 2
        def generate(rng):
            return rng.normal()
        def mean(data):
            import settings
            return {"k": settings.K}
    """)
    assert list(lab.run(design={"n": [5, 6]}, jobs=1).summary.value) == [2, 1]


def test_a_rare_effect_of_one_method_on_another_is_refused(lab):
    lab.study("""
        MODEL = {"alpha": 1}
        def generate(rng, n):
            return rng.normal(size=n)
        def first(data):
            if data[0] > 2.3:
                MODEL["alpha"] = 10
            return {"y": 0}
        def second(data):
            return {"y": MODEL["alpha"] if data[1] > 2.3 else 0}
    """)
    assert "repeated" in lab.refusal(methods=["first", "second"], replicates=5000)


@pytest.mark.parametrize(
    "estimate", ["np.where(data[:, 0] > 2.3, np.median(data), data[:, 0])", "data[:, 0] + (data > 3).any()"]
)
def test_a_rare_dependence_on_the_rest_of_the_batch_is_refused(lab, estimate):
    lab.edit("np.median(data, -1)", estimate)
    assert "other replicates of its batch" in lab.refusal(methods=["median"], replicates=2000)


@pytest.mark.parametrize(
    "draw",
    [
        "def draw(size, rng_seed=42):\n    return np.random.default_rng(rng_seed).normal(size=size)",
        "draw = partial(stats.norm.rvs, random_state=1)",
        "HOW = dict(random_state=1)\ndef draw(size):\n    return stats.norm.rvs(size=size, **HOW)",
    ],
    ids=["default", "partial", "dict"],
)
def test_a_fixed_seed_is_found_where_it_is_kept(lab, draw):
    imports = "from functools import partial\nimport numpy as np\nfrom scipy import stats"
    lab.study(
        imports, draw, "def generate(n):\n    return draw(size=n)\ndef mean(data):\n    return {'x': data.mean()}"
    )
    assert "replicates repeat" in lab.refusal()


@pytest.mark.parametrize(
    ("stock", "take"),
    [
        ("list(X)", "prepared.pop()"),
        ("iter(X)", "next(prepared)"),
        ("{'rows': (x for x in X)}", "next(prepared['rows'])"),
        ("__import__('itertools').cycle(X)", "next(prepared)"),
        ("{'X': X, 'i': 0}", "prepared.update(i=prepared['i'] + 1) or prepared['X'][prepared['i']]"),
    ],
)
def test_taking_items_out_of_prepared_is_refused(lab, stock, take):
    lab.study(f"""
        def prepare(rng, n):
            X = rng.normal(size=(1000, n))
            return {stock}
        def generate(rng, prepared):
            return {take}, rng.normal()
        def mean(data):
            return {{"x": data[0].mean() + data[1]}}
    """)
    assert "takes items out" in lab.refusal()


def test_a_seed_from_a_small_range_is_refused(lab):
    lab.edit("return rng.normal(shift", "return np.random.default_rng(rng.integers(1000)).normal(shift")
    assert "a seed from a small range" in lab.refusal()
    lab.edit("1000", "2**32")
    assert lab.run().replicates("mean").estimate.is_unique


@pytest.mark.parametrize("replicates", [100, 1000])
def test_a_draw_without_the_batch_axis_is_refused(lab, replicates):
    lab.edit("rng.normal(shift, 1, (batch, n))", "rng.normal() + rng.normal(shift, 1, (batch, n))")
    assert "not independent" in lab.refusal(replicates=replicates)


def test_an_edit_of_a_wrapped_partial_is_computed(lab):
    def run(limit):
        def generate(rng):
            return rng.normal()

        def capped(data, limit):
            return {"x": min(data, limit)}

        method = update_wrapper(partial(capped, limit=limit), capped)
        config = {"study": generate, "seed": 1, "replicates": 2000, "design": {}, "methods": [method]}
        return simulator.run(config, lab.out, 1, report=False).replicates("capped").x.max()

    assert [run(2.6), run(2.5)] == [2.6, 2.5]


@pytest.mark.parametrize("draw", ["np.resize(x[:100], x.shape)", "rng.choice(x, batch)"])
def test_replicates_that_repeat_within_a_block_are_refused(lab, draw):
    lab.edit("return rng.normal(shift, 1, (batch, n))", f"x = rng.normal(size=(batch, n)); return {draw}")
    assert "repeat within the batches" in lab.refusal(replicates=1000)


@pytest.mark.parametrize("values", [2, 50, 1000, 100_000])
def test_values_that_repeat_by_chance_are_not_refused(lab, values):
    lab.edit("rng.normal(shift, 1, (batch, n))", f"rng.integers({values}, size=(batch, 1)).repeat(n, 1)")
    assert lab.run(replicates=2048).summary.used[0] == 2048


def test_data_from_a_fixed_seed_are_refused_also_if_the_method_draws(lab):
    lab.study(ONE_BY_ONE, "def generate(rng, n): return np.random.default_rng(1).normal(size=n)")
    assert "fixed seed" in lab.refusal(methods=["noisy"])


@pytest.mark.parametrize(
    "draw",
    [
        "def draw(): return np.random.default_rng().random()",
        "import numba\n@numba.njit\ndef draw(): return np.random.random()",
    ],
    ids=["unseeded", "numba"],
)
def test_a_rare_draw_from_an_unseen_generator_is_refused(lab, draw):
    lab.study(ONE_BY_ONE, draw, "def mean(data): return {'x': draw() if data[0] > 2.3 else data[1]}")
    assert "repeated" in lab.refusal(replicates=1000)


@pytest.mark.parametrize("methods", [["median", "mean"], ["mean", "median"]])
def test_a_librarys_setting_that_matters_in_rare_replicates_is_refused(lab, methods):
    spoil = "def median(data): return {'x': csv.field_size_limit(5) * 0}"
    look = "def mean(data): return {'x': csv.field_size_limit() if data[0] > 2.5 else data[1]}"
    lab.study("import csv", ONE_BY_ONE, spoil, look)
    assert "leaves something behind" in lab.refusal(methods=methods, replicates=1000)


@pytest.mark.parametrize(
    "use", ["np.loadtxt(path)[0]", "float(subprocess.check_output([sys.executable, '-c', 'print(1)', path]))"]
)
def test_a_scratch_file_that_workers_would_share_is_refused(lab, use):
    method = f"def mean(data):\n    path = FOLDER + '/x.txt'\n    np.savetxt(path, data)\n    return {{'x': {use}}}"
    lab.study("import subprocess, sys, tempfile", ONE_BY_ONE, f"FOLDER = {str(lab.folder)!r}", method)
    assert "x.txt and uses it" in lab.refusal(replicates=20)
    lab.edit(repr(str(lab.folder)), f"tempfile.mkdtemp(dir={str(lab.folder)!r})")
    assert lab.run().summary.used[0] == 20


def test_a_small_seed_that_only_orders_fresh_data_is_not_refused(lab):
    lab.study(
        ONE_BY_ONE, "def generate(rng, n): return np.random.default_rng(rng.integers(9)).permutation(rng.random(n))"
    )
    assert lab.run().replicates("mean").estimate.is_unique


def test_a_fixed_seed_in_one_of_a_batchs_draws_is_refused(lab):
    lab.edit("return rng.normal(shift", "return np.random.default_rng(1).normal(size=(batch, 1)) + rng.normal(shift")
    assert "place in its batch" in lab.refusal(replicates=1000)


def test_a_fixed_seed_in_a_branch_of_generate_is_refused(lab):
    draw = "def generate(rng, n): return x if (x := rng.normal(size=n))[0] < 1 else np.random.default_rng(1).random(n)"
    lab.study(ONE_BY_ONE, draw)
    assert "replicates repeat" in lab.refusal(replicates=1000)


def test_a_method_that_succeeds_only_after_another_is_refused(lab):
    allow = "def median(data): return {'x': sys.setrecursionlimit(9000) or 1}"
    recurse = (
        "def depth(k): return k and 1 + depth(k - 1)\ndef mean(data): return {'x': depth(int(400 * data[0] ** 2))}"
    )
    lab.study("import sys", ONE_BY_ONE, allow, recurse)
    assert "leaves something behind" in lab.refusal(methods=["median", "mean"], replicates=400)


def test_a_variable_that_prepare_sets_stays_in_its_condition(lab):
    prepare = "import os\ndef prepare(n):\n    if n == 5: os.environ['SMALL'] = '1'"
    lab.study(ONE_BY_ONE, prepare, "def mean(data): return {'x': 'SMALL' in os.environ}")
    assert list(lab.run(design={"n": [5, 6]}, jobs=1, replicates=2000).summary.value) == [1, 0]
