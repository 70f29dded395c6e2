"""A Messages request, read into the neutral form."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder

from spliceway.dialects import fields
from spliceway.dialects.anthropic.system import UNTIL_NEXT_USER, tool_notice, without_billing_line
from spliceway.dialects.claude import BUILT_IN, UNKNOWN_BUILT_IN
from spliceway.dialects.fields import COUNT, OBJECT
from spliceway.dialects.prompt import Choice, Format, Media, Prompt, Search, Text, Thought, Tool, ToolCall, ToolResult
from spliceway.dialects.request import Request, read
from spliceway.dialects.values import convert, dig, invalid
from spliceway.wire import Json

_HANDLED = fields.names(
    """model stream messages system tools tool_choice max_tokens stop_sequences thinking output_config output_format
    metadata cache_control"""
)


class _Source(Struct, gc=False):
    type: str
    media_type: str = ""
    data: str = ""
    url: str = ""
    file_id: str = ""
    content: Any = None


class _Block(Struct, gc=False):
    type: str
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    data: str = ""
    id: str = ""
    name: str = ""
    input: Json | None = None
    tool_use_id: str = ""
    tool_name: str = ""
    is_error: bool | None = None
    content: Any = None
    """Its shape depends on the block, and hosted tools have many."""
    source: _Source | str | None = None
    title: str | None = None
    context: str | None = None
    tool: Any = None
    tool_changes: Any = None
    cache_control: Json | None = None


class _Tool(Struct):
    name: str = ""
    type: str | None = None
    description: str | None = None
    input_schema: Json | None = None
    strict: bool | None = None
    allowed_domains: list[str] | None = None
    blocked_domains: list[str] | None = None
    cache_control: Json | None = None


class _Choice(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class _Format(Struct):
    schema: Json


class _Output(Struct):
    effort: str | None = None
    format: _Format | None = None


class _Message(Struct, gc=False):
    role: Literal["user", "assistant", "system"]
    content: str | list[_Block]
    clear_at: str | None = None
    output_config: _Output | None = None


_MESSAGES = Decoder(list[_Message])
_SYSTEM: Decoder[str | list[_Block]] = Decoder(str | list[_Block])
_TOOLS = Decoder(list[_Tool])
_CHOICE = Decoder(_Choice)
_STOP = Decoder(list[str])
_OUTPUT = Decoder(_Output)
_FORMAT = Decoder(_Format)


def parse(request: Request) -> Prompt:
    prompt = Prompt()
    system = _parts(prompt, read(request, "system", _SYSTEM) or [])
    if system and type(system[0]) is Text:
        system[0].text = without_billing_line(system[0].text)
    prompt.add("system", system)
    prompt.cache = read(request, "cache_control", OBJECT)
    _add_messages(
        prompt, read(request, "messages", _MESSAGES) or invalid("messages", "it must hold at least one message")
    )
    _add_tools(prompt, read(request, "tools", _TOOLS) or [], read(request, "tool_choice", _CHOICE))
    output = read(request, "output_config", _OUTPUT) or _Output()
    if form := output.format or read(request, "output_format", _FORMAT):
        prompt.format = Format(form.schema, strict=True)
    prompt.limit = fields.read_limit(request, "max_tokens")
    if read(request, "max_tokens", COUNT) == 0:
        prompt.obstacles.append("a limit of 0 only warms Anthropic's cache")
    prompt.stop = read(request, "stop_sequences", _STOP) or []
    prompt.effort = prompt.effort or output.effort
    fields.read_thinking(read(request, "thinking", OBJECT) or {}, prompt)
    fields.read_common(request, prompt, _HANDLED, shared=frozenset())
    return prompt


def _add_messages(prompt: Prompt, messages: list[_Message]) -> None:
    last_user = next((index for index in reversed(range(len(messages))) if messages[index].role == "user"), 0)
    for index, message in enumerate(messages):
        if message.role == "system":
            prompt.effort = (message.output_config and message.output_config.effort) or prompt.effort
            if message.clear_at == UNTIL_NEXT_USER and index < last_user:
                continue
        prompt.add(message.role, _parts(prompt, message.content, message.role))


def is_hosted(kind: str) -> bool:
    """Whether a block records the provider's own work: a tool that it listed or ran, or a change of model."""
    return kind.endswith(("_tool_use", "_tool_result")) or kind in ("mcp_tool_listing", "fallback")


