"""One run, from its config to its report."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from simulator.config.document import Document
from simulator.errors import RunError, listing
from simulator.measure.catalog import Catalog
from simulator.measure.precision import reach_precision
from simulator.measure.reader import Reader, reading
from simulator.measure.search import search
from simulator.measure.summary import summarise
from simulator.outputs.describe import is_current, parts_hash, record_of, stamp
from simulator.outputs.write import bind_drawing, write_replicates, write_report, write_summary
from simulator.plan.plan import Plan
from simulator.report.choose import Drawing
from simulator.runner.caches import OwnFiles
from simulator.runner.dispatch import Dispatcher
from simulator.runner.fill import Filler
from simulator.runner.hooks import Hooks
from simulator.runner.log import Log, replay_command
from simulator.runner.pool import Pool, usable_cores
from simulator.runner.reuse import choose_shelves, why_missing
from simulator.runner.trial import try_methods
from simulator.store.clean import superseded_bytes
from simulator.store.folder import Folder, Outputs
from simulator.store.index import Index
from simulator.store.parts import OutcomeType
from simulator.store.record import Record
from simulator.study.study import Study, load_study
from simulator.validate.config import check_against, check_names, wanted_outcomes
from simulator.values import duration, file_size, grouped

MUCH_SPACE = 10**8


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to run, as against what to run."""

    shard: tuple[int, int] | None = None
    retry_failed: bool = False
    report: bool = True


def run(document: Document, folder: Folder, pool: Pool, options: Options, log: Log) -> Study:
    """Bring a results folder up to date with a config. Returns the study that was run."""
    config, study = load_study(document)  # config
    plan = Plan(document, config, study)  # plan
    stages = Stages(plan, folder, pool, options, log)
    stages.check_config()
    with folder.locked(options.shard), stages.dispatcher.naming_interrupted_calls():
        stages.find_reusable_work()
        if stages.is_up_to_date():
            log.say("Nothing has changed: reusing the stored results.")
            return study
        stages.try_new_methods()  # run
        stages.compute_missing_work()  # store
        if options.shard:
            log.say("Shard {}/{} is stored. When all have run, run the config without --shard.".format(*options.shard))
            return study
        outputs, experiment = Outputs(folder.scratch / "outputs"), plan.experiment
        with stages.reading() as reader:
            summary = summarise(experiment, reader)  # measure
            record = write_summary(outputs, experiment, stages.record(), summary, reader, folder.shown)
            if options.report:
                record = write_report(
                    outputs, experiment, record, summary, reader, stages.hooks, stages.earlier()
                )  # report
        stages.finish(outputs, record)
    return study


