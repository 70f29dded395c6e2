"""Make a chat history that one vendor wrote acceptable to another. Each rule runs only for a target that needs it."""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypedDict

from msgspec import Raw
from msgspec.json import Decoder

from spliceway.dialects import fields
from spliceway.dialects.chat import portable
from spliceway.dialects.chat.order import fit_order
from spliceway.dialects.draft import Draft
from spliceway.dialects.gaps import Step
from spliceway.dialects.history import WHOLE, History, Outline
from spliceway.dialects.prompt import media
from spliceway.dialects.tags import UNSIGNED
from spliceway.dialects.tools import CallIds
from spliceway.dialects.values import dicts, dig
from spliceway.wire import Json

PLACEHOLDER = {"google": {"thought_signature": UNSIGNED}}

_NEEDS = {"image_url": "images", "file": "files", "document_url": "files", "input_audio": "audio"}
_EVERYTHING = Outline("messages", WHOLE)


class _Call(TypedDict, total=False):
    id: Any
    extra_content: Any


@cache
def _outline(refused: tuple[str, ...]) -> Outline:
    small = ("role", "name", "tool_call_id", "reasoning_content", "audio", *refused)
    keys = dict.fromkeys(small, Any) | {"content": Raw, "tool_calls": list[_Call] | None}
    message = TypedDict("message", keys, total=False)  # type: ignore[misc]
    return Outline("messages", Decoder(list[message]))


def history_of(draft: Draft) -> History:
    # Only a full look shows the keys that a vendor has made up.
    return draft.history(_EVERYTHING if draft.other_vendor else _outline(tuple(draft.quirks.refuses_in_messages)))


def steps(draft: Draft) -> Iterator[Step]:
    for message in history_of(draft).turns:
        if message.get("role") == "tool":
            yield str(message.get("tool_call_id"))
        else:
            yield [str(call.get("id")) for call in dicts(message.get("tool_calls"))]


def fit_history(draft: Draft) -> None:
    quirks, other_vendor = draft.quirks, draft.other_vendor
    if other_vendor and not draft.translated:
        _make_portable(draft, history_of(draft))
    if draft.may_name_foreign_files:
        _fit_content(draft, history_of(draft))
    if quirks.refuses_in_messages:
        _drop_refused(draft, history_of(draft))
    if quirks.reasoning_history != "keep":
        _fit_reasoning(draft, history_of(draft))
    if quirks.tool_ids != "any" or draft.translated or other_vendor:
        _fit_ids(history_of(draft), CallIds(quirks.tool_ids, distinct=draft.translated or other_vendor))
    if "history" in draft.without or (draft.target.preset and not quirks.thought_signatures):
        _drop_signatures(draft, history_of(draft))
    if quirks.thought_signatures:
        _sign(draft, history_of(draft))
    if quirks.tool_result_names:
        _name_results(history_of(draft))
    if not quirks.developer_role:
        _rename_developer(history_of(draft))
    if quirks.strict_order if draft.own_request else not quirks.late_system:
        fit_order(draft, history_of(draft))


def _fit_content(draft: Draft, history: History) -> None:
    kind = draft.quirks.file_part
    for index, message in enumerate(history.turns):
        changes: dict[int, Json] = {}
        for place, part in enumerate(dicts(message.get("content"))):
            fields.check_lacks(draft, _NEEDS.get(str(part.get("type")), ""))
            fields.check_file(draft, dig(part, "file", "file_id"))
            if isinstance(url := dig(part, "image_url", "url"), str) and url.startswith("data:image/"):
                start = media("image", url[:80])
                if start.true_mime != start.mime:
                    changes[place] = {"image_url": part["image_url"] | {"url": media("image", url).link}}
            if kind != "file" and isinstance(data := dig(part, "file", "file_data"), str):
                link = media("file", data).link
                changes[place] = {"type": kind, kind: {"url": link} if kind == "image_url" else link}
        for place, part in enumerate(dicts(history.edit(index)["content"])) if changes else ():
            if "type" in changes.get(place, ()):
                del part["file"]
            part |= changes.get(place, {})
        if "audio" in message and not draft.holds_state and dig(message, "audio", "id"):
            draft.object_to(f"the history names audio that only {draft.chain.state_holder} holds")


