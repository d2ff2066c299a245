"""One contract for every shipped config."""

import os
import re
from pathlib import Path

import pytest

import simulator
from lab import ROOT
from simulator.cli.catalogue import description, overview
from simulator.cli.terminal import print_results
from simulator.store.folder import Folder

CONFIGS = sorted((ROOT / "configs").glob("*.yaml"))
SEEDS = range(1, 1 + int(os.environ.get("CLAIM_SEEDS", 1)))


def test_the_list_fits_a_screen_and_names_no_helpers():
    assert len(list(overview())) <= 24
    for path in (ROOT / "studies").glob("[a-z]*.py"):
        assert not re.search(r"measure (lru_cache|cache|shared|outcomes|check_)", "\n".join(description(path.stem)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
@pytest.mark.long
def test_claims_are_confirmed_figures_are_drawn_and_names_are_documented(config, seed, tmp_path, capsys):
    """Set CLAIM_SEEDS for more seeds."""
    results = simulator.run(config, tmp_path, 2, set=[f"seed={seed}"], report=seed == 1)
    record = results.record
    assert {claim["verdict"] for claim in record["claims"]} == {"confirmed"}, record["claims"]
    assert len(record["findings"]) >= len(record["config"]["findings"])
    assert record["config"]["description"]
    assert not [note for note in record["notes"] if "label" in note]
    print_results(Path("results", config.stem), Folder(tmp_path).finished_record())
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines) <= 40, max(map(len, lines)) <= 100) == (True, True), lines
    assert [trouble for trouble in record["troubles"] if trouble["kind"] != "missing"] == []
    assert len(list(tmp_path.glob("figures/*.pdf"))) == len(record["config"]["figures"]) * (seed == 1)
    manual = (ROOT / "docs/studies.md").read_text("utf-8")
    listed = "\n".join(description(config.stem))
    for method in set(results.summary.method):
        for name in {method, *(name.partition(".")[0] for name in results.replicates(method))} - {"replicate"}:
            assert f"`{name}`" in manual
            assert re.search(rf"\b{name}\b", listed)
    assert f"NAME={config.stem}" in (ROOT / "docs/gallery.md").read_text("utf-8")


@pytest.mark.long
def test_a_teachers_coin_gives_a_right_report(tmp_path):
    simulator.run("coin_bias", tmp_path, 2, set=["design={n: 20, p: 0.1}"])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "The exact value is 0.754." in page
    assert "12% of samples had no heads or no tails" in page
    assert "not drawn" not in page
    assert 'verdict refuted"' not in page


@pytest.mark.long
def test_a_teachers_cubic_gives_a_right_report(tmp_path):
    record = simulator.run("polynomial_overfit", tmp_path, 2, set=["coefficients=[1, 2, -1.5, 0.8]"]).record
    assert "[1, 2, -1.5, 0.8], AIC most often picks" in record["findings"][1]
    assert {claim["verdict"] for claim in record["claims"]} == {"confirmed"}
