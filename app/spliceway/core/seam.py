"""Where a second model's text joins a cut answer.

A Seam holds the head of the new text until it knows where the part that the client lacks begins. It then checks
the first words of that part, and releases it. docs/seam.md has the rules.
"""

from __future__ import annotations

import re

from spliceway.core import cues
from spliceway.core.cut import Cut, pair_surrogates
from spliceway.core.resume import Resume

_PREFACE = 300  # The most text that may come before the repeated words.
_LOOK = 48  # How much new text is read to judge a join.
_BLANK = 4096  # The most white space to wait through.
_STEP_BACK = 12  # A shorter overlap after a prefill can be chance.


class SeamError(Exception):
    """The new text does not join. The reason is a fixed phrase, safe to log."""


class Seam:
    """Joins one attempt's text to `sent`. Call `feed` until `joined`, and `end` if the text stops before that."""

    def __init__(self, sent: str, asked: Resume | None, *, structured: bool = False) -> None:
        self.joined = not sent
        self._cut = Cut(sent)
        self._asked = asked
        self._structured = structured
        self._held: list[str] = []
        self._half = ""
        # While the new text replays the old: where in the old text its next character is expected.
        self._replay: int | None = None
        # Whether the repeated part has been dropped, so that all that is held comes after the cut.
        self._placed = asked is None

    def feed(self, text: str) -> str:
        """Take the next delta, and return what the client may now have."""
        if self.joined:
            return text
        text, self._half = pair_surrogates(self._half + text)
        if not text:
            return ""
        self._held.append(text)
        old, at = self._cut.text, self._replay
        if at is not None and at + len(text) < len(old) and old.startswith(text, at):
            self._replay = at + len(text)
            return ""
        return self._advance(ended=False) or ""

    def end(self, *, tool_call: bool) -> str:
        """The new text is over. Return what is left to release."""
        if self.joined:
            return ""
        silent = not self._placed and not "".join(self._held).strip()
        if silent and self._asked and self._asked.instruction is not None:
            # Skipping the anchor proves nothing, unless the model has moved on from a finished text to its tool.
            if not (tool_call and self._cut.finished):
                raise SeamError("the continuation is empty")
        elif not silent and (rest := self._advance(ended=True)) is not None:
            return rest
        if self._cut.half or not (tool_call or self._cut.finished or self._asked is None):
            raise SeamError("the continuation adds nothing to an unfinished answer")
        self.joined = True
        blank = "".join(self._held)
        return blank.removeprefix(self._cut.gap) if blank.startswith(self._cut.gap) else ""

    def _advance(self, *, ended: bool) -> str | None:
        new, self._replay = "".join(self._held), None
        if not self._placed:
            assert self._asked
            place = self._after_prefill if self._asked.instruction is None else self._after_instruction
            rest = place(new, ended)
            if rest is None:
                self._held = [new]
                return None
            new, self._placed = rest, True
        self._held = [new]
        if not new.strip():
            if len(new) > len(self._cut.gap) + _BLANK:
                raise SeamError("the continuation is only white space")
            return None
        if not ended and self._asked and self._too_early(new):
            return None
        self._check(new)
        rest = self._after_half(self._after_gap(new))
        self.joined = True
        return rest + self._half

    def _after_instruction(self, new: str, ended: bool) -> str | None:
        """What follows the anchor, or all of a plain continuation. None while it is too early to say."""
        assert self._asked
        cut, anchor = self._cut, self._asked.anchor
        if len(anchor) < _STEP_BACK:
            return self._after_short_anchor(new, anchor, ended)
        if (found := new.find(anchor)) >= 0:
            end = found + len(anchor)
            lead = new[: end - cut.shared_tail(new[:end])]
            self._check_lead(lead)
            return new[end:]
        opening = new.lstrip()[:_LOOK]
        if (ended or len(opening) == _LOOK) and not self._structured and cues.continues_plainly(new[:_LOOK], cut):
            return new if new[0] in " ," else cut.gap + new
        if ended or (len(new) > _PREFACE and not self._replays(new[_PREFACE:])):
            raise SeamError("the continuation does not reach the cut")
        return None

    def _after_short_anchor(self, new: str, anchor: str, ended: bool) -> str | None:
        """A few characters can turn up anywhere, even in a preface, so they count only where a line begins."""
        for line in re.finditer(rf"^\s*{re.escape(anchor)}", new[: _PREFACE + len(anchor)], re.MULTILINE):
            opening = new[line.end() - len(anchor) :][: 2 * _LOOK]
            if not ended and len(opening) < 2 * _LOOK:
                return None
            if not cues.is_aside(opening.partition("\n")[0]):
                self._check_lead(new[: line.start()])
                return new[line.end() :]
        if ended or len(new) > _PREFACE + len(anchor):
            raise SeamError("the continuation does not reach the cut")
        return None

    def _after_prefill(self, new: str, ended: bool) -> str | None:
        """All of `new`, less an echo of the prefill or a step back into it."""
        old = self._cut.text
        for echo in (old, old.lstrip()):
            if new.startswith(echo):
                return new[len(echo) :]
        if not ended and (len(new) < _LOOK or (not new[0].isspace() and self._replays(new))):
            return None
        if not ended and old.startswith(new) and self._replays(new):
            return None
        if overlap := self._step_back(new):
            return new[overlap:]
        if cues.opens_a_turn(new[: 2 * _LOOK], self._cut):
            raise SeamError("the model ignored the prefill")
        return new

    def _step_back(self, new: str) -> int:
        """The length of the last words, if `new` opens with them where it could not be saying them twice."""
        old = self._cut.text
        tail = old[-self._cut.unique_tail(_STEP_BACK) :]
        end = new.find(tail) + len(tail)
        if new[0].isspace() or end < max(len(tail), _STEP_BACK) or not old.endswith(new[:end]):
            return 0
        return end if old[-end - 1 : -end].isspace() and " " in new[:end] else 0

    def _replays(self, text: str) -> bool:
        """Whether `text` is part of the old text. If so, `feed` follows it from there at no further cost."""
        found = self._cut.text.find(text)
        self._replay = found + len(text) if found >= 0 else None
        return found >= 0

    def _check_lead(self, lead: str) -> None:
        if len(lead) > _PREFACE or not cues.is_preface(lead):
            raise SeamError("the continuation rewrites the answer")
        if not self._structured and cues.wraps(lead, self._cut):
            raise SeamError("the continuation is wrapped in quotes or a fence")

    def _too_early(self, rest: str) -> bool:
        assert self._asked
        return self._asked.instruction is not None and len(rest.lstrip()) < _LOOK

    def _check(self, rest: str) -> None:
        if not self._asked or self._asked.instruction is None:
            return
        cut, anchor = self._cut, self._asked.anchor
        before, _, after = self._asked.instruction.rpartition(anchor)
        if cues.echoes_marker(rest, cut, before, after):
            raise SeamError("the continuation echoes the instruction")
        if not self._structured and (cues.stutters(rest, anchor) or cues.breaks_off(rest, cut)):
            raise SeamError("the continuation repeats the last words but does not go on from them")

    def _after_gap(self, rest: str) -> str:
        """Drop the white space that the client has already, which the model may have written differently."""
        gap = self._cut.gap
        if rest.startswith(gap):
            return rest[len(gap) :]
        words = rest.lstrip()
        space = rest[: len(rest) - len(words)]
        if self._asked is None:
            return words
        if "\n" in gap:
            had, wanted = gap.rpartition("\n")[2], space.rpartition("\n")[2]
            if "\n" in space and wanted.startswith(had):
                return wanted[len(had) :] + words
            if self._structured or (space and not had and self._cut.finished and not words[0].islower()):
                return words
        elif "\n" in space and not self._cut.half:
            return rest
        elif space and self._cut.in_prose and not self._structured:
            return words
        raise SeamError("the continuation disagrees about the space at the cut")

    def _after_half(self, rest: str) -> str:
        if not self._cut.half:
            return rest
        units = rest[0].encode("utf-16-le", "surrogatepass")
        if units[:2] != self._cut.half.encode("utf-16-le", "surrogatepass") or len(units) < 4:
            raise SeamError("the continuation does not complete a split character")
        return units[2:].decode("utf-16-le", "surrogatepass") + rest[1:]
