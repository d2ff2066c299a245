"""Bring the store up to a plan: say what is reused, probe what is new, and compute the rest."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from simulator.errors import RunError, listing
from simulator.experiment import Experiment
from simulator.measure.incidents import replay_command, troubles
from simulator.measure.precision import checkpoints, is_precise, target_rows
from simulator.measure.references import wanted_outcomes
from simulator.plan.design import Cell
from simulator.plan.plan import Plan
from simulator.plan.streams import LARGEST_BLOCK
from simulator.publish import summarising
from simulator.runner.pool import Pool
from simulator.runner.runner import Runner, probe_methods
from simulator.runner.schedule import share, size
from simulator.runner.simulation import Work
from simulator.store.folder import Folder
from simulator.store.index import Index, Range
from simulator.terminal import Terminal
from simulator.values import describe, grouped


class Simulate:
    def __init__(self, experiment: Experiment, folder: Folder, index: Index, pool: Pool, terminal: Terminal) -> None:
        assert experiment.plan
        self.experiment, self.plan, self.folder, self.index = experiment, experiment.plan, folder, index
        self.pool, self.terminal, self.previous = pool, terminal, folder.record()
        self.runner = Runner(self.plan, pool, index, folder.scratch)
        self.replay_folder: Path | None = None if self.plan.config.study == "functions" else folder.path
        self.explained: set[str] = set()
        self.computed, self.seconds = 0, 0.0

    def probe(self) -> None:
        """Check the config against the methods' outcomes, stored or probed, and only then clear the old outputs."""
        types = self.index.types(self.plan.cells)
        stored = {part.path.parent.name for part in self.index.parts}
        new = [name for name, shelf in self.plan.shelves.items() if shelf not in stored or not types[name]]
        known = [name for own in types.values() for name in own]
        probes = probe_methods(self.plan, self.pool, self.runner.job, new, wanted_outcomes(self.plan.config), known)
        types |= {method: types[method] | found.types for method, found in probes.items()}
        if all(types.values()):
            self.experiment.check(types)
        self.folder.begin(self.experiment.record)
        for method, found in sorted(probes.items()):
            if found.failure and not types[method]:
                cell, incident = found.failure
                advice = f"To debug: {replay_command(self.replay_folder, cell, 0)}"
                raise RunError(f"{method} failed on every replicate that was tried.\n{incident.traceback}\n{advice}")

    def run(self, shard: tuple[int, int] | None, retry_failed: bool) -> None:
        cells = self.plan.cells
        if self.plan.config.precision and shard:
            cells = [cell for cell in cells if cell.condition % shard[1] == shard[0] - 1]
        spans = {cell: (0, cell.replicates) for cell in cells}
        if shard and not self.plan.config.precision:
            few = self.plan.vectorised and len(self.plan.conditions) < 10 * shard[1]  # else the shares even out anyway
            largest, otherwise = (
                self.runner.largest_blocks() if few else {},
                LARGEST_BLOCK if self.plan.vectorised else 1,
            )
            spans = {c: share(c.condition, c.replicates, shard, largest.get(c.condition, otherwise)) for c in cells}
        if retry_failed:
            self._compute(lambda cell: self._failed(cell, *spans.get(cell, (0, 0))), "retrying failed replicates")
        if self.plan.config.precision:
            self._reach_precision(cells)
        else:
            self._compute(lambda cell: self.index.missing(cell, *spans[cell]))
        self._check_finished(shard is None)

    def _failed(self, cell: Cell, start: int, stop: int) -> list[Range]:
        found = (gap for incident, ranges in self.index.incidents(cell) if incident.kind == "error" for gap in ranges)
        return sorted((max(a, start), min(b, stop)) for a, b in found if a < stop and b > start)

    def _compute(self, gaps: Callable[[Cell], list[Range]], reason: str = "") -> None:
        if not (works := self.runner.missing(gaps)):
            return
        self._explain(works, reason)
        self.pool.share(self.plan.levels.files)
        total, began = sum(map(size, works)), time.perf_counter()
        with self.terminal.progress(total) as self.runner.advance:
            self.runner.run(works)
        self.computed, self.seconds = self.computed + total, self.seconds + time.perf_counter() - began

    def _reach_precision(self, cells: list[Cell]) -> None:
        config, precision = self.plan.config, self.plan.config.precision
        assert precision
        active = dict.fromkeys(cells)

        def gaps(cell: Cell) -> list[Range]:
            return self.index.missing(cell, 0, cell.replicates) if cell in active else []

        for count in checkpoints(config.replicates):
            for cell in active:
                cell.replicates = count
            self._compute(gaps)
            if self.runner.killers or not active:
                return
            with summarising(self.experiment, self.index, self.pool.threads(), list(active)) as summariser:
                rows = target_rows(summariser, config, precision)
            imprecise = {row.cell.condition for row in rows if not is_precise(row.estimate, precision.mcse)}
            active = {cell: None for cell in active if cell.condition in imprecise}
        if active:
            capped = dict.fromkeys(describe(cell.levels) or "the only one" for cell in active)
            self.experiment.record["run_notes"] = [
                f"{len(capped)} condition{'s' * (len(capped) > 1)} hit the cap of {config.replicates:,} replicates "
                f"before a trusted MCSE of {precision.mcse:g}: {listing((f'({name})' for name in capped), 10)}."
            ]

    def _explain(self, works: list[Work], reason: str) -> None:
        counts = dict.fromkeys(self.plan.methods, 0)
        for work in works:
            for analysis in work.analyses:
                counts[analysis.cell.method] += work.stop - work.start
        held = grouped(self.plan.cells, lambda cell: cell.method)
        for method in (name for name in counts if name not in self.explained):
            stored = sum(piece.stop - piece.start for cell in held[method] for piece in self.index.held(cell))
            reusing = [f"reusing {stored:,} stored replicates"] * bool(stored)
            until = " to begin with" * bool(self.plan.config.precision)
            why = reason or _reason(self.plan, method, self.previous, self.index)
            computing = [f"computing {counts[method]:,}{' replicates' * (not stored)}{until} ({why})"] * bool(
                counts[method]
            )
            if reusing or computing:
                self.terminal.say(f"{method}: {', '.join(reusing + computing)}")
            self.explained.add(method)

    def _check_finished(self, whole: bool) -> None:
        if killers := self.runner.killers:
            lines = []
            for cell, start, stop, out_of_memory in killers:
                which = f"replicate {start}" if stop == start + 1 else f"replicates {start} to {stop - 1}"
                lines.append(f"  {cell}, {which}: the worker {'ran out of memory' if out_of_memory else 'died'}")
                lines.append(f"    {replay_command(self.replay_folder, cell, start)}")
            given_up = dict.fromkeys(killer.cell for killer in killers if self.runner.abandoned(killer.cell))
            rest = f", apart from the rest of {'; '.join(map(str, given_up))}" if given_up else ""
            raise RunError(
                "\n".join(["This work kept killing its worker:", *lines, f"All other work is stored{rest}."])
            )
        for method, own in self.index.types(self.plan.cells).items() if whole else ():
            if not own:
                cells = [cell for cell in self.plan.cells if cell.method == method]
                found = [t for t in troubles(self.index, cells, self.replay_folder) if t.kind == "error"]
                detail = "".join(
                    f"\n{t.traceback}\nTo debug: {t.replay}\nTo try again: --retry-failed" for t in found[:1]
                )
                raise RunError(f"{method} gave no outcome for any replicate.{detail}")


def _reason(plan: Plan, method: str, previous: dict[str, Any], index: Index) -> str:
    """Why a method has work to do, from what changed since the last run."""
    before = previous.get("fingerprints", {})
    reasons = []
    if not any(part.path.parent.name == plan.shelves[method] for part in index.parts) and method in before:
        names = ("prepare", "generate", method, "score")
        reasons += [
            f"{name} or what it uses changed" for name in names if before.get(name) != plan.fingerprints.get(name)
        ]
        reasons += ["the seed changed"] * (previous["config"].get("seed") != plan.config.seed)
        old = previous["versions"]
        reasons += [
            f"{name} went from {old[name]} to {new}" for name, new in plan.versions.items() if old.get(name, new) != new
        ]
    files = previous.get("data_files", {})
    reasons += [f"{Path(path).name} changed" for path, sha in plan.levels.files.items() if files.get(path, sha) != sha]
    reasons += ["stored parts were damaged"] * any(path.parent.name == plan.shelves[method] for path in index.damaged)
    if reasons or method not in before:
        return "; ".join(reasons) or ("new method" if before else "first run")
    return "new replicates, levels or options" if previous["status"] == "complete" else "not stored yet"
