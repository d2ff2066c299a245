"""The cell: the plain record that the rest of the flow works from. It holds no study code."""

from dataclasses import dataclass, field
from typing import Any

from simulator.values import Label, describe, matches

SUMMARY_COLUMNS = (
    *("method", "outcome", "measure", "value", "mcse", "used", "failed", "point", "versus", "element"),
    *("where", "left_out", "mc_low", "mc_high", "exact_value", "variance_gain", "mcse_caution"),
)


def column_for(name: str) -> str:
    """The column of a factor or option. Where the results have one of its name, as for `method`, it is `method_`."""
    return f"{name}_" if name in SUMMARY_COLUMNS else name


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell:
    """One method, with one value of each of its options, in one condition."""

    condition: int
    method: str
    levels: dict[str, Label]
    options: dict[str, Label]
    values: dict[str, Any]  # what the code gets, defaults included, where a label shows something else
    shelf: str  # the folder of stored parts that share this cell's code, seed and library versions
    key: str  # identifies the cell's replicates on that shelf
    stream: str  # cells with the same stream share their random numbers
    replicates: int  # how many of its first replicates count
    exact: dict[str, float] = field(default_factory=dict)
    determined: list[str] = field(default_factory=list)  # derived factors and labels, which follow the other factors
    is_added: bool = False  # by the search for a crossing, and only for that

    @property
    def id(self) -> tuple[int, str]:
        """The same for a cell and those made from it with another shelf, number of replicates or exact values."""
        return self.condition, self.key

    @property
    def labels(self) -> dict[str, Label]:
        """The levels of the factors and the options."""
        return self.levels | self.options

    @property
    def variant(self) -> str:
        """The method with its options."""
        return f"{self.method} ({describe(self.options)})" if self.options else self.method

    def label(self, name: str) -> Any:
        """The label of a factor or option; for one that the config leaves out, its default."""
        if name == "method":
            return self.method
        for labels in (self.levels, self.options):
            if name in labels:
                return labels[name]
        return self.values.get(name)

    def value(self, name: str) -> Any:
        """The value of a factor or option, which differs from its label for a named level."""
        return self.values[name] if name in self.values else self.label(name)

    def matches(self, wanted: dict[str, Any]) -> bool:
        """Whether the cell has these labels."""
        return all(matches(self.label(name), label) for name, label in wanted.items())

    def __str__(self) -> str:
        return f"{self.variant} at {describe(self.levels)}" if describe(self.levels) else self.variant


def parameter_names(cells: list[Cell]) -> list[str]:
    """Factors, options, and the study's parameters that were left at their defaults."""
    return list(dict.fromkeys(name for cell in cells for name in (*cell.levels, *cell.options, *cell.values)))
