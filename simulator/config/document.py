"""Read YAML by the 1.2 rules, within limits, and remember the line of every value."""

import math
import re
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from simulator.errors import InputError
from simulator.values import as_column, plain

MAX_BYTES = 2_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000

Place = tuple[str | int, ...]

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DIGITS = r"\d+(?:_\d+)*"
_NUMBER = rf"[-+]?(?:{_DIGITS}(?:\.(?!\.)(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?\d{{1,3}})?"
_RANGE = re.compile(rf"({_NUMBER}) *\.\. *({_NUMBER})(?: +by +({_NUMBER}))?")
_TOO_DEEP = f"values may be nested at most {MAX_DEPTH} deep."
_WORDS: dict[str, Any] = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS |= {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}


@dataclass
class Document:
    """A config's data, and where each value came from."""

    data: Any
    source: str
    folder: Path
    name: str
    origins: dict[Place, str] = field(default_factory=dict)
    file: Path | None = None
    changes: list[str] = field(default_factory=list)  # what --set and --replicates changed

    def error(self, place: Place, message: str) -> InputError:
        """The error for a mistake at some place, with its file, line and keys."""
        known = (place[:length] for length in range(len(place), -1, -1) if place[:length] in self.origins)
        origin = self.origins.get(next(known, ()), self.source)
        keys = ".".join(key for key in place if isinstance(key, str))
        return InputError(f"{origin}: {keys}: {message}" if keys else f"{origin}: {message}")


def read(path: Path) -> Document:
    """Read a YAML file."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a config may hold at most {MAX_BYTES:,} bytes. Put data in a file that it names.")
    parser = Parser(str(path))
    data, file = parser.parse(path.read_bytes()), path.resolve()
    return Document(data, source=str(path), folder=file.parent, name=path.stem, origins=parser.origins, file=file)


class Parser:
    """Builds values from PyYAML's nodes, whose own constructors follow YAML 1.1 and let duplicate keys pass."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.origins: dict[Place, str] = {}
        self.count = 0

    def parse(self, content: bytes | str) -> Any:
        """The value that some YAML spells."""
        try:
            self._screen(content)
            node = yaml.compose(content, _LOADER)
        except yaml.MarkedYAMLError as error:
            if "nesting" in str(error.problem):
                raise self._error(error.problem_mark, _TOO_DEEP) from None
            opened = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
            cure = (
                "Use plain spaces and no tabs, close brackets, and quote text that holds ': ' or starts with a symbol."
            )
            raise self._error(error.problem_mark, f"not valid YAML: {error.problem}{opened}. {cure}") from None
        except yaml.reader.ReaderError as error:
            if "characters are not allowed" in error.reason:
                place = f"{self.source}: position {error.position + 1:,}"
                raise InputError(f"{place} has an invisible control character. Delete it, or save as UTF-8.") from None
            raise InputError(f"{self.source}: this is not UTF-8 text. Save the file as UTF-8.") from None
        return None if node is None else self._build(node, ())

    def _error(self, mark: Any, message: str) -> InputError:
        return InputError(f"{self.source}:{mark.line + 1}: {message}")

    def _screen(self, content: bytes | str) -> None:
        """Refuse deep nesting before the composer recurses into it."""
        depth = 0
        for event in yaml.parse(content, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self._spend(event, depth, 0)
            if getattr(event, "tag", None):
                raise self._error(event.start_mark, "YAML tags (!...) are not read. Quote the text instead.")

    def _spend(self, node: Any, depth: int, values: int) -> None:
        self.count += values
        if depth > MAX_DEPTH:
            raise self._error(node.start_mark, _TOO_DEEP)
        if self.count > MAX_VALUES:
            message = f"a config may hold at most {MAX_VALUES:,} values, with aliases and ranges written out."
            raise self._error(node.start_mark, message)

    def _build(self, node: yaml.Node, place: Place) -> Any:
        self._spend(node, len(place), 1 + len(node.value) // 100)
        self.origins.setdefault(place, f"{self.source}:{node.start_mark.line + 1}")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            return self._sequence(node, place)
        return node.value if getattr(node, "style", None) else self._scalar(node)

    def _sequence(self, node: yaml.Node, place: Place) -> list[Any]:
        items: list[Any] = []
        for before, child in zip([None, *node.value], node.value, strict=False):
            item = self._build(child, (*place, len(items)))
            scalar = isinstance(child, yaml.ScalarNode)
            touching = before is not None and child.start_mark.index == before.end_mark.index + 1
            if scalar and touching and re.fullmatch(r"0\d\d", child.value):
                raise self._error(child.start_mark, "a comma separates levels. Write thousands as 1000 or 1_000.")
            items += item if scalar and isinstance(item, list) else [item]
        return items

    def _mapping(self, node: yaml.Node, place: Place) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key.start_mark, "a key must be a name. Quote text that starts with { or [.")
            if key.value in mapping:
                first = self.origins[*place, key.value].rpartition(":")[2]
                raise self._error(key.start_mark, f"duplicate key '{key.value}' (first on line {first}). Keep one.")
            self.origins[*place, key.value] = f"{self.source}:{key.start_mark.line + 1}"
            mapping[key.value] = self._build(child, (*place, key.value))
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self._error(node.start_mark, "'<<' merges mappings only.")
            mapping = {**other, **mapping}
        return mapping

    def _scalar(self, node: yaml.Node) -> Any:
        spelling = node.value.replace("\N{MINUS SIGN}", "-")
        if len(spelling) > 100:
            return node.value
        if spelling.lower() in _WORDS:
            return _WORDS[spelling.lower()]
        if re.fullmatch(_NUMBER, spelling):
            if "." in spelling:
                return float(spelling)
            return plain(float(spelling)) if "e" in spelling.lower() else int(spelling)
        if re.fullmatch("0x[0-9a-fA-F]+|0o[0-7]+", spelling):
            return int(spelling, 0)
        if match := _RANGE.fullmatch(spelling):
            first, last, step = (Decimal(number or 1) for number in match.groups())
            if step == 0 or (last - first) / step < 0:
                raise self._error(node.start_mark, f"the range '{spelling}' is empty. Write it as 0..1 by 0.25.")
            count = int((last - first) / step) + 1
            self._spend(node, 0, count)
            levels = [float(first + i * step) for i in range(count)]
            return levels if "." in "".join(filter(None, match.groups())) else as_column(levels)
        return node.value
