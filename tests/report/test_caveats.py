"""A caveat travels with its number, and a mark needs evidence."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from lab import VECTORISED, WAIT
from simulator.report import latex_text
from simulator.report.words import evidence

PATCHY = """
    def patchy(data):
        estimate = np.where(data[:, 0] > 0.5, np.nan, data[:, 1])
        return {"estimate": estimate, "se": np.ones(len(data)), "wild": data[:, 2] / data[:, 3]}
"""


def test_failures_and_cautions_are_shown_wherever_the_number_is(lab):
    lab.study(VECTORISED, PATCHY)
    results = lab.run(
        report=True,
        replicates=2000,
        methods=["patchy"],
        measures=[{"coverage": {"truth": 0}}, {"mean": {"of": "wild"}}],
        findings=[{"text": "It is {value}.", "of": name} for name in ("coverage", "wild")],
        claims=[{"of": "coverage", "above": 0.5}, {"of": "wild", "equals": 0}],
        figures=[{"point": {"of": ["coverage", "wild"]}}],
        tables=[{"of": ["coverage", "wild"]}],
    )
    record, table = results.record, results.replicates("patchy")
    share, covered = table.estimate.isna().mean(), (abs(table.estimate) < 1.959964).mean()
    files = [path.read_text("utf-8") for path in lab.out.glob("tables/*")]
    [(_, _, caption)] = record["figures"].values()
    for shown in [
        " ".join(record["findings"]),
        " ".join(map(evidence, record["claims"])),
        caption,
        " ".join(record["overview"]),
        *files,
    ]:
        assert re.search(rf"{100 * share:.0f}\\?%", shown)
        assert f"{covered:.3f} to {covered + share:.3f}" in shown
        assert "few replicates dominate" in shown


def test_a_replicate_without_a_value_can_be_replayed(lab):
    lab.study(VECTORISED, PATCHY)
    results = lab.run(methods=["patchy"], measures=["empirical_se"])
    [trouble], is_missing = results.record["troubles"], results.replicates("patchy").estimate.isna()
    assert trouble["count"] == is_missing.sum()
    assert f"--replicate {is_missing.idxmax()} " in trouble["replay"]
    assert np.isnan(results.replay("patchy", is_missing.idxmax())["estimate"])


@pytest.mark.parametrize(
    ("first", "second", "measure", "share"),
    [
        ("x", "x + 0.002", "bias", 0.05),
        ("x + 0.5", "y - 0.5", "bias", 0.05),
        ("x", "y", "mse", 0.05),
        ("x", "x", "mse", 0),
        ("x", "x + 0.5", "bias", 1),
    ],
)
@pytest.mark.long_after_first
def test_a_method_is_the_sole_best_only_if_the_data_show_it(lab, first, second, measure, share):
    lab.study(f"""
        def generate(rng, batch, copy): return rng.normal(size=batch), rng.normal(size=batch)
        def a(x, y): return {first}
        def b(x, y): return {second}
    """)
    config = {"design": {"copy": list(range(300))}, "methods": ["a", "b"], "measures": [{measure: {"truth": 0}}]}
    lab.run(report=True, replicates=1000, figures=[], **config)
    lines = next(lab.out.glob("tables/*.md")).read_text("utf-8").splitlines()[4:304]
    found = np.mean(["**" in line for line in lines])
    assert found == 1 if share == 1 else found <= share + 3 * np.sqrt(share * (1 - share) / 300)


def test_an_exact_tie_has_no_winner(lab):
    design, methods = {"n": [3, 4], "shift": [0, 1]}, ["mean", {"noisy": {"scale": 0}}]
    results = lab.run(design=design, methods=methods, measures=["empirical_se"])
    assert [line.get_label() for line in results.figure("winner").axes[0].lines] == ["exact tie"]


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_any_text_compiles_without_packages(tmp_path):
    known = "".join(map(chr, range(32, 127))) + latex_text.LATIN + latex_text.GREEK + latex_text.SYMBOLS
    texts = [*known, "β̂ σ̂² x̄ x₁ ȳ", "10%", "a--b", "Ошибка 偏り 🙂 ≲ \u200b\x07"]
    body = "\\par\n".join(map(latex_text.escaped, texts))
    source = rf"\documentclass{{article}}\begin{{document}}{latex_text.DEFINITIONS} {body}\othernote\end{{document}}"
    (tmp_path / "t.tex").write_text(source, "utf-8")
    done = subprocess.run(["pdflatex", "t.tex"], cwd=tmp_path, capture_output=True, input=b"", timeout=WAIT)
    assert done.returncode == 0, done.stdout[-1000:]
    assert latex_text.OTHER not in "".join(map(latex_text.escaped, texts[:-1]))


def test_a_label_of_a_number_is_escaped(lab):
    lab.run(report=True, design={"n": 3, "shift": [0.1, 0.3]}, figures=[], labels={"shift.0.1": "10%"})
    assert r"{10\%}" in next(lab.out.glob("tables/*.tex")).read_text("utf-8")
