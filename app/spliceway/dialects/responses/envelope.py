"""The response object around an answer that we write. Every field is there that the Open Responses spec requires."""

from typing import Any

from spliceway.dialects.frames import Usage
from spliceway.dialects.request import Request
from spliceway.dialects.values import NULL, dicts, dig
from spliceway.routing.failure import ApiError
from spliceway.wire import Json

_ECHOED: Json = {
    "instructions": None,
    "previous_response_id": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "parallel_tool_calls": True,
    "temperature": 1,
    "top_p": 1,
    "top_logprobs": 0,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "truncation": "disabled",
    "service_tier": "default",
    "metadata": {},
    "user": None,
    "safety_identifier": None,
    "prompt_cache_key": None,
}
"""Fields that repeat the request's, each with its value when the request has none."""


def in_progress(request: Request, id: str, model: str, created: int) -> Json:
    echoed = {name: raw for name in _ECHOED if (raw := request.fields.get(name, NULL)) != NULL}
    return {
        "id": id,
        "object": "response",
        "created_at": created,
        "completed_at": None,
        "status": "in_progress",
        "model": model,
        "output": [],
        "error": None,
        "incomplete_details": None,
        "usage": None,
        # No provider keeps a response that we wrote.
        "store": False,
        "background": False,
        **_ECHOED,
        **echoed,
        "tools": [_tool(tool) for tool in dicts(_given(request, "tools"))],
        "tool_choice": _choice(_given(request, "tool_choice")),
        "text": _text(_given(request, "text")),
        "reasoning": _with(_given(request, "reasoning"), effort=None, summary=None),
    }


def usage_object(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.input + usage.output,
    }


def _given(request: Request, name: str) -> Any:
    """None for a field that cannot be read. The answer has begun, and even its error needs this object."""
    try:
        return request.get(name)
    except ApiError:
        return None


def _with(value: Any, **defaults: Any) -> Json:
    given = value if isinstance(value, dict) else {}
    return defaults | {key: inner for key, inner in given.items() if inner is not None}


def _tool(tool: Json) -> Json:
    if tool.get("type") == "function":
        return _with(tool, description=None, parameters=None, strict=False)
    # An MCP server's credentials are not sent back.
    return {key: value for key, value in tool.items() if key not in ("authorization", "headers")}


def _choice(choice: Any) -> Any:
    return _with(choice, mode="auto") if dig(choice, "type") == "allowed_tools" else choice or "auto"


def _text(given: Any) -> Json:
    text = _with(given, format={"type": "text"})
    if dig(text, "format", "type") == "json_schema":
        text["format"] = _with(text["format"], description=None, strict=False)
    return text
