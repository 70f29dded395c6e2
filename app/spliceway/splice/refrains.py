"""Signs that a sentence comes twice on purpose: as a refrain, a quotation, code, or the same note on two things."""

from __future__ import annotations

import re
from itertools import pairwise

from spliceway.splice import script
from spliceway.splice.sent_text import is_prose, is_running, open_fence

_LONGEST_VERSE = 20  # In words, for a line of more than one sentence.
_MARKER = re.compile(r"(?:[-*+•]|\d+[.)]) +")
_HEADING = re.compile(r"\s*+(?:#+ .*+|\*\*[^*]+\*\*:?|[-*_=]{3,}|.*[:：]\**)\s*")
_LABEL = re.compile(r"\s*+(?:[-*+•] |\d+[.)] |\*\*|[^\s:：]+(?: \S+)?[:：])")


def after_marker(text: str, start: int) -> int:
    """Where the words begin, if a list's bullet or number stands at `start`. Otherwise `start`."""
    marker = _MARKER.match(text, start)
    return marker.end() if marker else start


def on_purpose(text: str, sentence: str, earlier: int, again: int) -> bool:
    """Whether `sentence`, which is in `text` at `earlier`, may be meant to come at `again` too."""
    lead, new_lead = _lead(text, earlier), _lead(text, again)
    if not _opens_a_sentence(lead, sentence) or text.count(sentence, 0, again) > 1:
        return True
    if _is_quoted(lead + sentence[0]) or _is_quoted(new_lead + sentence[0]):
        return True
    if _is_code(text, earlier, lead + sentence) or _is_code(text, again, new_lead + sentence):
        return True
    lines = text[:again].split("\n")
    row = text.count("\n", 0, earlier)
    lines[-1] += sentence
    return _is_verse(lines, row, lead, new_lead) or _is_parallel(lines, row, lead, new_lead)


def _lead(text: str, at: int) -> str:
    """What comes before `at` in its line."""
    return text[text.rfind("\n", 0, at) + 1 : at]


def _opens_a_sentence(lead: str, sentence: str) -> bool:
    after_label = lead.rstrip("* ").endswith(script.COLONS) or _MARKER.fullmatch(lead.lstrip())
    end = lead[-20:]
    return bool(after_label) or not lead.strip() or len(end) in script.sentence_starts(end + sentence[0])


def _is_quoted(lead: str) -> bool:
    opened = sum(map(lead.count, "“«「„")) > sum(map(lead.count, "”»」"))
    return opened or lead.count('"') % 2 == 1 or lead.lstrip().startswith(">")


def _is_code(text: str, at: int, line: str) -> bool:
    # A reference mark or a name in backticks does not make a sentence code.
    bare = re.sub(r"\[\d+\]|`[^`]+`|^\s*[-*+•] ", "", line)
    return not is_prose(bare) or bare.endswith((";", ")")) or open_fence(text[:at]) is not None


def _is_verse(lines: list[str], row: int, lead: str, new_lead: str) -> bool:
    """Whether line `row`, where the sentence first came, is part of a stanza or stands alone as a refrain does."""
    if _has_stanza(lines[max(0, row - 1) : row + 2]):
        return True
    if lead.strip() or new_lead.strip():
        return False
    line = lines[row].strip()
    return _has_stanza(lines) or (len(script.sentence_starts(line)) == 1 and not is_running(line))


def _has_stanza(lines: list[str]) -> bool:
    def is_verse(line: str) -> bool:
        plain = is_prose(line) and not _HEADING.fullmatch(line) and not _MARKER.match(line.lstrip())
        paragraph = len(script.words(line)) > _LONGEST_VERSE and len(script.sentence_starts(line.strip())) > 1
        return bool(line.strip()) and plain and not paragraph

    return any(is_verse(one) and is_verse(other) for one, other in pairwise(lines))


def _is_parallel(lines: list[str], row: int, lead: str, new_lead: str) -> bool:
    """Whether the sentence has the same place in another section, or in another labelled item."""
    if row == len(lines) - 1:
        return False
    between = [line for line in lines[row + 1 : -1] if line.strip()]
    if _MARKER.fullmatch(lead.lstrip()) and _MARKER.fullmatch(new_lead.lstrip()):
        # The same item twice is a fault only within one list.
        indent = lead[: len(lead) - len(lead.lstrip())]
        return not all(line.startswith(indent) and _MARKER.match(line, len(indent)) for line in between)
    if _LABEL.match(lead) and _LABEL.match(new_lead):
        return True
    if not any(map(_HEADING.fullmatch, between)):
        return False
    return len(script.sentence_starts(lead + "X")) == len(script.sentence_starts(new_lead + "X"))
