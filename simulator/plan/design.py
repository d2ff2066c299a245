"""Expand a config's design into conditions, and its methods into variants."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from simulator.config.document import Document, Place
from simulator.config.expression import Expression, Named
from simulator.config.locate import SCENARIOS
from simulator.config.model import Config, entries
from simulator.errors import listing, unknown
from simulator.plan.calls import SUPPLIED
from simulator.plan.cells import SUMMARY_COLUMNS
from simulator.plan.derived import derived_in_order, exclusions, expression_at
from simulator.plan.functions import Functions
from simulator.plan.levels import MAX_CONDITIONS, Levels, Setting, identities, typable_defaults
from simulator.plan.tables import design_rows
from simulator.study.function import Function
from simulator.values import counted, describe, digest, is_number, matches, text

MAX_CELLS = 500_000


def _are_rows(given: Any) -> bool:
    return isinstance(given, list) and all(isinstance(row, dict) for row in given)


class Variant(NamedTuple):
    """A method with one value of each of its options."""

    place: Place
    method: Function
    options: Setting
    only: dict[str, Any]

    def runs_in(self, condition: Setting) -> bool:
        """Whether `only` allows a condition."""
        return all(name in condition and matches(condition[name].label, wanted) for name, wanted in self.only.items())


class Design:
    """The conditions and the variants of a config."""

    def __init__(self, document: Document, config: Config, functions: Functions, study_name: str) -> None:
        self.document, self.config, self.functions, self.study_name = document, config, functions, study_name
        self.mistakes = functions.mistakes
        self.levels = Levels(document, functions.code_named_by, self.mistakes)
        self.takers = functions.simulating + functions.validators
        self.parameters = [name for taker in functions.simulating for name in taker.parameters if name not in SUPPLIED]
        everyone = [*functions.scorers, *functions.methods.values(), *functions.makers]
        self.defaults = {name: value for function in everyone for name, value in typable_defaults(function).items()}
        self.derived = derived_in_order(document, config)
        self.labels: list[str] = []  # the columns of tables that nothing takes
        self.factors: list[str] = []
        self._fractional: set[str] = set()  # the derived factors that have a fraction in some condition
        with self.mistakes:
            given = list(self._given())
            self.variants = self._variants()
        options = [name for variant in self.variants for name in variant.options]
        known = [*self.factors, *(name for name in self.defaults if name not in options)]
        self.derived_factors = self._derivable(known)
        self.factors += self.derived_factors
        self._derived_options = self._derivable([*known, *self.derived_factors, *options, "method"])
        self._check_derived(known := [*known, *self.derived_factors, *options, *self._derived_options, "method"])
        self._exclusions = exclusions(document, config, list(dict.fromkeys(known)))
        self._by_option = {*options, *self._derived_options, "method"}
        self.excluded_conditions = self.excluded_cells = 0
        self.conditions = self._conditions(given)
        if self._fractional:  # again, now that it is known which are floats throughout
            self.excluded_conditions = 0
            self.conditions = self._conditions(given)
        self._check_against_conditions()

    def _given(self) -> Iterator[Setting]:
        """The conditions as the grids and tables give them. Notes the factors."""
        count = 0
        for index, entry in enumerate(self.config.design):
            place: Place = ("design", index) if isinstance(self.document.data.get("design"), list) else ("design",)
            settings = self._grid(entry, place) if isinstance(entry, dict) else list(self._table(entry, place))
            self.levels.limit(count := count + len(settings), MAX_CONDITIONS, ("design",))
            yield from settings

    def _is_taken(self, name: str) -> bool:
        if name in self.parameters or name in self.functions.parameters_in_doubt:
            return True
        return any(function.takes_any for function in self.functions.makers)

    def _is_used_in_expressions(self, name: str) -> bool:
        return any(name in expression.names for expression in self.derived.values())

    def _is_table(self, name: str, given: Any) -> bool:
        """Whether an entry of a grid is a table of scenarios: a file or some rows, which the study does not take."""
        if name in self.parameters or self._is_used_in_expressions(name):
            return False
        is_file = isinstance(given, str) and (self.document.folder / given).is_file()
        if name == SCENARIOS:
            return is_file or _are_rows(given) or not self._is_taken(name)
        return is_file and not self._is_taken(name)

    def _grid(self, grid: dict[str, Any], place: Place) -> list[Setting]:
        if key := next((name for name in grid if self._is_table(name, grid[name])), None):
            rows = list(self._table(grid[key], (*place, key)))
            crossed = self._grid({name: levels for name, levels in grid.items() if name != key}, place)
            self.levels.limit(len(rows) * len(crossed), MAX_CONDITIONS, place)
            return [row | combination for row in rows for combination in crossed]
        for name in grid:
            if not (self._is_taken(name) or self._is_used_in_expressions(name) or name in SUPPLIED):
                message = f"nothing in {self.study_name} that this config runs takes it"
                message += f": {unknown('factor', name, self.parameters)}"
                self.mistakes.add(self.document.error((*place, name), message))
        self.factors += [name for name in grid if name not in self.factors]
        return self.levels.cross(grid, place, self.takers)

    def _table(self, table: str | list[Any], place: Place) -> Iterator[Setting]:
        for row_place, row in design_rows(self.document, table, place, self.parameters):
            for name in row:
                if name not in self.factors:
                    self.levels.check_name(name, row_place)
                    self.factors.append(name)
                    if not self._is_taken(name) and not self._is_used_in_expressions(name):
                        self.labels.append(name)
            levels = {name: value for name, value in row.items() if value is not None}
            yield {
                name: self.levels.level(name, value, (*row_place, name), self.takers) for name, value in levels.items()
            }

    def _derivable(self, known: list[str]) -> list[str]:
        """The further entries of `derived` that need only these names. Any that is left is an outcome."""
        found: list[str] = []
        for name, expression in self.derived.items():
            if name not in self.factors and all(used in known or used in found for used in expression.names):
                found.append(name)
        return found

    def _check_derived(self, known: list[str]) -> None:
        given = {*self.factors, *(name for variant in self.variants for name in variant.options)}
        for name, expression in self.derived.items():
            self.levels.check_name(name, place := ("derived", name))
            if name in SUMMARY_COLUMNS:
                raise self.document.error(place, f"the results already have a column '{name}'. Choose another name.")
            if name in given and name not in self.derived_factors:
                raise self.document.error(place, "a factor or an option has this name already. Keep one of them.")
            if name in self.parameters and name not in (*self.derived_factors, *self._derived_options):
                missing = next(used for used in expression.names if used not in known)
                raise self.document.error(place, unknown("factor", missing, known))

    def _conditions(self, given: list[Setting]) -> list[Setting]:
        conditions: dict[str, Setting] = {}
        named: dict[tuple[str, str], str] = {}
        for setting in given:
            if (condition := self.completed(setting)) is None:
                self.excluded_conditions += 1
                continue
            untaken = {name: level.identity for name, level in condition.items() if not level.received}
            conditions.setdefault(digest(identities(self.functions.simulating, condition), untaken), condition)
            for name, level in condition.items():
                if named.setdefault((name, text(level.label)), level.identity) != level.identity:
                    raise self.document.error(level.place, "another grid gives this name to another value.")
        return list(conditions.values())

    def completed(self, setting: Setting) -> Setting | None:
        """Some given levels with the factors that are derived from them, or None if `exclude` drops them."""
        return self._with_derived(setting, self.derived_factors, None)

    def setting_of(self, condition: Setting, variant: Variant) -> Setting | None:
        """All the levels of a cell, or None if `only` or `exclude` drops it."""
        if not variant.runs_in(condition):
            return None
        setting = self._with_derived(condition | variant.options, self._derived_options, variant.method)
        self.excluded_cells += setting is None
        return setting

    def _with_derived(self, setting: Setting, names: list[str], method: Function | None) -> Setting | None:
        if not names and not self._exclusions:
            return setting
        values = self.defaults | (typable_defaults(method) | {"method": method.name} if method else {})
        for name, level in setting.items():
            is_named = isinstance(level.label, str) and level.label != level.value
            values[name] = Named(str(level.label), level.value) if is_named else level.value
        for name in names:
            values[name] = self._level_of(self.derived[name], values, ("derived", name))
        for place, expression in self._exclusions.items():
            if bool(self._by_option.intersection(expression.names)) == bool(method):
                if self._level_of(expression, values, place):
                    return None
        derived = {name: values[name] for name in names if values[name] is not None}
        self._fractional.update(name for name in derived if name in self.factors and isinstance(derived[name], float))
        derived |= {name: float(derived[name]) for name in self._fractional if is_number(derived.get(name))}
        return setting | {n: self.levels.level(n, value, ("derived", n), self.takers) for n, value in derived.items()}

    def _level_of(self, expression: Expression, values: dict[str, Any], place: Place) -> Any:
        with expression_at(self.document, place):
            return expression.level(values)

    def _variants(self) -> list[Variant]:
        variants: list[Variant] = []
        for place, name, settings in entries("methods", self.config.methods):
            if name not in self.functions.methods:
                continue
            method, options = self.functions.methods[name], dict(settings)
            only, takers = options.pop("only", {}), [method, *self.functions.scorers]
            allowed = [parameter for taker in takers for parameter in taker.parameters if parameter not in SUPPLIED]
            for option in options:
                if option not in allowed and not method.takes_any:
                    message = unknown("option", option, [*allowed, "only"])
                    self.mistakes.add(self.document.error((*place, option), message))
                elif option in self.factors:
                    message = "a factor has this name, and a table cannot have two such columns. Keep one of them."
                    self.mistakes.add(self.document.error((*place, option), message))
            if not isinstance(only, dict):
                raise self.document.error((*place, "only"), "write `only: {factor: [levels]}`.")
            crossed = self.levels.cross(options, place, takers + self.functions.validators)
            variants += [Variant(place, method, setting, only) for setting in crossed]
            self.levels.limit(len(variants), MAX_CELLS, place)
        return variants

    def _check_against_conditions(self) -> None:
        if not self.conditions:
            raise self.document.error(("exclude",), "this leaves no condition.")
        self.levels.limit(len(self.variants) * len(self.conditions), MAX_CELLS, ("methods",))
        for name in self.config.common:
            if name not in self.factors:
                raise self.document.error(("common",), unknown("factor", name, self.factors))
        for variant in {variant.place: variant for variant in self.variants}.values():
            place = (*variant.place, "only")
            for name in variant.only:
                if name not in self.factors:
                    raise self.document.error((*place, name), unknown("factor", name, self.factors))
            if not any(map(variant.runs_in, self.conditions)):
                present = {
                    name: [condition[name].label for condition in self.conditions if name in condition]
                    for name in variant.only
                }
                levels = describe({name: listing(dict.fromkeys(labels)) for name, labels in present.items()})
                raise self.document.error(place, f"no condition has these levels. The design has {levels}.")

    def common(self) -> set[str]:
        """The factors whose levels share their random numbers: those listed, and those derived from them."""
        names = set(self.config.common)
        for name in self.derived_factors:
            if names.intersection(self.derived[name].names):
                names.add(name)
        return names

    def exclusions(self) -> str | None:
        """A sentence on what `exclude` dropped, if the config has it."""
        if not self._exclusions:
            return None
        dropped = counted(self.excluded_conditions, "condition")
        if self.excluded_cells:
            cells = f"{counted(self.excluded_cells, 'combination')} of condition and method"
            dropped = f"{dropped} and {cells}" if self.excluded_conditions else cells
        return f"`exclude` drops {dropped}."
