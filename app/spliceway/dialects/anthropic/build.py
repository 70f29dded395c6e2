"""A Messages request, written from the neutral form."""

from base64 import b64decode

from spliceway.dialects import fields
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.prompt import Format, Media, Part, Prompt, Text, Thought, ToolCall, ToolResult
from spliceway.dialects.schemas import Closed
from spliceway.dialects.tail import NUDGE
from spliceway.dialects.tools import Toolbox, arguments_object, parameters
from spliceway.dialects.values import invalid, present
from spliceway.wire import Json

# Messages requires a limit. This one is for a model whose ceiling is not known.
DEFAULT_LIMIT = 32_000
MAX_STRICT_TOOLS = 20
MAX_CACHE_MARKS = 4
JSON_RULE = "Answer with one JSON object and nothing else: no code fence and no remark."


def build(prompt: Prompt, draft: Draft) -> Json:
    toolbox = Toolbox(prompt, draft, search_filters=("allowed", "blocked"))
    system, messages = _conversation(prompt, toolbox, draft)
    form = None if draft.continues_text else prompt.format
    if form and form.schema is None:
        system.append({"type": "text", "text": JSON_RULE})
        draft.note("asked for JSON in the system prompt")
    tools, choice = _tools(toolbox, draft), _choice(toolbox)
    if found := toolbox.search:
        domains = {f"{kind}_domains": names for kind, names in found.domains.items()}
        tools = [{"type": "web_search_20250305", "name": "web_search", **domains}]
    if not tools and (tools := _tools_in(messages)):
        choice = {"type": "none"}
    _mark_for_cache(draft, tools, system, messages)
    thinking, effort = _thinking(prompt, draft)
    user = prompt.shared.get("safety_identifier") or prompt.shared.get("user")
    if any(not stop.strip() for stop in prompt.stop):
        unfit("its API takes no stop sequence that is only whitespace")
    for name in prompt.shared.keys() & {"service_tier", "prompt_cache_retention"}:
        draft.note(f"left out {name}")
    if prompt.verbosity:
        draft.note("left out verbosity")
    return prompt.sampling | present(
        max_tokens=prompt.limit or draft.quirks.max_output or DEFAULT_LIMIT,
        system=system or None,
        messages=messages,
        tools=tools or None,
        tool_choice=choice,
        stop_sequences=prompt.stop or None,
        thinking=thinking,
        output_config=present(effort=effort, format=form and _format(form, draft)) or None,
        # Anthropic refuses an id that looks like an email address.
        metadata={"user_id": user} if user and "@" not in user and len(user) <= 256 else None,
    )


def _conversation(prompt: Prompt, toolbox: Toolbox, draft: Draft) -> tuple[list[Json], list[Json]]:
    """System turns move to the top, where they keep their authority on every model."""
    system: list[Json] = []
    messages: list[Json] = []
    for turn in prompt.turns:
        blocks = [block for part in turn.parts if (block := _block(part, toolbox, draft))]
        if turn.role == "system":
            system += blocks
        elif messages and messages[-1]["role"] == turn.role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": turn.role, "content": blocks})
    if any(block["type"] != "text" for block in system):
        unfit("its API takes only text in a system prompt")
    for message in messages:
        if message["role"] == "user" and len(message["content"]) > 1:
            message["content"].sort(key=lambda block: block["type"] != "tool_result")
    if not messages or messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": [{"type": "text", "text": NUDGE}]})
    return system, messages


def _block(part: Part, toolbox: Toolbox, draft: Draft) -> Json | None:
    if isinstance(part, Text):
        if not part.text or part.text.isspace():
            return None
        block: Json = {"type": "text", "text": part.text}
    elif isinstance(part, ToolCall):
        block = {"type": "tool_use", "id": part.id, "name": toolbox.name(part), "input": arguments_object(part)}
    elif isinstance(part, ToolResult):
        content = [found for inner in part.parts if (found := _block(inner, toolbox, draft))]
        marks = [mark for found in content if (mark := found.pop("cache_control", None))]
        block = {"type": "tool_result", "tool_use_id": part.id}
        block |= present(
            content=content or None, is_error=part.error or None, cache_control=marks[0] if marks else None
        )
    elif isinstance(part, Thought):
        return _thought(part, draft)
    else:
        block = {"type": "image" if part.kind == "image" else "document", "source": _source(part)}
    if part.cache:
        block["cache_control"] = part.cache
    return block


