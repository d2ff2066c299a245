"""Run a model's kernel over a batch."""

from functools import cache
from typing import Any

from numba import types

from simulator.models.compiling import compiled, compiling
from simulator.models.kernels import cox, generalised, linear, multilevel, penalised, weibull
from simulator.models.kernels.design import complete_rows, conditioned
from simulator.models.kernels.result import Result, blank_failures, fail

MODELS = ("ols", "glm", "firth", "mixed", "cox", "weibull", "penalised")
OLS, GLM, FIRTH, MIXED, COX, WEIBULL, PENALISED = range(len(MODELS))


def _given(dimensions: int, kind: Any = types.float64) -> Any:
    """The type of an array that may be read-only, so that one compilation serves all callers."""
    return types.Array(kind, dimensions, "C", readonly=True)


_SIGNATURE = (
    *(_given(3), *[_given(2)] * 5, _given(2, types.intp), types.float64[:, ::1]),
    *(types.float64[:, :, ::1], types.float64[:, :, :, ::1], types.float64[:, ::1], types.int8[:, ::1]),
)


@cache
def driver(name: str) -> Any:
    """The compiled loop of one model. numba leaves out the branches of the others."""
    model = MODELS.index(name)

    @compiled
    def fit_each(x, y, weights, offset, trials, key, order, settings, by_column, matrices, scalars, failures):  # type: ignore[no-untyped-def]
        for b in range(len(failures)):
            estimate, se, df = by_column[0, b], by_column[1, b], by_column[2, b]
            result = Result(estimate, se, df, matrices[0, b], matrices[-1, b], scalars[:, b], failures[b])
            rows, failure = complete_rows(x, y, weights, offset, trials, key, order, b)
            options = settings[b % len(settings)]
            if failure:
                fail(result, failure)
            elif model == OLS:
                linear.fit(conditioned(rows), options, result)
            elif model == GLM:
                generalised.fit(conditioned(rows), options, result)
            elif model == FIRTH:
                generalised.fit_firth(conditioned(rows), options, result)
            elif model == MIXED:
                multilevel.fit(conditioned(rows), options, result)
            elif model == COX:
                cox.fit(rows, result)
            elif model == WEIBULL:
                weibull.fit(conditioned(rows), options, result)
            elif model == PENALISED:
                penalised.fit(rows, options, result)
            blank_failures(result)

    with compiling(f"the {name} fit"):
        fit_each.compile(_SIGNATURE)
    fit_each.disable_compile()
    return fit_each
