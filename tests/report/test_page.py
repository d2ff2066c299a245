import csv
import re
import shutil
import subprocess
import warnings

import pytest

from lab import VECTORISED, WAIT, Lab
from simulator.report import rendering
from simulator.report.words import number

AWKWARD = ["<script>alert(1)</script>", "50% & up", "a_b", "$5 to $6", "=1+1", "../x", r"[\x]{^~#", "_θ̂ ≤ x̄"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("awkward"))
    design = {"n": list(range(3, 12)), "shift": dict(zip(AWKWARD, range(8), strict=True))}
    figures = [{"line": {"title": "../硬貨の偏り $1 $2", "of": "rmse", "colour": "shift"}}]
    with warnings.catch_warnings(action="error", category=UserWarning):  # as for a missing glyph
        config = {"design": design, "methods": ["mean", "median"], "measures": [{"rmse": {"truth": "shift"}}]}
        return lab.run(report=True, title=AWKWARD[0], figures=figures, **config)


@pytest.mark.parametrize(
    ("value", "mcse", "shown"),
    [
        (1.021014, 0.00171, "1.0210 (0.0017)"),
        (-0.00001, 0.0996, "0.00 (0.10)"),
        (123456.7, 340, "123460 (340)"),
        (-2.34567e-12, 1.2e-14, "−2.346e-12 (1.2e-14)"),
        (float("inf"), float("nan"), "∞"),
    ],
)
def test_digits_follow_the_mcse(value, mcse, shown):
    assert number(value, mcse) == shown


def test_awkward_text_stays_text(awkward):
    assert set(awkward.summary["shift"]) == set(AWKWARD)
    with open(awkward.path / "summary.csv", encoding="utf-8", newline="") as file:
        assert {row["shift"] for row in csv.DictReader(file)} == {text.replace("=", "'=") for text in AWKWARD}
    assert "<script>alert" not in (awkward.path / "report.html").read_text("utf-8")
    assert sorted(path.name for path in (awkward.path / "figures").iterdir()) == [
        *["01-硬貨の偏り-1-2.pdf", "01-硬貨の偏り-1-2.png"]
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_compile(awkward, tmp_path):
    [table] = awkward.path.glob("tables/*.tex")
    body = table.read_text("utf-8")
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,longtable}}\begin{{document}}{body}\end{{document}}", "utf-8"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, input=b"", timeout=WAIT
    )
    assert done.returncode == 0, done.stdout[-1000:]
    assert b"Overfull" not in done.stdout


def test_methods_that_tie_for_best_are_marked_alike(lab):
    methods = ["mean", {"noisy": {"scale": [0, 0.05, 1]}}]
    results = lab.run(report=True, replicates=20_000, methods=methods, measures=[{"mse": {"truth": 0}}], figures=[])
    [line] = [line for line in next(results.path.glob("tables/*.tex")).read_text().splitlines() if "underline{" in line]
    # The third is worse by about one MCSE; only pairing tells it apart.
    marks = [("textbf" in cell, "underline" in cell) for cell in line.split("&")[1:]]
    assert marks == [(False, True), (False, True), (False, False), (False, False)]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.long
