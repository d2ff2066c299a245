"""The command line."""

from simulator.cli.commands import execute, main

__all__ = ["execute", "main"]
