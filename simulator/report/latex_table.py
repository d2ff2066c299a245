"""A table as LaTeX. LaTeX itself measures it, and splits its columns if it is too wide in small type."""

import textwrap
from itertools import groupby

from simulator.report import latex_text
from simulator.report.latex_text import escaped
from simulator.report.tables import Entry, Table

PAGE_LINES = 36  # more need a longtable
MEASURED_LINES = 300  # a box of more would pass TeX's largest height

# \Part{first}{last}{headings}{otherwise} sets the columns first..last, or else does `otherwise`.
_MACROS = r"""\setlength\tabcolsep{4pt}\setlength\parindent{0pt}%
\def\Keep#1{#1}\def\Skip#1{}%
\def\V#1{\ifnum\numexpr(#1-\First)*(\Last-#1)<0 \expandafter\Skip\else\expandafter\Keep\fi}%
\def\Measure#1{\let\Size#1\sbox0{\Size\begin{tabular}{COLUMNS}\Head\Sample\end{tabular}}}%
\def\IfWide{\ifdim\wd0>\linewidth\expandafter\Keep\else\expandafter\Skip\fi}%
\def\Set{\par\medskip{\Size\begin{KIND}{COLUMNS}\toprule\Head\midrule ENDHEAD\Body\bottomrule\end{KIND}}\par}%
\def\Part#1#2#3#4{\def\First{#1}\def\Last{#2}\def\Head{#3}\def\Next{\Set}%
\Measure\small\IfWide{\Measure\footnotesize}\IfWide{\def\Next{#4}}\Next}%
\def\Shrink{\Measure\scriptsize\IfWide{\Measure\tiny}\Set}%"""


def latex(table: Table) -> str:
    """The file to \\input: the title, the table in one part or several, and the notes."""
    body, count = table.grouped_body(), len(table.header) - table.keys
    is_long = len(body) > PAGE_LINES
    longest = [max(column, key=lambda entry: len(entry.text)) for column in zip(*body, strict=True)]
    sample = [_line(line, table.keys) for line in [*body[:MEASURED_LINES], longest]]
    macros = _MACROS.replace("COLUMNS", f"@{{}}{'l' * max(1, table.keys)}*{{{count}}}{{r}}")
    macros = macros.replace("{KIND}{", "{longtable}[l]{" if is_long else "{tabular}{")
    macros = macros.replace("KIND", "longtable" if is_long else "tabular").replace("ENDHEAD", r"\endhead" * is_long)
    lines = [macros, r"\def\Body{%", *(_line(line, table.keys) for line in body), "}%"]
    lines += [r"\def\Sample{%", *sample, "}%"] if len(body) > MEASURED_LINES else [r"\let\Sample\Body"]
    lines += [rf"\textbf{escaped(table.title)}\par\nopagebreak", _part(table, 0, count)]
    lines.append(rf"\smallskip\footnotesize\raggedright{escaped(' '.join(table.notes))}")
    if any(latex_text.OTHER in line for line in lines):
        lines = [f"{latex_text.DEFINITIONS}%", *lines, r"\othernote"]
    packages = "booktabs,longtable" if is_long else "booktabs"
    return "\n".join([rf"% Needs \usepackage{{{packages}}}", r"\begingroup", *lines, r"\par\endgroup", ""])


def _part(table: Table, start: int, stop: int) -> str:
    """The columns of values start..stop, or their two halves, which keep a spanning heading together if they can."""
    middle, groups = (start + stop) // 2, table.groups
    breaks = [i for i in range(start + 1, stop) if groups[i : i + 1] != groups[i - 1 : i]]
    middle = min(breaks, key=lambda i: abs(i - middle), default=middle)
    otherwise = r"\Shrink" if stop - start == 1 else f"%\n{_part(table, start, middle)}{_part(table, middle, stop)}"
    return rf"\Part{{{start}}}{{{stop - 1}}}{{{_headings(table, start, stop)}}}{{{otherwise}}}" + "%\n"


def _headings(table: Table, start: int, stop: int) -> str:
    header, first = table.short_header(), max(1, table.keys)
    spans, rules = [""] * first, ""
    for name, alike in groupby(table.groups[start:stop]):
        count = len(list(alike))
        spans.append(rf"\multicolumn{{{count}}}{{c}}{{{_stacked(name, 14 * count, 'b', 'c')}}}")
        rules += rf"\cmidrule(l){{{first + 1}-{first + count}}}"
        first += count
    keys = [_stacked(name, 14, "b", "l") for name in header[: table.keys]] or [""]
    values = [_stacked(name, 14, "b", "r") for name in header[table.keys :][start:stop]]
    return (" & ".join(spans) + rf"\\{rules} " if rules else "") + " & ".join(keys + values) + r"\\"


def _line(line: list[Entry], keys: int) -> str:
    marks = {"best": r"\textbf%s", "tied": r"\underline%s"}
    values = (rf"\V{{{i}}}{{&{marks.get(e.mark, '%s') % escaped(e.text)}}}" for i, e in enumerate(line[keys:]))
    return (" & ".join(_stacked(entry.text, 24, "t", "l") for entry in line[:keys]) or "{}") + "".join(values) + r"\\"


def _stacked(words: str, width: int, anchor: str, side: str) -> str:
    """Some words, on several lines if they are many."""
    if len(lines := textwrap.wrap(words, width, break_long_words=len(words) > 2 * width)) < 2:
        return escaped(words)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}" + r"\\".join(map(escaped, lines)) + r"\end{tabular}"
