"""Expand a config's design into conditions, and its methods into variants."""

from typing import Any, NamedTuple

from simulator.config.document import Document, Place
from simulator.config.model import Config, entries
from simulator.errors import listing, unknown
from simulator.plan.calls import SUPPLIED
from simulator.plan.functions import Functions
from simulator.plan.levels import MAX_CONDITIONS, Levels, Setting, identities
from simulator.study.function import Function
from simulator.values import describe, digest, matches, text

MAX_CELLS = 500_000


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
        self.levels = Levels(document, functions.code_named_by)
        self.conditions = self._conditions()
        self.factors = list(dict.fromkeys(name for condition in self.conditions for name in condition))
        for name in config.common:
            if name not in self.factors:
                raise document.error(("common",), unknown("factor", name, self.factors))
        self.variants = self._variants()

    def _conditions(self) -> list[Setting]:
        functions = self.functions
        conditions: dict[str, Setting] = {}
        named: dict[tuple[str, str], str] = {}
        for index, grid in enumerate(self.config.design):
            place: Place = ("design", index) if isinstance(self.document.data["design"], list) else ("design",)
            for name in grid:
                self._check_taken(name, (*place, name))
            for condition in self.levels.cross(grid, place, functions.simulating + functions.validators):
                conditions.setdefault(digest(identities(functions.simulating, condition)), condition)
                for name, level in condition.items():
                    if named.setdefault((name, text(level.label)), level.identity) != level.identity:
                        raise self.document.error(level.place, "another grid gives this name to another value.")
            self.levels.limit(len(conditions), MAX_CONDITIONS, ("design",))
        return list(conditions.values())

    def _check_taken(self, name: str, place: Place) -> None:
        taken = [own for function in self.functions.simulating for own in function.parameters if own not in SUPPLIED]
        if name not in taken and not any(function.takes_any for function in self.functions.makers):
            message = f"nothing in {self.study_name} that this config runs takes it"
            raise self.document.error(place, f"{message}: {unknown('factor', name, taken)}")

    def _variants(self) -> list[Variant]:
        variants: list[Variant] = []
        for place, name, settings in entries("methods", self.config.methods):
            method, options = self.functions.methods[name], dict(settings)
            only, takers = options.pop("only", {}), [method, *self.functions.scorers]
            allowed = [parameter for taker in takers for parameter in taker.parameters if parameter not in SUPPLIED]
            for option in options:
                if option not in allowed and not method.takes_any:
                    raise self.document.error((*place, option), unknown("option", option, [*allowed, "only"]))
                if option in self.factors:
                    message = "a factor has this name, and a table cannot have two such columns. Keep one of them."
                    raise self.document.error((*place, option), message)
            crossed = self.levels.cross(options, place, takers + self.functions.validators)
            variants += [Variant(place, method, setting, only) for setting in crossed]
            self._check_only(variants[-1])
            self.levels.limit(len(variants) * len(self.conditions), MAX_CELLS, place)
        return variants

    def _check_only(self, variant: Variant) -> None:
        place = (*variant.place, "only")
        if not isinstance(variant.only, dict):
            raise self.document.error(place, "write `only: {factor: [levels]}`.")
        for name in variant.only:
            if name not in self.factors:
                raise self.document.error((*place, name), unknown("factor", name, self.factors))
        if not any(map(variant.runs_in, self.conditions)):
            present = {name: [own[name].label for own in self.conditions if name in own] for name in variant.only}
            levels = describe({name: listing(dict.fromkeys(labels)) for name, labels in present.items()})
            raise self.document.error(place, f"no condition has these levels. The design has {levels}.")
