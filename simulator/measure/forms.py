"""The measures that are functions of means. Each says only what it is; `estimate.smooth` finds its error.

A form is built from the row's `point` (a confidence level or an alpha) and from `first`, which gives the mean and
count of a term in a pass of its own. Centring on that mean keeps variances exact when the mean dwarfs the spread.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from simulator.measure.estimate import Form
from simulator.measure.sample import Chunk

Term = Callable[[Chunk], Any]
First = Callable[[Term], tuple[float, int]]
Builder = Callable[[Any, First], Form]

RIVAL = "versus "  # prefixes the roles of the method that is compared against


def mean(point: Any, first: First) -> Form:
    return Form(lambda x: [x["of"]])


def variance(point: Any, first: First) -> Form:
    centre, n = first(lambda x: x["of"])
    unbiased = n / (n - 1) if n > 1 else np.nan
    return Form(lambda x: [(x["of"] - centre) ** 2 * unbiased])


def sd(point: Any, first: First) -> Form:
    return Form(variance(point, first).terms, np.sqrt)


def bias(point: Any, first: First) -> Form:
    return Form(lambda x: [x["of"] - x["truth"]])


def relative_bias(point: Any, first: First) -> Form:
    return Form(lambda x: [(x["of"] - x["truth"]) / x["truth"]])


def mse(point: Any, first: First) -> Form:
    return Form(lambda x: [(x["of"] - x["truth"]) ** 2])


def rmse(point: Any, first: First) -> Form:
    return Form(mse(point, first).terms, np.sqrt)


def model_se(point: Any, first: First) -> Form:
    return Form(lambda x: [x["se"] ** 2], np.sqrt)


def model_se_error(point: Any, first: First) -> Form:
    spread = variance(point, first).terms
    return Form(lambda x: [x["se"] ** 2, *spread(x)], lambda model, actual: 100 * (np.sqrt(model / actual) - 1))


def limits(x: Chunk, level: float) -> tuple[Any, Any]:
    """The interval: as given, or from an SE with a normal or t quantile."""
    if "lower" in x:
        return x["lower"], x["upper"]
    if "df" in x:
        from scipy.special import stdtrit

        distinct, inverse = np.unique(x["df"], return_inverse=True)
        half = stdtrit(distinct, (1 + level) / 2)[inverse] * x["se"]
    else:
        half = NormalDist().inv_cdf((1 + level) / 2) * x["se"]
    return x["of"] - half, x["of"] + half


def _holds(x: Chunk, level: float, value: Any) -> Any:
    lower, upper = limits(x, level)
    return (lower <= value) & (value <= upper)


def coverage(level: float, first: First) -> Form:
    return Form(lambda x: [_holds(x, level, x["truth"])], share=True)


def bias_eliminated_coverage(level: float, first: First) -> Form:
    """Under skew, coverage moves with the estimated centre. That slope enters the error if it is clearly not 0."""
    centre, n = first(lambda x: x["of"])
    step = np.sqrt(first(lambda x: (x["of"] - centre) ** 2)[0]) / 4

    def change(x: Chunk) -> Any:
        return 1.0 * _holds(x, level, centre + step) - _holds(x, level, centre - step)

    net, either = first(change)[0], first(lambda x: abs(change(x)))[0]
    if not n * net**2 > 16 * either:  # four standard errors
        return Form(lambda x: [_holds(x, level, centre)], share=True)
    return Form(lambda x: [_holds(x, level, centre) + net / (2 * step) * (x["of"] - centre)])


def width(level: float, first: First) -> Form:
    return Form(lambda x: [-np.subtract(*limits(x, level))])


def rejection(alpha: float, first: First) -> Form:
    def rejected(x: Chunk) -> Any:
        return ~_holds(x, 1 - alpha, 0) if "se" in x or "lower" in x else x["of"] <= alpha

    return Form(lambda x: [rejected(x)], share=True)


def paired(build: Builder, compare: Callable[[Any, Any], Any]) -> Builder:
    """Compare a measure of a method with the same measure of its rival."""

    def rival(x: Chunk) -> Chunk:
        return {role.removeprefix(RIVAL): values for role, values in x.items() if role.startswith(RIVAL)}

    def both(point: Any, first: First) -> Form:
        own, other = build(point, first), build(point, lambda term: first(lambda x: term(rival(x))))

        def function(*means: float) -> Any:
            half = len(means) // 2
            return compare(np.float64(own.function(*means[:half])), np.float64(other.function(*means[half:])))

        return Form(lambda x: [*own.terms(x), *other.terms(rival(x))], function)

    return both


class Kind(NamedTuple):
    """A built-in measure: its inputs, its other settings, and the value that is best."""

    build: Builder | None
    roles: tuple[str, ...]
    about: str
    settings: tuple[str, ...] = ()
    best: str | float | None = None


_TRUTH, _INTERVAL = ("of", "truth"), ("se", "df", "lower", "upper")
_PAIRED = ("versus", "measure", "truth", "level", "alpha", *_INTERVAL)
COMPARISONS = {"difference": np.subtract, "ratio": np.divide}
KINDS = {
    "mean": Kind(mean, ("of",), "the mean over replicates"),
    "sd": Kind(sd, ("of",), "the standard deviation over replicates"),
    "quantile": Kind(None, ("of",), "a quantile over replicates", ("q",)),
    "frequency": Kind(None, ("of",), "the share of replicates with each value", ("values",)),
    "bias": Kind(bias, _TRUTH, "the mean of estimate − truth", best=0),
    "relative_bias": Kind(relative_bias, _TRUTH, "the mean of (estimate − truth) / truth", best=0),
    "empirical_se": Kind(sd, ("of",), "the standard deviation of the estimates", best="lowest"),
    "mse": Kind(mse, _TRUTH, "the mean of (estimate − truth)²", best="lowest"),
    "rmse": Kind(rmse, _TRUTH, "the root of the mean of (estimate − truth)²", best="lowest"),
    "model_se": Kind(model_se, ("se",), "the root of the mean squared standard error", ("of",)),
    "model_se_error": Kind(model_se_error, ("of", "se"), "the error of the model SE, in % of the empirical SE", best=0),
    "relative_precision": Kind(
        paired(variance, lambda own, other: 100 * (other / own - 1)),
        ("of",),
        "the gain in precision over another method, in %",
        ("versus",),
        "highest",
    ),
    "coverage": Kind(
        coverage, ("truth", "interval"), "the share of intervals that hold the truth", ("level",), "level"
    ),
    "bias_eliminated_coverage": Kind(
        bias_eliminated_coverage,
        ("of", "interval"),
        "the share of intervals that hold the mean estimate",
        ("level",),
        "level",
    ),
    "width": Kind(width, ("interval",), "the mean width of the intervals", ("level",), "lowest"),
    "rejection": Kind(rejection, ("test",), "the share of tests that reject", ("alpha",)),
    "difference": Kind(None, ("of",), "a measure minus another method's, on the same replicates", _PAIRED),
    "ratio": Kind(None, ("of",), "a measure over another method's, on the same replicates", _PAIRED),
    "crossing": Kind(None, ("of",), "the level at which a measure reaches a value", ("measure", "factor", "value")),
}


def settings_of(kind: Kind) -> list[str]:
    inputs = [s for role in kind.roles for s in (("of", *_INTERVAL) if role in ("interval", "test") else (role,))]
    general = ["name", "best", *["where"] * (kind is not KINDS["crossing"]), *["controls"] * bool(kind.build)]
    return list(dict.fromkeys([*inputs, *kind.settings, *general]))
