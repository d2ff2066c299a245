"""The sentences that open a report. Their numbers and levels come from the results."""

import math
import re
from dataclasses import replace
from functools import partial

from simulator.config.model import Config, Finding
from simulator.errors import listing
from simulator.measure.claims import Wording
from simulator.measure.ranking import extreme
from simulator.measure.rows import Row, select, select_at
from simulator.report.caveats import caveats
from simulator.report.words import Words, percent, sentence, with_error
from simulator.values import grouped, plain

PLACEHOLDER = re.compile(r"\{((?:exact\.)?\w+)(?::(\.\d[f%]))?\}")
NUMBERS: tuple[str, ...] = ("value", "percent", "mcse", "exact_value", "used", "failed", "left_out", "variance_gain")
NUMBERS += ("mc_low", "mc_high", "rounded_up")


def findings(config: Config, rows: list[Row]) -> list[str]:
    """The config's findings or, without any, the range of its first measures."""
    words, found = Words(config.labels), []
    rows = [row for row in rows if not math.isnan(row.estimate.value)]
    for finding in config.findings:
        chosen = select(rows, finding)
        for group in grouped(select_at(rows, finding, finding.at), partial(_levels, finding.each)).values():
            found += _tell(finding, group, chosen, words)
    return found or _extremes(rows, words)


def drivers(config: Config, digest: list[Row]) -> list[str]:
    """Without findings in the config: the factors that the measures of a large design vary most with."""
    words, found = Words(config.labels), []
    rows = [row for row in digest if row.kind.name == "importance" and not config.findings]
    for alike in list(grouped(rows, lambda row: (row.place, row.outcome)).values())[:3]:
        methods = len({row.cell.variant for row in alike})
        terms = grouped(alike, lambda row: words.of("element", row.element))
        shares = {term: sum(row.estimate.value for row in same) / methods for term, same in terms.items()}
        top = [f"{term} ({shares[term]:.0%})" for term in sorted(shares, key=shares.__getitem__)[:-4:-1]]
        quantity, whose = words.quantity(alike[0].sources[0]), ", on average over the methods" * (methods > 1)
        found.append(f"The largest shares of the variation in {quantity} belong to {listing(top)}{whose}.")
    return found


def _levels(names: list[str], row: Row) -> tuple[object, ...]:
    return tuple(map(row.get, names))


def place_of(row: Row, among: list[Row], words: Words) -> str:
    """The levels that tell a row from some others."""
    keys = {name: label for name, label in row.keys().items() if label is not None}
    keys = {name: label for name, label in keys.items() if name not in row.cell.determined[1:]}  # one label is enough
    return ", ".join(words.level(name, x, row) for name, x in keys.items() if any(o.get(name) != x for o in among))


def subject_of(row: Row, other: Row | None, words: Words) -> str:
    """The words for a row's number, or for its difference from that of another row."""
    subject = f"the {words.quantity(row)}"
    if other:
        return f"{subject} for {place_of(row, [other], words)} minus that for {place_of(other, [row], words)}"
    if row.rival and row.kind.compare:
        names = (words.variant(cell.method, cell.options) for cell in (row.cell, row.rival))
        return f"{subject} ({(' minus ' if row.kind.name == 'difference' else ' over ').join(names)})"
    return subject


def claim_wording(rows: list[Row], words: Words) -> Wording:
    """How verdicts speak of some rows."""
    has_several_methods = len({row.cell.method for row in rows}) > 1

    def caveats_of(chosen: list[Row], others: list[Row]) -> str:
        methods = listing(dict.fromkeys(words.of("method", row.cell.method) for row in chosen))
        return " ".join([f"It covers {methods}."] * has_several_methods + caveats(chosen + others))

    return Wording(partial(place_of, words=words), partial(subject_of, words=words), caveats_of)


def _value(value: float, mcse: float, unit: str = "") -> str:
    shown, error = with_error(value, mcse)
    if unit and value in (0, 100):
        shown = f"{value:g}"
    return f"{shown}{unit} (MCSE {error}{unit})" if error else shown


