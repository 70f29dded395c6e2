"""Make a Messages history acceptable to a provider that did not write all of it."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.json import Decoder

from spliceway.core.wire import Json
from spliceway.dialects import fields
from spliceway.dialects.anthropic.parse import is_hosted
from spliceway.dialects.draft import Draft, Skimmed, dicts
from spliceway.dialects.needs import dig
from spliceway.dialects.tools import ID_FORMS, CallIds

_THINKING = ("thinking", "redacted_thinking")
_NEEDS = {"image": "images", "document": "files"}


class _Block(Struct, gc=False):
    type: str = ""
    id: str = ""
    signature: str = ""
    data: str = ""


class _Message(Skimmed):
    content: list[_Block] | str = ""


_SKIM = Decoder(list[_Message])


def fit_history(draft: Draft) -> None:
    if _is_fine(draft):
        return
    ids = CallIds("nine" if draft.quirks.tool_ids == "nine" else "word")
    kept: list[Json] = []
    for message in draft.objects("messages"):
        if blocks := dicts(message.get("content")):
            if message.get("role") == "assistant":
                ids.turn()
            message["content"] = [block for block in blocks if _fit_block(draft, block, ids)]
            if not message["content"]:
                continue
        kept.append(message)
    if kept:
        draft.fields["messages"] = kept


def _is_fine(draft: Draft) -> bool:
    """Whether the history can go as it is, judged without decoding its blocks' text."""
    messages = draft.skim("messages", _SKIM)
    if messages is None or (not draft.direct and (draft.quirks.lacks or b'"file_id"' in draft.request.body)):
        return False
    ids: list[str] = []
    for message in messages:
        if type(message.content) is list:
            for block in message.content:
                kind = block.type
                if kind == "tool_use":
                    ids.append(block.id)
                elif kind in _THINKING:
                    if not draft.owns(block.signature or block.data):
                        return False
                elif kind != "text" and kind != "tool_result" and not draft.home:
                    return False
    return len(set(ids)) == len(ids) and all(map(ID_FORMS["word"].fullmatch, ids))


def _fit_block(draft: Draft, block: Json, ids: CallIds) -> bool:
    """Edits a block, and returns whether it stays."""
    kind = str(block.get("type"))
    if kind == "tool_use" and isinstance(block.get("id"), str):
        block["id"] = ids.call(block["id"])
    elif kind == "tool_result" and isinstance(block.get("tool_use_id"), str):
        block["tool_use_id"] = ids.result(block["tool_use_id"])
        for inner in dicts(block.get("content")):
            _check_media(draft, inner)
    elif kind in _THINKING:
        return _fit_thinking(draft, block)
    elif is_hosted(kind) and not draft.home:
        draft.note("left out earlier hosted tool calls")
        return False
    elif kind == "text":
        if not draft.home:
            # A citation of a search result holds an index that only its provider can read.
            block.pop("citations", None)
    else:
        _check_media(draft, block)
    return True


def _check_media(draft: Draft, block: Json) -> None:
    fields.check_lacks(draft, _NEEDS.get(str(block.get("type")), ""))
    fields.check_file(draft, dig(block, "source", "file_id") or block.get("file_id"))


def _fit_thinking(draft: Draft, block: Json) -> bool:
    key, kind = ("signature", "signature") if block["type"] == "thinking" else ("data", "redacted")
    if draft.owns(block.get(key)):
        return True
    seal = draft.unseal(block.get(key))
    if seal and seal.kind == kind:
        block[key] = seal.value
        return True
    if key == "signature" and draft.quirks.reasoning_history == "require":
        block[key] = ""
        return True
    draft.note("left out earlier reasoning")
    return False


def loop_lacks_thinking(draft: Draft) -> bool:
    """Whether a tool loop is under way whose first step does not open with thinking."""
    first = None
    for role, kinds in _outline(draft):
        if role == "assistant":
            first = kinds
        elif "tool_result" not in kinds:
            break
    return first is not None and "tool_use" in first and first[0] not in _THINKING


def _outline(draft: Draft) -> Iterator[tuple[object, list[object]]]:
    """Each message's role and the types of its blocks, last first."""
    if (skimmed := draft.skim("messages", _SKIM)) is not None:
        for seen in reversed(skimmed):
            yield seen.role, [block.type for block in seen.content] if isinstance(seen.content, list) else []
    else:
        for message in reversed(draft.objects("messages")):
            yield message.get("role"), [block.get("type") for block in dicts(message.get("content"))]
