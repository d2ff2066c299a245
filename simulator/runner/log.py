"""What a run prints while it works."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from rich import progress
lazy from rich.console import Console

from simulator.plan.cells import Cell
from simulator.values import duration, text

LINE_SECONDS = 3


def replay_command(folder: Path | None, cell: Cell, replicate: int) -> str:
    """The command that runs a replicate again; without a folder, the Python call for a study in a notebook."""
    if folder is None:
        levels = "".join(f", {name}={label!r}" for name, label in cell.labels.items())
        return f"results.replay({cell.method!r}, {replicate}{levels})"
    words = ["simulator", "replay", str(folder), "--method", cell.method, "--replicate", str(replicate)]
    words += [word for name, label in cell.labels.items() for word in ("--at", f"{name}={text(label)}")]
    return shell_command(words)


def shell_command(words: list[str]) -> str:
    """Words as a command that the user's shell reads back as those words."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


class Log:
    """Prints lines and progress, unless it is `quiet`."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet

    def say(self, line: str = "") -> None:
        """Print a line."""
        if not self.quiet:
            self.end_steps()
            print(line, flush=True)

    def step(self, doing: str) -> None:
        """Say what takes the time now. On a terminal the next output takes its place."""
        if not self.quiet:
            sys.stderr.write(f"{doing:<40}\r" if sys.stderr.isatty() else f"{doing}\n")
            sys.stderr.flush()

    def end_steps(self) -> None:
        """Take the last step off a terminal."""
        if sys.stderr.isatty():
            self.step("")

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function that counts finished replicates: as a bar on a terminal, and elsewhere as plain lines."""
        began, done, due = time.monotonic(), 0, float(LINE_SECONDS)

        def status() -> str:
            rate = done / (time.monotonic() - began)
            left = f"{duration((total - done) / rate)} left" if done else "starting"
            return f"{done:,} of {total:,} replicates, {rate:,.{0 if rate > 100 else 2}f} a second, {left}"

        def advance(count: int) -> None:
            nonlocal done, due
            done += count
            if bar:
                bar.update(task, completed=done, description=status())
            elif not self.quiet and (elapsed := time.monotonic() - began) > due and done < total:
                print(f"{done / total:4.0%}  {status()}", file=sys.stderr, flush=True)
                due = elapsed + min(60, max(LINE_SECONDS, elapsed / 5))

        bar = None
        if not self.quiet and sys.stderr.isatty():
            columns = (progress.BarColumn(20), progress.TaskProgressColumn(), "{task.description}")
            bar = progress.Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True)
            task = bar.add_task("starting", total=total)
            bar.start()
        try:
            yield advance
        finally:
            if bar:
                bar.stop()
