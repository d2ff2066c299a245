import html
import re
import shlex
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image

import simulator
from lab import COMMAND, VECTORISED, WAIT, row
from simulator.report.words import number

CONFIG = {"design": {"n": [5, 20]}, "methods": ["mean", "median"], "measures": [{"bias": {"truth": 0}}, "empirical_se"]}


def test_measures_and_conditions_go_down_and_methods_across(lab):
    results = lab.run(**CONFIG, figures=[], report=True)
    table, found = results.table(), row(results, n=20, method="median", measure="bias")
    assert (table.index.names, list(table)) == (["measure", "n"], ["mean", "median"])
    assert table.loc[("bias", "20"), "median"] == number(found.value, found.mcse)
    assert sorted(path.suffix for path in lab.out.glob("tables/*")) == [".csv", ".md", ".tex"]
    turned = results.table(rows="method", columns="measure", filter={"n": 20})
    assert turned.loc["median", "bias"] == number(found.value, found.mcse)
    with pytest.raises(simulator.InputError, match="Did you mean 'method'"):
        results.table(rows="metod")


def test_a_style_sets_the_width_the_resolution_and_greys(lab):
    results = lab.run(**CONFIG, style={"width": "85mm", "dpi": 254, "grayscale": True, "size": 8}, report=True)
    with Image.open(min(lab.out.glob("figures/*.png"))) as image:
        assert abs(image.width - 850) <= 1
        assert image.convert("RGB").convert("HSV").getextrema()[1] == (0, 0)
    assert results.figure("bar", of="bias").get_figwidth() == pytest.approx(85 / 25.4)
    assert results.figure(2).axes[0].get_ylabel() == "Empirical SE"
    assert "85mm" in lab.refusal(style={"width": 85})


@pytest.mark.long
def test_the_printed_config_and_command_work_in_an_empty_folder(lab):
    design = {"n": 5, "shift": {"1e3": 0, "08": 1, "1..3": 2}}
    results = lab.run(study="two_sample", design=design, methods=["welch"], figures=[], report=True)
    page = (lab.out / "report.html").read_text("utf-8")
    command, config = (
        html.unescape(re.search(f'id="{name}">(.*?)</pre>', page, re.DOTALL)[1]) for name in ("command", "config")
    )
    (empty := lab.folder / "empty").mkdir()
    (empty / "config.yaml").write_text(config, "utf-8")
    subprocess.run([*COMMAND, *shlex.split(command)[1:]], cwd=empty, check=True, capture_output=True, timeout=WAIT)
    assert simulator.load(empty / "results/config").summary.equals(results.summary)


def test_a_pdf_holds_its_font_without_the_rules_for_placing_glyphs(lab):
    [pdf] = lab.run(report=True, measures=["empirical_se"]).path.glob("figures/*.pdf")
    streams = re.findall(rb"/FlateDecode[^>]*>>\nstream\n(.*?)endstream", pdf.read_bytes(), re.DOTALL)
    fonts = [own for own in map(zlib.decompress, streams) if own.startswith(b"\0\1\0\0")]
    assert fonts
    assert all(b"glyf" in font[:400] and b"GPOS" not in font[:400] for font in fonts)


def test_a_drawings_images_and_boxes_turn_grey(lab):
    image, box = "ax.imshow(np.full((5, 5, 3), [255, 0, 0], np.uint8))", "ax.text(1, 1, 'a', bbox={'color': 'blue'})"
    lab.study(VECTORISED, f"def own(ax): {image}; {box}")
    [png] = lab.run(report=True, figures=["own"], style={"grayscale": True}).path.glob("figures/*.png")
    assert not np.ptp(np.asarray(Image.open(png).convert("RGB")), axis=-1).any()


def test_a_papers_table_has_spanning_headings_fixed_decimals_and_no_needless_columns(lab):
    design = [[{"name": "small", "remark": "private", "n": 5}, {"name": "large", "remark": "", "n": 20}]]
    table = {"rows": "name", "columns": ["measure", "method"], "digits": 2, "mcse": False, "marks": False}
    results = lab.run(report=True, **CONFIG | {"design": design}, tables=[table], figures=[])
    frame, latex = results.table(**table), next(results.path.glob("tables/*.tex")).read_text("utf-8")
    assert frame.index.names == ["name"]
    assert (
        frame.loc["large", "empirical SE, mean"]
        == f"{row(results, n=20, method='mean', measure='empirical_se').value:.2f}"
    )
    assert latex[latex.index(r"\Part{0}{3}") :].splitlines()[0].count(r"\multicolumn{2}") == 2
    assert "&\\textbf" not in latex
    assert "The largest Monte Carlo standard error is" in latex


def test_headings_span_in_the_order_given_labels_are_grouped_and_a_benchmark_is_not_ranked(lab):
    lab.study(VECTORISED, "def oracle(data, a, b): return data[:, 0] * (a + b)")
    table = {"rows": ["n", "shift"], "columns": ["b", "a"], "digits": 0, "mcse": False}
    config = {"design": {"n": [2, 3], "shift": [0, 1]}, "methods": [{"oracle": {"a": [0, 4], "b": [0, 2]}}]}
    lab.run(report=True, **config, measures=["empirical_se"], tables=[table], benchmark={"a": 0, "b": 0}, figures=[])
    lines = next(lab.out.glob("tables/*.md")).read_text("utf-8").splitlines()
    assert lines[2] == "| n | shift | b = 0, a = 0 | b = 0, a = 4 | b = 2, a = 0 | b = 2, a = 4 |"
    assert lines[5].startswith("|  | 1 | 0 | 4 | **2** |")
    assert "Not ranked: oracle (a = 0, b = 0)." in next(lab.out.glob("tables/*.csv")).read_text("utf-8")


def test_a_new_title_alone_gives_the_page_that_a_whole_run_would(lab, capsys):
    lab.run(report=True, figures=[], title="Old")
    results = lab.run(report=True, title="<New>", description="Aims")
    assert "Only the title or the description has changed" in capsys.readouterr().out
    assert results.record["config"]["title"] == "<New>"
    page = (lab.out / "report.html").read_bytes()
    assert page == (lab.rebuild().path / "report.html").read_bytes()
