"""Bind a config to its study: every cell, how to compute it, and under which identity it is stored."""

from simulator.config.document import Document, Place
from simulator.config.model import Config
from simulator.plan.calls import SUPPLIED, Analysis, Call, Generation
from simulator.plan.cells import Cell
from simulator.plan.design import Design, Variant
from simulator.plan.experiment import Experiment
from simulator.plan.functions import Functions
from simulator.plan.levels import Setting, arguments_for, identities, typable_defaults
from simulator.study.function import Function
from simulator.study.study import Study
from simulator.values import Label, digest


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
        self.settings: dict[Cell, Setting] = {}
        self.analyses: dict[Cell, Analysis] = {}
        self.cells: list[Cell] = []
        for condition in self.design.conditions:
            self.cells += self.add(condition, self.design.variants)

    @property
    def experiment(self) -> Experiment:
        """What the summary needs of the plan."""
        return Experiment(self.document, self.config, self.cells, self.study)

    def add(self, condition: Setting, variants: list[Variant]) -> list[Cell]:
        """Plan a condition, and return its cells."""
        self.generations.append(generation := self._generation(condition))
        labels = self._labels(condition)
        cells: dict[str, Cell] = {}
        for variant in variants:
            if variant.runs_in(condition):
                analysis = self._analysis(generation, condition, labels, variant)
                if cells.setdefault(analysis.cell.key, analysis.cell) is not analysis.cell:
                    message = "this method is listed twice with the same options. Keep one."
                    raise self.document.error(variant.place, message)
                self.analyses[analysis.cell], self.settings[analysis.cell] = analysis, condition | variant.options
        return list(cells.values())

    def _labels(self, condition: Setting) -> dict[str, Label]:
        """A label for every factor. One that the condition leaves out shows its default, if that is a single value."""
        functions = self.functions
        defaults = self._defaults([*functions.scorers, *functions.methods.values(), *functions.makers])
        shown = {name: value for name, value in defaults.items() if not isinstance(value, list | dict)}
        return {name: condition[name].label if name in condition else shown.get(name) for name in self.design.factors}

    @staticmethod
    def _defaults(functions: list[Function]) -> dict[str, Label]:
        return {name: value for function in functions for name, value in typable_defaults(function).items()}

    def _generation(self, condition: Setting) -> Generation:
        prepare, prepare_key, functions = None, "", self.functions
        if functions.prepare:
            stream = self._stream([functions.prepare], condition, "prepare")
            prepare = self._call(functions.prepare, condition, stream, ("design",))
            prepare_key = _key([functions.prepare], condition, stream)
        stream = self._stream(functions.makers, condition, "data")
        generate = self._call(functions.generate, condition, stream, ("design",))
        return Generation(prepare, generate, prepare_key, key=_key(functions.makers, condition, stream))

    def _analysis(
        self, generation: Generation, condition: Setting, labels: dict[str, Label], variant: Variant
    ) -> Analysis:
        method, functions, setting = variant.method, self.functions, condition | variant.options
        data_stream, analysing = generation.generate.stream, [method, *functions.scorers]
        stream = self._stream([method], variant.options, f"{data_stream} method {method.name}")
        defaults = self._defaults([*analysing, *functions.makers])
        values = {name: value for name, value in defaults.items() if name not in setting}
        cell = Cell(
            condition=len(self.generations) - 1,
            method=method.name,
            levels=labels,
            options={name: level.label for name, level in variant.options.items()},
            values=values | {name: level.value for name, level in setting.items() if level.value != level.label},
            shelf=functions.shelves[method.name],
            key=_key(analysing, setting, generation.key, stream),
            stream=data_stream,
            replicates=self.config.replicates,
        )
        score = self._call(functions.score, setting, f"{data_stream} score", variant.place) if functions.score else None
        return Analysis(cell, self._call(method, setting, stream, variant.place), score)

    def _stream(self, functions: list[Function], setting: Setting, purpose: str) -> str:
        levels = {name: own for name, own in identities(functions, setting).items() if name not in self.config.common}
        return digest(self.config.seed, levels, purpose)

    def _call(self, function: Function, setting: Setting, stream: str, place: Place) -> Call:
        offered = ["rng"]
        if function is self.functions.generate:
            offered.append("batch")
        if self.functions.prepare not in (None, function):
            offered.append("prepared")
        arguments = arguments_for(function, setting)
        for name in function.required:
            if name not in arguments and name not in offered:
                cure = f"Add `{name}:` to the design or to the method's options, or give it a default."
                if name in SUPPLIED:
                    cure = "Only `generate` gets `batch`, and `prepared` needs a `prepare` function."
                raise self.document.error(place, f"{function.name} needs the argument '{name}'. {cure}")
        return Call(function.name, arguments, tuple(name for name in offered if name in function.parameters), stream)


def _key(functions: list[Function], setting: Setting, *more: str) -> str:
    """Identifies what some functions receive, with the contents of the files and the code that it names."""
    contents = {
        name: level.contents
        for name, level in setting.items()
        if level.contents and any(function.name in level.received for function in functions)
    }
    return digest(identities(functions, setting), contents, more)
