"""The errors that users see, and the wording that their messages share."""

import difflib
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_MISTAKES = 20
PACKAGE = Path(__file__).parent
_ENGINE, PACKAGED_STUDIES = os.path.join(PACKAGE, ""), os.path.join(PACKAGE, "shipped", "")


class InputError(ValueError):
    """A config, study, table or argument is wrong. The message names the place and the cure."""

    status = 2


class RunError(RuntimeError):
    """The run could not finish. What it had computed is stored."""

    status = 1


class Unfinished(RunError):
    """The machine or the cluster stopped the run, which can go on from where it is."""


class Mistakes:
    """Gathers what several checks find. As a context manager, it raises them together at its end."""

    def __init__(self) -> None:
        self._found: dict[str, InputError | RunError] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, error: InputError | RunError) -> None:
        """Note a mistake, once."""
        self._found.setdefault(str(error), error)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Note the mistake that a check raises, and go on after it."""
        try:
            yield
        except InputError as error:
            self.add(error)

    def error(self) -> InputError | RunError:
        """One error for them all, of the same kind as the first."""
        messages = list(self._found)
        if len(messages) > MAX_MISTAKES:
            messages[MAX_MISTAKES:] = [f"There are {len(messages) - MAX_MISTAKES:,} more mistakes."]
        return type(self._found[messages[0]])("\n".join(messages))

    def __enter__(self) -> Mistakes:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError | RunError) and self._found:
            self.add(error)
        if self._found and (error is None or isinstance(error, InputError | RunError)):
            raise self.error() from None


def listing(names: Iterable[object], most: int = 30) -> str:
    """Names for a message, with a count in place of those past `most`."""
    shown = [str(name) for name in names]
    if len(shown) > most:
        shown[most:] = [f"and {len(shown) - most:,} more"]
    return ", ".join(shown) or "none"


def unknown(what: str, name: object, allowed: Iterable[object]) -> str:
    """Say that a name is unknown, which valid name is nearest, and which are allowed."""
    names = {str(option).lower(): option for option in allowed}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean '{names[nearest[0]]}'?" if nearest else ""
    return f"unknown {what} '{name}'.{hint} Allowed: {listing(names.values())}."


def is_near(name: object, others: Iterable[object]) -> bool:
    """Whether a name looks like a misspelling of another. x3 is no misspelling of x2."""
    stems = [
        str(other).lower() for other in others if _stem(other) != _stem(name) or str(other).lower() == str(name).lower()
    ]
    return bool(difflib.get_close_matches(str(name).lower(), stems, n=1, cutoff=0.75))


def _stem(name: object) -> str:
    return re.sub(r"\d", "", str(name).lower())


def is_ours(filename: str) -> bool:
    """Whether a file belongs to the engine. The shipped studies count as the user's."""
    return filename.startswith(_ENGINE) and not filename.startswith(PACKAGED_STUDIES)


def user_traceback(error: BaseException) -> str:
    """Format an exception without the frames of this package and of the import machinery."""
    whole = traceback.TracebackException.from_exception(error)
    report: traceback.TracebackException | None = whole
    while report:
        report.stack[:] = [f for f in report.stack if not is_ours(f.filename) and not f.filename.startswith("<frozen")]
        report = report.__cause__ or report.__context__
    return "".join(whole.format()).rstrip()


def first_function(trace: str) -> str:
    """The name of the outermost function in a formatted traceback, or "" if it has none."""
    found = re.search(r'^  File ".*", line \d+, in (\w+)', trace, re.MULTILINE)
    return found[1] if found else ""
