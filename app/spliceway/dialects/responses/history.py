"""Make a Responses input acceptable to a provider that did not write all of it."""

from msgspec.json import Decoder

from spliceway.core.wire import Json
from spliceway.dialects import fields
from spliceway.dialects.draft import Draft, Skimmed, dicts
from spliceway.dialects.responses.parse import HOSTED_ITEMS
from spliceway.dialects.tags import ITEM_MARK
from spliceway.dialects.tools import ID_FORMS, CallIds

_NEEDS = {"input_image": "images", "input_file": "files"}
# Items that are whole without their id.
_PORTABLE = fields.names(
    """message function_call function_call_output custom_tool_call custom_tool_call_output additional_tools
    tool_search_call tool_search_output"""
)


class _Item(Skimmed):
    type: str | None = None
    id: str | None = None
    status: str | None = None
    call_id: str | None = None
    namespace: str | None = None
    encrypted_content: str | None = None


_SKIM = Decoder(list[_Item])


def skim(draft: Draft) -> list[_Item] | None:
    return [] if draft.is_text("input") else draft.skim("input", _SKIM)


def fit_history(draft: Draft) -> None:
    if _is_fine(draft):
        return
    items = draft.objects("input")
    kept = [item for item in items if _fit_item(draft, item)]
    # OpenAI looks a message's id up, and then demands the reasoning that came with it.
    moved = len(kept) < len(items) or not draft.home or "history" in draft.without
    ids = CallIds("nine" if draft.quirks.tool_ids == "nine" else "responses")
    result: list[Json] = []
    for item in kept:
        kind = str(item.get("type") or "message")
        if kind == "reasoning" and moved and not item.get("encrypted_content"):
            continue
        if kind in _PORTABLE and (moved or ITEM_MARK in str(item.get("id"))):
            _forget_id(item)
        if isinstance(item.get("call_id"), str) and kind.startswith(("function_call", "custom_tool", "tool_search")):
            item["call_id"] = (ids.result if kind.endswith("_output") else ids.call)(item["call_id"])
        result.append(item)
    if items:
        draft.fields["input"] = result


def _is_fine(draft: Draft) -> bool:
    """Whether the input can go as it is, judged without decoding its text."""
    items = skim(draft)
    if items is None or "history" in draft.without:
        return False
    if not draft.direct and (draft.quirks.lacks or b'"file_id"' in draft.request.body):
        return False
    home, fits = draft.home, ID_FORMS["responses"].fullmatch
    for item in items:
        if item.id and (not home or ITEM_MARK in item.id):
            return False
        if item.type == "reasoning":
            if item.status == "incomplete" or not _is_own(draft, item.encrypted_content, item.id):
                return False
        elif (item.call_id is not None and not fits(item.call_id)) or not (
            home or item.type is None or item.type in _PORTABLE
        ):
            return False
    return True


def _fit_item(draft: Draft, item: Json) -> bool:
    """Edits an item, and returns whether it stays."""
    kind = str(item.get("type"))
    if kind == "reasoning":
        if _fit_reasoning(draft, item):
            return True
        draft.note("left out earlier reasoning")
        return False
    if kind in HOSTED_ITEMS and kind not in _PORTABLE and (not draft.home or "history" in draft.without):
        draft.note("left out earlier hosted tool calls")
        return False
    if kind == "compaction" and not draft.home:
        draft.object_to("the history was compacted into a form that only its own provider can read")
    for part in dicts(item.get("content") or item.get("output")):
        fields.check_lacks(draft, _NEEDS.get(str(part.get("type")), ""))
        fields.check_file(draft, part.get("file_id"))
    return True


def _fit_reasoning(draft: Draft, item: Json) -> bool:
    content, id = item.get("encrypted_content"), item.get("id")
    if item.get("status") == "incomplete":
        return False
    seal = draft.unseal(content)
    if seal and seal.kind == "encrypted":
        item["encrypted_content"] = seal.value
        item.pop("id", None)
        if seal.id or (id and ITEM_MARK not in str(id)):
            item["id"] = seal.id or id
        return True
    if not _is_own(draft, content, id):
        return False
    if ITEM_MARK in str(id):
        del item["id"]
    return True


def _is_own(draft: Draft, content: object, id: object) -> bool:
    """Reasoning with no encrypted content is only a name for what its provider stores."""
    if content or not isinstance(id, str):
        return draft.owns(content)
    known = draft.ledger.items.get(id)
    return draft.owns(id) and ITEM_MARK not in id and (known is None or known.holder == draft.target.provider)


def _forget_id(item: Json) -> None:
    """Without its id an output message is an input message, whose text is a plain string."""
    if item.pop("id", None) and item.get("role") == "assistant" and (parts := dicts(item.get("content"))):
        item["content"] = "".join(str(part.get("text") or part.get("refusal") or "") for part in parts)
        item.pop("status", None)
