"""Stored results, as Python sees them."""

import base64
import html
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy import pyarrow.compute as pc
lazy import pyarrow.dataset as ds
lazy from matplotlib.figure import Figure

from simulator.config.document import Place
from simulator.errors import InputError, unknown
from simulator.measure.digest import digest
from simulator.measure.reader import Reader, reading
from simulator.measure.rows import Row, unmatched
from simulator.measure.summary import summarise
from simulator.outputs.drawings import bind_drawing
from simulator.outputs.stored import stored_experiment, write_partial
from simulator.outputs.write import write_replicates
from simulator.plan.experiment import Experiment
from simulator.report.choose import figures_of
from simulator.report.panel import Palette
from simulator.report.tables import tables
from simulator.runner.pool import usable_cores
from simulator.runner.replay import Replay, stored_plan
from simulator.store.folder import Folder, Outputs
from simulator.store.index import Index
from simulator.store.record import Record
from simulator.study.loading import study_imports
from simulator.validate.config import check_asked
from simulator.validate.hooks import Hooks
from simulator.values import file_name, folder_names, grouped, matches
lazy from simulator.report.fitting import fit_text
lazy from simulator.report.style import styled


def load(path: str | Path, partial: bool = False) -> Results:
    """Open a results folder. This runs none of the study's code.

    Args:
        path: The folder, which was the `out` of a run.
        partial: Whether to open a run that is still going or was interrupted. The results then hold each cell's
            unbroken first replicates, as they are now, and leave out the study's own measures.

    Returns:
        The `Results`.

    Raises:
        InputError: The folder holds no results.
        RunError: The run is not finished, and `partial` is false.
    """
    if partial and Folder(path).existing_record().status == "unfinished":
        return PartialResults(path)
    Folder(path).finished_record()
    return Results(path)


def _png(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), format="png", dpi=110)
    return content.getvalue()


def _name(method: Any) -> str:
    return getattr(method, "__name__", str(method))


