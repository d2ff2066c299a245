"""Write `report.html`, and the figures and LaTeX tables beside it."""

import base64
import math
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jinja2
import yaml

from simulator.config.model import Config, entries
from simulator.config.write import as_yaml
from simulator.errors import listing
from simulator.measure.kinds import KINDS
from simulator.measure.reader import Reader
from simulator.plan.cells import Cell
from simulator.plan.experiment import Experiment
from simulator.report import figures
from simulator.report.choose import Drawing
from simulator.report.figures import Drawn
from simulator.report.layout import Layout
from simulator.report.panel import Palette
from simulator.report.style import make_grey, styled
from simulator.report.table_files import table_files
from simulator.report.tables import Table
from simulator.report.words import Words, sentence, slug, verdict_numbers
from simulator.store.record import Record
from simulator.values import as_list, duration, file_name, grouped, plain, text

ROWS_AT_FIRST, MAX_ROWS = 60, 10_000

# Gives a study's drawing as a function of its Axes, or None if it cannot be drawn; and the facts for its caption.
BindDrawing = Callable[[Drawing], tuple[Callable[[Any], None] | None, str]]


def report_files(
    experiment: Experiment,
    record: Record,
    layouts: list[Layout | Drawing],
    tables: list[Table],
    reader: Reader,
    bind: BindDrawing,
) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each file, with the page last."""
    words, palette, shown = Words(experiment.config.labels), Palette(), []
    with styled(experiment):
        for number, layout in enumerate(layouts, 1):
            figure, title, caption = draw_figure(layout, experiment.config, palette, reader, bind)
            files = figures.files(figure) if figure else {}
            for extension, content in files.items():
                yield f"figures/{number:02}-{slug(title) or 'figure'}.{extension}", content
            shown.append({"number": number, "title": title, "caption": caption, "files": _encoded(files)})
    downloads = []
    for number, table in enumerate(tables, 1):
        files = table_files(table)
        for extension, content in files.items():
            yield f"tables/{number:02}-{slug(table.title) or 'table'}.{extension}", content
        downloads.append(_encoded(files) if len(table.body) <= MAX_ROWS else {})
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"duration": duration, "verdict_numbers": verdict_numbers, "order": _order}
    page = environment.get_template("page.html").render(
        run=record,
        config=experiment.config,
        figures=shown,
        tables=tables,
        downloads=downloads,
        design=_design(experiment, record, words),
        reproduce=_reproduction(record),
        at_first=ROWS_AT_FIRST,
        most=MAX_ROWS,
    )
    yield "report.html", page.encode(errors="backslashreplace")


def _reproduction(record: Record) -> dict[str, str]:
    """What to save, and the command that then gives the same results."""
    name, config = f"{file_name(record.name)}.yaml", dict(record.config)
    if record.origin != "file":
        advice = f"These results come from {record.study.name}, with the config below."
        return {"advice": advice, "command": "", "config": as_yaml(config)}
    studies = [Path(own).name for own in as_list(config["study"])]
    config["study"] = studies if len(studies) > 1 else studies[0]
    files = [own for own in studies if own.endswith(".py")]
    beside = f", beside {listing(files)} and the files that the study uses," if files else ""
    advice = f"Save the config below as {name}{beside} and run:"
    return {"advice": advice, "command": shlex.join(["simulator", "run", f"./{name}"]), "config": as_yaml(config)}


def _order(value: float) -> str:
    return "" if math.isnan(value) else repr(float(value)).replace("inf", "Infinity")


def _encoded(files: dict[str, bytes]) -> dict[str, str]:
    return {extension: base64.b64encode(content).decode() for extension, content in files.items()}


def draw_figure(layout: Layout | Drawing, config: Config, palette: Palette, reader: Reader, bind: BindDrawing) -> Drawn:
    """One figure, with its title and caption. Call this within `styled`."""
    settings, words, width = layout.settings, Words(config.labels), config.style.width
    name = layout.name if isinstance(layout, Drawing) else layout.kind.name
    drawn = Drawn(None, settings.title or sentence(words(name).replace("_", " ")), layout.problem)
    if isinstance(layout, Drawing):
        draw, facts = bind(layout)
        drawn = Drawn(draw and figures.compose_drawing(draw, settings, width), drawn.title, facts)
    elif not layout.problem:
        drawn = figures.compose(layout, words, palette, reader, width)
    if drawn.figure and config.style.grayscale:
        make_grey(drawn.figure)
    opening = "This figure is not drawn." if drawn.figure is None else settings.caption or ""
    return drawn._replace(caption=f"{opening} {drawn.caption}".strip())


def _design(experiment: Experiment, record: Record, words: Words) -> dict[str, Any]:
    cells, about = experiment.cells, record.study.functions

    def named(name: str) -> str:
        return words(name) if words(name).split()[-1:] == [name] else f"{words(name)} ({name})"

    methods = {}
    for method, own in grouped(cells, lambda cell: cell.method).items():
        options = "".join(f" With {name}: {_levels(name, own)}." for name in own[0].options)
        methods[named(method)] = about.get(method, "") + options
    measures = []
    for _, name, settings in entries("measures", experiment.config.measures):
        meaning = f"{KINDS[name].about[0].upper()}{KINDS[name].about[1:]}." if name in KINDS else about.get(name, "")
        if given := plain(settings.model_dump(exclude_unset=True, exclude={"name"})):
            shown = yaml.safe_dump(given, allow_unicode=True, sort_keys=False, default_flow_style=True, width=10**6)
            meaning += f" Settings: {shown.strip()[1:-1]}."
        measures.append((named(settings.name or name), meaning))
    counts = [cell.replicates for cell in cells]
    return {
        "factors": {named(name): _levels(name, cells) for name in cells[0].levels},
        "conditions": len({cell.condition for cell in cells}),
        "replicates": " to ".join(dict.fromkeys(f"{count:,}" for count in (min(counts), max(counts)))),
        "methods": methods,
        "measures": measures,
    }


def _levels(name: str, cells: list[Cell]) -> str:
    found = {text(cell.label(name)): text(cell.value(name)) for cell in cells if cell.label(name) is not None}
    return listing(label if label == value else f"{label} = {value}" for label, value in found.items())
