"""Turn one measure of the config into empty rows, each with its inputs. Nothing is read, so mistakes show early."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from simulator.config.document import Place
from simulator.config.model import Measure
from simulator.errors import listing, unknown
from simulator.measure.delta import Formula
from simulator.measure.kinds import KINDS, paired, settings_of
from simulator.measure.reader import Catalog, Column
from simulator.measure.rows import FormulaMaker, Kind, Mistake, Row, rivals_of
from simulator.measure.sample import Inputs, Where
from simulator.plan.cells import Cell, parameter_names
from simulator.plan.experiment import Experiment
from simulator.store.parts import Types
from simulator.study.function import Function
from simulator.study.study import Study
from simulator.values import grouped, is_number, text


class Lacks(Exception):
    """A method lacks an outcome that a measure needs, so the measure passes it by."""


def kind_of(name: str, settings: Measure, study: Study | None) -> Kind:
    """The built-in measure of this name, or else the study's own. Raises Mistake for settings that it does not take."""
    if name in KINDS:
        kind = KINDS[name]
    elif study and name in study.public() and name not in study.drawings():
        kind = Kind(name=name, about=study.function(name).summary, inputs=(), settings=("controls",))
    else:
        raise Mistake(unknown("measure", name, KINDS) + " A function of the study is a measure too.")
    allowed = settings_of(kind)
    for setting in sorted(settings.model_fields_set - set(allowed)):
        raise Mistake(unknown("setting", setting, allowed), setting)
    if "versus" in allowed and settings.versus is None:
        raise Mistake("say which method to compare against, with `versus: METHOD`.")
    return kind


def base_of(kind: Kind, settings: Measure) -> Kind:
    """The measure that a difference or a ratio takes of each method; for any other, itself."""
    if not kind.compare:
        return kind
    comparable = [name for name, other in KINDS.items() if other.formula and "versus" not in other.settings]
    name = settings.measure or ("mean" if settings.truth is None else "mse")
    if name not in comparable:
        raise Mistake(unknown("measure to compare", name, comparable))
    return KINDS[name]


