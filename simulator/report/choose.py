"""Which figures a report has: those that the config lists, or else a default set."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from simulator.config.document import Place
from simulator.config.model import Figure, Measure, entries
from simulator.measure.catalog import Catalog
from simulator.measure.rows import Row
from simulator.measure.summary import empty_rows
from simulator.plan.experiment import Experiment
from simulator.report import plots, replicate_plots  # noqa: F401 (they fill FIGURE_KINDS)
from simulator.report.large_plots import BOX_OF_REPLICATES
from simulator.report.layout import FIGURE_KINDS, Layout, arrange
from simulator.values import grouped, is_number

MAX_DEFAULT_FIGURES = 8
MAX_DEFAULT_PANELS = 9


class Drawing(NamedTuple):
    """A figure that a function of the study draws."""

    name: str
    settings: Figure
    problem: str = ""


# Gives a study's drawing as a function of its Axes, or None if it cannot be drawn; and the facts for its caption.
BindDrawing = Callable[[Drawing], tuple[Callable[[Any], None] | None, str]]


def figures_of(
    experiment: Experiment, catalog: Catalog, rows: list[Row], digest: Sequence[Row] = ()
) -> list[Layout | Drawing]:
    """The layout of each figure. The default ones of a large design show its `digest`."""
    if "figures" not in experiment.config.model_fields_set:
        return list(_of_digest(digest) if digest else _defaults(rows))
    found: list[Layout | Drawing] = []
    for place, name, settings in entries("figures", experiment.config.figures):
        if (kind := FIGURE_KINDS.get(name)) is None:
            found.append(Drawing(name, settings))
        elif name == "box" and not {row.measure for row in rows}.issuperset(settings.of) and not settings.measure:
            found.append(arrange(BOX_OF_REPLICATES, settings, _outcome_rows(experiment, catalog, place, settings)))
        elif kind.draws_outcomes:
            found.append(arrange(kind, settings, _outcome_rows(experiment, catalog, place, settings)))
        else:
            found.append(arrange(kind, settings, [row for row in rows if kind.measure in (None, row.kind.name)]))
    return found


def _outcome_rows(experiment: Experiment, catalog: Catalog, place: Place, settings: Figure) -> list[Row]:
    """Rows whose inputs are the outcomes to draw."""
    of = settings.of or (["estimate"] if "estimate" in catalog.outcomes else catalog.outcomes[:1])
    if settings.versus is None:
        return empty_rows(experiment, catalog, [(place, "mean", Measure(of=of))])
    return empty_rows(experiment, catalog, [(place, "difference", Measure(of=of, versus=settings.versus))])


def _defaults(rows: list[Row]) -> list[Layout]:
    found = []
    for alike in list(grouped(rows, lambda row: (row.place, row.outcome)).values())[:MAX_DEFAULT_FIGURES]:
        found.append(_default(alike))
        for kind in FIGURE_KINDS.values():
            if kind.measure == alike[0].kind.name and len(alike) <= kind.default_panels:
                found.append(arrange(kind, Figure(), alike))
    return found


def _of_digest(digest: Sequence[Row]) -> list[Layout]:
    """For each average: itself, and the spread of the conditions behind it."""
    found, leading = [], None
    for rows in grouped(digest, lambda row: (row.place, row.outcome)).values():
        sources = [source for row in rows for source in row.sources]
        if rows[0].kind.name == "importance":
            leading = max((row for row in rows if ":" not in str(row.element)), key=lambda row: row.estimate.value)
        elif rows[0].kind.name != "across" or rows[0].settings.between:
            found.append(_default(rows))
        elif len({row.cell.condition for row in rows}) > 1:
            found += [_default(rows), arrange(FIGURE_KINDS["box"], Figure(), sources)][: 1 + (len(found) < 3)]
        else:  # random scenarios
            found.append(arrange(FIGURE_KINDS["point"], Figure(x=str(leading.element) if leading else None), sources))
    return [layout for layout in found if not layout.problem][:MAX_DEFAULT_FIGURES]


def _default(rows: list[Row]) -> Layout:
    """The figure that suits the rows of one measure. Of a large design, it shows the middle levels."""
    if rows[0].kind.name == "importance":
        return arrange(FIGURE_KINDS["heatmap"], Figure(x="method", y="element"), rows)
    settings = Figure(reference=["exact"] if any(row.exact is not None for row in rows) else [])
    layout = arrange(FIGURE_KINDS["bar" if rows[0].kind.counts_values else "line"], settings, rows)
    x = [level for level in layout.levels(layout.roles["x"]) if level is not None]
    if layout.kind.name == "line" and not (len(x) > 1 and all(map(is_number, x))):
        layout = arrange(FIGURE_KINDS["lollipop" if layout.roles["x"] == "method" else "point"], settings, rows)
    elif layout.kind.name == "line" and min(x) > 0 and max(x) > 8 * x[len(x) // 4]:
        settings.log = ["x"]
    facets = {*layout.facets, layout.roles.get("row", "method")} - {"method"}
    for name in sorted(facets, key=lambda name: (-len(layout.levels(name)), name)):
        if len(layout.panels()) > MAX_DEFAULT_PANELS:
            settings.at = settings.at | {name: layout.levels(name)[len(layout.levels(name)) // 2]}
            layout = arrange(layout.kind, settings, rows)
    return layout
