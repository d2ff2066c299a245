"""Call the study's `validate` and `exact_values`. They run in this process, not in a worker."""

import math
from dataclasses import replace
from typing import Any

from simulator.errors import InputError, listing, user_traceback
from simulator.plan.calls import SUPPLIED, Call
from simulator.plan.cells import Cell
from simulator.plan.levels import arguments_for
from simulator.plan.plan import Plan
from simulator.plan.streams import FIRST_BLOCK
from simulator.runner.caller import BoundCall, Caller
from simulator.study.function import Function


class Hooks:
    """The study's optional functions, bound to the cells of a plan."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._caller: Caller | None = None

    def arguments(self, hook: Function, cell: Cell) -> dict[str, Any] | None:
        """The levels that a hook takes, or None if this cell lacks one that it needs."""
        setting = self.plan.setting(cell)
        known = cell.values | {
            name: next(iter(level.received.values()), level.value) for name, level in setting.items()
        }
        known["method"] = cell.method
        arguments = {name: known[name] for name in hook.parameters if name in known} | arguments_for(hook, setting)
        return arguments if all(name in arguments or name in (*SUPPLIED, "data") for name in hook.required) else None

    def call(self, hook: Function, cell: Cell, arguments: dict[str, Any], *leading: Any) -> Any:
        """Call a hook or a drawing, within `study.running`. One that takes `data` gets the first block's."""
        generation = self.plan.generations[cell.condition]
        if not {"prepared", "data"} & hook.parameters.keys():
            generation = generation._replace(prepare=None, prepare_key="")
        if self._caller is None or self._caller.key != generation.prepare_key:
            self._caller = Caller(self.plan.study.loaded, generation)
        supplied = tuple(name for name in ("rng", "prepared") if name in hook.parameters)
        bound = BoundCall(Call(hook.name, arguments, supplied, f"{cell.stream} {hook.name}", 1, False), self._caller)
        if "data" in hook.parameters:
            batch = min(FIRST_BLOCK, self._caller.largest_block(generation))
            bound.fix("data", BoundCall(generation.generate, self._caller).call(0, batch, 0))
        return bound.call(0, 1, 0, *leading)

    def validate(self) -> None:
        """Refuse the config if the study's `validate` refuses one of its cells."""
        cells, validate = self.plan.cells, self.plan.study.hook("validate")
        verdicts = self._verdicts(cells)
        if validate and not verdicts:
            message = f"validate needs {listing(validate.required)}, which no method has together. Give defaults."
            raise self.plan.document.error(("study",), message)
        if refused := [cell for cell, reason in verdicts.items() if reason is not None]:
            reason, setting = verdicts[refused[0]] or "", self.plan.setting(refused[0])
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
                setting = self.plan.setting(cell)
                identity = repr([setting[name].identity if name in setting else arguments[name] for name in arguments])
                if "prepared" in validate.parameters:
                    identity += self.plan.generations[cell.condition].prepare_key
                if identity not in refusals:
                    refusals[identity] = self._refusal(validate, cell, arguments)
                verdicts[cell] = refusals[identity]
        return verdicts

    def _refusal(self, validate: Function, cell: Cell, arguments: dict[str, Any]) -> str | None:
        try:
            self.call(validate, cell, arguments)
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
                        found = self.call(hook, cell, arguments) or {}
                        exact = {key: float(value) for key, value in found.items() if not math.isnan(value)}
                        self.plan.update([replace(cell, exact=exact)])
                    except Exception as error:
                        raise InputError(f"exact_values failed for {cell}.\n{user_traceback(error)}") from None
