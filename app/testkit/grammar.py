"""What a valid stream of each API looks like. The SDKs forgive much of this, and other clients do not."""

import json
from collections import Counter, defaultdict
from functools import cache
from typing import Any, get_args

from testkit.formats import Json


def data(body: bytes) -> list[bytes]:
    """The data of each event, as it was sent."""
    return [line.removeprefix(b"data: ") for line in body.split(b"\n") if line.startswith(b"data: ")]


def events(body: bytes) -> list[Json]:
    return [json.loads(item) for item in data(body) if item != b"[DONE]"]


def check(api: str, body: bytes, *, failed: bool = False) -> None:
    """Assert that `body` is one well-formed stream, which ends in an error if and only if it `failed`."""
    assert body.endswith(b"\n\n") and b"\r" not in body
    for block in body.split(b"\n\n")[:-1]:
        lines = [line for line in block.split(b"\n") if not line.startswith(b":")]
        if lines:
            assert lines[-1].startswith(b"data: ")
            names = (
                []
                if api == "chat" or lines[-1] == b"data: [DONE]"
                else [b"event: " + json.loads(lines[-1][6:])["type"].encode()]
            )
            assert lines[:-1] == names
    assert data(body).count(b"[DONE]") == (api != "anthropic" and not failed)
    assert data(body)[-1] == b"[DONE]" or api == "anthropic" or failed
    {"chat": _chat, "responses": _responses, "anthropic": _anthropic}[api](events(body), failed)


def check_types(api: str, values: list[Json]) -> None:
    """Assert that each event, or whole reply, strictly fits the official SDK's type for it."""
    for value in values:
        name = value.get("type") or value.get("object")
        if name not in ("ping", "error", None):
            _types(api)[name].model_validate(value, strict=True)


@cache
def _types(api: str) -> dict[str, Any]:
    if api == "chat":
        from openai.types.chat import ChatCompletion, ChatCompletionChunk

        return {"chat.completion": ChatCompletion, "chat.completion.chunk": ChatCompletionChunk}
    if api == "responses":
        from openai.types.responses import Response as Whole
        from openai.types.responses import ResponseStreamEvent as Union
    else:
        from anthropic.types import Message as Whole
        from anthropic.types import RawMessageStreamEvent as Union
    kinds = {get_args(kind.model_fields["type"].annotation)[0]: kind for kind in get_args(get_args(Union)[0])}
    return {"response": Whole, "message": Whole, **kinds}


def _chat(chunks: list[Json], failed: bool) -> None:
    if failed:
        assert chunks.pop()["error"]["message"]
    assert not any(chunk.get("error") for chunk in chunks)
    assert len({chunk["id"] for chunk in chunks if chunk["id"]}) == bool(chunks)
    assert sum(bool(chunk.get("usage")) for chunk in chunks) <= 1
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    each = Counter({choice["index"] for choice in choices})
    assert Counter(choice["index"] for choice in choices if (choice.get("delta") or {}).get("role")) == each
    finishes = Counter(choice["index"] for choice in choices if choice.get("finish_reason") is not None)
    assert finishes == (Counter() if failed else each)


def _responses(stream: list[Json], failed: bool) -> None:
    assert [event["sequence_number"] for event in stream] == list(range(len(stream)))
    names = [event["type"].removeprefix("response.") for event in stream]
    assert names[0] == "created" and names.count("created") == 1
    endings = [name for name in names if name in ("completed", "incomplete", "failed")]
    assert endings in ([["failed"]] if failed else [["completed"], ["incomplete"]])
    assert failed or names[-1] == endings[0]
    assert len({event["response"]["id"] for event in stream if "response" in event}) == 1
    items: dict[int, list[Json]] = defaultdict(list)
    for event in stream:
        if "output_index" in event:
            items[event["output_index"]].append(event)
    assert list(items) == list(range(len(items)))
    assert len({item[0]["item"]["id"] for item in items.values()}) == len(items)
    if not failed:
        assert stream[-1]["response"]["output"] == [_item(item) for item in items.values()]


def _item(stream: list[Json]) -> Json:
    """Check one output item's events against each other, and return the finished item."""
    added, *inner, done = stream
    assert (added["type"], done["type"]) == ("response.output_item.added", "response.output_item.done")
    item = done["item"]
    assert {added["item"]["id"], *(event["item_id"] for event in inner)} == {item["id"]}
    assert item.get("status") != "in_progress"
    parts = [*(item.get("summary") or []), *(item.get("content") or [])]
    whole = item.get("arguments", item.get("input")) or "".join(p.get("text", p.get("refusal")) for p in parts)
    assert _join(event["delta"] for event in inner if "delta" in event) == whole
    if item["type"] == "message":
        assert [event["part"] for event in inner if event["type"] == "response.content_part.done"] == parts
        opened = [event["content_index"] for event in inner if event["type"] == "response.content_part.added"]
        assert opened == list(range(len(parts)))
    names = Counter(event["type"] for event in inner)
    assert names["response.reasoning_summary_part.added"] == names["response.reasoning_summary_part.done"]
    assert all(name.replace(".delta", ".done") in names for name in names)
    return item


def _join(deltas: Any) -> str:
    """The halves of a surrogate pair can come in two deltas."""
    return "".join(deltas).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


_DELTAS = {"text": ("text", "citations"), "thinking": ("thinking", "signature"), "tool_use": ("input_json",)}


def _anthropic(stream: list[Json], failed: bool) -> None:
    stream = [event for event in stream if event["type"].startswith(("message_", "content_block_", "error"))]
    if failed:
        assert stream.pop()["type"] == "error"
        if not stream:
            return
    else:
        assert stream.pop()["type"] == "message_stop"
        assert stream.pop()["delta"]["stop_reason"]
    assert stream.pop(0)["type"] == "message_start"
    index, block = 0, None
    for event in stream:
        assert event["index"] == index
        assert (block is None) == (event["type"] == "content_block_start")
        if event["type"] == "content_block_start":
            block = event["content_block"]["type"]
        elif event["type"] == "content_block_stop":
            index, block = index + 1, None
        else:
            assert event["delta"]["type"].removesuffix("_delta") in _DELTAS.get(block, ("input_json",))
    assert failed or block is None
