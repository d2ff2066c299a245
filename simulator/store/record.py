"""The contents of run.json."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

from simulator.values import leaves

FORMAT = 2

_SPELLINGS = {".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}  # JSON has none, so these are YAML's


@dataclass(frozen=True, kw_only=True)
class StudyDescription:
    """What the report says about the study, and the names that a config may refer to."""

    name: str
    about: str
    functions: dict[str, str] = field(default_factory=dict)  # the first paragraph of each docstring
    parameters: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    drawings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Record:
    """What a run was asked to do, what it used, and what it found."""

    name: str
    origin: Literal["file", "functions", "table"]  # of the replicates
    config: dict[str, Any]
    config_folder: str
    config_file: str | None = None
    config_from_here: str | None = None  # its path from the results folder, which stays if a project is moved
    changes: list[str] = field(default_factory=list)  # by --set and --replicates
    study: StudyDescription
    fingerprints: dict[str, str] = field(default_factory=dict)
    definitions: dict[str, dict[str, str]] = field(default_factory=dict)  # what each fingerprint is made from
    code_hash: str = ""
    shelves: dict[str, str] = field(default_factory=dict)  # by method
    data_files: dict[str, str] = field(default_factory=dict)
    dependencies: dict[str, str] = field(default_factory=dict)  # of exact values, measures and drawings
    depends: dict[str, str] = field(default_factory=dict)  # a hash of each entry of the config's
    noisy: dict[str, list[str]] = field(default_factory=dict)  # each method's outcomes that differ on every try
    versions: dict[str, str]
    timing: dict[str, Any] = field(default_factory=dict)
    run_notes: list[str] = field(default_factory=list)
    overview: list[str] = field(default_factory=list)  # the lines of the table that the terminal shows
    findings: list[str] = field(default_factory=list)
    claims: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    troubles: list[dict[str, Any]] = field(default_factory=list)
    figures: dict[str, list[str]] = field(default_factory=dict)  # name, title and caption, by a hash of the inputs
    progress: list[dict[str, Any]] = field(default_factory=list)  # of each condition, in a partial report
    status: Literal["unfinished", "partial", "complete"] = "unfinished"
    parts_hash: str | None = None  # of the parts that the outputs were made from
    stamp: str | None = None  # a hash of all that the outputs were made from
    outputs: dict[str, str] = field(default_factory=dict)  # the checksum of each

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Record:
        """The record that a run.json of any known format holds."""
        known = {name: value for name, value in fields.items() if name in cls.__dataclass_fields__}
        known["study"] = StudyDescription(**known["study"])
        if "origin" not in known:  # format 1 did not always have it
            known["origin"] = known["config"]["study"] if known["config"]["study"] in ("functions", "table") else "file"
        return cls(**known)

    def fields(self) -> dict[str, Any]:
        """The record as run.json holds it."""
        return {"format": FORMAT} | vars(self) | {"study": vars(self.study)}


def to_json(value: Any, indent: int | None = None) -> bytes:
    """Valid JSON, in which a number that is not finite is text."""
    try:
        encoded = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)
    except ValueError:
        encoded = json.dumps(leaves(value, _spelt), indent=indent, ensure_ascii=False)
    return encoded.encode(errors="backslashreplace")


def _spelt(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return next(spelling for spelling, number in _SPELLINGS.items() if str(number) == str(float(value)))
    return value


def from_json(content: bytes) -> Any:
    """The value that `to_json` wrote."""
    value = json.loads(content)
    if b'.inf"' not in content and b'.nan"' not in content:
        return value
    return leaves(value, lambda leaf: _SPELLINGS.get(leaf, leaf))
