"""Numbers and names as readers see them."""

import math
import re
from typing import Any

from simulator.measure.kinds import KINDS
from simulator.measure.rows import QUANTITY, Row
from simulator.values import file_name, is_number, text

_NAMES = {"p_value": "p-value"} | {name: kind.words for name, kind in KINDS.items() if kind.words}
_WHERE = {"finite": "finite values only", "all_succeeded": "where every method succeeded"}
_RELATIONS = {"equals": "about", "above": "above", "rises": "above", "below": "below", "falls": "below"}
_POINTS = {"alpha": "α", None: "value"}


def with_error(value: float, mcse: float, decimals: int | None = None) -> tuple[str, str]:
    """A value and its MCSE, rounded to some decimals or else to two digits of the MCSE."""
    if math.isnan(value):
        return "missing", ""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞", ""
    if decimals is not None:
        error = f"{max(mcse, 10**-decimals) if mcse else 0:.{decimals}f}"  # never rounded to no error at all
        return _minus(f"{value:z.{decimals}f}"), error if math.isfinite(mcse) else "n/a"
    if not 0 < mcse < math.inf:
        return _minus(f"{value:.{max(4, len(str(int(abs(value)))) + 1)}g}"), "0" if mcse == 0 else "n/a"
    last = int(f"{mcse:.1e}".partition("e")[2]) - 1
    if -8 <= last <= 5:
        return _minus(f"{round(value, -last):z.{max(0, -last)}f}"), f"{round(mcse, -last):.{max(0, -last)}f}"
    digits = min(15, max(0, math.floor(math.log10(abs(value) or mcse)) - last))
    return _minus(f"{value:.{digits}e}"), f"{mcse:.1e}"


def _minus(number: str) -> str:
    return re.sub("^-", "−", number)


def number(value: float, mcse: float) -> str:
    """A value with its MCSE in parentheses."""
    shown, error = with_error(value, mcse)
    return f"{shown} ({error})" if error else shown


def evidence(claim: dict[str, Any]) -> str:
    """The numbers of a claim's deciding comparison and where it is, from the claim as run.json holds it."""
    if not claim["comparisons"]:
        return claim["detail"]
    value, mcse, target = (float(claim[name]) for name in ("value", "mcse", "target"))
    subject = claim.get("subject") or "the value"
    if claim.get("is_difference"):
        value, target = value - target, 0
    shown, error = with_error(value, mcse)
    aim = _minus(f"{target:g}") if float(f"{target:.3g}") == target else with_error(target, mcse)[0]
    wanted = f"within {claim['within']:g} of" if claim.get("within") else _RELATIONS[claim.get("relation", "equals")]
    numbers = f"{subject} is {shown} (MCSE {error or 'n/a'}), and should be {wanted} {aim}"
    return sentence("; ".join(filter(None, [numbers, claim["detail"]]))) + f". {claim.get('caveats', '')}".rstrip()


def percent(share: float) -> str:
    """A share in percent, never rounded to 0 or 100."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def throughout(given: list[str]) -> list[str]:
    """The sentence on the levels that a table or a figure holds fixed, if there are any."""
    phrases = ", ".join(dict.fromkeys(given)).replace(", the results are for", ", and the results are for")
    return [f"Throughout, {phrases}."] if given else []


def slug(title: str) -> str:
    """A title as part of a file's name."""
    return file_name("-".join(re.findall(r"[^\W_]+", title.lower())))[:50].strip("-")


def sentence(words: str) -> str:
    """Capitalise a phrase, unless it starts with a symbol or with a name from the code."""
    return words[0].upper() + words[1:] if re.match(r"([a-z]{3,}|a(?= [a-z]{2}))(?![\w(])", words) else words


class Words:
    """The config's `labels`, applied to names and levels."""

    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = _NAMES | labels

    def of(self, column: str, level: Any) -> str:
        """A level's words. `column.level` among the labels comes first, for a name with two meanings."""
        if column == "element" and isinstance(level, str) and ":" in level and level not in self.labels:
            return " × ".join(map(self, level.split(":")))
        return self.labels.get(f"{column}.{text(level)}") or self.labels.get(text(level)) or self(level)

    def __call__(self, name: Any) -> str:
        if isinstance(name, str):
            return self.labels.get(name, name)
        return "–" if name is None else _minus(text(name))

    def axis(self, name: str, row: Row) -> str:
        """The words for a column."""
        if name == "element" and row.kind.name == "importance":
            return "factor"
        if name != "point":
            return self(name)
        if row.settings.factor and row.point != row.sources[0].point:
            return "target"
        return self(row.outcome) if row.kind.counts_values else _POINTS.get(row.base.point, str(row.base.point))

    def level(self, name: str, label: Any, row: Row) -> str:
        """A level that has to stand alone, as in a legend or above a panel."""
        if name == "where":
            return self.where(label)
        if name == QUANTITY and isinstance(label, tuple):
            return self(row.outcome) if row.measure == "mean" else self.quantity(row)
        if name == "versus":
            return f"against {self.variant(row.rival.method, row.rival.options)}" if row.rival else ""
        if name in ("method", "outcome", "measure") or (name == "element" and isinstance(label, str)):
            return self.of(name, label)
        return self._setting(self.axis(name, row) if name == "point" else name, label)

    def where(self, condition: str | None) -> str:
        """The replicates that a measure keeps."""
        return _WHERE.get(condition, f"where {self(condition)}") if condition else "all replicates"

    def settings(self, levels: dict[str, Any]) -> str:
        """Some levels, as in 'n = 50, Welch's test'."""
        return ", ".join(self._setting(name, label) for name, label in levels.items() if label is not None)

    def _setting(self, name: str, label: Any) -> str:
        """A level in words stands alone. A symbol stays short: 'n = 50', not 'sample size n = 50'."""
        shown, is_labelled = self.of(name, label), self.labels.keys() & {f"{name}.{text(label)}", text(label)}
        if not is_number(label) and (is_labelled or re.fullmatch(r"\w+( \w+)+", shown)):
            return shown
        return f"{name if len(name) <= 2 else self(name)} = {shown}"

    def variant(self, method: str, options: dict[str, Any], alone: bool = False) -> str:
        """A method with its options; where it is the only method, just the options."""
        shown = self.settings(options)
        if not shown:
            return self.of("method", method)
        return shown if alone else f"{self.of('method', method)} ({shown})"

    def quantity(self, row: Row) -> str:
        """What a row measures, such as 'mean of loss' or 'coverage'."""
        kind = row.kind.name
        outcome = "" if row.outcome in ("estimate", "p_value") and kind != "mean" else self.of("outcome", row.outcome)
        if row.kind.title and not row.settings.name:
            return row.kind.title(row, self, self.quantity(row.sources[0]))
        if row.settings.name or kind in self.labels.keys() - _NAMES.keys() or not outcome:
            return self.of("measure", row.measure)
        if kind == "mean" and row.outcome in self.labels:
            return f"mean {outcome}"
        return f"{self(kind)} {'in' if kind == 'difference' else 'of'} {outcome}"
