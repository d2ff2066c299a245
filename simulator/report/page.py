"""Write `report.html`, and the figures and LaTeX tables beside it."""

import base64
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jinja2
import yaml

from simulator.config.model import Config, entries
from simulator.errors import listing
from simulator.measure.forms import KINDS
from simulator.measure.ranking import rank
from simulator.measure.rows import Row
from simulator.measure.summary import Summariser
from simulator.report import figures
from simulator.report.figures import Picture
from simulator.report.layout import Layout
from simulator.report.panel import Canvas
from simulator.report.tables import latex, tables
from simulator.report.words import Words, duration, sentence, slug, verdict_numbers
from simulator.values import grouped, plain, text

ROWS_AT_FIRST, MAX_ROWS = 60, 10_000

Drawing = Callable[[Layout], tuple[Callable[[Any], None] | None, str]]


def report_files(
    record: dict[str, Any], config: Config, rows: list[Row], layouts: list[Layout], summariser: Summariser, own: Drawing
) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each file, with the page last."""
    words, marks = Words(config.labels), rank(rows)
    canvas, shown = Canvas(words, summariser, marks), []
    with figures.style():
        for number, layout in enumerate(layouts, 1):
            picture = _picture(canvas, layout, own)
            for extension, content in picture.files.items():
                yield f"figures/{number:02}-{slug(picture.title) or layout.kind}.{extension}", content
            shown.append(
                vars(picture) | {"number": number, "png": base64.b64encode(picture.files.get("png", b"")).decode()}
            )
    tabled = tables(rows, marks, words)
    for number, table in enumerate(tabled, 1):
        yield f"tables/{number:02}-{slug(table.title) or 'table'}.tex", latex(table).encode()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"duration": duration, "verdict_numbers": verdict_numbers, "order": _order}
    page = environment.get_template("page.html").render(
        run=record,
        config=config,
        figures=shown,
        tables=tabled,
        design=_design(record, config, summariser, words),
        source=yaml.safe_dump(record["config"], allow_unicode=True, sort_keys=False, default_flow_style=None),
        at_first=ROWS_AT_FIRST,
        most=MAX_ROWS,
    )
    yield "report.html", page.encode()


def _order(value: float) -> str:
    return "" if math.isnan(value) else repr(float(value)).replace("inf", "Infinity")


def _picture(canvas: Canvas, layout: Layout, own: Drawing) -> Picture:
    settings, figure = layout.settings, None
    title, facts = settings.title or sentence(canvas.words(layout.kind).replace("_", " ")), layout.problem
    if layout.kind not in figures.PLOTS:
        draw, facts = own(layout)
        figure = figures.compose_drawing(draw, settings) if draw else None
    elif not layout.problem:
        figure, title, facts = figures.compose(canvas, layout)
    if figure is None:
        return Picture(title, f"This figure is not drawn. {facts}", {})
    return Picture(title, f"{settings.caption or ''} {facts}".strip(), figures.files(figure))


def _design(record: dict[str, Any], config: Config, summariser: Summariser, words: Words) -> dict[str, Any]:
    cells, about = summariser.outline.cells, record["study"]

    def named(name: str) -> str:
        return words(name) if words(name).split()[-1:] == [name] else f"{words(name)} ({name})"

    def levels(name: str, own: list[Any]) -> str:
        found = {cell.label(name): cell.value(name) for cell in own if cell.label(name) is not None}
        shown = (
            text(label) if text(label) == text(value) else f"{label} = {text(value)}" for label, value in found.items()
        )
        return listing(shown)

    methods = {}
    for method, own in grouped(cells, lambda cell: cell.method).items():
        options = "".join(f" With {name}: {levels(name, own)}." for name in own[0].options)
        methods[named(method)] = about["functions"].get(method, "") + options
    measures = []
    for _, kind, settings in entries("measures", config.measures):
        meaning = (
            KINDS[kind].about[0].upper() + KINDS[kind].about[1:] + "."
            if kind in KINDS
            else about["functions"].get(kind, "")
        )
        given = settings.model_dump(exclude_unset=True, exclude={"name"})
        shown = yaml.safe_dump(plain(given), allow_unicode=True, sort_keys=False, default_flow_style=True, width=10**6)
        measures.append(
            (named(settings.name or kind), f"{meaning} {f'Settings: {shown.strip()[1:-1]}.' * bool(given)}")
        )
    counts = [cell.replicates for cell in cells]
    return {
        "factors": {named(name): levels(name, cells) for name in cells[0].levels},
        "conditions": len({cell.condition for cell in cells}),
        "replicates": " to ".join(dict.fromkeys(f"{count:,}" for count in (min(counts), max(counts)))),
        "methods": methods,
        "measures": measures,
    }