def _parts(prompt: Prompt, content: str | list[_Block], role: str = "") -> list[Any]:
    if isinstance(content, str):
        return [Text(content)] if content else []
    parts: list[Any] = []
    for block in content:
        kind = block.type
        if kind == "text":
            parts.append(Text(block.text, block.cache_control))
        elif kind == "tool_use" and role == "assistant":
            parts.append(ToolCall(block.id, block.name, block.input or {}, cache=block.cache_control))
        elif kind == "tool_result" and role == "user":
            parts.append(
                ToolResult(block.tool_use_id, _inner(prompt, block.content), bool(block.is_error), block.cache_control)
            )
        elif kind in ("thinking", "redacted_thinking") and role == "assistant":
            parts.append(
                Thought(block.thinking, block.signature or block.data, "redacted" if block.data else "signature")
            )
        elif kind in ("tool_use", "tool_result", "thinking", "redacted_thinking"):
            invalid("messages", f"a `{kind}` block is in the wrong turn")
        else:
            parts += _rare(prompt, block)
    return parts


def _inner(prompt: Prompt, content: Any) -> list[Any]:
    if isinstance(content, str):
        return [Text(content)]
    return _parts(prompt, convert(content or [], list[_Block], "messages", "a block's `content`"))


def _rare(prompt: Prompt, block: _Block) -> list[Any]:
    kind, source = block.type, block.source
    if kind in ("image", "document"):
        if not isinstance(source, _Source):
            invalid("messages", f"the `source` of a block of type `{kind}` must be an object")
        about = [Text(text) for text in (block.title, block.context) if text]
        if source.type in ("text", "content"):
            return [*about, *_inner(prompt, source.data or source.content)]
        what: Any = "image" if kind == "image" else "file"
        return [
            *about,
            Media(what, source.media_type, source.data, source.url, source.file_id, cache=block.cache_control),
        ]
    if kind == "search_result":
        return [Text(f"{block.title} ({source})"), *_inner(prompt, block.content)]
    if kind == "tool_reference":
        return [Text(f"The tool {block.tool_name} is available.")]
    if kind in ("tool_addition", "tool_removal"):
        if definition := dig(block.tool, "definition"):
            _add_tools(prompt, [convert(definition, _Tool, "messages", "a tool's `definition`")], None)
        return [Text(notice)] if (notice := tool_notice(kind, block.tool)) else []
    if kind == "container_upload":
        prompt.obstacles.append("the request names a file that only its provider holds")
        return []
    if kind == "compaction":
        return [*_inner(prompt, block.content), *_inner(prompt, block.tool_changes)]
    if is_hosted(kind):
        prompt.note("left out earlier hosted tool calls")
    else:
        prompt.obstacles.append("the request holds a kind of block that only Messages takes")
    return []


def _add_tools(prompt: Prompt, tools: list[_Tool], choice: _Choice | None) -> None:
    for tool in tools:
        if tool.type in (None, "custom"):
            name = tool.name or invalid("tools", "a tool has no `name`")
            prompt.tools.append(
                Tool(name, tool.description, tool.input_schema, bool(tool.strict), cache=tool.cache_control)
            )
        elif str(tool.type).startswith(BUILT_IN):
            prompt.obstacles.append(UNKNOWN_BUILT_IN)
        elif str(tool.type).startswith("web_search") and (len(tools) == 1 or not choice or choice.name != tool.name):
            prompt.search = Search.within(tool.allowed_domains, tool.blocked_domains)
        elif choice and choice.type == "tool" and choice.name == tool.name:
            prompt.obstacles.append("the request forces a hosted tool that it lacks")
        else:
            prompt.note("left out a hosted tool")
    if choice:
        mode: Any = "required" if choice.type in ("any", "tool") else choice.type
        prompt.choice = Choice(
            mode, choice.name if choice.type == "tool" and (prompt.tools or not prompt.search) else None
        )
        prompt.parallel = False if choice.disable_parallel_tool_use else None
