"""Print the results of a run."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from simulator.errors import listing
from simulator.plan.cells import SUMMARY_COLUMNS
from simulator.report.words import number, verdict_numbers
from simulator.store.record import Record
from simulator.values import counted, describe, grouped, text

MAX_ROWS, MAX_INCIDENTS, MAX_CONDITIONS = 36, 5, 12


def print_results(folder: Path, record: Record) -> None:
    """Print the summary, the findings, the notes, the claims and the failures, and where the report is."""
    print()
    _print_summary(folder / "summary.parquet")
    claims = [_claim(claim) for claim in record.claims]
    for block in (record.findings, record.notes, claims, list(_progress(record)), list(_incidents(record))):
        if block:
            print("\n" + "\n".join(block))
    name = "report.html" if "report.html" in record.outputs else "summary.csv"
    kind = "Partial report" if record.progress else "Report" if name == "report.html" else "Summary"
    print(f"\n{kind}: {folder / name}", flush=True)


def _print_summary(path: Path) -> None:
    with pq.ParquetFile(path) as file:
        table = file.read(use_threads=False)
    total, measures = len(table), [*zip(table["measure"].to_pylist(), table["outcome"].to_pylist(), strict=True)]
    if not total:
        return
    groups = list(grouped(range(total), measures.__getitem__).values())[:MAX_ROWS]
    each = total if total <= MAX_ROWS else MAX_ROWS // len(groups)  # a long summary shows the start of each measure
    rows = [row for group in groups for i in group[:each] for row in table.slice(i, 1).to_pylist()]
    keys = [name for name in rows[0] if name not in SUMMARY_COLUMNS[1:]]
    fixed = [name for name in keys if len(set(table[name].to_pylist())) == 1 and name != "method"]
    names = [name for name in keys if name not in fixed] + ["outcome", "measure", "point", "element", "versus", "where"]
    names += [name for name in ("failed", "left_out") if any(row[name] for row in rows)]
    names = [name for name in names if any(row[name] is not None for row in rows)]
    if constants := describe({name: rows[0][name] for name in fixed}):
        print(constants)
    shown = Table(*(Column(Text(name)) for name in [*names, "value (MCSE)"]), box=None, pad_edge=False)
    for row in rows:
        value = number(*(float("nan") if row[name] is None else row[name] for name in ("value", "mcse")))
        shown.add_row(*(Text("" if row[name] is None else text(row[name])) for name in names), Text(value))
    Console(file=sys.stdout, width=10_000).print(shown)
    if total > len(rows):
        print(f"... and {total - len(rows):,} more rows in summary.csv")


def _claim(claim: dict[str, Any]) -> str:
    detail = "; ".join(filter(None, [verdict_numbers(claim), claim["detail"]]))
    return f"{claim['verdict']:<10} {claim['text']}\n{'':<10} {detail}"


def _progress(record: Record) -> Iterator[str]:
    for line in record.progress[:MAX_CONDITIONS]:
        yield f"{line['condition']}: {line['stored']:,} of {line['wanted']:,} replicates"
    if len(record.progress) > MAX_CONDITIONS:
        yield f"The report has the progress of all {len(record.progress):,} conditions."


def _incidents(record: Record) -> Iterator[str]:
    for incident in record.troubles[:MAX_INCIDENTS]:
        verb = "failed" if incident["kind"] == "error" else "warned"
        places = listing((f"{count:,} at {place}" for place, count in incident["conditions"].items()), 2)
        count = counted(incident["count"], "replicate")
        yield f"{incident['method']} {verb} in {count} ({places}): {incident['message']}"
        if incident["kind"] == "error":
            yield f"  {incident['replay']}"
    if record.troubles:
        more = f"{len(record.troubles) - MAX_INCIDENTS} more, and " if len(record.troubles) > MAX_INCIDENTS else ""
        yield f"{'The report' if 'report.html' in record.outputs else 'run.json'} has {more}the tracebacks."
