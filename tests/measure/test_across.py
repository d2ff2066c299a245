import numpy as np
import pytest

from lab import mcses, row

STUDY = """
    import numpy as np

    def generate(rng, batch, a=0, b=0, c=0, copy=0):
        return 2 * a + b + a * b + rng.normal(0, 10, batch)

    def mean(data):
        return {"estimate": data}

    def both(data):
        return {"estimate": np.c_[data, 3 * data]}
"""
GRID = {"a": [-1, 1], "b": [-1, 1], "c": list(range(10))}


@pytest.fixture(autouse=True)
def study(lab):
    lab.study(STUDY)


@pytest.mark.parametrize(("common", "independent"), [([], 20), (["b", "c"], 1)])
@pytest.mark.long_after_first
def test_an_average_treats_conditions_as_fixed_and_allows_for_shared_random_numbers(lab, common, independent):
    measures = ["mean", {"across": {"of": "mean", "over": ["b", "c"]}}]
    results = lab.run(
        replicates=2000, design=GRID, measures=measures, common=common, claims=[{"of": "across", "rises": "a"}]
    )
    found = row(results, measure="across", a=1)
    assert found.value == pytest.approx(results.replicates("mean", a=1).estimate.mean())
    assert found.mcse == pytest.approx(10 / np.sqrt(2000 * independent), rel=0.06)
    assert found[["b", "c"]].isna().all()
    assert results.record["claims"][0]["verdict"] == "confirmed"


def test_an_average_over_elements_is_that_of_each_replicates_mean(lab):
    results = lab.run(
        design={"a": 1}, methods=["both"], measures=["mean", {"across": {"of": "mean", "over": "element"}}]
    )
    each = np.stack(results.replicates("both").estimate).mean(axis=1)
    assert row(results, measure="across")[["value", "mcse"]].tolist() == pytest.approx(
        [each.mean(), each.std(ddof=1) / 200**0.5]
    )


def test_the_interval_of_an_acceptable_share_spans_the_conditions_in_doubt(lab):
    results = lab.run(replicates=20_000, design=GRID, measures=["mean", {"across": {"of": "mean", "between": [0, 9]}}])
    found = row(results, measure="across")  # the means are -2, -2, 0 and 4
    assert 0.25 <= found.mc_low < found.value < found.mc_high <= 0.5
    assert found.mc_high - found.mc_low > 0.15


@pytest.mark.parametrize("common", [[], ["c"]])
@pytest.mark.long_after_first
def test_importance_recovers_known_shares_that_noise_would_hide(lab, common):
    results = lab.run(
        replicates=100,
        design=GRID | {"c": list(range(100))},
        common=common,
        measures=["mean", {"importance": {"of": "mean"}}],
    )
    for term, share in {"a": 4 / 6, "b": 1 / 6, "a:b": 1 / 6}.items():
        assert mcses(row(results, element=term), share) < 4
    assert abs(row(results, element="c").value) < 0.02
    if not common:
        means = results.summary.query("measure == 'mean'")
        uncorrected = means.groupby("a").value.transform("mean").var() / means.value.var()
        assert abs(uncorrected - 4 / 6) > 4 * row(results, element="a").mcse


def test_importance_takes_random_scenarios_and_refuses_factors_that_vary_together(lab):
    rng, measures = np.random.default_rng(1), ["mean", {"importance": {"of": "mean"}}]
    scenarios = [dict(zip("abc", levels.tolist(), strict=True)) for levels in rng.uniform(-1, 1, (300, 3))]
    results = lab.run(replicates=2000, design=[scenarios], measures=measures)
    for term, share in {
        "a": 12 / 16,
        "b": 3 / 16,
        "c": 0,
        "a:b": 1 / 16,
    }.items():  # of the law that they are drawn from
        assert row(results, element=term).value == pytest.approx(share, abs=0.06)
    assert "only together" in lab.refusal(design=[{"a": 0, "b": 0}, {"a": 1, "b": 1}])


def test_a_large_design_gets_drivers_averages_and_acceptable_shares_by_default(lab):
    design = GRID | {"copy": [0, 1, 2]}
    results = lab.run(report=True, figures=[], design=design, measures=[{"coverage": {"truth": 15, "se": 10}}])
    titles = [path.read_text("utf-8").split("**")[1] for path in sorted(lab.out.glob("tables/*.md"))]
    assert results.record["overview"][0] == "Average coverage"
    assert titles == [
        "Share of the variation in coverage",
        "Average coverage",
        "Share of conditions with coverage from 0.925 to 0.975",
    ]
    assert set(results.summary.measure) == {"coverage"}
