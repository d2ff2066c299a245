"""Print the results of a run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from simulator.errors import listing
from simulator.report.words import evidence
from simulator.store.record import Record
from simulator.values import counted

MAX_INCIDENTS, MAX_CONDITIONS = 5, 12


def print_results(folder: Path, record: Record) -> None:
    """Print the summary, the findings, the notes, the claims and the failures, and where the report is."""
    for table in record.overview:
        _print_table(table)
    claims = [_claim(claim) for claim in record.claims]
    blocks = {"Findings": record.findings, "Claims": claims, "Notes": record.notes}
    blocks |= {"Progress": list(_progress(record)), "Failures and warnings": list(_incidents(record))}
    for heading, block in blocks.items():
        if block:
            print(f"\n{heading}", "-" * len(heading), *block, sep="\n")
    name = "report.html" if "report.html" in record.outputs else "summary.csv"
    kind = "Partial report" if record.progress else "Report" if name == "report.html" else "Summary"
    print(f"\n{kind}: {folder / name}", flush=True)


def _print_table(table: dict[str, Any]) -> None:
    print(f"\n{table['title'].rstrip('.')}.", *table["notes"])
    lines = [[_printable(cell) for cell in line] for line in table["lines"]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        print(
            "  ".join(cell + gaps[i] if i < table["keys"] else gaps[i] + cell for i, cell in enumerate(line)).rstrip()
        )
    if not table["is_whole"]:
        print("These are some of the rows; summary.csv has them all.")


def _printable(cell: str) -> str:
    return cell if cell.isprintable() else "".join(char if char.isprintable() else " " for char in cell)


def _claim(claim: dict[str, Any]) -> str:
    return f"{claim['verdict']:<10} {claim['text']}\n{'':<10} {evidence(claim)}"


def _progress(record: Record) -> Iterator[str]:
    for line in record.progress[:MAX_CONDITIONS]:
        yield f"{line['condition']}: {line['stored']:,} of {line['wanted']:,} replicates"
    if len(record.progress) > MAX_CONDITIONS:
        yield f"The report has the progress of all {len(record.progress):,} conditions."


def _incidents(record: Record) -> Iterator[str]:
    for incident in record.troubles[:MAX_INCIDENTS]:
        verb = {"error": "failed", "missing": "gave no value"}.get(incident["kind"], "warned")
        places = listing((f"{count:,} at {place}" for place, count in incident["conditions"].items()), 2)
        count = counted(incident["count"], "replicate")
        source = f", in {incident['function']}" if incident.get("function") in ("generate", "score") else ""
        yield f"{incident['method']} {verb} in {count} ({places}){source}: {incident['message']}"
        if verb != "warned":
            yield f"  {incident['replay']}"
    if any(incident["traceback"] for incident in record.troubles):
        more = f"{len(record.troubles) - MAX_INCIDENTS} more, and " if len(record.troubles) > MAX_INCIDENTS else ""
        yield f"{'The report' if 'report.html' in record.outputs else 'run.json'} has {more}the tracebacks."
