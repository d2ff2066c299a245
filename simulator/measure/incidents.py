"""Total the errors and warnings of a run: by method and message, and within that by condition."""

import os
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from simulator.plan.design import Cell
from simulator.store.index import Index
from simulator.values import describe, text


@dataclass
class Trouble:
    kind: str
    method: str
    message: str
    traceback: str
    replay: str
    count: int = 0
    conditions: dict[str, int] = field(default_factory=dict)


def replay_command(folder: Path | None, cell: Cell, replicate: int) -> str:
    """The command that runs a replicate again; without a folder, the Python call for a study in a notebook."""
    if folder is None:
        levels = "".join(f", {name}={label!r}" for name, label in cell.labels.items())
        return f"results.replay({cell.method!r}, {replicate}{levels})"
    words = ["simulator", "replay", str(folder), "--method", cell.method, "--replicate", str(replicate)]
    words += [word for name, label in cell.labels.items() for word in ("--at", f"{name}={text(label)}")]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def troubles(index: Index, cells: list[Cell], folder: Path | None) -> list[Trouble]:
    found: dict[tuple[str, str, str], Trouble] = {}
    for cell in cells:
        for incident, ranges in index.incidents(cell):
            key, count = (incident.kind, cell.method, incident.group), sum(stop - start for start, stop in ranges)
            if key not in found:
                replay = replay_command(folder, cell, ranges[0][0])
                found[key] = Trouble(incident.kind, cell.method, incident.message, incident.traceback, replay)
            trouble, condition = found[key], describe(cell.labels) or "the only condition"
            trouble.count += count
            trouble.conditions[condition] = trouble.conditions.get(condition, 0) + count
    return sorted(found.values(), key=lambda trouble: (trouble.kind, -trouble.count))
