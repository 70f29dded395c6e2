"""Make a Messages history acceptable to a provider that did not write all of it."""

from collections.abc import Iterator
from typing import Any, TypedDict

from msgspec import Raw
from msgspec.json import Decoder

from spliceway.dialects import claude, fields
from spliceway.dialects.anthropic.parse import is_hosted
from spliceway.dialects.draft import Draft
from spliceway.dialects.gaps import Step
from spliceway.dialects.history import History, Outline
from spliceway.dialects.tags import OUR_CITATION
from spliceway.dialects.tools import CallIds
from spliceway.dialects.values import dicts, dig
from spliceway.wire import Json

_THINKING = ("thinking", "redacted_thinking")
_NEEDS = {"image": "images", "document": "files"}


class _Source(TypedDict, total=False):
    file_id: Any


class _Block(TypedDict, total=False):
    type: str
    id: Any
    tool_use_id: Any
    signature: Any
    data: Any
    file_id: Any
    source: _Source | str
    citations: Raw
    content: Raw


class _Message(TypedDict, total=False):
    role: Any
    content: list[_Block] | str


OUTLINE = Outline("messages", Decoder(list[_Message]))

_Place = tuple[int, int, Json]
"""A message's index, a block's index in it, and the block in outline."""


def steps(draft: Draft) -> Iterator[Step]:
    for message in draft.history(OUTLINE).turns:
        blocks = dicts(message.get("content"))
        if message.get("role") == "user" and blocks:
            for block in blocks:
                yield str(block.get("tool_use_id")) if block.get("type") == "tool_result" else []
        else:
            yield [str(block.get("id")) for block in blocks if block.get("type") == "tool_use"]


def fit_history(draft: Draft) -> None:
    history = draft.history(OUTLINE)
    places = [
        (index, place, block)
        for index, message in enumerate(history.turns)
        if type(content := message.get("content")) is list
        for place, block in enumerate(content)
        if type(block) is dict
    ]
    _fit_ids(history, places, CallIds("nine" if draft.quirks.tool_ids == "nine" else "word", distinct=True))
    doubtful = [each for each in places if each[2].get("type") not in ("text", "tool_use") or "citations" in each[2]]
    if not draft.may_name_foreign_files and (draft.holds_state or "history" not in draft.without):
        # The model's own blocks need no look, except those in which we may have put a tag.
        doubtful = [each for each in doubtful if each[2].get("type") in _THINKING or "citations" in each[2]]
    if unwanted := [each for each in doubtful if not _fit_block(draft, history, each)]:
        _remove(history, unwanted)


def _fit_ids(history: History, places: list[_Place], ids: CallIds) -> None:
    if ids.all_fit([block.get("id") for _, _, block in places if block.get("type") == "tool_use"]):
        return
    for index, place, block in places:
        if place == 0 and history.turns[index].get("role") == "assistant":
            ids.turn()
        key, remap = ("id", ids.call) if block.get("type") == "tool_use" else ("tool_use_id", ids.result)
        own = block.get("type") in ("tool_use", "tool_result")
        if own and isinstance(id := block.get(key), str) and (new := remap(id)) != id:
            history.edit(index)["content"][place][key] = new


def _fit_block(draft: Draft, history: History, at: _Place) -> bool:
    """Edits a block, and returns whether it stays."""
    index, place, block = at
    kind = str(block.get("type"))
    if kind in _THINKING:
        key = "signature" if kind == "thinking" else "data"
        if (seal := _seal(draft, kind, block.get(key))) is None:
            draft.note("left out earlier reasoning")
            return False
        if seal != block.get(key):
            history.edit(index)["content"][place][key] = seal
    elif kind == "text":
        # A citation of a search result holds an index that only its provider can read.
        ours = any(cited.get("encrypted_index") == OUR_CITATION for cited in dicts(block.get("citations")))
        if ours or not _reads_hosted_blocks(draft):
            del history.edit(index)["content"][place]["citations"]
    elif is_hosted(kind) and not _reads_hosted_blocks(draft):
        draft.note("left out earlier hosted tool calls")
        return False
    elif kind != "tool_use":
        for each in dicts(block.get("content")) if kind == "tool_result" else [block]:
            if each.get("type") != "text":
                fields.check_lacks(draft, _NEEDS.get(str(each.get("type")), ""))
                fields.check_file(draft, dig(each, "source", "file_id") or each.get("file_id"))
    return True


def _reads_hosted_blocks(draft: Draft) -> bool:
    return draft.holds_state or (draft.own_request and "history" not in draft.without)


def _seal(draft: Draft, kind: str, held: Any) -> str | None:
    """What to send for the signature or data that the client holds. None if the block must go."""
    if draft.owns(held):
        return str(held)
    seal = draft.unseal(held)
    if seal and seal.kind == ("signature" if kind == "thinking" else "redacted"):
        return seal.value
    return "" if kind == "thinking" and draft.quirks.reasoning_history == "require" else None


def _remove(history: History, unwanted: list[_Place]) -> None:
    """Take blocks out, and with them any message that is left empty."""
    for index, place, _ in reversed(unwanted):
        del history.edit(index)["content"][place]
    emptied = {index for index, _, _ in unwanted if not history.turns[index]["content"]}
    if emptied and len(emptied) < len(history.turns):
        history.arrange(index for index in range(len(history.turns)) if index not in emptied)


def loop_lacks_thinking(draft: Draft) -> bool:
    turns = reversed(draft.history(OUTLINE).turns)
    return claude.lacks_thinking(
        (turn.get("role"), [b.get("type") for b in dicts(turn.get("content"))]) for turn in turns
    )
