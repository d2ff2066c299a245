"""An experiment as the summary and the report need it: from a plan, from a results folder, or from a table."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simulator import __version__
from simulator.config.document import Document
from simulator.config.model import Config, Selection, checked, entries
from simulator.errors import InputError, user_traceback
from simulator.measure import forms
from simulator.measure.outline import Outline
from simulator.measure.precision import target_rows
from simulator.measure.references import References
from simulator.measure.rows import Row, narrow, select, unmatched
from simulator.measure.summary import Summariser
from simulator.plan.design import Cell, parameter_names
from simulator.plan.levels import SUPPLIED
from simulator.plan.plan import Plan
from simulator.plan.streams import FIRST_BLOCK, generator
from simulator.report import layout
from simulator.report.layout import Layout
from simulator.report.notes import likely_slips
from simulator.runner.runner import whole_conditions
from simulator.runner.simulation import Simulation
from simulator.store.folder import Folder
from simulator.store.parts import Types
from simulator.study.study import Function
from simulator.values import describe


@dataclass
class Experiment:
    document: Document
    config: Config
    cells: list[Cell]
    record: dict[str, Any]  # what run.json says about it
    plan: Plan | None = None
    measures: dict[str, Function] = field(default_factory=dict)  # the study's own

    @classmethod
    def from_plan(cls, plan: Plan) -> "Experiment":
        study, document = plan.study, plan.document
        functions = {name: study.function(name) for name in [*study.public(), *plan.fingerprints]}
        drawings = [name for name, function in functions.items() if [*function.parameters][:1] == ["ax"]]
        methods = [name for name in study.public() if name not in drawings]
        parameters = [p for name in methods for p in study.function(name, 1).parameters]
        parameters += [p for maker in plan.makers for p in maker.parameters]
        about = {
            "name": study.name,
            "about": study.about,
            "functions": {name: functions[name].summary for name in plan.fingerprints},
            "parameters": [name for name in dict.fromkeys(parameters) if name not in SUPPLIED],
            "methods": methods,
            "drawings": drawings,
        }
        record = {
            "name": document.name,
            "config": document.data,
            "config_folder": str(document.folder),
            "study": about,
            "fingerprints": plan.fingerprints,
            "data_files": plan.levels.files,
            "versions": plan.versions | {"simulator": __version__},
            "reproduce": f"Save the config below beside the study {study.name}, and give it to `simulator run`.",
        }
        used = [name for _, name, _ in entries("measures", plan.config.measures) if name not in forms.KINDS]
        experiment = cls(
            document, plan.config, plan.cells, record, plan, {n: functions[n] for n in used if n in methods}
        )
        experiment.check_names()
        return experiment

    @classmethod
    def from_folder(cls, folder: Folder) -> "Experiment":
        """Read a finished run back. The study is loaded only if measures or drawings of its own need it."""
        record = folder.existing_record()
        try:
            cells = [Cell(**cell) for cell in json.loads((folder.own / "cells.json").read_bytes())]
        except (OSError, ValueError):
            raise folder.unfinished() from None
        document = stored_document(folder)
        experiment = cls(document, config := checked(document), cells, record)
        own = [name for _, name, _ in entries("measures", config.measures) if name not in forms.KINDS]
        if own or any(name not in layout.KINDS for _, name, _ in entries("figures", config.figures)):
            try:
                current = cls.from_plan(Plan(document))
                if [(c.shelf, c.key) for c in current.cells] != [(c.shelf, c.key) for c in cells]:
                    raise InputError("it has changed since the run.")
                experiment.plan, experiment.measures = current.plan, current.measures
            except InputError as error:
                if own:
                    raise InputError(
                        f"The measure {own[0]} needs the study, but {error} Run the config again."
                    ) from None
        return experiment

    def cells_json(self) -> bytes:
        return json.dumps([vars(cell) for cell in self.cells], ensure_ascii=False).encode()

    def outline(self, types: dict[str, Types], cells: list[Cell] | None = None, **more: Any) -> Outline:
        return Outline(self.document, cells or self.cells, types, self.measures, **more)

    def check_names(self) -> None:
        """The checks that need no outcomes."""
        outline = self.outline({})
        for place, kind, measure in entries("measures", self.config.measures):
            outline.check(place, kind, measure)
        for place, kind, figure in entries("figures", self.config.figures):
            layout.check_kind(self.document, place, kind, figure, self.record["study"]["drawings"])

    def check(self, types: dict[str, Types]) -> list[str]:
        """Go through measures, precision, claims and figures with empty rows, to find mistakes before the run.

        Returns what is allowed but may be a slip.
        """
        summariser = Summariser(self.outline(types))
        rows = summariser.summary(self.config)
        references = self.references(rows)
        references.check(self.config)
        if precision := self.config.precision:
            references.selection(("precision",), precision, [*references.quantities, *summariser.outline.outcomes])
            if not target_rows(summariser, self.config, precision):
                raise self.document.error(("precision",), "its filter matches no results.")
        figures = layout.layouts(self.config, rows, summariser.outline, references) if self.config.figures else []
        for own in figures:
            if own.kind not in layout.KINDS:
                self.drawing(own)
        selections: list[tuple[str, Selection]] = [
            (f"Claim {i}", claim) for i, claim in enumerate(self.config.claims, 1)
        ]
        selections += [(f"Figure {i}", own.settings) for i, own in enumerate(figures, 1) if own.problem]
        empty = [(name, own) for name, own in selections if not {"point", "element"} & own.filter.keys()]
        slips = [f"{name}: {unmatched(rows, own)}" for name, own in empty if not select(rows, own)]
        return [*slips, *likely_slips(rows, summariser)]

    def references(self, rows: list[Row]) -> References:
        about = self.record["study"]
        parameters = list(dict.fromkeys([*parameter_names(self.cells), *about["parameters"]]))
        return References(self.document, rows, parameters, about["methods"])

    def add_exact_values(self) -> None:
        if not (self.plan and (hook := self.plan.study.hook("exact_values"))):
            return
        for cell in self.cells:
            if (arguments := self.plan.hook_arguments(hook, cell)) is not None:
                try:
                    found = self.plan.call_hook(hook, cell, arguments) or {}
                    cell.exact = {key: float(value) for key, value in found.items() if not math.isnan(value)}
                except Exception as error:
                    raise InputError(f"exact_values failed for {cell}.\n{user_traceback(error)}") from None

    def drawing(self, figure: Layout) -> tuple[Callable[[Any], None] | None, str]:
        """A study's drawing function bound to one condition, and the facts for its caption."""
        if (plan := self.plan) is None:
            return None, "It needs the study file as it was for this run."
        function, settings = plan.study.function(figure.kind, 1), figure.settings
        cells = narrow([cell for cell in plan.cells if cell.matches(settings.filter)], settings.at, Cell.label)
        if not cells:
            return None, "Its filter matches no results."
        cell = next((cell for cell in cells if plan.hook_arguments(function, cell) is not None), None)
        if cell is None:
            needs = ", ".join(function.required)
            raise self.document.error(
                ("figures",), f"{figure.kind} needs {needs}, and the config does not set them all."
            )

        def draw(ax: Any) -> None:
            arguments, recipe = plan.hook_arguments(function, cell) or {}, plan.recipes[cell.condition]
            try:
                if "rng" in function.parameters:
                    arguments["rng"] = generator(f"{cell.stream} {figure.kind}", 0)
                if "data" in function.parameters:
                    work = next(w for w in whole_conditions(plan) if w.recipe is recipe)
                    batch = min(FIRST_BLOCK, Simulation(plan.study.names, {}).largest(work))
                    arguments["data"] = recipe.generate(
                        plan.study.names, 0, batch=batch, prepared=plan.prepared[recipe]
                    )
                plan.call_hook(function, cell, arguments, ax)
            except Exception as error:
                raise InputError(
                    f"The drawing {figure.kind} failed. The replicates are stored.\n{user_traceback(error)}"
                ) from None

        return draw, f"Drawn for {describe(cell.levels)}." if cell.levels else ""


def stored_document(folder: Folder) -> Document:
    record = folder.existing_record()
    return Document(record["config"], str(folder.path / "run.json"), Path(record["config_folder"]), record["name"])
