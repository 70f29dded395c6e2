"""Put a chat history's system messages where every chat template takes them."""

from spliceway.dialects import turn_order
from spliceway.dialects.draft import Draft
from spliceway.dialects.history import History
from spliceway.dialects.turn_order import SYSTEM_ROLES, append_text, as_users_words, leading_system_turns, text_in
from spliceway.wire import Json


def fit_order(draft: Draft, history: History) -> None:
    """Many templates take one system message, at the start, and some also want the other roles to alternate."""
    turns, leading = history.turns, leading_system_turns(history.turns)
    late = [index for index in range(leading, len(turns)) if turns[index].get("role") in SYSTEM_ROLES]
    if draft.own_request:
        # The model that was asked for gets its request as it is, unless it is known to refuse that.
        leading, late = 0, [index for index in late if turns[index - 1].get("role") in ("assistant", "tool")]
    merged = set(range(1, leading))
    for index in range(1, leading):
        append_text(history.edit(0), text_in(history.edit(index).get("content")))
    for index in late:
        words = as_users_words(history.edit(index).get("content"))
        before = next(at for at in range(index - 1, -1, -1) if at not in merged)
        if history.turns[before].get("role") == "user":
            append_text(history.edit(before), words)
            merged.add(index)
        elif index + 1 < len(turns) and turns[index + 1].get("role") == "user":
            _prepend(history.edit(index + 1), words)
            merged.add(index)
        else:
            history.edit(index).update(role="user", content=words)
        draft.note(turn_order.NOTE)
    if merged:
        history.arrange(index for index in range(len(turns)) if index not in merged)


def _prepend(turn: Json, text: str) -> None:
    content = turn.get("content")
    turn["content"] = (
        [{"type": "text", "text": text}, *content] if isinstance(content, list) else f"{text}\n\n{content}"
    )


def instruct(history: History, text: str) -> None:
    """Add to the system prompt."""
    if leading := leading_system_turns(history.turns):
        append_text(history.edit(leading - 1), text)
    else:
        history.arrange([{"role": "system", "content": text}, *range(len(history.turns))])
