"""Stored results, as Python sees them."""

import base64
import html
import io
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simulator.config.document import Document
from simulator.errors import InputError, unknown
from simulator.experiment import stored_document
from simulator.runner import replay
from simulator.store.folder import Folder
from simulator.values import file_name, matches

if TYPE_CHECKING:
    import pandas as pd


def load(path: str | Path) -> "Results":
    """Open finished results. This runs none of the study's code."""
    Folder(path).finished_record()
    return Results(path)


def _name(method: Any) -> str:
    return getattr(method, "__name__", str(method))


class Results:
    def __init__(self, path: str | Path, document: Callable[[], Document] | None = None) -> None:
        self.path = Path(path).absolute()
        self._folder = Folder(self.path)
        self._stamp = self._folder.record().get("stamp")
        self._document = document or (lambda: stored_document(self._folder))
        summary = self.path / "summary.parquet"
        self._summary = summary.read_bytes() if self._stamp and summary.exists() else None

    @cached_property
    def record(self) -> dict[str, Any]:
        """The contents of run.json: config, versions, findings, claims and troubles."""
        return self._folder.finished_record()

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """One row for each measure, with its Monte Carlo standard error."""
        import pandas as pd

        if self._summary is None:
            self._folder.finished_record()
        return pd.read_parquet(io.BytesIO(self._summary) if self._summary else self.path / "summary.parquet")

    def replicates(self, method: Any, /, **levels: Any) -> "pd.DataFrame":
        """A method's outcomes, one row for each replicate; `levels` picks factors' and options' levels."""
        import pyarrow.compute as pc
        import pyarrow.dataset as ds

        record = self._folder.finished_record()
        if self._stamp not in (None, record["stamp"]):
            raise InputError(f"{self.path} has been run again since. Open it afresh with simulator.load.")
        folder = self.path / "replicates" / file_name(_name(method))
        if not folder.is_dir():
            raise InputError(unknown("method", method, sorted(path.name for path in folder.parent.iterdir())))
        self._folder.verify(record["outputs"], folder)
        dataset, keep = ds.dataset(sorted(map(str, folder.glob("*.parquet")))), pc.scalar(True)
        names = dataset.schema.names[: dataset.schema.names.index("replicate")]
        for name, wanted in levels.items():
            if name not in names:
                raise InputError(unknown("factor or option", name, names))
            present = pc.unique(dataset.to_table([name])[name])
            if not any(chosen := [matches(label, wanted) for label in present.to_pylist()]):
                raise InputError(unknown(f"level of {name}", wanted, present.to_pylist()))
            keep &= pc.field(name).isin(present.filter(chosen))
        return dataset.to_table(filter=keep).to_pandas()

    def data(self, replicate: int, /, **levels: Any) -> Any:
        """Generate one replicate's data again. This runs the study."""
        return replay.data(self._document(), self._folder, int(replicate), levels)

    def replay(self, method: Any, replicate: int, /, **levels: Any) -> dict[str, Any]:
        """Run a method on one replicate again, in this process, so that its error can be debugged."""
        return replay.outcomes(self._document(), self._folder, _name(method), int(replicate), levels)

    def __repr__(self) -> str:
        return f"<Results in {self.path}>"

    def _repr_html_(self) -> str | None:
        if self._stamp is None:
            return None
        record = self.record
        lines = [*record["findings"], *(f"{c['verdict']}: {c['text']}" for c in record["claims"]), *record["notes"]]
        parts = [f"<p>{html.escape(line)}</p>" for line in lines]
        parts.append(self.summary.dropna(axis="columns", how="all").to_html(max_rows=30, index=False, na_rep=""))
        for path in sorted(self.path.glob("figures/*.png")):
            parts.append(
                f'<img width="640" src="data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}">'
            )
        return "\n".join(parts)
