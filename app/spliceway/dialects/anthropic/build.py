"""A Messages request, written from the neutral form."""

from base64 import b64decode

from spliceway.dialects import claude, fields
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.prompt import Media, Part, Prompt, Text, Thought, ToolCall, ToolResult
from spliceway.dialects.tail import NUDGE
from spliceway.dialects.tools import Toolbox, arguments_object
from spliceway.dialects.values import invalid, present
from spliceway.wire import Json


def build(prompt: Prompt, draft: Draft) -> Json:
    toolbox = Toolbox(prompt, draft, search_filters=("allowed", "blocked"))
    system, messages = _conversation(prompt, toolbox, draft)
    form = None if draft.continues_text else prompt.format
    schema = claude.enforced_schema(form, draft) if form else None
    enforced = None if schema is None else {"type": "json_schema", "schema": schema}
    if form and not enforced:
        system.append({"type": "text", "text": fields.emulate_format(draft, form.schema)})
    tools, choice = _tools(toolbox, draft), _choice(toolbox)
    if found := toolbox.search:
        domains = {f"{kind}_domains": names for kind, names in found.domains.items()}
        tools = [{"type": "web_search_20250305", "name": "web_search", **domains}]
    if not tools and (tools := _tools_in(messages)):
        choice, draft.needs_whole_history = {"type": "none"}, True
    claude.mark_for_cache(draft, tools, system, messages)
    thinking, effort = claude.thinking_for(prompt, draft)
    user = prompt.shared.get("safety_identifier") or prompt.shared.get("user")
    for name in prompt.shared.keys() & {"service_tier", "prompt_cache_retention"}:
        draft.note(f"left out {name}")
    if prompt.verbosity:
        draft.note("left out verbosity")
    return prompt.sampling | present(
        system=system or None,
        messages=messages,
        max_tokens=prompt.limit or draft.quirks.max_output or claude.DEFAULT_LIMIT,
        tools=tools or None,
        tool_choice=choice,
        stop_sequences=prompt.stop or None,
        thinking=thinking,
        output_config=present(effort=effort, format=enforced) or None,
        # Anthropic refuses an id that looks like an email address.
        metadata={"user_id": user} if user and "@" not in user and len(user) <= 256 else None,
    )


def _conversation(prompt: Prompt, toolbox: Toolbox, draft: Draft) -> tuple[list[Json], list[Json]]:
    """A system turn that is not at the top stays in place, for `adapt` to fit."""
    system: list[Json] = []
    messages: list[Json] = []
    for turn in prompt.turns:
        blocks = [block for part in turn.parts if (block := _block(part, toolbox, draft))]
        if turn.role == "system" and any(block["type"] != "text" for block in blocks):
            unfit("its API takes only text in a system prompt")
        if turn.role == "system" and not messages:
            system += blocks
        elif messages and messages[-1]["role"] == turn.role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": turn.role, "content": blocks})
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
        block = {
            "type": "tool_use",
            "id": part.id,
            "name": toolbox.name(part),
            "input": arguments_object(part.arguments),
        }
    elif isinstance(part, ToolResult):
        block = _result(part, toolbox, draft)
    elif isinstance(part, Thought):
        return _thought(part, draft)
    else:
        block = {"type": "image" if part.kind == "image" else "document", "source": _source(part)}
    if part.cache:
        block["cache_control"] = part.cache
    return block


def _result(result: ToolResult, toolbox: Toolbox, draft: Draft) -> Json:
    """A cache mark may stand on a result, but not inside it."""
    block: Json = {"type": "tool_result", "tool_use_id": result.id}
    content = []
    for part in result.parts:
        if inner := _block(part, toolbox, draft):
            content.append(inner)
            if mark := inner.pop("cache_control", None):
                block.setdefault("cache_control", mark)
    if content:
        block["content"] = content
    if result.error:
        block["is_error"] = True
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
    return {"type": "base64", "media_type": part.true_mime.replace("/jpg", "/jpeg"), "data": part.data}


def _tools(toolbox: Toolbox, draft: Draft) -> list[Json]:
    return [
        present(
            name=tool.name,
            description=tool.description,
            input_schema=schema,
            strict=strict or None,
            cache_control=tool.cache,
        )
        for tool, (schema, strict) in zip(toolbox.functions, claude.tool_schemas(toolbox.functions, draft), strict=True)
    ]


def _tools_in(messages: list[Json]) -> list[Json]:
    """Some hosts refuse tool history without tools, which is how agents ask for a summary."""
    names = {block["name"]: None for message in messages for block in message["content"] if "input" in block}
    return [{"name": name, "input_schema": {"type": "object"}} for name in names]


def _choice(toolbox: Toolbox) -> Json | None:
    mode, name = (toolbox.choice.mode, toolbox.choice.name) if toolbox.choice else ("auto", None)
    serial = True if toolbox.parallel is False and mode != "none" else None
    kind = "tool" if name else "any" if mode == "required" else mode
    return present(type=kind, name=name, disable_parallel_tool_use=serial) if kind != "auto" or serial else None
