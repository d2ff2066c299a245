"""The sentences that open a report. Their numbers and levels come from the results."""

import math
import re

from simulator.config.model import Config, Finding
from simulator.measure.references import PLACEHOLDER
from simulator.measure.rows import Row, narrow, select
from simulator.measure.summary import left_out
from simulator.report.words import Words, percent, sentence, with_error
from simulator.values import grouped


def findings(config: Config, rows: list[Row]) -> list[str]:
    words, found = Words(config.labels), []
    for finding in config.findings:
        chosen = narrow(select(rows, finding), finding.at)
        for group in grouped(chosen, lambda row, each=finding.each: tuple(map(row.get, each))).values():  # type: ignore[misc]
            found += _fill(finding, _pick(group, finding.pick), words)
    return found or _extremes(rows, words)


def _pick(rows: list[Row], pick: str) -> Row:
    known = [row for row in rows if not math.isnan(row.estimate.value)] or rows
    return known[0] if pick == "first" else {"lowest": min, "highest": max}[pick](known, key=lambda r: r.estimate.value)


def _value(value: float, mcse: float, unit: str = "") -> str:
    shown, error = with_error(value, mcse)
    return f"{shown}{unit} (MCSE {error}{unit})" if error else shown


def _fill(finding: Finding, row: Row, words: Words) -> list[str]:
    """The sentence, or nothing if it needs a number that this row lacks, such as an exact value."""
    estimate = row.estimate
    numbers = {"mcse": estimate.mcse, "exact_value": row.exact, "variance_gain": estimate.gain, "value": estimate.value}
    shares = {"left_out": left_out(row) / row.cell.replicates, "failed": estimate.failed / row.cell.replicates}
    texts = {name: percent(share) for name, share in shares.items()} | {
        "value": _value(estimate.value, estimate.mcse),
        "percent": _value(100 * estimate.value, 100 * estimate.mcse, "%"),
        "used": f"{estimate.used:,}",
        "method": words.variant(row.cell.method, row.cell.options),
    }

    def fill(match: re.Match[str]) -> str:
        name, style = match.groups()
        value = (numbers | shares).get(name, row.get(name))
        if name in texts and not (style and value is not None):
            return texts[name]
        if value is None:
            raise LookupError
        return format(value, style or ".4g") if isinstance(value, float) else words.of(name, value)

    try:
        return [sentence(PLACEHOLDER.sub(fill, finding.text))]
    except LookupError:
        return []


def _extremes(rows: list[Row], words: Words) -> list[str]:
    """Without findings in the config: the range of the first measures."""
    found = []
    for own in list(grouped(rows, lambda row: (row.measure, row.outcome, row.where)).values())[:3]:
        varying = [name for name in own[-1].keys() if len({row.get(name) for row in own}) > 1]  # noqa: SIM118

        def told(row: Row, varying: list[str] = varying) -> str:
            place = ", ".join(words.level(name, row.get(name), row) for name in varying if row.get(name) is not None)
            return _value(row.estimate.value, row.estimate.mcse) + (f" for {place}" if place else "")

        low, high = _pick(own, "lowest"), _pick(own, "highest")
        span = f"is {told(low)}" if len(own) == 1 else f"runs from {told(low)} to {told(high)}"
        where = f" ({words.level('where', low.where, low)})" if low.where else ""
        found.append(f"The {words.quantity(low)}{where} {span}.")
    return found
