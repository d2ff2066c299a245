import itertools

from lab import VECTORISED, row
from simulator.adaptive.precision import checkpoints


def test_checks_come_at_counts_that_at_most_double():
    counts = list(checkpoints(5000))
    assert (counts[0], counts[-1]) == (256, 5000)
    assert all(first < second <= 2 * first for first, second in itertools.pairwise(counts))


def test_each_condition_stops_at_its_target_or_reports_the_cap_whatever_was_stored(lab):
    lab.run(replicates=9000, design={"n": [1, 4, 100]}, methods=["median"])
    results = lab.run(precision={"of": "estimate", "mcse": 0.01})
    assert results.summary.used.tolist() in ([9000, 3072, 256], [9000, 4096, 256])  # theory needs 2,982 at n = 4
    assert (results.summary.mcse <= 0.01).tolist() == [False, True, True]
    assert "1 condition hit the cap" in results.record["notes"][0]
    assert len(results.replicates("median", n=100)) == 256
    lab.assert_clean()


def test_a_rare_event_that_has_not_occurred_does_not_stop_the_run(lab):
    lab.study(VECTORISED, "def mean(data):\n    return {'rare': data[:, 0] > 3.9, 'cost': 1e3 * (data[:, 0] > 3.9)}")
    for outcome, mcse in (("rare", 2e-5), ("cost", 0.02)):
        found = row(lab.run(replicates=10**6, precision={"of": outcome, "mcse": mcse}), outcome=outcome)
        assert found.value > 0
        assert found.used > 50_000


def test_the_target_may_be_a_named_measure_or_a_quantile(lab):
    measures = [{"rmse": {"truth": 0, "name": "error"}}, "quantile"]
    found = row(lab.run(replicates=10**6, measures=measures, precision={"of": "error", "mcse": 0.003}), measure="error")
    assert 0.002 < found.mcse <= 0.003
    assert 0.007 < row(lab.run(precision={"of": "quantile", "mcse": 0.01}), measure="quantile").mcse <= 0.01
