"""The command line. Each command imports what it needs, so that `--help` and errors are instant."""

import _thread
import argparse
import codecs
import errno
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any
lazy from pdb import post_mortem

from simulator import __version__
from simulator.errors import InputError, RunError, user_traceback
lazy from simulator.api import run
lazy from simulator.cli.catalogue import description, new, overview
lazy from simulator.cli.check import check
lazy from simulator.cli.terminal import print_results
lazy from simulator.external.summarize import summarize
lazy from simulator.outputs.clean import clean
lazy from simulator.outputs.stored import rebuild
lazy from simulator.results import Results
lazy from simulator.store.folder import Folder
lazy from simulator.values import file_size


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="simulator", description="Monte Carlo simulation studies.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Any, *positional: tuple[str, str]) -> Any:
        sub = commands.add_parser(function.__name__.strip("_"), help=function.__doc__, description=function.__doc__)
        sub.set_defaults(command=function)
        for name, meaning in positional:
            sub.add_argument(name, help=meaning)
        return sub.add_argument

    config, folder = ("config", "a path, or the name of a config"), ("folder", "a results folder")
    run, check = command(_run, config), command(_check, config)
    run("--out", metavar="DIR", help="the results folder (default: results/NAME)")
    for option in (run, check):
        option("--jobs", type=int, metavar="N", help="worker processes (default: the cores allowed)")
        option("--replicates", metavar="R", help="override the config's replicates")
        option("--set", action="append", default=[], metavar="KEY=VALUE", help="change the config, as in design.n=20")
    run("--no-report", dest="report", action="store_false", help="write the replicates and the summary only")
    run("--dask", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    run("--shard", metavar="I/N", help="compute part I of N, as one job of an array")
    run("--retry-failed", action="store_true", help="compute again the replicates that failed")
    run("--strict", action="store_true", help="exit with status 1 if a claim is refuted")
    command(_list)("name", nargs="?", help="a study or a config to describe")
    command(_new, ("name", "the name of the new config and study"))
    command(_report, folder)
    command(_clean, folder)
    replay = command(_replay, folder)
    replay("--method", required=True)
    replay("--replicate", type=int, required=True, metavar="I")
    replay("--at", action="append", default=[], metavar="NAME=LEVEL", help="a factor's or an option's level")
    replay("--pdb", action="store_true", help="open the debugger at the error")
    summarize = command(_summarize)
    summarize("table", nargs="+", help="files with a row for each estimate: CSV, Parquet, Stata, R or Excel")
    columns = {"type": lambda names: names.split(","), "action": "extend", "default": [], "metavar": "COL,COL"}
    summarize("--estimate", required=True, help="several columns make a method of each", **columns)
    for name in ("--se", "--variance", "--lower", "--upper", "--p-value"):
        summarize(name, help="a column for each of --estimate", **columns)
    summarize("--df", help="degrees of freedom, for t intervals", **columns)
    summarize("--truth", help="a number, a column, or LEVEL=NUMBER,... for the estimands of a factor")
    summarize("--method", help="the columns that name the method", **columns)
    summarize("--by", help="the factors", **columns)
    summarize("--replicate", metavar="COL", help="pairs the methods' rows")
    summarize("--versus", metavar="METHOD", help="the method to compare the others with")
    summarize("--level", type=float, help="the confidence level (default: 0.95); tests are at 1 minus it")
    summarize("--against", type=float, metavar="VALUE", help="the null value of the tests (default: 0)")
    summarize("--out", required=True, metavar="DIR")
    return parser


def _show(path: Path) -> list[dict[str, Any]]:
    """Print the results in a folder, and return the verdicts on its claims."""
    folder = Folder(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    print_results(folder.shown, record := folder.finished_record())
    return record.claims


def _run(strict: bool, **arguments: Any) -> int:
    """Run a config, computing only what is missing."""
    results = run(**arguments)
    claims = [] if arguments["shard"] else _show(results.path)
    return int(strict and any(claim["verdict"] == "refuted" for claim in claims))


def _check(**arguments: Any) -> None:
    """Validate a config, try its methods, and estimate time and disk."""
    check(**arguments)


def _list(name: str | None) -> None:
    """Show the configs and the shipped studies, or describe one."""
    print("\n".join(description(name) if name else overview()))


def _new(name: str) -> None:
    """Write a config and a study to start from."""
    print(new(name))


def _report(folder: str) -> None:
    """Write the summary and the report from stored results, also while a run is going."""
    _show(rebuild(Folder(folder)).path)


def _clean(folder: str) -> None:
    """Delete stored work that neither the last run nor its config file uses."""
    print(f"Freed {file_size(clean(Folder(folder)))} of superseded work. The current results are untouched.")


def _replay(folder: str, method: str, replicate: int, at: list[str], pdb: bool) -> int:
    """Run a method on one replicate again."""
    levels = dict(setting.partition("=")[::2] for setting in at)
    try:
        outcomes = Results(folder).replay(method, replicate, **levels)
    except InputError, RunError:
        raise
    except (Exception, SystemExit) as error:
        print(user_traceback(error), file=sys.stderr)
        if pdb:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            post_mortem(error.__traceback__)
        return 1
    print("\n".join(f"{name} = {value}" for name, value in outcomes.items()))
    return 0


def _summarize(**arguments: Any) -> None:
    """Summarise a table of results from elsewhere, as rsimsum does."""
    _show(summarize(**arguments).path)


def execute(words: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = vars(_parser().parse_args(words))
    try:
        return arguments.pop("command")(**arguments) or 0
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt as interrupt:
        lines = ["\nInterrupted. Finished work is stored: run the same command to go on."]
        print(*lines, *getattr(interrupt, "__notes__", ()), sep="\n", file=sys.stderr)
        return 130
    except BrokenPipeError:
        return 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "can't start new thread" not in str(error):
            raise
        cure = "Raise the limit on memory or on processes (`ulimit -v`, `ulimit -u`), or use fewer --jobs."
        print(f"Error: the run is out of memory or threads. Finished work is stored. {cure}", file=sys.stderr)
        return 1
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = (
            "Finished work is stored: free some space and run again." if full else "Check the path and its permissions."
        )
        print(f"Error: {error}. {cure}", file=sys.stderr)
        return 1


def _plain_characters(error: Any) -> tuple[str, int]:
    """What to print in place of characters that the terminal lacks."""
    lacking = error.object[error.start : error.end].replace("−", "-").replace("∞", "inf")
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


def _interrupt(*_: object) -> None:
    """Python drops an interrupt that lands in a finaliser, so it is repeated until the command has ended."""
    again = threading.Timer(1, _thread.interrupt_main)
    again.daemon = True
    again.start()
    raise KeyboardInterrupt


def main() -> None:
    """Run the command that this process was given, and exit."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # a scheduler's time limit is handled as Ctrl-C is
        signal.signal(stop, _interrupt)
    codecs.register_error("plain", _plain_characters)
    sys.stdout.reconfigure(errors="plain")  # type: ignore[union-attr]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # this process does no linear algebra, and idle threads spin
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own pool keeps faulting pages back in
    gc.set_threshold(200_000)  # imports and plans make many objects and little garbage
    try:
        status = execute()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()  # so that the interpreter's exit does not search them all
    sys.exit(status)