class Stages:
    """The steps of `run`, and what they hand on to each other."""

    def __init__(self, plan: Plan, folder: Folder, pool: Pool, options: Options, log: Log) -> None:
        self.plan, self.folder, self.pool, self.options, self.log = plan, folder, pool, options, log
        self.hooks, self.dispatcher = Hooks(plan), Dispatcher(plan, pool, log, folder.shown)
        self.index = Index(folder.parts, verify=not options.shard)  # the run that follows the shards checks every byte
        self.previous: Record | None = None
        self.own_files = OwnFiles(plan)
        self.reasons: dict[str, str] = {}  # why a method's stored work is not reused
        self.notes: list[str] = []
        self._kept_dependencies: dict[str, str] = {}
        self.seconds = 0.0  # of computing, with that of earlier runs whose work is reused

    def check_config(self) -> None:
        """Make the checks that need no replicates."""
        self.hooks.validate()
        check_names(self.plan.document, self.plan.config, self.plan.study)
        if exclusions := self.plan.design.exclusions():
            self.log.say(exclusions)

    def find_reusable_work(self) -> None:
        """Open the stored work that is still right, and delete what is damaged."""
        self.previous, file = self.folder.record(), self.plan.document.file
        if self.previous and file and self.previous.config_file not in (None, str(file)):
            self.log.say(
                f"Note: {self.folder.shown} holds the results of another config, {self.previous.config_file}. This run "
                "takes the folder over; that config's replicates stay stored. Use --out to keep the two apart."
            )
        self.own_files.begin(self.previous.written if self.previous else {})
        self.reasons = choose_shelves(self.dispatcher, self.folder, self.index, self.previous)
        if self.previous and any(map(self.index.held, self.plan.cells)):
            self.seconds = self.previous.timing.get("seconds", 0)
        if not self.options.shard:
            for path in self.index.damaged:
                self.log.say(f"Discarding a damaged part: {path}")
                path.unlink()

    def is_up_to_date(self) -> bool:
        """Whether there is nothing to do."""
        needs_report = self.options.report and not self.options.shard
        return not self.options.retry_failed and is_current(self.plan, self.folder, self.index, needs_report)

    def try_new_methods(self) -> None:
        """Try the methods that have no stored work, and check the config against every method's outcomes."""
        plan, was_finished = self.plan, self.previous is not None and self.previous.status == "complete"
        self.hooks.add_exact_values()
        if not was_finished:
            self._begin()
        types: dict[str, list[OutcomeType]] = {method: [] for method in plan.functions.methods}
        for cell in plan.cells:
            types[cell.method] += self.index.outcome_types(cell)
        known = {seen.outcome for own in types.values() for seen in own}
        new = [method for method in plan.functions.methods if not types[method]]
        self.pool.start(self.pool.jobs if new else 0)
        trials = try_methods(self.dispatcher, new, wanted_outcomes(plan.experiment), known)
        for method, trial in trials.items():
            if trial.failure and not types[method]:
                cell, incident = trial.failure
                advice = f"To debug: {replay_command(self.dispatcher.folder, cell, 0)}"
                if was_finished:
                    advice = "The earlier results are unchanged. To debug, run with another --out."
                raise RunError(f"{method} failed on every replicate that was tried.\n{incident.traceback}\n{advice}")
            types[method] += trial.types
        if all(types.values()):
            check_against(plan.experiment, record_of(plan).study, Catalog.from_trials(plan.experiment, types))
        for entry in plan.config.figures:
            for name in entry.keys() & set(plan.study.drawings()):
                bind_drawing(self.hooks, Drawing(name, entry[name]))

    def _begin(self) -> None:
        cells = [replace(cell, replicates=self.plan.config.replicates) for cell in self.plan.cells]
        self.folder.begin(replace(record_of(self.plan), written=self.own_files.written), cells)

    def compute_missing_work(self) -> None:
        """Compute what the store lacks, and check a sample of all that has not been checked before."""
        plan, shard, by_method = self.plan, self.options.shard, grouped(self.plan.cells, lambda cell: cell.method)

        def reason(method: str) -> str:
            return self.reasons.get(method) or why_missing(plan, by_method[method], self.index, self.previous)

        filler = Filler(
            self.dispatcher,
            self.index,
            self.folder.scratch,
            self.own_files,
            reason,
            self._begin,
            self.options.retry_failed,
        )
        if precision := plan.config.precision:
            cells = [cell for cell in plan.cells if not shard or cell.condition % shard[1] == shard[0] - 1]
            if cells:
                self.notes += reach_precision(
                    replace(plan.experiment, cells=cells), precision, filler.fill, self.reading
                )
        else:
            filler.fill(plan.cells, shard)
        if not shard:
            self.notes += search(plan, filler.fill, self.reading, self.hooks.is_possible)
        if not shard and (self.previous is None or self.previous.parts_hash != parts_hash(self.index)):
            filler.require_sound()
        self.seconds += filler.seconds
        if filler.computed:
            self.log.say(f"Computed {filler.computed:,} replicates in {duration(filler.seconds)}.")
        else:
            self.log.say("Reusing the stored replicates: none are missing.")

    def reading(self) -> AbstractContextManager[Reader]:
        """A reader of the stored outcomes."""
        return reading(self.plan.experiment, self.index, min(self.pool.jobs, usable_cores()))

    def earlier(self) -> Folder | None:
        """The folder, if its figures may be kept: nothing has changed that the study's drawings used."""
        recorder = self.plan.study.recorder
        if self.previous is None or recorder.surroundings.changed([self.previous.dependencies]):
            return None
        self._kept_dependencies = self.previous.dependencies
        return self.folder

    def record(self) -> Record:
        """The record of the run, before its findings."""
        timing = {"finished": time.strftime("%Y-%m-%d %H:%M %Z"), "seconds": self.seconds}
        return replace(record_of(self.plan), timing=timing, written=self.own_files.written, run_notes=self.notes)

    def finish(self, outputs: Outputs, record: Record) -> None:
        """Put the outputs in place, with what they were made from."""
        plan, folder, index = self.plan, self.folder, self.index
        write_replicates(outputs, index, plan.cells)
        fingerprints = plan.functions.fingerprints
        own = fingerprints.keys() - {function.name for function in plan.functions.simulating}
        plan.study.recorder.note_strings(text for name in own for text in fingerprints[name].strings)
        record = replace(
            record,
            dependencies=self._kept_dependencies | plan.study.recorder.dependencies(),
            parts_hash=parts_hash(index),
            stamp=stamp(plan, record, folder, index),
        )
        cells = plan.cells + plan.added
        folder.finish(outputs, record, cells)
        if failed := dict.fromkeys(own["method"] for own in record.troubles if own["kind"] == "error"):
            self.log.say(f"Some replicates of {listing(failed)} failed.")
        if (superseded := superseded_bytes(folder, index, cells)) > MUCH_SPACE:
            self.log.say(f"Superseded work takes {file_size(superseded)}. `simulator clean` on this folder frees it.")
