"""The text that the client has, as seen from the place where it was cut."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from functools import cached_property
from itertools import takewhile

from spliceway.splice import script

_TABLE_REACH = 20_000
_FENCE = re.compile(r"\n[ \t]*(`{3,}|~{3,})([^\n]*)")
_CLOSING = re.compile(rf"(?:[{script.STOPS}…{script.EMOJI}]|```|~~~)[\"'”’»)\]*_」』）\ufe0f]*$")
# A stop that ends no answer: in a table row, or after a list number, an initial or an abbreviation.
_FALSE_STOP = re.compile(r"^\s*\||^[\s#*]*\d+\.\**$|\b(?:[A-Z]|Mrs?|Ms|Dr|St|vs|e\.g|i\.e)\.$|\([^()]*\.$")
_CODE_MARK = re.compile(r"[=|{}\[\]<>\\`\t]|\w\(|\w_\w|^ {2}|//|--|#")


def pair_surrogates(text: str) -> tuple[str, str]:
    """Make one character of each surrogate pair, and split off a last half whose partner has not come."""
    if text.isascii():
        return text, ""
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    return (text[:-1], text[-1]) if "\ud800" <= text[-1] <= "\udbff" else (text, "")


def open_fence(text: str) -> int | None:
    """Where the Markdown code block that is still open at the end of `text` begins."""
    opened = None
    for fence in _FENCE.finditer("\n" + text):
        if not opened:
            opened = None if "`" in fence[2] else fence
        elif fence[1].startswith(opened[1]) and not fence[2].strip():
            opened = None
    return opened.start() if opened else None


def is_prose(line: str) -> bool:
    """Whether `line` has none of the marks of code or of a table."""
    return not _CODE_MARK.search(line)


def is_running(line: str) -> bool:
    """Whether `line` is too long for a title or a verse, and no list item: those may end without a stop."""
    return len(script.words(line)) > 14 and not re.match(r"\s*(?:[-*•]|\d+[.)]) ", line)


class SentText:
    """What was sent is `text`, then the white space `gap`, then at most one `half` of a surrogate pair."""

    def __init__(self, sent: str) -> None:
        whole, self.half = pair_surrogates(sent)
        # No model can read or repeat a lone surrogate.
        whole = whole if whole.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", whole)
        self.text = whole.rstrip()
        self.gap = whole[len(self.text) :]

    @cached_property
    def line(self) -> str:
        """The last line of `text`, or as much of a long one as bears on the join."""
        return self.text[-400:].rpartition("\n")[2]

    @cached_property
    def sentence(self) -> str:
        """The last sentence of `line`."""
        return self.line[script.sentence_starts(self.line)[-1] :]

    @cached_property
    def fence(self) -> int | None:
        return open_fence(self.text)

    @cached_property
    def table(self) -> list[str]:
        """The rows above the last line, if that is part of a Markdown table."""
        if "|" not in self.line or self.fence is not None:
            return []
        above = self.text[-_TABLE_REACH:].split("\n")[:-1]
        return [*takewhile(lambda row: "|" in row, reversed(above))][::-1]

    @cached_property
    def in_prose(self) -> bool:
        """Whether the habits of sentences can be expected at the cut, as they cannot in code or a table."""
        return is_prose(self.line) and self.fence is None

    @cached_property
    def in_sentence(self) -> bool:
        """Whether the cut is in prose, after a word or a comma, with no line break sent."""
        last = self.text[-1]
        goes_on = last.isalnum() or script.is_letter(last) or last in script.COMMAS
        return goes_on and "\n" not in self.gap and self.in_prose

    @property
    def in_bold(self) -> bool:
        """Whether `line` has a `**` that it does not close."""
        return self.line.count("**") % 2 == 1

    @cached_property
    def is_json(self) -> bool:
        return bool(re.match(r'\s*(\{\s*(["}]|$)|\[\s*[\[\]{"]|\[[-\d\s,.]*(\]\s*)?$)', self.text))

    @cached_property
    def broken_json(self) -> bool:
        try:
            return self.is_json and not json.JSONDecoder().raw_decode(self.text.lstrip())
        except (ValueError, RecursionError):
            return True

    @cached_property
    def finished(self) -> bool:
        """Whether the text ends as an answer could."""
        if self.half or self.broken_json:
            return False
        if self.is_json and self.text[-1] in "]}":
            return True
        return bool(_CLOSING.search(self.line)) and not _FALSE_STOP.search(self.line) and self.fence is None

    def unique_tail(self, shortest: int) -> int:
        """The least length, from `shortest` up, at which the end of `text` occurs nowhere else in it."""
        size = len(self.text)

        def unique(length: int) -> bool:
            return length >= size or self.text.find(self.text[-length:]) == size - length

        low = high = shortest
        while not unique(high):
            low, high = high + 1, high * 2
        return min(size, low + bisect_left(range(low, high), True, key=unique))

    def shared_tail(self, other: str) -> int:
        """How many characters `other` and `text` have in common at their ends."""
        lengths = range(1, min(len(other), len(self.text)) + 1)
        return bisect_left(lengths, True, key=lambda length: not other.endswith(self.text[-length:]))