def _thought(thought: Thought, draft: Draft) -> Json | None:
    """The seal keeps its tag here: `history` takes it off, as it does for a client of this API."""
    seal = draft.unseal(thought.seal)
    if seal and seal.kind == "redacted":
        return {"type": "redacted_thinking", "data": thought.seal}
    if seal or draft.quirks.reasoning_history == "require":
        return {"type": "thinking", "thinking": thought.text, "signature": thought.seal if seal else ""}
    draft.note("left out earlier reasoning")
    return None


def _source(part: Media) -> Json:
    if part.file_id:
        return {"type": "file", "file_id": part.file_id}
    if part.url:
        return {"type": "url", "url": part.url}
    if part.kind == "file" and part.mime.startswith("text/"):
        try:
            return {"type": "text", "media_type": "text/plain", "data": b64decode(part.data).decode(errors="replace")}
        except ValueError:
            invalid("file_data", "it is not base64")
    if part.kind == "file" and part.mime != "application/pdf":
        unfit("its API takes no files but PDF and text")
    return {"type": "base64", "media_type": part.mime.replace("/jpg", "/jpeg"), "data": part.data}


def _tools(toolbox: Toolbox, draft: Draft) -> list[Json]:
    tools: list[Json] = []
    room = 0 if "schema" in draft.quirks.lacks else MAX_STRICT_TOOLS
    for tool in toolbox.functions:
        schema, strict = parameters(tool), None
        if tool.strict:
            closed = Closed(schema)
            if room and not closed.loosened and not closed.impossible and "type" in closed.schema:
                schema, strict, room = closed.schema, True, room - 1
            else:
                draft.note("a tool's schema is not enforced")
        described = present(name=tool.name, description=tool.description, input_schema=schema)
        tools.append(described | present(strict=strict, cache_control=tool.cache))
    return tools


def _tools_in(messages: list[Json]) -> list[Json]:
    """Some hosts refuse tool history without tools, which is how agents ask for a summary."""
    names = {block["name"]: None for message in messages for block in message["content"] if "input" in block}
    return [{"name": name, "input_schema": {"type": "object"}} for name in names]


def _choice(toolbox: Toolbox) -> Json | None:
    mode, name = (toolbox.choice.mode, toolbox.choice.name) if toolbox.choice else ("auto", None)
    serial = True if toolbox.parallel is False and mode != "none" else None
    kind = "tool" if name else "any" if mode == "required" else mode
    return present(type=kind, name=name, disable_parallel_tool_use=serial) if kind != "auto" or serial else None


def _format(form: Format, draft: Draft) -> Json | None:
    if form.schema is None:
        return None
    closed = Closed(form.schema)
    if closed.impossible:
        unfit("it cannot enforce a schema that is recursive or has open objects")
    if closed.loosened:
        if form.strict and not draft.holds_state:
            unfit("it cannot enforce the bounds in a strict schema")
        draft.note("the schema's bounds are described, not enforced")
    return {"type": "json_schema", "schema": closed.schema}


def _thinking(prompt: Prompt, draft: Draft) -> tuple[Json | None, str | None]:
    """The `thinking` field and the effort. `adapt` brings them within what the model takes."""
    kinds, effort = draft.quirks.thinking or (), prompt.effort
    if effort == "none":
        return {"type": "disabled"}, None
    if "adaptive" in kinds and (effort or draft.quirks.reasons):
        # Newer models leave the text out unless asked, and a silent stream looks stalled.
        return {"type": "adaptive", "display": "summarized"}, effort
    if effort:
        return {"type": "enabled", "budget_tokens": prompt.budget or fields.BUDGETS.get(effort, 8192)}, None
    return None, None


def _mark_for_cache(draft: Draft, tools: list[Json], system: list[Json], messages: list[Json]) -> None:
    """A cache write costs extra, so the conversation is marked only if it is likely to go on."""
    blocks = [*tools, *system, *(block for message in messages for block in message["content"])]
    marked = [block for block in blocks if "cache_control" in block]
    for block in marked[:-MAX_CACHE_MARKS]:
        del block["cache_control"]
    if marked or not draft.quirks.auto_cache:
        return
    ends = (system or tools)[-1:]
    if tools or len(messages) > 1:
        ends += [block for block in messages[-1]["content"] if not block["type"].endswith("thinking")][-1:]
    for block in ends:
        block["cache_control"] = {"type": "ephemeral"}
