"""The benchmarks behind docs/performance.md. Usage: python bench.py [CASE ...]"""

import shlex
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from fitting import cox, mcpower, sizes
from timing import (
    HERE,
    OUT,
    SCRATCH,
    has_r_package,
    last_number,
    run,
    script,
    side_by_side,
    simulator,
    timed,
)

FLAGSHIPS = {
    "coin": (20_000_000, {"n": 50, "p": 0.5}, ["mle"]),
    "polynomial": (2_000_000, {"n": 50, "coefficients": [1, 2, -1.5]}, [{"fit": {"k": list(range(1, 11))}}]),
    "stein": (5_000_000, {"amplitude": 1}, ["mle", "james_stein", "maice"]),
}
DRAWS = {
    "coin": lambda rng, size: rng.random(size),
    "polynomial": lambda rng, size: (rng.standard_normal((10, size)), rng.gamma(20, 2, size)),
    "stein": lambda rng, size: rng.standard_normal((21, size)),
}


def _floor(name, replicates):
    """Seconds for the study's random draws and for writing its bytes, shared between two cores."""
    nbytes = sum(path.stat().st_size for path in OUT.glob("replicates/*/*"))
    rng, block, began = (
        np.random.Generator(np.random.SFC64(1)),
        np.random.default_rng(1).bytes(2**20),
        time.perf_counter(),
    )
    for _ in range(replicates // 4096):
        DRAWS[name](rng, 4096)
    with open(OUT / "floor", "wb") as file:
        for _ in range(nbytes // len(block)):
            file.write(block)
    return (time.perf_counter() - began) / 2


def flagships():
    for name, (replicates, design, methods) in FLAGSHIPS.items():
        others = [
            script("numpy_script.py", name, replicates, OUT),
            *[script("simdesign.R", name, 50_000, 2)] * has_r_package("SimDesign"),
        ]
        numpy, *simdesign, ours = side_by_side(*others, run(name, replicates, design, methods), rounds=5)
        floor, start = _floor(name, replicates), timed(run(name, 100, design, methods)).seconds
        yield f"{name}: {ours}; start-up {start:.2f} s, draws and bytes {floor:.2f} s"
        yield f"  NumPy {numpy}: {numpy.seconds / ours.seconds:.1f}x"
        for rate in map(last_number, simdesign):
            yield f"  SimDesign {rate:,.0f} a second: {replicates / ours.seconds / rate:.0f}x"


def edit_loop():
    for name in ("coin_bias", "polynomial_overfit", "stein_vs_maice", "meta_analysis"):
        [first] = side_by_side(command := simulator("run", name, "--out", OUT))
        edit = statistics.median(timed([*command, "--set", f"title=Edit {i}"], keep=True).seconds for i in range(5))
        yield f"{name}: {first.seconds:.2f} s with its report; {edit:.2f} s with a new title"


def compiled():
    _, design, methods = FLAGSHIPS["stein"]
    timed(script("numba_stein.py", 10, OUT))
    theirs, ours = side_by_side(script("numba_stein.py", 30_000_000, OUT), run("stein", 3e7, design, methods))
    yield f"stein: {ours} against numba's {theirs}: {theirs.seconds / ours.seconds:.2f}x"


def expressions():
    cases = {
        "derived": ("error", "raw", {"derived": {"error": "abs(a - b)"}, "measures": [{"mean": {"of": "error"}}]}),
        "where": ("kept", "raw", {"measures": [{"mean": {"of": "a", "where": "c < 1"}}]}),
        "named elements": (["a", "b", "c"], "named", {}),
    }
    for name, (outcomes, method, keys) in cases.items():
        stored = ["raw" if method == "named" else "plain"]
        for count in (3e6, 3e7):
            plain = run("studies/terms.py", count, {}, stored, measures=[{"mean": {"of": outcomes}}])
            theirs, ours = side_by_side(plain, run("studies/terms.py", count, {}, [method], **keys))
            yield f"{name}, {count:.0e}: {ours} against {theirs}: {ours.seconds / theirs.seconds:.2f} times the time"


def loop():
    ours = run("baselines/joblib_loop.py", 300_000, {"n": 50}, ["trimmed"])
    theirs, ours = side_by_side(script("joblib_loop.py", 300_000, OUT), ours)
    yield f"joblib: {ours.seconds:.2f} s against {theirs.seconds:.2f} s: {theirs.seconds / ours.seconds:.1f}x"
    ours = run("baselines/joblib_loop.py", 3_000_000, {"n": 50}, ["trimmed"])
    theirs, ours = side_by_side(script("plain_loop.py", 3_000_000, OUT), ours)
    yield f"plain: {ours.seconds:.2f} s against {theirs.seconds:.2f} s: {theirs.seconds / ours.seconds:.2f}x"


def formula():
    """The loop's lengths are set from its own speed here. The shortest also has at least 0.4 s of work."""
    path = HERE / "baselines" / "formula_loop.py"
    empty, some = side_by_side(script(path.name, 1), script(path.name, 301))
    for seconds in (1.5, 3.5, 15):
        count = 2 * round(max(0.4, seconds - empty.seconds) / (some.seconds - empty.seconds) * 150)
        half = shlex.join(map(str, script(path.name, count // 2)))
        ours = run(str(path), count, {"n": [20, 50]}, ["ols"])
        one, two, ours = side_by_side(script(path.name, count), ["sh", "-c", f"{half} & {half}; wait"], ours, rounds=5)
        yield (
            f"{count} replicates: {ours.seconds:.2f} s against {one.seconds:.2f} s: {one.seconds / ours.seconds:.2f}x, "
            f"and {two.seconds / ours.seconds:.0%} of two loops side by side ({one.seconds / two.seconds:.2f}x)"
        )


def roots():
    design = {"n": [10, 500], "shift": [round(0.3 + 0.05 * i, 2) for i in range(12)]}
    measures = ["rejection", {"crossing": {"of": "rejection", "factor": "n", "value": 0.8}}]
    if has_r_package("SimDesign"):
        ours = run("two_sample", 12_500, design, ["student"], measures=measures)
        theirs, ours = side_by_side(script("simsolve.R"), ours, rounds=1)
        yield f"twelve roots: {ours} against {theirs}: {theirs.seconds / ours.seconds:.1f}x"


def selection():
    glm = {"n": 100, "family": "binomial", "coefficients": [0.5, 1, -1, 0, 0, 0]}
    cases = {
        "glm": ("regression", 200_000, glm),
        "ar": ("autoregression", 500_000, {"n": 100, "coefficients": [0.5, -0.3]}),
    }
    for name, (study, replicates, design) in cases.items():
        ours = run(study, replicates, design, [{"select": {"criterion": "aic"}}])
        theirs, ours = side_by_side(script("statsmodels_loop.py", name, 2000), ours, rounds=1)
        rate, other = replicates / ours.seconds, last_number(theirs)
        yield f"{name}: {rate:,.0f} a second against statsmodels' {other:,.0f}: {rate / other:.0f}x"


def own_study():
    for study, method, n, replicates in (("wide", "moments", 50, 5_000_000), ("arithmetic", "robust", 50, 1_000_000)):
        whole = script("whole_array.py", HERE / f"studies/{study}.py", method, n, replicates, OUT)
        theirs, ours = side_by_side(whole, run(f"studies/{study}.py", replicates, {"n": n}, [method]))
        yield f"{study}: {ours} against {theirs}: {theirs.seconds / ours.seconds:.1f}x"


def balance():
    for levels, replicates in (([10], 6000), ([0.5, 5, 50], 1000), ([50, 5, 0.5], 1000)):
        ours = timed(run("studies/timed.py", replicates, {"ms": levels}, ["busy"]))
        ideal = sum(levels) * replicates / 2000
        yield f"{levels} ms: {ours.seconds:.1f} s, ideal {ideal:.1f} s: {ideal / ours.seconds:.0%}"


def scaling():
    design, methods = {"harmonics": 1}, ["mle", "james_stein"]
    small, large = side_by_side(*(run("stein", count, design, methods) for count in (1e7, 1e8)))
    yield f"1e7: {small}; 1e8: {large}: {large.seconds / small.seconds:.1f} times the time"
    paired = {"of": "loss", "versus": "mle"}
    measures = ["mean", {"quantile": {"of": "loss", "q": [0.05, 0.5]}}, {"difference": paired}, {"ratio": paired}]
    again = timed(run("stein", 1e8, design, methods, measures=measures), keep=True)
    yield f"  quantiles and paired measures of the stored 1e8: {again}"


def conditions():
    for count in (500, 5000):
        command = run("studies/wide.py", 100, {"n": list(range(10, 60)), "copy": list(range(count // 50))}, ["moments"])
        [ours], [again] = side_by_side(command), side_by_side(command, keep=True)
        yield f"{count}: {ours}; rerun {again}: {ours.seconds / again.seconds:.1f}x quicker"
        if has_r_package("SimDesign"):
            theirs = timed(script("simdesign_conditions.R", count))
            yield f"  SimDesign {theirs.seconds:.0f} s: {theirs.seconds / ours.seconds:.0f}x"


def large_replicates():
    ours = timed(run("studies/wide.py", 40, {"n": 10**7}, ["moments"]))
    yield f"40 replicates of 80 MB: {ours.seconds:.1f} s, {ours.megabytes:.0f} MB in the largest process"


def shipped():
    for config in sorted((HERE.parent / "configs").glob("*.yaml")):
        command = simulator("run", config, "--out", OUT)
        first, again = timed(command), timed(command, keep=True)
        yield f"{config.stem}: {first.seconds:.1f} s with its report; rerun {again.seconds:.2f} s"


def commands():
    (broken := Path(SCRATCH.name, "broken.yaml")).write_text("study: coin\nsede: 1\n")
    for words in (["--help"], ["list"], ["run", broken], ["check", "coin_bias"]):
        code = f"import sys; from simulator.cli import execute\ntry: execute({list(map(str, words))})\n"
        code += "finally: print('heavy imports:', [m for m in ('pandas', 'matplotlib') if m in sys.modules])"
        [ours] = side_by_side([sys.executable, "-c", code])
        yield f"{words[0]}: {ours.seconds:.2f} s, {ours.output.splitlines()[-1]}"


def cluster():
    from cluster import measure

    yield from measure()


CASES = (
    flagships,
    edit_loop,
    compiled,
    expressions,
    loop,
    formula,
    mcpower,
    cox,
    roots,
    selection,
    own_study,
    balance,
    scaling,
    conditions,
    large_replicates,
    shipped,
    commands,
    sizes,  # these two come last: they enlarge this process, and a child's peak memory starts at its parent's
    cluster,
)

if __name__ == "__main__":
    for case in CASES:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"{case.__name__}:", flush=True)
            for line in case():
                print(f"  {line}", flush=True)
