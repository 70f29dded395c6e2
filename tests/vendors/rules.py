"""What each vendor refuses, for the model in MODELS. docs/presets.md gives the sources."""

import re
from itertools import pairwise

from testkit.formats import Json
from tests.vendors.sdk_types import misfit

MODELS = {
    "anthropic": "claude-sonnet-5-6",
    "openai": "gpt-6.2-sol",
    "google": "gemini-3.8-flash",
    "mistral": "mistral-large-latest",
    "deepseek": "deepseek-v4-pro",
}
COMMON = "model messages stream temperature top_p stop tools tool_choice response_format max_tokens presence_penalty"
_MISTRAL_NEXT = {
    "system": ("system", "user", "assistant"),
    "user": ("system", "user", "assistant"),
    "assistant": ("user", "assistant", "tool"),
    "tool": ("user", "assistant", "tool"),
}


class Refused(Exception):
    def __init__(self, message: str, status: int = 400, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.message, self.status, self.param, self.code = message, status, param, code


def require(condition: object, message: str, **details: object) -> None:
    if not condition:
        raise Refused(message, **details)


def seal(vendor: str, reasoning: str = "") -> str:
    """Only its vendor takes it back, and Claude only with the text that it signed."""
    return f"{vendor}/{len(reasoning)}=="


def check(vendor: str, path: str, headers: dict[str, str], body: Json) -> None:
    """Raises Refused."""
    if vendor == "anthropic":
        require(path.endswith("/messages"), "Not found", status=404)
        require("anthropic-version" in headers, "anthropic-version: header is required")
        return _anthropic(body)
    if vendor == "openai" and path.endswith("/responses"):
        return _openai_responses(body)
    require(path.endswith("/chat/completions"), "Not found", status=404)
    _paired(body["messages"])
    {"openai": _openai_chat, "google": _google, "mistral": _mistral, "deepseek": _deepseek}[vendor](body, path)


def _typed(api: str, body: Json, *extensions: str) -> None:
    at = misfit(api, body, extensions)
    require(not at, f"Unknown or invalid parameter: '{at}'.")


def _calls(messages: list[Json]) -> list[Json]:
    return [call for message in messages for call in message.get("tool_calls") or []]


def _forced(body: Json) -> bool:
    return body.get("tool_choice") not in (None, "auto", "none")


def _paired(messages: list[Json]) -> None:
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "A 'tool' message must answer a preceding 'tool_calls'.")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, "'tool_calls' must be followed by a tool message for each 'tool_call_id'.")
            waiting = [call["id"] for call in _calls([message])]
            require(len(set(waiting)) == len(waiting), "Duplicate tool call id.")


