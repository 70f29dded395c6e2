"""What all the requests of one conversation have in common."""

import json
from hashlib import blake2b

from spliceway.dialects.embeddings import EMBEDDINGS
from spliceway.dialects.request import Request
from spliceway.dialects.turn_order import SYSTEM_ROLES, text_in

_SESSION_NAMES = (b"session-id", b"session_id", b"x-session-id", b"x-session-affinity", b"x-claude-code-session-id")
_OPENING_ROLES = (*SYSTEM_ROLES, "user", None)
_LONGEST_KEY = 256
_FIRST_LOOK = 4096
_next_value = json.JSONDecoder(strict=False).raw_decode


def conversation_key(request: Request, received: dict[bytes, bytes]) -> bytes:
    """From a session header, `prompt_cache_key`, or the turns before the model first spoke."""
    for name in _SESSION_NAMES:
        if session := received.get(name):
            return session[:_LONGEST_KEY]
    fields = request.fields
    if (given := fields.get("prompt_cache_key")) is not None and len(given) > len("null"):
        return bytes(given)[:_LONGEST_KEY]
    turns = None if request.dialect.health_path == EMBEDDINGS else fields.get("messages") or fields.get("input")
    if turns is None:
        # There is no conversation, so each request is on its own.
        return request.id.encode()
    size = _FIRST_LOOK
    while (opening := _opening(bytes(memoryview(turns)[:size]).decode("latin-1"))) is None and size < len(turns):
        size *= 4
    return blake2b((opening or "").encode(errors="replace"), digest_size=16).digest()


def _opening(text: str) -> str | None:
    """None if `text`, which is the start of the list of turns, is too short. Only that much of a history is read.

    It is the turns' words that count, since clients move their cache marks along.
    """
    try:
        if text[0] != "[":
            return str(_next_value(text)[0])
        words, at = "", 0
        while text[at] != "]":
            at = text.index("{", at)
            turn, at = _next_value(text, at)
            if (role := turn.get("role")) not in _OPENING_ROLES or (role is None and words):
                break
            words += text_in(turn.get("content"))
            while text[at].isspace():
                at += 1
    except (ValueError, IndexError, RecursionError):
        return None
    return words
