"""A function of the study as a measure: a function of means, or a statistic of whole columns."""

import ast
import inspect
import textwrap
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from simulator.measure.rows import Mistake
from simulator.measure.sample import Inputs, Sample
from simulator.study.function import Function

TRIED = 4096  # replicates, to see what a function does with columns
ELEMENTS_CURE = (
    "A measure gets the replicates of one element at a time, so it needs no `axis`. To combine the elements, derive "
    "an outcome, as in `derived: {familywise: any(p_value <= 0.05)}`, and take its mean."
)
_REDUCERS = {"max", "min", "amax", "amin", "sum", "prod", "mean", "median", "average", "norm", "std", "var", "ptp"}


def call(function: Function, levels: dict[str, Any], inputs: Inputs) -> Any:
    """Call a study's measure with some levels and inputs."""
    return function.call(**levels | inputs.own)


def is_statistic(function: Function, samples: list[tuple[dict[str, Any], Sample]]) -> bool:
    """Whether a function reduces whole columns to one number, tried on some samples with their levels.

    Otherwise it is a function of the columns' means.
    """
    chunks = ((levels, sample.chunk(0, min(sample.size, TRIED))) for levels, sample in samples)
    tried = next((attempt for attempt in chunks if attempt[1].used > 2), None)
    whole = ((levels, sample.chunk(0, sample.size)) for levels, sample in samples)
    levels, chunk = tried or max(whole, key=lambda attempt: attempt[1].used)
    if not chunk.used or _reduces_a_list(function):
        return False
    columns = chunk.inputs.map(lambda values: np.resize(values, max(3, len(values))))
    try:
        with warnings.catch_warnings(action="ignore"):
            shape = np.shape(call(function, levels, columns))
    except (TypeError, ValueError) as error:
        if any(word in str(error) for word in ("scalar", "truth value", "__round__", "__trunc__")):
            return False  # it needs single numbers, as math.log and `if` do
        raise
    if shape not in ((), np.shape(columns.varying()[0])):
        raise Mistake(f"{function.name} must return one number, but its result has the shape {shape}.")
    return shape == ()


def spans_elements(function: Function, levels: dict[str, Any], sample: Sample) -> bool:
    """Whether a statistic takes its last axis for the elements: it then changes if the replicates stand in a column."""
    inputs = sample.chunk(0, min(sample.size, TRIED)).inputs
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        flat, upright, backwards = (
            call(function, levels, inputs.map(arrange))
            for arrange in (np.copy, lambda x: x[:, None].copy(), lambda x: x[::-1, None].copy())
        )
        if np.ndim(upright):
            return np.shape(upright) == np.shape(inputs.varying()[0]) and np.size(upright) > 1
        is_order_free = np.isclose(upright, backwards) and np.isclose(
            upright, call(function, levels, inputs.map(lambda x: np.roll(x, len(x) // 3)[:, None]))
        )
        return bool(is_order_free and not np.isclose(flat, upright))
    return False


def _reduces_a_list(function: Function) -> bool:
    """Whether it has a call such as np.max([a, b]), which compares means but would give one number for columns too."""
    with suppress(OSError, TypeError, SyntaxError):
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function.call)))):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _REDUCERS and not node.keywords:
                if len(node.args) == 1 and isinstance(listed := node.args[0], ast.List | ast.Tuple):
                    inside = list(ast.walk(listed))
                    has_calls = any(isinstance(inner, ast.Call) for inner in inside)
                    if not has_calls and any(getattr(inner, "id", "") in function.parameters for inner in inside):
                        return True
    return False
