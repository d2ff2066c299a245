"""Turn one measure of the config into empty rows, each with its inputs. Nothing is read, so mistakes show early."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa

from simulator.config.document import Place
from simulator.config.expression import ExpressionError
from simulator.config.model import Measure
from simulator.errors import is_near, unknown
from simulator.measure.catalog import Catalog, Column, Lacks, LacksElement, Lead, Mismatch, flattened
from simulator.measure.inputs import InputFinder
from simulator.measure.kinds import CALIBRATED, KINDS, settings_of
from simulator.measure.restriction import Restrictor
from simulator.measure.rows import Kind, Mistake, Row, rivals_of
from simulator.measure.sample import Inputs
from simulator.plan.cells import Cell
from simulator.plan.experiment import Experiment
from simulator.study.study import Study
from simulator.values import grouped, text

OF_EVERY_OUTCOME = ("mean", "sd", "variance")  # without `of`, these apply to all outcomes that are not text


def kind_of(name: str, settings: Measure, study: Study | None) -> Kind:
    """The built-in measure of this name, or else the study's own. Raises Mistake for settings that it does not take."""
    if (kind := KINDS.get(name) or _own_kind(name, study)) is None:
        raise Mistake(unknown("measure", name, KINDS) + " A function of the study is a measure too.")
    if settings.calibrate and name == CALIBRATED.name:
        kind = CALIBRATED
    allowed = settings_of(kind)
    if kind.compare:
        allowed += [
            setting for setting in settings_of(base_of(kind, settings, study)) if setting not in (*allowed, "calibrate")
        ]
    if refused := sorted(settings.model_fields_set - set(allowed)):
        raise Mistake(unknown("setting", refused[0], allowed), refused[0])
    if "versus" in allowed and settings.versus is None:
        raise Mistake("say which method to compare against, with `versus: METHOD`.")
    return kind


def _own_kind(name: str, study: Study | None) -> Kind | None:
    if study is None or name not in study.public() or name in study.drawings():
        return None
    function = study.function(name)
    settings = ("of", *({"truth"} & function.parameters.keys()))
    return Kind(name=name, about=function.summary, inputs=(), settings=settings, function=function)


def base_of(kind: Kind, settings: Measure, study: Study | None) -> Kind:
    """The measure that a difference or a ratio takes of each method; for any other, itself."""
    if not kind.compare:
        return kind
    name = settings.measure or ("mean" if settings.truth is None else "mse")
    comparable = [
        n
        for n, candidate in KINDS.items()
        if (candidate.formula or candidate.statistic) and "versus" not in candidate.settings
    ]
    if (base := KINDS[name] if name in comparable else _own_kind(name, study)) is None:
        raise Mistake(unknown("measure to compare", name, comparable) + " A function of the study is one too.")
    return base


