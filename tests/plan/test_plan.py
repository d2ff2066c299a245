import numpy as np
import pandas as pd
import pytest

from lab import BOTH_FORMS, assert_same
from simulator.plan.streams import LARGEST_BLOCK, Stream, block_of, generator, is_used, words_drawn


def estimates(results, method, **levels):
    return results.replicates(method, **levels).estimate.to_numpy()


@BOTH_FORMS
@pytest.mark.long_after_first
def test_replicates_are_the_same_whatever_else_is_asked_for(lab, study):
    lab.study(study)
    design, methods = {"n": [5, 8], "shift": [0, 1]}, ["mean", {"noisy": {"scale": [1, 2]}}]
    whole = lab.run("whole", replicates=1500, design=design, methods=methods)
    part = lab.run("part", replicates=333, design={"shift": 1.0, "n": [9, 8]}, methods=[{"noisy": {"scale": 2}}])
    levels = {"n": 8, "shift": 1, "scale": 2}
    assert (estimates(part, "noisy", **levels) == estimates(whole, "noisy", **levels)[:333]).all()


@BOTH_FORMS
@pytest.mark.long_after_first
def test_the_number_of_jobs_changes_no_bit(lab, study):
    lab.study(study)
    lab.run("two", replicates=3000, design={"n": [5, 300]}, methods=["mean", "noisy"])
    lab.run("one", jobs=1)
    assert_same(lab.folder / "one", lab.folder / "two")


def test_methods_see_the_same_data_and_conditions_and_seeds_do_not(lab):
    results = lab.run(replicates=5000, design={"n": 5, "shift": [0, 1]}, methods=["mean", {"noisy": {"scale": 0}}])
    first = estimates(results, "mean", shift=0)
    assert (first == estimates(results, "noisy", shift=0)).all()
    for other in (estimates(results, "mean", shift=1), estimates(lab.run("other", seed=2), "mean", shift=0)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 4 / np.sqrt(5000)


def test_typing_a_default_changes_nothing(lab):
    assert (estimates(lab.run("a"), "mean") == estimates(lab.run("b", design={"n": 5, "shift": 0}), "mean")).all()


def test_common_factors_share_their_random_numbers(lab):
    results = lab.run(design={"n": 5, "shift": [0, 1]}, common=["shift"])
    assert np.allclose(estimates(results, "mean", shift=1) - estimates(results, "mean", shift=0), 1)


def test_grids_unite_and_only_limits_a_method(lab):
    design = [{"n": [3, 4]}, {"n": 4, "shift": [0, 2]}]
    summary = lab.run(design=design, methods=["noisy", {"median": {"only": {"n": 3}}}]).summary
    assert summary[["n", "shift", "method"]].to_numpy().tolist() == [
        *[[3, 0, "noisy"], [3, 0, "median"], [4, 0, "noisy"], [4, 2, "noisy"]]
    ]


def test_named_levels_lists_prepare_and_score_arrive_as_documented(lab):
    lab.study("""
        def prepare(rng, weights: list[float]):
            return rng.normal(size=len(weights))
        def generate(rng, prepared, pair, count):
            assert type(count) is int
            return prepared.sum() + pair[1]
        def guess(data):
            return data + 1
        def score(data, result, prepared):
            return {"error": result - data, "fixed": prepared[0], "pair_top": round(data - prepared.sum())}
    """)
    design = {"weights": [1, 2.5], "pair": {"low": [0, 1], "high": [0, 7]}, "count": 100_000}
    table = lab.run(design=design, methods=["guess"], replicates=3).replicates("guess")
    assert table.pair.tolist() == ["low"] * 3 + ["high"] * 3
    assert table.pair_top.tolist() == [1] * 3 + [7] * 3
    assert set(table.weights) == {"[1, 2.5]"}
    assert table.fixed.nunique() == 1
    assert np.allclose(table.error, 1)


def test_a_factor_that_only_a_method_takes_leaves_the_data_alone(lab):
    results = lab.run(design={"n": 5, "scale": [0, 1]}, methods=["mean", "noisy"])
    tables = [results.replicates("mean", scale=scale).drop(columns="scale") for scale in (0, 1)]
    pd.testing.assert_frame_equal(*tables)


def test_blocks_tile_the_replicates_and_nest():
    rng = np.random.default_rng(1)
    for replicate, power in zip(rng.integers(0, 10 ** rng.integers(1, 9, 500)), rng.integers(0, 15, 500), strict=True):
        start, stop = block_of(int(replicate), largest := 2 ** int(power))
        assert start <= replicate < stop <= start + largest
        assert block_of(start, largest) == block_of(stop - 1, largest) == (start, stop)
        coarse = block_of(int(replicate), LARGEST_BLOCK)[0]
        assert block_of(coarse, largest)[0] == coarse


def test_neighbouring_streams_are_independent_and_can_spawn():
    first = np.array([generator("s", block).normal() for block in range(20_000)])
    assert abs(first.mean()) < 4 / np.sqrt(len(first))
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 4 / np.sqrt(len(first))
    children = [[child.random() for child in generator("s", 0).spawn(2)] for _ in range(2)]
    assert children[0] == children[1]
    assert len(set(children[0])) == 2


def test_a_generator_shows_how_much_was_drawn_from_it():
    """Block sizes rest on the counter in SFC64's state. This fails if NumPy moves it."""
    drawn, spawned = generator("s", 0), generator("s", 0)
    assert not is_used(drawn)
    drawn.random(5)
    spawned.spawn(1)
    assert (words_drawn(drawn), is_used(spawned)) == (5, True)


def test_a_stream_that_sets_one_generators_state_gives_the_same_numbers():
    """This fails if NumPy changes how SFC64 is seeded, or where it keeps its state."""

    def draws(rng):
        return [*rng.integers(9, size=3, dtype=np.int32), rng.normal(), rng.spawn(1)[0].random()]

    stream = Stream("s")
    assert [draws(stream.generator(block)) for block in range(700)] == [draws(generator("s", i)) for i in range(700)]


def test_large_data_get_small_blocks_even_if_generate_reduces_them(lab):
    lab.study("""
        import numpy as np
        def generate(rng, batch, n):
            return rng.normal(size=(batch, n)).mean(-1)
        def mean(data):
            return {"x": data, "batch": np.full(len(data), str(len(data)))}
    """)
    table = lab.run(design={"n": [5, 200_000]}, replicates=4).replicates("mean")
    assert table.groupby("n").batch.max().tolist() == ["128", "1"]


def test_the_order_of_a_set_is_the_same_in_every_worker(lab):
    lab.study("def generate(rng, n): return {k: rng.normal() for k in set('abcdefgh')}\ndef mean(data): return data")
    lab.run("two")
    lab.run("one", jobs=1)
    assert_same(lab.folder / "one", lab.folder / "two")
