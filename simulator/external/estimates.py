"""Turn tables of estimates, long or wide, into one row for each estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from simulator.errors import InputError, unknown
from simulator.tabular.table import Table, would_pool
from simulator.values import Label, text

Truth = float | str | dict[str, float] | None
ROLES = ("estimate", "se", "variance", "df", "lower", "upper", "p_value")


class Estimate(NamedTuple):
    """Where one estimate comes from, and what it belongs to."""

    table: Table
    row: int
    method: str
    levels: tuple[Label, ...]
    replicate: Label


@dataclass(frozen=True)
class Columns:
    """Which columns of a table mean what. A wide table has several for each of the ROLES, one for each method."""

    roles: dict[str, list[str]]
    truth: Truth
    method: list[str]
    factors: list[str]
    replicate: str | None
    others: list[str]

    def __post_init__(self) -> None:
        count = len(self.roles["estimate"])
        for role, names in self.roles.items():
            if len(names) != count and not (role == "df" and len(names) == 1):
                raise InputError(f"--{role.replace('_', '-')} needs as many columns as --estimate has, in its order.")
        if ("lower" in self.roles) != ("upper" in self.roles) or {"se", "variance"} <= self.roles.keys():
            raise InputError("Give --lower together with --upper, and only one of --se and --variance.")

    def name(self, role: str) -> str:
        """The outcome that holds a role: as the column is called, if there is just one."""
        names = self.roles.get(role, [])
        return names[0] if len(names) == 1 == len(self.roles["estimate"]) else role


def read_estimates(tables: Sequence[Table], columns: Columns) -> tuple[list[Estimate], dict[str, np.ndarray]]:
    """The estimates of some tables, and each outcome's value for each."""
    estimates: list[Estimate] = []
    found: list[dict[str, np.ndarray]] = []
    naming = [*columns.method, *columns.factors]
    texts = {name for name in naming if would_pool(tables, name) or any(table.is_text(name) for table in tables)}
    for table in tables:
        if not naming and not columns.replicate:
            table = _with_blank_rows(table)
        count, wide = len(table.lines), columns.roles["estimate"]
        methods = [list(map(text, _filled(table, name, name in texts))) for name in columns.method]
        levels = [table.labels(name, name in texts) for name in columns.factors]
        numbers = _filled(table, columns.replicate) if columns.replicate else [len(estimates) + i for i in range(count)]
        for position, name in enumerate(wide):
            found.append(_outcomes(table, columns, position))
            words = [*methods, [name] * count] if len(wide) > 1 else methods
            for row in range(count):
                method = ", ".join(part[row] for part in words) or "all"
                estimates.append(Estimate(table, row, method, tuple(part[row] for part in levels), numbers[row]))
    return estimates, {name: np.concatenate([part[name] for part in found]) for name in found[0]}


def _with_blank_rows(table: Table) -> Table:
    """Where nothing labels the rows, one whose values are all missing is a replicate that failed."""
    columns = [[*column, *[None] * len(table.blank_lines)] for column in table.columns]
    return replace(table, columns=columns, lines=[*table.lines, *table.blank_lines])


def _filled(table: Table, name: str, as_text: bool = False) -> list[Any]:
    if None in (labels := table.labels(name, as_text)):
        raise InputError(f"{table.place(labels.index(None))}: {name} is missing. Fill it in, or delete the row.")
    return labels


def _outcomes(table: Table, columns: Columns, position: int) -> dict[str, np.ndarray]:
    """One method's columns. A row that lacks its estimate or its SE has failed, and a blank df is infinite."""
    names = {role: given[position % len(given)] for role, given in columns.roles.items()}
    values = {role: table.numbers(name) for role, name in names.items()}
    for role in values.keys() & {"se", "variance"}:
        if (negative := np.flatnonzero(values[role] < 0)).size:
            raise InputError(f"{table.place(negative[0])}: {names[role]} is negative, which it cannot be.")
    if "variance" in values:
        values["se"] = np.sqrt(values.pop("variance"))
    if "df" in values:
        values["df"] = np.where(np.isnan(values["df"]), np.inf, values["df"])
    failed = np.isnan(values["estimate"]) | np.isnan(values.get("se", 0.0))
    outcomes = {
        columns.name(role): array for role, array in values.items() if columns.name(role) not in columns.factors
    }
    outcomes |= {name: table.numbers(name) for name in columns.others}
    if isinstance(truth := columns.truth, dict):
        outcomes["truth"] = _truths(table, truth, columns.factors)
    elif isinstance(truth, str) and truth not in columns.factors:
        outcomes[truth] = table.numbers(truth)
    return {name: np.where(failed, np.nan, array) for name, array in outcomes.items()}


def _truths(table: Table, truths: dict[str, float], factors: list[str]) -> np.ndarray:
    """Each row's truth, by its level of the factor whose levels the truths name."""
    columns = [list(map(text, table.labels(name))) for name in factors]
    for labels in columns:
        if truths.keys() >= set(labels):
            return np.array([truths[label] for label in labels], float)
    levels = dict.fromkeys(label for labels in columns for label in labels)
    strange = [unknown("level", name, levels) for name in truths if name not in levels]
    raise InputError(" ".join(["--truth needs a value for each level of one factor of --by.", *strange[:1]]))


def parse_truth(table: Table, truth: Truth) -> Truth:
    """A truth as it was typed: a column, a number, or LEVEL=NUMBER for each estimand."""
    if not isinstance(truth, str) or table.find(truth):
        return truth
    try:
        if "=" in truth:
            return {name.strip(): float(value) for name, value in (pair.rsplit("=", 1) for pair in truth.split(","))}
        return float(truth)
    except ValueError:
        found = unknown("column", truth, table.header)
        raise InputError(f"--truth is a number, a column, or LEVEL=NUMBER for each estimand: {found}") from None
