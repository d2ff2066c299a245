"""A table as LaTeX, Markdown and CSV."""

import re

from simulator.report import latex_text
from simulator.report.latex_text import escaped
from simulator.report.tables import Entry, Table
from simulator.tabular.write import csv_bytes

PAGE_POINTS, PAGE_LINES = 345, 36  # what a default `article` holds
PADDING = 6  # points, for each column
SIZES = {"small": 4.8, "footnotesize": 4.35, "scriptsize": 4.05, "tiny": 3.5}  # the points of a character


def table_files(table: Table) -> dict[str, bytes]:
    """A table's files, by extension."""
    rows = [table.header, *([str(entry).replace("−", "-") for entry in line] for line in table.body)]
    rows += [[f"# {note}"] for note in table.notes if note.startswith("†")]
    texts = {"tex": latex(table), "md": markdown(table)}
    return {name: text.encode(errors="backslashreplace") for name, text in texts.items()} | {"csv": csv_bytes(rows)}


def markdown(table: Table) -> str:
    """A pipe table with its title and notes."""

    def literal(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$&~^#])", r"\\\1", " ".join(words.split()))

    def cell(entry: Entry) -> str:
        return {"best": "**%s**", "tied": "<u>%s</u>"}.get(entry.mark, "%s") % literal(str(entry))

    rule = [":--" if i < table.keys else "--:" for i in range(len(table.header))]
    lines = [map(literal, table.header), rule, *(map(cell, line) for line in table.body)]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"**{literal(table.title)}**\n\n{body}\n\n{literal(' '.join(table.notes))}\n"


def _length(words: str) -> float:
    """About how many digits some text is as wide as."""
    return len(words) + 0.6 * sum(char.isupper() or char in "mw%_−†" for char in words) - 0.2 * words.count(" ")


def _widths(table: Table) -> tuple[str, list[float]]:
    """The largest size of type at which the table fits the page, and the characters that each column then gets."""
    words, numbers, most = [], [], []  # in each column: the longest word; the same with whole numbers; whole cells
    for i, heading in enumerate(table.short_header()):
        texts = {heading, *(line[i].text for line in table.body), *(line[i].remark for line in table.body)}
        words.append(0.8 + max((_length(word) for text in texts for word in text.split()), default=0))
        numbers.append(max(words[-1], *(0.8 + _length(line[i].text) * (i >= table.keys) for line in table.body)))
        most.append(0.8 + max(map(_length, texts)))
    rooms = {size: (PAGE_POINTS - PADDING * len(most) - 1) / points for size, points in SIZES.items()}
    choices = [("small", numbers), ("footnotesize", numbers), *((size, words) for size in list(SIZES)[1:])]
    size, least = next(((size, own) for size, own in choices if sum(own) <= rooms[size]), choices[-1])
    if sum(least) > rooms[size]:
        return size, [own * rooms[size] / sum(least) for own in least]
    share = min(1, (rooms[size] - sum(least)) / max(1, sum(most) - sum(least)))
    return size, [low + share * (high - low) for low, high in zip(least, most, strict=True)]


def _spanning(table: Table, widths: list[float], points: float) -> list[str]:
    """The line of headings above groups of columns and its rules, if there are groups."""
    cells, rules, first = [""] * table.keys, "", table.keys
    for name, count in table.spans():
        width = sum(widths[first : first + count]) * points + PADDING * (count - 1)
        cells.append(rf"\multicolumn{{{count}}}{{p{{{width:.1f}pt}}}}{{\centering {escaped(name)}}}")
        rules += rf"\cmidrule(l){{{first + 1}-{first + count}}}"
        first += count
    return [" & ".join(cells) + r" \tabularnewline", rules] if rules else []


def latex(table: Table) -> str:
    """A booktabs tabular that fits the width of an article; a longtable if it would not fit its height."""

    def cell(entry: Entry) -> str:
        mark = {"best": r"\textbf{%s}", "tied": r"\underline{%s}"}.get(entry.mark, "%s")
        pieces = entry.text.split() if entry.mark == "tied" else [entry.text]  # an underlined piece cannot wrap
        shown = " ".join(mark % escaped(piece) for piece in pieces)
        return rf"{shown} \textit{escaped(entry.remark)}" if entry.remark else shown

    def row(cells: list[str]) -> str:
        sides = [r"\raggedright " if i < table.keys else r"\raggedleft " for i in range(len(cells))]
        return " & ".join(map(str.__add__, sides, cells)) + r" \tabularnewline"

    size, widths = _widths(table)
    height = sum(max(1 + len(str(e)) // (w + 1) for e, w in zip(line, widths, strict=True)) for line in table.body)
    kind = "longtable" if height > PAGE_LINES else "tabular"
    columns = "".join(f"p{{{width * SIZES[size]:.1f}pt}}" for width in widths)
    lines = [f"% {' '.join(table.title.split())}"]
    lines += [rf"{{\{size}\setlength{{\tabcolsep}}{{{PADDING // 2}pt}}\noindent", rf"\begin{{{kind}}}{{{columns}}}"]
    lines += [r"\toprule", *_spanning(table, widths, SIZES[size])]
    lines += [row(list(map(escaped, table.short_header()))), r"\midrule"]
    if kind == "longtable":
        lines.append(r"\endhead")
    lines += [row(list(map(cell, line))) for line in table.body]
    lines += [r"\bottomrule", rf"\end{{{kind}}}", rf"\par\noindent{escaped(' '.join(table.notes))}"]
    if any(latex_text.OTHER in line for line in lines):
        lines = [lines[0], f"{{{latex_text.DEFINITIONS}", *lines[1:], r"\othernote\par}"]
    return "\n".join([*lines, r"\par}%", ""])
