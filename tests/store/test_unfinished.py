"""A run can be read while it goes, and nothing finished is lost to a slip."""

import errno
import json
import shutil
import sys

import pandas as pd
import pytest

import simulator
from lab import ONE_BY_ONE, VECTORISED, WAIT, assert_same, wait_until
from simulator.store import locks
from simulator.store.folder import Folder


def files(folder):
    kept = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "locks")
    return {path: path.read_bytes() for path in kept if "parts" not in path.parts}


@pytest.mark.long
def test_a_partial_report_shows_every_condition_and_leaves_the_run_alone(lab):
    slow = "def slow(data):\n    if not os.lstat(f'{__file__}{7}').st_size: time.sleep(0.01)\n    return mean(data)"
    lab.study(ONE_BY_ONE, "import os, time", slow)
    lab.study("", name="study.py7")
    lab.save(replicates=3000, design={"n": [5, 6, 7, 8, 9]}, methods=["slow"], figures=[])
    process = lab.start()
    wait_until(lambda: lab.parts() and simulator.load(lab.out, partial=True).summary.used.min() > 0)
    partial = simulator.load(lab.out, partial=True)
    assert partial.summary.used.max() < 1500
    assert "Partial report" in lab.command("report", lab.out).stdout
    assert "This report is partial" in (lab.out / "partial" / "report.html").read_text("utf-8")
    assert not (lab.out / "summary.parquet").exists()
    lab.study("1", name="study.py7")
    assert process.wait(WAIT) == 0
    assert not (lab.out / "partial").exists()
    early, whole = partial.replicates("slow", n=7), simulator.load(lab.out).replicates("slow", n=7)
    pd.testing.assert_frame_equal(early, whole[: partial.record["progress"][2]["stored"]])
    lab.assert_clean()


def test_a_partial_summary_uses_only_unbroken_first_replicates_and_pairs_them(lab):
    lab.study(ONE_BY_ONE)
    lab.run(replicates=100, methods=["median"])
    measures = [{"mean": {"of": "estimate"}}, {"difference": {"versus": "mean"}}]
    for shard in ("1/4", "3/4"):
        lab.run(replicates=200, methods=["mean", "median"], measures=measures, how={"shard": shard})
    summary = simulator.load(lab.out, partial=True).summary
    assert summary[["used", "failed"]].to_numpy().tolist() == [[50, 0], [150, 0], [50, 0]]


def test_a_partial_report_of_nothing_says_so(lab):
    lab.run(how={"shard": "2/2"}, replicates=1000, claims=[{"of": "estimate", "above": 0}])
    assert lab.rebuild().record["progress"] == [{"condition": "n = 5", "stored": 0, "wanted": 1000}]


@pytest.mark.parametrize("slip", ["parts", "measure"])
def test_a_report_that_fails_leaves_the_folder_as_it_was(lab, slip):
    lab.study(VECTORISED, "def scaled(se): return 2 * se")
    lab.run(measures=["scaled"], figures=[])
    before = files(lab.out)
    if slip == "parts":
        shutil.rmtree(lab.out / "_simulator" / "parts")
    else:
        lab.edit("2 * se", "two * se")
    with pytest.raises((simulator.RunError, simulator.InputError)):
        lab.rebuild()
    assert files(lab.out) == before


@pytest.mark.parametrize("changes", [{"methods": ["mean", "typo"]}, {"replicates": 300, "measures": ["broken"]}])
def test_a_run_that_fails_leaves_the_finished_outputs(lab, changes):
    lab.study(VECTORISED, "def typo(data): return dta\ndef broken(se): return es")
    lab.run()
    before = files(lab.out)
    with pytest.raises((simulator.RunError, simulator.InputError), match="NameError"):
        lab.run(**changes)
    assert files(lab.out) == before


def test_clean_keeps_what_the_config_file_wants_and_works_on_an_unfinished_folder(lab):
    lab.run(seed=2)
    lab.run(seed=1, design={"n": [5, 6]})
    lab.run(how={"replicates": 10, "set": ["n=7"], "shard": "1/1"})
    lab.clean()
    assert lab.stored() == {"mean": 410}
    lab.run()
    assert lab.stored() == {"mean": 410}
    lab.assert_clean()


def test_taking_over_the_folder_of_another_config_is_said(lab, capsys):
    lab.run()
    lab.study(json.dumps(lab.config | {"study": "../study.py", "seed": 2}), name="other/config.yaml")
    simulator.run(lab.folder / "other" / "config.yaml", lab.out, report=False)
    assert f"another config, {lab.path}" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="about flock")
@pytest.mark.parametrize("name", ["shard-1-of-2", "gate"])
def test_without_flock_a_dead_runs_lock_is_named_and_not_waited_on(lab, monkeypatch, name):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "no flock")

    lab.run("first")
    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr(locks, "WAIT_SECONDS", 0.1)
    (lock := lab.out / "_simulator" / "locks" / name).parent.mkdir(parents=True)
    lock.write_text("1\nanother-host\n")
    with pytest.raises(simulator.RunError, match=f"delete {lock}"):
        lab.run()
    lock.unlink()
    lab.run()
    assert_same(lab.out, lab.folder / "first")


def test_a_moved_or_copied_project_is_not_taken_for_another_config(lab, capsys, tmp_path_factory):
    lab.run()
    copy = shutil.copytree(lab.folder, tmp_path_factory.mktemp("elsewhere") / "project")
    simulator.run(copy / "config.yaml", copy / "out", report=False)
    assert "another config" not in capsys.readouterr().out


def test_a_run_deletes_only_the_scratch_files_that_were_left_on_this_machine(lab, monkeypatch):
    """Where locks are local to a node, they say nothing of a shard on another."""
    lab.run()
    (left := Folder(lab.out).scratch).mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("platform.node", lambda: "another-node")
        (live := Folder(lab.out).scratch).mkdir()
    lab.run()
    assert (left.exists(), live.exists()) == (False, True)
