import pytest

from lab import VECTORISED

TERMS = """
    def fit(data, shift=0):
        assert shift >= 0
        return {"estimate": {"a": data[:, 0], "b": data[:, 1]}}
"""


def test_one_truth_for_several_terms_gets_a_note_and_true_is_no_truth(lab):
    lab.study(VECTORISED, TERMS)
    assert (
        "For one alone, write {b: 2}" in lab.run(methods=["fit"], measures=[{"bias": {"truth": 2}}]).record["notes"][0]
    )
    assert "should be a number" in lab.refusal(measures=[{"bias": {"truth": True}}])


def test_a_misspelt_outcome_gets_a_note(lab):
    lab.edit('{"estimate": np.median', '{"estimat": np.median')
    results = lab.run(methods=["mean", "median"], measures=["empirical_se"])
    assert any("'estimat'" in note for note in results.record["notes"])


def test_one_term_can_be_measured_and_keeps_its_row_where_all_replicates_fail(lab):
    lab.study(VECTORISED, TERMS)
    config = {"design": {"n": 3, "shift": [-1, 1]}, "methods": ["fit"], "replicates": 8}
    summary = lab.run(**config, measures=[{"mean": {"of": "estimate.b"}}]).summary
    assert summary[["element", "failed"]].values.tolist() == [["b", 8], ["b", 0]]
    assert summary.value[1] == pytest.approx(lab.run().replicates("fit")["estimate.b"].mean())
    assert "failed for fit at n = 3, shift = -1" in lab.command("check", lab.path).stdout
    assert "unknown element of estimate 'c'" in lab.refusal(measures=[{"mean": {"of": "estimate.c"}}])
