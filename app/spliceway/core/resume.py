"""How to ask a model for the rest of an answer."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from spliceway.core.cut import Cut

# The anchor comes last and bare: a model copies any quotes or markers that are put around it.
TEMPLATE = (
    "Your answer was cut off. Write the rest of it, in the same language and format, with no preface. "
    "Begin by repeating its last words exactly, and carry straight on from them:\n\n{anchor}"
)
_JSON_RULE = "The whole answer must be one JSON document, with no code fence and no remark."
_ANCHOR_LENGTH = 24
_LONGEST_WORD = 20


@dataclass(frozen=True, slots=True)
class Resume:
    """The turns to add to the client's request."""

    partial: str
    """The text of the assistant turn."""
    instruction: str | None
    """The user turn that follows it. None asks for a prefill."""
    anchor: str
    """The words that the model is asked to repeat. Empty for a prefill."""


def resume(sent: str, *, prefill: bool, schema: object | None = None, template: str | None = None) -> Resume | None:
    """Ask for what follows `sent`, or return None if it is blank and the original request will do.

    `prefill` says that the target takes one. `schema` is None for free text and {} for any JSON.
    """
    cut = Cut(sent)
    if not cut.text:
        return None
    if prefill and _echo_would_show(cut.text):
        return Resume(cut.text, None, "")
    anchor = _anchor(cut)
    instruction = _format_rule(schema) + (template or TEMPLATE).replace("{anchor}", anchor)
    return Resume(cut.text + cut.gap, instruction, anchor)


def _echo_would_show(text: str) -> bool:
    """Some servers repeat a prefill. After "#" or "--", more of the same could be that or the answer going on."""
    return text not in (text + text)[1:-1] and len(text) > 1


def _anchor(cut: Cut) -> str:
    """The last words, enough of them to occur only once, from the start of a word where there is one nearby."""
    start = len(cut.text) - cut.unique_tail(_ANCHOR_LENGTH)
    while start and cut.text[start].isspace():
        start -= 1
    word = re.search(
        r"(?:^|(?<=[\s，。！？；：、]))[^\s，。！？；：、]*\Z", cut.text[max(0, start - _LONGEST_WORD) : start]
    )
    if word and (len(word[0]) < _LONGEST_WORD):
        start -= len(word[0])
    return cut.text[start:].lstrip()


def _format_rule(schema: object | None) -> str:
    if schema is None:
        return ""
    fit = f" It must fit this JSON Schema: {json.dumps(schema)}" if schema else ""
    return f"{_JSON_RULE}{fit}\n\n"
