"""A Responses request, read into the neutral form."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder

from spliceway.dialects import fields
from spliceway.dialects.fields import FLAG, TEXT
from spliceway.dialects.prompt import (
    Choice,
    Format,
    Media,
    Prompt,
    Search,
    Text,
    Thought,
    Tool,
    ToolCall,
    ToolResult,
    media,
)
from spliceway.dialects.request import Request, read
from spliceway.dialects.values import convert, dicts, dig, invalid
from spliceway.wire import Json

_HANDLED = fields.names(
    """model stream stream_options input instructions tools tool_choice parallel_tool_calls text max_output_tokens
    reasoning include store client_metadata"""
)
# Tools that the client runs, but that only OpenAI's models know the schema of.
_BUILT_IN = fields.names("shell local_shell apply_patch computer computer_use_preview")
# The record of tools that ran at the provider. What the model made of them is in its messages.
HOSTED_ITEMS = fields.names(
    """web_search_call file_search_call code_interpreter_call image_generation_call mcp_list_tools mcp_call
    tool_search_call tool_search_output clock_call clock_call_output current_time_reminder reasoning_deadline"""
)
SEARCH = "tool_search"
"""A search that the client runs is the only way to its deferred tools, so other models get it as a function."""


class _Part(Struct, gc=False):
    type: str = "text"
    text: str = ""
    refusal: str = ""
    image_url: str | None = None
    detail: str | None = None
    file_id: str | None = None
    file_url: str | None = None
    file_data: str | None = None
    filename: str | None = None


class _Filters(Struct):
    allowed_domains: list[str] | None = None
    blocked_domains: list[str] | None = None


class _Tool(Struct):
    type: str
    name: str = ""
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    format: Json | None = None
    tools: "list[_Tool] | None" = None
    filters: _Filters | None = None
    external_web_access: bool | None = None
    execution: str | None = None


class _Item(Struct, gc=False):
    type: str | None = None
    role: str | None = None
    status: str | None = None
    content: str | list[_Part] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    output: Any = None
    tools: Any = None
    execution: str | None = None


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    name: str = "answer"
    description: str | None = None
    schema: Json | None = None
    strict: bool | None = None


class _TextOptions(Struct):
    format: _Format | None = None
    verbosity: str | None = None


class _Reasoning(Struct):
    effort: str | None = None
    summary: str | None = None


_INPUT: Decoder[str | list[_Item]] = Decoder(str | list[_Item])
_TOOLS = Decoder(list[_Tool])
_TEXT_OPTIONS = Decoder(_TextOptions)
_REASONING = Decoder(_Reasoning)
_NAMES = Decoder(list[str])


def parse(request: Request) -> Prompt:
    prompt = Prompt()
    if instructions := read(request, "instructions", TEXT):
        prompt.add("system", [Text(instructions)])
    _add_tools(prompt, read(request, "tools", _TOOLS) or [])
    items = read(request, "input", _INPUT) or []
    for item in [_Item(role="user", content=items)] if isinstance(items, str) else items:
        _add_item(prompt, item)
    if not prompt.turns and prompt.last_speaker != "user" and not prompt.obstacles:
        invalid("input", "it must hold at least one message")
    _choose(prompt, request.get("tool_choice"))
    prompt.parallel = read(request, "parallel_tool_calls", FLAG)
    prompt.limit = fields.read_limit(request, "max_output_tokens")
    text = read(request, "text", _TEXT_OPTIONS) or _TextOptions()
    if (form := text.format) and form.type != "text":
        prompt.format = Format(form.schema, form.name, form.description, bool(form.strict))
    reasoning = read(request, "reasoning", _REASONING) or _Reasoning()
    prompt.effort, prompt.summary, prompt.verbosity = reasoning.effort, bool(reasoning.summary), text.verbosity
    if "message.output_text.logprobs" in (read(request, "include", _NAMES) or ()):
        prompt.obstacles.append("logprobs are not carried between APIs")
    fields.read_common(request, prompt, _HANDLED)
    return prompt


def _add_item(prompt: Prompt, item: _Item) -> None:
    kind = item.type or "message"
    if kind == "message":
        role: Any = "system" if item.role == "developer" else item.role
        if role not in ("system", "user", "assistant"):
            invalid("input", "a message's `role` must be user, assistant, system or developer")
        prompt.add(role, _parts(prompt, item.content))
    elif kind in ("function_call", "custom_tool_call"):
        arguments = {"input": item.input} if kind == "custom_tool_call" else item.arguments or ""
        if not item.name or not isinstance(arguments, str | dict):
            invalid("input", "a tool call needs a `name`, and `arguments` as a string")
        prompt.add("assistant", [ToolCall(item.call_id or "", item.name, arguments, item.namespace)])
    elif kind in ("function_call_output", "custom_tool_call_output"):
        output = item.output if isinstance(item.output, str) else _convert(item.output or [], list[_Part])
        parts = _parts(prompt, output)
        prompt.add("user", parts if item.call_id is None else [ToolResult(item.call_id, parts)])
    elif kind == "reasoning":
        pieces = item.summary or (item.content if isinstance(item.content, list) else [])
        seal = "" if item.status == "incomplete" else item.encrypted_content or ""
        prompt.add("assistant", [Thought("\n\n".join([piece.text for piece in pieces]), seal)])
    elif kind == "tool_search_call" and item.execution == "client":
        arguments = item.arguments if isinstance(item.arguments, str | dict) else {}
        prompt.add("assistant", [ToolCall(item.call_id or "", SEARCH, arguments)])
    elif kind in ("additional_tools", "tool_search_output"):
        _add_tools(prompt, tools := _convert(item.tools or [], list[_Tool]))
        if item.execution == "client":
            found = ", ".join(member.name for tool in tools for member in tool.tools or [tool]) or "none"
            prompt.add("user", [ToolResult(item.call_id or "", [Text(f"Tools found and loaded: {found}.")])])
    elif kind in HOSTED_ITEMS:
        prompt.note("left out earlier hosted tool calls")
    else:
        prompt.obstacles.append("the input holds a kind of item that only OpenAI takes")


def _convert(value: object, kind: Any) -> Any:
    return convert(value, kind, "input", "an item's `output` or `tools`")


def _parts(prompt: Prompt, content: str | list[_Part] | None) -> list[Any]:
    if isinstance(content, str):
        return [Text(content)] if content else []
    parts: list[Text | Media] = []
    for part in content or ():
        if part.type in ("input_text", "output_text", "text", "refusal"):
            parts.append(Text(part.text or part.refusal))
        elif part.type in ("input_image", "input_file"):
            kind: Any = "image" if part.type == "input_image" else "file"
            if link := part.image_url or part.file_url or part.file_data:
                parts.append(media(kind, link, part.filename, part.detail))
            else:
                parts.append(Media(kind, file_id=part.file_id or invalid("input", f"an `{part.type}` part is empty")))
        else:
            prompt.obstacles.append("the request holds a kind of content that its API does not take")
    return parts


def _add_tools(prompt: Prompt, tools: list[_Tool], within: _Tool | None = None) -> None:
    for tool in tools:
        if tool.type in ("function", "custom"):
            name = tool.name or invalid("tools", "a tool has no `name`")
            grammar = tool.format if dig(tool.format, "type") == "grammar" else None
            found = Tool(
                name, tool.description, tool.parameters, bool(tool.strict), None, tool.type == "custom", grammar
            )
            found.encrypted = _unmark_encrypted(dig(tool.parameters, "properties"))
            if within:
                found.namespace = within.name
                found.description = "\n\n".join(filter(None, (within.description, tool.description))) or None
            prompt.tools.append(found)
        elif tool.type == "namespace":
            _add_tools(prompt, tool.tools or [], tool)
        elif tool.type == SEARCH and tool.execution == "client":
            # Of two tools with one name the later stays, and that should be the client's own function.
            prompt.tools.insert(0, Tool(SEARCH, tool.description, tool.parameters, search=True))
        elif tool.type.startswith("web_search"):
            filters, live = tool.filters or _Filters(), tool.external_web_access is not False
            prompt.search = Search.within(filters.allowed_domains, filters.blocked_domains, live=live)
        elif tool.type in _BUILT_IN:
            prompt.obstacles.append("the request offers a built-in tool that only OpenAI's models know")
        else:
            prompt.note("left out a hosted tool")


def _unmark_encrypted(arguments: object) -> bool:
    """Take off the mark that asks OpenAI to encrypt an argument. True if there was one."""
    marked = [each for each in dicts([*arguments.values()]) if "encrypted" in each] if type(arguments) is dict else []
    return True in [each.pop("encrypted") for each in marked]


def _choose(prompt: Prompt, choice: Any) -> None:
    kind, name, namespace = dig(choice, "type"), dig(choice, "name"), dig(choice, "namespace")
    if choice in ("auto", "none", "required"):
        prompt.choice = Choice(choice)
    elif kind in ("function", "custom") and isinstance(name, str):
        prompt.choice = Choice("required", name, namespace if isinstance(namespace, str) else None)
    elif kind == "allowed_tools":
        names = [tool["name"] for tool in dicts(choice.get("tools")) if tool.get("name")]
        prompt.tools = [tool for tool in prompt.tools if tool.name in names or tool.namespace in names]
        prompt.choice = Choice("required" if choice.get("mode") == "required" else "auto")
    elif str(kind).startswith("web_search") and prompt.search and not prompt.tools:
        prompt.choice = Choice("required")
    elif isinstance(kind, str) and kind not in ("function", "custom"):
        prompt.obstacles.append("the request forces a hosted tool that it lacks")
    elif choice is not None:
        invalid("tool_choice", "it must be `auto`, `none`, `required` or a named tool")