def _anthropic(body: Json) -> None:
    for name in ("temperature", "top_p", "top_k"):
        require(name not in body, f"`{name}` is deprecated for this model.")
    _typed("anthropic", body)
    messages = body["messages"]
    require(body["max_tokens"] <= 128_000, f"max_tokens: {body['max_tokens']} > 128000, which is the maximum allowed")
    require(body.get("thinking", {"type": "adaptive"})["type"] == "adaptive", "That thinking.type is not supported.")
    require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "Forced tool use is not supported.")
    require(messages[-1]["role"] != "assistant", "This model does not support assistant message prefill.")
    require(str(body).count("'cache_control'") <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    require(all(re.fullmatch(r"[\w-]{1,128}", tool["name"]) for tool in body.get("tools", [])), "tools: bad name")
    seen, waiting = [], []
    for message in messages:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        require(blocks, "messages: all messages must have non-empty content")
        answered = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
        require(set(answered) == set(waiting), "tool_use ids were found without tool_result blocks right after.")
        require(sum("tool_use_id" in block for block in blocks) == len(waiting), "Unexpected tool_use_id.")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        seen += waiting
        for block in blocks:
            require(block.get("text", "x").strip(), "text content blocks must contain non-whitespace text")
            if block["type"] == "thinking":
                signed = block["signature"] == seal("anthropic", block["thinking"])
                require(signed, "Invalid `signature` in `thinking` block")
    require(len(set(seen)) == len(seen), "tool_use ids must be unique")
    require(all(re.fullmatch(r"[a-zA-Z0-9_-]+", id) for id in seen), "tool_use.id: String should match pattern")


def _openai_common(body: Json, effort: str | None) -> None:
    for name in ("temperature", "top_p", "stop", "prompt_cache_retention"):
        require(name not in body, f"Unsupported parameter: '{name}'.", param=name, code="unsupported_parameter")
    require(effort not in ("none", "minimal"), f"Unsupported value: '{effort}'.", code="unsupported_value")


def _openai_chat(body: Json, path: str) -> None:
    _typed("chat", body)
    _openai_common(body, body.get("reasoning_effort"))
    require("max_tokens" not in body, "Unsupported parameter: 'max_tokens'.", param="max_tokens")
    require(not body.get("tools"), "Function tools with reasoning_effort are not supported.", param="reasoning_effort")
    require("parallel_tool_calls" not in body, "'parallel_tool_calls' is only allowed when 'tools' are specified.")
    for call in _calls(body["messages"]):
        require(len(call["id"]) <= 40, "String too long.", code="string_above_max_length")


def _openai_responses(body: Json) -> None:
    _typed("responses", body)
    _openai_common(body, body.get("reasoning", {}).get("effort"))
    require(body.get("max_output_tokens", 16) >= 16, "Integer below minimum value.", param="max_output_tokens")
    items = body["input"] if isinstance(body["input"], list) else []
    for item in items:
        require("_sw_" not in item.get("id", ""), f"Item with id '{item.get('id')}' not found.", status=404)
        require(len(item.get("call_id", "")) <= 64, "String too long.", code="string_above_max_length")
        if item.get("type") == "reasoning":
            readable = (item.get("encrypted_content") or "").startswith("openai/")
            require(readable, "The encrypted content could not be verified.", code="invalid_encrypted_content")
    calls, outputs = (
        sorted(item["call_id"] for item in items if item.get("type", "").endswith(end))
        for end in (("function_call", "tool_call"), "_call_output")
    )
    require(calls == outputs or "previous_response_id" in body, "No tool output found for function call.")
    require(len(set(calls)) == len(calls), "Duplicate call_id.")


def _google(body: Json, path: str) -> None:
    known = f"{COMMON} n stream_options max_completion_tokens reasoning_effort parallel_tool_calls user extra_body"
    for name in body:
        require(name in known.split(), f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.')
    _typed("chat", body, "extra_content", "name", "extra_body")
    messages = body["messages"]
    require(messages[-1]["role"] != "assistant", "Requests ending with a model turn are not supported.")
    require(all(m.get("name") for m in messages if m["role"] == "tool"), "function_response.name: cannot be empty.")
    require("'type': 'file'" not in str(messages), "Invalid content part type: file")
    start = max(n for n, message in enumerate(messages) if message["role"] == "user")
    for message in messages[start:]:
        for call in _calls([message])[:1]:
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            valid = signature in (seal("google"), "skip_thought_signature_validator")
            require(valid, "Function call is missing a thought_signature.")


def _mistral(body: Json, path: str) -> None:
    messages = body["messages"]
    known = f"{COMMON} n frequency_penalty parallel_tool_calls random_seed prediction prompt_cache_key top_k"
    by_role = {"system": "", "user": "", "assistant": "tool_calls prefix", "tool": "tool_call_id name"}
    extra = body.keys() - known.split()
    for message in messages:
        require(message["role"] in by_role, "union_tag_invalid", status=422)
        extra |= message.keys() - {"role", "content", *by_role[message["role"]].split()}
    extra |= {key for call in _calls(messages) for key in call} - {"id", "type", "function", "index"}
    require(not extra, f"extra_forbidden: Extra inputs are not permitted: {sorted(extra)}", status=422)
    # Its own part for a PDF has no place in OpenAI's types.
    if "document_url" not in str(messages):
        _typed("chat", body, "prefix", "top_k", "index")
    for call in _calls(messages):
        require(re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]), "Tool call id must have a length of 9.", code="3280")
    roles = [message["role"] for message in messages]
    for before, role in pairwise(roles):
        require(role in _MISTRAL_NEXT[before], f"Unexpected role '{role}' after role '{before}'", code="3230")
    require(roles[-1] != "assistant" or messages[-1].get("prefix"), "Expected last role User or Tool", code="3230")


def _deepseek(body: Json, path: str) -> None:
    _typed("chat", body, "reasoning_content", "prefix", "thinking")
    messages, thinks = body["messages"], body.get("thinking") != {"type": "disabled"}
    require(all(message["role"] != "developer" for message in messages), "unknown variant `developer`")
    require("'type': 'image_url'" not in str(messages), "unknown variant `image_url`, expected `text`")
    require(body.get("response_format", {}).get("type") != "json_schema", "This response_format type is unavailable")
    require(not (thinks and _forced(body)), "Thinking mode does not support this tool_choice")
    if messages[-1].get("prefix"):
        require("/beta/" in path, "prefix is only available when using beta api")
        require(not body.get("tools"), "Function call should not be used with prefix")
    for message in messages:
        passed = message.get("reasoning_content") or not message.get("tool_calls")
        require(passed or not thinks, "The `reasoning_content` in the thinking mode must be passed back to the API.")
