"""A model that passes the cut and then says an earlier sentence again.

Two sentences are read: the one that the first new word belongs to, and the next.
"""

from __future__ import annotations

import re

from spliceway.splice import refrains, script
from spliceway.splice.seam_error import SeamError
from spliceway.splice.sent_text import SentText, is_prose

_MEMORY = 8000  # How far back to look for the earlier sentence.
_SENTENCE = 400  # How long to wait for the end of a new sentence.
_REPLAY = 1500  # The most text to hold while it repeats.
_FEWEST_WORDS = 6  # A shorter sentence can come twice by chance.
_OWN_START = 24  # With this much of a sentence sent, it was the first model that chose to repeat it.
_END = script.STOPS + " \u00a0\u202f"  # French has a space before some stops.
_AGAIN = "the continuation says an earlier sentence again"


def without_repeats(rest: str, cut: SentText, *, ended: bool) -> str | None:
    """`rest` less the sentences that it repeats, or None while it is too early to say."""
    if cut.fence is not None or cut.is_json:
        return rest
    old = cut.text[-_MEMORY:]
    text, at = old + rest, len(old)
    first_word = re.search(r"\w", rest[:_SENTENCE])
    if not first_word:
        return rest if ended or len(rest) >= _SENTENCE else None
    first = at + first_word.start()
    recent = max(0, at - _SENTENCE)
    start = recent + script.sentence_starts(text[recent : first + 1])[-1]
    if not is_prose(text[start:first]):
        return rest
    following = script.sentence_break(text, first)
    if following and following.start() <= first + _SENTENCE:
        places = [start, following.end()]
    elif ended or len(text) > first + _SENTENCE + 2:
        places = [start]
    else:
        return None
    if start < at and cut.in_sentence:
        places.insert(1, first)

    for place in places:
        if at - place >= _OWN_START:
            continue
        begins = refrains.after_marker(text, place)
        if not ended and _may_grow_into_a_repeat(text, begins):
            return None
        if (earlier := _said_before(text, begins)) is None:
            continue
        # Whole sentences can be dropped, unless the cut one was abandoned for them, or they are a list's items.
        abandoned = cut.in_sentence and not re.search(r"\w", text[at:place])
        if place < at or abandoned or begins != place:
            raise SeamError(_AGAIN)
        kept = _drop(text, earlier, place, ended=ended)
        return kept and kept[at:]
    return rest


def without_last_repeat(rest: str, cut: SentText) -> str:
    """For text that the token limit has ended: `rest` less a repeat that it breaks off in."""
    old = cut.text[-_MEMORY:]
    text, first_word = (old + rest).rstrip(), re.search(r"\w", rest)
    if cut.fence is not None or cut.is_json or not first_word:
        return rest
    place = len(old) + first_word.start()
    while (following := script.sentence_break(text, place)) and following.end() < len(old) + _SENTENCE:
        place = following.end()
        if len(script.words(text[place:])) >= _FEWEST_WORDS // 2 and (earlier := text.find(text[place:])) < place:
            sentence = _sentence_at(text, earlier).rstrip(_END)
            if sentence and not refrains.on_purpose(text, sentence, earlier, place):
                return text[len(old) : following.start()]
    return rest


def _sentence_at(text: str, start: int) -> str:
    end = script.sentence_break(text, start)
    return text[start : end.start() if end else None]


def _may_grow_into_a_repeat(text: str, start: int) -> bool:
    so_far = text[start:].rstrip(_END)
    if script.sentence_break(text, start) or len(so_far) > _REPLAY:
        return False
    return so_far in text[:start] or bool(re.fullmatch(r"\d+[.)]?|[-*+•]", so_far))


def _said_before(text: str, start: int) -> int | None:
    """Where the sentence at `start` was said before, unless there is a sign that it is meant to come again."""
    sentence = _sentence_at(text, start).rstrip(_END)
    if len(script.words(sentence)) < _FEWEST_WORDS or script.variety(sentence) < 10:
        return None
    earlier = text.find(sentence, 0, start)
    if earlier < 0 or _sentence_at(text, earlier).rstrip(_END) != sentence:
        return None
    return None if refrains.on_purpose(text, sentence, earlier, start) else earlier


def _drop(text: str, earlier: int, start: int, *, ended: bool) -> str | None:
    """`text` less the sentences from `start` on that have been said. The first of them was said at `earlier`."""
    before, kept = text[:start], text[start:]
    gone: dict[str, int] = {}
    while True:
        end = script.sentence_break(kept, 0)
        dropped = len(text) - start - len(kept) + (end.end() if end else len(kept))
        nothing_new = not end or end.end() == len(kept)
        if dropped > _REPLAY or (ended and nothing_new):
            raise SeamError(_AGAIN)
        if not end or nothing_new:
            return None
        kept, earlier = kept[end.end() :], earlier + end.end()
        if not ended and _may_grow_into_a_repeat(before + kept, start):
            return None
        sentence = _sentence_at(kept, 0)
        if before.startswith(sentence, earlier):
            if not is_prose(sentence) or refrains.after_marker(kept, 0):
                raise SeamError(_AGAIN)
        elif sentence in gone:
            earlier = gone[sentence]
        elif (other := _said_before(before + kept, start)) is not None:
            earlier = gone[sentence] = other
        elif len(kept) >= _OWN_START and before.startswith(kept[:_OWN_START], earlier):
            # The replay goes on in other words.
            raise SeamError(_AGAIN)
        else:
            space = before[len(before.rstrip()) :]
            return before.rstrip() + (space if "\n" in space else end[0]) + kept
