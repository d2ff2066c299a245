import json
import shutil

import pandas as pd
import pytest

import simulator
from lab import ROOT, VECTORISED, assert_same, contents, mcses, row


@pytest.mark.parametrize("pattern", ["_simulator/parts/*/*", "replicates/*/*", "summary.parquet", "run.json"])
@pytest.mark.parametrize("damage", ["truncate", "flip", "delete"])
@pytest.mark.long_after_first
def test_damage_is_noticed_and_repaired(lab, pattern, damage):
    lab.run(replicates=2000)
    lab.run(replicates=1900)
    path = max(lab.out.glob(pattern), key=lambda path: path.stat().st_size)
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 0x81
    path.write_bytes(content if damage == "flip" else content[:100])
    if damage == "delete":
        path.unlink()
    lab.run()
    lab.assert_clean()


def test_damaged_replicates_are_not_handed_to_python(lab):
    results = lab.run()
    path = next(lab.out.glob("replicates/*/*"))
    path.write_bytes(path.read_bytes().replace(b"PAR1", b"PAR2", 1))
    with pytest.raises(simulator.RunError, match="damaged"):
        results.replicates("mean")


def test_someone_elses_folder_is_refused_untouched(lab):
    lab.out.mkdir()
    (lab.out / "run.json").write_text("{}")
    assert "holds other files" in lab.refusal()
    assert [path.name for path in lab.out.iterdir()] == ["run.json"]


def test_a_refused_edit_keeps_the_old_results_and_a_rerun_keeps_the_users_files(lab):
    lab.run(report=True)
    (lab.out / "figures" / "mine.png").touch()
    lab.refusal(measures=[{"mean": {"of": "typo"}}])
    assert (lab.out / "report.html").exists()
    lab.run(measures=["sd"])
    assert not (lab.out / "report.html").exists()
    assert [path.name for path in (lab.out / "figures").iterdir()] == ["mine.png"]


def test_clean_frees_only_superseded_work(lab, capsys, monkeypatch):
    monkeypatch.setattr("simulator.pipeline.MUCH_SPACE", 1000)
    lab.run(replicates=3000, methods=["mean", "median"], design={"n": [5, 6]})
    lab.run(replicates=1000, methods=["mean"])
    assert "Superseded work takes" in capsys.readouterr().out
    assert lab.clean() > 80_000
    assert sum(len(pd.read_parquet(path)) for path in lab.parts()) == 2000
    lab.run()
    assert "computing" not in capsys.readouterr().out
    lab.assert_clean()


def test_report_and_load_need_no_study(lab):
    lab.run()
    shutil.copytree(lab.out, lab.folder / "copy")
    lab.study("raise SystemExit('never run')")
    assert len(simulator.load(lab.folder / "copy").replicates("mean")) == 200
    lab.rebuild("copy")
    assert (lab.folder / "copy" / "report.html").exists()
    assert_same(lab.out, lab.folder / "copy")


def test_report_draws_the_studys_own_figures_only_from_the_code_that_ran(lab):
    lab.study(VECTORISED, "def sample(ax, data):\n    ax.plot(data[0])")
    lab.run(figures=["sample"])
    assert list(lab.rebuild().path.glob("figures/*-sample.pdf"))
    lab.edit("rng.normal(shift", "rng.laplace(shift")
    assert "needs the study file as it was" in (lab.rebuild().path / "report.html").read_text("utf-8")


def test_a_summary_rebuilt_with_an_edited_measure_does_not_pass_for_the_originals(lab):
    lab.study(VECTORISED, "def scaled(se):\n    return 2 * se")
    first = lab.run(measures=["scaled"], figures=[]).summary.value[0]
    lab.edit("2 * se", "4 * se")
    assert lab.rebuild().summary.value[0] == 2 * first
    lab.edit("4 * se", "2 * se")
    assert lab.run().summary.value[0] == first


def test_an_edit_of_a_data_file_during_a_run_is_not_mixed_in(lab):
    lab.study("def generate(table):\n    open(table, 'a').write('1')\ndef mean(data):\n    return {'x': 1}")
    lab.study("1", name="table.txt")
    with pytest.raises(simulator.RunError, match="changed during the run"):
        lab.run(design={"table": "table.txt"})
    assert not lab.parts()


def test_results_in_format_1_open_whole(lab):
    fixture = shutil.copytree(ROOT / "tests/store/format_1", lab.folder / "copy")
    before, results = contents(fixture), simulator.load(fixture)
    table = results.replicates("fit", n=20, k=2)
    assert len(table) == 20
    assert results.summary.query("n == 20 and k == 2 and outcome == 'loglik'").value.item() == pytest.approx(
        table.loglik.mean()
    )
    pd.testing.assert_frame_equal(lab.rebuild("copy").summary, before["the summary"])


def test_results_in_format_2_open_whole(lab):
    fixture = shutil.copytree(ROOT / "tests/store/format_2", lab.folder / "copy")
    before, results = contents(fixture), simulator.load(fixture)
    table = results.replicates("fit", n=5)
    assert list(table) == ["n", "replicate", "estimate.a", "estimate.b", "error.a", "error.b"]
    assert row(results, n=5, element="b", measure="mse").value == pytest.approx((table["error.b"] ** 2).mean())
    assert mcses(row(results, measure="crossing", element="a"), 10) < 4
    stored, rebuilt = before["the summary"], lab.rebuild("copy").summary
    is_crossing = stored.measure == "crossing"  # which is read from the stored levels by today's fit
    pd.testing.assert_frame_equal(rebuilt[~is_crossing], stored[~is_crossing])
    assert (abs(rebuilt.value - stored.value) < stored.mcse)[is_crossing].all()


def test_a_newer_format_is_refused(lab):
    lab.run()
    record = json.loads((lab.out / "run.json").read_text())
    (lab.out / "run.json").write_text(json.dumps(record | {"format": 99}))
    assert "Upgrade simulator" in lab.refusal()
    with pytest.raises(simulator.InputError, match="format 99"):
        simulator.load(lab.out)


def test_methods_do_not_collide_where_case_is_ignored_or_names_are_reserved(lab):
    names = ["aic", "AIC", "con"]
    lab.study(VECTORISED, *(f"def {name}(data): return {{'x': 0 * data[:, 0] + {i}}}" for i, name in enumerate(names)))
    results = lab.run(methods=names)
    assert [results.replicates(name).x[0] for name in names] == [0, 1, 2]
    assert {path.name for path in (lab.out / "replicates").iterdir()} == {"aic", "AIC~2", "con~2"}
    paths = [str(path).lower() for path in lab.out.rglob("*")]
    assert len(paths) == len(set(paths))
