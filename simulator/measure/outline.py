"""Which rows the config's measures ask for, and what each needs. Nothing is read, so mistakes show before a run."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from simulator.config.document import Document, Place
from simulator.config.model import Measure
from simulator.errors import listing, unknown
from simulator.measure.estimate import Form
from simulator.measure.forms import COMPARISONS, KINDS, RIVAL, Builder, paired, settings_of
from simulator.measure.rows import Row
from simulator.measure.sample import Column, Where
from simulator.plan.design import Cell, parameter_names
from simulator.store import arrow
from simulator.store.parts import Types
from simulator.study.study import Function
from simulator.values import grouped, is_number, matches, text

Inputs = dict[str, Column | float]


class Lacks(Exception):
    """A method lacks an outcome that a measure needs, so the measure passes it by."""


def rival_of(cell: Cell, versus: str | dict[str, Any], condition: list[Cell]) -> list[Cell]:
    """The cells that `versus` may mean. Options that it leaves open follow the cell's own."""
    wanted = {"method": versus} if isinstance(versus, str) else {"method": cell.method} | versus
    found = [other for other in condition if other.matches(wanted)]
    own = {name: label for name, label in cell.options.items() if name not in wanted}
    alike = [o for o in found if all(matches(o.options.get(name, label), label) for name, label in own.items())]
    return found if len(found) == 1 else alike or found


