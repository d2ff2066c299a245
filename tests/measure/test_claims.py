import pytest

from simulator.cli import execute

MEAN = {"of": "estimate", "filter": {"method": "mean"}}


def verdicts(lab, claims, **changes):
    config = {"design": {"n": [4, 16], "shift": [1, 2]}, "methods": ["mean", "median"], "replicates": 20_000}
    measures = [{"mean": {"of": "estimate"}}, {"mse": {"truth": "shift"}}]
    return [c["verdict"] for c in lab.run(claims=claims, measures=measures, **config | changes).record["claims"]]


TRUE = [
    MEAN | {"equals": "shift"},
    MEAN | {"equals": 1.5, "within": 0.6},
    MEAN | {"rises": "shift"},
    {"of": "mse", "falls": "n"},
    {"of": "mse", "filter": {"method": "mean"}, "below": "median"},
    MEAN | {"above": 0.9},
]


def test_true_claims_are_confirmed_and_too_few_replicates_leave_them_undecided(lab):
    assert verdicts(lab, TRUE) == ["confirmed"] * 6
    assert verdicts(lab, TRUE, replicates=20) == ["undecided"] * 6


def test_false_claims_are_refuted_and_strict_then_fails(lab):
    false = [
        MEAN | {"equals": 1.03, "filter": {"shift": 1}},
        MEAN | {"equals": 1.5, "within": 0.4},
        MEAN | {"falls": "shift"},
        {"of": "mse", "filter": {"method": "mean"}, "above": "median"},
    ]
    assert verdicts(lab, false) == ["refuted"] * 4
    words = ["run", str(lab.path), "--out", str(lab.out), "--no-report"]
    assert (execute(words), execute([*words, "--strict"])) == (0, 1)


def test_a_claim_with_nothing_to_judge_is_never_confirmed(lab):
    empty = [MEAN | {"equals": 1, "filter": {"n": 7}}, MEAN | {"equals": "exact"}, MEAN | {"below": "noisy"}]
    assert verdicts(lab, empty) == ["undecided"] * 3


@pytest.mark.long
def test_a_thousand_true_comparisons_raise_no_false_alarm(lab):
    design = {"n": 3, "shift": list(range(5, 1005))}
    assert verdicts(lab, TRUE[:1], design=design, methods=["mean"], replicates=200) == ["confirmed"]
