"""A chat message or tool in the form that every vendor takes, for a request that was written for another."""

from typing import Any

from spliceway.dialects import fields
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.prompt import Tool
from spliceway.dialects.schemas import openai_function
from spliceway.dialects.tools import arguments_text
from spliceway.dialects.values import dicts, dig
from spliceway.wire import Json

_MESSAGE_KEYS = fields.names("role content name tool_calls tool_call_id function_call reasoning_content")
_CALL_KEYS = fields.names("id type function custom extra_content")
_PARTS = ("text", "image_url", "input_audio", "file", "refusal")
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reference")


def message(given: Json, draft: Draft) -> Json:
    """A copy. It equals `given` if that needs no change."""
    kept = _MESSAGE_KEYS | {"cache_control"} if draft.quirks.cache_marks else _MESSAGE_KEYS
    common = {key: value for key, value in given.items() if key in kept and value not in (None, [])}
    if "content" in given or given.get("refusal"):
        common["content"] = given.get("content") or given.get("refusal") or given["content"]
    if isinstance(given.get("reasoning"), str):
        common.setdefault("reasoning_content", given["reasoning"])
    if parts := dicts(given.get("content")):
        parts = [_part(part, draft) for part in parts if part.get("type") not in _THINKING]
        # Several vendors take a list of parts from the user alone.
        plain = all(isinstance(part.get("text"), str) and "cache_control" not in part for part in parts)
        common["content"] = (
            "\n\n".join(part["text"] for part in parts) if plain and given.get("role") != "user" else parts
        )
    if calls := dicts(given.get("tool_calls")):
        common["tool_calls"] = [_call(call) for call in calls]
    elif common.get("content") is None and "function_call" not in common:
        common["content"] = ""
    return common


def _call(call: Json) -> Json:
    kept = {key: _without(value, "parsed_arguments") for key, value in call.items() if key in _CALL_KEYS}
    if isinstance(arguments := dig(kept, "function", "arguments"), str):
        kept["function"] = kept["function"] | {"arguments": arguments_text(arguments)}
    return kept if "type" in kept else {"type": "custom" if "custom" in kept else "function", **kept}


def _part(part: Json, draft: Draft) -> Json:
    kind = part.get("type")
    part = {key: value for key, value in part.items() if key != "prompt_cache_breakpoint"}
    if not draft.quirks.cache_marks:
        part.pop("cache_control", None)
    if kind == "image_url" and isinstance(part.get(kind), str):
        return part | {kind: {"url": part[kind]}}
    if kind in _PARTS or kind == draft.quirks.file_part:
        return part
    if kind == "document_url" and str(part.get(kind)).startswith("data:"):
        return {
            "type": "file",
            "file": {"filename": part.get("document_name") or "document.pdf", "file_data": part[kind]},
        }
    unfit(
        "its API takes no file by URL"
        if kind == "document_url"
        else "it does not take a kind of content in the request"
    )


def tool(given: Json, draft: Draft) -> Json:
    kept: Json = given if draft.quirks.cache_marks else _without(given, "cache_control")
    name, schema = dig(given, "function", "name"), dig(given, "function", "parameters")
    if not isinstance(name, str) or not isinstance(schema, dict | None):
        return kept
    function = Tool(name, dig(given, "function", "description"), schema, bool(dig(given, "function", "strict")))
    return kept | {"type": "function", "function": openai_function(function, draft)}


def _without(value: Any, key: str) -> Any:
    return (
        {name: inner for name, inner in value.items() if name != key}
        if isinstance(value, dict) and key in value
        else value
    )
