"""Monte Carlo simulation studies from plain functions and a YAML file."""

from importlib import import_module
from types import ModuleType

from simulator.errors import InputError, RunError
lazy from simulator.api import run
lazy from simulator.external.summarize import summarize
lazy from simulator.results import Results, load

__version__ = "0.3.0"
__all__ = ["InputError", "Results", "RunError", "load", "run", "summarize"]


def __getattr__(name: str) -> ModuleType:
    """`simulator.models`, without an import of its own."""
    if name != "models":
        raise AttributeError(f"module 'simulator' has no attribute {name!r}")
    return import_module("simulator.models")
