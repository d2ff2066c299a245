"""What a run prints."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from rich.cells import cell_len

from simulator.errors import listing
from simulator.plan.design import SUMMARY_COLUMNS
from simulator.report.words import duration, number, verdict_numbers
from simulator.values import describe, grouped, text

MAX_ROWS, MAX_TROUBLES = 36, 5
LINE_SECONDS = 3


class Terminal:
    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet

    def say(self, line: str = "") -> None:
        if not self.quiet:
            print(line, flush=True)

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[int], None]]:
        """A bar on a terminal; elsewhere plain lines, at growing intervals."""
        began, done, due = time.monotonic(), 0, float(LINE_SECONDS)

        def status() -> str:
            rate = done / (time.monotonic() - began)
            left = f"{duration((total - done) / rate)} left" if done else "starting"
            return f"{done:,} of {total:,} replicates, {rate:,.{0 if rate > 100 else 2}f} a second, {left}"

        def advance(count: int) -> None:
            nonlocal done, due
            done += count
            if bar:
                bar.update(task, completed=done, description=status())
            elif not self.quiet and (elapsed := time.monotonic() - began) > due and done < total:
                print(f"{done / total:4.0%}  {status()}", file=sys.stderr, flush=True)
                due = elapsed + min(60, max(LINE_SECONDS, elapsed / 5))

        bar = None
        if not self.quiet and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            columns = (progress.BarColumn(20), progress.TaskProgressColumn(), "{task.description}")
            bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
            task = bar.add_task("starting", total=total)
            bar.start()
        try:
            yield advance
        finally:
            if bar:
                bar.stop()

    def results(self, folder: Path, record: dict[str, Any]) -> None:
        self.say()
        self._summary(folder / "summary.parquet")
        for block in (record["findings"], record["notes"], [_claim(claim) for claim in record["claims"]]):
            if block:
                self.say("\n" + "\n".join(block))
        for trouble in record["troubles"][:MAX_TROUBLES]:
            places = listing((f"{count:,} at {place}" for place, count in trouble["conditions"].items()), 4)
            self.say(f"\n{trouble['method']}: {trouble['kind']} in {trouble['count']:,} replicates ({places})")
            self.say(f"{trouble['traceback']}\n{trouble['replay']}")
        if len(record["troubles"]) > MAX_TROUBLES:
            self.say(f"\n{len(record['troubles']) - MAX_TROUBLES} more kinds of error or warning are in the report.")
        shown = "report.html" if "report.html" in record["outputs"] else "summary.csv"
        self.say(f"\n{'Report' if shown == 'report.html' else 'Summary'}: {folder / shown}")

    def _summary(self, path: Path) -> None:
        with pq.ParquetFile(path) as file:
            table = file.read(use_threads=False)
        total, measures = len(table), [*zip(table["measure"].to_pylist(), table["outcome"].to_pylist(), strict=True)]
        groups = list(grouped(range(total), measures.__getitem__).values())[:MAX_ROWS]
        each = total if total <= MAX_ROWS else MAX_ROWS // len(groups)  # a long summary shows the start of each measure
        rows = [row for group in groups for i in group[:each] for row in table.slice(i, 1).to_pylist()]
        if not rows:
            return
        keys = [name for name in rows[0] if name not in SUMMARY_COLUMNS[1:]]
        fixed = [name for name in keys if len(set(table[name].to_pylist())) == 1 and name != "method"]
        names = [name for name in keys if name not in fixed] + ["outcome", "measure", "point", "element", "versus"]
        counts = [name for name in ("failed", "left_out") if any(row[name] for row in rows)]
        names = [name for name in [*names, "where", *counts] if any(row[name] is not None for row in rows)]
        lines = [[*names, "value (MCSE)"]]
        lines += [[*("" if r[n] is None else text(r[n]) for n in names), number(r["value"], r["mcse"])] for r in rows]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        if constants := describe({name: rows[0][name] for name in fixed}):
            self.say(constants)
        for line in lines:
            self.say(
                "  ".join(
                    word + " " * (width - cell_len(word)) for word, width in zip(line, widths, strict=True)
                ).rstrip()
            )
        if total > len(rows):
            self.say(f"... and {total - len(rows):,} more rows in summary.csv")


def _claim(claim: dict[str, Any]) -> str:
    detail = "; ".join(filter(None, [verdict_numbers(claim), claim["detail"]]))
    return f"{claim['verdict']:<10} {claim['text']}\n{'':<10} {detail}"
