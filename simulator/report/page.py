"""Write `report.html`, and the figures and LaTeX tables beside it."""

import base64
import math
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jinja2

from simulator.config.model import Config
from simulator.config.write import as_yaml
from simulator.errors import listing
from simulator.measure.reader import Reader
from simulator.plan.experiment import Experiment
from simulator.report import figures
from simulator.report.choose import Drawing
from simulator.report.design import design_facts
from simulator.report.figures import Drawn
from simulator.report.layout import Layout
from simulator.report.panel import Palette
from simulator.report.style import make_grey, styled
from simulator.report.table_files import table_files
from simulator.report.tables import Table
from simulator.report.words import Words, evidence, sentence, slug
from simulator.store.record import Record
from simulator.values import as_list, duration, file_name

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
    environment.filters |= {"duration": duration, "evidence": evidence, "order": _order}
    page = environment.get_template("page.html").render(
        run=record,
        config=experiment.config,
        figures=shown,
        tables=tables,
        downloads=downloads,
        design=design_facts(experiment, record, words),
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
