"""The built-in measures.

To add one that is a function of means, write its formula here under `@measure(...)`. It then works in claims,
figures, `precision`, `difference` and `ratio`, and with control variates. `Kind` in rows.py explains the arguments.
A config that lists a study's own function of the same name is then refused, which needs a line in the changelog.

A formula gets the row's `point` (a confidence level or an alpha), and `mean`, which gives the mean and the count of
a term in a pass of its own. Centring on that mean keeps variances exact when the mean dwarfs the spread.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
lazy from scipy.special import stdtrit

from simulator.measure import across, calibrated, counting, crossing, importance
from simulator.measure.delta import Formula
from simulator.measure.estimate import Undefined
from simulator.measure.rows import FormulaMaker, Kind, Mean
from simulator.measure.sample import Inputs

KINDS: dict[str, Kind] = {}

_WITH_TRUTH = ("of", "truth")
_INTERVAL_SETTINGS = ("of", "se", "df", "lower", "upper")


def _add(**fields: Any) -> None:
    KINDS[fields["name"]] = Kind(**fields)


def measure(about: str, **fields: Any) -> Callable[[FormulaMaker], FormulaMaker]:
    """Make a formula a built-in measure, under the function's name unless a `name` is given."""

    def add(formula: FormulaMaker) -> FormulaMaker:
        _add(**{"name": formula.__name__, "about": about, "formula": formula} | fields)
        return formula

    return add


def settings_of(kind: Kind) -> list[str]:
    """The settings that a measure takes."""
    names = [
        setting for name in kind.inputs for setting in (_INTERVAL_SETTINGS if name in ("interval", "test") else [name])
    ]
    names += [*filter(None, [kind.point]), *kind.settings, "name", "best"]
    if not kind.rows_from:
        names.append("where")
    if kind.formula or kind.function:
        names.append("controls")
    return list(dict.fromkeys(names))


@measure("the mean over replicates", name="mean")
def average(point: None, mean: Mean) -> Formula:
    return Formula(lambda x: [x["of"]])


@measure("the variance over replicates")
def variance(point: None, mean: Mean) -> Formula:
    """The variance, with n - 1."""
    centre, n = mean(lambda x: x["of"])
    unbiased = n / (n - 1) if n > 1 else np.nan
    return Formula(lambda x: [(x["of"] - centre) ** 2 * unbiased], squares=(True,))


@measure("the standard deviation of the estimates", name="empirical_se", words="empirical SE", best="lowest")
@measure("the standard deviation over replicates", words="standard deviation")
def sd(point: None, mean: Mean) -> Formula:
    return variance(point, mean)._replace(function=np.sqrt)


def _quantile(q: float | None, x: Inputs) -> Any:
    """NumPy's default quantile, without the overhead that would dominate its resamples."""
    position = (q or 0.5) * (len(x["of"]) - 1)
    below, above = np.partition(x["of"], ranks := [math.floor(position), math.ceil(position)])[ranks]
    return below if below == above else below + (position - ranks[0]) * (above - below)


_add(name="quantile", about="a quantile over replicates", point="q", estimate=counting.quantiles, statistic=_quantile)
_add(name="median", about="the median over replicates", estimate=counting.quantiles, statistic=_quantile)
_add(
    name="frequency",
    about="the share of replicates with each value",
    settings=("values",),
    counts_values=True,
    estimate=counting.frequencies,
)


@measure("the mean of estimate − truth", inputs=_WITH_TRUTH, best=0, null=0)
def bias(point: None, mean: Mean) -> Formula:
    return Formula(lambda x: [x["of"] - x["truth"]])


@measure("the mean of (estimate − truth) / truth", words="relative bias", inputs=_WITH_TRUTH, best=0, null=0)
def relative_bias(point: None, mean: Mean) -> Formula:
    if mean(lambda x: x["truth"] == 0)[0] > 0:
        raise Undefined("the truth is 0, which leaves it undefined")
    return Formula(lambda x: [(x["of"] - x["truth"]) / x["truth"]])


@measure("the mean of (estimate − truth)²", words="MSE", inputs=_WITH_TRUTH, best="lowest")
def mse(point: None, mean: Mean) -> Formula:
    return Formula(lambda x: [(x["of"] - x["truth"]) ** 2], squares=(True,))


@measure("the root of the mean of (estimate − truth)²", words="RMSE", inputs=_WITH_TRUTH, best="lowest")
def rmse(point: None, mean: Mean) -> Formula:
    return mse(point, mean)._replace(function=np.sqrt)


@measure("the root of the mean squared standard error", words="model SE", inputs=("se",), settings=("of",))
def model_se(point: None, mean: Mean) -> Formula:
    return Formula(lambda x: [x["se"] ** 2], np.sqrt, squares=(True,))


