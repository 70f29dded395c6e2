"""Responses and items that a request names by id. Each goes to the provider that holds it, or is put in whole."""

from spliceway import wire
from spliceway.dialects import tags
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.history import History
from spliceway.dialects.pins import Pin, check_pins
from spliceway.dialects.request import Request
from spliceway.dialects.response_store import item_key
from spliceway.dialects.responses.history import OUTLINE, is_only_a_name, items_of
from spliceway.dialects.responses.portable import make_portable
from spliceway.dialects.values import dig, invalid
from spliceway.routing.failure import ApiError

_PINS = (
    Pin("conversation", "the conversation", records_turns=True),
    Pin("prompt", "the stored prompt"),
    Pin("background", "a background response", records_turns=True),
)


def check_state(draft: Draft) -> None:
    check_pins(draft, _PINS)
    if draft.filled("previous_response_id"):
        _follow_response(draft)
    if any(_is_reference(item) for item in items_of(draft) if "id" in item):
        _resolve_references(draft)
    make_portable(draft)
    if not draft.own_request and only_warms_cache(draft.request):
        unfit("the request only warms its own model's cache")


def only_warms_cache(request: Request) -> bool:
    return dig(request.get("prompt_cache_options"), "prewarm") is True


def stored_ids(request: Request) -> list[str]:
    is_list = bytes(memoryview(request.fields.get("input", b""))[:1]) == b"["
    items = History(dict(request.fields), OUTLINE).turns if is_list else []
    ids = [item.get("id") for item in items if _is_reference(item) or is_only_a_name(item)]
    return [id for id in (request.get("previous_response_id"), *ids) if isinstance(id, str)]


def _follow_response(draft: Draft) -> None:
    id = draft.get("previous_response_id")
    if not isinstance(id, str):
        invalid("previous_response_id", "it must be a string")
    holder, held_as = draft.store.responses.get(id) or tags.read_response(id, draft.chain.state_holder)
    if holder == tags.NOBODY:
        message = (
            "No provider holds the response that `previous_response_id` names: it was spliced, or came through "
            "another API. Resend the whole input, without `previous_response_id`."
        )
        raise ApiError(400, message, "previous_response_not_found", param="previous_response_id")
    if holder != draft.target.provider or draft.translated:
        unfit("`previous_response_id` names a response that another provider or API holds; resend the whole input")
    draft.fields["previous_response_id"] = held_as


def _is_reference(item: wire.Json) -> bool:
    kind = item.get("type")
    return isinstance(item.get("id"), str) and (kind == "item_reference" or (kind is None and item.get("role") is None))


def _resolve_references(draft: Draft) -> None:
    """Put in the items that this target cannot look up. `draft.request` becomes the request with them in it."""
    items, draft.needs_whole_history = draft.objects("input"), True
    resolved = [_resolve(draft, item) if _is_reference(item) else item for item in items]
    if any(new is not old for new, old in zip(resolved, items, strict=True)):
        draft.fields["input"] = [item for item in resolved if item]
        draft.restate_request()


def _resolve(draft: Draft, reference: wire.Json) -> wire.Json | None:
    id = reference["id"]
    known = draft.store.items.get(item_key(draft.request.client, id))
    ours = tags.ITEM_MARK in id or id in draft.store.responses
    holder = known.holder if known else tags.NOBODY if ours else draft.chain.state_holder
    if holder == draft.target.provider and not draft.translated and not (known and "history" in draft.without):
        return reference if reference.get("type") else {**reference, "type": "item_reference"}
    if known:
        item: wire.Json = wire.loads(known.data)
        if item.get("type") == "reasoning" and not item.get("encrypted_content"):
            item["status"] = "incomplete"
        elif holder != draft.chain.state_holder and item.get("type") != "reasoning":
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
