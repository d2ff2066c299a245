"""A results folder: who may write to it, and which of its files can be believed."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from simulator.errors import InputError, RunError, listing
from simulator.store.parts import checksum

FORMAT = 1


class Folder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.own = self.path / "_simulator"
        self.parts = self.own / "parts"
        self.scratch = self.own / "scratch" / os.urandom(6).hex()
        self.outputs: dict[str, str] = {}

    def record(self) -> dict[str, Any]:
        """The contents of run.json, or nothing if it is absent or unreadable."""
        try:
            record = json.loads((self.path / "run.json").read_bytes())
            version = record["format"]
        except (OSError, ValueError, KeyError, TypeError):
            return {}
        if isinstance(version, int) and version > FORMAT:
            message = f"{self.path} holds results in format {version}, and this release reads formats up to {FORMAT}."
            raise InputError(f"{message} Upgrade simulator to open them.")
        return record

    def existing_record(self) -> dict[str, Any]:
        if "config" not in (record := self.record()):
            raise InputError(f"{self.path} holds no results: it has no readable run.json. Name the --out of a run.")
        return record

    def finished_record(self) -> dict[str, Any]:
        record = self.existing_record()
        if record["status"] != "complete" or not (self.path / "summary.parquet").exists():
            raise self.unfinished()
        return record

    def unfinished(self) -> RunError:
        return RunError(f"The run in {self.path} is not finished. Run its config again to finish it.")

    def claim(self) -> None:
        """Make this a results folder, unless it holds something else."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a new or empty folder.")
        names = sorted(path.name for path in self.path.glob("[!.]*"))
        if "fingerprints" not in self.record() and names and self.own.name not in names:
            raise InputError(f"{self.path} holds other files ({listing(names, 3)}). Give --out a new or empty folder.")
        (self.own / "locks").mkdir(parents=True, exist_ok=True)

    @contextmanager
    def locked(self, shard: str = "") -> Iterator[None]:
        """Hold the folder alone or, as a shard, along with other shards. The system frees a dead run's lock."""
        self.claim()
        with ExitStack() as stack:
            with self.gate():
                locks = self.own / "locks"
                try:
                    for other in [locks / "run"] if shard else locks.glob("shard-*"):
                        with FileLock(other, timeout=0):
                            pass
                    stack.enter_context(FileLock(locks / (f"shard-{shard}" if shard else "run"), timeout=0))
                except Timeout:
                    raise RunError(f"Another run is using {self.path}. Wait for it, or choose another --out.") from None
            if not shard:
                shutil.rmtree(self.scratch.parent, ignore_errors=True)
            self.scratch.mkdir(parents=True)
            stack.callback(shutil.rmtree, self.scratch, ignore_errors=True)
            try:
                yield
            except InputError:
                if not (self.path / "run.json").exists() and not self.parts.exists():
                    stack.close()
                    shutil.rmtree(self.own, ignore_errors=True)  # a refused first run leaves nothing behind
                    with suppress(OSError):
                        self.path.rmdir()
                raise

    def gate(self) -> FileLock:
        """Held for a moment, while a run looks at the other locks or replaces run.json."""
        return FileLock(self.own / "locks" / "gate")

    def begin(self, record: dict[str, Any], keep_cells: bool = False) -> None:
        """Take away the outputs of earlier runs and mark the folder unfinished. Stored parts stay."""
        with self.gate():
            written = self.own / "written"
            names = written.read_text("utf-8", "replace").splitlines() if written.exists() else []
            for name in ["report.html", "summary.csv", "summary.parquet", *names]:
                path = self.path / name
                if path.is_file() and path.resolve().is_relative_to(self.path.resolve()):
                    path.unlink()
            for path in [written] if keep_cells else [written, self.own / "cells.json"]:
                path.unlink(missing_ok=True)
            if (self.path / "replicates").exists():
                shutil.rmtree((self.path / "replicates").replace(self.scratch / "retired"))
            self.save(record | {"status": "unfinished", "stamp": None, "outputs": {}})

    def save(self, record: dict[str, Any]) -> None:
        self._replace("run.json", json.dumps({"format": FORMAT} | record, indent=1, ensure_ascii=False).encode())

    def write(self, name: str, content: bytes) -> None:
        """Add an output. Its name is noted first, so that a later run removes it and none of the user's files."""
        with open(self.own / "written", "a", encoding="utf-8") as written:
            print(name, file=written)
        self.outputs[name] = checksum(self._replace(name, content))

    def write_own(self, name: str, content: bytes) -> None:
        name = f"{self.own.name}/{name}"
        self.outputs[name] = checksum(self._replace(name, content))

    def _replace(self, name: str, content: bytes) -> Path:
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.scratch / "next").write_bytes(content)
        return (self.scratch / "next").replace(self.path / name)

    def adopt_view(self, built: Path, checksums: dict[Path, str]) -> None:
        built.replace(self.path / "replicates")
        self.outputs |= {
            f"replicates/{path.relative_to(built).as_posix()}": hashed for path, hashed in checksums.items()
        }

    def verify(self, outputs: dict[str, str], folder: Path) -> None:
        """Refuse to read a folder of outputs that is not as the run left it."""
        for name, hashed in outputs.items():
            path = self.path / name
            if path.parent == folder and not (path.is_file() and checksum(path) == hashed):
                raise RunError(f"{path} is missing or damaged. Run the config again to repair it.")

    def is_intact(self, outputs: dict[str, str], verified: list[Path]) -> bool:
        """Whether the outputs of a finished run are as it left them. Links to verified parts are not read again."""
        known = {path.stat().st_ino: path.name.partition("-")[0] for path in verified}
        view = {path.relative_to(self.path).as_posix() for path in self.path.glob("replicates/*/*.parquet")}
        paths = {self.path / name: hashed for name, hashed in outputs.items()}
        return view <= outputs.keys() and all(
            path.is_file() and hashed == (known.get(path.stat().st_ino) or checksum(path))
            for path, hashed in paths.items()
        )
