"""Where a second model's text joins a cut answer.

A Seam holds the head of the new text until an Aligner has found the cut in it. It then checks the first words
after the cut, settles the white space between old and new, and releases them. docs/seam.md has the rules.
"""

from __future__ import annotations

from spliceway.splice import cues, cut_line, cut_word, loops, repeats, restart, script, stutter, tables
from spliceway.splice.align import Aligner
from spliceway.splice.resume import Resume
from spliceway.splice.seam_error import SeamError
from spliceway.splice.sent_text import SentText, open_fence, pair_surrogates
from spliceway.splice.wholeness import clearly_unfinished

__all__ = ["Seam", "SeamError"]

_HOLD = 2000  # The most text to hold after the cut: white space, or a quotation that has not closed.
_STUCK = "the continuation repeats the last words but does not go on from them"
_HEADING = "the continuation makes a heading of the last words, though the last may be half a word"
_RESTART = "the continuation starts the answer again"
_WRAPPED = "the continuation is wrapped in quotes or a fence"


class Seam:
    """Joins one attempt's text to `sent`. Call `feed` until `joined`, and `end` if the text stops before that."""

    def __init__(self, sent: str, asked: Resume | None, *, structured: bool = False) -> None:
        self.joined = not sent
        self._cut = SentText(sent)
        self._asked = asked
        self._structured = structured
        self._aligner = Aligner(self._cut, asked.anchor, structured=structured) if asked else None
        self._rest = ""
        self._closer = ""
        self._half = ""
        self._next_look = 0
        self._at_limit = False

    def feed(self, text: str) -> str:
        """Take the next delta, and return what the client may now have."""
        if self.joined:
            return text
        text, self._half = pair_surrogates(self._half + text)
        return self._advance(text, ended=False) if text else ""

    def end(self, *, tool_call: bool, at_limit: bool = False) -> str:
        """The new text is over. Return what is left to release, which is blank if it added nothing.

        `tool_call`: the model went on to one. `at_limit`: it ran out of tokens. Whether an answer may end with nothing
        added is for the caller to say.
        """
        if self.joined:
            return ""
        cut, asked, self._at_limit = self._cut, self._asked, at_limit
        if self._aligner and not self._aligner.held.strip():
            # Skipping the anchor proves nothing, unless the model has moved on to its tool.
            if asked and asked.anchor and not tool_call:
                raise SeamError("the continuation is empty")
            self._rest = self._aligner.held
        elif rest := self._advance("", ended=True):
            if cut.fence is not None and not tool_call and open_fence(cut.text + cut.gap + rest) == cut.fence:
                raise SeamError("the continuation stops inside a code block")
            return rest
        if asked and not tool_call and not at_limit and clearly_unfinished(cut):
            self._doubt_the_last_word("")
        if cut.half:
            raise SeamError("the continuation does not complete a split character")
        self.joined = True
        return self._rest[len(cut.gap) :] if self._rest.startswith(cut.gap) else ""

    def _advance(self, text: str, *, ended: bool) -> str:
        if self._aligner:
            if (rest := self._aligner.feed(text, ended=ended)) is None:
                return ""
            text, self._closer, self._aligner = rest, self._aligner.closer, None
        self._rest += text
        if self._closer:
            self._unwrap(ended)
        if self._closer or not self._rest.strip() or (not ended and self._too_early()):
            if len(self._rest) > len(self._cut.gap) + _HOLD:
                raise SeamError(_WRAPPED if self._closer else "the continuation is only white space")
            return ""
        if (mended := self._mend(self._rest, ended)) is None:
            # Each look reads all that is held. Looking less often as it grows keeps the total cost linear.
            self._next_look = len(self._rest) * 9 // 8 - 8
            return ""
        rest = self._after_half(self._after_gap(mended))
        self.joined = True
        return rest + self._half

    def _unwrap(self, ended: bool) -> None:
        """Take out the other end of a quote that the model opened before the anchor."""
        if self._closer not in '"”':
            raise SeamError(_WRAPPED)
        inside, closed, after = self._rest[:_HOLD].partition(self._closer)
        if closed and (after or ended):
            # A quote mark that opens, or that may belong to the old text, leaves the right one in doubt.
            doubt = (after and (inside[-1:] not in ".!?" or not after[0].isspace())) or "“" in inside
            if doubt or not self._cut.in_prose or self._cut.text.count('"') % 2:
                raise SeamError(_WRAPPED)
            self._rest, self._closer = self._rest.replace(closed, "", 1), ""
        elif ended and len(self._rest) <= _HOLD:
            self._closer = ""

    def _too_early(self) -> bool:
        """Whether `_check` needs more text: its usual share, or enough to see a stutter or a restart out."""
        if not self._asked:
            return False
        rest, anchor = self._rest, self._asked.anchor
        if len(rest) < self._next_look:
            return True
        if anchor and (len(rest.lstrip()) < cues.LOOK or restart.unsettled(rest, self._cut)):
            return True
        return stutter.unsettled(rest, anchor, self._cut)

    def _mend(self, rest: str, ended: bool) -> str | None:
        """Check `rest`, and drop what it says again. None asks for more text."""
        if not self._asked:
            return rest
        cut, anchor = self._cut, self._asked.anchor
        if anchor and not self._structured:
            rest = restart.without_replay(rest, cut)
        if self._asked.instruction is not None:
            self._check(rest, self._asked)
        if self._structured:
            return rest
        if stutter.stutters(rest, anchor, cut):
            raise SeamError(_STUCK)
        if loops.unsettled(rest, cut, ended=ended, at_limit=self._at_limit):
            return None
        if self._at_limit:
            rest = repeats.without_last_repeat(rest, cut)
        mended = tables.without_second_header(rest, cut, ended=ended)
        if not (mended := mended and repeats.without_repeats(mended, cut, ended=ended)):
            return mended
        if loops.circles_in_the_sentence(mended, cut):
            raise SeamError(loops.LOOP)
        if quoted := restart.quotes_itself(mended, cut, ended=ended):
            raise SeamError(_RESTART)
        return None if quoted is None else mended

    def _check(self, rest: str, asked: Resume) -> None:
        """Refuse what a model does only in reply to an instruction."""
        cut, anchor, wording = self._cut, asked.anchor, (asked.instruction or "").removeprefix(asked.briefing)
        before, _, after = wording.rpartition(anchor.removesuffix(asked.left_out))
        if cues.echoes_marker(rest, cut, before, after):
            raise SeamError("the continuation echoes the instruction")
        if self._structured:
            return
        if cues.interjects(rest) or cues.quotes_instruction(rest, before, cut):
            raise SeamError("the continuation talks about the interruption")
        if restart.starts_over(rest, cut) or restart.retells(rest, anchor, cut):
            raise SeamError(_RESTART)
        if tables.detaches_the_rows(rest[: cues.LOOK], cut):
            raise SeamError("the continuation parts a table's rows from its header")
        if cut_line.is_left_unfinished(rest[: cues.LOOK], cut):
            raise SeamError("the continuation leaves the cut line unfinished")
        self._doubt_the_last_word(rest)
        if cues.breaks_off(rest, cut):
            raise SeamError(_STUCK)
        if not asked.left_out and cut_word.makes_a_heading(rest, anchor, cut):
            raise SeamError(_HEADING, refused=None if asked.reworded else "last_word")

    def _doubt_the_last_word(self, rest: str) -> None:
        """It is only a doubt, so the last way of asking is spared it: it can cost a call, but not the answer."""
        asked = self._asked
        if not asked or asked.left_out or asked.reworded:
            return
        if cut_word.stops_at_it(rest, asked.anchor, self._cut):
            raise SeamError("the continuation stops at what may be half a word", refused="last_word")
        if cut_word.writes_it_again(rest, asked.anchor, self._cut):
            raise SeamError("the continuation writes what may be half a word again", refused="last_word")

    def _after_gap(self, rest: str) -> str:
        """Drop the white space that the client has already, which the model may have written differently."""
        cut, words = self._cut, rest.lstrip()
        if rest.startswith(cut.gap):
            return rest[len(cut.gap) :]
        if not cut.text:
            return words
        space = rest[: len(rest) - len(words)]
        if "\n" in cut.gap:
            had, wanted = cut.gap.rpartition("\n")[2], space.rpartition("\n")[2]
            if "\n" in space and wanted.startswith(had):
                return wanted[len(had) :] + words
            # A line break serves as well as a space between JSON values, and before a sentence.
            sentence = cut.in_prose and script.may_open_sentence(words[0]) and not cut.text[-1].isalnum()
            if self._structured or (sentence and space and not had):
                return words
        elif "\n" in space and not cut.half:
            return rest
        elif space and cut.in_prose and not self._structured:
            return words
        raise SeamError("the continuation disagrees about the space at the cut")

    def _after_half(self, rest: str) -> str:
        if not self._cut.half:
            return rest
        units = rest[0].encode("utf-16-le", "surrogatepass")
        if units[:2] != self._cut.half.encode("utf-16-le", "surrogatepass") or len(units) < 4:
            raise SeamError("the continuation does not complete a split character")
        return units[2:].decode("utf-16-le", "surrogatepass") + rest[1:]
