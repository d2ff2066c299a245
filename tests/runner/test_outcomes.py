import numpy as np
import pytest

import simulator
from lab import BOTH_FORMS, ONE_BY_ONE, VECTORISED, mcses, row


def method(body, arguments=""):
    return f"def mean(data{arguments}):\n    return {body}"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"x": data.mean()}', "its shape is (), where 7 replicates need (7,)"),
        ('{"x": data.mean(0)}', "axis=-1"),
        ('{"x": data.mean(-1) / data.std()}', "depends on the other replicates"),
        ('{"n": data.mean(-1)}', "already has a column"),
        ('{"x": data.mean(-1) * 1j}', "not complex128"),
        ("data.mean()", "leave `batch` out of `generate`"),
    ],
)
def test_a_vectorised_mistake_is_refused(lab, body, message):
    lab.study(VECTORISED, method(body))
    assert message in lab.refusal()


@BOTH_FORMS
def test_a_bare_number_is_the_estimate_and_a_record_gives_its_fields(lab, study):
    lab.study(
        study,
        """
        from collections import namedtuple
        from dataclasses import make_dataclass
        def bare(data): return data.mean(-1)
        def pair(data): return namedtuple("Pair", "estimate top")(data.mean(-1), data.max(-1))
        def record(data): return make_dataclass("Fit", ["estimate"])(data.mean(-1))
        """,
    )
    results = lab.run(replicates=20, methods=["mean", "bare", "pair", "record"])
    for name in ("bare", "pair", "record"):
        assert results.replicates(name).estimate.equals(results.replicates("mean").estimate)
    assert "top" in results.replicates("pair")


def test_none_or_nan_in_place_of_the_outcomes_is_a_missing_replicate(lab):
    lab.study(ONE_BY_ONE, method('None if data[0] > 1 else np.nan if data[0] < -1 else {"x": data[0]}'))
    table = lab.run().replicates("mean")
    assert list(table) == ["n", "replicate", "x"]
    assert table.x.isna().any()
    assert table.x.abs().max() <= 1


@BOTH_FORMS
def test_a_matrix_has_elements_and_a_matrix_as_its_truth(lab, study):
    lab.study(study, method("data[..., :2, None] * data[..., None, :2] * [[1, 1], [1, 3]]"))
    results = lab.run(replicates=2000, measures=[{"bias": {"truth": [[1, 0], [0, 3]]}}])
    assert results.summary.element.tolist() == ["0, 0", "0, 1", "1, 0", "1, 1"]
    assert all(mcses(found, 0) < 4 for found in results.summary.itertuples())


def test_groups_labelled_with_numbers_are_missing_where_they_are_empty(lab):
    lab.study("""
        import pandas as pd
        def generate(rng, n): return pd.Series(rng.choice(3, n))
        def mean(data): return {"mu": (10 * data).groupby(data).mean()}
    """)
    summary = lab.run(derived={"gap": "mu[2] - mu[1]"}).summary
    assert sorted(zip(summary.element.fillna(""), summary.value, strict=True)) == [
        ("", 10),
        ("0", 0),
        ("1", 10),
        ("2", 20),
    ]
    assert summary.failed.min() > 0


def test_terms_that_a_method_seldom_returns_are_not_refused_before_the_work(lab):
    lab.study(
        ONE_BY_ONE,
        """
        def both(data): return {"estimate": {"a": data[0], "b": data[1]}}
        def large(data): return {"estimate": {name: x for name, x in both(data)["estimate"].items() if x > 1.7}}
        """,
    )
    summary = lab.run(
        methods=["both", "large"], measures=[{"difference": {"of": "estimate.b", "versus": "both"}}]
    ).summary
    assert summary.value.tolist() == [0]
    assert 0 < summary.used[0] < 30


def test_text_that_the_default_summary_leaves_out_is_named(lab):
    lab.study(ONE_BY_ONE, method('{"Coef.": f"{data[0]:.3f}", "x": data[1]}'))
    assert any("'Coef.' as text" in note for note in lab.run().record["notes"])


def test_a_bare_sd_or_variance_applies_to_every_number(lab):
    results = lab.run(replicates=4000, measures=["sd", "variance"])
    assert results.summary.outcome.tolist() == ["estimate", "se"] * 2
    assert mcses(row(results, measure="variance", outcome="estimate"), 1 / 5) < 4
    assert mcses(row(results, measure="variance", outcome="estimate"), 1 / 4) > 4


def test_an_error_in_a_method_written_for_one_replicate_says_what_batch_means(lab):
    lab.study(VECTORISED, method("np.polyfit(data, data, 1)[0]"))
    with pytest.raises(simulator.RunError, match="(?s)TypeError.*leave `batch` out of `generate`"):
        lab.run()


def test_every_kind_of_outcome_is_stored_with_one_type(lab):
    body = """{
        "count": np.array(2) if n == 5 else 2.5, "flag": np.nan if data[0] > 1 else data[0] > 0, "word": np.str_("é"),
        "vector": data[:n - 3], **({"late": 1} if n == 6 else {}),
    }"""
    lab.study(ONE_BY_ONE, method(body, ", n"))
    results = lab.run(design={"n": [5, 6]})
    table = results.replicates("mean")
    assert table.groupby("n")["count"].max().tolist() == [2, 2.5]
    assert set(table.flag) == {True, False, None}
    assert set(table.word) == {"é"}
    assert table.groupby("n").late.count().tolist() == [0, 200]
    assert results.summary.query("outcome == 'vector'").groupby("n").element.max().tolist() == [1, 2]
    assert row(results, n=6, element=2).value == pytest.approx(np.stack(table.vector[200:])[:, 2].mean())


def test_vectorised_text_vectors_and_reused_buffers_are_stored(lab):
    lab.study(
        VECTORISED,
        "BUFFER = np.empty(20_000)",
        method(
            '{"x": np.add(data[:, 0], 0, BUFFER[:len(data)]), "all": data, "sign": np.where(data[:, 0] > 0, "+", "-")}'
        ),
    )
    table = lab.run(replicates=500).replicates("mean")
    assert (np.stack(table["all"])[:, 0] == table.x).all()
    assert ((table.sign == "+") == (table.x > 0)).all()


def test_text_and_numbers_in_one_outcome_are_refused(lab):
    lab.study(ONE_BY_ONE, method('{"x": "high" if data[0] > 1 else 1.0, "y": 1}'))
    assert "Return one kind of value" in lab.refusal()


def test_infinity_is_a_value_and_nan_is_missing(lab):
    lab.study(VECTORISED, method('{"x": np.select([data[:, 0] > 1, data[:, 0] < -1], [np.inf, np.nan], 1)}'))
    results = lab.run(measures=["mean", {"mean": {"where": "finite"}}])
    x, (plain, finite) = results.replicates("mean").x, results.summary.itertuples()
    assert (plain.value, plain.failed, plain.used) == (np.inf, x.isna().sum(), x.notna().sum())
    assert (finite.value, finite.left_out, finite.used) == (1, np.isinf(x).sum(), (x == 1).sum())
