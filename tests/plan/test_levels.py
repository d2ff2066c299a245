"""A level reaches the study as it was typed."""

import pytest

import simulator
from lab import mcses
from simulator.config.locate import open_config
from simulator.pipeline import checked_plan
from simulator.study.loading import study_imports


def planned(lab, signature, design, more=""):
    lab.study("import numpy as np, numpy.typing as npt", f"def generate({signature}): pass\ndef mean(data): pass")
    lab.path.write_text(f"study: study.py\nseed: 1\nreplicates: 1.0e3\nmethods: [mean]\ndesign: {design}\n{more}")
    with study_imports():
        return checked_plan(open_config(lab.path))


def received(plan):
    return repr([generation.generate.arguments["a"] for generation in plan.generations])


@pytest.mark.parametrize(
    ("signature", "typed", "expected"),
    [
        ("a", "[1.0, 2, 1e3, 1e-1]", "[1.0, 2, 1000, 0.1]"),
        ("a=0.5", "[1, 2]", "[1.0, 2.0]"),
        ("a: float", "2", "[2.0]"),
        ("a: int = 3.0", "2.0", "[2]"),
        ("a", "0..1 by 0.5", "[0.0, 0.5, 1.0]"),
        ("a", "0..4 by 2", "[0, 2, 4]"),
        ("a", "[[0.0, 1]]", "[[0.0, 1]]"),
        ("a: npt.ArrayLike", "0.5", "[0.5]"),
        ("a: np.float64", "0.5", "[0.5]"),
        ("a: complex", "2", "[2]"),
        ("a: list[np.integer]", "[1, 2]", "[[1, 2]]"),
        ("a: npt.NDArray[np.int64]", "[1, 2]", "[array([1, 2])]"),
        ("a: np.ndarray", "[1, 2]", "[array([1., 2.])]"),
    ],
)
def test_a_level_has_the_type_that_it_was_given(lab, signature, typed, expected):
    assert received(planned(lab, signature, f"{{a: {typed}}}")) == expected


@pytest.mark.parametrize(("cells", "expected"), [("0\n0.5", "[0.0, 0.5]"), ("10.0\n20", "[10, 20]")])
def test_a_tables_column_gives_floats_if_it_has_a_fraction(lab, cells, expected):
    lab.study(f"a\n{cells}", name="rows.csv")
    assert received(planned(lab, "a", "rows.csv")) == expected


@pytest.mark.parametrize(("levels", "expected"), [("[2, 3]", "[1.0, 1.5]"), ("[2, 4]", "[1, 2]")])
def test_so_does_a_derived_factor(lab, levels, expected):
    assert received(planned(lab, "a", f"{{b: {levels}}}", "derived: {a: b / 2}")) == expected


@pytest.mark.parametrize(
    ("signature", "are_alike"), [("a", False), ("a=1", False), ("a=1.0", True), ("a: float", True)]
)
def test_1_and_1_point_0_keep_one_stream_and_share_work_only_if_they_arrive_alike(lab, signature, are_alike):
    [whole], [floating] = (planned(lab, signature, f"{{a: {typed}}}").cells for typed in ("1", "1.0"))
    assert whole.stream == floating.stream
    assert (whole.key == floating.key) == are_alike


def test_an_array_that_starts_from_a_level_keeps_its_fractions(lab):
    lab.study("""
        import numpy as np
        def generate(rng, start):
            x = np.full(2, start)
            x[1] = rng.random()
            return x
        def mean(data): return data[1]
    """)
    assert all(mcses(found, 0.5) < 4 for found in lab.run(design={"start": [0.0, 0.5, 1.0]}).summary.itertuples())


@pytest.mark.parametrize(
    ("annotation", "level"),
    [("npt.NDArray[np.int64]", [0.5]), ("int", "08"), ("bool", "no"), ("Annotated[np.ndarray, MinLen(3)]", [1, 2])],
)
def test_a_level_of_another_kind_than_its_annotation_is_refused(lab, annotation, level):
    imports = (
        "import numpy as np, numpy.typing as npt\nfrom typing import Annotated\nfrom annotated_types import MinLen"
    )
    lab.study(imports, f"def generate(a: {annotation}): pass\ndef mean(data): pass")
    assert "generate cannot take" in lab.refusal(design={"a": level})


@pytest.mark.parametrize("data", ["1.0, 2.0", "{'y': 2.0, 'x': 1.0}"])
def test_data_are_spread_over_a_methods_first_parameters(lab, data):
    lab.study(f"def generate(): return {data}", "def mean(x, y, scale): return scale * (x - y)")
    assert lab.run(design={"scale": 3}).summary.value.tolist() == [-3]
    with pytest.raises(simulator.RunError, match="Add `scale:` to the design"):
        lab.run(design={})


def test_an_option_may_have_the_name_of_a_column_of_the_results(lab):
    lab.study("def generate(value): return value", "def mean(data, method): return data * len(method)")
    results = lab.run(design={"value": [1, 10]}, methods=[{"mean": {"method": ["a", "bc"]}}])
    found = results.summary[["value_", "method", "method_", "value"]].to_numpy().tolist()
    assert found == [[1, "mean", "a", 1], [1, "mean", "bc", 2], [10, "mean", "a", 10], [10, "mean", "bc", 20]]
    assert set(results.replicates("mean").method_) == {"a", "bc"}


def test_a_truth_may_be_a_constant_of_the_study_and_follows_its_edits(lab):
    lab.study("""
        import numpy as np
        MEAN, BETA = np.mean([1, 2]), np.array([1.0, 4.0])
        def generate(n): return n
        def mean(data): return {"estimate": data, "b": [data, data]}
    """)
    measures = [{"bias": {"truth": "2 * MEAN"}}, {"bias": {"of": "b", "truth": "BETA"}}]
    assert lab.run(measures=measures).summary.value.tolist() == [2, 4, 1]
    lab.edit("[1, 2]", "[1, 3]")
    assert lab.run().summary.value[0] == lab.rebuild().summary.value[0] == 1
