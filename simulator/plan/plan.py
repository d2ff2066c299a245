"""Bind a config to its study: every cell, how to compute it, and under which identity it is stored."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from simulator.config.document import Document, Place
from simulator.config.model import Config
from simulator.errors import InputError, Mistakes
from simulator.plan.calls import SEEDS, SUPPLIED, Analysis, Call, Generation
from simulator.plan.cells import Cell, column_for
from simulator.plan.derived import constants_named_as_truths
from simulator.plan.design import Design, Variant
from simulator.plan.experiment import Experiment
from simulator.plan.functions import Functions
from simulator.plan.levels import Setting, arguments_for, identities, typable_defaults
from simulator.study.function import Function
from simulator.study.study import Study
from simulator.values import Label, digest, grouped


class _Planned(NamedTuple):
    """How a cell is filled."""

    variant: Variant
    setting: Setting
    method: Call
    score: Call | None


class Plan:
    """All the work that a config asks for. Making one runs none of the study's functions."""

    def __init__(self, document: Document, config: Config, study: Study) -> None:
        """Find the functions, expand the design, and write down the calls that fill each cell.

        A cell's shelf and key cover all that its outcomes come from, so equal ones can share stored work. Its stream
        covers only the seed and the levels, so editing code does not change the random numbers.
        """
        self.document, self.config, self.study = document, config, study
        self.functions = Functions(document, config, study)
        self.design = Design(document, config, self.functions, study.name)
        self.generations: list[Generation] = []  # by condition
        self.added: list[Cell] = []  # by the searches for crossings
        self._common, self._determined = (
            self.design.common(),
            list(map(column_for, [*self.design.derived_factors, *self.design.labels])),
        )
        self._constants = constants_named_as_truths(config, study)
        settings = [*self.design.conditions, *(variant.options for variant in self.design.variants)]
        self._typed_as_floats = {name for setting in settings for name, level in setting.items() if level.is_float}
        self._conditions: list[tuple[Setting, dict[str, Label]]] = []  # each with its labels
        self._planned: dict[tuple[int, str], _Planned] = {}  # by a cell's id
        self._added_conditions: dict[str, int] = {}
        self._added_cells: dict[tuple[int, str], int | None] = {}  # the place in `added`, if the cell is possible
        self._reserved = {
            name: (*self.design.factors, *{option for variant in variants for option in variant.options}, "replicate")
            for name, variants in grouped(self.design.variants, lambda variant: variant.method.name).items()
        }
        self._mistakes = Mistakes()
        with self._mistakes:
            self.cells = [cell for condition in self.design.conditions for cell in self._configured_cells(condition)]
        self._places = {cell.id: place for place, cell in enumerate(self.cells)}  # in `cells`, or else in `added`
        for method in self.functions.methods.keys() - {cell.method for cell in self.cells}:
            raise document.error(("exclude",), f"this leaves nothing for {method} to do.")

    @property
    def experiment(self) -> Experiment:
        """What the summary needs of the plan."""
        return Experiment(self.document, self.config, list(self.cells), self.study, list(self.added))

    def analysis(self, cell: Cell) -> Analysis:
        """How to fill a cell."""
        planned = self._planned[cell.id]
        return Analysis(cell, planned.method, planned.score, self._reserved[cell.method])

    def setting(self, cell: Cell) -> Setting:
        """All of a cell's levels."""
        return self._planned[cell.id].setting

    def update(self, cells: Iterable[Cell]) -> None:
        """Put some cells in the place of those with the same ids."""
        for cell in cells:
            (self.added if cell.is_added else self.cells)[self._places[cell.id]] = cell

    def use_shelves(self, shelves: dict[str, str]) -> None:
        """Give some methods other shelves, and begin again from what the config asks for."""
        self.added, self._added_cells = [], {}
        for place, cell in enumerate(self.cells):
            shelf = shelves.get(cell.method, cell.shelf)
            if (shelf, self.config.replicates) != (cell.shelf, cell.replicates):
                self.cells[place] = replace(cell, shelf=shelf, replicates=self.config.replicates)

    def _add_condition(self, condition: Setting) -> int:
        """Its labels cover every factor. One that it leaves out shows its default, if that is a single value."""
        shown = {name: value for name, value in self.design.defaults.items() if not isinstance(value, list | dict)}
        labels = {
            column_for(name): condition[name].label if name in condition else shown.get(name)
            for name in self.design.factors
        }
        self.generations.append(self._generation(condition))
        self._conditions.append((condition, labels))
        return len(self._conditions) - 1

    def _configured_cells(self, condition: Setting) -> list[Cell]:
        number, cells = self._add_condition(condition), {}
        for variant in self.design.variants:
            if cell := self._cell(number, variant):
                if cell.key in cells:
                    message = "this method is listed twice with the same options. Keep one."
                    raise self.document.error(variant.place, message)
                cells[cell.key] = cell
        return list(cells.values())

    def cells_at(
        self, cells: list[Cell], name: str, is_possible: Callable[[list[Cell]], bool], level: float
    ) -> list[Cell]:
        """Cells like these, at another level of a factor or option. They begin without replicates.

        There are none if the config or the study rules one out.
        `is_possible` says whether the study allows some new cells.
        """
        try:
            found = [self._cell_at(cell, name, level, is_possible) for cell in cells]
        except InputError:  # an annotation refuses the level
            return []
        return [] if None in found else [cell for cell in found if cell]

    def _cell_at(self, cell: Cell, name: str, value: float, is_possible: Callable[[list[Cell]], bool]) -> Cell | None:
        design, variant = self.design, self._planned[cell.id].variant._replace(only={})
        given = {
            n: level
            for n, level in self._conditions[cell.condition][0].items()
            if column_for(n) not in self._determined
        }
        typed = float(value) if self.has_floats(name) else value
        level = design.levels.level(name, typed, ("design", name), design.takers)
        if name in self._determined:
            return None
        if name in design.factors:
            given[name] = level
        elif name in variant.options:
            variant = variant._replace(options=variant.options | {name: level})
        if (condition := design.completed(given)) is None:
            return None
        if (identity := digest({n: level.identity for n, level in condition.items()})) not in self._added_conditions:
            self._added_conditions[identity] = self._add_condition(condition)
        number = self._added_conditions[identity]
        key = (number, digest(variant.method.name, {n: level.identity for n, level in variant.options.items()}))
        if key not in self._added_cells:
            self._added_cells[key] = None
            if (added := self._cell(number, variant)) and is_possible([added]):
                self._added_cells[key] = self._places[added.id] = len(self.added)
                self.added.append(replace(added, shelf=cell.shelf, replicates=0, is_added=True))
        return None if (place := self._added_cells[key]) is None else self.added[place]

    def has_floats(self, name: str) -> bool:
        """Whether a factor or option is continuous: a level was typed as a float, or a function wants one."""
        if name in self._typed_as_floats:
            return True
        return any(function.takes(name) and function.wants_float(name) for function in self.functions.simulating)

    def _generation(self, condition: Setting) -> Generation:
        prepare, prepare_key, functions = None, "", self.functions
        rows = [level.place[:-1] for level in condition.values() if isinstance(level.place[-2], int)]
        place: Place = rows[0] if rows else ("design",)  # a table's row, or a grid in a list
        if functions.prepare:
            stream = self._stream([functions.prepare], condition, "prepare")
            prepare = self._call(functions.prepare, condition, stream, place)
            prepare_key = _key([functions.prepare], condition, stream)
        stream = self._stream(functions.makers, condition, "data")
        generate = self._call(functions.generate, condition, stream, place)
        return Generation(prepare, generate, prepare_key, key=_key(functions.makers, condition, stream))

    def _cell(self, number: int, variant: Variant) -> Cell | None:
        """Plan a variant in a condition, unless the config leaves it out."""
        (condition, labels), generation = self._conditions[number], self.generations[number]
        if (setting := self.design.setting_of(condition, variant)) is None:
            return None
        method, functions = variant.method, self.functions
        data_stream, analysing = generation.generate.stream, [method, *functions.scorers]
        stream = self._stream([method], variant.options, f"{data_stream} method {method.name}")
        options = {column_for(name): level.label for name, level in variant.options.items()}
        values = dict(self._constants)
        values |= {name: value for f in (*analysing, *functions.makers) for name, value in typable_defaults(f).items()}
        for name, level in setting.items():
            values.pop(name, None)
            if level.value != level.label or column_for(name) not in labels | options:
                values[column_for(name)] = level.value
        cell = Cell(
            condition=number,
            method=method.name,
            levels=labels,
            options=options,
            values=values,
            shelf=functions.shelves[method.name],
            key=_key(analysing, setting, generation.key, stream),
            stream=data_stream,
            replicates=self.config.replicates,
            determined=self._determined,
        )
        score = self._call(functions.score, setting, f"{data_stream} score", variant.place) if functions.score else None
        self._planned[cell.id] = _Planned(variant, setting, self._call(method, setting, stream, variant.place), score)
        return cell

    def _stream(self, functions: list[Function], setting: Setting, purpose: str) -> str:
        levels = {name: level for name, level in identities(functions, setting).items() if name not in self._common}
        return digest(self.config.seed, levels, purpose)

    def _call(self, function: Function, setting: Setting, stream: str, place: Place) -> Call:
        offered = ["rng"] if function is self.functions.prepare else ["rng", "replicate"]
        if function is self.functions.generate:
            offered.append("batch")
        if self.functions.prepare not in (None, function):
            offered.append("prepared")
        arguments = arguments_for(function, setting)
        offered += [name for name in SEEDS if name not in arguments and function.defaults.get(name) is None]
        missing = [name for name in function.required if name not in arguments and name not in offered]
        data_names: list[str] = []
        if len(function.leading) == 1 and function.leading != ["data"]:
            if further := list(takewhile(missing.__contains__, function.parameters)):
                data_names = function.leading + further
        for name in missing:
            if name not in data_names:
                cure = f"Add `{name}:` to the design or to the method's options, or give it a default."
                if len(self.config.design) > 1:
                    cure += (
                        f" Each entry of the design needs it; to cross a table, write {{scenarios: FILE, {name}: ...}}."
                    )
                if name in SUPPLIED:
                    cure = (
                        "Only `generate` gets `batch`, `prepare` gets no `replicate`, and `prepared` needs `prepare`."
                    )
                self._mistakes.add(self.document.error(place, f"{function.name} needs the argument '{name}'. {cure}"))
        supplied = tuple(name for name in offered if name in function.parameters)
        is_vectorised = "batch" in self.functions.generate.parameters
        return Call(
            function.name, arguments, supplied, stream, self.config.replicates, is_vectorised, tuple(data_names)
        )


def _key(functions: list[Function], setting: Setting, *more: str) -> str:
    """Identifies what some functions receive, with the contents of the files and the code that it names."""
    contents = {
        name: level.contents
        for name, level in setting.items()
        if level.contents and any(function.name in level.received for function in functions)
    }
    floats = [name for name, level in setting.items() if any(f.name in level.as_float_for for f in functions)]
    return digest(identities(functions, setting), contents, (*more, *sorted(floats)))
