"""Go through a config's measures, precision, claims and figures with empty rows."""

from simulator.adaptive.precision import target_measures
from simulator.config.document import Document, Place
from simulator.config.model import Config, Figure, Selection, entries
from simulator.errors import Mistakes, unknown
from simulator.measure.catalog import Catalog
from simulator.measure.kinds import KINDS
from simulator.measure.request import kind_of
from simulator.measure.rows import Row, select, unmatched
from simulator.measure.summary import empty_rows, placed
from simulator.plan.cells import parameter_names
from simulator.plan.derived import derived_in_order
from simulator.plan.experiment import Experiment
from simulator.report.choose import Drawing, figures_of
from simulator.report.layout import FIGURE_KINDS, Layout
from simulator.report.notes import likely_slips
from simulator.store.record import StudyDescription
from simulator.study.study import Study
from simulator.validate.references import References

_TEXT_SETTINGS = ("title", "caption", "xlabel", "ylabel", "filter", "at")


def check_names(document: Document, config: Config, study: Study | None) -> None:
    """Make the checks that need no outcomes: the name of each measure and figure, and of its settings."""
    with Mistakes() as mistakes:
        for place, name, measure in entries("measures", config.measures):
            with mistakes.noting(), placed(document, place):
                kind_of(name, measure, study)
        for place, name, figure in entries("figures", config.figures):
            with mistakes.noting():
                _check_figure_settings(document, study.drawings() if study else [], place, name, figure)


def _check_figure_settings(document: Document, drawings: list[str], place: Place, name: str, settings: Figure) -> None:
    error = document.error
    if name not in FIGURE_KINDS and name not in drawings:
        raise error(place, unknown("figure", name, [*FIGURE_KINDS, *drawings]))
    if name in FIGURE_KINDS and name in drawings:
        raise error(place, f"'{name}' is both a built-in figure and a drawing of the study. Rename the drawing.")
    allowed = list(_TEXT_SETTINGS)
    if kind := FIGURE_KINDS.get(name):
        allowed += ["of", "measure", *kind.axes]
        if kind.has_colours and not kind.colours_methods:
            allowed.append("colour")
        allowed += ["row", "column", *kind.settings, *(f"{axis}lim" for axis in kind.log_axes)]
        if "log" in kind.settings and (axes := set(settings.log) - set(kind.log_axes)):
            raise error((*place, "log"), f"{min(axes)} has categories in a {name} plot. Use `log: {kind.log_axes}`.")
        if "versus" in kind.settings and settings.versus is None:
            raise error(place, "say which method goes on the other axis, with `versus: METHOD`.")
    if refused := sorted(settings.model_fields_set - set(allowed)):
        raise error((*place, refused[0]), unknown("setting", refused[0], allowed))


def wanted_outcomes(experiment: Experiment) -> set[str]:
    """The outcomes and elements that the config's measures and derived outcomes name."""
    config = experiment.config
    measures, derived = entries("measures", config.measures), derived_in_order(experiment.document, config)
    known = {*derived, *parameter_names(experiment.cells), "method"}
    used = {name for expression in derived.values() for name in expression.names} - known
    for _, name, settings in measures:
        if not (name in KINDS and KINDS[name].rows_from):
            used.update(outcome for outcome in settings.of if outcome.partition(".")[0] not in derived)
    return used


def check_against(experiment: Experiment, study: StudyDescription, catalog: Catalog) -> list[str]:
    """Make the checks that need the methods' outcomes. Returns what is allowed but may be a slip."""
    config, error = experiment.config, experiment.document.error
    _refuse_hidden_measures(experiment, catalog)
    with Mistakes() as mistakes:
        rows = None
        with mistakes.noting():
            rows = empty_rows(experiment, catalog)
        check_asked(experiment, study, catalog, rows)
    assert rows is not None
    if precision := config.precision:
        if not select(empty_rows(experiment, catalog, target_measures(experiment, precision)), precision):
            raise error(("precision",), "its filter matches no results.")
    figures = figures_of(experiment, catalog, rows) if config.figures else []
    with Mistakes() as mistakes:
        for (place, _, _), layout in zip(entries("figures", config.figures), figures, strict=True):
            if not isinstance(layout, Drawing) and (objection := _objection(layout, rows)):
                mistakes.add(error(place, objection))
    selections: dict[str, Selection] = {f"Claim {i}": claim for i, claim in enumerate(config.claims, 1)}
    selections |= {f"Figure {i}": layout.settings for i, layout in enumerate(figures, 1) if layout.problem}
    slips = [
        f"{name}: {unmatched(rows, selection)}"
        for name, selection in selections.items()
        if not {"point", "element"} & selection.filter.keys() and not select(rows, selection)
    ]
    return [*slips, *likely_slips(rows, catalog)]


def check_asked(experiment: Experiment, study: StudyDescription, catalog: Catalog, rows: list[Row] | None) -> None:
    """Check that claims, findings, tables, figures and precision name only things that exist.

    Without `rows`, since a measure has a mistake, every outcome and every listed measure counts as existing.
    """
    config, outcomes = experiment.config, catalog.outcomes
    measures = [settings.name or name for _, name, settings in entries("measures", config.measures)]
    if rows is not None:
        outcomes, measures = [row.outcome for row in rows], [row.measure for row in rows]
    parameters = list(dict.fromkeys([*parameter_names(experiment.cells), *study.parameters]))
    references = References(experiment.document, outcomes, measures, parameters, study.methods)
    with references.mistakes:
        references.check(config)
        for place, name, settings in entries("figures", config.figures):
            references.require(place, "figure", [name], [*FIGURE_KINDS, *study.drawings])
            draws_outcomes = name in FIGURE_KINDS and FIGURE_KINDS[name].draws_outcomes
            either = [*references.quantities, *catalog.outcomes] if name == "box" else None
            references.figure(place, settings, catalog.outcomes if draws_outcomes else either)
        if config.precision:
            references.selection(("precision",), config.precision, [*references.quantities, *catalog.outcomes])


def _objection(layout: Layout, rows: list[Row]) -> str | None:
    kind = layout.kind
    if kind.measure and not any(row.kind.name == kind.measure for row in rows):
        return f"a {kind.name} plot draws a `{kind.measure}` measure. Add one to `measures`."
    return kind.objection(layout.rows) or (layout.problem if layout.rows else None)


def _refuse_hidden_measures(experiment: Experiment, catalog: Catalog) -> None:
    """Refuse a built-in measure's name if the study has a function of that name which could be meant."""
    study, known = experiment.study, {*catalog.outcomes, *parameter_names(experiment.cells)}
    methods = {cell.method for cell in experiment.cells}
    for place, name, _ in entries("measures", experiment.config.measures):
        if study and name in KINDS and name in study.public() and name not in methods:
            function = study.function(name)
            if known.issuperset(function.required) and function.parameters.keys() & set(catalog.outcomes):
                message = f"'{name}' is both a built-in measure and a function of the study. Rename the function."
                raise experiment.document.error(place, message)