class Results:
    """The results of a run. `simulator.run`, `simulator.load` and `simulator.summarize` return them.

    Attributes:
        path: The results folder.
    """

    def __init__(self, path: str | Path, functions: dict[str, Any] | None = None) -> None:
        self.path, self._functions = Path(path).absolute(), functions
        self._run = self._outputs = Folder(self.path)
        self._opened = self._outputs.record()
        summary = self.path / "summary.parquet"
        self._summary = summary.read_bytes() if summary.exists() else None

    def _current(self) -> Record:
        """The record, if the folder is still as it was when it was opened."""
        record = self._outputs.finished_record()
        if self._summary and self._opened and self._opened.outputs != record.outputs:
            if (self._opened.config, self._opened.parts_hash) != (record.config, record.parts_hash):
                raise InputError(f"{self.path} has been run again since. Open it afresh with simulator.load.")
        return record

    @cached_property
    def record(self) -> dict[str, Any]:
        """The contents of run.json, as a dict: the config, versions, findings, claims, notes and failures."""
        return (self._opened if self._summary and self._opened else self._outputs.finished_record()).fields()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A data frame with a row for each measure of each method in each condition: its `value` and its `mcse`."""
        if self._summary is None:
            self._outputs.finished_record()
        return pd.read_parquet(io.BytesIO(self._summary) if self._summary else self._outputs.path / "summary.parquet")

    def replicates(self, method: Any, /, **levels: Any) -> pd.DataFrame:
        """Read a method's outcomes.

        Args:
            method: The method's name, or its function.
            **levels: Levels of factors and options to keep, as in `n=20` or `n=[20, 40]`.

        Returns:
            A data frame with a row for each replicate: its levels, its number in `replicate`, and its outcomes.
            A named element has a column such as `estimate.age`.
        """
        record, homes = self._current(), folder_names(cell.method for cell in self._run.cells())
        if _name(method) not in homes:
            raise InputError(unknown("method", method, sorted(homes)))
        if not (folder := self._replicates_folder() / homes[_name(method)]).is_dir():
            folder = folder.with_name(file_name(_name(method)))  # format 1 has no ~2
        self._outputs.verify(record, folder)
        if not (files := sorted(map(str, folder.glob("*.parquet")))):
            raise InputError(f"No replicates of {_name(method)} are stored yet.")
        dataset, keep = ds.dataset(files), pc.scalar(True)
        names = dataset.schema.names[: dataset.schema.names.index("replicate")]
        for name, wanted in levels.items():
            if name not in names:
                raise InputError(unknown("factor or option", name, names))
            present = pc.unique(dataset.to_table([name])[name])
            if not any(chosen := [matches(label, wanted) for label in present.to_pylist()]):
                raise InputError(unknown(f"level of {name}", wanted, present.to_pylist()))
            keep &= pc.field(name).isin(present.filter(chosen))
        frame = dataset.to_table(filter=keep).to_pandas()
        return frame.join(self._derived(_name(method), levels)) if record.config.get("derived") else frame

    def _derived(self, method: str, levels: dict[str, Any]) -> pd.DataFrame:
        """The derived outcomes of some replicates, in the order of `replicates/`."""
        experiment, index = self._stored()
        cells = [cell for cell in experiment.cells if cell.method == method and cell.matches(levels)]
        ordered = [cell for alike in grouped(cells, lambda cell: cell.variant).values() for cell in alike]
        with reading(experiment, index, 1) as reader:
            return pd.concat([pd.DataFrame(reader.derived_columns(cell)) for cell in ordered], ignore_index=True)

    def _stored(self) -> tuple[Experiment, Index]:
        experiment, _ = stored_experiment(self._run, self._current(), may_load_study=False)
        return experiment, Index(self._run.parts, {cell.shelf for cell in experiment.cells}, verify=False)

    def table(self, *, numbers: bool = False, **settings: Any) -> pd.DataFrame:
        """Lay the summary out as a paper prints it. This reads the replicates again.

        Args:
            numbers: Whether to give unrounded numbers in place of text. Their MCSEs are then in `.attrs["mcse"]`.
            **settings: Those of an entry of `tables`: `of`, `measure`, `filter`, `rows`, `columns` and `digits`.

        Returns:
            A data frame of text, "value (MCSE)", by default with measures and conditions down and methods across.
        """
        with self._asking(tables=[settings]) as (experiment, rows, _, _):
            if not (found := tables(experiment.config, rows)):
                raise InputError(f"There is no such table: {unmatched(rows, experiment.config.tables[0])}")
        [table] = found
        lines = table.numbers() if numbers else [[entry.text for entry in line] for line in table.body]
        frame = pd.DataFrame(lines, columns=table.header)
        frame.attrs = {"title": table.title, "notes": table.notes}
        if numbers:
            frame.attrs["mcse"] = [[entry.mcse for entry in line[table.keys :]] for line in table.body]
        return frame.set_index(table.header[: table.keys]) if table.keys else frame

    def figure(self, kind: str | int = 1, /, **settings: Any) -> Figure:
        """Draw a figure, in the config's style. This reads the replicates again.

        Args:
            kind: A kind of figure, such as "line"; or the number of a figure of the report, from 1.
            **settings: Those of an entry of `figures`.

        Returns:
            The matplotlib Figure, to change and save. A notebook shows it.
        """
        from simulator.report.figures import draw_figure

        changes = {"figures": [{kind: settings}]} if isinstance(kind, str) else {}
        with self._asking(**changes) as (experiment, rows, reader, hooks), styled(experiment):
            layouts, number = (
                figures_of(experiment, reader.catalog, rows, digest(rows, reader)),
                1 if isinstance(kind, str) else kind,
            )
            if not 1 <= number <= len(layouts):
                raise InputError(f"The report's figures are numbered from 1 to {len(layouts)}.")
            drawn = draw_figure(
                layouts[number - 1], experiment.config, Palette(layouts), reader, partial(bind_drawing, hooks)
            )
            if drawn.figure:
                fit_text(drawn.figure)
                drawn.figure.set_layout_engine("constrained")
        if drawn.figure is None:
            raise InputError(drawn.caption)
        drawn.figure._repr_png_ = partial(_png, drawn.figure)  # type: ignore[attr-defined]
        return drawn.figure

    @contextmanager
    def _asking(self, **changes: Any) -> Iterator[tuple[Experiment, list[Row], Reader, Hooks | None]]:
        """The stored experiment with some keys of its config changed, its rows, a reader, and its drawings."""
        record, (stored, index) = self._current(), self._stored()  # a partial run has its own cells
        with study_imports():
            asked = replace(record, config=record.config | changes)
            origins: dict[Place, str] = {(key,): f"results.{key.removesuffix('s')}(...)" for key in changes}
            experiment, hooks = stored_experiment(self._run, asked, True, self._functions, origins)
            experiment = replace(experiment, cells=stored.cells)
            with reading(experiment, index, usable_cores()) as reader:
                rows = summarise(experiment, reader, is_partial=record.status != "complete").rows
                check_asked(experiment, record.study, reader.catalog, rows)
                yield experiment, rows, reader, hooks

    def _replicates_folder(self) -> Path:
        return self._outputs.path / "replicates"

    def data(self, replicate: int, /, **levels: Any) -> Any:
        """Generate the data of a stored replicate again. This runs the study.

        Args:
            replicate: Its number, from 0.
            **levels: Enough levels of factors to pick one condition.

        Returns:
            What `generate` returned; for a vectorised study, without the batch axis.

        Raises:
            InputError: The study or something that it uses has changed, so these would be other data.
        """
        with study_imports():
            return self._replay(None, replicate, levels).data()

    def replay(self, method: Any, replicate: int, /, **levels: Any) -> dict[str, Any]:
        """Run a method on a stored replicate again, in this process, so that its error can be debugged.

        Args:
            method: The method's name, or its function. If it has been edited, a warning says so.
            replicate: The replicate's number, from 0.
            **levels: Enough levels of factors and options to pick one cell.

        Returns:
            The outcomes, by name. The method's own exception is not caught.

        Raises:
            InputError: The study or something that it uses has changed, so this would be another replicate.
        """
        with study_imports():
            return self._replay(_name(method), replicate, levels).outcomes()

    def _replay(self, method: str | None, replicate: int, levels: dict[str, Any]) -> Replay:
        if self._summary:
            self._current()
        return Replay(self._run, stored_plan(self._run, self._functions), method, int(replicate), levels)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in {self.path}>"

    def _repr_html_(self) -> str | None:
        if self._summary is None:
            return None
        record = self.record
        lines = [*record["findings"], *(f"{c['verdict']}: {c['text']}" for c in record["claims"]), *record["notes"]]
        parts = [f"<p>{html.escape(line)}</p>" for line in lines]
        parts.append(self.summary.dropna(axis="columns", how="all").to_html(max_rows=30, index=False, na_rep=""))
        for name in sorted(name for name in record["outputs"] if name.endswith(".png")):
            if (path := self._outputs.path / name).exists():
                encoded = base64.b64encode(path.read_bytes()).decode()
                parts.append(f'<img width="640" src="data:image/png;base64,{encoded}">')
        return "\n".join(parts)


class PartialResults(Results):
    """What an unfinished run had stored when it was opened. `record["progress"]` says how far each condition was."""

    def __init__(self, path: str | Path) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="simulator-")
        self._experiment, self._index = write_partial(Folder(path), Outputs(Path(self._scratch.name)), has_report=False)
        super().__init__(self._scratch.name)
        self.path, self._run = Path(path).absolute(), Folder(path)

    def _replicates_folder(self) -> Path:
        if not (folder := super()._replicates_folder()).exists():
            write_replicates(Outputs(self._outputs.path), self._index, self._experiment.cells)
        return folder

    def _stored(self) -> tuple[Experiment, Index]:
        return self._experiment, self._index
