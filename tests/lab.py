"""A user's folder, with a study and a config in it."""

import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from textwrap import dedent

import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

import simulator
from simulator.outputs.clean import clean
from simulator.outputs.stored import rebuild
from simulator.store.folder import Folder

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "simulator"]
WAIT = 120  # seconds, for anything that a test waits for
CHECKS = 36  # the most calls of a method that its trial and the checks of a small run make

VECTORISED = """
    import numpy as np

    def generate(rng, batch, n, shift=0):
        return rng.normal(shift, 1, (batch, n))

    def mean(data):
        return {"estimate": data.mean(-1), "se": data.std(-1, ddof=1) / np.sqrt(data.shape[-1])}

    def median(data):
        return {"estimate": np.median(data, -1)}

    def noisy(data, rng, scale=1):
        return {"estimate": data.mean(-1) + scale * rng.normal(size=len(data))}
"""
ONE_BY_ONE = VECTORISED.replace("batch, n, ", "n, ").replace("(batch, n)", "n").replace("size=len(data)", "")
BOTH_FORMS = pytest.mark.parametrize("study", [VECTORISED, ONE_BY_ONE], ids=["vectorised", "one_by_one"])


class Lab:
    def __init__(self, folder):
        self.folder, self.out, self.path = folder, folder / "out", folder / "config.yaml"
        self.config = {"study": "study.py", "seed": 1, "replicates": 200, "design": {"n": 5}, "methods": ["mean"]}
        self.processes = []
        self.study(VECTORISED)

    def study(self, *parts, name="study.py"):
        """Write a file of the study. Its functions can call `log(name)` to have their calls counted."""
        source = "\n".join(map(dedent, parts))
        if "log(" in source.replace(".log(", "") and name == "study.py":
            source += f"\ndef log(name):\n    with open({str(self.folder / 'calls')!r}, 'a') as file:\n"
            source += "        file.write(name + '\\n')\n"
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(source, "utf-8")

    def edit(self, old, new, name="study.py"):
        source = (self.folder / name).read_text("utf-8")
        assert old in source
        (self.folder / name).write_text(source.replace(old, new), "utf-8")

    def calls(self):
        """The calls since this was last asked."""
        log = self.folder / "calls"
        names = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return Counter(names)

    def save(self, **changes):
        self.config |= changes
        self.path.write_text(json.dumps(self.config, ensure_ascii=False, indent=1), "utf-8")
        return self.path

    def run(self, out="out", jobs=2, report=False, how=(), **changes):
        return simulator.run(self.save(**changes), self.folder / out, jobs, report=report, **dict(how))

    def refusal(self, **changes):
        with pytest.raises(simulator.InputError) as error:
            self.run(**changes)
        return str(error.value)

    def command(self, *words, **options):
        command = [*COMMAND, *map(str, words)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=WAIT, **options)

    def start(self, *words, **options):
        command = [*COMMAND, "run", str(self.save()), "--out", str(self.out), "--no-report", "--jobs", "2", *words]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate(timeout=WAIT)

    def stored(self):
        """How many rows each method has in the store, superseded ones too."""
        counts = Counter()
        for path in self.parts():
            counts[path.parent.name.partition("-")[0]] += pq.read_metadata(path).num_rows
        return counts

    def rebuild(self, out="out"):
        return simulator.Results(rebuild(Folder(self.folder / out)).path)

    def clean(self):
        return clean(Folder(self.out))

    def parts(self):
        return sorted(self.out.glob("_simulator/parts/*/*.parquet"))

    def assert_clean(self, out="out"):
        """The folder holds what a run from nothing would."""
        clean = f"clean-{time.monotonic_ns()}"
        self.run(clean)
        self.calls()
        assert_same(self.folder / out, self.folder / clean)


def contents(out):
    tables = {path.name: pd.read_parquet(path) for path in (out / "replicates").iterdir()}
    return tables | {"the summary": pd.read_parquet(out / "summary.parquet")}


def assert_same(first, second):
    first, second = contents(first), contents(second)
    assert first.keys() == second.keys()
    for name, table in first.items():
        pd.testing.assert_frame_equal(table, second[name], check_exact=True)


def row(results, **keys):
    found = results.summary
    for name, wanted in keys.items():
        found = found[found[name] == wanted]
    assert len(found) == 1, found
    return found.iloc[0]


def mcses(found, target):
    return abs(found.value - target) / found.mcse


def wait_until(condition, seconds=WAIT):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