class Request:
    """One entry of `measures`, for the cells of an experiment."""

    def __init__(self, experiment: Experiment, catalog: Catalog, place: Place, name: str, settings: Measure) -> None:
        self.cells, self.study, self.catalog, self.settings = experiment.cells, experiment.study, catalog, settings
        self.kind = kind_of(name, settings, self.study)
        self.base = base_of(self.kind, settings)
        self.place = place
        self.function = self.study.function(name) if self.study and name not in KINDS else None
        self.conditions = grouped(self.cells, lambda cell: cell.condition)
        self.parameters = parameter_names(self.cells)

    def rows(self, earlier: list[Row]) -> list[Row]:
        """The measure's rows. `earlier` has those of other measures, which a measure of measures is made from."""
        if self.kind.rows_from:
            blank = Row(cell=self.cells[0], place=self.place, kind=self.kind, base=self.base, settings=self.settings)
            return self.kind.rows_from(blank, earlier)
        rows = [row for outcome in self._outcomes() for row in self._outcome_rows(outcome)]
        if not rows and self.settings.versus is not None:
            raise Mistake("`versus` leaves no other method to compare with it.")
        if not rows:
            raise Mistake("every outcome is text. List `frequency: {of: OUTCOME}` under `measures`.")
        return rows

    def _outcomes(self) -> list[str]:
        settings, outcomes = self.settings, self.catalog.outcomes
        if settings.of:
            return settings.of
        if self.function:
            return [", ".join(name for name in self.function.parameters if name in outcomes)]
        if self.kind is KINDS["mean"]:
            texts = {name for own in self.catalog.types.values() for name, kind in own.items() if kind == pa.string()}
            return [name for name in outcomes if name not in texts]
        has_p_value = "test" in self.base.inputs and "p_value" in outcomes and not (settings.se or settings.lower)
        return ["p_value" if has_p_value else "estimate"]

    def _outcome_rows(self, outcome: str) -> list[Row]:
        rows: list[Row] = []
        lacking = None
        for cell in self.cells:
            try:
                rows += list(self._cell_rows(cell, outcome))
            except Lacks as lacks:
                lacking = lacks.args[0]
        if rows or lacking is None:
            return rows
        if lacking in self.catalog.outcomes:
            raise Mistake(f"no method returns both '{outcome}' and '{lacking}'.")
        message = unknown("outcome", lacking, self.catalog.outcomes)
        raise Mistake(f"{message} If its method was removed, remove this measure and what refers to it.")

    def _cell_rows(self, cell: Cell, outcome: str) -> Iterator[Row]:
        settings, rival = self.settings, None
        if settings.versus is not None:
            rival = self._rival(cell, settings.versus)
            if rival is None or (rival is cell and self.kind.compare):
                return
        formula = self._own_formula(cell, self.function) if self.function else self.base.formula
        if formula and self.kind.compare:
            formula = paired(formula, self.kind.compare)
        points = getattr(settings, self.base.point) if self.base.point else None
        for element in self._elements(cell, [*outcome.split(", "), outcome, settings.lower or "lower"]):
            controls = self._controls(cell, element)
            inputs = Inputs(
                own=self._inputs(cell, outcome, element),
                rival=self._inputs(rival, outcome, element) if rival else {},
                controls=[column for column, _ in controls],
            )
            restriction = self._restriction([cell, rival] if rival else [cell], inputs)
            for point in points if isinstance(points, list) else [points]:
                yield Row(
                    cell=cell,
                    place=self.place,
                    kind=self.kind,
                    base=self.base,
                    settings=settings,
                    outcome=outcome,
                    point=point,
                    element=element,
                    rival=rival,
                    inputs=inputs,
                    known_means=[mean for _, mean in controls],
                    restriction=restriction,
                    formula=formula,
                )

    def _elements(self, cell: Cell, names: list[Any]) -> list[Any]:
        own = self.catalog.types[cell.method]
        name = next((name for name in names if isinstance(name, str) and name in own), None)
        return (name and self.catalog.elements(cell, name)) or [None]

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

    def _inputs(self, cell: Cell, outcome: str, element: int | None) -> dict[str, Column | float]:
        settings, own = self.settings, self.catalog.types[cell.method]
        if self.function:
            for name in self.function.required:
                if name not in own and cell.value(name) is None:
                    raise Lacks(name)
            return {name: self._column(cell, name, element) for name in self.function.parameters if name in own}
        names = list(self.base.inputs)
        if names[-1] == "test" and not (settings.se or settings.lower or outcome == "estimate"):
            if own.get(outcome) == pa.bool_():
                raise Mistake(f"'{outcome}' is true or false, not a p-value. Use `mean` for its share.")
            names = ["of"]
        elif names[-1] in ("interval", "test"):
            names[-1:] = self._interval(own)
        inputs = {name: self._quantity(cell, name, element) for name in names if name != "of"}
        if "of" in names:
            inputs["of"] = self._column(cell, outcome, element, self.base.counts_values)
        if not any(isinstance(value, Column) for value in inputs.values()):
            raise Mistake("every input is a constant. Name an outcome.")
        return inputs

    def _interval(self, own: Types) -> list[str]:
        """The inputs that make an interval: its limits, or an estimate and an SE."""
        settings, given = self.settings, self.settings.model_fields_set
        named = {"lower", "upper"} & given
        if not named and ({"se", "df"} & given or "lower" not in own or len(settings.of) > 1):
            return ["of", "se"] if settings.df is None else ["of", "se", "df"]
        if len(settings.alpha) > 1 or (not named and "se" in own and {"alpha", "level"} & given):
            raise Mistake(
                "limits have one fixed level. Add `se: se` to use the SE, or give one level and `lower: lower`."
            )
        return ["lower", "upper"]

    def _column(self, cell: Cell, name: str, element: int | None, may_be_text: bool = False) -> Column:
        kind = self.catalog.types[cell.method].get(name)
        if kind is None:
            raise Lacks(name)
        if kind == pa.string() and not may_be_text:
            raise Mistake(f"'{name}' is text. Summarise it with `frequency`.")
        if self.catalog.elements(cell, name) is None:
            return Column(cell, name)
        if element is None:
            raise Mistake(f"'{name}' is a vector, but the outcome that it goes with is not.")
        return Column(cell, name, element)

    def _quantity(self, cell: Cell, setting: str, element: int | None) -> Column | float:
        """A truth, SE, df or limit: a number, a list with one for each element, a factor or an outcome."""
        given = getattr(self.settings, setting)
        value = name = setting if given is None else given
        if isinstance(name, str):
            if name in self.catalog.outcomes:
                return self._column(cell, name, element)
            if name not in self.parameters:
                known = unknown("outcome or factor", name, [*self.catalog.outcomes, *self.parameters])
                raise Mistake(f"set `{setting}` to a number, a factor or an outcome: {known}")
            if (value := cell.value(name)) is None:
                raise Lacks(name)
        if isinstance(value, list) and element is not None and element < len(value):
            value = value[element]
        if not is_number(value):
            raise Mistake(f"`{setting}` must be a number, or one for each element, but at {cell} it is {text(value)}.")
        return float(value)  # type: ignore[arg-type]

    def _own_formula(self, cell: Cell, function: Function) -> FormulaMaker:
        means = [name for name in function.parameters if name in self.catalog.types[cell.method]]
        fixed = {name: cell.value(name) for name in function.parameters if cell.value(name) is not None}
        if not means and all(name in fixed for name in function.required):
            raise Lacks(listing(function.parameters))

        def call(*values: float) -> Any:
            return function.call(**fixed | dict(zip(means, values, strict=True)))

        return lambda point, mean: Formula(lambda x: [x[name] for name in means], call)

    def _controls(self, cell: Cell, element: int | None) -> list[tuple[Column, float]]:
        """Each control that has a known mean here, with that mean."""
        found = []
        for control in self.settings.controls:
            source = self._rival(cell, control.method) if control.method else cell
            if source is None:
                continue
            if control.mean == "exact":
                mean = source.exact.get(control.of)
            elif isinstance(control.mean, str) and control.mean not in self.parameters:
                raise Mistake(unknown("factor", control.mean, [*self.parameters, "exact"]))
            else:
                mean = source.value(control.mean) if isinstance(control.mean, str) else control.mean
            column = self._column(source, control.of, element)
            if isinstance(mean, int | float):
                found.append((column, float(mean)))
        return found

    def _restriction(self, cells: list[Cell], inputs: Inputs) -> Where:
        name, types = self.settings.where, self.catalog.types
        if name is None:
            return Where()
        if name == "finite" and name not in self.catalog.outcomes:
            return Where(finite=True)
        if name == "all_succeeded" and name not in self.catalog.outcomes:
            return Where(present=tuple(self._signs_of_success(cells[0], inputs)))
        flags = [flag for own in types.values() for flag, kind in own.items() if kind == pa.bool_()]
        if name not in flags:
            raise Mistake(unknown("boolean outcome", name, [*flags, "finite", "all_succeeded"]))
        return Where(true=tuple(Column(cell, name) for cell in cells if name in types[cell.method]))

    def _signs_of_success(self, cell: Cell, inputs: Inputs) -> Iterator[Column]:
        """For each method of the condition: the same outcomes as these inputs or, without them, its first."""
        wanted = sorted({(column.outcome, column.element) for column in inputs.varying()}, key=str)
        for other in self.conditions[cell.condition]:
            own = self.catalog.types[other.method]
            alike = [Column(other, outcome, element) for outcome, element in wanted if outcome in own]
            yield from alike
            if not alike and own:
                first = min(own, key=lambda name: own[name] == pa.string())
                yield Column(other, first, (self.catalog.elements(other, first) or [None])[0])  # type: ignore[list-item]
