"""Finding the cut in a continuation: the place after which its text is new to the client."""

from __future__ import annotations

import re

from spliceway.splice import cues, tables
from spliceway.splice.cues import LOOK
from spliceway.splice.seam_error import SeamError
from spliceway.splice.sent_text import SentText

_PREFACE = 300  # The most text that may come before the repeated words.
_PROOF = 14  # A shorter overlap can be chance.
_RUN = 4  # A line with no more different characters than this is a run.
_LOST = "the continuation does not reach the cut"
_UNPLACED = "the continuation repeats words that cannot be placed"


class Aligner:
    """Reads a continuation until it has passed the cut. `anchor` is "" for a prefill."""

    def __init__(self, cut: SentText, anchor: str, *, structured: bool) -> None:
        self.closer = ""
        """The mark that will close what the model opened before the repeated words."""
        self._cut = cut
        self._anchor = anchor.lstrip()
        self._structured = structured
        self._proof = _proof(cut)
        self._short_line = _short_line(cut)
        self._held: list[str] = []
        # While the new text replays the old: where in the old text its next character is expected.
        self._replay: int | None = None

    @property
    def held(self) -> str:
        self._held = ["".join(self._held)]
        return self._held[0]

    def feed(self, text: str, *, ended: bool = False) -> str | None:
        """Return all that follows the cut, or None while it is too early to say."""
        self._held.append(text)
        old, at = self._cut.text, self._replay
        if not ended and at is not None and at + len(text) < len(old) and old.startswith(text, at):
            self._replay = at + len(text)
            return None
        self._replay = None
        return (self._after_anchor if self._anchor else self._after_prefill)(self.held, ended)

    def _after_anchor(self, new: str, ended: bool) -> str | None:
        opening = new[:LOOK]
        if self._may_be_plain(opening):
            if not ended and len(opening) < LOOK:
                return None
            if cues.continues_plainly(opening, self._cut):
                return new if new[0] in " ," else self._cut.gap + new
            if half := cues.half_word(opening, self._cut):
                return new[len(half) :]
        if self._short_line and new.startswith(self._short_line):
            return self._drop(new, len(self._short_line))
        if len(self._anchor) >= _PROOF:
            end = _end_of(min(self._proof, self._anchor, key=len), new)
        else:
            end = _end_of(self._proof, new) if len(self._proof) > len(self._anchor) else 0
            if (short := self._short_anchor(new)) and not 0 < end <= short:
                if not ended and len(new) < short + 2 * LOOK:
                    return None
                end = short
        if end:
            return self._drop(new, end)
        if ended or (len(new) > _PREFACE + LOOK and not self._replays(new[_PREFACE:])):
            raise SeamError(_LOST)
        return None

    def _may_be_plain(self, opening: str) -> bool:
        return not self._structured and self._cut.in_sentence and opening.lstrip(" ,")[:1].islower()

    def _short_anchor(self, new: str) -> int:
        """Where it ends, or 0. A few characters turn up anywhere, so they count only at the start of a line."""
        head = new[: _PREFACE + LOOK]
        for line in re.finditer(rf'^[ \t]*"??{re.escape(self._anchor)}', head, re.MULTILINE):
            if not cues.is_aside(new[line.start() : line.end() + 2 * LOOK].partition("\n")[0]):
                return line.end()
        return 0

    def _drop(self, new: str, end: int) -> str:
        """Drop the text up to `end`, if all of it is a preface or known to the client."""
        cut = self._cut
        repeated = cut.shared_tail(new[:end])
        lead = new[: end - repeated]
        # By chance, a preface can end as the old text does just before the repeated words.
        leads = (new[: len(lead) + extra] for extra in range(min(repeated, 8)))
        droppable = (cues.is_preface(each) or tables.is_header(each, cut) for each in leads)
        if len(lead) > _PREFACE or not (any(droppable) or cues.rewords(lead, repeated, cut)):
            raise SeamError("the continuation rewrites the answer")
        if repeated < len(self._anchor) and not _steps_back(cut, repeated, introduced=bool(lead.strip())):
            raise SeamError("the continuation repeats too little to be placed")
        self.closer = "" if self._structured else cues.wrapper(lead, cut)
        return new[end:]

    def _after_prefill(self, new: str, ended: bool) -> str | None:
        """All of `new`, less an echo of the prefill or a step back into it."""
        old = self._cut.text
        for echo in (old, old.lstrip()):
            if new.startswith(echo):
                return new[len(echo) :]
        end = _end_of(self._proof, new)
        if end and old.endswith(new[:end]):
            if _steps_back(self._cut, end, introduced=False):
                return new[end:]
            if not ended and len(new) <= end + max(0, new.find("\n", 0, end)):
                return None
            if not _may_come_twice(self._cut, end, new[end:]):
                raise SeamError(_UNPLACED)
        if not ended and (len(new.lstrip()) < LOOK or self._replays(new)):
            if len(new) > _PREFACE and not new.strip():
                raise SeamError(_LOST)
            return None
        if _starts_the_indented_line_again(new, self._cut):
            raise SeamError(_UNPLACED)
        if cues.opens_a_turn(new[: 2 * LOOK], self._cut):
            raise SeamError("the model ignored the prefill")
        return new

    def _replays(self, text: str) -> bool:
        """Whether `text` is part of the old text. If so, `feed` follows it from there at no further cost."""
        found = self._cut.text.find(text)
        self._replay = found + len(text) if found >= 0 else None
        return found >= 0


