"""Print the results of a run on one screen."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from simulator.errors import listing
from simulator.report.overview import WIDTH, wrapped
from simulator.report.words import evidence
from simulator.store.record import Record
from simulator.values import counted

HEIGHT = 32  # the lines that came during the run take the rest of 40
INDENT = " " * 11

Item = list[str]  # its lines


def print_results(folder: Path, record: Record) -> None:
    """Print a table, then the findings, claims, notes and failures that there is room for, and where the report is."""
    has_report, room = "report.html" in record.outputs, HEIGHT - len(record.overview) - 4
    blocks = _blocks(record, is_brief=False)
    if _height(blocks) > room:
        blocks = _blocks(record, is_brief=True)
    shown = _fitting(blocks, room)
    print("", *record.overview, sep="\n")
    for items in filter(None, shown.values()):
        print("", *(line for item in items for line in item), sep="\n")
    print()
    unconfirmed = sum(claim["verdict"] != "confirmed" for claim in record.claims)
    names = {"claim": "confirmed claim"} if len(shown["claim"]) >= unconfirmed else {}
    counts = {names.get(name, name): len(blocks[name]) - len(shown[name]) for name in blocks}
    rest = [counted(count, f"more {name}") for name, count in counts.items() if count]
    rest += ["the tracebacks"] * any(incident["traceback"] for incident in record.troubles)
    if rest:
        print(f"{'The report' if has_report else 'run.json'} has {listing(rest)}.")
    kind = "Partial report" if record.progress else "Report" if has_report else "Summary"
    print(f"{kind}: {folder / ('report.html' if has_report else 'summary.csv')}", flush=True)


def _blocks(record: Record, is_brief: bool) -> dict[str, list[Item]]:
    """All that could be said, by its kind. Claims that are not confirmed come first."""
    claims = sorted(record.claims, key=lambda claim: ["refuted", "undecided", "confirmed"].index(claim["verdict"]))
    progress = (f"{line['condition']}: {line['stored']:,} of {line['wanted']:,} replicates" for line in record.progress)
    return {
        "finding": [wrapped(finding, "  ") for finding in record.findings],
        "claim": [_claim(claim, is_brief) for claim in claims],
        "note": [wrapped(f"Note: {note}", "  ") for note in record.notes],
        "condition": list(map(wrapped, progress)),
        "problem": list(_incidents(record)),
    }


def _height(blocks: dict[str, list[Item]]) -> int:
    lines = [line for items in blocks.values() for item in items for line in item]
    return sum(map(bool, blocks.values())) + sum(-(-cell_len(line) // WIDTH) for line in lines)


def _fitting(blocks: dict[str, list[Item]], room: int) -> dict[str, list[Item]]:
    """The first items of each block. The blocks take turns, and one stops at an item that does not fit."""
    shown: dict[str, list[Item]] = {name: [] for name in blocks}
    order = ["problem", "finding", "claim", "note", "condition"]
    for number, items in enumerate(zip_longest(*(blocks[name][:room] for name in order))):
        for name, item in zip(order, items, strict=True):
            if item and len(shown[name]) == number and _height(shown | {name: [*shown[name], item]}) <= room:
                shown[name].append(item)
    return shown


def _claim(claim: dict[str, Any], is_brief: bool) -> Item:
    """A verdict with its evidence. A confirmed one can be brief, and then keeps only its caveats."""
    verdict = f"{claim['verdict']:<10} {claim['text']}"
    if is_brief and claim["verdict"] == "confirmed":
        return wrapped(f"{verdict.rstrip('.')}. {claim.get('caveats', '')}", INDENT)
    return wrapped(verdict, INDENT) + wrapped(INDENT + evidence(claim), INDENT)


def _incidents(record: Record) -> Iterator[Item]:
    for incident in record.troubles:
        verb = {"error": "failed", "missing": "gave no value"}.get(incident["kind"], "warned")
        places = listing((f"{count:,} at {place}" for place, count in incident["conditions"].items()), 2)
        count = counted(incident["count"], "replicate")
        source = f", in {incident['function']}" if incident.get("function") in ("generate", "score") else ""
        lines = wrapped(f"{incident['method']} {verb} in {count} ({places}){source}: {incident['message']}", "  ", 4)
        yield [*lines, f"  {incident['replay']}"] if verb == "failed" else lines  # a command is not wrapped
