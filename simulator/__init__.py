"""Monte Carlo simulation studies from plain functions and a YAML file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simulator.errors import InputError, RunError

if TYPE_CHECKING:
    from simulator.api import run
    from simulator.external.summarize import summarize
    from simulator.results import Results, load

__version__ = "0.3.0"
__all__ = ["InputError", "Results", "RunError", "load", "run", "summarize"]

_HOMES = {"run": "api", "summarize": "external.summarize", "Results": "results", "load": "results"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that workers and `--help` start quickly."""
    if name == "models":
        return import_module("simulator.models")
    if name not in _HOMES:
        raise AttributeError(f"module 'simulator' has no attribute {name!r}")
    return getattr(import_module(f"simulator.{_HOMES[name]}"), name)