class Outline:
    def __init__(
        self,
        document: Document,
        cells: list[Cell],
        types: dict[str, Types],
        functions: dict[str, Function],
        width: Callable[[Cell, str], int] = lambda cell, outcome: 1,
    ) -> None:
        self.document, self.cells, self.types, self.functions, self.width = document, cells, types, functions, width
        self.conditions = grouped(cells, lambda cell: cell.condition)
        self.variants = list({cell.variant: cell for cell in cells}.values())
        self.parameters = parameter_names(cells)
        self.outcomes = list(dict.fromkeys(name for own in types.values() for name in own))

    def rows(self, place: Place, kind: str, settings: Measure) -> list[Row]:
        """The rows of one measure; for a frequency, one row that stands for all values."""
        base = self.check(place, kind, settings)
        rows: list[Row] = []
        lacking = []
        for outcome in self._outcomes(base):
            before = len(rows)
            for cell in self.cells:
                try:
                    rows += list(self._cell_rows(cell, kind, base, outcome))
                except Lacks as lacks:
                    lacking.append(lacks.args[0])
            if len(rows) == before and lacking:
                name = lacking[-1]
                if name in self.outcomes:
                    raise self._error(f"no method returns both '{outcome}' and '{name}'.")
                message = unknown("outcome", name, self.outcomes)
                raise self._error(f"{message} If its method was removed, remove this measure and what refers to it.")
        if not rows and settings.versus is not None:
            raise self._error("`versus` leaves no other method to compare with it.")
        if not rows:
            raise self._error("every outcome is text. List `frequency: {of: OUTCOME}` under `measures`.")
        return rows

    def _error(self, message: str) -> Exception:
        return self.document.error(self.place, message)

    def check(self, place: Place, kind: str, settings: Measure) -> str:
        """Check a measure's name and settings, and name the measure that it takes of each method."""
        self.place, self.settings = place, settings
        if kind not in KINDS and kind not in self.functions:
            raise self._error(unknown("measure", kind, KINDS) + " A function of the study is a measure too.")
        allowed = settings_of(KINDS[kind]) if kind in KINDS else ["name", "where", "best", "controls"]
        for name in self.settings.model_fields_set - set(allowed):
            raise self.document.error((*self.place, name), unknown("setting", name, allowed))
        if "versus" in allowed and self.settings.versus is None:
            raise self._error("say which method to compare against, with `versus: METHOD`.")
        if kind not in COMPARISONS:
            return kind
        smooth = [name for name, other in KINDS.items() if other.build and "versus" not in other.settings]
        base = self.settings.measure or ("mean" if self.settings.truth is None else "mse")
        if base not in smooth:
            raise self._error(unknown("measure to compare", base, smooth))
        return base

    def _outcomes(self, base: str) -> list[str]:
        if self.settings.of:
            return self.settings.of
        if base not in KINDS:
            return [", ".join(name for name in self.functions[base].parameters if name in self.outcomes)]
        if base == "mean" and self.settings.versus is None:
            texts = {name for own in self.types.values() for name, kind in own.items() if kind == pa.string()}
            return [name for name in self.outcomes if name not in texts]
        tests = base == "rejection" and "p_value" in self.outcomes and not (self.settings.se or self.settings.lower)
        return ["p_value" if tests else "estimate"]

    def _cell_rows(self, cell: Cell, kind: str, base: str, outcome: str) -> Iterator[Row]:
        settings, rival = self.settings, None
        if settings.versus is not None:
            rival = self._rival(cell, settings.versus)
            if rival is None or (rival is cell and kind in COMPARISONS):
                return
        extra = KINDS[base].settings if base in KINDS else ()
        points: list[Any] = [None]
        for name, given in (("q", settings.q), ("alpha", settings.alpha), ("level", [settings.level])):
            points = given if name in extra else points
        build = KINDS[base].build if base in KINDS else self._custom(cell, self.functions[base])
        if build and kind in COMPARISONS:
            build = paired(build, COMPARISONS[kind])
        for element in self._elements(cell, [*outcome.split(", "), outcome, settings.lower or "lower"]):
            inputs = self._inputs(cell, base, outcome, element)
            if rival:
                inputs |= {RIVAL + role: value for role, value in self._inputs(rival, base, outcome, element).items()}
            inputs |= self._controls(cell, element)
            where = self._where([cell, rival] if rival else [cell], inputs)
            for point in points:
                yield Row(cell, self.place, kind, base, settings, outcome, inputs, where, build, point, element, rival)

    def _elements(self, cell: Cell, names: list[Any]) -> list[Any]:
        own = self.types[cell.method]
        name = next((name for name in names if isinstance(name, str) and name in own), None)
        return list(range(max(1, self.width(cell, name)))) if name and own[name] == arrow.VECTOR else [None]

    def _rival(self, cell: Cell, versus: str | dict[str, Any]) -> Cell | None:
        found = rival_of(cell, versus, self.conditions[cell.condition])
        if len(found) > 1:
            options = {"method": found[0].method} | found[0].options
            raise self._error(f"{text(versus)} has several settings of its options. Choose one, as in {text(options)}.")
        if not found and not any(rival_of(other, versus, self.variants) for other in self.variants):
            message = unknown("method", text(versus), [other.variant for other in self.variants])
            raise self._error(f"{message} Add it to `methods`, or remove the `versus` or `controls` that names it.")
        return found[0] if found else None

    def _inputs(self, cell: Cell, base: str, outcome: str, element: int | None) -> Inputs:
        settings, own = self.settings, self.types[cell.method]
        if base not in KINDS:
            function = self.functions[base]
            for name in function.required:
                if name not in own and cell.value(name) is None:
                    raise Lacks(name)
            return {name: self._column(cell, name, element) for name in function.parameters if name in own}
        roles = list(KINDS[base].roles)
        if roles[-1] == "test" and not (settings.se or settings.lower or outcome == "estimate"):
            if own.get(outcome) == pa.bool_():
                raise self._error(f"'{outcome}' is true or false, not a p-value. Use `mean` for its share.")
            roles = ["of"]
        elif roles[-1] in ("interval", "test"):
            roles[-1:] = self._interval(own)
        inputs = {role: self._quantity(cell, role, element) for role in roles if role != "of"}
        if "of" in roles:
            inputs["of"] = self._column(cell, outcome, element, base == "frequency")
        if not any(isinstance(value, Column) for value in inputs.values()):
            raise self._error("every input is a constant. Name an outcome.")
        return inputs

    def _interval(self, own: Types) -> list[str]:
        """The roles that make an interval: its limits, or an estimate and an SE."""
        settings, given = self.settings, self.settings.model_fields_set
        named = {"lower", "upper"} & given
        if not named and ({"se", "df"} & given or "lower" not in own or len(settings.of) > 1):
            return ["of", "se", *["df"] * (settings.df is not None)]
        if len(settings.alpha) > 1 or (not named and "se" in own and {"alpha", "level"} & given):
            message = "limits have one fixed level. Add `se: se` to use the SE, or give one level and `lower: lower`."
            raise self._error(message)
        return ["lower", "upper"]

    def _column(self, cell: Cell, name: str, element: int | None, text_allowed: bool = False) -> Column:
        kind = self.types[cell.method].get(name)
        if kind is None:
            raise Lacks(name)
        if kind == pa.string() and not text_allowed:
            raise self._error(f"'{name}' is text. Summarise it with `frequency`.")
        if kind == arrow.VECTOR and element is None:
            raise self._error(f"'{name}' is a vector, but the outcome that it goes with is not.")
        return Column(cell, name, element if kind == arrow.VECTOR else None)

    def _quantity(self, cell: Cell, role: str, element: int | None) -> Column | float:
        """A truth, SE, df or limit: a number, a list with one for each element, a factor or an outcome."""
        given = getattr(self.settings, role)
        value = name = role if given is None else given
        if isinstance(name, str):
            if name in self.types[cell.method] or name in self.outcomes:
                return self._column(cell, name, element)
            if name not in self.parameters:
                known = unknown("outcome or factor", name, [*self.outcomes, *self.parameters])
                raise self._error(f"set `{role}` to a number, a factor or an outcome: {known}")
            if (value := cell.value(name)) is None:
                raise Lacks(name)
        if isinstance(value, list) and element is not None and element < len(value):
            value = value[element]
        if not is_number(value):
            raise self._error(f"`{role}` must be a number, or one for each element, but at {cell} it is {text(value)}.")
        return float(value)  # type: ignore[arg-type]

    def _custom(self, cell: Cell, function: Function) -> Builder:
        means = [name for name in function.parameters if name in self.types[cell.method]]
        fixed = {name: cell.value(name) for name in function.parameters if cell.value(name) is not None}
        if not means and all(name in fixed for name in function.required):
            raise Lacks(listing(function.parameters))

        def call(*values: float) -> Any:
            return function.call(**fixed | dict(zip(means, values, strict=True)))

        return lambda point, first: Form(lambda x: [x[name] for name in means], call)

    def _controls(self, cell: Cell, element: int | None) -> Inputs:
        inputs: Inputs = {}
        for number, control in enumerate(self.settings.controls):
            source = self._rival(cell, control.method) if control.method else cell
            if source is None:
                continue
            if control.mean == "exact":
                mean = source.exact.get(control.of)
            elif isinstance(control.mean, str) and control.mean not in self.parameters:
                raise self._error(unknown("factor", control.mean, [*self.parameters, "exact"]))
            else:
                mean = source.value(control.mean) if isinstance(control.mean, str) else control.mean
            column = self._column(source, control.of, element)
            if isinstance(mean, int | float):  # without a known mean the measure is left as it is
                inputs |= {f"control {number}": column, f"known {number}": float(mean)}
        return inputs

    def _where(self, cells: list[Cell], inputs: Inputs) -> Where:
        name = self.settings.where
        if name is None or (name == "finite" and name not in self.outcomes):
            return Where(finite=name == "finite")
        if name == "all_succeeded":
            columns = sorted({value[1:] for value in inputs.values() if isinstance(value, Column)}, key=str)
            present: list[Column] = []
            for other in self.conditions[cells[0].condition]:  # by the same outcomes or, without them, by its first
                own = self.types[other.method]
                alike = [Column(other, *column) for column in columns if column[0] in own]
                present += alike or [
                    Column(other, first, 0 if own[first] == arrow.VECTOR else None) for first in [*own][:1]
                ]
            return Where(present=tuple(present))
        flags = [flag for own in self.types.values() for flag, kind in own.items() if kind == pa.bool_()]
        if name not in flags:
            raise self._error(unknown("boolean outcome", name, [*flags, "finite", "all_succeeded"]))
        return Where(true=tuple(Column(cell, name) for cell in cells if name in self.types[cell.method]))
