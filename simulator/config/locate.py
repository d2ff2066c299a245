"""Find a config by path or name, or take a dict, and apply `--set`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from simulator.config.document import Document, Parser, Place, read
from simulator.config.write import as_one_line
from simulator.errors import PACKAGE, InputError, unknown
from simulator.tabular.cells import as_label
from simulator.values import as_column, leaves, typed
lazy from simulator.config.model import Config
lazy from simulator.tabular.read import read_tables
lazy from simulator.tabular.table import Table, would_pool

# A wheel carries the shipped files inside the package; a checkout has them beside it.
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parent
SCENARIOS = "scenarios"  # the key of a table within a grid


def named_configs() -> dict[str, Path]:
    """Configs by name: those in ./configs hide the shipped ones."""
    folders = (SHIPPED / "configs", Path("configs"))
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.y*ml"))}


def shipped_studies() -> dict[str, Path]:
    """The files of the shipped studies, by name."""
    return {path.stem: path for path in sorted((SHIPPED / "studies").glob("[!_]*.py"))}


def open_config(
    config: str | Path | Mapping[str, Any], changes: Sequence[str] | Mapping[str, Any] = (), replicates: object = None
) -> Document:
    """The document of a config's name, path or dict, with `--set` and `--replicates` applied."""
    if isinstance(config, Mapping):
        document = Document(typed(config), "config", Path.cwd(), "study")
        _write_out_frames(document)
    else:
        document = read(_find(str(config)))
    if not isinstance(document.data, dict):
        raise document.error((), "a config is a mapping with the keys study, seed, replicates and methods.")
    if isinstance(changes, Mapping):
        changes = [f"{key}={as_one_line(typed(value))}" for key, value in changes.items()]
    document.changes = [changes] if isinstance(changes, str) else list(changes)
    if replicates is not None:
        document.changes.append(f"replicates={replicates}")
    for change in document.changes:
        _apply(document, change)
    return document


def _write_out_frames(document: Document) -> None:
    """Replace each data frame in a design by the list of its rows."""

    def rows(value: Any) -> Any:
        if not hasattr(value, "columns"):
            return value
        return table_rows(read_tables(value, ())[0], None)

    if "design" in document.data:
        design = document.data["design"]
        document.data["design"] = leaves([design] if hasattr(design, "columns") else design, rows)


def table_rows(table: Table, is_parameter: Callable[[str], bool] | None) -> list[dict[str, Any]]:
    """Each row's cells by column. Text such as [1, 2] is a list, and a column without a heading is left out."""
    columns = {}
    for name in filter(None, table.header):
        is_label = is_parameter is not None and not is_parameter(name)
        if (is_label or table.unit != "line") and would_pool([table], name) or (is_label and table.is_text(name)):
            columns[name] = table.texts(name)
        else:
            columns[name] = as_column(table.values(name))
    rows = range(len(table.lines))
    return [{name: _level(values[row], table.place(row)) for name, values in columns.items()} for row in rows]


def _level(cell: Any, place: str) -> Any:
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        return Parser(place).parse(cell)
    return cell if isinstance(cell, list | dict) else as_label(cell)


def _find(config: str) -> Path:
    if Path(config).is_file():
        return Path(config)
    named = named_configs()
    if config not in named:
        raise InputError(f"There is no such file, and {unknown('config', config, named)}")
    return named[config]


def find_study(document: Document, name: str) -> Path:
    """The file that a config's `study` means."""
    found = document.folder / name if name.endswith(".py") else shipped_studies().get(name)
    if found is None:
        cure = "A study of your own is a path that ends in .py."
        raise document.error(("study",), f"{unknown('shipped study', name, shipped_studies())} {cure}")
    if not found.is_file():
        raise document.error(("study",), f"there is no file {found}. The path is relative to the config.")
    return found.resolve()


def _apply(document: Document, change: str) -> None:
    """Apply KEY=VALUE, where KEY is dotted (design.n, methods.fit.k) or the bare name of a factor."""
    key, equals, spelling = change.partition("=")
    origin = f"--set {change}"
    if not equals:
        raise InputError(f"{origin}: write KEY=VALUE, such as design.n=[10,20].")
    keys = key.strip().split(".")
    if keys[0] not in Config.model_fields:
        keys.insert(0, "design")
    if keys[0] == "design" and keys[1:] and isinstance(table := document.data.get("design"), str):
        document.data["design"] = {SCENARIOS: table}
    places = _assign(document.data, keys, Parser(origin).parse(spelling), ())
    if not places:
        raise InputError(f"{origin}: the config has nothing at '{key}' to change.")
    for place in places:
        document.origins = {p: o for p, o in document.origins.items() if p[: len(place)] != place} | {place: origin}


def _assign(node: Any, keys: list[str], value: Any, place: Place) -> list[Place]:
    key, *rest = keys
    if isinstance(node, list):  # every grid of a design, or every entry of that name
        node[:] = [{key: {}} if item == key else item for item in node]
        chosen = [i for i, item in enumerate(node) if isinstance(item, dict) and (key in item or place == ("design",))]
        return [found for i in chosen for found in _assign(node[i], keys, value, (*place, i))]
    if not isinstance(node, dict):
        return []
    if not rest:
        node[key] = value
        return [(*place, key)]
    if node.get(key) is None:
        node[key] = {}
    return _assign(node[key], rest, value, (*place, key))