def _make_portable(draft: Draft, history: History) -> None:
    for index, message in enumerate(history.turns):
        if (common := portable.message(message, draft)) != message:
            edited = history.edit(index)
            edited.clear()
            edited.update(common)


def _drop_refused(draft: Draft, history: History) -> None:
    refused = draft.quirks.refuses_in_messages
    for index, seen in enumerate(history.turns):
        # A tool result's `name` is its function's, and is taken where a speaker's name is not.
        if not seen.keys().isdisjoint(refused) and seen.get("role") != "tool":
            message = history.edit(index)
            if message.get("refusal") and not message.get("content"):
                message["content"] = message["refusal"]
            for key in refused:
                if message.pop(key, None):
                    draft.note(f"left out {key} from messages")


def _fit_reasoning(draft: Draft, history: History) -> None:
    require = draft.quirks.reasoning_history == "require"
    for index, message in enumerate(history.turns):
        if require:
            if message.get("role") == "assistant" and not message.get("reasoning_content"):
                history.edit(index)["reasoning_content"] = " "
        elif "reasoning_content" in message and history.edit(index).pop("reasoning_content"):
            draft.note("left out earlier reasoning")


def _fit_ids(history: History, ids: CallIds) -> None:
    if ids.all_fit([call.get("id") for _, calls in _calls(history) for call in calls]):
        return
    for index, message in enumerate(history.turns):
        if message.get("role") == "assistant":
            ids.turn()
            old = [call.get("id") for call in dicts(message.get("tool_calls"))]
            if (new_ids := [ids.call(id) if isinstance(id, str) else id for id in old]) != old:
                for call, id in zip(dicts(history.edit(index)["tool_calls"]), new_ids, strict=True):
                    call |= {"id": id} if isinstance(id, str) else {}
        elif isinstance(id := message.get("tool_call_id"), str) and (new := ids.result(id)) != id:
            history.edit(index)["tool_call_id"] = new


def _calls(history: History) -> list[tuple[int, list[Json]]]:
    """The index and the calls of each message that has any."""
    return [(index, dicts(turn["tool_calls"])) for index, turn in enumerate(history.turns) if "tool_calls" in turn]


def _drop_signatures(draft: Draft, history: History) -> None:
    for index, calls in _calls(history):
        signed = any("extra_content" in call for call in calls)
        for call in dicts(history.edit(index)["tool_calls"]) if signed else ():
            if call.pop("extra_content", None):
                draft.note("left out thought signatures")


def _sign(draft: Draft, history: History) -> None:
    """Gemini checks the first call of each step since the user last spoke."""
    draft.needs_whole_history = True
    for index in reversed(range(len(history.turns))):
        if history.turns[index].get("role") == "user":
            break
        calls = dicts(history.turns[index].get("tool_calls"))
        if calls and not dig(calls[0], "extra_content", "google", "thought_signature"):
            dicts(history.edit(index)["tool_calls"])[0]["extra_content"] = PLACEHOLDER
            draft.note("gave unsigned tool calls a placeholder thought signature")


def _name_results(history: History) -> None:
    callers: dict[str, int] = {}

    @cache
    def names_in(index: int) -> dict[str, object]:
        calls = reversed(dicts(history.edit(index)["tool_calls"]))
        return {str(call.get("id")): dig(call, "function", "name") for call in calls}

    for index, message in enumerate(history.turns):
        callers.update((str(call.get("id")), index) for call in dicts(message.get("tool_calls")))
        if (
            message.get("role") == "tool"
            and "name" not in message
            and (id := str(message.get("tool_call_id"))) in callers
        ):
            history.edit(index)["name"] = names_in(callers[id])[id]


def _rename_developer(history: History) -> None:
    for index, message in enumerate(history.turns):
        if message.get("role") == "developer":
            history.edit(index)["role"] = "system"
