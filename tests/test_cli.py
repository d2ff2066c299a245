import os
import subprocess
import sys

import pytest

from lab import WAIT
from simulator.cli import execute
from simulator.runner import log


@pytest.mark.long
def test_a_new_study_checks_and_runs_as_it_is_in_a_folder_with_spaces_and_japanese(tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "私の 研究").mkdir()
    monkeypatch.chdir(folder)
    assert [execute(words) for words in (["new", "試し"], ["check", "試し"], ["list", "試し"])] == [0, 0, 0]
    assert not (folder / "results").exists()
    monkeypatch.setattr(log, "LINE_SECONDS", 0)
    assert execute(["run", "試し", "--replicates", "1e4", "--strict"]) == 0
    output = capsys.readouterr()
    for expected in ("factor df: heavy, light", "on disk", "The mean against the median", "confirmed", "report.html"):
        assert expected in output.out
    assert "a second" in output.err
    assert [execute(["new", name]) for name in ("試し", "../x")] == [2, 2]


@pytest.mark.parametrize("words", [["--help"], ["list"], ["run", "coin_bias", "--set", "p=2"]])
@pytest.mark.long_after_first
def test_quick_commands_import_neither_pandas_nor_matplotlib(tmp_path, words):
    code = f"import sys\nfrom simulator.cli import execute\ntry: execute({words})\n"
    code += "finally: print({'pandas', 'matplotlib'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, timeout=WAIT).stdout.split()[-1]
        == b"set()"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "coin_bais"], "Did you mean 'coin_bias'?"),
        (["run", "coin_bias", "--shard", "0/3"], "I from 1 to N"),
        (["run", "coin_bias", "--set", "coin=2"], "--set coin=2: design.coin: nothing in coin.py"),
        (["report", "nowhere"], "holds no results"),
        (["clean", "."], "holds no results"),
    ],
)
def test_bad_arguments_exit_2(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    assert execute(words) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_terminal_without_unicode_still_shows_minus_signs(lab):
    lab.save(design={"n": 5, "shift": -3})
    done = lab.command("run", lab.path, "--no-report", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "shift = -3" in done.stdout
    assert "?" not in done.stdout
