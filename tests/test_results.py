"""Results and mistakes, as Python sees them."""

import pickle

import pytest
from IPython.core.formatters import DisplayFormatter

import simulator


def test_set_takes_a_dict_whose_values_arrive_as_they_are(lab):
    lab.study("def generate(n, x): return n\ndef kind(data, x): return {'kind': repr(x)}")
    levels = [1.0, 2, 1e-7, "3", "1..2", "a: b, c", True]
    results = lab.run(methods=["kind"], measures=[{"frequency": {"of": "kind"}}], how={"set": {"x": levels, "seed": 5}})
    assert results.record["config"]["seed"] == 5
    assert list(results.summary.query("value == 1").point) == list(map(repr, levels))


def test_a_table_gives_numbers_and_a_figure_shows_itself(lab):
    results = lab.run(design={"n": [5, 10]}, methods=["mean", "median"], measures=[{"mean": {"of": "estimate"}}])
    table, summary = results.table(numbers=True), results.summary.set_index(["n", "method"])
    assert table.loc[10, "median"] == summary.value[10, "median"]
    assert table.attrs["mcse"][1][1] == summary.mcse[10, "median"]
    figure = results.figure("point")
    assert DisplayFormatter().format(figure)[0]["image/png"]
    assert pickle.loads(pickle.dumps(figure)).axes


def test_a_mistyped_argument_is_blamed_on_the_call(lab):
    results = lab.run()
    with pytest.raises(simulator.InputError, match=r"^results.table\(...\).*Did you mean 'rows'"):
        results.table(row="n")
    with pytest.raises(simulator.InputError, match=r"^results.figure\(...\).*Did you mean 'estimate'"):
        results.figure("line", of="estimat")


def test_an_error_blames_the_line_at_fault_and_lists_no_helpers(lab):
    design = {"n": 30, "x": "fixed", "coefficients": [1, 0]}
    message = lab.refusal(study="regression", design=design, methods=[{"select_subset": {"criterion": "tic"}}])
    assert ": methods.select_subset.criterion: " in message
    message = lab.refusal(study="polynomial", design={"n": 30, "curve": "sine"}, methods=["selct"])
    assert "Allowed: fit, true_model, select, penalty." in message
