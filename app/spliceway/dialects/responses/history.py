"""Make a Responses input acceptable to a provider that did not write all of it."""

from typing import Any, TypedDict

from msgspec import Raw
from msgspec.json import Decoder

from spliceway.dialects import fields, turn_order
from spliceway.dialects.draft import Draft
from spliceway.dialects.gaps import Step
from spliceway.dialects.history import History, Outline
from spliceway.dialects.response_store import item_key
from spliceway.dialects.responses.parse import HOSTED_ITEMS
from spliceway.dialects.tags import ITEM_MARK
from spliceway.dialects.tools import CallIds
from spliceway.dialects.values import dicts
from spliceway.wire import Json

_NEEDS = {"input_image": "images", "input_file": "files"}
# Items that are whole without their id.
_PORTABLE = fields.names(
    """message function_call function_call_output custom_tool_call custom_tool_call_output additional_tools
    tool_search_call tool_search_output"""
)
# Codex adds these when it believes that it is calling OpenAI. Azure refuses a key that it does not know.
_CODEX_KEYS = fields.names("internal_chat_message_metadata_passthrough encrypted_function_args")
_CALLS = ("function_call", "custom_tool_call", "tool_search_call")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")


class _Item(TypedDict, total=False):
    type: str | None
    role: Any
    id: Any
    status: Any
    call_id: Any
    namespace: Any
    encrypted_content: Any
    content: Raw
    output: Raw
    text: Raw
    internal_chat_message_metadata_passthrough: Raw
    encrypted_function_args: Raw


OUTLINE = Outline("input", Decoder(list[_Item]))


def items_of(draft: Draft) -> list[Json]:
    """The input in outline. It has no items if it is one string."""
    return [] if draft.is_text("input") else draft.history(OUTLINE).turns


def steps(draft: Draft) -> list[Step]:
    """This API lets other items come between a call and its result, so all the calls count as one step."""
    if draft.filled("previous_response_id") or draft.filled("conversation"):
        # The target holds the earlier turns, and with them the calls that the first results answer.
        return []
    tied = [item for item in items_of(draft) if isinstance(item.get("call_id"), str)]
    calls = [item["call_id"] for item in tied if item.get("type") in _CALLS]
    return [calls, *(item["call_id"] for item in tied if item.get("type") in _RESULTS)]


def fit_history(draft: Draft) -> None:
    history = draft.history(OUTLINE)
    if draft.may_name_foreign_files:
        _check_content(draft, history)
    kept = [index for index in range(len(history.turns)) if _fit_item(draft, history, index)]
    # OpenAI looks a message's id up, and then demands the reasoning that came with it.
    moved = len(kept) < len(history.turns) or not draft.holds_state or "history" in draft.without
    if moved:
        kept = [index for index in kept if not is_only_a_name(history.turns[index])]
    if len(kept) < len(history.turns):
        draft.needs_whole_history |= draft.holds_state and not draft.translated
        history.arrange(kept)
    for index, item in enumerate(history.turns):
        if "id" in item and (moved or ITEM_MARK in str(item["id"])) and str(item.get("type") or "message") in _PORTABLE:
            _forget_id(history.edit(index))
    if not draft.holds_state and not draft.translated:
        _drop_codex_keys(history)
    form = "nine" if draft.quirks.tool_ids == "nine" else "long"
    _fit_ids(history, CallIds(form, distinct=draft.translated or not draft.holds_state))


def fit_late_system(draft: Draft, history: History) -> None:
    """For a server that gives the input to a chat template."""
    talk = [index for index, item in enumerate(history.turns) if item.get("role") not in turn_order.SYSTEM_ROLES]
    for index in range(talk[0], len(history.turns)) if talk else ():
        if history.turns[index].get("role") in turn_order.SYSTEM_ROLES and history.turns[index].get("type") in (
            None,
            "message",
        ):
            item = history.edit(index)
            item.update(role="user", content=turn_order.as_users_words(item.get("content")))
            draft.note(turn_order.NOTE)


def _check_content(draft: Draft, history: History) -> None:
    for item in history.turns:
        for part in dicts(item.get("content")) or dicts(item.get("output")):
            fields.check_lacks(draft, _NEEDS.get(str(part.get("type")), ""))
            fields.check_file(draft, part.get("file_id"))


def _fit_item(draft: Draft, history: History, index: int) -> bool:
    """Edits an item, and returns whether it stays."""
    kind = history.turns[index].get("type")
    if kind == "reasoning":
        if _fit_reasoning(draft, history, index):
            return True
        draft.note("left out earlier reasoning")
        return False
    if (not draft.holds_state or "history" in draft.without) and str(kind) in HOSTED_ITEMS and kind not in _PORTABLE:
        draft.note("left out earlier hosted tool calls")
        return False
    return True


def _fit_reasoning(draft: Draft, history: History, index: int) -> bool:
    seen = history.turns[index]
    content, id = seen.get("encrypted_content"), seen.get("id")
    if seen.get("status") == "incomplete":
        return False
    seal = draft.unseal(content)
    if seal and seal.kind == "encrypted":
        item = history.edit(index)
        item["encrypted_content"] = seal.value
        item.pop("id", None)
        if seal.id or (id and ITEM_MARK not in str(id)):
            item["id"] = seal.id or id
        return True
    if not _is_own(draft, content, id):
        return False
    if ITEM_MARK in str(id):
        del history.edit(index)["id"]
    return True


def is_only_a_name(item: Json) -> bool:
    """Reasoning with no encrypted content is only a name for what its provider stores."""
    return item.get("type") == "reasoning" and not item.get("encrypted_content")


def _is_own(draft: Draft, content: object, id: object) -> bool:
    if content or not isinstance(id, str):
        return draft.owns(content)
    draft.needs_whole_history = True
    known = draft.store.items.get(item_key(draft.request.client, id))
    return draft.owns(id) and ITEM_MARK not in id and (known is None or known.holder == draft.target.provider)


def _forget_id(item: Json) -> None:
    """Without its id an output message is an input message, whose text is a plain string."""
    if item.pop("id", None) and item.get("role") == "assistant" and (parts := dicts(item.get("content"))):
        item["content"] = "".join(str(part.get("text") or part.get("refusal") or "") for part in parts)
        item.pop("status", None)


def _drop_codex_keys(history: History) -> None:
    for index, item in enumerate(history.turns):
        for key in _CODEX_KEYS & item.keys():
            del history.edit(index)[key]


def _fit_ids(history: History, ids: CallIds) -> None:
    if ids.all_fit([item.get("call_id") for item in history.turns if item.get("type") in _CALLS]):
        return
    for index, item in enumerate(history.turns):
        if isinstance(id := item.get("call_id"), str) and item.get("type") in (*_CALLS, *_RESULTS):
            new = ids.call(id) if item["type"] in _CALLS else ids.result(id)
            if new != id:
                history.edit(index)["call_id"] = new
