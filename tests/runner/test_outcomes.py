import numpy as np
import pytest

from lab import ONE_BY_ONE, VECTORISED, row


def method(body, arguments=""):
    return f"def mean(data{arguments}):\n    import random, time\n    return {body}"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"x": data.mean()}', "its shape is (), where 7 replicates need (7,)"),
        ('{"x": data.mean(0)}', "axis=-1"),
        ('{"x": data.mean(-1) / data.std()}', "depends on the other replicates"),
        ('{"n": data.mean(-1)}', "already has a column"),
        ('{"x": data.mean(-1) * 1j}', "not complex128"),
        ('{"x": np.random.normal(size=len(data))}', "other than its `rng`"),
    ],
)
def test_a_vectorised_mistake_is_refused(lab, body, message):
    lab.study(VECTORISED, method(body))
    assert message in lab.refusal()


@pytest.mark.parametrize(
    "source",
    [
        method('{"x": np.random.normal()}'),
        method('{"x": random.random() < 0.5}'),
        method('{"x": np.random.default_rng().normal()}'),
        "OWN = np.random.default_rng(1)\n" + method('{"x": OWN.normal()}'),
        "DRAWN = np.random.normal()\n" + method('{"x": data[0] + DRAWN}'),
        "def generate(n): return np.random.default_rng().normal(size=n)\n" + method('{"x": data[0] > 0}'),
        method('{"x": np.random.normal() if n == 6 else 0.0}', ", n"),
    ],
    ids=["numpy", "python", "unseeded", "module", "import", "generate", "one_branch"],
)
def test_randomness_from_elsewhere_is_refused(lab, source):
    lab.study(ONE_BY_ONE, source)
    assert "other than its `rng`" in lab.refusal(design={"n": [5, 6]})


def test_timings_and_harmless_use_of_global_state_are_allowed(lab):
    lab.study(ONE_BY_ONE, method('{"seconds": time.perf_counter(), "x": data[0] + 0 * np.random.normal()}'))
    assert row(lab.run(), outcome="x").used == 200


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
