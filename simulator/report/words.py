"""Numbers and names as readers see them."""

import math
import re
from typing import Any

from simulator.measure.rows import QUANTITY, Row
from simulator.values import text

_NAMES = {
    "sd": "standard deviation",
    "mse": "MSE",
    "rmse": "RMSE",
    "empirical_se": "empirical SE",
    "model_se": "model SE",
    "model_se_error": "error of the model SE (%)",
    "relative_precision": "gain in precision (%)",
    "relative_bias": "relative bias",
    "bias_eliminated_coverage": "bias-eliminated coverage",
    "rejection": "rejection rate",
    "width": "interval width",
    "p_value": "p-value",
}
_WHERE = {"finite": "finite values only", "all_succeeded": "where every method succeeded"}
_POINTS = {"quantile": "q", "rejection": "α", "frequency": "value"}


def with_error(value: float, mcse: float) -> tuple[str, str]:
    """A value and its MCSE, rounded to two digits of the MCSE."""
    if not math.isfinite(value):
        return "missing" if math.isnan(value) else "∞" if value > 0 else "−∞", ""
    if not 0 < mcse < math.inf:
        return _minus(f"{value:.6g}"), "0" if mcse == 0 else "n/a"
    last = int(f"{mcse:.1e}".partition("e")[2]) - 1
    if -8 <= last <= 5:
        return _minus(f"{round(value, -last):z.{max(0, -last)}f}"), f"{round(mcse, -last):.{max(0, -last)}f}"
    digits = min(15, max(0, math.floor(math.log10(abs(value) or mcse)) - last))
    return _minus(f"{value:.{digits}e}"), f"{mcse:.1e}"


def _minus(number: str) -> str:
    return re.sub("^-", "−", number)


def number(value: float, mcse: float) -> str:
    shown, error = with_error(value, mcse)
    return f"{shown} ({error})" if error else shown


def verdict_numbers(claim: dict[str, Any]) -> str:
    """The value, MCSE and target of a claim's deciding comparison, as run.json holds them."""
    if not claim["comparisons"]:
        return ""
    value, mcse, target = (float(claim[name]) for name in ("value", "mcse", "target"))
    shown, error = with_error(value, mcse)
    aim = _minus(f"{target:g}") if float(f"{target:.3g}") == target else with_error(target, mcse)[0]
    return f"{shown} (MCSE {error or 'n/a'}) against {aim}"


def percent(share: float) -> str:
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def size(nbytes: float) -> str:
    power = min(4, int(math.log10(max(nbytes, 1)) // 3))
    return f"{nbytes / 1000**power:.3g} {['bytes', 'kB', 'MB', 'GB', 'TB'][power]}"


def duration(seconds: float) -> str:
    unit, length = next((pair for pair in (("h", 3600), ("min", 60)) if seconds >= 2 * pair[1]), ("s", 1))
    return f"{seconds / length:.{0 if seconds >= 10 * length else 1}f} {unit}"


def slug(title: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", title.lower()))[:50].strip("-")


def sentence(words: str) -> str:
    """Capitalise a phrase, unless it starts with a symbol or with a name from the code."""
    return words[0].upper() + words[1:] if re.match(r"([a-z]{3,}|a(?= [a-z]{2}))(?![\w(])", words) else words


class Words:
    """The config's `labels`, applied to names and levels."""

    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = _NAMES | labels

    def of(self, column: str, level: Any) -> str:
        """A level's words. `column.level` among the labels comes first, for a name with two meanings."""
        return self.labels.get(f"{column}.{level}") or self(level)

    def __call__(self, name: Any) -> str:
        return self.labels.get(name, name) if isinstance(name, str) else "–" if name is None else _minus(text(name))

    def axis(self, name: str, row: Row) -> str:
        if name == "point":
            return self(row.outcome) if row.kind == "frequency" else _POINTS.get(row.base, "level")
        return self(name)

    def level(self, name: str, label: Any, row: Row) -> str:
        """A level that has to stand alone, as in a legend or above a panel."""
        if name == "where":
            return _WHERE.get(label, f"where {self(label)}") if label else "all replicates"
        if name == QUANTITY and isinstance(label, tuple):
            return self(row.outcome) if row.measure == "mean" else self.quantity(row)
        if name == "versus":
            return f"against {self.variant(row.rival.method, row.rival.options)}" if row.rival else ""
        if name in ("method", "outcome", "measure"):
            return self(label)
        return self._setting(self.axis(name, row) if name == "point" else name, label)

    def _setting(self, name: str, label: Any) -> str:
        """A level in words stands alone. A symbol stays short: 'n = 50', not 'sample size n = 50'."""
        if isinstance(label, str) and (self.of(name, label) != label or re.fullmatch(r"\w+( \w+)+", label)):
            return self.of(name, label)
        return f"{name if len(name) <= 2 else self(name)} = {self(label)}"

    def variant(self, method: str, options: dict[str, Any], alone: bool = False) -> str:
        """A method with its options; where it is the only method, just the options."""
        shown = [self._setting(name, label) for name, label in options.items()]
        return (
            ", ".join(shown) if alone and shown else f"{self(method)} ({', '.join(shown)})" if shown else self(method)
        )

    def quantity(self, row: Row) -> str:
        """What a row measures, such as 'mean of loss' or 'coverage'."""
        outcome = "" if row.outcome in ("estimate", "p_value") and row.kind != "mean" else self(row.outcome)
        if row.kind == "crossing" and not row.settings.name:
            return f"{self(row.settings.factor)} at which {self(row.settings.of[0])} is {self(row.settings.value)}"
        if row.settings.name or row.kind in self.labels.keys() - _NAMES.keys() or not outcome:
            return self(row.measure)
        if row.kind == "mean" and row.outcome in self.labels:
            return f"mean {outcome}"
        return f"{self(row.kind)} {'in' if row.kind == 'difference' else 'of'} {outcome}"
