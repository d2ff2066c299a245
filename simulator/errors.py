"""The two errors that users see, and the wording that their messages share."""

import difflib
import traceback
from collections.abc import Iterable
from pathlib import Path

PACKAGE = Path(__file__).parent


class InputError(ValueError):
    """A config, study, table or argument is wrong. The message names the place and the cure."""

    status = 2


class RunError(RuntimeError):
    """The run could not finish. What it had computed is stored."""

    status = 1


def listing(names: Iterable[object], most: int = 30) -> str:
    shown = [str(name) for name in names]
    return ", ".join(shown[:most] + [f"and {len(shown) - most:,} more"] * (len(shown) > most)) or "none"


def unknown(what: str, name: object, allowed: Iterable[object]) -> str:
    """Say that a name is unknown, which valid name is nearest, and which are allowed."""
    names = {str(option).lower(): option for option in allowed}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean '{names[nearest[0]]}'?" if nearest else ""
    return f"unknown {what} '{name}'.{hint} Allowed: {listing(names.values())}."


def is_ours(filename: str) -> bool:
    path = Path(filename)
    return path.is_relative_to(PACKAGE) and not path.is_relative_to(PACKAGE / "shipped")


def user_traceback(error: BaseException) -> str:
    """Format an exception without the frames of this package and of the import machinery."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [f for f in report.stack if not is_ours(f.filename) and not f.filename.startswith("<frozen")]
    return "".join(report.format()).rstrip()
