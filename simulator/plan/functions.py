"""The functions of the study that a config runs, and the identity of their code."""

from pathlib import Path

from simulator.config.document import Document
from simulator.config.model import Config, entries
from simulator.errors import Mistakes, unknown
from simulator.plan import streams
from simulator.study.dependencies import Surroundings
from simulator.study.fingerprint import Fingerprinter
from simulator.study.function import Function
from simulator.study.libraries import Versions
from simulator.study.notebook import LiveFingerprinter
from simulator.study.study import HOOKS, Study
from simulator.values import digest, file_name


class Functions:
    """Finds the functions, fingerprints them, and names each method's shelf."""

    def __init__(self, document: Document, config: Config, study: Study) -> None:
        self.prepare, self.generate, self.score = study.hook("prepare"), study.function("generate"), study.hook("score")
        self.methods: dict[str, Function] = {}
        self.mistakes = Mistakes()  # the design adds its own, and raises them all
        self.parameters_in_doubt: set[str] = set()  # a method whose name is misspelt may take these
        for place, name, _ in entries("methods", config.methods):
            if study.has(name) and name not in HOOKS and name.isidentifier():
                self.methods[name] = study.function(name, 1)
            else:
                self.mistakes.add(document.error(place, unknown("method", name, study.methods_for(name))))
                self.parameters_in_doubt.update(*(study.function(other, 1).parameters for other in study.public()))
        self.makers = [function for function in (self.prepare, self.generate) if function]
        self.scorers = [self.score] if self.score else []
        self.validators = [hook for name in ("validate", "exact_values") if (hook := study.hook(name))]
        self.simulating = [*self.makers, *self.methods.values(), *self.scorers]

        shown = [name for key in ("measures", "figures") for _, name, _ in entries(key, getattr(config, key))]
        names = [name for name in dict.fromkeys([*HOOKS, *self.methods, *shown]) if study.has(name)]
        self._fingerprinter: Fingerprinter | LiveFingerprinter
        if study.is_file:
            self._fingerprinter = Fingerprinter(study.code, names, study.loaded)
        else:
            self._fingerprinter = LiveFingerprinter(study.names, study.code)
        self.fingerprints = {name: self._fingerprinter.of_function(name) for name in names}
        self.code_hash = self._fingerprinter.of_everything()
        if isinstance(self._fingerprinter, LiveFingerprinter):
            try:
                study.code.pickled = self._fingerprinter.pickled(names)
            except Exception as error:
                message = f"the functions cannot be sent to workers ({error}). Put the study in a .py file."
                raise document.error(("study",), message) from None

        self.depends = {name: self._state_of(document, number, name) for number, name in enumerate(config.depends)}
        installed = Versions()
        self.versions: dict[str, str] = {}
        self.shelves: dict[str, str] = {}
        for name in self.methods:
            used = [self.fingerprints[function.name] for function in self.behind(name)]
            versions = installed.of(library for fingerprint in used for library in fingerprint.libraries)
            code = [*(fingerprint.digest for fingerprint in used), *sorted(self.depends.items())]
            self.shelves[name] = f"{file_name(name)}-{digest(streams.VERSION, name, config.seed, code, versions)}"
            self.versions |= versions

    def _state_of(self, document: Document, number: int, name: str) -> str:
        """A hash of an entry of `depends`."""
        surroundings, path = Surroundings(str(document.folder)), document.folder / Path(name).expanduser()
        if name.startswith("$"):
            return surroundings.state(f"variable {name[1:]}")
        if not path.exists():
            cure = "A path is relative to the config, and a variable is written $NAME."
            self.mistakes.add(document.error(("depends", number), f"there is no file or folder {path}. {cure}"))
        return surroundings.state(f"{'tree' if path.is_dir() else 'file'} {path}")

    def behind(self, method: str) -> list[Function]:
        """The functions that a method's outcomes come from."""
        return [*self.makers, self.methods[method], *self.scorers]

    def code_named_by(self, text: str) -> str:
        """A hash of the code that a level names, or "" if it names none."""
        evaluates_text = any(self.fingerprints[function.name].evaluates_text for function in self.simulating)
        return self._fingerprinter.of_text(text, evaluates_text)
