"""A model that takes half a table row, list item or line of code for a whole one, and goes on with the next."""

from __future__ import annotations

import re

from spliceway.splice.sent_text import SentText

_LINE_BREAK = re.compile(r"[ \t]*\r?\n")
_STATEMENT_BREAK = re.compile(r"[ \t]*\r?\n[ \t]*(?:\r?\n|```)")
_NEEDS_MORE = re.compile(r"(?: (?:[=+|]|&&|\|\|)| [=|] .*\w\.)$")
_PARAGRAPH_BREAK = re.compile(r"[ \t]*\r?\n[ \t]*\r?\n")
_REMARK = re.compile(r"#|//|-- |/\*|^\s*(?:[*|+]|[A-Z][a-z]* )")


def is_left_unfinished(opening: str, cut: SentText) -> bool:
    """`opening` is the start of the new text."""
    if "\n" in cut.gap:
        return False
    if cut.table:
        bars = cut.text.count("|", cut.text.rfind("\n"))
        return bool(_LINE_BREAK.match(opening)) and all(bars < row.count("|") for row in cut.table)
    opens_bold = cut.in_bold and cut.line.split()[-1] == "**"
    if cut.in_prose and (opens_bold or _is_a_bare_number(cut)):
        return bool(_PARAGRAPH_BREAK.match(opening))
    # A statement can go on in the next line, but not after a blank one. A comment or a drawing can end in anything.
    dangles = cut.fence is not None and _NEEDS_MORE.search(cut.line) and not _REMARK.search(cut.line)
    return bool(dangles and _STATEMENT_BREAK.match(opening))


def _is_a_bare_number(cut: SentText) -> bool:
    """Whether the cut line is only the next number of a list whose item before it has words."""
    number = re.fullmatch(r"( *)([0-9]{1,3})([.)])", cut.line)
    return bool(number and f"\n{number[1]}{int(number[2]) - 1}{number[3]} " in f"\n{cut.text[-4000:]}")
