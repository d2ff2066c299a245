"""Bind a figure that the study draws itself to one condition."""

from collections.abc import Callable
from typing import Any

from simulator.errors import InputError, listing, user_traceback
from simulator.measure.rows import narrow
from simulator.plan.cells import Cell
from simulator.report.choose import Drawing
from simulator.report.words import Words
from simulator.validate.hooks import Hooks


def bind_drawing(hooks: Hooks | None, drawing: Drawing) -> tuple[Callable[[Any], None] | None, str]:
    """A study's drawing as a function of its Axes, or None if it cannot be drawn; and the facts for its caption."""
    if hooks is None:
        return None, "It needs the study file as it was for this run."
    plan = hooks.plan
    cells = [cell for cell in plan.cells if cell.matches(drawing.settings.filter)]
    if not (cells := narrow(cells, drawing.settings.at, Cell.label)):
        return None, "Its filter matches no results."
    function = plan.study.function(drawing.name, 1)
    cell = next((cell for cell in cells if hooks.arguments(function, cell) is not None), None)
    if cell is None:
        message = f"{drawing.name} needs {listing(function.required)}, and the config does not set them all."
        raise plan.document.error(("figures",), message)

    def draw(ax: Any) -> None:
        try:
            with plan.study.running():
                hooks.call(function, cell, hooks.arguments(function, cell) or {}, ax)
        except Exception as error:
            message = f"The drawing {drawing.name} failed. The replicates are stored.\n{user_traceback(error)}"
            raise InputError(message) from None

    return draw, f"Drawn for {Words(plan.config.labels).settings(cell.levels)}." if cell.levels else ""
