"""Input items that only OpenAI's own service reads, put into a form that any target takes.

Codex adds them when a session is resumed, uses a sub-agent or is compacted. They then stay in every later request.
"""

import re

from spliceway.dialects import emulation, tags
from spliceway.dialects.draft import ANY_REASONING, Draft, unfit
from spliceway.dialects.request import Request
from spliceway.dialects.responses.history import OUTLINE, items_of
from spliceway.dialects.values import dicts, dig
from spliceway.wire import Json

_ENCRYPTED_ARGUMENT = re.compile(rb'"encrypted"\s*:\s*true')


def make_portable(draft: Draft) -> None:
    """`draft.request` becomes the request with such items rewritten."""
    if not (draft.own_request or draft.holds_state or draft.translated) and draft.native_tools:
        # Another host of OpenAI's models would write such an argument with a key that no other target has.
        draft.native_tools = not _ENCRYPTED_ARGUMENT.search(draft.request.body)
    items = items_of(draft)
    found = [index for index, item in enumerate(items) if item.get("type") in _KINDS and not _is_taken(draft, item)]
    if found:
        history = draft.history(OUTLINE)
        new = {index: _REWRITES[items[index]["type"]](draft, history.edit(index)) for index in found}
        order = [new.get(index, index) for index in range(len(items))]
        history.arrange(each for each in order if each is not None)
        draft.restate_request()


def answer_format(request: Request) -> object:
    """The request's own, unless an item of its input has changed that."""
    items = dicts(request.get("input")) if b'"configuration_update"' in request.body else []
    updates = [dig(item, "text", "format") for item in items if item.get("type") == "configuration_update"]
    return next(filter(None, reversed(updates)), None) or dig(request.get("text"), "format")


def _is_taken(draft: Draft, item: Json) -> bool:
    """Whether the target can be sent the item as it is."""
    if draft.translated or not draft.holds_state:
        return False
    if item["type"] == "compaction":
        return not str(item.get("encrypted_content")).startswith(tags.SEAL_MARK)
    if item["type"] == "configuration_update":
        # Only some of a provider's models take one. The rest of a cut document must not be held to its format.
        return draft.native_tools and draft.own_request and not (draft.continues_text and "text" in item)
    return draft.native_tools


def _update(draft: Draft, item: Json) -> Json | None:
    """A change of effort or format becomes the request's own setting. A change of tools stays an item."""
    if (effort := dig(item.pop("reasoning", None), "effort")) and ANY_REASONING not in draft.without:
        draft.nest("reasoning", "effort", effort)
    if form := dig(item.pop("text", None), "format"):
        draft.nest("text", "format", form)
    return item if item.get("tools") else None


def _agent_message(draft: Draft, item: Json) -> Json:
    """Its text already names the agent that sent it."""
    if any(part.get("type") == "encrypted_content" for part in dicts(item.get("content"))):
        draft.object_to("a message between agents is encrypted, so only its own provider can read it")
        return item
    return _from_user(item.get("content"))


def _compaction(draft: Draft, item: Json) -> Json:
    sealed = str(item.get("encrypted_content"))
    if (tagged := tags.read_seal(sealed)) and tagged[1].kind == "summary":
        return _from_user(emulation.SUMMARY_PREFACE + tagged[1].value)
    if draft.translated or not (seal := draft.unseal(sealed)):
        unfit("the history was compacted into a form that only its own provider can read")
    return item | {"encrypted_content": seal.value}


def _compaction_trigger(draft: Draft, item: Json) -> Json | None:
    """Ask for a summary in words. The client gets it as a compaction item that any target can read."""
    if draft.request.dialect.health_path:
        # A side call, such as a count of tokens, writes no summary.
        return None
    if draft.rest or item is not items_of(draft)[-1]:
        unfit("a `compaction_trigger` must be the last item, and a compaction cannot be continued")
    draft.emulated.summary = True
    draft.fields["tool_choice"] = "none"
    draft.nest("text", "format", None)
    draft.note("asked in words for a summary, in place of a compaction")
    return _from_user(emulation.ASK_FOR_SUMMARY)


def _from_user(content: object) -> Json:
    return {"type": "message", "role": "user", "content": content}


_REWRITES = {
    "configuration_update": _update,
    "agent_message": _agent_message,
    "compaction": _compaction,
    "compaction_trigger": _compaction_trigger,
}
_KINDS = tuple(_REWRITES)
"""A client's `type` can be any JSON, and a list cannot be looked up in a dict."""
