import pytest

import simulator
from simulator.cli import execute

CONFIG = """\
study: polynomial
seed: 1
replicates: 100
design:
  n: [20, 30]
  coefficients: [1, 2]
methods:
  - fit: {k: [1, 2]}
measures:
  - mean: {of: loglik}
claims:
  - {of: loglik, rises: k}
figures:
  - line: {of: loglik, x: k}
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("replicates:", "replicate:", 3, "unknown key 'replicate'. Did you mean 'replicates'? Allowed: title,"),
        ("seed: 1\n", "", 1, "'seed' is missing"),
        ("100", "0", 3, "at least 1"),
        ("100", "100,000", 3, "whole number; found '100,000'"),
        ("polynomial", "polynomail", 1, "Did you mean 'polynomial'?"),
        ("polynomial", "absent.py", 1, "there is no file"),
        ("  n:", "  sigmas: 2\n  n:", 5, "unknown factor 'sigmas'. Did you mean 'sigma'?"),
        ("  n: [20, 30]\n", "", 4, "prepare needs the argument 'n'"),
        ("[20, 30]", "[20, 2e1]", 5, "the level 20 is repeated"),
        ("[20, 30]", "[]", 5, "this is empty"),
        ("[20, 30]", "[20.5]", 5, "cannot take 20.5"),
        ("  n:", "  sigma: 1..1000\n  max_k: 1..1000\n  n:", 4, "more than the limit of 100,000"),
        ("k: [1, 2]", "k: [1, 25]", 8, "k must be at most n"),
        ("fit: {k: [1, 2]}", "fit", 8, "fit needs the argument 'k'"),
        ("fit: {k:", "fitt: {k:", 8, "Did you mean 'fit'?"),
        ("{k: [1, 2]}", "{kk: 1}", 8, "unknown option 'kk'. Did you mean 'k'?"),
        ("{k: [1, 2]}", "{k: 1, only: {n: 7}}", 8, "no condition has these levels"),
        ("  - fit: {k: [1, 2]}", "  - fit: {k: 1}\n  - fit: {k: 1}", 9, "listed twice"),
        ("  - fit: {k: [1, 2]}", "  - fit:\n    k: 1", 8, "settings indented further"),
        ("  - fit: {k: [1, 2]}", "  []", 7, "this is empty"),
        ("- mean:", "- maen:", 10, "Did you mean 'mean'?"),
        ("mean: {of: loglik}", "mean: {of: loglike}", 10, "unknown outcome 'loglike'. Did you mean 'loglik'?"),
        ("mean: {of: loglik}", "mean: {of: loglik, q: 0.5}", 10, "unknown setting 'q'"),
        ("mean: {of: loglik}", "bias: {of: loglik}", 10, "set `truth`"),
        ("mean: {of: loglik}", "difference: {of: loglik, versus: fit}", 10, "versus"),
        ("  - mean: {of: loglik}", "  - mean: {of: loglik}\n  - mean", 11, "Give this measure a `name`"),
        ("rises: k", "rises: kk", 12, "Did you mean 'k'?"),
        ("rises: k", "rises: k, equals: 1", 12, "one of equals"),
        ("- line:", "- lien:", 14, "Did you mean 'line'?"),
        ("x: k", "x: kk", 14, "unknown column 'kk'"),
        ("x: k", "color: k", 14, "Did you mean 'colour'?"),
        ("[20, 30]", "20..60", 14, "41 panels"),
    ],
)
def test_a_mistake_names_its_file_line_and_cure_before_any_work(lab, capsys, old, new, line, message):
    assert old in CONFIG
    lab.path.write_text(CONFIG.replace(old, new, 1))
    assert execute(["run", str(lab.path), "--out", str(lab.out), "--jobs", "2"]) == 2
    error = capsys.readouterr().err
    assert f"config.yaml:{line}:" in error
    assert message in error
    assert not lab.out.exists()


def test_an_impossible_chance_is_refused(lab):
    assert "below 1" in lab.refusal(study="coin", design={"n": 10, "p": 1.5}, methods=["mle"])


def test_a_factor_cannot_be_what_the_run_supplies(lab):
    lab.study("def generate(rng, replicate): return 1\ndef mean(data): return {'x': 1}")
    assert "is supplied by the run" in lab.refusal(design={"replicate": 1})


def test_other_names_are_free(lab):
    lab.study("def generate(rng, sd, exact): return rng.normal(0, sd)\ndef mean(data): return {'value': data}")
    assert lab.run(design={"sd": 2, "exact": "no"}).replicates("mean").columns.tolist() == [
        *["sd", "exact", "replicate", "value"]
    ]


def test_a_study_that_cannot_be_loaded_shows_only_its_own_traceback(lab):
    lab.study("import absent_library")
    message = lab.refusal()
    assert "absent_library" in message
    assert "simulator/" not in message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ["a"]}, "labels: this should be settings such as {name: value}; found ['a']."),
        ({"seed": 1.5}, "seed: this should be a whole number; found 1.5."),
        ({"timeout": 0}, "timeout: this should be above 0; found 0."),
        ({"claims": None}, "claims: this should be a list such as [a, b]; found nothing."),
        ({"measures": [{"mean": {"best": "low"}}]}, "mean.best: this should be 'lowest' or 'highest', or a number;"),
    ],
)
def test_a_value_of_the_wrong_kind_is_told_what_it_should_be(lab, change, message):
    assert message in lab.refusal(**change)


def test_hexadecimal_and_missing_levels_reach_the_study(lab):
    lab.path.write_text(
        "{study: study.py, seed: 0x10, replicates: 0o10, design: {n: 3, shift: [1, .nan]}, methods: [mean]}"
    )
    results = simulator.run(lab.path, lab.out, report=False)
    assert results.record["config"]["seed"] == 16
    assert results.replicates("mean").estimate.isna().tolist() == [False] * 8 + [True] * 8


def test_a_run_tells_of_all_the_mistakes_that_it_can_see(lab):
    assert len(lab.refusal(seed=-1, titel="A", replicates="many").splitlines()) == 3
    del lab.config["titel"]
    lab.save(seed=1, replicates=10)
    names = lab.refusal(
        design={"n": 5, "shfit": 1, "scale": 2}, methods=["nosy", {"mean": {"k": 1}}], measures=["bais"]
    )
    assert [word in line for word, line in zip(("nosy", "shfit", "'k'", "bais"), names.splitlines(), strict=True)] == [
        True
    ] * 4
    measures, claims = [{"mean": {"of": "estimat"}}, {"bias": {"truth": "mu"}}], [{"of": "mse", "above": 0}]
    assert len(lab.refusal(design={"n": 5}, methods=["mean"], measures=measures, claims=claims).splitlines()) == 3
    assert not lab.parts()


def test_the_design_may_be_left_out(lab):
    lab.study("def generate(rng, n=5): return rng.normal(size=n)\ndef mean(data): return len(data)")
    del lab.config["design"]
    assert lab.run().summary.value.tolist() == [5]
    assert lab.run(how={"set": ["n=7"]}).summary.value.tolist() == [7]
