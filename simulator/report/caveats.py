"""What must be said wherever a number is shown: its failures, its caution, and its interval or test."""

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


def failures(row: Row) -> str:
    """A row's failures as a table's cell shows them, or ""."""
    if not row.estimate.failed:
        return ""
    words = f"{percent(row.failed_share)} failed"
    return "{}: {:.3f} to {:.3f}".format(words, *found) if (found := ends(row)) else words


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
