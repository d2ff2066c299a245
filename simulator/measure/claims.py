"""Confirm or refute the claims of a config, with few false alarms however many comparisons they make."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple

from simulator.config.model import Claim
from simulator.errors import listing
from simulator.measure.estimate import Estimate, unseen_share
from simulator.measure.rows import Row, contrast, rivals_of, select, uncovered, unmatched
from simulator.values import grouped, is_number, text

FALSE_ALARM = 0.001  # the chance that a config with only true claims has one refuted
MIN_REPLICATES = 100
RESOLUTION = 0.1  # an exact equality is confirmed only if an error of this relative size would have shown
RELATIONS = ("equals", "above", "below", "rises", "falls")


class Wording(NamedTuple):
    place: Callable[[Row, list[Row]], str]  # what tells a row from some others
    subject: Callable[[Row, Row | None], str]  # a row, or its difference from another
    caveats: Callable[[list[Row], list[Row]], str]  # of a claim's rows, and of those that they are compared with


class Comparison(NamedTuple):
    row: Row
    target: float
    estimate: Estimate  # of the row, or of its difference from another row
    centre: float  # the value of that estimate at the target
    other: Row | None = None


@dataclass(kw_only=True)
class Verdict:
    text: str
    verdict: str
    detail: str
    value: float = math.nan
    mcse: float = math.nan
    target: float = math.nan
    comparisons: int = 0
    subject: str = ""
    relation: str = "equals"
    within: float | None = None
    caveats: str = ""  # the methods that it covers, and the failures and cautions of its rows
    is_difference: bool = False  # the target is another row, and the MCSE is that of the difference


def relations(claim: Claim) -> list[str]:
    """Those of the RELATIONS that a claim states. A valid claim has one."""
    return [name for name in RELATIONS if getattr(claim, name) is not None]


def judge(claims: list[Claim], rows: list[Row], words: Wording) -> list[Verdict]:
    """A verdict on each claim."""
    comparisons = [_comparisons(claim, rows) for claim in claims]
    z = -NormalDist().inv_cdf(FALSE_ALARM / (2 * max(1, sum(map(len, comparisons)))))
    return [_verdict(claim, compared, z, rows, words) for claim, compared in zip(claims, comparisons, strict=True)]


def _comparisons(claim: Claim, rows: list[Row]) -> list[Comparison]:
    chosen, [relation] = select(rows, claim), relations(claim)
    target = getattr(claim, relation)
    if relation in ("rises", "falls"):
        numeric = [row for row in chosen if is_number(_level(row, target))]
        series = grouped(numeric, lambda row: row.others(target)).values()
        ordered = [sorted(run, key=lambda row: _level(row, target)) for run in series]
        pairs = [(after, before) for run in ordered for before, after in itertools.pairwise(run)]
    elif isinstance(target, dict) or (relation != "equals" and any(row.cell.method == target for row in rows)):
        pairs = _rivals(chosen, rows, target)
    else:
        targets = {row: _target(row, target) for row in chosen}
        return [Comparison(row, aim, row.estimate, aim) for row, aim in targets.items() if is_number(aim)]
    return [Comparison(row, other.estimate.value, contrast(row, other), 0, other) for row, other in pairs]


def _target(row: Row, target: float | str) -> Any:
    return row.exact if target == "exact" else _level(row, target) if isinstance(target, str) else target


def _level(row: Row, name: str) -> Any:
    return row.get(name) if name in ("point", "element") else row.cell.value(name)


def _rivals(chosen: list[Row], rows: list[Row], versus: str | dict[str, Any]) -> list[tuple[Row, Row]]:
    def quantity(row: Row) -> tuple[Any, ...]:
        return (*row.cell.levels.values(), row.outcome, row.measure, row.point, row.element, row.versus, row.where)

    peers = {key: {row.cell: row for row in alike} for key, alike in grouped(rows, quantity).items()}
    return [
        (row, peers[quantity(row)][cell])
        for row in chosen
        for cell in rivals_of(row.cell, versus, list(peers[quantity(row)]))
        if cell is not row.cell
    ]


def _verdict(claim: Claim, comparisons: list[Comparison], z: float, rows: list[Row], words: Wording) -> Verdict:
    [relation] = relations(claim)
    wording = claim.text or f"{', '.join(claim.of)} {relation} {text(getattr(claim, relation))}"
    chosen = select(rows, claim)
    if not comparisons:
        lacking = "the study has no exact value here" if claim.equals == "exact" else "there is nothing to compare with"
        return Verdict(text=wording, verdict="undecided", detail=lacking if chosen else unmatched(rows, claim))
    scale = max(abs(c.target) for c in comparisons)
    judged = [(*_judge(relation, c, z, claim.within, scale), c) for c in comparisons]
    verdict, _, worst = max(judged, key=lambda j: (["confirmed", "undecided", "refuted"].index(j[0]), j[1]))
    place = words.place(worst.row, [comparison.row for comparison in comparisons])
    details = []
    if verdict == "undecided":
        doubt = "too few replicates to tell" if worst.estimate.has_spread else "no replicate differed from the others"
        details.append("its MCSE cannot be trusted" if worst.estimate.caution else doubt)
    if absent := uncovered(chosen, claim):
        verdict = "undecided" if verdict == "confirmed" else verdict
        details.append(f"the filter names {listing(absent)}, for which it finds no results")
    if place:
        details.append(f"this is for {place}, one of {len(comparisons)} cases")
    if claim.equals == "exact" and len(chosen) > len(comparisons):
        details.append(f"for {len(chosen) - len(comparisons)} further cases no exact value is known")
    return Verdict(
        text=wording,
        verdict=verdict,
        detail="; ".join(details),
        value=worst.row.estimate.value,
        mcse=worst.estimate.mcse,
        target=worst.target,
        comparisons=len(comparisons),
        subject=words.subject(worst.row, worst.other),
        caveats=words.caveats([c.row for c in comparisons], [c.other for c in comparisons if c.other]),
        relation=relation,
        within=claim.within,
        is_difference=worst.other is not None,
    )


def _judge(relation: str, comparison: Comparison, z: float, within: float | None, scale: float) -> tuple[str, float]:
    """A verdict, and how far the comparison leans toward refutation, in MCSEs.

    Replicates without spread cannot refute, since a rare one may be of any size. To confirm, they allow for one as
    large as the values themselves.
    """
    estimate = comparison.estimate
    if math.isinf(estimate.value) and relation == "equals":
        return "confirmed" if estimate.value == comparison.centre else "refuted", math.inf
    if estimate.used < MIN_REPLICATES or estimate.caution or not math.isfinite(estimate.mcse):
        return "undecided", math.inf
    if not estimate.has_spread and not estimate.mcse:
        size = max(abs(comparison.row.estimate.value), abs(comparison.target))
        estimate = replace(estimate, mcse=unseen_share(estimate.used) * (size or 1))
    verdict, lean = _compare(relation, estimate, comparison.centre, z, within, scale)
    return "undecided" if verdict == "refuted" and not estimate.has_spread else verdict, lean


def _compare(
    relation: str, estimate: Estimate, centre: float, z: float, within: float | None, scale: float
) -> tuple[str, float]:
    # Skewed outcomes have heavier tails than the normal at this distance, most of all in short runs.
    low, high = (limit - centre for limit in estimate.interval(z * (1 + z / math.sqrt(estimate.used))))
    lean = (estimate.value - centre) / (estimate.mcse or 1e-300)
    if relation != "equals":
        low, high, lean = (low, high, -lean) if relation in ("above", "rises") else (-high, -low, lean)
        if low > 0:
            return "confirmed", lean
        return "refuted" if high <= 0 else "undecided", lean
    tolerance = within or 1e-9 * max(scale, 1e-3)
    if low > tolerance or high < -tolerance:
        return "refuted", abs(lean)
    if within:
        return "confirmed" if -within <= low and high <= within else "undecided", abs(estimate.value - centre)
    resolution = RESOLUTION * (scale or estimate.mcse * math.sqrt(estimate.used))
    return "confirmed" if (high - low) / 2 <= resolution + tolerance else "undecided", abs(lean)
