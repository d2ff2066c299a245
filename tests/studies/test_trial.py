import numpy as np
import pytest
from scipy import stats

from lab import mcses, row


def test_power_is_that_of_the_t_test_of_cluster_means(lab):
    design = {"clusters": 20, "icc": 0.3, "effect": 0.7}
    found = row(lab.run(study="trial", design=design, methods=["mixed"], measures=["rejection"], replicates=8000))

    def power(variance):
        return stats.nct.sf(stats.t.isf(0.025, 18), 18, 0.7 / np.sqrt(4 * variance / 20))

    assert mcses(found, power(0.3 / 0.7 + 0.1)) < 4 < mcses(found, power(0.1))


@pytest.mark.parametrize(
    ("response", "method"), [("skewed", "linear"), ("binary", "logistic"), ("count", "poisson"), ("survival", "cox")]
)
@pytest.mark.long
def test_an_adjusted_analysis_covers_the_effect(lab, response, method):
    design = {"n": 400, "response": response, "effect": 0.5, "covariates": 2, "correlation": 0.4, "missing": 0.2}
    measures = [{"coverage": {"truth": "effect", "df": "df"}}]
    results = lab.run(
        study="trial", design=design, methods=[{method: {"adjust": True}}], measures=measures, replicates=2000
    )
    assert mcses(row(results), 0.95) < 4


def test_a_model_that_does_not_suit_the_response_is_refused(lab):
    assert "must be survival for cox" in lab.refusal(study="trial", design={"n": 50}, methods=["cox"])


def test_a_later_file_extends_a_study_and_only_its_edits_are_computed(lab):
    lab.study("def shrunk(data):\n    return {'estimate': 0.5 * data.mean(-1)}", name="more/mine.py")
    lab.run(study=["study.py", "more/mine.py"], methods=["mean", "shrunk"])
    lab.edit("0.5", "0.25", "more/mine.py")
    results = lab.run()
    assert lab.stored() == {"mean": 200, "shrunk": 400}
    assert (results.replicates("shrunk").estimate == results.replicates("mean").estimate / 4).all()
    lab.edit("shrunk", "mean", "more/mine.py")
    assert list(lab.run(methods=["mean"]).replicates("mean")) == ["n", "replicate", "estimate"]
    lab.edit("rng.normal(shift, 1,", "rng.normal(shift, 2,")
    lab.run()
    lab.assert_clean()


def test_a_later_file_imports_the_same_module_that_runs(lab):
    lab.study("K = 9\ndef generate(rng, n):\n    return rng.normal()\ndef mean(data):\n    return {'x': min(data, K)}")
    for limit in (1.5, 2):
        lab.study(f"import study\nstudy.K = {limit}", name="mine.py")
        assert lab.run(study=["study.py", "mine.py"]).replicates("mean").x.max() == limit
