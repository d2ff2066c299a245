"""A run's output fits one screen, and its table is a grid."""

import random
import re

import pytest
from rich.cells import cell_len

from lab import VECTORISED
from simulator.cli import execute

STUDY = """
    def generate(rng, batch, n, a=0, b=0, c=""):
        return rng.normal(a + b, 1, (batch, n))

    def patchy(data):
        return np.where(data[:, 0] > 1, np.nan, data[:, 0])
"""


def printed(lab, capsys, **config):
    assert execute(["run", str(lab.save(**config)), "--out", str(lab.out), "--no-report", "--jobs", "2"]) == 0
    return capsys.readouterr().out.splitlines()


def test_two_factors_go_down_and_across(lab, capsys):
    findings = [{"text": "It is {value}.", "of": "se"}]
    lines = printed(lab, capsys, design={"n": [10, 20, 50], "shift": [0, 1]}, findings=findings)
    start = lines.index("Mean of se")
    assert re.split(" {2,}", lines[start + 1]) == ["n", "shift = 0", "shift = 1"]
    assert [line.split()[0] for line in lines[start + 2 : start + 5]] == ["10", "20", "50"]
    assert [line[:6] for line in lines[-3:]] == ["It is ", "", "Summar"]


def test_the_configs_table_comes_before_ours_and_a_refuted_claim_before_the_others(lab, capsys):
    claims = [{"text": f"True {i}", "of": "se", "above": 0} for i in range(40)]
    claims.append({"text": "False", "of": "se", "below": 0})
    findings, tables = [{"text": "It is {value}.", "of": "se"}], [{"title": "Mine", "of": "estimate"}]
    lines = printed(lab, capsys, claims=claims, findings=findings, tables=tables)
    shown = [line for line in lines if line.startswith(("confirmed", "refuted"))]
    assert "Mine" in lines
    assert shown[0] == "refuted    False"
    assert f"run.json has {41 - len(shown)} more confirmed claims." in lines


@pytest.mark.long_after_first
@pytest.mark.parametrize("seed", range(20))
def test_any_design_fits_a_screen_and_every_line_has_the_same_methods(lab, capsys, seed):
    pick = random.Random(seed).choice
    lab.study(VECTORISED, STUDY)
    labels = [f"{'長い名前' * 9} {i}" for i in range(3)]
    design = {"n": list(range(3, 3 + pick([1, 4, 30]))), "a": list(range(pick([1, 3, 12]))), "c": pick(["x", labels])}
    methods = pick([["mean"], ["mean", "median", "patchy"], ["mean", {"noisy": {"scale": list(range(pick([5, 25])))}}]])
    measures = pick([["mean"], [{name: {"truth": "a"}} for name in ("bias", "mse", "rmse")]])
    tables = pick([{}, {"tables": [{"rows": ["a"], "columns": ["n", "method"]}]}, {"tables": [{"rows": ["method"]}]}])
    lines = printed(lab, capsys, design=design, methods=methods, measures=measures, replicates=20, **tables)
    lines = [line for line in lines if str(lab.folder) not in line]
    assert len(lines) <= 37
    assert max(map(cell_len, lines)) <= 100
    if "median" in methods and measures != ["mean"]:
        table = "\n".join(lines[: next(i for i, line in enumerate(lines) if "Monte Carlo" in line)]).partition("\n\n")[
            2
        ]
        assert len({table.count(name) for name in ("median", "patchy")}) == 1
        assert "median" in table
