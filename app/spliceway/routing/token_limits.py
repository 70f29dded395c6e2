"""An error that says that the token limit is too large usually also says how large it may be."""

import re
from typing import NamedTuple

LEAST_ROOM = 1024
"""With less than this left for the answer, the prompt is what is too large, and an agent should compact it."""

_LIMIT_NAME = re.compile(
    r"max(imum)?[_ ]?(completion|output|new)?[_ ]?tokens|output tokens|(in|for) the (completion|output)"
)
_WINDOW = re.compile(
    r"context (?:length|window|limit|size)\D{1,12}(\d+)(?!\d| ?\+)|must be <= (\d+)\. given|\d \+ \d+ > (\d+)"
)
_INPUT = re.compile(
    r"(\d+) (?:.?inputs?.? tokens|(?:tokens )?(?:in|from) (?:the|your) (?:input|messages|prompt))|(\d+) \+ \d+ >"
)
_TOTAL = re.compile(r"requested (?:about |a total of )?(\d+) tokens")
_CEILING = re.compile(
    r"(?:at most|less than or equal to|up to|no more than|maximum(?: \w+){0,4}? (?:is|of)|limit of|<=|\d >|\[1,|1 and)"
    r"\W{1,3}(\d+)|1 \(inclusive\) to (\d+) \(exclusive\)"
)


class Room(NamedTuple):
    tokens: int
    shared: bool
    """It is what the prompt leaves of the model's window, so it differs from one request to the next."""


def room_named(message: str, sent: int) -> Room | None:
    """The limit that the target would take in place of `sent`, or None if the error is about something else."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", message[:2000].lower())
    if not _LIMIT_NAME.search(text):
        return None
    if window := _number(_WINDOW, text):
        total = _number(_TOTAL, text)
        prompt = total - sent if total and total > sent else _number(_INPUT, text)
        # "At least" gives the smallest prompt that would not fit, and not the real one.
        room = min(window, sent) // 4 if prompt is None or "at least" in text else window - prompt
        return Room(room, True) if LEAST_ROOM <= room < sent and (prompt or 0) < window else None
    found = _CEILING.search(text)
    ceiling = found and (int(found[1]) if found[1] else int(found[2]) - 1)
    return Room(ceiling, False) if ceiling and 1 < ceiling < sent else None


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return found and int(next(filter(None, found.groups()))[:12])
