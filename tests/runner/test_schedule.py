import random

import pandas as pd
import pytest

from lab import BOTH_FORMS
from simulator.runner.schedule import shard_range


def test_shares_tile_the_replicates_and_are_balanced():
    rng = random.Random(1)
    for _ in range(300):
        replicates, shards, vectorised = rng.randint(1, 10 ** rng.randint(1, 7)), rng.randint(1, 9), rng.random() < 0.5
        condition = rng.randint(0, 20)
        shares = sorted(
            shard_range(condition, replicates, (i + 1, shards), 2**14 if vectorised else 1) for i in range(shards)
        )
        assert [start for start, _ in shares] + [replicates] == [0] + [stop for _, stop in shares]
        slack = max(128, replicates / 8) if vectorised else 1
        assert all(abs(stop - start - replicates / shards) <= slack for start, stop in shares)


@BOTH_FORMS
@pytest.mark.long_after_first
def test_shards_in_any_order_leave_nothing_to_compute(lab, study, capsys):
    lab.study(study)
    for shard in ("2/2", "1/2", "2/2"):
        lab.run(replicates=1000, design={"n": [5, 6, 7]}, how={"shard": shard})
    capsys.readouterr()
    lab.run()
    assert "none are missing" in capsys.readouterr().out
    lab.assert_clean()


def test_under_precision_a_shard_takes_whole_conditions(lab, capsys):
    for shard in ("1/2", "2/2"):
        target = {"of": "estimate", "mcse": 0.01}
        lab.run(replicates=10**6, design={"n": [5, 6, 50]}, precision=target, how={"shard": shard})
    capsys.readouterr()
    lab.run()
    assert "none are missing" in capsys.readouterr().out
    lab.assert_clean()


def test_shards_split_a_few_large_replicates_evenly(lab):
    lab.run(replicates=8, design={"n": 200_000}, how={"shard": "2/4"})
    assert sum(len(pd.read_parquet(path)) for path in lab.parts()) == 2
