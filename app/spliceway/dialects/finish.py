"""What a finish reason means. Vendors make up their own, and join several, so it is read by the words in it."""

import re
from functools import lru_cache

from spliceway.routing.failure import Failure, Fault, Kind

# In this order: `function_call_filter: MALFORMED_FUNCTION_CALL` is no content filter.
_MEANINGS = {
    Kind.UNUSABLE: "malformed|missing_thought_signature|unexpected_tool_call|too_many_tool_calls|schema_enforcement",
    "content_filter": (
        "filter|safety|armor|recitation|prohibit|block(ed|list)|spii|sensitive|refus|moderat|guardrail|policy"
    ),
    "length": "length|max(imum)?_?([a-z]+_)?tokens?|token_limit|context_(window|limit)|truncat",
    Kind.SERVER: "error|abort|cancel|time(d_)?out|fail|insufficient|overload|interrupt",
    "stop": "^(stop(ped|_sequence)?|end(_turn)?|eos(_token)?|completed?)$",
    "tool_calls": "^(tool_(calls?|use)|function_call)$",
}
_PATTERNS = {meaning: re.compile(words) for meaning, words in _MEANINGS.items()}


def read_finish(reason: str) -> str | None:
    """`stop`, `tool_calls`, `length` or `content_filter`, or None if we do not know it. Raises Fault for a failure."""
    meaning = _meaning(reason[:200])
    if isinstance(meaning, Kind):
        raise Fault(Failure(meaning, "the model ended with a finish reason that means failure", code=reason.lower()))
    return meaning


@lru_cache(maxsize=256)
def _meaning(reason: str) -> str | None:
    words = re.sub("[^a-z]+", "_", re.sub("(?<=[a-z])(?=[A-Z])", "_", reason).lower())
    return next((meaning for meaning, pattern in _PATTERNS.items() if pattern.search(words)), None)