def _end_of(words: str, text: str) -> int:
    found = text.find(words)
    return found + len(words) if found >= 0 else 0


def _proof(cut: SentText) -> str:
    """The least that a model must repeat. It includes an indent, since one that has lost it goes on too far left."""
    indented = len(cut.line) + 1 if cut.line[0].isspace() else 0
    start = len(cut.text) - cut.unique_tail(max(_PROOF, indented))
    # Beginning with white space, it could be matched by the end of a preface.
    return cut.text[max(0, len(cut.text[: start + 1].rstrip()) - 1) :].lstrip()


def _short_line(cut: SentText) -> str:
    """The cut line, if a reply that opens with it can mean no other place, though it is shorter than the proof."""
    line = cut.line
    is_clear = _PROOF // 2 < len(line) < _PROOF and " " in line and not line[0].isspace() and not cut.gap
    return line if is_clear and cut.text.count(line) == 1 else ""


def _steps_back(cut: SentText, repeated: int, *, introduced: bool) -> bool:
    """Whether the last `repeated` characters, though fewer than were asked for, can only be a step back."""
    words, before = cut.text[-repeated:], cut.text[-repeated - 1 : -repeated]
    # Words that begin as they end may be a shorter step back and then a refrain.
    if any(words.startswith(words[space.end() :]) for space in re.finditer(r"\s+", words[:_PREFACE])):
        return False
    if introduced:
        return True
    if words[0].isspace() or " " not in words or not before.isspace():
        return False
    if "\n" in words and not cut.text[:-repeated].rstrip(" \t").endswith("\n"):
        return False
    # With no space sent, saying the words a second time would glue two words together.
    return not cut.gap or (cut.in_sentence and cut.text[-1] != "," and words[0].islower())


def _may_come_twice(cut: SentText, repeated: int, following: str) -> bool:
    """Whether the last `repeated` characters may be meant to follow themselves, as a refrain or a line of code can.

    They must then stand the second time as they stood the first. `following` is what comes after the second.
    """
    words, before = cut.text[-repeated:], cut.text[:-repeated]
    line_before = before.rpartition("\n")[2]
    if before[-1:].isspace() and re.match(r"\S+\s", words):
        return False  # Two words would be glued together.
    line_end, has_lines, _ = words.partition("\n")
    if has_lines:
        return f"{following}\n".startswith(f"{line_end}\n") or (bool(line_end) and line_before.endswith(cut.line))
    return not words[0].isspace() or (bool(line_before.strip()) and not following[:1].isalnum())


def _starts_the_indented_line_again(new: str, cut: SentText) -> bool:
    """It falls short of the proof, which reaches into the line before. A run such as `=====` may well go on."""
    line = cut.line.lstrip()
    is_telling = line != cut.line and len(line) >= _PROOF // 2 and len(set(line)) > _RUN
    return is_telling and new.lstrip(" \t").startswith(line)
