"""The error of every measure that is a function of means: the delta method."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simulator.measure.estimate import CANCELLED, Contradiction, Estimate, Influence, unseen_share
from simulator.measure.sample import Inputs, Moments, Sample, Terms

HEAVY_TAIL = "a few replicates dominate, so the MCSE cannot be trusted"
ROUNDING = 32 * np.finfo(float).eps  # the relative error that an outcome may carry


class Formula(NamedTuple):
    """A measure as a function of the means of some terms."""

    terms: Terms
    function: Callable[..., Any] = float
    is_share: bool = False  # its terms are true or false, whatever the outcomes are
    squares: tuple[bool, ...] = ()  # which terms are squares, and so have a long tail even for normal outcomes


def estimate(sample: Sample, formula: Formula, known_means: Sequence[float] = ()) -> Estimate:
    """Estimate a formula. The errors of the sample's controls, which have the known means, are regressed out.

    A known mean holds only over all replicates, so controls are dropped if any is missing.
    """

    def terms(inputs: Inputs) -> list[Any]:
        return [*formula.terms(inputs), *inputs.controls]

    moments = sample.moments(terms)
    n, term_count = moments.n, len(moments.mean) - len(known_means)
    if known_means and (n < sample.size or n < 10 * len(known_means) or not np.isfinite(moments.products).all()):
        return estimate(sample._replace(inputs=replace(sample.inputs, controls=[])), formula)
    if n == 0:
        return Estimate(failed=moments.failed)
    if not formula.is_share:
        moments = _without_rounding(moments, terms)
    is_share = formula.function is float and (formula.is_share or _is_mean_of_zeros_and_ones(moments, formula))
    found = Estimate(value=float(formula.function(*moments.mean[:term_count])), used=n, failed=moments.failed)
    if n < 2 or not math.isfinite(found.value):
        return replace(found, is_share=is_share)
    covariance, weights = moments.products / (n - 1), np.zeros(len(moments.mean))
    weights[:term_count] = _gradient(formula, moments.mean[:term_count], covariance.diagonal() / n)
    variance = weights @ covariance @ weights
    if variance <= (CANCELLED * (weights**2 @ covariance.diagonal()) if term_count > 1 else 0):
        mcse = _unseen_error(formula, moments, term_count)
        return replace(found, mcse=mcse, is_share=is_share, has_spread=formula.is_share and is_share)
    if known_means:
        errors = moments.mean[term_count:] - known_means
        _check_controls(moments, term_count, errors, known_means)
        weights[term_count:] = -np.linalg.lstsq(
            covariance[term_count:, term_count:], covariance[term_count:] @ weights, rcond=None
        )[0]
        adjusted = weights @ covariance @ weights * (n - 1) / (n - 1 - len(known_means))
        if adjusted <= CANCELLED * variance:  # the control is the outcome itself
            adjusted = 0.0
        found.value += float(weights[term_count:] @ errors)
        variance, found.gain, is_share = adjusted, float(np.divide(variance, adjusted)), False

    means = moments.mean

    def influence(inputs: Inputs) -> Any:
        return sum(w * (term - mean) for w, term, mean in zip(weights, terms(inputs), means, strict=True)) / n

    found.mcse, found.is_share, found.influences = math.sqrt(variance / n), is_share, (Influence(sample, influence),)
    found.caution = HEAVY_TAIL if _is_dominated(moments, formula) else None
    return found


def _gradient(formula: Formula, means: np.ndarray, variances: np.ndarray) -> list[float]:
    """The formula's slope in each mean, by central differences, so that a user's function needs no derivative."""
    if formula.function is float:
        return [1.0]
    slopes = []
    for i, mean in enumerate(means):
        step = 1e-4 * math.sqrt(variances[i]) + 1e-12 * abs(mean)  # small beside the mean's own error
        up, down = means.copy(), means.copy()
        up[i], down[i] = mean + step, mean - step
        slopes.append((formula.function(*up) - formula.function(*down)) / (up[i] - down[i]) if variances[i] else 0.0)
    return slopes


def _at_head(terms: Terms, head: Inputs) -> np.ndarray:
    """Some terms of the first replicates, with a row for each term."""
    return np.array(np.broadcast_arrays(*terms(head), head.varying()[0])[:-1], float)


def _without_rounding(moments: Moments, terms: Terms) -> Moments:
    """The moments with each term made constant that varies no more than the rounding of its inputs can explain."""
    ranges = moments.high - moments.low
    if not any(0 < span < 1e-3 * (1 + abs(mean)) for span, mean in zip(ranges.tolist(), moments.mean, strict=True)):
        return moments
    values = _at_head(terms, moments.head)
    noise = ROUNDING * abs(values)
    for target in moments.head.varying():
        nudged = moments.head.map(lambda column: column * (1 + ROUNDING) if column is target else column)  # noqa: B023
        noise += abs(_at_head(terms, nudged) - values)
    is_constant = (ranges > 0) & (ranges <= noise.max(axis=1))
    mean = np.where(is_constant & (abs(moments.mean) <= noise.max(axis=1)), 0, moments.mean)
    return moments._replace(
        mean=mean,
        products=np.where(is_constant | is_constant[:, None], 0, moments.products),
        low=np.where(is_constant, mean, moments.low),
        high=np.where(is_constant, mean, moments.high),
    )


def _is_zeros_and_ones(moments: Moments, i: int) -> bool:
    """Whether a term is only ever 0 or 1. No other term between the two has as much variance."""
    p = moments.mean[i]
    is_within = moments.low[i] >= 0 and moments.high[i] <= 1
    return bool(is_within and moments.products[i, i] >= (1 - 1e-9) * moments.n * p * (1 - p))


def _is_mean_of_zeros_and_ones(moments: Moments, formula: Formula) -> bool:
    head = moments.head
    return _is_zeros_and_ones(moments, 0) and "of" in head and formula.terms(head)[0] is head["of"]


def _unseen_error(formula: Formula, moments: Moments, term_count: int) -> float:
    """The error where the replicates showed no spread: the effect of as many different ones as may have been missed.

    An outcome that was always 0 or 1 may be the other, and two methods that always agreed may differ. Any other
    constant has no error.
    """
    means, head = moments.mean[:term_count], moments.head
    changes = []
    if head.rival and np.array_equal(means[: term_count // 2], means[term_count // 2 :]):
        spreads = np.sqrt(moments.products.diagonal()[:term_count] / moments.n)
        is_binary = [formula.is_share or (spreads[i] > 0 and _is_zeros_and_ones(moments, i)) for i in range(term_count)]
        changes += list(np.diag(np.where(is_binary, 1, spreads)))
    for name, values in head.own.items():
        may_flip = not formula.is_share and name not in ("truth", "se", "df", "lower", "upper")
        if may_flip and np.isin(values, (0, 1)).all() and np.ndim(values):
            flipped = replace(head, own=head.own | {name: 1 - values})
            changes.append((_at_head(formula.terms, flipped) - _at_head(formula.terms, head))[:, 0])
    value, share = formula.function(*means), unseen_share(moments.n)
    errors = [abs(formula.function(*(means + share * change)) - value) for change in changes]
    return float(max(filter(math.isfinite, errors), default=0))


def _check_controls(moments: Moments, term_count: int, errors: np.ndarray, known_means: Sequence[float]) -> None:
    """Refuse a known mean that is over six standard errors off, with room for a skewed control (Bernstein)."""
    n, ranges = moments.n, (moments.high - moments.low)[term_count:]
    se = np.sqrt(moments.products.diagonal()[term_count:] / (n * (n - 1)))
    if (is_off := (abs(errors) > 6 * se + 18 * ranges / n) & (ranges > 0)).any():
        i = int(is_off.argmax())
        raise Contradiction(
            f"control {i + 1} is said to have the mean {known_means[i]:g}, but its mean is "
            f"{moments.mean[term_count + i]:.4g} (MCSE {se[i]:.2g}). Correct its `mean`, or remove the control."
        )


def _is_dominated(moments: Moments, formula: Formula) -> bool:
    """Whether one replicate, over six standard deviations out, carries a fifth of a term's variance.

    A square is judged by its root, and by whether it lies twenty standard deviations out.
    """
    n, part = moments.n, max(0.2, 36 / moments.n)
    terms = zip(moments.low.tolist(), moments.mean.tolist(), moments.high.tolist(), strict=True)
    for i, (low, mean, high) in enumerate(terms):
        farthest, total = max(high - mean, mean - low), moments.products[i, i]
        if i < len(formula.squares) and formula.squares[i]:
            is_far_out = high > part * n * mean or farthest * farthest > max(0.2, 400 / (n + 400)) * total
        else:
            is_far_out = farthest * farthest > part * total
        if is_far_out and total > 0 and not _is_zeros_and_ones(moments, i):
            return True
    return False
