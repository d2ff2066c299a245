"""The mistakes that our way of running invites are refused, and what only looks like them is not."""

import numpy as np
import pytest

from lab import BOTH_FORMS, ONE_BY_ONE
from simulator.runner.blocks import _tie

SIZE = "import random\nimport numpy as np\ndef generate(rng, n, {0}): size = ({0} n); return "


@pytest.mark.parametrize(
    ("batch", "draw"),
    [
        ("", "(np.random.seed(42), np.random.binomial(1, 0.5, size))[1]"),
        ("", "np.random.default_rng(42).normal(size=size)"),
        ("", "np.array([random.Random(1).random()])"),
        ("batch,", "np.random.RandomState(42).normal(size=size)"),
    ],
)
def test_a_fixed_seed_that_gives_every_call_the_same_data_is_refused_before_the_work(lab, batch, draw):
    """This fails if NumPy stops asking whether a seed is an ISeedSequence: see `_noting_new_generators`."""
    lab.study(SIZE.format(batch) + draw, "def mean(data): return data.mean(-1)")
    assert "sets a fixed seed" in lab.refusal()
    assert not lab.parts()


@pytest.mark.parametrize(
    ("draw", "method"),
    [
        ("np.arange(n)", "mean"),
        ("np.random.default_rng(0).normal(size=n)", "noisy"),
        ("np.random.default_rng(0).random(n) + (rng.random(n) < 1e-4)", "mean"),
        ("(np.random.seed(1), np.random.normal(size=n) + rng.normal(size=n))[1]", "mean"),
        ("np.random.binomial(1, 0, n)", "mean"),
        ("np.random.default_rng(rng.integers(100)).normal(size=n)", "mean"),
    ],
    ids=["constant", "bootstrap", "fixed_design", "fixed_global_design", "certain", "small_pool"],
)
def test_constant_data_and_fixed_designs_run(lab, draw, method):
    lab.study(ONE_BY_ONE, f"def generate(rng, n): return {draw}")
    assert lab.run(methods=[method]).summary.used[0] == 200


@pytest.mark.parametrize(
    ("stock", "take"),
    [("list(X)", "prepared.pop()"), ("{'X': X, 'i': 0}", "prepared.update(i=prepared['i'] + 1) or X[prepared['i']]")],
)
def test_going_through_prepared_call_by_call_is_refused_with_the_cure(lab, stock, take):
    lab.study(f"""
        X = [float(i) for i in range(1000)]
        def prepare(): return {stock}
        def generate(rng, prepared, n): return {take} + rng.normal()
        def mean(data): return data
    """)
    assert "prepared[replicate]" in lab.refusal()


def test_shuffling_prepared_in_place_runs(lab):
    lab.study("""
        def prepare(): return list(range(50))
        def generate(rng, prepared, n):
            rng.shuffle(prepared)
            return prepared[:n]
        def mean(data): return data[0]
    """)
    assert lab.run().replicates("mean").estimate.nunique() > 40


@BOTH_FORMS
def test_a_function_may_take_the_replicates_number(lab, study):
    numbered = "def first(data, replicate): return data[..., 0] + 0 * replicate"
    arguments = "batch, replicate, n" if "batch" in study else "replicate, n"
    lab.study(
        "import numpy as np\nSTORED = np.arange(300.0)[:, None]",
        f"def generate({arguments}): return STORED[replicate]",
        numbered,
    )
    results = lab.run(replicates=300, methods=["first"])
    assert results.replicates("first").estimate.tolist() == list(range(300))
    assert results.data(299) == 299


@pytest.mark.parametrize(
    "estimate", ["np.where(data[:, 0] > 2.3, np.median(data), data[:, 0])", "data[:, 0] + (data > 3).any()"]
)
def test_a_rare_dependence_on_the_rest_of_the_batch_is_refused(lab, estimate):
    lab.edit("np.median(data, -1)", estimate)
    assert "other replicates of its batch" in lab.refusal(methods=["median"], replicates=2000)


@pytest.mark.parametrize("replicates", [100, 1000])
def test_a_draw_without_the_batch_axis_is_refused(lab, replicates):
    lab.edit("rng.normal(shift, 1, (batch, n))", "rng.normal() + rng.normal(shift, 1, (batch, n))")
    assert "not independent" in lab.refusal(replicates=replicates)


def test_a_fixed_seed_in_one_of_a_batchs_draws_is_refused(lab):
    lab.edit("return rng.normal(shift", "return np.random.default_rng(1).normal(size=(batch, 1)) + rng.normal(shift")
    assert "place in its batch" in lab.refusal(replicates=1000)


def test_a_design_that_a_batch_shares_is_refused_though_it_ties_only_the_spread(lab):
    lab.study("""
        def generate(rng, batch, n):
            x = rng.normal(size=n)
            return x, x + rng.normal(size=(batch, n))
        def mean(data):
            x, y = data
            return y @ x / (x @ x)
    """)
    assert "Draw what stays fixed in `prepare`" in lab.refusal(design={"n": 10}, replicates=10_000)


def test_independent_values_of_any_law_are_not_taken_for_tied():
    rng = np.random.default_rng(1)
    laws = [rng.normal, rng.standard_cauchy, lambda size: rng.poisson(rng.choice([0.003, 0.03, 0.3, 3]), size)]
    for _ in range(300):
        values = 1.0 * rng.choice(laws)(size=rng.integers(2, 8192))
        values[rng.random(len(values)) < rng.choice([0, 0.5, 1])] = np.nan
        assert _tie(values, 2 ** int(rng.integers(1, 15))) is None


@pytest.mark.parametrize(
    "use", ["np.loadtxt(path)[0]", "float(subprocess.check_output([sys.executable, '-Sc', 'print(1)', path]))"]
)
@pytest.mark.long_after_first
def test_a_scratch_file_that_workers_would_share_is_refused(lab, use):
    method = f"def mean(data):\n    path = FOLDER + '/x.txt'\n    np.savetxt(path, data)\n    return {{'x': {use}}}"
    lab.study("import subprocess, sys, tempfile", ONE_BY_ONE, f"FOLDER = {str(lab.folder)!r}", method)
    assert "x.txt and uses it" in lab.refusal(replicates=20)
    assert lab.run("alone", jobs=1).summary.used[0] == 20
    lab.edit(repr(str(lab.folder)), f"tempfile.mkdtemp(dir={str(lab.folder)!r})")
    assert lab.run().summary.used[0] == 20
