"""No text leaves its image or covers other text."""

import itertools
import shutil
import subprocess

import pytest
from matplotlib.text import Text

from lab import WAIT, Lab
from simulator.report import rendering
from simulator.report.choose import FIGURE_KINDS
from simulator.report.fitting import fit_text, shown_ticks

pytestmark = pytest.mark.long

STUDY = """
    import numpy as np

    def generate(rng, batch, n, shift, a=0, b=0, c=0):
        return rng.normal(shift + a / 9, n**-0.5, batch)

    def mean(data, n, kind="plain", wide=False):
        return {"estimate": data + len(kind) / 50, "se": np.full(len(data), n**-0.5 * (1 + wide))}
"""
DESIGNS = {
    "small": {"n": [10, 100_000], "shift": [0, 1]},
    "large": {"n": [20, 100, 1000, 10_000, 100_000], "shift": [0, 0.5, 1], "a": [0, 1, 2], "b": [0, 1], "c": [0, 1]},
}
LABELS = {
    "n": "the number of participants who were randomised to each arm",
    "shift": "standardised difference between the means",
    "coverage": "coverage of nominal 95% intervals for the average treatment effect",
    "estimate": "estimated average treatment effect among the treated",
    "kind.plain": "complete cases without any adjustment",
    "kind.weighted": "stabilised inverse probability weighting",
}


def settings_for(kind, is_large):
    at = {"a": 0, "b": 0, "c": 0} if is_large and kind not in ("nested_loop", "box") else {}
    settings = {"title": "How the methods compare when the sample size and the true difference both change", "at": at}
    if FIGURE_KINDS[kind].draws_outcomes or kind in ("zip", "curve", "lollipop"):
        settings["at"] = at | {"n": 100} | ({"wide": False} if kind != "lollipop" else {})
    if "versus" in FIGURE_KINDS[kind].settings:
        settings["versus"] = {"kind": "plain"}
    if not FIGURE_KINDS[kind].draws_outcomes and not FIGURE_KINDS[kind].measure:
        settings["of"] = "coverage"
    return settings | ({"x": "n", "log": "x"} if kind == "line" else {})


def boxes(figure):
    """Those of the legend and of each visible text, by its words."""
    texts = [*figure.texts]
    for ax in (ax for ax in figure.axes if ax.get_visible()):
        texts += [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
        texts += [label for axis in (ax.xaxis, ax.yaxis) for _, label in shown_ticks(axis)]
    found = [(text.get_text(), Text.get_window_extent(text)) for text in texts if text.get_text().strip()]
    return found + [("the legend", legend.get_window_extent()) for legend in figure.legends]


def faults(figure):
    figure.draw_without_rendering()
    found, page = [(words, box.padded(-1)) for words, box in boxes(figure)], figure.bbox
    outside = [words for words, box in found if not (page.contains(*box.p0) and page.contains(*box.p1))]
    return outside + [(a[0], b[0]) for a, b in itertools.combinations(found, 2) if a[1].overlaps(b[1])]


@pytest.mark.parametrize("style", [{}, {"width": "85mm", "size": 8}], ids=["wide", "85mm"])
@pytest.mark.parametrize("labels", [{}, LABELS], ids=["short", "long"])
@pytest.mark.parametrize("design", DESIGNS)
def test_all_text_is_inside_the_image_and_none_overlaps(tmp_path, monkeypatch, design, labels, style):
    def files_of(figures, cores):
        for kind, figure in zip(FIGURE_KINDS, figures, strict=True):
            fit_text(figure)
            found[kind] = faults(figure)
            figure.savefig(tmp_path / f"{kind}.png", dpi=80)
        return [{"png": b""}] * len(figures)

    found, lab = {}, Lab(tmp_path)
    lab.study(STUDY)
    monkeypatch.setattr(rendering, "files_of", files_of)
    crossing = {"of": "mean", "factor": "shift", "value": 0.7, "step": 1}
    lab.run(
        report=True,
        design=DESIGNS[design],
        methods=[{"mean": {"kind": ["plain", "weighted", "other"], "wide": [False, True]}}],
        measures=[{"coverage": {"truth": "shift"}}, {"mean": {"of": "estimate"}}, {"crossing": crossing}],
        figures=[{kind: settings_for(kind, design == "large")} for kind in FIGURE_KINDS],
        labels=labels,
        style=style,
    )
    assert {kind: problems[:3] for kind, problems in found.items() if problems} == {}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("rows", [["shift"], ["a", "b", "c", "shift"]], ids=["short", "long"])
def test_latex_splits_a_wide_table_and_loses_no_cell(lab, rows):
    lab.study(STUDY)
    design = {name: levels for name, levels in DESIGNS["large"].items() if name in ("n", *rows)} | {
        "shift": [0, 1, 2, 3]
    }
    tables = [{"rows": rows, "columns": ["n", "kind"], "title": "Twenty-one % wide"}]
    methods, measures = [{"mean": {"kind": ["plain", "weighted", "other"]}}], [{"bias": {"truth": 0}}]
    lab.run(report=True, design=design, methods=methods, measures=measures, tables=tables, figures=[], labels=LABELS)
    source = next(lab.out.glob("tables/*.tex")).read_text("utf-8")
    packages = source.splitlines()[0].removeprefix("% Needs ")
    (lab.folder / "t.tex").write_text(
        rf"\documentclass{{article}}{packages}\let\scriptsize\undefined\begin{{document}}{source}\end{{document}}",
        "utf-8",
    )
    done = subprocess.run(["pdflatex", "t.tex"], cwd=lab.folder, capture_output=True, input=b"", timeout=WAIT)
    assert done.returncode == 0, done.stdout[-1000:]
    assert b"Overfull" not in done.stdout
