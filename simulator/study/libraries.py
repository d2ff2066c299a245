"""Tell libraries, which count by their version, from the user's own code, which counts by its text."""

import functools
import re
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any
lazy from importlib import metadata
lazy from importlib.metadata import Distribution

from simulator import __version__
from simulator.errors import PACKAGED_STUDIES
from simulator.values import digest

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
    return not _is_installed_in(Path(*path.parts[:-depth]), module.partition(".")[0])


@functools.cache
def _is_installed_in(folder: Path, package: str) -> bool:
    """Whether an installer put a package into a folder, as `pip install --target` does."""
    records = (path.read_text("utf-8", "replace") for path in folder.glob("*.dist-info/RECORD"))
    return folder == Path(STANDARD_LIBRARY) or any(_lists(record, package) for record in records)


def _lists(record: str, package: str) -> bool:
    """Whether a distribution's list of files has a package or a module."""
    return f"\n{package}/" in f"\n{record}" or f"\n{package}." in f"\n{record}"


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
        imported = sorted(set(libraries) - sys.stdlib_module_names)
        waiting = ["numpy", *(name for library in imported for name in self._distributions(library))]
        seen = set(waiting)
        for name in waiting:
            if name not in self._found:
                self._found[name] = self._look_up(name)
            found, required = self._found[name]
            versions |= found
            waiting += [other for other in required if other not in seen]
            seen.update(required)
        return versions

    def _distributions(self, library: str) -> list[str]:
        """The names of what provides a library. One of its own name may be a mere placeholder, as `sklearn` is."""
        with suppress(metadata.PackageNotFoundError):
            if library == "simulator" or _lists(metadata.distribution(library).read_text("RECORD") or "", library):
                return [library]
        return [library, *self._providers.get(library, [])]

    def _look_up(self, name: str) -> tuple[dict[str, str], list[str]]:
        """The version of a distribution, if it is installed, and the names of its requirements."""
        if name == "simulator":
            return {name: __version__}, ["scipy"]
        try:
            distribution = metadata.distribution(name)
        except metadata.PackageNotFoundError:  # a requirement may be for another system
            return {}, []
        fields = distribution.metadata
        needed = [line for line in fields.get_all("Requires-Dist") or [] if "extra" not in line.partition(";")[2]]
        required = [re.split(r"[^\w.-]", line)[0].lower() for line in needed]
        return {fields["Name"].lower(): fields["Version"] + _build(distribution)}, required

    @functools.cached_property
    def _providers(self) -> Any:
        return metadata.packages_distributions()


def _build(distribution: Distribution) -> str:
    """A hash of the files of a library that was installed from a folder or a URL, whose version may never change."""
    if distribution.read_text("direct_url.json") is None or "conda" in (distribution.read_text("INSTALLER") or ""):
        return ""
    files = (distribution.read_text("RECORD") or "").splitlines()
    return "+" + digest(sorted(line for line in files if not re.search(r"^\.\.|\.dist-info/|\.pyc,", line)))[:8]
