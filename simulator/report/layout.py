"""Give every varying column of a figure's rows a role, so that nothing is averaged or drawn over. No matplotlib."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simulator.config.document import Document, Place
from simulator.config.model import Config, Figure, Measure, entries
from simulator.errors import listing, unknown
from simulator.measure.outline import Outline
from simulator.measure.ranking import goal
from simulator.measure.references import References
from simulator.measure.rows import QUANTITY, ROW_KEYS, Row, narrow, select, unmatched
from simulator.values import grouped, is_number

MAX_PANELS = 24
MAX_COLOURS = 12
MAX_DEFAULT_FIGURES = 8


class Kind(NamedTuple):
    axes: tuple[str, ...]  # the roles that it needs filled
    colours: bool = True
    raw: bool = False  # drawn from replicates
    more: tuple[str, ...] = ("log", "reference")


KINDS = {
    "line": Kind(("x",)),
    "point": Kind(("x",)),
    "bar": Kind(("x",)),
    "lollipop": Kind(("y",), colours=False),
    "nested_loop": Kind(()),
    "heatmap": Kind(("x", "y"), colours=False, more=()),
    "winner": Kind(("x", "y"), more=()),
    "zip": Kind((), colours=False, more=()),
    "histogram": Kind((), raw=True),
    "ecdf": Kind((), raw=True),
    "scatter": Kind((), colours=False, raw=True, more=("versus", "log")),
    "bland_altman": Kind((), colours=False, raw=True, more=("versus",)),
}
_TEXTS = ("title", "caption", "xlabel", "ylabel", "filter", "at")


@dataclass
class Layout:
    kind: str
    settings: Figure
    rows: list[Row] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # x, y, colour and row, each naming a column
    facets: list[str] = field(default_factory=list)  # the columns that go across, or wrap
    loops: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    problem: str = ""

    def get(self, row: Row, name: str | None) -> Any:
        """A row's level. `method` takes along the options that have no role of their own."""
        if name != "method":
            return row.get(name) if name else None
        placed = {*self.roles.values(), self.settings.column}
        return row.cell.method, tuple((k, v) for k, v in row.cell.options.items() if k not in placed)

    def levels(self, name: str | None, rows: list[Row] | None = None) -> list[Any]:
        found = list(dict.fromkeys(self.get(row, name) for row in rows or self.rows))
        return sorted(found) if all(map(is_number, found)) else found

    def panels(self) -> dict[tuple[Any, ...], list[Row]]:
        names = [self.roles.get("row"), *self.facets]
        order = [{level: i for i, level in enumerate(self.levels(name))} for name in names]
        found = grouped(self.rows, lambda row: tuple(self.get(row, name) for name in names))
        return dict(sorted(found.items(), key=lambda item: [o[key] for o, key in zip(order, item[0], strict=True)]))


def check_kind(document: Document, place: Place, kind: str, settings: Figure, drawings: list[str]) -> None:
    if kind not in KINDS and kind not in drawings:
        raise document.error(place, unknown("figure", kind, [*KINDS, *drawings]))
    allowed = list(_TEXTS)
    if shape := KINDS.get(kind):
        allowed += ["of", "measure", *shape.axes, *["colour"] * (shape.colours and kind != "winner")]
        allowed += ["row", "column", "free", *shape.more]
        if "versus" in shape.more and settings.versus is None:
            raise document.error(place, "say which method goes on the other axis, with `versus: METHOD`.")
    for name in settings.model_fields_set - set(allowed):
        raise document.error((*place, name), unknown("setting", name, allowed))


def layouts(config: Config, rows: list[Row], outline: Outline, references: References) -> list[Layout]:
    """The config's figures, or else a default set."""
    found = []
    for place, kind, settings in entries("figures", config.figures):
        raw = kind in KINDS and KINDS[kind].raw
        references.selection(place, settings, outline.outcomes if raw else None)
        for role in ("x", "y", "colour", "row", "column"):
            references.require((*place, role), "column", [n for n in [getattr(settings, role)] if n], references.keys)
        names = [name for name in settings.reference if isinstance(name, str)]
        references.require((*place, "reference"), "reference", names, ["exact", "point", *references.parameters])
        if kind not in KINDS:
            found.append(Layout(kind, settings))
            continue
        source = _raw_rows(place, settings, outline) if raw else rows
        if kind == "zip" and not (source := [row for row in source if row.kind == "coverage"]):
            raise outline.document.error(place, "a zip plot draws a `coverage` measure. Add one to `measures`.")
        found.append(layout := arrange(kind, settings, source))
        if kind == "winner" and any(goal(row) is None for row in layout.rows):
            raise outline.document.error(place, "say which value wins: give the measure `best: lowest` or `highest`.")
        if layout.problem and layout.rows and not any(row.estimate.used for row in rows):
            raise outline.document.error(place, layout.problem)
    return found if "figures" in config.model_fields_set else _defaults(rows)


