"""Bind a config to its study: every cell, how to compute it, and under which identity it is stored."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from simulator.config.document import Document, Place
from simulator.config.model import entries
from simulator.errors import listing, unknown, user_traceback
from simulator.plan.calls import Analysis, Call, Preparations, Recipe
from simulator.plan.design import Cell
from simulator.plan.levels import MAX_CONDITIONS, SUPPLIED, Levels, Setting, simple
from simulator.study.code import pickle_by_value
from simulator.study.fingerprint import Fingerprint, version_of
from simulator.study.isolate import isolate
from simulator.study.study import HOOKS, Function, load_study
from simulator.values import describe, digest, matches, text

MAX_CELLS = 500_000


class Plan:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.config, self.study = load_study(document)
        self.prepare, self.generate, self.score = (self.study.hook(name) for name in HOOKS[:3])
        self.vectorised = "batch" in self.study.function("generate").parameters
        self.methods = {name: self._method(place, name) for place, name, _ in entries("methods", self.config.methods)}
        self.makers = [f for f in (self.prepare, self.generate) if f]
        self.scorers = [self.score] if self.score else []
        self.levels = Levels(document)
        self.conditions = self._conditions()
        self.factors = list(dict.fromkeys(name for condition in self.conditions for name in condition))
        for name in self.config.common:
            if name not in self.factors:
                raise document.error(("common",), unknown("factor", name, self.factors))
        self._identify()
        self.recipes = [self._recipe(condition) for condition in self.conditions]
        self.settings: dict[Cell, Setting] = {}
        self.analyses = self._analyses()
        self.cells = [analysis.cell for analysis in self.analyses]
        self.prepared = Preparations(self.study.names)
        self._validate()

    def _method(self, place: Place, name: str) -> Function:
        if not self.study.has(name) or name in HOOKS or not name.isidentifier():
            raise self.document.error(place, unknown("method", name, self.study.public()))
        return self.study.function(name, 1)

    def _conditions(self) -> list[Setting]:
        users = [*self.makers, *self.methods.values(), *self.scorers]
        taken = [name for function in users for name in function.parameters if name not in SUPPLIED]
        conditions: dict[str, Setting] = {}
        names: dict[tuple[str, Any], str] = {}
        for index, grid in enumerate(self.config.design):
            place: Place = ("design", index) if isinstance(self.document.data["design"], list) else ("design",)
            for name in grid:
                if name not in taken and not any(f.takes_any for f in self.makers):
                    message = f"nothing in {self.study.name} that this config runs takes it"
                    raise self.document.error((*place, name), f"{message}: {unknown('factor', name, taken)}")
            for condition in self.levels.cross(grid, place, users + self._validators()):
                conditions.setdefault(digest(self._identities(users, condition)), condition)
                for name, level in condition.items():
                    if names.setdefault((name, text(level.label)), level.identity) != level.identity:
                        raise self.document.error(level.place, "another grid gives this name to another value.")
            self.levels.limit(len(conditions), MAX_CONDITIONS, ("design",))
        return list(conditions.values())

    def _validators(self) -> list[Function]:
        return [hook for name in ("validate", "exact_values") if (hook := self.study.hook(name))]

    def _identify(self) -> None:
        """Fingerprint the functions, and give each method the shelf that its code and the seed call for."""
        names = [name for name in HOOKS if self.study.has(name)] + list(self.methods)
        for section in ("measures", "figures"):
            names += [name for _, name, _ in entries(section, getattr(self.config, section)) if self.study.has(name)]
        prints = {name: Fingerprint(self.study.names[name], self.study.code) for name in names}
        self.fingerprints = {name: found.digest for name, found in prints.items()}
        self.has_effects = any(found.effects for found in prints.values())
        self.versions: dict[str, str] = {}
        self.shelves: dict[str, str] = {}
        version = cache(version_of)
        for name, method in self.methods.items():
            used = [prints[f.name] for f in (*self.makers, method, *self.scorers)]
            versions = {library: version(library) for found in used for library in sorted(found.libraries)}
            self.shelves[name] = f"{name}-{digest(self.config.seed, [found.digest for found in used], versions)}"
            self.versions |= versions
        if self.config.study == "functions":
            modules = {module for found in prints.values() for module in found.modules}
            try:
                self.study.code.pickled = pickle_by_value({name: self.study.names[name] for name in names}, modules)
            except Exception as error:
                message = f"the functions cannot be sent to workers ({error}). Put the study in a .py file."
                raise self.document.error(("study",), message) from None

    @staticmethod
    def _identities(functions: Iterable[Function], setting: Setting) -> dict[str, str]:
        """The values that these functions receive. Typing a default changes nothing."""
        return {
            name: level.identity
            for function in functions
            for name, level in setting.items()
            if function.name in level.received and function.name not in level.default_of
        }

    def _key(self, functions: list[Function], setting: Setting, *more: str) -> str:
        identities = self._identities(functions, setting)
        files = {name: level.contents for name, level in setting.items() if level.contents}
        taken = {name: files[name] for name in files if any(f.name in setting[name].received for f in functions)}
        return digest(identities, taken, more)

    def _stream(self, functions: list[Function], setting: Setting, role: str) -> str:
        identities = self._identities(functions, setting)
        return digest(self.config.seed, {k: v for k, v in identities.items() if k not in self.config.common}, role)

    def _call(self, function: Function, setting: Setting, stream: str, place: Place) -> Call:
        offered = ["rng", *["batch"] * (function is self.generate)]
        offered += ["prepared"] * (self.prepare not in (None, function))
        arguments = arguments_for(function, setting)
        for name in function.required:
            if name not in arguments and name not in offered:
                cure = f"Add `{name}:` to the design or to the method's options, or give it a default."
                if name in SUPPLIED:
                    cure = "Only `generate` gets `batch`, and `prepared` needs a `prepare` function."
                raise self.document.error(place, f"{function.name} needs the argument '{name}'. {cure}")
        return Call(function.name, arguments, tuple(name for name in offered if name in function.parameters), stream)

    def _recipe(self, condition: Setting) -> Recipe:
        prepare, prepare_key = None, ""
        if self.prepare:
            stream = self._stream([self.prepare], condition, "prepare")
            prepare = self._call(self.prepare, condition, stream, ("design",))
            prepare_key = self._key([self.prepare], condition, stream)
        stream = self._stream(self.makers, condition, "data")
        generate = self._call(self.makers[-1], condition, stream, ("design",))
        return Recipe(prepare, generate, prepare_key, self._key(self.makers, condition, stream))

    def _variants(self) -> list[tuple[Place, Function, Setting, dict[str, Any]]]:
        variants = []
        for place, name, settings in entries("methods", self.config.methods):
            method, options = self.methods[name], dict(settings)
            only = options.pop("only", {})
            allowed = [p for f in (method, *self.scorers) for p in f.parameters if p not in SUPPLIED]
            for option in options:
                if option not in allowed and not method.takes_any:
                    raise self.document.error((*place, option), unknown("option", option, [*allowed, "only"]))
                if option in self.factors:
                    message = "a factor has this name, and a table cannot have two such columns. Keep one of them."
                    raise self.document.error((*place, option), message)
            self._check_only(only, (*place, "only"))
            crossed = self.levels.cross(options, place, [method, *self.scorers, *self._validators()])
            variants += [(place, method, setting, only) for setting in crossed]
            self.levels.limit(len(variants) * len(self.conditions), MAX_CELLS, place)
        return variants

    def _check_only(self, only: Any, place: Place) -> None:
        if not isinstance(only, dict):
            raise self.document.error(place, "write `only: {factor: [levels]}`.")
        for name in only:
            if name not in self.factors:
                raise self.document.error((*place, name), unknown("factor", name, self.factors))
        if not any(_allows(only, condition) for condition in self.conditions):
            levels = {
                name: listing(dict.fromkeys(c[name].label for c in self.conditions if name in c)) for name in only
            }
            raise self.document.error(place, f"no condition has these levels. The design has {describe(levels)}.")

    def _analyses(self) -> list[Analysis]:
        variants = self._variants()
        functions = [*self.scorers, *self.methods.values(), *self.makers]
        defaults = {f: {k: v for k, d in f.defaults.items() for v in simple(d)} for f in functions}
        shared = {name: value for function in functions for name, value in defaults[function].items()}
        analyses: dict[tuple[int, str, str], Analysis] = {}
        for index, (condition, recipe) in enumerate(zip(self.conditions, self.recipes, strict=True)):
            levels = {name: condition[name].label if name in condition else shared.get(name) for name in self.factors}
            levels = {name: None if isinstance(label, list | dict) else label for name, label in levels.items()}
            for place, method, options, only in variants:
                if not _allows(only, condition):
                    continue
                setting, users = condition | options, [method, *self.scorers]
                stream = self._stream([method], options, f"{recipe.generate.stream} method {method.name}")
                key = self._key(users, setting, recipe.key, stream)
                if (index, method.name, key) in analyses:
                    raise self.document.error(place, "this method is listed twice with the same options. Keep one.")
                values = {k: v for f in (*users, *self.makers) for k, v in defaults[f].items() if k not in setting}
                values |= {name: level.value for name, level in setting.items() if level.value != level.label}
                labels = {name: level.label for name, level in options.items()}
                identity = (self.shelves[method.name], key, recipe.generate.stream)
                cell = Cell(index, method.name, levels, labels, values, *identity, self.config.replicates)
                score = self._call(self.score, setting, f"{cell.stream} score", place) if self.score else None
                analyses[index, method.name, key] = Analysis(cell, self._call(method, setting, stream, place), score)
                self.settings[cell] = setting
        return list(analyses.values())

    def _validate(self) -> None:
        """Call the study's `validate` once for each distinct set of the arguments that it takes."""
        if not (validate := self.study.hook("validate")):
            return
        seen = set()
        for cell in self.cells:
            setting, arguments = self.settings[cell], self.hook_arguments(validate, cell)
            if arguments is None or (identity := repr(arguments)) in seen:
                continue
            seen.add(identity)
            try:
                self.call_hook(validate, cell, arguments)
            except Exception as error:
                reason = str(error) if isinstance(error, ValueError) else user_traceback(error)
                words = reason.replace(",", " ").split()
                place = next((setting[word].place for word in words if word in setting), ("design",))
                raise self.document.error(place, f"{cell} is impossible: {reason}") from None
        if not seen:
            message = f"validate needs {listing(validate.required)}, which no method has together. Give defaults."
            raise self.document.error(("study",), message)

    def hook_arguments(self, hook: Function, cell: Cell) -> dict[str, Any] | None:
        """The arguments of `validate`, `exact_values` or a drawing, or None if this cell lacks a needed one."""
        setting = self.settings[cell]
        known = cell.values | {name: level.value for name, level in setting.items()} | {"method": cell.method}
        known |= {name: next(iter(level.received.values())) for name, level in setting.items()}
        arguments = {name: known[name] for name in hook.parameters if name in known} | arguments_for(hook, setting)
        return arguments if all(name in arguments or name in (*SUPPLIED, "data") for name in hook.required) else None

    def call_hook(self, hook: Function, cell: Cell, arguments: dict[str, Any], *leading: Any) -> Any:
        if "prepared" in hook.parameters:
            arguments = arguments | {"prepared": self.prepared[self.recipes[cell.condition]]}
        return hook.call(*leading, **isolate(arguments))


def arguments_for(function: Function, setting: Setting) -> dict[str, Any]:
    return {name: level.received[function.name] for name, level in setting.items() if function.name in level.received}


def _allows(only: dict[str, Any], condition: Setting) -> bool:
    return all(name in condition and matches(condition[name].label, wanted) for name, wanted in only.items())
