"""Keep track of the files that a study writes, so that it never reads one back that its earlier code made."""

from collections.abc import Iterable

from simulator.errors import InputError, listing
from simulator.plan.plan import Plan
from simulator.study.dependencies import Dependencies, in_words

MAX_WRITTEN = 1000


class OwnFiles:
    """`written` has for each file: the function that wrote it, that function's fingerprint, and the file's status."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.written: dict[str, list[str]] = {}

    def begin(self, written: dict[str, list[str]]) -> None:
        """Take in what earlier runs wrote, and what the study did when it was loaded here."""
        self.written = dict(written)
        self.note(self.plan.study.recorder.dependencies())

    def _fingerprint(self, function: str) -> str:
        functions = self.plan.functions
        return functions.fingerprints[function].digest if function in functions.fingerprints else functions.code_hash

    def _status(self, name: str) -> str:
        return self.plan.study.recorder.surroundings.state(f"status {name}")

    def note(self, dependencies: Dependencies) -> None:
        """Take in what some work wrote and read. Raises InputError if it read a file that may be out of date."""
        for name in _names("output", dependencies):
            if function := dependencies[f"output {name}"]:  # a log has none
                self.written[name] = [function, self._fingerprint(function), self._status(name)]
        self.written = dict(list(self.written.items())[-MAX_WRITTEN:])
        if old := [name for name in _names("file", dependencies) if self._is_out_of_date(name)]:
            files = listing((in_words(f"file {name}") for name in old), 3)
            raise InputError(
                f"The study reads {files}, which it wrote itself with code that has since been edited. "
                "If that is a cache, delete it. If it is still right, save it again or `touch` it."
            )

    def _is_out_of_date(self, name: str) -> bool:
        if name not in self.written:
            return False
        function, fingerprint, status = self.written[name]
        return fingerprint != self._fingerprint(function) and status == self._status(name)


def _names(kind: str, keys: Iterable[str]) -> list[str]:
    return [key.removeprefix(f"{kind} ") for key in keys if key.startswith(f"{kind} ")]
