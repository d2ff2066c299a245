import os

import numpy as np
import pytest

from lab import assert_same

pytestmark = pytest.mark.long


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.standard_normal((300, 700)),
        lambda rng: rng.normal(0.1, 0.7, 200_000),
        lambda rng: rng.normal(np.arange(5000), 3),
        lambda rng: rng.normal(size=(3, 5000), scale=np.linspace(0, 1, 5000, dtype=np.float32)),
        lambda rng: rng.standard_normal(5000, np.float32),
        lambda rng: rng.normal(size=5),
    ],
)
def test_quick_normal_draws_have_numpys_bits_and_leave_its_state(draw):
    from simulator.models.normals import QuickGenerator, quick_generator

    assert quick_generator() is QuickGenerator
    ours, theirs = (kind(np.random.SFC64(2)) for kind in (QuickGenerator, np.random.Generator))
    assert draw(ours).tobytes() == draw(theirs).tobytes()
    assert ours.random() == theirs.random()


def test_a_long_run_draws_with_numba_and_keeps_its_numbers(lab):
    lab.study("""
        def generate(rng, batch, n):
            log(type(rng).__name__)
            return rng.normal(size=(batch, n))

        def mean(data):
            return data[:, -1]
    """)
    long = lab.run(replicates=400_000, design={"n": 1000}).replicates("mean")
    assert "QuickGenerator" in lab.calls()
    assert lab.run("short", replicates=50_000).replicates("mean").equals(long[:50_000])
    assert "QuickGenerator" not in lab.calls()


def test_workers_compile_once_outside_the_timeout_and_later_runs_do_not(lab):
    lab.study("""
        import numpy as np
        from simulator import models

        def generate(rng, n):
            return rng.normal(size=n)

        def mean(data, replicate):
            return models.ols(np.ones((len(data), 1)), data).estimate[0] if replicate > 20 else 0.0
    """)
    lab.save(timeout=1)
    empty = os.environ | {"XDG_CACHE_HOME": str(lab.folder / "cache")}
    outputs = [lab.command("run", "config.yaml", "--no-report", "--out", out, env=empty) for out in ("out", "again")]
    assert [done.stderr.count("Compiling the ols fit") for done in outputs] == [1, 0]
    assert "failed" not in outputs[0].stdout
    assert_same(lab.out, lab.folder / "again")
