"""Say in our own words which rule a value breaks, from what pydantic reports."""

from collections.abc import Iterable, Mapping
from typing import Any

_NUMBER, _WHOLE, _LIST, _MAPPING = (
    "a number",
    "a whole number",
    "a list such as [a, b]",
    "settings such as {{name: value}}",
)
# By the error's type, or else by the first word of that. The fields are those of the error's context.
_WANTED = {
    "greater_than": "above {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "below {lt}",
    "less_than_equal": "at most {le}",
    "multiple_of": "a multiple of {multiple_of}",
    "too_short": "a list of length {min_length} or more",
    "too_long": "a list of length {max_length} or less",
    "literal_error": "{expected}",
    "enum": "{expected}",
    "is_instance_of": "a value of the type {class}",
    "finite_number": "a finite number",
    "float": _NUMBER,
    "int": _WHOLE,
    "bool": "true or false",
    "string": "text",
    "path": "a path",
    "none": "null",
    **dict.fromkeys(("list", "tuple", "set", "sequence"), _LIST),
    **dict.fromkeys(("dict", "model", "dataclass", "mapping"), _MAPPING),
}


def wanted(errors: Iterable[Mapping[str, Any]]) -> str:
    """What a value should be, to follow "It should be". Several errors are the alternatives of one value."""
    return ", or ".join(dict.fromkeys(map(_wanted, errors)))


def _wanted(error: Mapping[str, Any]) -> str:
    context = {
        name: f"{bound:g}" if isinstance(bound, float) else bound for name, bound in error.get("ctx", {}).items()
    }
    if context.get("class") == "ndarray":
        return "a list or the path of a table"
    wording = _WANTED.get(error["type"]) or _WANTED.get(error["type"].partition("_")[0], "another kind of value")
    return wording.format_map(context)
