"""Time whole processes, and describe the runs that the benchmarks need."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
SCRATCH = tempfile.TemporaryDirectory(prefix="simulator-bench-")
OUT = Path(SCRATCH.name, "out")
RSCRIPT = shutil.which("Rscript")


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident memory of the largest process
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def timed(command, keep=False):
    if not keep:
        shutil.rmtree(OUT, ignore_errors=True)
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{output}")
    return Timing(time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output)


def side_by_side(*commands, rounds=3, keep=False):
    """Run the commands in turn, several times over, and return each one's median run."""
    runs = [[timed(command, keep) for command in commands] for _ in range(rounds)]
    return [statistics.median_low(own) for own in zip(*runs, strict=True)]


def simulator(*words):
    return [sys.executable, "-m", "simulator", *words]


def run(study, replicates, design, methods, *words, **more):
    """The command that runs this config on two cores, with no report."""
    study = str(HERE / study) if study.endswith(".py") else study
    config = {"study": study, "seed": 1, "replicates": int(replicates), "design": design, "methods": methods} | more
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=SCRATCH.name, delete=False) as file:
        json.dump(config, file)
    return simulator("run", file.name, "--out", OUT, "--jobs", 2, "--no-report", *words)


def script(name, *arguments):
    return [RSCRIPT if name.endswith(".R") else sys.executable, HERE / "baselines" / name, *arguments]


def last_number(timing):
    return float(timing.output.split()[-1])


def has_r_package(name):
    return bool(RSCRIPT) and not subprocess.run([RSCRIPT, "-e", f"library({name})"], capture_output=True).returncode
