"""Tell libraries, which count by their version, from the user's own code, which counts by its text."""

import functools
import re
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from simulator import __version__
from simulator.errors import PACKAGED_STUDIES
from simulator.values import digest

if TYPE_CHECKING:
    from importlib.metadata import Distribution

STANDARD_LIBRARY = sysconfig.get_path("stdlib")
LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_NEVER_THE_USERS = {"simulator", *sys.stdlib_module_names}


def is_users_file(module: str, origin: str | None) -> bool:
    """Whether the module of this name, loaded from this file, is the user's own Python code."""
    if module.partition(".")[0] in _NEVER_THE_USERS or not str(origin).endswith(".py"):
        return False
    if str(origin).startswith(PACKAGED_STUDIES):  # these are loaded as any other study
        return True
    if any(folder in str(origin) for folder in LIBRARY_FOLDERS):
        return False
    path = Path(str(origin))
    depth = module.count(".") + (2 if path.stem == "__init__" else 1)
    return not _holds_libraries(Path(*path.parts[:-depth]))


@functools.cache
def _holds_libraries(folder: Path) -> bool:
    return folder == Path(STANDARD_LIBRARY) or any(folder.glob("*.dist-info"))


def is_users_module(module: ModuleType | None) -> bool:
    """Whether an imported module is the user's own."""
    names = getattr(module, "__dict__", {})
    return "__name__" in names and is_users_file(names["__name__"], names.get("__file__"))


def is_users(defined: Any) -> bool:
    """Whether a function or class comes from a notebook, a script or a module of the user's."""
    home = getattr(defined, "__module__", None)
    return home == "__main__" or home not in sys.modules or is_users_module(sys.modules[home])


class Versions:
    """Looks up the versions of installed libraries, each once."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[dict[str, str], list[str]]] = {}

    def of(self, libraries: Iterable[str]) -> dict[str, str]:
        """The versions of Python, of NumPy, of these libraries, and of all that they require."""
        versions = {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}
        waiting = ["numpy", *sorted(set(libraries) - sys.stdlib_module_names)]
        seen = set(waiting)
        for name in waiting:
            if name not in self._found:
                self._found[name] = self._look_up(name)
            found, required = self._found[name]
            versions |= found
            waiting += [other for other in required if other not in seen]
            seen.update(required)
        return versions

    def _look_up(self, name: str) -> tuple[dict[str, str], list[str]]:
        """The versions of the distributions that provide a library, and the names of their requirements."""
        from importlib import metadata

        if name == "simulator":
            return {name: __version__}, ["scipy"]
        try:
            distributions = [metadata.distribution(name)]
        except metadata.PackageNotFoundError:
            distributions = [metadata.distribution(provider) for provider in self._providers.get(name, [])]
        versions, required = {}, []
        for distribution in distributions:
            fields = distribution.metadata
            versions[fields["Name"].lower()] = fields["Version"] + _build(distribution)
            for requirement in fields.get_all("Requires-Dist") or []:
                project, _, marker = requirement.partition(";")
                if "extra" not in marker and self._is_installed(project := re.split(r"[^\w.-]", project)[0], marker):
                    required.append(project.lower())
        return versions, required

    @staticmethod
    def _is_installed(project: str, marker: str) -> bool:
        """A requirement with a marker may be for another system."""
        from importlib import metadata

        with suppress(metadata.PackageNotFoundError):
            return not marker or bool(metadata.distribution(project))
        return False

    @functools.cached_property
    def _providers(self) -> Any:
        from importlib import metadata

        return metadata.packages_distributions()


def _build(distribution: "Distribution") -> str:
    """A hash of the files of a library that was installed from a folder or a URL, whose version may never change."""
    if distribution.read_text("direct_url.json") is None or "conda" in (distribution.read_text("INSTALLER") or ""):
        return ""
    files = (distribution.read_text("RECORD") or "").splitlines()
    return "+" + digest(sorted(line for line in files if not re.search(r"^\.\.|\.dist-info/|\.pyc,", line)))[:8]
