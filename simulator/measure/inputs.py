"""Find what a measure reads for one row: its outcome, its truth, and its interval or test."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from simulator.config.expression import Expression, ExpressionError
from simulator.config.model import Measure
from simulator.errors import listing
from simulator.measure.catalog import Catalog, Column, Lacks, Lead
from simulator.measure.roles import roles_of
from simulator.measure.rows import Kind, Mistake
from simulator.measure.sample import Inputs
from simulator.plan.cells import Cell
from simulator.values import as_list, is_number, text

_USUAL = {"alpha": 0.05, "level": 0.95}


class InputFinder:
    """The inputs of one entry of `measures`. `base` is the measure that is taken of each method."""

    def __init__(self, catalog: Catalog, base: Kind, settings: Measure, has_default_outcome: bool) -> None:
        self.has_default_outcome = has_default_outcome
        self.catalog, self.base, self.settings, self.given = catalog, base, settings, settings.model_fields_set
        self.roles = {
            method: roles_of(name for name, kind in types.items() if kind != pa.string())
            for method, types in catalog.types.items()
        }
        self._expressions: dict[str, Expression] = {}

    def default_outcome(self) -> str:
        """What the rows of a measure without `of` are called after."""
        has_p_value = self._may_use_p_values() and any(map(self._p_value, self.roles))
        return "p_value" if has_p_value else "estimate"

    def _may_use_p_values(self) -> bool:
        return "test" in self.base.inputs and not self.given & {"of", "se", "df", "lower", "upper", "against"}

    def _p_value(self, method: str) -> str | None:
        """A method's p-value. If it has no other way to test, that may be called `p`, or be its only outcome."""
        types, ways = self.catalog.types[method], {"p_value", "se", "lower", "interval"}
        if self.roles[method].keys() & ways:
            return self.roles[method].get("p_value")
        if "p" in types:
            return "p"
        is_bare = types.keys() - self.catalog.derived.keys() == {"estimate"}
        has_intervals = any(roles.keys() & ways - {"p_value"} for roles in self.roles.values())
        return "estimate" if is_bare and not has_intervals else None

    def outcome_for(self, cell: Cell, outcome: str) -> str:
        """The outcome of a cell's method that stands for that of the rows."""
        if not self.has_default_outcome:
            return outcome
        p_value = self._p_value(cell.method) if self._may_use_p_values() else None
        return p_value or self.roles[cell.method].get("estimate", "estimate")

    def of(self, cell: Cell, outcome: str, lead: Lead) -> dict[str, Any]:
        """A cell's inputs by name, each a Column or a number. Raises Lacks if it has none."""
        outcome = self.outcome_for(cell, outcome)
        if self.base.function:
            return self._arguments(cell, outcome, lead)
        names = list(self.base.inputs)
        if names[-1] == "test" and self._is_p_value(cell, outcome):
            names = ["of"]
        elif names[-1] in ("interval", "test"):
            names[-1:] = self._interval(cell) + ["against"] * (names[-1] == "test")
        inputs = {name: self._quantity(cell, name, lead) for name in names if name != "of"}
        if "of" in names:
            inputs["of"] = self.column(cell, outcome, lead, self.base.counts_values)
        if "test" in self.base.inputs and names == ["of"] and outcome == "estimate":
            bare = self.column(cell, outcome, lead)
            inputs["of"] = bare._replace(compute=_as_p_values, sources=(bare,))
        if not any(isinstance(value, Column) for value in inputs.values()):
            raise Mistake("every input is a constant. Name an outcome.")
        return inputs

    def _is_p_value(self, cell: Cell, outcome: str) -> bool:
        roles = self.roles[cell.method]
        if not self.settings.of:
            found = self._may_use_p_values() and bool(self._p_value(cell.method))
        elif self.given & {"se", "lower", "df", "against"} and "p_value" not in roles_of([outcome]):
            found = False
        else:
            found = outcome != roles.get("estimate") or outcome == self._p_value(cell.method)
        if found and (unused := sorted(self.given & {"se", "df", "lower", "upper", "against"})):
            raise Mistake(f"'{outcome}' is a p-value, so this has no effect. Name the estimate under `of`.", unused[0])
        if found and self.catalog.types[cell.method].get(outcome) == pa.bool_():
            raise Mistake(f"'{outcome}' is true or false, not a p-value. Use `mean` for its share.")
        return found

    def _interval(self, cell: Cell) -> list[str]:
        """The inputs that make an interval: its limits, or an estimate and an SE."""
        settings, roles = self.settings, self.roles[cell.method]
        named = {"lower", "upper"} & self.given
        if named and (unused := sorted({"se", "df"} & self.given)):
            raise Mistake("the limits are the interval, so this has no effect. Remove it, or them.", unused[0])
        has_limits = "lower" in roles or bool(self._pair(cell))
        if not named and ({"se", "df"} & self.given or not has_limits or len(settings.of) > 1):
            return ["of", "se", "df"] if "df" in self.given or "df" in roles else ["of", "se"]
        points = as_list(getattr(settings, self.base.point or "level"))
        is_unusual = any(is_number(point) and point != _USUAL[self.base.point or "level"] for point in points)
        if len(points) > 1 or (not named and "se" in roles and is_unusual):
            cure = f"Add `se: {roles.get('se', 'se')}` to use the SE, or give one level and name `lower` and `upper`."
            raise Mistake(f"limits have one fixed level. {cure}")
        return ["lower", "upper"]

    def _pair(self, cell: Cell) -> dict[str, str]:
        """Expressions for the limits, if one outcome holds both."""
        if (name := self.roles[cell.method].get("interval")) is None:
            return {}
        elements = self.catalog.elements(cell, name)
        if len(elements) != 2:
            return {}
        return {"lower": f"`{name}`[{elements[0]!r}]", "upper": f"`{name}`[{elements[1]!r}]"}

    def _written(self, cell: Cell, setting: str) -> Any:
        """A setting as the config has it, or else its default for this method."""
        if (given := getattr(self.settings, setting)) is not None:
            return given
        return self.roles[cell.method].get(setting) or self._pair(cell).get(setting, setting)

    def basis(self, cell: Cell, inputs: dict[str, Any]) -> str:
        """The interval or the test that some inputs make, in words; "" if the measure needs neither."""
        if not {"interval", "test"} & set(self.base.inputs):
            return ""
        written = {name: text(self._written(cell, name)).replace("`", "") for name in inputs if name != "of"}
        if "lower" in inputs:
            words = f"the limits {written['lower']} and {written['upper']}"
        elif "se" in inputs:
            quantile = f"t quantile (df: {written['df']})" if "df" in inputs else "normal quantile"
            words = f"{inputs['of'].outcome} ± {written['se']} times a {quantile}"
        else:
            name = inputs["of"].outcome
            return "the method's own p-value" + ("" if name in ("p_value", "estimate") else f" ({name})")
        return f"{words}, against {written['against']}" if "against" in inputs else words

    def points(self, cell: Cell, lead: Lead) -> list[Any]:
        """The alphas, levels or probabilities that a cell has rows for."""
        if not (name := self.base.point):
            return [None]
        if name in _USUAL and name not in self.given:
            self._refuse_a_guess(cell, name)
        points = []
        for written in as_list(getattr(self.settings, name)):
            point = written
            if isinstance(written, str):
                point = self.catalog.value(cell, self._expression(name, written), lead)
                if not is_number(point) or not 0 < point < 1:
                    cure = "Name a factor, or an option that every method has."
                    raise Mistake(f"'{written}' is not a number between 0 and 1 for {cell}. {cure}", name)
                point = round(float(point), 12)
            points.append(point)
        return points

    def _refuse_a_guess(self, cell: Cell, setting: str) -> None:
        for name, usual in _USUAL.items():
            if name in cell.labels and is_number(level := cell.value(name)) and 0 < level < 1 and level != usual:
                meant = name if name == setting else f"1 - {name}"
                raise Mistake(
                    f"is `{name}` the level of this {'test' if setting == 'alpha' else 'interval'}? If so, put "
                    f"`{setting}: {meant}` in braces after the measure's name; if not, `{setting}: {_USUAL[setting]}`."
                )

    def _arguments(self, cell: Cell, outcome: str, lead: Lead) -> dict[str, Any]:
        """The outcomes that a study's own measure takes. `of` fills its first parameter."""
        function, types = self.base.function, self.catalog.types[cell.method]
        assert function
        inputs: dict[str, Any] = {}
        for position, name in enumerate(function.parameters):
            if position == 0 and self.settings.of:
                inputs[name] = self.column(cell, outcome, lead)
            elif name == "truth" and self.settings.truth is not None:
                inputs[name] = self._quantity(cell, name, lead)
            elif name in types:
                inputs[name] = self.column(cell, name, lead)
            elif name in function.required and cell.value(name) is None:
                raise Lacks(name)
        if not Inputs(inputs).varying():
            raise Lacks(listing(function.parameters))
        return inputs

    def column(self, cell: Cell, name: str, lead: Lead, may_be_text: bool = False) -> Column:
        """An outcome of a cell, at the lead's element."""
        if self.catalog.types[cell.method].get(name) == pa.string() and not may_be_text:
            raise Mistake(f"'{name}' is text. Summarise it with `frequency`.")
        return self.catalog.column(cell, name, lead)

    def _quantity(self, cell: Cell, setting: str, lead: Lead) -> Column | float:
        """A truth, SE, df or limit: a number or an expression, or a list or a mapping with one for each element."""
        value = self.catalog.matched(self._written(cell, setting), lead, f"`{setting}`", is_from_config=True)
        if isinstance(value, str) and value in self.catalog.outcomes:
            return self.column(cell, value, lead)
        if setting == value == "se" and setting not in self.given and setting not in self.catalog.parameters:
            raise Lacks(setting)
        if isinstance(value, str):
            expression = self._expression(setting, value)
            value = self.catalog.value(cell, expression, lead)
            if isinstance(value, Column):
                if self.catalog.type_of(cell, expression) == pa.string():
                    raise Mistake(f"'{expression.text}' is text, where a number is needed.", setting)
                return value
            with suppress(TypeError, ValueError):
                if np.isnan(value):
                    raise Lacks(expression.text)
        if not is_number(value):
            raise Mistake(f"`{setting}` must be a number, or one for each element, but at {cell} it is {text(value)}.")
        return float(value)

    def _expression(self, setting: str, written: str) -> Expression:
        if written not in self._expressions:
            try:
                expression = Expression(f"`{written}`" if written in self.catalog.parameters else written)
                self.catalog.check_names(expression)
            except ExpressionError as error:
                message = f"set `{setting}` to a number, a factor, an outcome or an expression: {error}"
                raise Mistake(message, setting if setting in self.given else None) from None
            self._expressions[written] = expression
        return self._expressions[written]


def _as_p_values(values: np.ndarray) -> np.ndarray:
    if np.any((values < 0) | (values > 1)):
        raise Mistake("the values are not between 0 and 1, so they are no p-values. Return `p_value`, `se` or limits.")
    return values
