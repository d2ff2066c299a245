"""Tests of equal means in two normal groups. A model for a vectorised study."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Lt
from scipy import stats

Groups = tuple[np.ndarray, np.ndarray]


def generate(
    rng: np.random.Generator,
    batch: int,
    n: Annotated[int, Ge(2)],
    sds: tuple[float, float] = (1, 1),
    ratio: Annotated[int, Ge(1)] = 1,
    shift: float = 0,
) -> Groups:
    """Groups of n and ratio × n normal values, with these standard deviations and means that differ by `shift`."""
    return rng.normal(shift, sds[0], (batch, n)), rng.normal(0, sds[1], (batch, ratio * n))


def validate(sds: tuple[float, float]) -> None:
    if min(sds) <= 0:
        raise ValueError("sds must both be positive.")


def student(data: Groups) -> dict[str, np.ndarray]:
    """The t test with a pooled variance. Returns p_value."""
    return {"p_value": stats.ttest_ind(*data, axis=-1).pvalue}


def welch(data: Groups) -> dict[str, np.ndarray]:
    """The t test with separate variances. Returns p_value."""
    return {"p_value": stats.ttest_ind(*data, axis=-1, equal_var=False).pvalue}


def yuen(data: Groups, trim: Annotated[float, Ge(0), Lt(0.5)]) -> dict[str, np.ndarray]:
    """Welch's test on means trimmed by this share at each end. Returns p_value."""
    return {"p_value": stats.ttest_ind(*data, axis=-1, equal_var=False, trim=trim).pvalue}
