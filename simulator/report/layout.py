"""Give every varying column of a figure's rows a role, so that nothing is averaged or drawn over. No matplotlib."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simulator.config.model import Figure
from simulator.errors import listing
from simulator.measure.rows import QUANTITY, ROW_KEYS, Row, select_at, unmatched
from simulator.values import grouped, is_number

MAX_PANELS = 24
MAX_COLOURS = 12
MEASURE_SETTINGS: tuple[str, ...] = ("log", "reference", "free", "band", "intervals")


@dataclass(frozen=True, kw_only=True)
class FigureKind:
    """A kind of figure. `plots.py` has the built-in ones, and says how to add one."""

    name: str
    draw: Callable[..., tuple[str, str]]  # takes the figure's Panels, an Axes and that panel's rows
    axes: tuple[str, ...] = ()  # which of x and y show a column; the first that is left out is chosen for the user
    first_axis: Callable[[Row], str | None] = lambda row: None  # the column to choose, if not the one with most levels
    value_axis: str = "y"  # the axis that shows the measure
    log_axes: str = "xy"  # those with numbers, which take limits and `log`
    has_own_x: bool = False  # by default its panels do not share the scale of x
    has_colours: bool = True  # a panel can show several series
    colours_methods: bool = False  # and they are always the methods
    can_scatter: bool = False  # it can show conditions that differ in more than its axis
    pools_factors: bool = False  # it always does
    default_panels: int = 9  # the most that it gets in a default figure
    loops_factors: bool = False  # all factors go along x, in place of facets
    height: Callable[[Layout], float] | None = None  # of a panel, in inches
    settings: tuple[str, ...] = MEASURE_SETTINGS  # those that it takes besides the general ones
    draws_outcomes: bool = False  # `of` names an outcome, whose replicates it draws
    measure: str | None = None  # the one measure that it can draw
    objection: Callable[[list[Row]], str | None] = lambda rows: None  # why it cannot draw some rows


FIGURE_KINDS: dict[str, FigureKind] = {}


def figure_kind(name: str = "", **fields: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function a kind of figure, under its own name unless a `name` is given."""

    def add(draw: Callable[..., Any]) -> Callable[..., Any]:
        FIGURE_KINDS[name or draw.__name__] = FigureKind(name=name or draw.__name__, draw=draw, **fields)
        return draw

    return add


@dataclass
class Layout:
    """The rows of one figure, and the role of each column."""

    kind: FigureKind
    settings: Figure
    rows: list[Row] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # x, y, colour and row, each naming a column
    facets: list[str] = field(default_factory=list)  # the columns that go across, or wrap
    loops: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    pooled: list[str] = field(default_factory=list)  # the factors that vary within a scatter
    problem: str = ""

    @property
    def is_free(self) -> bool:
        """Whether each panel has its own scale of values."""
        if "free" in self.settings.model_fields_set:
            return self.settings.free
        return self.kind.has_own_x and self.kind.value_axis == "x"

    def get(self, row: Row, name: str | None) -> Any:
        """A row's level. `method` takes along the options that have no role of their own."""
        if name != "method":
            return row.get(name) if name else None
        placed = {*self.roles.values(), self.settings.column}
        return row.cell.method, tuple((k, v) for k, v in row.cell.options.items() if k not in placed)

    def levels(self, name: str | None, rows: list[Row] | None = None) -> list[Any]:
        """The levels of a column, in order if they are numbers."""
        found = list(dict.fromkeys(self.get(row, name) for row in rows or self.rows))
        return sorted(found) if all(map(is_number, found)) else found

    def panels(self) -> dict[tuple[Any, ...], list[Row]]:
        """The rows of each panel, by its levels of `row` and of the facets."""
        names = [self.roles.get("row"), *self.facets]
        order = [{level: i for i, level in enumerate(self.levels(name))} for name in names]
        found = grouped(self.rows, lambda row: tuple(self.get(row, name) for name in names))
        return dict(sorted(found.items(), key=lambda item: [o[key] for o, key in zip(order, item[0], strict=True)]))


