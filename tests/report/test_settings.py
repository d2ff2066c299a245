"""Every setting has its effect or is refused."""

import io
from functools import partial

import pytest

import simulator
from lab import Lab
from simulator.config.model import Figure, Measure
from simulator.measure.kinds import KINDS
from simulator.report import figures
from simulator.report.choose import FIGURE_KINDS
from simulator.report.words import slug
from simulator.validate.config import check_names

STUDY = """
    import numpy as np

    def generate(rng, batch, n, shift, a=1, b=1):
        return rng.normal(shift + 3, a * b, (batch, n))

    def mean(data, wide=False):
        x = np.where(data[:, 0] > 5, np.nan, data.mean(-1))
        se = data.std(-1) / data.shape[1] ** 0.5 * (1 + wide)
        other, known = data[:, 1], data[:, 2] - data[:, 3]
        return {"estimate": x, "se": se, "other": other, "rounded": other.round(), "known": known}

    def median(data):
        return mean(data) | {"estimate": np.median(data, -1)}

    def last(data):
        return mean(data) | {"estimate": data[:, -1]}
"""
DESIGN = {"n": [4, 40], "shift": [0, 1]}

# For each setting, a value that differs from both its default and the value under NEEDED.
MEASURE_VALUES = {
    "of": "other", "name": "named", "where": "other > 3", "best": 3.5, "truth": 2.5, "se": "2 * se", "df": 3,
    "controls": [{"of": "known", "mean": 0}], "lower": "estimate - 0.2", "upper": "estimate + 0.2", "level": 0.5,
    "alpha": 0.001, "against": 3, "failures": "count", "q": 0.2, "values": 99, "versus": "last", "measure": "sd",
    "factor": "n", "value": 3.3, "step": 0.5, "calibrate": {"shift": 0}, "over": "n", "between": [2, 3.5],
}  # fmt: skip
NEEDED = {"truth": 3, "versus": "median", "factor": "shift", "value": 3.6}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    (made := Lab(tmp_path_factory.mktemp("settings"))).study(STUDY)
    return made


def test_there_is_a_value_for_every_setting():
    assert MEASURE_VALUES.keys() == Measure.model_fields.keys()
    assert FIGURE_VALUES.keys() == Figure.model_fields.keys()


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_a_measures_setting_has_its_effect_or_is_refused(lab, kind):
    def outputs(settings):
        earlier = [{"mean": {"of": ["estimate", "other"], "name": "source"}}] if KINDS[kind].rows_from else []
        config = {"design": DESIGN | {"shift": [0.0, 1.0]}, "methods": ["mean", "median", "last"], "figures": []}
        results = lab.run(report=True, **config, measures=[*earlier, {kind: settings}])
        return results.summary.to_csv(), [path.read_text("utf-8") for path in sorted(lab.out.glob("tables/*.md"))]

    takes = {*KINDS[kind].inputs, *KINDS[kind].settings}
    needed = {"of": "rounded" if kind == "frequency" else "estimate"} | {n: NEEDED[n] for n in takes & NEEDED.keys()}
    usual, idle = outputs(needed), []
    for name, value in MEASURE_VALUES.items():
        try:
            if all(
                outputs(needed | {name: x}) == usual for x in (["lowest", "highest"] if name == "best" else [value])
            ):
                idle.append(name)
        except simulator.InputError:
            pass
    assert idle == []


FIGURE_VALUES = {
    "of": ["mse"], "measure": ["mse"], "filter": [{"a": 1}], "at": [{"a": 2}], "title": ["T"], "caption": ["C"],
    "x": ["a"], "y": ["b"], "colour": ["a"], "row": ["a"], "column": ["shift", "a"], "log": ["x", "y"],
    "reference": [0.4, "a"], "versus": ["last"], "free": [True, False], "xlabel": ["X"], "ylabel": ["Y"],
    "dash": ["a"], "xlim": [[0.5, 90]], "ylim": [[0.5, 90]], "band": [[0.1, 3.6]], "intervals": [False], "mark": [4],
}  # fmt: skip


@pytest.mark.long
@pytest.mark.parametrize("kind", FIGURE_KINDS)
def test_a_figures_setting_has_its_effect_or_is_refused(lab, kind, monkeypatch):
    def picture(settings):
        with results._asking(figures=[{kind: settings}]) as (experiment, *_):
            check_names(experiment.document, experiment.config, None)
        results.figure(kind, **settings).savefig(image := io.BytesIO(), format="raw", dpi=40)
        return image.getvalue(), captions[-1]

    captions, draw = [], figures.draw_figure
    monkeypatch.setattr(figures, "draw_figure", lambda *a: captions.append((d := draw(*a)).caption) or d)
    measures = [{"mean": {"of": "estimate", "best": "lowest"}}, {"mse": {"truth": 3}}, {"coverage": {"truth": 3}}]
    measures += [{"crossing": {"of": "mean", "factor": "shift", "value": 3.4, "step": 1}}]
    design = {"n": [4, 8, 40], "shift": [0, 1], "a": [1, 2]}
    results = lab.run(design=design, methods=["mean", "median", "last"], measures=measures, figures=[])
    needed = {"filter": {"method": ["mean", "median"]}}
    if not FIGURE_KINDS[kind].measure:
        needed["of"] = "mean" if kind == "box" else "estimate"
    if kind in ("nested_loop", "box"):
        needed["column"] = "shift"
    if "versus" in FIGURE_KINDS[kind].settings:
        needed["versus"] = "median"
    usual, idle = picture(needed), []
    for name, values in FIGURE_VALUES.items():
        found = []
        for value in values:
            try:
                found.append(picture(needed | {name: value}) != usual)
            except simulator.InputError:
                found.append(True)
        if not (any(found) if name in ("free", "column") else all(found)):
            idle.append(name)
    assert idle == []


LABELS = ["n", "n.4", "40", "mean", "method.median", "wide", "wide.true", "false", "other", "outcome.se", "bias"]


def test_every_key_of_labels_has_its_effect_or_is_named(lab):
    run = partial(lab.run, design=DESIGN, methods=[{"mean": {"wide": [False, True]}}, "median"], figures=[])
    measures = [{"mean": {"of": ["other", "se"]}}, {"bias": {"truth": 3}}]
    labels = {key: f"<{slug(key)}>" for key in LABELS}
    results = run(report=True, measures=measures, labels=labels | {"shfit": "δ"})
    page = (lab.out / "report.html").read_text("utf-8")
    assert [key for key, words in labels.items() if f"&lt;{words[1:-1]}&gt;" not in page] == []
    assert [note for note in results.record["notes"] if "label" in note] == [
        "The label for 'shfit' names nothing in these results. Is it 'shift'?"
    ]
