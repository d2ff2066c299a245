"""Decide which stored work a run may reuse, and say why it cannot reuse the rest."""

import math
from pathlib import Path

from simulator.errors import listing
from simulator.plan.cells import Cell
from simulator.plan.plan import Plan
from simulator.runner.check import Checker
from simulator.runner.compare import Sampled
from simulator.runner.sample import sample
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.store.record import Record
from simulator.study.dependencies import in_words
from simulator.values import grouped

CHECK_SECONDS = 2  # for all methods together, while no code at all has changed


def choose_shelves(checker: Checker, folder: Folder, index: Index, previous: Record | None) -> dict[str, str]:
    """Give each method the stored shelf whose work is still what it would compute, or else a new one.

    A shelf passes if the files and variables that its work used are unchanged, and a sample of its replicates comes
    out the same again. It is then left open in the index. One that fails stays on disk, and may pass later.
    Returns why each method's last shelf failed.
    """
    plan, last = checker.dispatcher.plan, previous.shelves if previous else {}
    candidates = {
        method: sorted(folder.usable_shelves(name), key=lambda shelf: shelf != last.get(method))  # noqa: B023
        for method, name in plan.functions.shelves.items()
    }
    reasons: dict[str, str] = {}
    while candidates:
        shelves = {
            method: stored.pop(0) if stored else folder.new_shelf(plan.functions.shelves[method])
            for method, stored in candidates.items()
        }
        plan.use_shelves(shelves)
        index.open(shelves.values())
        cells = grouped(plan.cells, lambda cell: cell.method)
        failures = {method: why for method in candidates if (why := _changed_input(plan, index, cells[method]))}
        sampled: list[Sampled] = []
        for method in candidates:
            is_last = previous and shelves[method] == last.get(method)
            checker.noisy[method] = set(previous.noisy.get(method, [])) if previous and is_last else set()
            if method not in failures:
                is_unchanged = _has_same_code(plan, index, cells[method], previous)
                seconds = CHECK_SECONDS / len(cells) if is_unchanged else math.inf
                sampled += sample(plan, index, cells[method], seconds, is_new=False)
        for method, mismatch in checker.mismatches(sampled).items():
            failures[method] = f"something that it uses changed: {mismatch}"
        for method in failures:
            index.close(shelves[method])
        reasons = failures | reasons
        candidates = {method: candidates[method] for method in failures}
    return reasons


def _changed_input(plan: Plan, index: Index, cells: list[Cell]) -> str:
    parts = {span.part for cell in cells for span in index.held(cell)}
    if plan.config.has_search:  # its levels are not known yet
        parts = {part for part in index.parts if part.path.parent.name == cells[0].shelf}
    outputs = {key for part in index.parts for key in part.provenance.dependencies if key.startswith("output ")}
    surroundings = plan.study.recorder.surroundings
    changed = surroundings.changed([part.provenance.dependencies for part in parts], outputs)
    return f"{listing(dict.fromkeys(map(in_words, changed)), 3)} changed" if changed else ""


def _has_same_code(plan: Plan, index: Index, cells: list[Cell], previous: Record | None) -> bool:
    """Whether the stored work was computed, or last checked, under the study's code just as it is now."""
    code_hash = plan.functions.code_hash
    if previous and previous.code_hash == code_hash and cells[0].shelf in previous.shelves.values():
        return True
    return all(span.part.provenance.code_hash == code_hash for cell in cells for span in index.held(cell))


def why_missing(plan: Plan, cells: list[Cell], index: Index, previous: Record | None) -> str:
    """Why a method has work to do, from what changed since the last run."""
    method, shelf, functions = cells[0].method, cells[0].shelf, plan.functions
    if previous is None or not previous.fingerprints:
        return "first run"
    if method not in previous.fingerprints:
        return "new method"
    reasons = []
    if not any(part.path.parent.name == shelf for part in index.parts):
        if not previous.code_hash:
            return "release 0.1.0 did not record all that its work used; that work is kept until `simulator clean`"
        for name in (function.name for function in functions.behind(method)):
            if previous.fingerprints.get(name) != functions.fingerprints[name].digest:
                reasons.append(_edit(name, previous.definitions.get(name), functions.fingerprints[name].definitions))
        for name in _differing(previous.depends, functions.depends):
            reasons.append(f"{name}, under `depends`, changed")
        if previous.config.get("seed") != plan.config.seed:
            reasons.append("the seed changed")
        for name, version in functions.versions.items():
            if previous.versions.get(name, version) != version:
                reasons.append(f"{name} went from {previous.versions[name]} to {version}")
    for path, hashed in plan.design.levels.files.items():
        if previous.data_files.get(path, hashed) != hashed:
            reasons.append(f"{Path(path).name} changed")
    if any(path.parent.name == shelf for path in index.damaged):
        reasons.append("stored parts were damaged")
    if reasons:
        return "; ".join(dict.fromkeys(reasons))
    return "new replicates, levels or options" if previous.status == "complete" else "not stored yet"


def _edit(function: str, before: dict[str, str] | None, now: dict[str, str]) -> str:
    """What changed in a function's code, as far as the last run recorded that."""
    names = _differing(before, now) if before else []
    if function in names:
        return f"{function} changed"
    return f"{listing(names, 3)} changed, which {function} uses" if names else f"{function} or what it uses changed"


def _differing(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [name for name in now | before if before.get(name) != now.get(name)]
