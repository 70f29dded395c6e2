"""A model that says the last words before the cut a second time, where no refrain would."""

from __future__ import annotations

import re

from spliceway.splice import script
from spliceway.splice.sent_text import SentText

_REACH = 300  # The longest stutter that is waited for.
_PHRASE_WORDS = 4
_CLAUSE_WORDS = 6


def unsettled(rest: str, anchor: str, cut: SentText) -> bool:
    """Whether `rest` has only repeated the end of the text so far, and must be seen out."""
    words = rest.lstrip()
    if len(words) >= _REACH:
        return False
    in_anchor = bool(anchor) and len(words) < len(anchor) + 4 and words.startswith(anchor[: len(words)])
    return in_anchor or (cut.in_sentence and words in cut.line)


def stutters(rest: str, anchor: str, cut: SentText) -> bool:
    """`anchor` is "" for a prefill."""
    if not cut.in_sentence:
        return False
    words = rest.lstrip()
    space = rest[: len(rest) - len(words)]
    if "\n" in space:
        return _begins_the_line_again(words, anchor or cut.sentence, cut)
    if "\n" in anchor and words.startswith(anchor) and script.variety(anchor) >= 8:
        return True
    line = cut.line
    said = next((line[at:] for at in range(len(line)) if words.startswith(line[at:])), "")
    # Words that the text has repeated already may well come a third time.
    if not said or not _is_varied(said) or said in cut.text[:-1]:
        return False
    if said[-1] in script.COMMAS:
        return _is_phrase(said, _CLAUSE_WORDS)
    opens_sentence = len(line) - len(said) in script.sentence_starts(line) and script.may_open_sentence(said[0])
    # One whole word twice can be a name or an idiom.
    one_word = bool(space) and len(script.words(said)) == 1 and not script.is_letter(words[len(said) :][:1] or " ")
    return (opens_sentence and not one_word) or _is_phrase(said, _PHRASE_WORDS)


def _is_phrase(text: str, fewest: int) -> bool:
    """Whether `text` has at least `fewest` words, most of them different."""
    words = script.words(text)
    return len(words) >= fewest and 3 * len(set(words)) >= 2 * len(words) and script.variety(text) >= 8


def _is_varied(words: str) -> bool:
    """Whether `words` are more than a chant, or the doubled syllables of which many Asian words are made."""
    if script.is_unspaced(words[-1]):
        return script.variety(words) >= 8
    return len(set(words)) >= 4


def _begins_the_line_again(words: str, anchor: str, cut: SentText) -> bool:
    if not words.startswith(anchor) or script.variety(anchor) < 8:
        return False
    # The lines of a list can begin alike, and one can be the start of the next.
    alike = f"\n{anchor[:12]}" in f"\n{cut.text[-2000 : -len(anchor)]}"
    return not alike and not re.match(r"[^\w\n]*(?:\n|$)", words[len(anchor) :])
