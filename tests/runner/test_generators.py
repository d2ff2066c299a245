"""Whatever generator a study draws from, a replicate's numbers come from its identity."""

import random

import numpy as np
import pandas as pd
import pytest

import simulator
from lab import assert_same, mcses, row

pytestmark = pytest.mark.usefixtures("no_check")

SOURCES = {  # what the module sets up, what `prepare` returns, and a standard normal draw
    "numpy": ("np.random.seed(1)", "None", "np.random.normal()"),
    "python": ("import random", "None", "random.gauss(0, 1)"),
    "module": ("OWN = np.random.default_rng(2024)", "None", "OWN.normal()"),
    "unseeded": ("class Box: own = {'a': np.random.RandomState()}", "None", "Box.own['a'].normal()"),
    "spawned": ("ROOT = np.random.SeedSequence(1)", "None", "np.random.default_rng(ROOT.spawn(1)[0]).normal()"),
    "prepared": ("", "{'draw': rng.normal}", "prepared['draw']()"),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.long_after_first
def test_draws_are_fresh_and_the_same_on_any_schedule_and_with_any_other_method(lab, source):
    head, prepared, draw = SOURCES[source]
    lab.study(f"""
        import numpy as np
        {head}
        def prepare(rng): return {prepared}
        def generate(prepared, n): return sum({draw} for _ in range(n)) / n
        def first(data, prepared): return data + {draw}
        def second(data, prepared): return data + {draw}
    """)
    whole = lab.run(replicates=1000, design={"n": [1, 4]}, methods=["first", "second"], measures=["variance"])
    assert all(mcses(row(whole, method="second", n=n), 1 + 1 / n) < 4 for n in (1, 4))
    assert whole.replicates("second").estimate.is_unique
    assert whole.replay("second", 77, n=4)["estimate"] == whole.replicates("second", n=4).estimate[77]
    part = lab.run("part", jobs=1, replicates=300, design={"n": 4}, methods=["second"])
    pd.testing.assert_frame_equal(part.replicates("second"), whole.replicates("second", n=4)[:300])


def test_a_draw_that_only_a_rare_replicate_makes_is_seeded_too(lab):
    lab.study("""
        import numpy as np
        def generate(rng, n): return rng.normal()
        def mean(data): return np.random.normal() if data > 2 else 0
    """)
    assert lab.run(replicates=1000).replicates("mean").estimate.nunique() > 10
    lab.run("one", jobs=1)
    assert_same(lab.out, lab.folder / "one")


@pytest.mark.long
def test_libraries_that_use_the_global_generator_are_repeatable(lab):
    lab.study("""
        import pandas as pd
        from scipy import stats
        LAW = stats.t(5)
        def generate(n): return pd.DataFrame({"x": LAW.rvs(n)}), LAW
        def mean(data): return data[0].sample(2).x.sum() + data[1].rvs()
    """)
    assert lab.run(replicates=40).replicates("mean").estimate.is_unique
    lab.run("one", jobs=1)
    assert_same(lab.out, lab.folder / "one")


def test_what_is_drawn_on_import_follows_the_seed(lab):
    lab.study("import numpy as np\nX = np.random.normal()\ndef generate(n): return X\ndef mean(data): return data")
    first, again, other = (lab.run(f"out{i}", seed=seed).summary.value[0] for i, seed in enumerate([1, 1, 2]))
    assert first == again != other


def test_a_study_that_draws_only_from_its_rng_has_nothing_seeded(lab):
    lab.study("""
        import numpy as np
        def generate(rng, n): return rng.normal()
        def mean(data): return int(np.random.get_state()[1][1])
    """)
    assert lab.run().replicates("mean").estimate.nunique() == 1


OWN = np.random.default_rng(5)


def test_a_run_and_a_replay_leave_the_callers_generators_alone(lab):
    def generate():
        return np.random.normal() + OWN.normal() + random.random()

    def same(data):
        return data

    def states():
        return [np.random.get_state()[1].tolist(), OWN.bit_generator.state, random.getstate()]

    before = states()
    results = simulator.run({"study": generate, "seed": 1, "replicates": 9, "methods": [same]}, lab.out, report=False)
    assert results.data(3) == results.replicates(same).estimate[3]
    assert states() == before


@pytest.mark.parametrize("parameter", ["seed", "seed=None"])
@pytest.mark.long_after_first
def test_a_seed_argument_gets_a_new_number_for_each_replicate_unless_the_config_sets_it(lab, parameter):
    lab.study(f"""
        import numpy as np
        def generate(n, {parameter}): return np.random.default_rng(seed).normal(size=n)
        def mean(data, random_state): return {{"estimate": data.mean(), "state": random_state}}
    """)
    table = lab.run().replicates("mean")
    assert table.estimate.nunique() == table.state.nunique() == 200
    lab.assert_clean()
    assert set(lab.run(methods=[{"mean": {"random_state": 3}}]).replicates("mean").state) == {3}
