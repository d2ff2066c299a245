"""A table as LaTeX, Markdown and CSV."""

import re

from simulator.report.latex_table import latex
from simulator.report.tables import Entry, Table
from simulator.tabular.write import csv_bytes


def table_files(table: Table) -> dict[str, bytes]:
    """A table's files, by extension."""
    rows = [
        [*table.header, "title and notes"],
        *([e.text.replace("−", "-") for e in line] + [""] for line in table.body),
    ]
    rows[1][-1] = " ".join([f"{table.title.rstrip('.')}.", *table.notes])  # in a column, so that every row is data
    texts = {"tex": latex(table), "md": markdown(table)}
    return {name: text.encode(errors="backslashreplace") for name, text in texts.items()} | {"csv": csv_bytes(rows)}


def markdown(table: Table) -> str:
    """A pipe table with its title and notes."""

    def literal(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$&~^#])", r"\\\1", " ".join(words.split()))

    def cell(entry: Entry) -> str:
        return {"best": "**%s**", "tied": "<u>%s</u>"}.get(entry.mark, "%s") % literal(entry.text)

    rule = [":--" if i < table.keys else "--:" for i in range(len(table.header))]
    lines = [map(literal, table.header), rule, *(map(cell, line) for line in table.grouped_body())]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"**{literal(table.title)}**\n\n{body}\n\n{literal(' '.join(table.notes))}\n"