def _tell(finding: Finding, group: list[Row], chosen: list[Row], words: Words) -> list[str]:
    """Fill in the text, and add what it leaves unsaid: levels that matter, and a tie."""
    row, tied = (group[0], None) if finding.pick == "first" else extreme(group, finding.pick)
    first, *rest = (_fill(text, row, words) for text in re.split(r"(?<=\.) +", finding.text))
    if first is None:
        return []
    named = [name for name, _ in PLACEHOLDER.findall(finding.text)]
    named += list(row.cell.options) if "method" in named else []
    alike = [other for other in chosen if _levels(named, other) == _levels(named, row)]
    if unsaid := place_of(row, alike, words):
        first = f"{first.removesuffix('.')}, for {unsaid}."
    if tied:
        rival, beyond = place_of(tied, [row], words), "lower" if finding.pick == "lowest" else "higher"
        rest.append(f"The result for {rival} cannot be told from this one, and may really be {beyond}.")
    return [" ".join(filter(None, [first, *rest, *caveats([row], with_failures="failed" not in named)]))]


def _fill(text: str, row: Row, words: Words) -> str | None:
    """A sentence, or None if it needs something that this row lacks, such as an exact value or failures."""
    estimate = row.estimate
    numbers = {"mcse": estimate.mcse, "exact_value": row.exact, "variance_gain": estimate.gain, "value": estimate.value}
    limits = dict(zip(("mc_low", "mc_high"), estimate.interval(), strict=True))
    numbers |= limits | {"rounded_up": _rounded_up(row)}
    shares = {"left_out": (row.left_out or 0) / row.replicates, "failed": row.failed_share}
    texts = {name: percent(share) for name, share in shares.items()} | {
        "value": _value(estimate.value, estimate.mcse),
        "percent": _value(100 * estimate.value, 100 * estimate.mcse, "%"),
        "used": f"{estimate.used:,}",
        "method": words.variant(row.cell.method, row.cell.options),
    }
    texts |= {name: with_error(limit, estimate.mcse)[0] for name, limit in limits.items()}

    def fill(match: re.Match[str]) -> str:
        name, style = match.groups()
        value = (numbers | shares).get(name, row.get(name))
        if name.startswith("exact."):
            value = row.cell.exact.get(name.removeprefix("exact."))
        if shares.get(name) == 0:
            raise LookupError
        if name in texts and not (style and isinstance(value, float)):
            return texts[name]
        if value is None:
            raise LookupError
        return format(value, style or ".4g") if isinstance(value, float) else words.of(name, value)

    try:
        return sentence(PLACEHOLDER.sub(fill, text))
    except LookupError:
        return None


def _rounded_up(row: Row) -> float | None:
    """The next whole number; for a crossing with a `step`, the next level on those steps."""
    origin, step = 0, 1.0
    if row.settings.factor and row.settings.step:
        origin, step = min(source.cell.value(row.settings.factor) for source in row.sources), row.settings.step
    if not math.isfinite(row.estimate.value):
        return None
    return plain(origin + step * math.ceil((row.estimate.value - origin) / step))


def _extremes(rows: list[Row], words: Words) -> list[str]:
    """Without findings in the config: the range of the first measures."""
    found = []
    by_measure = grouped(rows, lambda row: (row.measure, row.outcome, row.where)).values()
    for measured in sorted(by_measure, key=lambda alike: alike[0].kind.name == "mean" and not alike[0].settings.of)[:3]:
        among = [replace(measured[0], cell=row.cell) for row in rows] + measured if measured[0].sources else measured
        ends = dict.fromkeys(pick(measured, key=lambda row: row.estimate.value) for pick in (min, max))
        places = {row: place_of(row, among, words) for row in ends}
        values = {row: _value(row.estimate.value, row.estimate.mcse) for row in ends}
        told = [f"{values[row]} for {place}" if place else values[row] for row, place in places.items()]
        span = f"is {told[0]}" if len(measured) == 1 else f"runs from {told[0]} to {told[-1]}"
        where = f" ({words.level('where', measured[0].where, measured[0])})" if measured[0].where else ""
        found.append(" ".join([f"The {words.quantity(measured[0])}{where} {span}.", *caveats(list(ends))]))
    return found
