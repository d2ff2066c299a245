"""The figures of a report. One that an earlier report has from the same inputs is not drawn again."""

from collections.abc import Callable
from importlib import metadata
from typing import Any, NamedTuple

from simulator.measure.reader import Reader
from simulator.measure.rows import Row
from simulator.plan.experiment import Experiment
from simulator.report.choose import BindDrawing, Drawing
from simulator.report.layout import Layout
from simulator.report.panel import Palette
from simulator.store.parts import checksum
from simulator.store.record import Record
from simulator.values import digest


class Shown(NamedTuple):
    """A figure as the page shows it."""

    key: str  # a hash of all that it is made from
    title: str
    caption: str
    files: dict[str, bytes]  # by extension; none if it could not be drawn


def figure_set(
    experiment: Experiment,
    record: Record,
    layouts: list[Layout | Drawing],
    reader: Reader,
    bind: BindDrawing,
    earlier: Callable[[str], Shown | None],
) -> list[Shown]:
    """Each layout's figure. `earlier` gives the one that is stored under a key, if there is one."""
    config, palette = experiment.config, Palette(layouts)
    style_files = [checksum(path) for name in config.style.use if (path := experiment.document.folder / name).is_file()]
    common = [config.labels, config.derived, repr(config.style), style_files, record.versions]
    common += [metadata.version("matplotlib"), sorted(part.path.name for part in reader.index.parts)]
    keys = [digest(common, _inputs(layout, experiment, record, palette)) for layout in layouts]
    found = {key: shown for key in keys if (shown := earlier(key))}
    if missing := {key: layout for key, layout in zip(keys, layouts, strict=True) if key not in found}:
        from simulator.report.figures import draw_figure  # matplotlib takes long to import
        from simulator.report.rendering import files_of
        from simulator.report.style import styled

        with styled(experiment):
            drawn = [draw_figure(layout, config, palette, reader, bind) for layout in missing.values()]
            files = iter(files_of([picture.figure for picture in drawn if picture.figure], reader.cores))
        for key, picture in zip(missing, drawn, strict=True):
            found[key] = Shown(key, picture.title, picture.caption, next(files) if picture.figure else {})
    return [found[key] for key in keys]


def _inputs(layout: Layout | Drawing, experiment: Experiment, record: Record, palette: Palette) -> str:
    if isinstance(layout, Drawing):
        return repr([layout, record.code_hash, record.data_files, [vars(cell) for cell in experiment.cells]])
    return repr([layout.kind.name, layout.settings, layout.problem, palette.numbers, list(map(_facts, layout.rows))])


def _facts(row: Row) -> list[Any]:
    estimate = row.estimate
    numbers = [estimate.value, estimate.mcse, estimate.used, estimate.is_share, estimate.caution, row.exact]
    numbers += [estimate.failed, row.basis, row.is_benchmark]
    measure = [row.kind.name, [(name, getattr(row.settings, name)) for name in sorted(row.settings.model_fields_set)]]
    return [
        row.keys(),
        vars(row.cell),
        measure,
        numbers,
        list(map(_facts, row.sources if row.settings.factor else row.sources[:1])),
    ]