def arrange(kind: FigureKind, settings: Figure, source: list[Row]) -> Layout:
    """Choose a figure's rows, and fill the roles that its settings leave open."""
    layout = Layout(kind, settings, select_at(source, settings, settings.at))
    if not layout.rows:
        layout.problem = "I" + unmatched(source, settings)[1:]
        return layout
    rows = layout.rows
    layout.roles = {role: name for role in ("x", "y", "colour", "dash", "row") if (name := getattr(settings, role))}
    roles = layout.roles = {role: name for role, name in layout.roles.items() if layout.levels(name) != [None]}
    factors, options = list(rows[0].cell.levels), list(dict.fromkeys(name for r in rows for name in r.cell.options))
    is_one_method = len({row.cell.method for row in rows}) == 1
    if kind.colours_methods or (roles.get("colour") in options and is_one_method):
        roles["colour"] = "method"
    for role in kind.axes:
        if role not in roles:
            roles[role] = kind.first_axis(rows[0]) or _fullest(layout, [*factors, *options, "element", "point"])
    if settings.column:
        layout.facets.append(settings.column)
    columns = ["method", QUANTITY, *factors, *ROW_KEYS[2:]]
    layout.fixed = [name for name in columns if len(layout.levels(name)) == 1 and name not in roles.values()]
    is_scatter = kind.pools_factors or (kind.can_scatter and _is_sparse(layout))
    for name in sorted(columns, key=lambda name: name in rows[0].cell.determined):
        if name in layout.fixed or (name in factors and name in (*roles.values(), settings.column)):
            continue
        if is_scatter and name in factors:
            layout.pooled.append(name)
            continue
        if _is_shown_already(layout, name) or (name in rows[0].cell.determined and _is_determined(layout, name)):
            continue
        if kind.loops_factors and name in factors:
            layout.loops.append(name)
        elif kind.has_colours and "colour" not in roles and name != QUANTITY and len(layout.levels(name)) <= 8:
            roles["colour"] = name
        else:
            layout.facets.append(name)
    for name in sorted(set(layout.facets).intersection(factors), key=lambda name: (len(layout.levels(name)), name)):
        if name != settings.column and _is_determined(layout, name):
            layout.facets.remove(name)
    sizes = [len(layout.levels(name)) for name in layout.facets]
    if "row" not in roles and len(sizes) == 2 and max(sizes) <= 4 and not kind.loops_factors:  # two factors make a grid
        roles["row"] = layout.facets.pop(1 if settings.column else sizes.index(min(sizes)))
    if (panels := len(layout.panels())) > MAX_PANELS:
        names = listing(filter(None, [roles.get("row"), *layout.facets]))
        layout.problem = f"{names} would need {panels:,} panels, and the limit is {MAX_PANELS}. Add a `filter`."
    elif len(layout.levels(roles.get("dash"))) > 5:
        layout.problem = f"{roles['dash']} would need more than 5 kinds of dash. Add a `filter`."
    elif len(layout.levels(roles.get("colour"))) > MAX_COLOURS:
        layout.problem = f"{roles['colour']} would need more than {MAX_COLOURS} colours. Add a `filter`."
    return layout


def _fullest(layout: Layout, names: list[str]) -> str:
    """The column without a role that has the most levels, and is numeric if any is."""
    taken = [*layout.roles.values(), layout.settings.column]
    levels = {name: [x for x in layout.levels(name) if x is not None] for name in names if name not in taken}
    free = [name for name in levels if len(levels[name]) > 1]
    free = [name for name in free if name not in layout.rows[0].cell.determined] or free
    return max(free, key=lambda name: (all(map(is_number, levels[name])), len(levels[name])), default="method")


def _is_sparse(layout: Layout) -> bool:
    """Whether the conditions are many, and only a small part of the grid that their levels span."""
    cell, conditions = layout.rows[0].cell, len({row.cell.condition for row in layout.rows})
    sizes = [len(layout.levels(name)) for name in cell.levels if name not in cell.determined]
    return math.prod(sizes) >= 5 * conditions and (conditions >= 30 or max(sizes) >= 10)


def _is_determined(layout: Layout, name: str) -> bool:
    """Whether the other columns that have a role settle the level of this one."""
    placed = [other for other in (*layout.roles.values(), *layout.facets, *layout.loops) if other != name]
    alike = grouped(layout.rows, lambda row: tuple(layout.get(row, other) for other in placed))
    return all(len(layout.levels(name, group)) == 1 for group in alike.values())


def _is_shown_already(layout: Layout, name: str) -> bool:
    """Whether a column that has a role tells all the levels of this one apart."""
    placed = [*layout.roles.values(), *layout.facets, *layout.loops]
    if name in ROW_KEYS and QUANTITY in placed and _follows(layout, name, QUANTITY):
        return True
    if name == QUANTITY and "method" in placed and _follows(layout, name, "method"):
        return True
    return any(_follows(layout, name, other) and _follows(layout, other, name) for other in placed)


def _follows(layout: Layout, name: str, other: str) -> bool:
    """Whether the level of one column is settled by that of another."""
    pairs = {(layout.get(row, name), layout.get(row, other)) for row in layout.rows}
    return len(pairs) == len({second for _, second in pairs})
