"""Write a config as YAML that reads back the same."""

import re
from typing import Any

import yaml

from simulator.errors import InputError


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quote text that might be read as another kind of value."""
        is_ambiguous = re.match(r"[-−+.\d]|(true|false|null)$", data, re.IGNORECASE)
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if is_ambiguous else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(data: dict[str, Any]) -> str:
    """A config's text."""
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, default_flow_style=None, width=120)


def as_one_line(value: Any) -> str:
    """A value as `--set` takes it."""
    try:
        listed = yaml.dump(
            [value], Dumper=_Dumper, allow_unicode=True, sort_keys=False, default_flow_style=True, width=1e9
        )
    except yaml.YAMLError:
        raise InputError(
            f"set: {value!r} is not a number, text, a list or a dict. Put it into a dict config."
        ) from None
    return listed.strip()[1:-1]
