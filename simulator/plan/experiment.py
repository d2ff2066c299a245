"""What a summary is made for."""

from dataclasses import dataclass, field

from simulator.config.document import Document
from simulator.config.model import Config
from simulator.plan.cells import Cell
from simulator.study.study import Study


@dataclass(frozen=True)
class Experiment:
    """A config and its cells. The study is there for its own measures, and is None where it was not loaded."""

    document: Document
    config: Config
    cells: list[Cell]
    study: Study | None = None
    added: list[Cell] = field(default_factory=list)  # by the searches for crossings
