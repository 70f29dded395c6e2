"""A model that takes half a word for a whole one.

An instruction that ends in half a word makes it look whole, and the model copies it and moves on. If it is asked again
without that word, it writes the word by itself, and then finishes it.
"""

from __future__ import annotations

import re

from spliceway.splice import script
from spliceway.splice.sent_text import SentText

_FIRST_TOKEN = 3  # Where an English word is split into tokens, the first seldom has more letters than this.
_ANCHOR_HEAD = 24
_FEWEST_WORDS = 5  # Fewer do not show their language.
_WORD = re.compile(r"\w+")
_ENGLISH = re.compile(r"\b(?:the|and|of|to|is|are|it|that|this|you|with|for|from)\b", re.IGNORECASE)


def makes_a_heading(rest: str, anchor: str, cut: SentText) -> bool:
    """Whether `rest` puts a colon after the anchor, and then says it again or leaves what may be half a word."""
    if not (cut.in_sentence and " " in anchor and (colon := re.match(r" ?:\s+", rest))):
        return False
    if rest.startswith(anchor[:_ANCHOR_HEAD], colon.end()):
        return True
    return 0 < len(_new_last_word(cut)) <= _FIRST_TOKEN and "\n" in colon[0]


def stops_at_it(rest: str, anchor: str, cut: SentText) -> bool:
    """Whether `rest` ends the sentence, the line or the answer on a word that may be half of one.

    Most English words are one token, so a stream is seldom cut inside them. In other languages it often is.
    """
    if not (cut.in_sentence and " " in anchor and re.match(rf" ?(?:[{script.STOPS}:](?:\s|$)|\n|$)", rest)):
        return False
    recent = cut.text[-400:]
    is_foreign = len(recent.split()) >= _FEWEST_WORDS and not _ENGLISH.search(recent)
    return is_foreign and not script.is_unspaced(recent[-1]) and bool(_new_last_word(cut))


def writes_it_again(rest: str, anchor: str, cut: SentText) -> bool:
    """Whether `rest` follows what may be half a word with a longer word that begins in the same way: "wa water"."""
    if not (cut.in_sentence and " " in anchor and len(word := _new_last_word(cut)) > 1):
        return False
    return bool(re.match(rf" {re.escape(word)}[^\W\d_]", rest))


def _new_last_word(cut: SentText) -> str:
    """Empty if the word is known to be whole: white space follows it, or the answer has used it before."""
    *earlier, last = _WORD.findall(cut.text[-4000:]) or [""]
    return last if not cut.gap and cut.text[-1].isalpha() and last not in earlier else ""