@measure(
    "the error of the model SE, in % of the empirical SE",
    words="error of the model SE (%)",
    inputs=("of", "se"),
    best=0,
    null=0,
)
def model_se_error(point: None, mean: Mean) -> Formula:
    spread = variance(point, mean).terms
    return Formula(
        lambda x: [x["se"] ** 2, *spread(x)],
        lambda model, actual: 100 * (np.sqrt(model / actual) - 1),
        squares=(True, True),
    )


def paired(make: FormulaMaker, make_other: FormulaMaker, compare: Callable[[Any, Any], Any]) -> FormulaMaker:
    """The formula that compares a measure of a method with the same measure of its rival."""

    def both(point: Any, mean: Mean) -> Formula:
        first, other = make(point, mean), make_other(point, lambda term: mean(lambda x: term(x.of_rival())))

        def function(*means: float) -> Any:
            half = len(means) // 2
            return compare(np.float64(first.function(*means[:half])), np.float64(other.function(*means[half:])))

        return Formula(
            lambda x: [*first.terms(x), *other.terms(x.of_rival())],
            function,
            first.is_share,
            first.squares + other.squares,
        )

    return both


@measure(
    "the gain in precision over another method, in %",
    words="gain in precision (%)",
    settings=("versus",),
    best="highest",
    null=0,
)
def relative_precision(point: None, mean: Mean) -> Formula:
    return paired(variance, variance, lambda first, other: 100 * (other / first - 1))(point, mean)


def limits(x: Inputs, level: float) -> tuple[Any, Any]:
    """The interval: as given, or from an SE with a normal or t quantile."""
    if "lower" in x:
        return x["lower"], x["upper"]
    if "df" in x:
        distinct, inverse = np.unique(x["df"], return_inverse=True)
        half = stdtrit(distinct, (1 + level) / 2)[inverse] * x["se"]
    else:
        half = NormalDist().inv_cdf((1 + level) / 2) * x["se"]
    return x["of"] - half, x["of"] + half


def _holds(x: Inputs, level: float, value: Any) -> Any:
    lower, upper = limits(x, level)
    return (lower <= value) & (value <= upper)


_NOMINAL = {"point": "level", "best": "point", "null": "point"}


@measure("the share of intervals that hold the truth", inputs=("truth", "interval"), settings=("failures",), **_NOMINAL)
def coverage(level: float, mean: Mean) -> Formula:
    return Formula(lambda x: [_holds(x, level, x["truth"])], is_share=True)


@measure(
    "the share of intervals that hold the mean estimate",
    words="bias-eliminated coverage",
    inputs=("of", "interval"),
    **_NOMINAL,
)
def bias_eliminated_coverage(level: float, mean: Mean) -> Formula:
    """Coverage of the mean estimate. Under skew it moves with that mean; a clear slope then enters the error."""
    centre, n = mean(lambda x: x["of"])
    step = np.sqrt(mean(lambda x: (x["of"] - centre) ** 2)[0]) / 4

    def change(x: Inputs) -> Any:
        return 1.0 * _holds(x, level, centre + step) - _holds(x, level, centre - step)

    net, either = mean(change)[0], mean(lambda x: abs(change(x)))[0]
    if not n * net**2 > 16 * either:  # four standard errors
        return Formula(lambda x: [_holds(x, level, centre)], is_share=True)
    return Formula(lambda x: [_holds(x, level, centre) + net / (2 * step) * (x["of"] - centre)])


@measure("the mean width of the intervals", words="interval width", inputs=("interval",), point="level", best="lowest")
def width(level: float, mean: Mean) -> Formula:
    return Formula(lambda x: [-np.subtract(*limits(x, level))])


@measure(
    "the share of tests that reject",
    words="rejection rate",
    inputs=("test",),
    point="alpha",
    null="point",
    settings=("against", "failures", "calibrate"),
)
def rejection(alpha: float, mean: Mean) -> Formula:
    def rejected(x: Inputs) -> Any:
        if "against" not in x:
            return x["of"] <= alpha
        lower, upper = limits(x, 1 - alpha)
        return (lower > x["against"]) | (upper < x["against"])

    return Formula(lambda x: [rejected(x)], is_share=True)


CALIBRATED = replace(
    KINDS["rejection"],
    about="the share of tests that reject, with the critical value that gives the nominal size",
    formula=None,
    estimate=calibrated.estimate,
    link=calibrated.find_nulls,
)

_PAIRED = ("versus", "measure")  # besides the settings of that measure
_add(
    name="difference",
    about="a measure minus another method's, on the same replicates",
    settings=_PAIRED,
    null=0,
    compare=np.subtract,
)
_add(
    name="ratio",
    about="a measure over another method's, on the same replicates",
    settings=_PAIRED,
    null=1,
    compare=np.divide,
)
KINDS["crossing"] = crossing.KIND
KINDS["across"] = across.KIND
KINDS["importance"] = importance.KIND
