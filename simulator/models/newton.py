"""Newton's method for a batch of concave log-likelihoods. Each replicate takes its own steps and stops on its own."""

from collections.abc import Callable

import numpy as np

from simulator.models.algebra import Array, diagonal, invert, times

ITERATIONS = 60
GAIN = 1e-11  # twice what another step would add to the log-likelihood
MOVEMENT = 1e-4  # the squared length of that step in the linear predictor. Under separation it stays near 1
INFLATION = 1e12  # a variance that is this many times that of least squares is no variance

Derivatives = Callable[..., tuple[Array, Array]]  # the score and the information, from the parameters and the data


def maximise(derivatives: Derivatives, start: Array, gram: Array, *data: Array) -> tuple[Array, Array]:
    """The estimates and their covariances, which are NaN where there is no maximum. `gram` is X'X."""
    batch = max(map(len, (start, *data)))
    point, gram, *arrays = (np.broadcast_to(own, (batch, *own.shape[1:])) for own in (start, gram, *data))
    estimate, covariance = np.full(point.shape, np.nan), np.full(gram.shape, np.nan)
    active, step, gain = np.arange(batch), np.zeros(point.shape), np.zeros(batch)
    for _ in range(ITERATIONS):
        score, information = derivatives(point, *arrays)
        inverse, _ = invert(information)
        proposal = times(inverse, score)
        expected = np.vecdot(score, proposal)
        is_too_far = ~((np.vecdot(score, step) >= -gain / 2 - GAIN) & (expected > -GAIN) & (expected < np.inf))
        has_ended = is_too_far & ~(gain > 0)
        if (is_flat := ~is_too_far & (expected < GAIN)).any():
            inflation = diagonal(inverse) * diagonal(gram)
            is_regular = ((inflation > 0) & (inflation < INFLATION)).all(axis=1)
            is_done = is_flat & is_regular & (np.vecdot(proposal, times(gram, proposal)) < MOVEMENT)
            estimate[active[is_done]], covariance[active[is_done]] = (point + proposal)[is_done], inverse[is_done]
            has_ended |= is_done | (is_flat & ~is_regular)
        point = point + np.where(is_too_far[:, None], -step / 2, proposal)
        step, gain = np.where(is_too_far[:, None], step / 2, proposal), np.where(is_too_far, gain / 2, expected)
        if has_ended.all():
            break
        if has_ended.any():
            active, point, step, gain, gram, *arrays = (
                a[~has_ended] for a in (active, point, step, gain, gram, *arrays)
            )
    return estimate, covariance
