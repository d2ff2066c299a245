"""Text as LaTeX that compiles without any package."""

import re
import unicodedata
from functools import cache

from pylatexenc.latexencode import unicode_to_latex

# What LaTeX itself can set, besides ASCII. Some letters need another encoding of its fonts.
LATIN = "".join(map(chr, range(0xA1, 0x17F))).replace("ŉ", "")
GREEK = "αβγδεζηθικλμνξοπρστυφχψωςϑϕϵΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ"
SYMBOLS = "–—‘’“”†‡•…‰′€™←↑→↓↔⇒⇔∀∂∃∇∈∉∏∑−∓∗∘√∝∞∧∨∩∪∫∼≃≅≈≠≡≤≥≪≫⊂⊃⊆⊇⊕⊗⊥⋅ℓ"
NEED_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų"
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0305": "bar", "\u0307": "dot"}  # as in β̂
_SCRIPTS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}

OTHER = r"\othertext"
# Engines that read Unicode or Japanese set the other characters themselves.
DEFINITIONS = (
    r"\def\othertext#1{?}\def\othernote{A question mark stands for text that needs LuaLaTeX and a font that has it.}"
    r"\ifnum0\ifdefined\Umathcode1\fi\ifdefined\kanjiskip1\fi>0 \def\othertext#1{#1}\def\othernote{}\fi"
)


@cache
def escaped(words: str) -> str:
    """Some text in braces, since a bare [ or * would be read as an argument of the line break before it."""
    letters = re.findall(rf"(.)([{''.join(_ACCENTS)}]?)", unicodedata.normalize("NFC", " ".join(words.split())))
    pieces = (rf"\ensuremath{{\{_ACCENTS[mark]}{{{_letter(c)}}}}}" if mark else _letter(c) for c, mark in letters)
    return "{" + re.sub("-(?=-)", "-{}", "".join(pieces)) + "}"


def _letter(char: str) -> str:
    kind, *codes = unicodedata.decomposition(char).split() or [""]
    if char == "|":
        return r"\textbar{}"
    if char in NEED_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {unicode_to_latex(char)}}}"
    if (char.isascii() and char.isprintable()) or char in LATIN + GREEK + SYMBOLS:
        return unicode_to_latex(char)
    if kind in _SCRIPTS:
        return rf"\{_SCRIPTS[kind]}{{{''.join(_letter(chr(int(code, 16))) for code in codes)}}}"
    if len(parts := unicodedata.normalize("NFD", char)) == 2 and parts[0] in GREEK + "xyXY" and parts[1] in _ACCENTS:
        return rf"\ensuremath{{\{_ACCENTS[parts[1]]}{{{_letter(parts[0])}}}}}"
    return f"{OTHER}{{{char if char.isprintable() else ''}}}"
