"""How to ask a model for the rest of an answer."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from spliceway.splice.sent_text import SentText, is_prose

# The anchor comes last and bare. A closing quote would be copied, or make a cut word look whole.
_PROSE = "Your answer was cut off. Write the rest of it. Start your reply with exactly these words: {anchor}"
_LINES = (
    "Your answer was cut off. Complete it. "
    "Start your reply with exactly this unfinished text, and write all that is missing:\n{anchor}"
)
# Unless the fence is named, a model takes it for part of the instruction. It then leaves it out, and never closes it.
_BLOCK = (
    "Your answer was cut off inside a code block. Write that block again in full, with its opening line {fence}, "
    "and then the rest. Start your reply with exactly this text:\n{anchor}"
)
_REWORDED = (
    "Your last message stopped early. Write it out from the text below to its end. "
    "Start your reply with exactly this text:\n{anchor}"
)
_JSON_RULE = "The whole answer must be one JSON document, with no code fence and no remark."

_SHORTEST = 4
_SENTENCE_REACH = 240
_BLOCK_REACH = 480
_SENTENCE_START = re.compile(r"^|\n\s*|(?<=[^\d\s]{2}[.!?؟۔।։።]) +(?=[^\Wa-z])|(?<=[。！？])")
_LINE_START = re.compile(r"^(?=[^\n]*\S)", re.MULTILINE)
_WORD_START = re.compile(r"(?<=[\s，、；])(?=\S)")


@dataclass(frozen=True, slots=True)
class Resume:
    """The turns to add to the client's request."""

    partial: str
    """The text of the assistant turn."""
    instruction: str | None
    """The user turn that follows it. None asks for a prefill."""
    anchor: str
    """The words that the model is asked to repeat. Empty for a prefill."""
    briefing: str = ""
    """What `instruction` begins with that is no part of its wording. The answer may well quote it."""
    left_out: str = ""
    """The end of `anchor` that the instruction does not give, so that the model must write it by itself."""
    reworded: bool = False
    """It is the last way of asking."""


def resume(
    sent: str,
    *,
    prefill: bool,
    schema: object | None = None,
    template: str | None = None,
    briefing: str = "",
    reworded: bool = False,
    without_last_word: bool = False,
) -> Resume | None:
    """Ask for what follows `sent`, or return None if it is blank and the original request will do.

    `prefill` says that the target takes one. `schema` is None for free text and {} for any JSON. A `briefing` says
    what else the answer has done, and goes before the instruction. `reworded` asks in another way than the first time.
    So does `without_last_word`, which is for a word that may have been cut in two, and which `reworded` overrules.
    """
    cut = SentText(sent)
    if not cut.text:
        return None
    if prefill and not briefing and _echo_would_show(cut.text.lstrip()):
        return Resume(cut.text, None, "")
    anchor = _longer(_anchor(cut), cut) if reworded else _anchor(cut)
    wording = _REWORDED if reworded else template or _wording(anchor, cut)
    given = anchor.rsplit(maxsplit=1)[0] if without_last_word and not reworded else anchor
    instruction = briefing + _format_rule(schema) + wording.replace("{anchor}", given)
    return Resume(cut.text + cut.gap, instruction, anchor, briefing, anchor[len(given) :], reworded)


def _wording(anchor: str, cut: SentText) -> str:
    if cut.fence is not None and len(anchor) >= len(block := cut.text[cut.fence :].lstrip()):
        # A brace in a fence's line could be taken for the anchor's place.
        return _BLOCK.replace("{fence}", re.split(r"[\r\n{]", block)[0])
    return _PROSE if cut.in_prose and "\n" not in anchor else _LINES


def _echo_would_show(text: str) -> bool:
    """Some servers repeat a prefill. After "#" or "--", more of the same could be that or the answer going on."""
    return len(text) > 1 and not any(text in (text + space + text)[1:-1] for space in ("", " ", "\n"))


def _anchor(cut: SentText) -> str:
    """The last words, enough of them to occur only once, from a place where a model would choose to begin."""
    text = cut.text
    latest = len(text[: len(text) - cut.unique_tail(_SHORTEST) + 1].rstrip()) - 1
    if latest <= 0:
        return text.lstrip()
    if cut.fence is not None or cut.line[0].isspace():
        start = _block_start(cut, latest)
    elif cut.table and 0 <= latest - (header := _table_start(cut)) <= _BLOCK_REACH:
        # A model that is given a lone row takes it for a header, and rules it off.
        start = header
    else:
        start = max(_starts(_SENTENCE_START, text, latest, _SENTENCE_REACH), default=None)
    if start is None:
        start = min(_starts(_WORD_START, text, latest, 40), default=max(0, latest - 24))
    return text[start:]


def _longer(anchor: str, cut: SentText) -> str:
    """`anchor` and what leads up to it. A model that has strayed keeps to a text better once it has copied more."""
    text = cut.text
    if len(text) <= _BLOCK_REACH:
        return text.lstrip()
    latest = len(text) - len(anchor)
    starts = _starts(_SENTENCE_START, text, latest, _SENTENCE_REACH) if cut.in_prose else []
    # Half of a code block or of a table would lead the model astray.
    start = next((at for at in starts if all(map(is_prose, text[at:latest].split("\n")))), latest)
    return text[start:]


def _table_start(cut: SentText) -> int:
    return cut.text.rfind("\n") - len("\n".join(cut.table))


def _block_start(cut: SentText, latest: int) -> int | None:
    """A model that is given a lone line of code loses its indent, so begin with the block, or far to its left."""
    if cut.fence is not None and 0 <= latest - cut.fence <= _BLOCK_REACH:
        return cut.fence
    lines = _starts(_LINE_START, cut.text, min(latest, len(cut.text) - len(cut.line) - 1), _SENTENCE_REACH)
    return min(reversed(lines), key=lambda at: len(re.split(r"\S", cut.text[at : at + 80])[0]), default=None)


def _starts(pattern: re.Pattern[str], text: str, latest: int, reach: int) -> list[int]:
    found = pattern.finditer(text, max(0, latest - reach), latest + 80)
    return [match.end() for match in found if match.end() <= latest]


def _format_rule(schema: object | None) -> str:
    if schema is None:
        return ""
    fit = f" It must fit this JSON Schema: {json.dumps(schema)}" if schema else ""
    return f"{_JSON_RULE}{fit}\n\n"
