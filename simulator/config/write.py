"""Write a config as YAML that reads back the same."""

import re
from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quote text that might be read as another kind of value."""
        is_ambiguous = re.match(r"[-−+.\d]|(true|false|null)$", data, re.IGNORECASE)
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if is_ambiguous else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(data: dict[str, Any]) -> str:
    """A config's text."""
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, default_flow_style=None, width=120)
