"""A model that passes the cut and then goes round and round: the same clause, line or lines, back to back.

Each of them could be a refrain, so `repeats` lets them by. But a refrain has verses between its turns.
"""

from __future__ import annotations

from spliceway.splice import script
from spliceway.splice.seam_error import SeamError
from spliceway.splice.sent_text import SentText, is_prose

LOOP = "the continuation goes round in a loop"

_LONGEST = 300  # The longest passage that is looked for.
_SENTENCE = 400  # As much of the cut sentence as `repeats` waits for.
_PROBE = 24
_FEWEST_WORDS, _LEAST_VARIETY = 6, 14  # Anything less is a chant.
_LINE_REPEATS, _PASSAGE_REPEATS = 5, 2  # So many make a loop. Songs do say one line four times.


def unsettled(rest: str, cut: SentText, *, ended: bool, at_limit: bool) -> bool:
    """Whether it is too early to say. Raises SeamError if `rest` says a passage over and over."""
    if cut.fence is not None or cut.is_json:
        return False
    old = cut.text[-3 * _LONGEST :]
    text = old + rest
    following = script.sentence_break(text, len(old) - 1)
    if not following or following.end() > len(old) + _LONGEST:
        return False
    start = following.end()
    again = text[start:]
    earlier = text.rfind(again[:_PROBE], max(0, start - _LONGEST), start)
    if earlier < 0:
        return False
    if len(again) < _PROBE:
        return not ended
    passage = text[earlier:start]
    # If the first model had said those words twice, it may well have been asked to.
    if not _is_passage(passage) or old.count(again[:_PROBE]) > 1:
        return False
    is_one_line = len(script.sentence_starts(passage.strip())) == 1
    loop = (passage * (_LINE_REPEATS if is_one_line else _PASSAGE_REPEATS)).rstrip()
    broken_off = at_limit and loop.startswith(again) and len(again) > len(loop) - len(passage.rstrip())
    if again.startswith(loop) or broken_off:
        raise SeamError(LOOP)
    return not ended and loop.startswith(again)


def circles_in_the_sentence(rest: str, cut: SentText) -> bool:
    """Whether the cut sentence says one clause twice in a row, and then begins it a third time."""
    if not cut.in_prose or cut.is_json:
        return False
    old = cut.sentence
    text = old + rest[:_SENTENCE]
    end = script.sentence_break(text, len(old) - 1)
    text = text[: end.start() if end else None]
    for start in range(0, len(text) - 3 * _PROBE, _PROBE // 4):
        probe = text[start : start + _PROBE]
        passage = text[start : max(start, text.find(probe, start + _PROBE))]
        # Again, a repeat that the first model wrote may have been asked for.
        is_new = start + 2 * len(passage) > len(old) and old.count(probe) < 2
        if is_new and text.startswith(2 * passage + probe, start) and _is_passage(passage):
            return True
    return False


def _is_passage(text: str) -> bool:
    """Prose, and less than a stanza, since a song can end with its chorus three times over."""
    is_varied = len(script.words(text)) >= _FEWEST_WORDS and script.variety(text) >= _LEAST_VARIETY
    return is_varied and "\n\n" not in text and all(map(is_prose, text.split("\n")))
