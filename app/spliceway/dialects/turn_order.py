"""Where a system message may stand. This serves every API whose turns are `{"role": ..., "content": ...}`.

Moving a late one to the top would change the start of the prompt, which voids the provider's cache and the
signatures of earlier thinking. So it stays about where it is, as the user's words if need be.
"""

from typing import Any

from spliceway.dialects.values import dicts
from spliceway.wire import Json

SYSTEM_ROLES = ("system", "developer")
NOTE = "sent a late system message as the user's"


def as_users_words(content: Any) -> str:
    return f"<system_message>\n{text_in(content)}\n</system_message>"


def text_in(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n\n".join(part["text"] for part in dicts(content) if isinstance(part.get("text"), str))


def append_text(turn: Json, text: str) -> None:
    content = turn.get("content")
    if isinstance(content, list):
        content.append({"type": "text", "text": text})
    else:
        turn["content"] = f"{content}\n\n{text}" if content else text


def leading_system_turns(turns: list[Json]) -> int:
    return next((index for index, turn in enumerate(turns) if turn.get("role") not in SYSTEM_ROLES), len(turns))
