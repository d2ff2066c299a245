"""Call `validate`, `exact_values` and the study's drawings. They run in this process, not in a worker."""

import math
from collections.abc import Callable
from typing import Any

from simulator.errors import InputError, listing, user_traceback
from simulator.plan.calls import SUPPLIED
from simulator.plan.cells import Cell
from simulator.plan.levels import arguments_for
from simulator.plan.plan import Plan
from simulator.plan.streams import FIRST_BLOCK, generator
from simulator.runner.caller import Caller
from simulator.study.function import Function
from simulator.study.original import Original


class Hooks:
    """The study's optional functions, bound to the cells of a plan."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._caller: Caller | None = None

    def arguments(self, hook: Function, cell: Cell) -> dict[str, Any] | None:
        """The levels that a hook takes, or None if this cell lacks one that it needs."""
        setting = self.plan.settings[cell]
        known = cell.values | {name: next(iter(own.received.values()), own.value) for name, own in setting.items()}
        known["method"] = cell.method
        arguments = {name: known[name] for name in hook.parameters if name in known} | arguments_for(hook, setting)
        return arguments if all(name in arguments or name in (*SUPPLIED, "data") for name in hook.required) else None

    def _prepared(self, cell: Cell) -> Caller:
        generation = self.plan.generations[cell.condition]
        if self._caller is None or self._caller.key != generation.prepare_key:
            self._caller = Caller(self.plan.study.names, generation)
        return self._caller

    def _call(self, hook: Function, cell: Cell, arguments: dict[str, Any], *leading: Any) -> Any:
        arguments = Original(lambda: arguments, strict=False).get()
        generation = self.plan.generations[cell.condition]
        if "prepared" in hook.parameters:
            arguments["prepared"] = self._prepared(cell).prepared.get()
        if "rng" in hook.parameters:
            arguments["rng"] = generator(f"{cell.stream} {hook.name}", 0)
        if "data" in hook.parameters:
            caller = self._prepared(cell)
            batch = min(FIRST_BLOCK, caller.largest_block(generation))
            arguments["data"] = caller.call(generation.generate, 0, batch=batch)
        return hook.call(*leading, **arguments)

    def validate(self) -> None:
        """Refuse the config if the study's `validate` refuses one of its cells."""
        cells, validate = self.plan.cells, self.plan.study.hook("validate")
        verdicts = self._verdicts(cells)
        if validate and not verdicts:
            message = f"validate needs {listing(validate.required)}, which no method has together. Give defaults."
            raise self.plan.document.error(("study",), message)
        if refused := [cell for cell, reason in verdicts.items() if reason is not None]:
            reason, setting = verdicts[refused[0]] or "", self.plan.settings[refused[0]]
            words = reason.replace(",", " ").replace(":", " ").split()
            place = next((setting[word].place for word in words if word in setting), ("design",))
            message = f"{refused[0]} is impossible: {reason}"
            if len(refused) < len(cells):
                message += "\nTo leave out such combinations, add an expression for them, as in `exclude: k >= n`."
            raise self.plan.document.error(place, message)

    def is_possible(self, cells: list[Cell]) -> bool:
        """Whether the study's `validate` allows some cells."""
        return all(reason is None for reason in self._verdicts(cells).values())

    def _verdicts(self, cells: list[Cell]) -> dict[Cell, str | None]:
        """Why `validate` refuses each cell that it applies to, or None. It is called once for the same arguments."""
        if not (validate := self.plan.study.hook("validate")):
            return {}
        refusals: dict[str, str | None] = {}
        verdicts = {}
        with self.plan.study.running():
            for cell in cells:
                if (arguments := self.arguments(validate, cell)) is None:
                    continue
                setting = self.plan.settings[cell]
                identity = repr([setting[name].identity if name in setting else arguments[name] for name in arguments])
                if "prepared" in validate.parameters:
                    identity += self.plan.generations[cell.condition].prepare_key
                if identity not in refusals:
                    refusals[identity] = self._refusal(validate, cell, arguments)
                verdicts[cell] = refusals[identity]
        return verdicts

    def _refusal(self, validate: Function, cell: Cell, arguments: dict[str, Any]) -> str | None:
        try:
            self._call(validate, cell, arguments)
        except Exception as error:
            return str(error) if isinstance(error, ValueError) else user_traceback(error)
        return None

    def add_exact_values(self) -> None:
        """Give each cell the study's exact values for it."""
        if not (hook := self.plan.study.hook("exact_values")):
            return
        with self.plan.study.running():
            for cell in self.plan.cells:
                if (arguments := self.arguments(hook, cell)) is not None:
                    try:
                        found = self._call(hook, cell, arguments) or {}
                        cell.exact = {key: float(value) for key, value in found.items() if not math.isnan(value)}
                    except Exception as error:
                        raise InputError(f"exact_values failed for {cell}.\n{user_traceback(error)}") from None

    def drawing(self, name: str, cells: list[Cell]) -> tuple[Callable[[Any], None], Cell]:
        """A drawing as a function of its Axes, and the first of these cells that it can be drawn for."""
        function = self.plan.study.function(name, 1)
        cell = next((cell for cell in cells if self.arguments(function, cell) is not None), None)
        if cell is None:
            message = f"{name} needs {listing(function.required)}, and the config does not set them all."
            raise self.plan.document.error(("figures",), message)

        def draw(ax: Any) -> None:
            try:
                with self.plan.study.running():
                    self._call(function, cell, self.arguments(function, cell) or {}, ax)
            except Exception as error:
                message = f"The drawing {name} failed. The replicates are stored.\n{user_traceback(error)}"
                raise InputError(message) from None

        return draw, cell