def _raw_rows(place: Place, settings: Figure, outline: Outline) -> list[Row]:
    of = settings.of or (["estimate"] if "estimate" in outline.outcomes else outline.outcomes[:1])
    if settings.versus is None:
        return outline.rows(place, "mean", Measure(of=of))
    return outline.rows(place, "difference", Measure(of=of, versus=settings.versus))


def arrange(kind: str, settings: Figure, source: list[Row]) -> Layout:
    layout = Layout(kind, settings, narrow(select(source, settings), settings.at))
    if not layout.rows:
        layout.problem = "I" + unmatched(source, settings)[1:]
        return layout
    rows, roles, shape = layout.rows, layout.roles, KINDS[kind]
    roles |= {role: name for role in ("x", "y", "colour", "row") if (name := getattr(settings, role))}
    roles = layout.roles = {role: name for role, name in roles.items() if layout.levels(name) != [None]}
    factors, options = list(rows[0].cell.levels), list(dict.fromkeys(name for r in rows for name in r.cell.options))
    if roles.get("colour") in options and len({row.cell.method for row in rows}) == 1 or kind == "winner":
        roles["colour"] = "method"
    for role in shape.axes:
        roles[role] = roles.get(role) or _default_axis(layout, [*factors, *options, "element", "point"])
    layout.facets = [settings.column] if settings.column else []
    columns = ["method", QUANTITY, *factors, *ROW_KEYS[2:]]
    layout.fixed = [name for name in columns if len(layout.levels(name)) == 1 and name not in roles.values()]
    for name in columns:
        placed = [*roles.values(), *layout.facets, *layout.loops]
        follows = name == QUANTITY and _follows(layout, name, "method") and "method" in placed
        if (
            name in layout.fixed
            or follows
            or any(_follows(layout, name, p) and _follows(layout, p, name) for p in placed)
        ):
            continue
        if kind == "nested_loop" and name in factors:
            layout.loops.append(name)
        elif shape.colours and "colour" not in roles and name != QUANTITY and len(layout.levels(name)) <= 8:
            roles["colour"] = name
        else:
            layout.facets.append(name)
    sizes = [len(layout.levels(name)) for name in layout.facets]
    if "row" not in roles and len(sizes) == 2 and max(sizes) <= 4 and kind != "nested_loop":  # two factors make a grid
        roles["row"] = layout.facets.pop(1 if settings.column else sizes.index(min(sizes)))
    if (panels := len(layout.panels())) > MAX_PANELS:
        names = listing(filter(None, [roles.get("row"), *layout.facets]))
        layout.problem = f"{names} would need {panels:,} panels, and the limit is {MAX_PANELS}. Add a `filter`."
    elif len(layout.levels(roles.get("colour"))) > MAX_COLOURS:
        layout.problem = f"{roles['colour']} would need more than {MAX_COLOURS} colours. Add a `filter`."
    return layout


def _default_axis(layout: Layout, names: list[str]) -> str:
    """Methods for a lollipop, values for bars, and otherwise the numeric column with the most levels."""
    if layout.kind == "lollipop" or (layout.kind == "bar" and layout.rows[0].kind == "frequency"):
        return "method" if layout.kind == "lollipop" else "point"
    taken = [*layout.roles.values(), layout.settings.column]
    levels = {name: [x for x in layout.levels(name) if x is not None] for name in names if name not in taken}
    free = [name for name in levels if len(levels[name]) > 1]
    return max(free, key=lambda name: (all(map(is_number, levels[name])), len(levels[name])), default="method")


def _follows(layout: Layout, name: str, other: str) -> bool:
    """Whether the level of one column is settled by that of another."""
    pairs = {(layout.get(row, name), layout.get(row, other)) for row in layout.rows}
    return len(pairs) == len({second for _, second in pairs})


def _defaults(rows: list[Row]) -> list[Layout]:
    found = []
    for own in list(grouped(rows, lambda row: (row.place, row.outcome)).values())[:MAX_DEFAULT_FIGURES]:
        settings = Figure(reference=["exact"] if any(row.exact is not None for row in own) else [])
        layout = arrange("bar" if own[0].kind == "frequency" else "line", settings, own)
        x = [level for level in layout.levels(layout.roles["x"]) if level is not None]
        if layout.kind == "line" and not (len(x) > 1 and all(map(is_number, x))):
            layout = arrange("lollipop" if layout.roles["x"] == "method" else "point", settings, own)
        elif layout.kind == "line" and min(x) > 0 and max(x) > 8 * x[len(x) // 4]:
            settings.log = ["x"]
        for name in sorted(
            {*layout.facets, layout.roles.get("row", "method")} - {"method"},
            key=lambda name: (-len(layout.levels(name)), name),
        ):
            if len(layout.panels()) > 9:
                settings.at = settings.at | {name: layout.levels(name)[len(layout.levels(name)) // 2]}
                layout = arrange(layout.kind, settings, own)
        found.append(layout)
        if own[0].kind == "coverage" and len(own) <= 9:
            found.append(arrange("zip", Figure(), own))
    return found
