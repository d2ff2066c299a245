"""What must be said wherever a number is shown: its failures, its caution, and its interval or test."""

import math
from collections.abc import Iterator

from simulator.errors import listing
from simulator.measure.rows import Row
from simulator.report.words import Words, percent, sentence
from simulator.values import grouped


def ends(row: Row) -> tuple[float, float] | None:
    """A rate if none and if all of its failed replicates had counted, where that passes its interval."""
    estimate = row.estimate
    if not (estimate.is_share and estimate.failed and estimate.used):
        return None
    total = estimate.used if row.counts_failures else estimate.used + estimate.failed
    low = estimate.value * estimate.used / total
    high, interval = low + estimate.failed / total, estimate.interval()
    return (low, high) if low < interval[0] or high > interval[1] else None


def remarks(row: Row, is_rough: bool = False) -> list[str]:
    """What a table must say of one number. If it `is_rough`, many numbers can share a remark."""

    def share(value: float) -> str:
        if not is_rough:
            return percent(value)
        return next(f"up to {limit}%" for limit in (1, 5, 20, 50, 100) if 100 * value <= limit)

    estimate, found = row.estimate, []
    if estimate.failed:
        found.append(f"{share(row.failed_share)} of replicates failed")
        if span := ends(row):
            whole = "could lie outside its interval" if is_rough else "could be from {:.3f} to {:.3f}".format(*span)
            found[0] += f"; with them, the rate {whole}"
    if row.left_out:
        found.append(f"{share(row.left_out / row.replicates)} of replicates are left out")
    if estimate.gain is not None:
        times = "more" if is_rough or math.isinf(estimate.gain) else f"{estimate.gain:.3g} times the"
        found.append(f"a control variate makes it as precise as {times} replicates would")
    if row.where != row.applied_where:
        found.append(f"where {row.applied_where}" if row.applied_where else "of all replicates")
    return found


def caveats(rows: list[Row], with_failures: bool = True) -> list[str]:
    """Sentences on the failures and the cautions of some rows."""
    found = [f"{sentence(text)}." for text in dict.fromkeys(row.estimate.caution for row in rows) if text]
    worst = max(rows, key=lambda row: row.failed_share)
    if with_failures and worst.estimate.failed:
        share = percent(worst.failed_share) if len(rows) == 1 else f"Up to {percent(worst.failed_share)}"
        fate = "count against the rate" if worst.counts_failures else "are left out"
        words = f"{sentence(share)} of replicates failed or gave no value, and {fate}"
        if span := ends(worst):
            words += "; with them, {} could be from {:.3f} to {:.3f}".format(
                "the rate" if len(rows) == 1 else "that rate", *span
            )
        found.insert(0, f"{words}.")
    return found


def bases(rows: list[Row], words: Words) -> Iterator[str]:
    """Sentences on the intervals and the tests behind some rows."""
    scopes = (f"{sentence(words.quantity(row))}: {row.kind.scope(row, words)}." for row in rows if row.kind.scope)
    yield from dict.fromkeys(scopes)
    based = [source for row in rows for source in row.sources[:1] or [row] if source.basis]
    by_basis = grouped(based, lambda row: row.basis)
    for basis, alike in by_basis.items():
        measures = dict.fromkeys(row.measure for row in alike)
        is_general = all(row.basis == basis for row in based if row.measure in measures)
        methods = dict.fromkeys(words.of("method", row.cell.method) for row in alike)
        subject = listing(map(words, measures)) + ("" if is_general else f" of {listing(methods)}")
        yield f"{sentence(subject)}: from {basis}."
    if counted := dict.fromkeys(words(row.measure) for row in based if row.counts_failures):
        yield f"{sentence(listing(counted))}: a failed replicate counts as not rejected or not covered."
