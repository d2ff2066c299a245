"""Write `report.html`, and the figures and LaTeX tables beside it."""

import base64
import math
import shlex
from collections.abc import Iterator
from pathlib import Path

import jinja2

from simulator.config.model import Config
from simulator.config.write import as_yaml
from simulator.errors import listing
from simulator.plan.experiment import Experiment
from simulator.report.design import design_facts
from simulator.report.figure_set import Shown
from simulator.report.table_files import table_files
from simulator.report.tables import Table
from simulator.report.words import Words, evidence, slug
from simulator.store.record import Record
from simulator.values import as_list, duration, file_name

ROWS_AT_FIRST, MAX_ROWS = 60, 10_000


def figure_name(number: int, figure: Shown) -> str:
    """The name of a figure's files, without their extension."""
    return f"figures/{number:02}-{slug(figure.title) or 'figure'}"


def report_files(
    experiment: Experiment, record: Record, figures: list[Shown], tables: list[Table]
) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each file, with the page last."""
    shown = []
    for number, figure in enumerate(figures, 1):
        for extension, content in figure.files.items():
            yield f"{figure_name(number, figure)}.{extension}", content
        shown.append(figure._asdict() | {"number": number, "files": _encoded(figure.files)})
    downloads = []
    for number, table in enumerate(tables, 1):
        files = table_files(table)
        for extension, content in files.items():
            yield f"tables/{number:02}-{slug(table.title) or 'table'}.{extension}", content
        downloads.append(_encoded(files) if len(table.body) <= MAX_ROWS else {})
    page = _template().render(
        run=record,
        stem=file_name(record.name),
        config=experiment.config,
        figures=shown,
        tables=tables,
        downloads=downloads,
        design=design_facts(experiment, record, Words(experiment.config.labels)),
        reproduce=_reproduction(record),
        at_first=ROWS_AT_FIRST,
        most=MAX_ROWS,
    )
    yield "report.html", page.encode(errors="backslashreplace")


def retitled(page: bytes, config: Config, record: Record) -> bytes:
    """A page with the title and the description of a config that is otherwise the same."""
    template = _template()
    context = template.new_context({"config": config, "run": record, "reproduce": _reproduction(record)})
    for name, block in template.blocks.items():
        before, _, after = page.split(mark := f"<!--{name}-->".encode())
        page = mark.join([before, "".join(block(context)).encode(errors="backslashreplace"), after])
    return page


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"duration": duration, "evidence": evidence, "order": _order}
    return environment.get_template("page.html")


def _reproduction(record: Record) -> dict[str, str]:
    """What to save, and the command that then gives the same results."""
    name, config = f"{file_name(record.name)}.yaml", dict(record.config)
    if record.origin != "file":
        advice = f"These results come from {record.study.name}, with the config below."
        return {"advice": advice, "command": "", "config": as_yaml(config)}
    studies = [Path(study).name for study in as_list(config["study"])]
    config["study"] = studies if len(studies) > 1 else studies[0]
    files = [study for study in studies if study.endswith(".py")]
    beside = f", beside {listing(files)} and the files that the study uses," if files else ""
    advice = f"Save the config below as {name}{beside} and run:"
    return {"advice": advice, "command": shlex.join(["simulator", "run", f"./{name}"]), "config": as_yaml(config)}


def _order(value: float) -> str:
    return "" if math.isnan(value) else repr(float(value)).replace("inf", "Infinity")


def _encoded(files: dict[str, bytes]) -> dict[str, str]:
    return {extension: base64.b64encode(content).decode() for extension, content in files.items()}