class Request:
    """One entry of `measures`, for the cells of an experiment."""

    def __init__(self, experiment: Experiment, catalog: Catalog, place: Place, name: str, settings: Measure) -> None:
        self.cells, self.catalog, self.place, self.settings = experiment.cells, catalog, place, settings
        self.kind = kind_of(name, settings, experiment.study)
        self.base = base_of(self.kind, settings, experiment.study)
        self.conditions = grouped(self.cells, lambda cell: cell.condition)
        names_outcomes = settings.of or self.base.function or self.kind.name in OF_EVERY_OUTCOME
        self.finder = InputFinder(catalog, self.base, settings, has_default_outcome=not names_outcomes)

    def rows(self, earlier: list[Row]) -> list[Row]:
        """The measure's rows. `earlier` has those of other measures, which a measure of measures is made from."""
        if self.kind.rows_from:
            blank = Row(cell=self.cells[0], place=self.place, kind=self.kind, base=self.base, settings=self.settings)
            return self.kind.rows_from(blank, earlier)
        try:
            self._check_truth()
            rows = [row for outcome in self._outcomes() for row in self._outcome_rows(outcome)]
        except (ExpressionError, Mismatch) as error:
            raise Mistake(str(error)) from None
        if rows and self.kind.link:
            rows = self.kind.link(rows)
        if rows or (self.catalog.is_from_trial and isinstance(self.settings.truth, dict)):
            return rows
        if self.settings.versus is not None:
            raise Mistake("`versus` leaves no other method to compare with it.")
        if self.settings.of or self.base.name not in OF_EVERY_OUTCOME:
            raise Mistake("no element has all the inputs. Are the names under `truth` those of the elements?")
        raise Mistake("every outcome is text. List `frequency: {of: OUTCOME}` under `measures`.")

    def _outcomes(self) -> list[str]:
        settings, outcomes = self.settings, self.catalog.outcomes
        if settings.of:
            return settings.of
        if self.base.function:
            return [", ".join(name for name in self.base.function.parameters if name in outcomes)]
        if self.kind.name in OF_EVERY_OUTCOME:
            texts = {
                name
                for by_outcome in self.catalog.types.values()
                for name, kind in by_outcome.items()
                if kind == pa.string()
            }
            return [name for name in outcomes if name not in texts]
        return [self.finder.default_outcome()]

    def _check_truth(self) -> None:
        """Refuse names that look misspelt, and a list that fits no outcome or whose order would be a guess."""
        truth, catalog = flattened(self.settings.truth) or "truth", self.catalog
        leads = (lead for outcome in self._outcomes() for cell in self.cells for lead in self._leads(cell, outcome))
        if isinstance(truth, dict):
            names = dict.fromkeys(lead.element for lead in leads if isinstance(lead.element, str))
            for name in truth:
                if name not in names and is_near(name, names.keys() - truth.keys()):
                    raise Mistake(unknown("element", name, names), "truth")
        elif isinstance(truth, list) or (isinstance(truth, str) and truth in catalog.parameters):
            shapes = {(lead.cell, lead.outcome): catalog.shape(*lead[:2]) for lead in leads if lead.element is not None}
            for alike in grouped(shapes, lambda key: key[0].condition if isinstance(truth, str) else 0).values():
                if len({tuple(shapes[key].names) for key in alike} - {()}) > 1 and (
                    isinstance(truth, list) or isinstance(alike[0][0].value(truth), list)
                ):
                    message = (
                        "the estimates do not all have the same names in the same order, so positions mean nothing."
                    )
                    raise Mistake(f"{message} Give the truth by name, as in {{NAME: VALUE}}.", "truth")
            widths = {len(shape.names) or shape.width for shape in shapes.values()}
            if isinstance(truth, list) and widths and len(truth) not in widths and not catalog.is_from_trial:
                message = f"this has {len(truth)} values, but the estimates have {max(widths)}."
                raise Mistake(f"{message} Give one for each, or give them by name, as in {{NAME: VALUE}}.", "truth")

    def _leads(self, cell: Cell, outcome: str) -> list[Lead]:
        """The elements that a cell has rows for: those of the outcome, or else of the first input that has any."""
        outcome, picked = self._split(outcome)
        names, types = [self.finder.outcome_for(cell, outcome)], self.catalog.types[cell.method]
        if names[0] not in types:
            roles = self.finder.roles[cell.method]
            others = [self.settings.lower or roles.get("lower"), self.settings.se or roles.get("se")]
            names = [
                name for name in (*outcome.split(", "), *others) if isinstance(name, str) and name in types
            ] or names
        name = max(names, key=lambda name: self.catalog.elements(cell, name) != [None])
        elements = [element for element in self.catalog.elements(cell, name) if picked in (None, str(element))]
        if isinstance(truth := self.settings.truth, dict):
            elements.sort(key=lambda element: [*truth, element].index(element))
        return [Lead(cell, name, element) for element in elements]

    def _split(self, written: str) -> tuple[str, str | None]:
        """The outcome that an entry of `of` means, and the element that it picks, as in p_value.trt."""
        name, _, element = written.partition(".")
        return (
            (name, element)
            if written not in self.catalog.outcomes and name in self.catalog.outcomes
            else (written, None)
        )

    def _outcome_rows(self, outcome: str) -> list[Row]:
        rows: list[Row] = []
        lacking = None
        for cell in self.cells:
            try:
                rows += list(self._cell_rows(cell, outcome))
            except Lacks as lacks:
                lacking = lacks.args[0]
        name, picked = self._split(outcome)
        if picked is not None and not rows:
            cells = [cell for cell in self.cells if name in self.catalog.types[cell.method]]
            known = {
                element: None for cell in cells for element in self.catalog.elements(cell, name) if element is not None
            }
            raise Mistake(unknown(f"element of {name}", picked, known), "of")
        if rows or lacking is None:
            return rows
        if lacking == "se" and not any("se" in roles for roles in self.finder.roles.values()):
            cure = "Return `se`, or `lower` and `upper`, or for a test `p_value`; or name them here."
            raise Mistake(f"no method returns a standard error. {cure}")
        if lacking in self.catalog.outcomes or any(lacking in roles for roles in self.finder.roles.values()):
            raise Mistake(f"no method returns both '{outcome}' and '{lacking}'.")
        message = unknown("outcome", lacking, self.catalog.outcomes)
        if not self.settings.of:
            raise Mistake(f"{message} Say which outcome to summarise, with `of`.")
        raise Mistake(f"{message} If its method was removed, remove this measure and what refers to it.")

    def _cell_rows(self, cell: Cell, outcome: str) -> Iterator[Row]:
        settings, rival = self.settings, None
        if settings.versus is not None:
            rival = self._rival(cell, settings.versus)
            if rival is None or (rival is cell and self.kind.compare):
                return
        leads, (outcome, _) = self._leads(cell, outcome), self._split(outcome)
        for lead in leads:
            try:
                controls = self._controls(cell, lead)
                inputs = Inputs(
                    own=self.finder.of(cell, outcome, lead),
                    rival=self.finder.of(rival, outcome, lead) if rival else {},
                    controls=[column for column, _ in controls],
                )
            except LacksElement:
                continue
            restriction = self._restrictor.restriction([cell, rival] if rival else [cell], inputs, lead)
            for point in self.finder.points(cell, lead):
                yield Row(
                    cell=cell,
                    place=self.place,
                    kind=self.kind,
                    base=self.base,
                    settings=settings,
                    outcome=outcome,
                    point=point,
                    element=lead.element,
                    rival=rival,
                    inputs=inputs,
                    known_means=[mean for _, mean in controls],
                    restriction=restriction,
                    basis=self.finder.basis(cell, inputs.own),
                )

    @cached_property
    def _restrictor(self) -> Restrictor:
        return Restrictor(self.settings.where, self.catalog, self.conditions)

    def _rival(self, cell: Cell, versus: str | dict[str, Any]) -> Cell | None:
        found = rivals_of(cell, versus, self.conditions[cell.condition])
        if len(found) > 1:
            options = {"method": found[0].method} | found[0].options
            raise Mistake(f"{text(versus)} has several settings of its options. Choose one, as in {text(options)}.")
        if found:
            return found[0]
        variants = list({other.variant: other for other in self.cells}.values())
        if not any(rivals_of(other, versus, variants) for other in variants):
            message = unknown("method", text(versus), [other.variant for other in variants])
            raise Mistake(f"{message} Add it to `methods`, or remove the `versus` or `controls` that names it.")
        return None

    def _controls(self, cell: Cell, lead: Lead) -> list[tuple[Column, float]]:
        """Each control that has a known mean here, with that mean."""
        found = []
        for control in self.settings.controls:
            source = self._rival(cell, control.method) if control.method else cell
            if source is None:
                continue
            if control.mean == "exact":
                mean = source.exact.get(control.of)
            elif isinstance(control.mean, str) and control.mean not in self.catalog.parameters:
                raise Mistake(unknown("factor", control.mean, [*self.catalog.parameters, "exact"]))
            else:
                mean = source.value(control.mean) if isinstance(control.mean, str) else control.mean
            column = self.finder.column(source, control.of, lead)
            if isinstance(mean, int | float):
                found.append((column, float(mean)))
        return found
