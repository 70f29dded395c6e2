"""A model that passes the cut and only then starts over: "Here is how it works:", and the opening once more."""

from __future__ import annotations

import re
from itertools import takewhile

from spliceway.splice import script
from spliceway.splice.sent_text import SentText, is_running

_CLAUSE = rf"[^{script.STOPS}\n]{{0,100}}"
_BREAK = re.compile(rf"(?:({_CLAUSE}[:：])[ \t]*|[ \t]*)\n\s*")
_STOP = re.compile(rf"(?:[{script.STOPS}]\s+|[。！？])(?=\S)")
_LEAD_IN = re.compile(rf"[^{script.STOPS}\n:：]{{0,100}}(?:[:：]\s*|[{script.STOPS}] +)[\"“«„「]?")
_SHORT_ANSWER = 300
_SAME_START = 24
_WORDS = 12


def unsettled(rest: str, cut: SentText) -> bool:
    """Whether more text is needed to rule a restart out."""
    if not _would_show(cut):
        return False
    if not (found := _BREAK.match(rest)):
        return bool(re.fullmatch(_CLAUSE, rest))
    old, again = cut.text.lstrip(), rest[found.end() :]
    if not script.head(old, _SAME_START).startswith(again[: len(script.head(old, _SAME_START))]):
        return False
    return len(script.words(again)) <= _WORDS or (_announced(found, cut) and old.startswith(again[:-_SAME_START]))


def without_replay(rest: str, cut: SentText) -> str:
    """Drop the answer's first sentences, if `rest` announces something and then gives those word for word."""
    found = _BREAK.match(rest)
    if not found or not _announced(found, cut) or not _would_show(cut):
        return rest
    again = rest[found.end() :]
    same = sum(1 for _ in takewhile(bool, map(str.__eq__, again, cut.text.lstrip())))
    least = len(script.head(again, _SAME_START))
    ends = [stop.end() for stop in _STOP.finditer(again) if least < stop.start() < same]
    return rest[: found.end()] + again[ends[-1] :] if ends and same - ends[-1] < 8 else rest


def starts_over(rest: str, cut: SentText) -> bool:
    """Whether `rest` is the answer from its start again, or nearly, where no chorus would begin."""
    old = cut.text.lstrip()
    if not (found := _BREAK.match(rest)):
        same = rest.lstrip().startswith(script.head(old, 2 * _SAME_START)) and script.variety(old[:40]) >= 10
        return same and script.may_open_sentence(old.lstrip("#*¿¡ ")[:1] or " ") and cut.in_prose and not cut.finished
    again = rest[found.end() :]
    if not _would_show(cut) or not again.startswith(script.head(old, _SAME_START)):
        return False
    pairs = list(zip(script.words(again)[:_WORDS], script.words(old[:400]), strict=False))
    return sum(new == was for new, was in pairs) >= len(pairs) - 2


def retells(rest: str, anchor: str, cut: SentText) -> bool:
    """Whether the anchor and `rest` are the answer's first sentence again, with some of its first words left out."""
    head, found, _ = cut.text.lstrip()[: 4 * _SAME_START].partition(rest[: 2 * _SAME_START])
    retold = bool(found) and len(rest) >= 2 * _SAME_START and set(anchor.split()) < set(head.split())
    return retold and script.may_open_sentence(anchor[0]) and _would_show(cut)


def quotes_itself(rest: str, cut: SentText, *, ended: bool) -> bool | None:
    """Whether `rest` ends the cut sentence and then gives all that was sent again. None if it is too early to say.

    A verse may do that on a line of its own, but not within a line or after a colon.
    """
    old, found = cut.text.lstrip(), _LEAD_IN.match(rest)
    if not (found and cut.in_prose and _SAME_START <= len(old) <= _SHORT_ANSWER and script.variety(old) >= 14):
        return False
    if not script.sentence_break(old, 0):
        # Two sentences may well begin alike.
        return False
    again = rest[found.end() :]
    return again.startswith(old) or (None if not ended and old.startswith(again) else False)


def _announced(found: re.Match[str], cut: SentText) -> bool:
    return bool(found[1]) or cut.text.endswith(script.COLONS)


def _would_show(cut: SentText) -> bool:
    """Whether the answer opens with running prose. A verse or a title may well come again."""
    return cut.in_prose and not cut.finished and is_running(cut.text.lstrip()[:400].partition("\n")[0])
