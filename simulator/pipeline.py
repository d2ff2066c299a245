"""One run, from its config to its report."""

import os
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from simulator.adaptive.precision import reach_precision
from simulator.adaptive.search import search
from simulator.config.document import Document
from simulator.errors import Mistakes, listing
from simulator.measure.reader import Reader, reading
from simulator.outputs.drawings import bind_drawing
from simulator.outputs.write import Report, retitle, write_outputs
from simulator.plan.cells import Cell
from simulator.plan.plan import Plan
from simulator.report.choose import Drawing
from simulator.runner import blocks
from simulator.runner.check import Checker, Mismatch, refusal
from simulator.runner.dispatch import Dispatcher
from simulator.runner.fill import Filler
from simulator.runner.log import Log
from simulator.runner.pool import Pool, usable_cores
from simulator.runner.reuse import choose_shelves, why_missing
from simulator.runner.sample import sample
from simulator.runner.trial import SHORT_RUN
from simulator.store.clean import superseded_bytes
from simulator.store.describe import is_current, parts_hash, record_of, stamp
from simulator.store.folder import Folder, Outputs
from simulator.store.index import Index
from simulator.store.parts import OutcomeType
from simulator.store.record import Record
from simulator.study.study import Study, load_study
from simulator.validate.config import check_names
from simulator.validate.hooks import Hooks
from simulator.validate.methods import try_and_check
from simulator.values import duration, file_size, grouped

