"""What a reply says, in no API's terms. A reply of the wrong shape raises one of `MALFORMED`."""

import json
from dataclasses import dataclass, field

from testkit import grammar
from testkit.formats import STOP_REASONS, Json

MALFORMED = (AssertionError, LookupError, TypeError, ValueError, AttributeError)
_FINISHES = {theirs: ours for ours, theirs in STOP_REASONS.items()}


@dataclass
class Said:
    text: str = ""
    reasoning: str = ""
    calls: dict[object, list[str]] = field(default_factory=dict)
    """The id, name and arguments of each tool call."""
    finish: str | None = None
    usage: tuple[int, int] | None = None
    error: Json | None = None


def read_whole(api: str, body: bytes) -> Said:
    said, value = Said(), json.loads(body)
    if value.get("error"):
        said.error = value["error"]
    elif api == "chat":
        [choice] = value["choices"]
        calls = [{**call, "index": n} for n, call in enumerate(choice["message"].get("tool_calls") or [])]
        _chat(said, {**value, "choices": [{**choice, "delta": {**choice["message"], "tool_calls": calls}}]})
    elif api == "responses":
        for index, item in enumerate(value["output"]):
            _item(said, index, item)
        _response(said, value)
    else:
        for index, block in enumerate(value["content"]):
            _block(said, index, block)
        _stop(said, value, value["usage"])
    return said


def read_stream(api: str, body: bytes) -> Said:
    """It takes the deltas as they come, as a client would show them. `grammar` says if they are in order."""
    said, take = Said(), {"chat": _chat, "responses": _responses, "anthropic": _anthropic}[api]
    for event in grammar.events(body):
        if event.get("error"):
            said.error = event["error"]
        else:
            take(said, event)
    return said


def _chat(said: Said, chunk: Json) -> None:
    if usage := chunk.get("usage"):
        said.usage = usage["prompt_tokens"], usage["completion_tokens"]
    for choice in chunk["choices"]:
        delta = choice["delta"]
        said.text += delta.get("content") or ""
        said.reasoning += delta.get("reasoning_content") or ""
        for call in delta.get("tool_calls") or ():
            pieces = call.get("id"), call["function"].get("name"), call["function"].get("arguments")
            known = said.calls.get(call["index"], ["", "", ""])
            said.calls[call["index"]] = [old + (new or "") for old, new in zip(known, pieces, strict=True)]
        said.finish = choice["finish_reason"] or said.finish


def _responses(said: Said, event: Json) -> None:
    match event["type"].removeprefix("response."):
        case "output_text.delta":
            said.text += event["delta"]
        case "reasoning_summary_text.delta":
            said.reasoning += event["delta"]
        case "output_item.added":
            _item(said, event["output_index"], event["item"])
        case "function_call_arguments.delta":
            said.calls[event["output_index"]][2] += event["delta"]
        case "completed" | "incomplete":
            _response(said, event["response"])


def _item(said: Said, index: int, item: Json) -> None:
    if item["type"] == "function_call":
        said.calls[index] = [item["call_id"], item["name"], item["arguments"]]
    said.text += "".join(part.get("text", "") for part in item.get("content") or ())
    said.reasoning += "".join(part["text"] for part in item.get("summary") or ())


def _response(said: Said, response: Json) -> None:
    said.finish = {"completed": "tool_calls" if said.calls else "stop", "incomplete": "length"}[response["status"]]
    said.usage = response["usage"]["input_tokens"], response["usage"]["output_tokens"]


def _anthropic(said: Said, event: Json) -> None:
    match event["type"]:
        case "message_start":
            said.usage = event["message"]["usage"]["input_tokens"], 0
        case "content_block_start":
            _block(said, event["index"], event["content_block"])
        case "content_block_delta" if "partial_json" in event["delta"]:
            said.calls[event["index"]][2] += event["delta"]["partial_json"]
        case "content_block_delta":
            _block(said, event["index"], event["delta"])
        case "message_delta":
            _stop(said, event["delta"], {"input_tokens": said.usage and said.usage[0], **event["usage"]})


def _block(said: Said, index: int, block: Json) -> None:
    said.text += block.get("text", "")
    said.reasoning += block.get("thinking", "")
    if block["type"] == "tool_use":
        said.calls[index] = [block["id"], block["name"], json.dumps(block["input"]) if block["input"] else ""]


def _stop(said: Said, ending: Json, usage: Json) -> None:
    said.finish = _FINISHES[ending["stop_reason"]]
    said.usage = usage["input_tokens"], usage["output_tokens"]


def read_reply(api: str, stream: bool, status: int, body: bytes) -> Said:
    """A finished reply, which must be one valid body or event sequence."""
    if stream and status == 200:
        said = read_stream(api, body)
        grammar.check(api, body, failed=bool(said.error))
    else:
        said = read_whole(api, body)
        assert bool(said.error) == (status != 200), "the status and the body disagree"
    assert not said.error or said.error["message"], "the error has no message"
    assert b"internal_error" not in body, "the proxy failed inside"
    return said
