"""A results folder: what it holds, and how its outputs are replaced without ever being lost or mixed."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from simulator.config.document import Document
from simulator.errors import InputError, RunError, Unfinished, listing
from simulator.plan.cells import Cell
from simulator.store.locks import Locks
from simulator.store.parts import checksum
from simulator.store.record import FORMAT, Record, from_json, to_json
from simulator.values import digest

CELLS, WRITTEN, PARTIAL = "_simulator/cells.json", "_simulator/written", "partial"


class Outputs:
    """New outputs, gathered in a folder of their own until all are ready."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checksums: dict[str, str] = {}

    def write(self, name: str, content: bytes) -> None:
        """Add a file."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)
        self.checksums[name] = checksum(self.path / name)

    def add(self, checksums: dict[Path, str]) -> None:
        """Add files that are in place already."""
        self.checksums |= {path.relative_to(self.path).as_posix(): hashed for path, hashed in checksums.items()}


class Folder:
    def __init__(self, path: str | Path) -> None:
        self.shown, self.path = Path(path), Path(path).absolute()
        self.parts = self.path / "_simulator" / "parts"
        self.scratch = self.path / "_simulator" / "scratch" / f"{_this_machine()}-{os.urandom(6).hex()}"
        self.locks = Locks(self.shown)
        self._set_aside: list[str] | None = None

    def record(self) -> Record | None:
        """The contents of run.json, or None if it is absent or unreadable."""
        try:
            fields = from_json((self.path / "run.json").read_bytes())
            if fields["format"] <= FORMAT:
                return Record.from_fields(fields)
        except OSError, ValueError, KeyError, TypeError:
            return None
        message = f"{self.shown} holds results in format {fields['format']}, and this release reads formats up to"
        raise InputError(f"{message} {FORMAT}. Upgrade simulator to open them.")

    def existing_record(self) -> Record:
        """The record of a folder that must have one."""
        if (record := self.record()) is None:
            raise InputError(f"{self.shown} holds no results: it has no readable run.json. Name the --out of a run.")
        return record

    def finished_record(self, needs_summary: bool = True) -> Record:
        """The record of a folder that must be finished."""
        record = self.existing_record()
        if record.status == "unfinished" or (needs_summary and not (self.path / "summary.parquet").exists()):
            raise RunError(
                f"The run in {self.shown} is not finished. Run its config again to finish it. To see what is stored "
                "so far, use `simulator report` on the folder, or simulator.load(folder, partial=True)."
            )
        return record

    def document(self, record: Record) -> Document:
        """The config that a record holds."""
        source = str(self.shown / "run.json")
        return Document(record.config, source=source, folder=Path(record.config_folder), name=record.name)

    def cells(self) -> list[Cell]:
        """The cells of the last run."""
        try:
            return [Cell(**cell) for cell in from_json((self.path / CELLS).read_bytes())]
        except OSError, ValueError, TypeError:
            raise RunError(f"{self.shown / CELLS} is missing or damaged. Run the config again to repair it.") from None

    def shelves(self, name: str) -> list[str]:
        """The stored shelves for some code, newest first. A number tells apart those that differ in something else."""
        found = [path.name for path in self.parts.glob("*") if re.fullmatch(rf"{re.escape(name)}(-\d+)?", path.name)]
        return sorted(found, key=lambda shelf: int(shelf[len(name) + 1 :] or 1), reverse=True)

    def usable_shelves(self, name: str) -> list[str]:
        """The stored shelves for some code that have not been rejected."""
        return [shelf for shelf in self.shelves(name) if not (self.parts / shelf / "rejected").exists()]

    def reject(self, shelf: str) -> None:
        """Mark a shelf whose work came out differently as soon as it was computed, so that it is never reused."""
        (self.parts / shelf / "rejected").touch()

    def new_shelf(self, name: str) -> str:
        """The name of an unused shelf for some code."""
        stored = self.shelves(name)
        return f"{name}-{int(stored[0][len(name) + 1 :] or 1) + 1}" if stored else name

    @contextmanager
    def locked(self, shard: tuple[int, int] | None = None) -> Iterator[None]:
        """Hold the folder for writing. If the command fails through a mistake, its earlier outputs come back."""
        self._claim()
        try:
            with self.locks.for_run(shard), self._with_scratch(is_alone=shard is None):
                try:
                    yield
                except (InputError, RunError) as error:
                    if not shard and not isinstance(error, Unfinished):
                        self._undo_begin(keeps_new_record=isinstance(error, RunError))
                    raise
        except InputError:
            if not (self.path / "run.json").exists() and not self.parts.exists():
                shutil.rmtree(self.parts.parent, ignore_errors=True)  # a refused first run leaves nothing behind
                with suppress(OSError):
                    self.path.rmdir()
            raise

    def _claim(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.shown} is a file. Give --out a new or empty folder.")
        names = sorted(path.name for path in self.path.glob("[!.]*"))
        if self.record() is None and names and "_simulator" not in names:
            raise InputError(f"{self.shown} holds other files ({listing(names, 3)}). Give --out a new or empty folder.")

    @contextmanager
    def _with_scratch(self, is_alone: bool) -> Iterator[None]:
        if is_alone:  # on this machine, that is: some file systems keep their locks to each node
            for left in self.scratch.parent.glob(f"{_this_machine()}-*"):
                shutil.rmtree(left, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        try:
            yield
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)

    @property
    def has_begun(self) -> bool:
        """Whether `begin` has taken the last outputs away."""
        return self._set_aside is not None

    def begin(self, record: Record, cells: list[Cell]) -> None:
        """Mark the folder unfinished, and take away the outputs of the last run. Stored parts stay."""
        with self.locks.briefly():
            self._take_outputs_away(record, cells)

    def _take_outputs_away(self, record: Record, cells: list[Cell]) -> None:
        written = self.path / WRITTEN
        names = written.read_text("utf-8", "replace").splitlines() if written.exists() else []
        names = [name for name in names if (self.path / name).is_file()]
        names = ["summary.parquet", "summary.csv", "report.html", *names, "replicates", CELLS, WRITTEN]
        inside = [name for name in names if (self.path / name).resolve().is_relative_to(self.path.resolve())]
        self._set_aside = [name for name in dict.fromkeys(inside) if (self.path / name).exists()]
        (self.scratch / "earlier").mkdir()
        if (self.path / "run.json").exists():
            shutil.copyfile(self.path / "run.json", self.scratch / "earlier" / "run.json")
        _move(self._set_aside, self.path, self.scratch / "earlier")
        self._replace(CELLS, to_json([vars(cell) for cell in cells]))
        self._replace("run.json", to_json(replace(record, status="unfinished", stamp=None, outputs={}).fields(), 1))
        self._remove_partial()

    def _undo_begin(self, keeps_new_record: bool) -> None:
        """Put back what `begin` took away. If nothing was finished, the new record may stay, for `replay`."""
        if self._set_aside is None or (keeps_new_record and "summary.parquet" not in self._set_aside):
            return
        with self.locks.briefly():
            (self.path / CELLS).unlink(missing_ok=True)
            self._remove_partial()
            _move(self._set_aside, self.scratch / "earlier", self.path)
            if (self.scratch / "earlier" / "run.json").exists():
                _move(["run.json"], self.scratch / "earlier", self.path)
            else:
                (self.path / "run.json").unlink()

    def finish(self, outputs: Outputs, record: Record, cells: list[Cell]) -> None:
        """Put new outputs in place. Only the last step marks the folder complete."""
        outputs.write(CELLS, to_json([vars(cell) for cell in cells]))
        files = [name for name in outputs.checksums if not name.startswith("replicates/")]
        with self.locks.briefly():
            if self._set_aside is None:
                self._take_outputs_away(record, cells)
            self._remove_partial()
            self._replace(WRITTEN, "".join(f"{name}\n" for name in files).encode())  # so that only these are removed
            files.sort(key=lambda name: name == "summary.parquet")  # readers take it as the sign that all is there
            _move(["replicates", *files], outputs.path, self.path)
            finished = replace(record, status="complete", outputs=outputs.checksums)
            self._replace("run.json", to_json(finished.fields(), 1))
        self._set_aside = None

    def amend(self, record: Record, files: dict[str, bytes]) -> None:
        """Replace the record and some outputs of a finished run. If that is cut short, their checksums show it."""
        with self.locks.briefly():
            for name, content in files.items():
                self._replace(name, content)
            outputs = record.outputs | {name: checksum(self.path / name) for name in files}
            self._replace("run.json", to_json(replace(record, outputs=outputs).fields(), 1))

    def show_partial(self, outputs: Outputs) -> bool:
        """Put a partial report in place, unless the run has finished meanwhile. Returns whether it did."""
        with self.locks.briefly():
            if self.existing_record().status == "complete":
                return False
            self._remove_partial()
            if (self.path / PARTIAL).exists():
                raise InputError(f"{self.shown / PARTIAL} holds other files. Move them away.")
            shutil.copytree(outputs.path, self.path / PARTIAL)
        return True

    def _remove_partial(self) -> None:
        with suppress(InputError):
            if (record := Folder(self.path / PARTIAL).record()) and record.status == "partial":
                shutil.rmtree(self.path / PARTIAL)

    def _replace(self, name: str, content: bytes) -> None:
        (self.scratch / "next").write_bytes(content)
        (self.scratch / "next").replace(self.path / name)

    def has_output(self, record: Record, name: str) -> bool:
        """Whether one of a run's outputs is as it left it."""
        return (
            name in record.outputs and (path := self.path / name).is_file() and checksum(path) == record.outputs[name]
        )

    def verify(self, record: Record, folder: Path) -> None:
        """Refuse to read a folder of outputs that is not as the run left it."""
        for name in record.outputs:
            if (path := self.path / name).parent == folder and not self.has_output(record, name):
                raise RunError(f"{path} is missing or damaged. Run the config again to repair it.")

    def is_intact(self, record: Record, verified: list[Path]) -> bool:
        """Whether the outputs of a finished run are as it left them. Links to verified parts are not read again."""
        known = {path.stat().st_ino: path.name.partition("-")[0] for path in verified}
        view = {path.relative_to(self.path).as_posix() for path in self.path.glob("replicates/*/*.parquet")}
        paths = {self.path / name: hashed for name, hashed in record.outputs.items()}
        return view <= record.outputs.keys() and all(
            path.is_file() and hashed == (known.get(path.stat().st_ino) or checksum(path))
            for path, hashed in paths.items()
        )


def _this_machine() -> str:
    return digest(platform.node())[:8]


def _move(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)