MUCH_SPACE = 10**8
CHECK_SECONDS, CHECK_FRACTION = 0.5, 0.02  # the check of new work may take this long, or this much of its time


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to run, as against what to run."""

    shard: tuple[int, int] | None = None
    retry_failed: bool = False
    report: bool = True


def run(document: Document, folder: Folder, pool: Pool, options: Options, log: Log) -> Study:
    """Bring a results folder up to date with a config. Returns the study that was run."""
    plan = checked_plan(document)
    if exclusions := plan.design.exclusions():
        log.say(exclusions)
    stages = Stages(plan, folder, pool, options, log)
    with folder.locked(options.shard), stages.dispatcher.naming_interrupted_calls():
        stages.find_reusable_work()
        if stages.is_up_to_date():
            changed = "Only the title or the description" if retitle(folder, plan.config, document) else "Nothing"
            log.say(f"{changed} has changed: reusing the stored results.")
            return plan.study
        stages.try_new_methods()
        stages.compute_missing_work()
        if options.shard:
            log.say("Shard {}/{} is stored. When all have run, run the config without --shard.".format(*options.shard))
            return plan.study
        stages.check_new_work()
        pool.close()
        stages.write_outputs()
    return plan.study


def checked_plan(document: Document) -> Plan:
    """The plan of a config. Raises all the mistakes that can be seen without any replicates."""
    config, study = load_study(document)
    with Mistakes() as mistakes:
        with mistakes.noting():
            plan = Plan(document, config, study)
            Hooks(plan).validate()
        check_names(document, config, study)
    return plan


class Stages:
    """The steps of `run`, and what they hand on to each other."""

    def __init__(self, plan: Plan, folder: Folder, pool: Pool, options: Options, log: Log) -> None:
        self.plan, self.folder, self.options, self.log = plan, folder, options, log
        self.hooks, self.dispatcher = Hooks(plan), Dispatcher(plan, pool, log, folder.shown, bool(options.shard))
        self.checker, self.cores = Checker(self.dispatcher), min(pool.jobs, usable_cores())
        self.index = Index(folder.parts, verify=not options.shard)  # the run that follows the shards checks every byte
        self.previous: Record | None = None
        self.reasons: dict[str, str] = {}  # why a method's stored work is not reused
        self.notes: list[str] = []
        self.seconds = 0.0  # of computing, with that of earlier runs whose work is reused

    def find_reusable_work(self) -> None:
        """Open the stored work that is still right, and delete what is damaged."""
        self.previous = self.folder.record()
        if self.previous and self._is_another_config(self.previous):
            self.log.say(
                f"Note: {self.folder.shown} holds the results of another config, {self.previous.config_file}. This run "
                "takes the folder over; that config's replicates stay stored. Use --out to keep the two apart."
            )
        self.reasons = choose_shelves(self.checker, self.folder, self.index, self.previous)
        if self.previous and any(map(self.index.held, self.plan.cells)):
            self.seconds = self.previous.timing.get("seconds", 0)
        if not self.options.shard:
            for path in self.index.damaged:
                self.log.say(f"Discarding a damaged part: {path}")
                path.unlink()

    def _is_another_config(self, previous: Record) -> bool:
        """Whether the last run's config is another file, and not this one before the project was moved or copied."""
        now = self._record()
        if not now.config_file or previous.config_file in (None, now.config_file):
            return False
        return Path(str(previous.config_file)).exists() and previous.config_from_here != now.config_from_here

    def _record(self) -> Record:
        file = self.plan.document.file
        has_path = file and file.drive == self.folder.path.drive
        noisy = {method: sorted(names) for method, names in self.checker.noisy.items() if names}
        from_here = os.path.relpath(file, self.folder.path.resolve()) if file and has_path else None
        return replace(record_of(self.plan), config_from_here=from_here, noisy=noisy)

    def is_up_to_date(self) -> bool:
        """Whether there is nothing to do."""
        needs_report = self.options.report and not self.options.shard
        return not self.options.retry_failed and is_current(self.plan, self.folder, self.index, needs_report)

    def try_new_methods(self) -> None:
        """Try the methods that have no stored work, and check the config against every method's outcomes."""
        plan, advice = self.plan, "The earlier results are unchanged. To debug, run with another --out."
        self.hooks.add_exact_values()
        if self.previous is None or self.previous.status != "complete":
            self._begin()
            advice = ""
        stored: dict[str, list[OutcomeType]] = {method: [] for method in plan.functions.methods}
        for cell in plan.cells:
            stored[cell.method] += self.index.outcome_types(cell)
        try_and_check(self.checker, stored, advice)
        for entry in plan.config.figures:
            for name in entry.keys() & set(plan.study.drawings()):
                bind_drawing(self.hooks, Drawing(name, entry[name]))

    def _begin(self) -> None:
        if not self.folder.has_begun:
            cells = [replace(cell, replicates=self.plan.config.replicates) for cell in self.plan.cells]
            self.folder.begin(self._record(), cells)

    def compute_missing_work(self) -> None:
        """Compute what the store lacks."""
        plan, shard = self.plan, self.options.shard
        filler = Filler(
            self.dispatcher, self.index, self.folder.scratch, self._reason, self._begin, self.options.retry_failed
        )
        if precision := plan.config.precision:
            cells = [cell for cell in plan.cells if not shard or cell.condition % shard[1] == shard[0] - 1]
            self.notes = reach_precision(plan, cells, precision, filler.fill, self._reading) if cells else []
        else:
            filler.fill(plan.cells, shard)
        if not shard:
            self.notes += search(plan, filler.fill, self._reading, self.hooks.is_possible)
            filler.require_outcomes()
        self.seconds += filler.seconds
        if filler.computed:
            self.log.say(f"Computed {filler.computed:,} replicates in {duration(filler.seconds)}.")
        else:
            self.log.say("Reusing the stored replicates: none are missing.")

    def _reason(self, method: str) -> str:
        cells = [cell for cell in self.plan.cells if cell.method == method]
        return self.reasons.get(method) or why_missing(self.plan, cells, self.index, self.previous)

    def _reading(self) -> AbstractContextManager[Reader]:
        return reading(self.plan.experiment, self.index, self.cores)

    def check_new_work(self) -> None:
        """Compute a sample of new work again. If it differs, compute everything plainly; if it still does, refuse."""
        if self.previous and self.previous.parts_hash == parts_hash(self.index):
            return
        self.log.step("Computing a few replicates again, as a check")
        if mismatches := self._mismatches():
            self._set_work_aside(mismatches)
            self.compute_missing_work()
            if mismatches := self._mismatches():
                raise refusal(mismatches)
        by_method = grouped(self.plan.cells, lambda cell: cell.method).values()
        blocks.require_independent(self.checker, self.index, [cell for alike in by_method for cell in _ends(alike)])

    def _mismatches(self) -> dict[str, Mismatch]:
        by_method = grouped(self.plan.cells, lambda cell: cell.method)
        seconds = max(CHECK_SECONDS, CHECK_FRACTION * self.seconds * self.dispatcher.pool.workers()) / len(by_method)
        samples = [sample(self.plan, self.index, cells, seconds, is_new=True) for cells in by_method.values()]
        mismatches = self.checker.mismatches([sampled for found in samples for sampled in found])
        for method in by_method if mismatches and self.seconds < 2 * SHORT_RUN else mismatches:
            self.folder.reject(by_method[method][0].shelf)  # if all are, the next run meets the same leak between them
        return mismatches

    def _set_work_aside(self, mismatches: dict[str, Mismatch]) -> None:
        """Begin again on new shelves. All methods do, since one may have left something behind for another."""
        for shelf in {cell.shelf for cell in self.plan.cells}:
            self.index.close(shelf)
        shelves = self.plan.functions.shelves
        self.plan.use_shelves({method: self.folder.new_shelf(name) for method, name in shelves.items()})
        self.reasons = dict.fromkeys(shelves, f"computed again alone, {next(iter(mismatches.values()))}")
        self.dispatcher.is_plain, self.notes = True, []

    def write_outputs(self) -> None:
        """Write the outputs, and put them in place with what they were made from."""
        plan, folder, index, recorder = self.plan, self.folder, self.index, self.plan.study.recorder
        kept = (
            self.previous if self.previous and not recorder.surroundings.changed([self.previous.dependencies]) else None
        )
        report = Report(self.hooks, earlier=folder if kept else None) if self.options.report else None
        timing = {"finished": time.strftime("%Y-%m-%d %H:%M %Z"), "seconds": self.seconds}
        record = replace(self._record(), timing=timing, run_notes=self.notes + self.checker.notes())
        outputs = Outputs(folder.scratch / "outputs")
        record = write_outputs(outputs, plan.experiment, record, index, folder.shown, report, self.cores, self.log)
        fingerprints = plan.functions.fingerprints
        called_here = fingerprints.keys() - {function.name for function in plan.functions.simulating}
        recorder.note_literals(text for name in called_here for text in fingerprints[name].strings)
        record = replace(
            record,
            dependencies=(kept.dependencies if kept and report else {}) | recorder.dependencies(),
            parts_hash=parts_hash(index),
            stamp=stamp(plan, record, folder, index),
        )
        folder.finish(outputs, record, plan.cells + plan.added)
        if failed := dict.fromkeys(trouble["method"] for trouble in record.troubles if trouble["kind"] == "error"):
            self.log.say(f"Some replicates of {listing(failed)} failed.")
        if (superseded := superseded_bytes(folder, index, plan.cells + plan.added)) > MUCH_SPACE:
            self.log.say(f"Superseded work takes {file_size(superseded)}. `simulator clean` on this folder frees it.")


def _ends(cells: list[Cell]) -> list[Cell]:
    """One cell of the first condition and one of the last."""
    return list({cell.condition: cell for cell in (cells[0], cells[-1])}.values())