def test_a_browser_opens_the_report_offline_and_downloads_filters_prints_and_sorts(awkward):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: events.append(happened))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or events.append(request.url))
        page.goto((awkward.path / "report.html").as_uri())
        assert page.inner_text("h1") == AWKWARD[0]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        for name, pattern in (("PDF", "figures/*.pdf"), ("CSV", "tables/*.csv")):
            with page.expect_download() as download:
                page.get_by_role("link", name=name, exact=True).click()
            assert download.value.path().read_bytes() == next(awkward.path.glob(pattern)).read_bytes()
            assert download.value.suggested_filename.startswith("config-")
        for typed, count in {"11": 8, "n = 10": 8, "n=10 a_b": 1, "n >= 9": 24, "shift = a_b": 9, "n = 1": 0}.items():
            page.fill("input", typed)
            assert page.locator("tbody tr").count() == count
            assert page.inner_text(".filtered") == f"Filtered by “{typed}”: {count} of 72 rows match."
        page.fill("input", "")
        page.evaluate(
            "addEventListener('beforeprint', () => (window.printed = document.querySelector('tbody').rows.length))"
        )
        page.pdf()
        assert page.evaluate("printed") == 9 * len(AWKWARD)
        page.get_by_role("button", name="median").dblclick()
        page.get_by_role("button", name="Show all").click()
        shown = page.eval_on_selector_all("td:last-child", "cells => cells.map(cell => +cell.dataset.order)")
        page.get_by_role("button", name="Copy").click()
        page.evaluate(
            "addEventListener('paste', (event) => (window.pasted = event.clipboardData.getData('text/html')))"
        )
        page.press("input", "Control+V")
        pasted = page.evaluate("pasted")
        assert "RMSE" in pasted
        assert "standard errors are in parentheses" in pasted
        assert (pasted.count("<tr"), pasted.count("<button")) == (1 + 9 * len(AWKWARD), 0)
        browser.close()
    assert shown == sorted(awkward.summary.query("method == 'median'").value, reverse=True)
    assert not events


@pytest.mark.long
def test_only_the_figures_that_an_edit_changes_are_drawn_again(lab, monkeypatch):
    drawn, render = [], rendering.files_of
    monkeypatch.setattr(rendering, "files_of", lambda own, cores: drawn.append(len(own)) or render(own, cores))
    lab.study(VECTORISED, "def own(ax): ax.plot([0, float(open(__file__ + '.txt').read())])")
    lab.study("1", name="study.py.txt")

    def run(out="out", **changes):
        drawn.clear()
        path = lab.run(out, report=True, **changes).path
        return sum(drawn), {own.name: own.read_bytes() for own in path.glob("figures/*")}

    first = run(measures=[{"bias": {"truth": 0}}], figures=["point", "own"], style={"dpi": 30})
    assert run(title="New") == (0, first[1])
    assert run(measures=[{"bias": {"truth": 1}}])[0] == 1
    lab.edit("[0,", "[5,")
    assert run()[0] == 1
    lab.study("2", name="study.py.txt")
    assert (last := run())[0] == 2
    assert last == run("clean", jobs=1)


@pytest.mark.skipif(not (shutil.which("chromium") and shutil.which("pdftotext")), reason="needs Chromium and Poppler")
@pytest.mark.long
def test_every_printed_page_has_the_headings_and_a_phone_keeps_the_first_labels_in_view(lab):
    from playwright.sync_api import sync_playwright

    methods = ["mean", "median", {"noisy": {"scale": [1, 2]}}]
    design, derived = {"n": list(range(3, 63)), "shift": [0, 1, 2]}, {"twice": "2 * n"}
    lab.run(report=True, design=design, derived=derived, methods=methods, measures=[{"bias": {"truth": 0}}], figures=[])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 240, "height": 700})
        page.goto((lab.out / "report.html").as_uri())
        assert page.locator("th.key:visible").all_text_contents() == ["n", "shift"]
        page.evaluate("document.querySelector('.scroll').scrollLeft = 1000")
        page.wait_for_selector(".pinned", timeout=20_000)
        assert page.locator("tbody td").first.bounding_box()["x"] >= 0
        page.fill("input", "shift < 2")
        page.pdf(path=lab.folder / "report.pdf")
        browser.close()
    done = subprocess.run(
        ["pdftotext", "-layout", "report.pdf", "-"], cwd=lab.folder, capture_output=True, timeout=WAIT
    )
    pages = [text for text in done.stdout.decode().split("\f") if re.search(r"\d \(0\.\d+\) +\S+ \(", text)]
    assert len(pages) > 1
    assert all(re.search(r"twice +mean +median", text) for text in pages)
    assert "120 of 180 rows match" in done.stdout.decode()
