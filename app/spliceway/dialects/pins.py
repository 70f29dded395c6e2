"""State that a provider keeps for the client. A request that names some can go only to that provider."""

from dataclasses import replace

import msgspec

from spliceway.core import wire
from spliceway.core.failure import ApiError
from spliceway.dialects import tags
from spliceway.dialects.draft import Draft, invalid, unfit
from spliceway.dialects.responses.history import skim

_PINS = {
    "responses": {
        "conversation": "the conversation",
        "prompt": "the stored prompt",
        "background": "a background response",
    },
    "anthropic": {"container": "the container", "thread": "the thread", "resumption": "the resumption token"},
}
# A continuation would write our instruction into these.
_RECORDING = ("conversation", "background", "thread", "resumption")


def check_pins(draft: Draft) -> None:
    """`draft.fields` is still the client's own body."""
    for name, what in _PINS.get(draft.request.api, {}).items():
        if name in draft.fields and draft.filled(name):
            if not draft.home or draft.translated:
                unfit(f"`{name}` ties the request to {draft.primary.provider}, which keeps {what} in its own API")
            if draft.rest and name in _RECORDING:
                unfit(f"an answer with `{name}` cannot be continued, since the provider records every turn")
    if draft.request.api == "responses":
        if draft.filled("previous_response_id"):
            _follow_response(draft)
        _resolve_references(draft)


def _follow_response(draft: Draft) -> None:
    id = draft.get("previous_response_id")
    if not isinstance(id, str):
        invalid("previous_response_id", "it must be a string")
    holder, held_as = draft.ledger.responses.get(id) or tags.read_response(id, draft.primary.provider)
    if holder == tags.NOBODY:
        message = (
            "No provider holds the response that `previous_response_id` names: it was spliced, or came through "
            "another API. Resend the whole input, without `previous_response_id`."
        )
        raise ApiError(400, message, "previous_response_not_found", param="previous_response_id")
    if holder != draft.target.provider or draft.translated:
        unfit("`previous_response_id` names a response that another provider or API holds; resend the whole input")
    draft.fields["previous_response_id"] = held_as


def _is_reference(kind: object, id: object, role: object) -> bool:
    return isinstance(id, str) and (kind == "item_reference" or (kind is None and role is None))


def _resolve_references(draft: Draft) -> None:
    """Put in the items that this target cannot look up. `draft.request` becomes the request with them in it."""
    raw = draft.fields.get("input")
    if raw is None or draft.is_text("input"):
        return
    skimmed = skim(draft)
    if skimmed is not None and not any(_is_reference(item.type, item.id, item.role) for item in skimmed if item.id):
        return
    items = draft.objects("input")
    resolved = [
        _resolve(draft, item) if _is_reference(item.get("type"), item.get("id"), item.get("role")) else item
        for item in items
    ]
    draft.fields["input"] = raw
    if any(new is not old for new, old in zip(resolved, items, strict=True)):
        data = wire.dumps([item for item in resolved if item])
        draft.fields["input"] = msgspec.Raw(data)
        draft.request = replace(draft.request, fields=dict(draft.fields), body=data, parsed=None)


def _resolve(draft: Draft, reference: wire.Json) -> wire.Json | None:
    id = reference["id"]
    known = draft.ledger.items.get(id)
    ours = tags.ITEM_MARK in id or id in draft.ledger.responses
    holder = known.holder if known else tags.NOBODY if ours else draft.primary.provider
    if holder == draft.target.provider and not draft.translated and not (known and "history" in draft.without):
        return reference if reference.get("type") else {**reference, "type": "item_reference"}
    if known:
        item: wire.Json = wire.loads(known.data)
        if item.get("type") == "reasoning" and not item.get("encrypted_content"):
            item["status"] = "incomplete"
        elif holder != draft.primary.provider and item.get("type") != "reasoning":
            # Its id means nothing here, so mark it as one to be taken off.
            item["id"] = tags.ITEM_MARK
        return item
    if id.startswith("rs_"):
        draft.note("left out earlier reasoning")
        return None
    if holder == tags.NOBODY:
        message = (
            "An `item_reference` names an item that no provider stores and that this proxy no longer remembers. "
            "Resend the item itself, or set `store: false` so that the client always does."
        )
        raise ApiError(400, message, "item_not_found", param="input")
    unfit(f"an `item_reference` names an item that only {holder} holds; with `store: false` clients send it whole")
