"""A chat request, read into the neutral form."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder

from spliceway.dialects import fields
from spliceway.dialects.fields import FLAG, OBJECT, TEXT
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
from spliceway.dialects.values import dicts, dig, invalid
from spliceway.wire import Json

_HANDLED = fields.names(
    """model stream stream_options messages tools tool_choice parallel_tool_calls response_format max_tokens stop
    max_completion_tokens reasoning_effort reasoning thinking verbosity continue_final_message add_generation_prompt
    functions function_call"""
)


class _Image(Struct):
    url: str
    detail: str | None = None


class _File(Struct):
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


class _Part(Struct, gc=False):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: _Image | str | None = None
    file: _File | None = None
    document_url: str | None = None
    document_name: str | None = None
    cache_control: Json | None = None


class _Invocation(Struct, gc=False):
    name: str
    arguments: str | Json | None = None
    input: str = ""


class _Call(Struct, gc=False):
    id: str | None = None
    function: _Invocation | None = None
    custom: _Invocation | None = None
    extra_content: Any = None
    cache_control: Json | None = None


class _Message(Struct, gc=False):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None
    name: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    function_call: _Invocation | None = None
    audio: Any = None
    cache_control: Json | None = None


class _Definition(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    format: Json | None = None


class _Tool(Struct):
    type: str = "function"
    function: _Definition | None = None
    custom: _Definition | None = None
    cache_control: Json | None = None


class _Schema(Struct):
    name: str = "answer"
    description: str | None = None
    schema: Json | None = None
    strict: bool | None = None


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


_MESSAGES = Decoder(list[_Message])
_TOOLS = Decoder(list[_Tool])
_FUNCTIONS = Decoder(list[_Definition])
_LEGACY_ID = "call_function"
_FORMAT = Decoder(_Format)
_STOP: Decoder[str | list[str]] = Decoder(str | list[str])


def parse(request: Request) -> Prompt:
    prompt = Prompt()
    for message in read(request, "messages", _MESSAGES) or invalid("messages", "it must hold at least one message"):
        _add_message(prompt, message)
    for tool in read(request, "tools", _TOOLS) or ():
        _add_tool(prompt, tool)
    legacy = read(request, "functions", _FUNCTIONS) or ()
    for function in legacy:
        _add_tool(prompt, _Tool(function=function))
    _choose(prompt, request.get("tool_choice") or legacy_choice(request))
    prompt.parallel = False if legacy else read(request, "parallel_tool_calls", FLAG)
    prompt.format = read_format(request)
    prompt.limit = fields.read_limit(request, "max_completion_tokens") or fields.read_limit(request, "max_tokens")
    stop = read(request, "stop", _STOP) or []
    prompt.stop = [stop] if isinstance(stop, str) else stop
    effort = read(request, "reasoning_effort", TEXT) or dig(request.get("reasoning"), "effort")
    prompt.effort = effort if isinstance(effort, str) else None
    fields.read_thinking(read(request, "thinking", OBJECT) or {}, prompt)
    prompt.verbosity = read(request, "verbosity", TEXT)
    # With these options the model always searches, which only a request with no other tool can be made to do.
    searches = request.get("web_search_options") is not None and not prompt.tools
    if searches:
        prompt.search = Search({})
    fields.read_common(request, prompt, _HANDLED | {"web_search_options"} if searches else _HANDLED)
    return prompt


def _add_message(prompt: Prompt, message: _Message) -> None:
    role, parts = message.role, _content(prompt, message.content)
    if role == "function":
        # Legacy calls have no ids. Each result answers the call before it, and `CallIds` tells the calls apart.
        parts = [ToolResult(_LEGACY_ID, parts)]
    elif role == "tool":
        if message.tool_call_id is None:
            invalid("messages", "a tool message has no `tool_call_id`")
        parts = [ToolResult(message.tool_call_id, parts)]
    elif role == "assistant":
        if message.audio:
            prompt.obstacles.append("the history holds audio, which only chat takes")
        if message.refusal:
            parts.append(Text(message.refusal))
        parts += map(_call, message.tool_calls or ())
        if (legacy := message.function_call) and legacy.name:
            parts.append(ToolCall(_LEGACY_ID, legacy.name, legacy.arguments or ""))
    elif message.name and role == "user" and parts and type(parts[0]) is Text:
        parts[0].text = f"{message.name}: {parts[0].text}"
    if message.cache_control and parts:
        parts[-1].cache = message.cache_control
    if role == "assistant":
        prompt.add(role, [Thought(message.reasoning_content), *parts] if message.reasoning_content else parts)
    else:
        prompt.add("system" if role in ("system", "developer") else "user", parts)


def _content(prompt: Prompt, content: str | list[_Part] | None) -> list[Any]:
    if isinstance(content, str):
        return [Text(content)] if content else []
    parts: list[Text | Media] = []
    for part in content or ():
        if found := _part(prompt, part):
            found.cache = part.cache_control
            parts.append(found)
    return parts


def _part(prompt: Prompt, part: _Part) -> Text | Media | None:
    if part.type in ("text", "refusal"):
        return Text(part.text or part.refusal or "")
    if part.type == "image_url":
        image = part.image_url or invalid("messages", "an image part has no `image_url`")
        return media("image", image) if isinstance(image, str) else media("image", image.url, detail=image.detail)
    if part.type == "file":
        if part.file and part.file.file_id:
            return Media("file", file_id=part.file.file_id)
        if not part.file or not part.file.file_data:
            invalid("messages", "a file part has neither `file_data` nor `file_id`")
        return media("file", part.file.file_data, part.file.filename)
    if part.type == "document_url" and part.document_url:
        return media("file", part.document_url, part.document_name)
    if part.type in ("thinking", "redacted_thinking", "reasoning"):
        prompt.note("left out earlier reasoning")
    else:
        what = "audio" if part.type == "input_audio" else "a kind of content"
        prompt.obstacles.append(f"the request holds {what} that its API does not take")
    return None


def _call(call: _Call) -> ToolCall:
    held = call.extra_content and dig(call.extra_content, "google", "thought_signature")
    signature = held if isinstance(held, str) else ""
    if call.custom:
        return ToolCall(call.id or "", call.custom.name, {"input": call.custom.input}, signature=signature)
    function = call.function or invalid("messages", "a tool call has no `function`")
    return ToolCall(
        call.id or "", function.name, function.arguments or "", cache=call.cache_control, signature=signature
    )


def _add_tool(prompt: Prompt, tool: _Tool) -> None:
    if function := tool.function:
        strict = bool(function.strict)
        prompt.tools.append(
            Tool(function.name, function.description, function.parameters, strict, cache=tool.cache_control)
        )
    elif custom := tool.custom:
        grammar = dig(custom.format, "grammar")
        grammar = grammar if isinstance(grammar, dict) else None
        prompt.tools.append(Tool(custom.name, custom.description, custom=True, grammar=grammar))
    elif tool.type in ("function", "custom"):
        invalid("tools", f"a {tool.type} tool has no `{tool.type}`")
    elif "search" in tool.type:
        prompt.search = Search({})
    else:
        prompt.note("left out a hosted tool")


def _name(choice: object) -> Any:
    return dig(choice, "function", "name") or dig(choice, "custom", "name")


def _choose(prompt: Prompt, choice: Any) -> None:
    if choice in ("auto", "none", "required", "any"):
        prompt.choice = Choice("required" if choice == "any" else choice)
    elif isinstance(_name(choice), str):
        prompt.choice = Choice("required", _name(choice))
    elif dig(choice, "type") == "allowed_tools":
        names = [_name(tool) for tool in dicts(dig(choice, "allowed_tools", "tools"))]
        prompt.tools = [tool for tool in prompt.tools if tool.name in names]
        prompt.choice = Choice("required" if dig(choice, "allowed_tools", "mode") == "required" else "auto")
    elif choice is not None:
        invalid("tool_choice", "it must be `auto`, `none`, `required` or a named tool")


def legacy_choice(request: Request) -> Any:
    """`function_call`, as the `tool_choice` that has replaced it."""
    choice = request.get("function_call")
    return {"type": "function", "function": choice} if isinstance(choice, dict) else choice


def read_format(request: Request) -> Format | None:
    form = read(request, "response_format", _FORMAT)
    if form is None or form.type == "text":
        return None
    if form.type == "json_object":
        return Format(None)
    inner = form.json_schema or invalid("response_format", "it has no `json_schema`")
    return Format(inner.schema, inner.name, inner.description, bool(inner.strict))
