"""The benchmarks of simulator.models, which bench.py runs."""

import importlib.util
import statistics
import time
import warnings

import numpy as np

from timing import has_r_package, run, script, side_by_side, timed

TRIAL = {"effect": 0.3, "covariates": 3, "covariate_effect": 0.1, "allocation": "random"}
AGAINST_MCPOWER = {
    "linear": {"n": 200},
    "logistic": {"n": 200, "response": "binary", "baseline": -0.85},
    "poisson": {"n": 200, "response": "count", "baseline": 0.69},
    "mixed": {"clusters": 30, "icc": 0.15},
}


def _trial(method, replicates, design):
    return run("trial", replicates, TRIAL | design, [{method: {"adjust": True}}], measures=["rejection"])


def mcpower():
    """Each has as many replicates as take MCPower about 15 s. A first run of ours fills the cache of kernels."""
    ratios = []
    for method, design in AGAINST_MCPOWER.items() if importlib.util.find_spec("mcpower") else ():
        timed(_trial(method, 100_000, design))
        empty, some = (timed(script("mcpower_script.py", method, count)).seconds for count in (100, 100_000))
        count = int(round(15 * 100_000 / (some - empty), -4))
        theirs, ours = side_by_side(script("mcpower_script.py", method, count), _trial(method, count, design))
        ratios.append(theirs.seconds / ours.seconds)
        yield f"{method}, {count:,}: {ours} against {theirs}: {ratios[-1]:.2f}x"
    if ratios:
        yield f"geometric mean: {statistics.geometric_mean(ratios):.2f}x"


def cox():
    design = {"n": 300, "response": "survival", "covariates": 2, "covariate_effect": 0.2, "baseline": -1.61}
    for name, count in {"coxph": 8000, "coxph.fit": 80_000}.items() if has_r_package("survival") else ():
        timed(_trial("cox", 100, design))
        theirs, ours = side_by_side(
            script("cox.R", name, count), _trial("cox", count, design | {"follow_up": 5}), rounds=1
        )
        yield f"{name}: {ours} against {theirs}: {theirs.seconds / ours.seconds:.1f}x"


def sizes():
    """Each fit alone, in one process: statsmodels' time for a replicate over ours."""
    import statsmodels.api as sm
    from scipy import special  # noqa: F401 (so that its import is not timed)

    from simulator import models

    rng = np.random.default_rng(1)
    for n, columns, most in ((200, 5, 1), (20, 2, 128), (200, 2, 128), (200, 30, 128), (20_000, 2, 1), (20_000, 30, 1)):
        batch, groups = min(most, 2**17 // (n * columns) + 1), np.arange(n) * min(n // 4, 50) // n
        x = rng.normal(size=(batch, n, columns))
        x[..., 0] = 1
        y, times = (
            rng.normal(size=(batch, n)) + rng.normal(size=(batch, n))[:, groups],
            rng.exponential(size=(batch, n)),
        )
        ones, yes, counts = np.ones(n), rng.integers(2, size=(batch, n)), rng.poisson(2, (batch, n))
        pairs = {
            "ols": ((models.ols, x, y), (sm.OLS, y[0], x[0])),
            "logistic": ((models.glm, x, yes), (sm.Logit, yes[0], x[0])),
            "poisson": ((models.glm, x, counts, "poisson"), (sm.Poisson, counts[0], x[0])),
            "mixed": ((models.mixed, x, y, groups), (sm.MixedLM, y[0], x[0], groups)),
            "cox": ((models.cox, x[..., 1:], times, ones), (sm.PHReg, times[0], x[0, :, 1:])),
        }
        ratios = []
        for name, ((fit, *data), theirs) in pairs.items():
            data = [values[0] if batch == 1 and np.ndim(values) > 1 else values for values in data]
            ours = _seconds(fit, *data) / batch
            ratios.append(f"{name} {_seconds(_other, *theirs) / ours:.1f}x ({1e6 * ours:.0f} µs)")
        yield f"n = {n}, {columns} columns, {batch} at once: {', '.join(ratios)}"


def _other(model, *data):
    with warnings.catch_warnings(action="ignore"):
        return model(*data).fit(**{"disp": False} if model.__name__ in ("Logit", "Poisson") else {}).bse


def _seconds(function, *arguments):
    function(*arguments)  # the first call loads or compiles
    taken = []
    while len(taken) < 2 or (len(taken) < 50 and sum(taken) < 0.5):
        began = time.perf_counter()
        function(*arguments)
        taken.append(time.perf_counter() - began)
    return min(taken)
