"""One table for each measure, as text with marks; and its LaTeX."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pylatexenc.latexencode import UnicodeToLatexEncoder

from simulator.measure.rows import Row
from simulator.report.words import Words, number, percent, sentence, with_error
from simulator.values import grouped, is_number

MAX_COLUMNS = 6


class Entry(NamedTuple):
    text: str
    order: Any = None  # the number to sort by
    mark: str = ""
    remark: str = ""


@dataclass
class Table:
    title: str
    header: list[str]
    keys: int  # how many of the columns say which row this is
    body: list[list[Entry]]
    notes: list[str]


def tables(rows: list[Row], marks: dict[Row, str], words: Words) -> list[Table]:
    """A table for each measure. `marks` says which rows are best or tied."""
    groups = grouped(rows, lambda row: (row.measure, row.outcome, row.where, row.versus))
    return [_table(own, marks, words) for own in groups.values()]


def _table(rows: list[Row], marks: dict[Row, str], words: Words) -> Table:
    """Methods go across while they fit, with their options or else without; all the rest goes down."""
    first, methods = rows[0], {row.cell.method for row in rows}
    options = list(dict.fromkeys(name for row in rows for name in row.cell.options))
    down = [*first.cell.levels, "point", "element"]
    heading: Callable[[Row], str]
    if len({row.cell.variant for row in rows}) <= MAX_COLUMNS:
        heading = lambda row: words.variant(row.cell.method, row.cell.options, len(methods) == 1)  # noqa: E731
    elif len(methods) <= MAX_COLUMNS:
        down, heading = [*down, *options], lambda row: words(row.cell.method)
    else:
        down, heading = [*down, "method", *options], lambda row: "value"
    column = {row: (row.cell.method, heading(row)) if "method" not in down else ("", "value") for row in rows}
    columns = list(dict.fromkeys(column.values()))
    fixed = [name for name in down if len({_key(row, name) for row in rows}) == 1]
    down = [name for name in down if name not in fixed]
    exact = len(columns) == 1 and any(row.exact is not None for row in rows)
    body = []
    for labels, own in grouped(rows, lambda row: tuple(_key(row, name) for name in down)).items():
        found = {column[row]: _entry(row, marks.get(row, "")) for row in own}
        line = [Entry(words.of(n, x), x if is_number(x) else None) for n, x in zip(down, labels, strict=True)]
        line += [found.get(name, Entry("")) for name in columns]
        if exact:
            line.append(_exact(own[0]))
        body.append(line)
    qualifiers = [words.level(name, first.get(name), first) for name in ("versus", "where") if first.get(name)]
    title = ", ".join([sentence(words.quantity(first)), *qualifiers])
    settings = ", ".join(words.level(name, first.get(name), first) for name in fixed if _key(first, name) is not None)
    notes = ["Monte Carlo standard errors are in parentheses."]
    if settings:
        notes.append(f"Throughout, {settings}.")
    if any(row in marks for row in rows):
        notes.append("Bold marks the best method, and underlining those that cannot be told from it.")
    notes += [f"† {sentence(text)}." for text in dict.fromkeys(row.estimate.caution for row in rows) if text]
    header = [*(words.axis(name, first) for name in down), *(name for _, name in columns)]
    if exact:
        header.append("exact")
    return Table(title, header, len(down), body, notes)


def _key(row: Row, name: str) -> Any:
    return row.keys().get(name)


def _exact(row: Row) -> Entry:
    return Entry("") if row.exact is None else Entry(with_error(row.exact, row.estimate.mcse)[0], row.exact)


def _entry(row: Row, mark: str) -> Entry:
    estimate, total = row.estimate, row.replicates
    counts = {"failed": estimate.failed, "left out": row.left_out}
    remarks = [f"{percent(count / total)} {name}" for name, count in counts.items() if count]
    if estimate.gain is not None:
        remarks.append(f"variance ÷ {estimate.gain:.3g}".replace("inf", "∞"))
    if row.where != row.applied_where:
        remarks.append(f"where {row.applied_where}" if row.applied_where else "all replicates")
    shown = number(estimate.value, estimate.mcse)
    if estimate.caution:
        shown += "†"
    return Entry(shown, estimate.value, mark, ", ".join(remarks))


_ENCODER = UnicodeToLatexEncoder(unknown_char_policy="keep", unknown_char_warning=False)


@cache
def _escaped(words: str) -> str:
    escaped = _ENCODER.unicode_to_latex(" ".join(words.split())).replace("|", r"\textbar{}").replace("--", "-{}-")
    return "{" + escaped + "}"  # a bare [ or * would be read as an argument of the line break before it


def latex(table: Table) -> str:
    """A booktabs tabular, to \\input into a table environment."""

    def cell(entry: Entry) -> str:
        plain = entry.order is not None and entry.text.isascii()
        shown = entry.text if plain else _escaped(entry.text)
        shown = {"best": r"\textbf{%s}", "tied": r"\underline{%s}"}.get(entry.mark, "%s") % shown
        return rf"{shown} {{\scriptsize {_escaped(entry.remark)}}}" if entry.remark else shown

    lines = [f"% {' '.join(note.split())}" for note in (table.title, *table.notes)]
    lines += [r"\begin{tabular}{" + "l" * table.keys + "r" * (len(table.header) - table.keys) + "}", r"\toprule"]
    lines += [" & ".join(map(_escaped, table.header)) + r" \\", r"\midrule"]
    lines += [" & ".join(map(cell, line)) + r" \\" for line in table.body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
