"""The system prompt and later system messages, as the target takes them."""

from typing import Any

from msgspec import Raw

from spliceway.dialects import claude, turn_order
from spliceway.dialects.draft import ANY_REASONING, Draft
from spliceway.dialects.history import History
from spliceway.dialects.values import dicts, dig
from spliceway.wire import Json

BILLING_LINE = "x-anthropic-billing-header:"
"""Claude Code opens its system prompt with this line, which holds a nonce. Only Anthropic reads it."""
UNTIL_NEXT_USER = "next_user_message"
"""A system message with this `clear_at` is hidden from the model once a user's turn follows it."""


def without_billing_line(text: str) -> str:
    return text.partition("\n")[2].lstrip("\n") if text.startswith(BILLING_LINE) else text


def drop_billing_line(draft: Draft) -> None:
    """Any other model's server would take it for a new prompt each time, and so never use its cache."""
    raw = draft.fields.get("system")
    # A system prompt that was written from the neutral form is no longer raw, and has lost the line there.
    if type(raw) is not Raw or "claude" in (draft.quirks.family or draft.target.model.lower()):
        return
    if BILLING_LINE.encode() in bytes(memoryview(raw)[:200]):
        first, *others = _blocks(draft.get("system"))
        text = without_billing_line(str(first.get("text")))
        draft.fields["system"] = [first | {"text": text}] * bool(text) + others


def instruct(draft: Draft, text: str) -> None:
    draft.fields["system"] = [*_blocks(draft.get("system")), {"type": "text", "text": text}]


def fit_late_messages(draft: Draft, history: History) -> None:
    """A system message must follow a user turn, and be last or followed by the assistant's. So each waits for that."""
    turns = history.turns
    if not any(turn.get("role") == "system" for turn in turns):
        return
    last_user = max((index for index, turn in enumerate(turns) if turn.get("role") == "user"), default=0)
    order: list[int | Json] = []
    waiting: list[Json] = []
    reworded: list[Json] = []
    for index, turn in enumerate([*turns, {"role": "assistant"}]):
        if turn.get("role") == "system":
            message = history.edit(index)
            if (effort := dig(message, "output_config", "effort")) and ANY_REASONING not in draft.without:
                draft.nest("output_config", "effort", effort)
            if message.get("clear_at") != UNTIL_NEXT_USER or index > last_user:
                waiting += _blocks(message.get("content"))
            continue
        if waiting and turn.get("role") == "assistant":
            before = order[-1] if order else None
            user = before if isinstance(before, int) and turns[before].get("role") == "user" else None
            if draft.quirks.late_system and user is not None:
                order.append({"role": "system", "content": waiting})
            else:
                order += _as_users_words(draft, history, waiting, user)
                reworded += waiting
            waiting = []
        order.append(index)
    history.arrange(order[:-1])
    _offer_defined_tools(draft, reworded)


def _as_users_words(draft: Draft, history: History, blocks: list[Json], user: int | None) -> list[Json]:
    """The turns to add for some system blocks. If they follow a `user` turn, they go into that one instead."""
    draft.note(turn_order.NOTE)
    words = {"type": "text", "text": turn_order.as_users_words([*map(_as_text, blocks)])}
    words |= {"cache_control": blocks[-1]["cache_control"]} if blocks[-1].get("cache_control") else {}
    if user is None:
        return [{"role": "user", "content": [words]}]
    turn = history.edit(user)
    turn["content"] = [*_blocks(turn.get("content")), words]
    return []


def _offer_defined_tools(draft: Draft, blocks: list[Json]) -> None:
    """A tool that a system message defines would be lost when the message is put into words."""
    defined = dicts([dig(block, "tool", "definition") for block in blocks])
    built_in = [tool for tool in defined if str(tool.get("type")).startswith(claude.BUILT_IN)]
    if built_in and not draft.same_family:
        draft.object_to(claude.UNKNOWN_BUILT_IN)
    if run_by_client := [tool for tool in defined if tool.get("type") in (None, "custom")] + built_in:
        by_name = {str(tool.get("name")): tool for tool in (*draft.objects("tools"), *run_by_client)}
        draft.fields["tools"] = [*by_name.values()]


def _as_text(block: Json) -> Json:
    return {"text": tool_notice(block.get("type"), block.get("tool"))} if "tool" in block else block


def tool_notice(kind: object, tool: Any) -> str:
    """A `tool_addition` or `tool_removal` block, in words. Empty for a hosted tool, which a fallback goes without."""
    tool = dig(tool, "definition") or tool
    if not isinstance(tool, dict) or tool.get("type") not in (None, "custom", "tool_reference"):
        return ""
    return f"The tool {tool.get('name')} is {'no longer' if kind == 'tool_removal' else 'now'} available."


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] * bool(content) if isinstance(content, str) else dicts(content)
