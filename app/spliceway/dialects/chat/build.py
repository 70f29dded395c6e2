"""A chat request, written from the neutral form."""

from typing import Any

from spliceway.dialects import fields
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.prompt import Choice, Format, Media, Prompt, Text, Thought, ToolCall, ToolResult, Turn, text_of
from spliceway.dialects.schemas import openai_format, openai_function
from spliceway.dialects.tools import Toolbox, arguments_text
from spliceway.dialects.values import present
from spliceway.wire import Json


def build(prompt: Prompt, draft: Draft) -> Json:
    toolbox, takes = Toolbox(prompt, draft), draft.quirks.takes
    messages: list[Json] = []
    marks = draft.quirks.cache_marks
    for turn in prompt.turns:
        if turn.role == "assistant":
            messages += _assistant(turn, toolbox, draft)
        elif turn.role == "user":
            messages += _user(turn, marks)
        elif all(type(part) is Text for part in turn.parts):
            messages.append({"role": "system", "content": _texts(turn.parts, marks)})
        else:
            unfit("its API takes only text in a system message")
    optional = present(**prompt.shared, top_k=prompt.sampling.get("top_k"), verbosity=prompt.verbosity)
    body = present(
        messages=messages,
        tools=[{"type": "function", "function": openai_function(tool, draft)} for tool in toolbox.functions] or None,
        tool_choice=_choice(toolbox.choice) if toolbox.choice and toolbox.functions else None,
        web_search_options={} if toolbox.search else None,
        parallel_tool_calls=False if toolbox.parallel is False else None,
        response_format=None if draft.continues_text else answer_format(prompt.format, draft),
        cache_control=prompt.cache if marks else None,
        max_tokens=prompt.limit,
        stop=prompt.stop or None,
        reasoning_effort=prompt.effort,
        stream_options={"include_usage": True} if draft.request.stream else None,
    )
    draft.fields = body | prompt.sampling | optional
    fields.leave_out(draft, [name for name in optional if name not in takes])
    return draft.fields


def _assistant(turn: Turn, toolbox: Toolbox, draft: Draft) -> list[Json]:
    text = text_of(turn.parts)
    calls = [
        {
            "id": part.id,
            "type": "function",
            "function": {"name": toolbox.name(part), "arguments": arguments_text(part.arguments)},
        }
        for part in turn.parts
        if type(part) is ToolCall
    ]
    if any(type(part) is Media for part in turn.parts):
        unfit("its API takes no image or file in an assistant turn")
    message: Json = {"role": "assistant", "content": _texts(turn.parts, draft.quirks.cache_marks) or None}
    if calls:
        message["tool_calls"] = calls
    if thoughts := [part.text for part in turn.parts if type(part) is Thought]:
        if draft.quirks.reasoning_history == "require":
            message["reasoning_content"] = "\n\n".join(thoughts)
        else:
            draft.note("left out earlier reasoning")
    return [message] if text or calls else []


def _user(turn: Turn, marks: bool) -> list[Json]:
    """A tool message holds only text, so a result's images follow in the user's message."""
    messages: list[Json] = []
    shown: list[Any] = []
    for part in turn.parts:
        if type(part) is not ToolResult:
            shown.append(part)
            continue
        text = text_of(part.parts)
        if attached := [inner for inner in part.parts if type(inner) is Media]:
            shown += [Text("Attached to the tool's result:"), *attached]
            text = text or "See the attachment below."
        said = Text(f"Error: {text}" if part.error else text, part.cache)
        messages.append({"role": "tool", "tool_call_id": part.id, "content": _texts([said], marks)})
    if any(type(part) is Media for part in shown):
        messages.append({"role": "user", "content": [_marked(part, marks) for part in shown]})
    elif shown:
        messages.append({"role": "user", "content": _texts(shown, marks)})
    return messages


def _texts(parts: list[Any], marks: bool) -> str | list[Json]:
    """One string, unless there are cache `marks` to keep."""
    if marks and any(type(part) is Text and part.cache and part.text for part in parts):
        return [_marked(part, marks) for part in parts if type(part) is Text and part.text]
    return text_of(parts)


def _marked(part: Text | Media, marks: bool) -> Json:
    return _part(part) | {"cache_control": part.cache} if marks and part.cache else _part(part)


def _part(part: Text | Media) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if part.kind == "image":
        if part.file_id:
            unfit("its API takes no image by file id")
        return {"type": "image_url", "image_url": present(url=part.link, detail=part.detail)}
    if part.url:
        unfit("its API takes no file by URL")
    inline = {"filename": part.name or "document.pdf", "file_data": part.link}
    return {"type": "file", "file": {"file_id": part.file_id} if part.file_id else inline}


def _choice(choice: Choice) -> Json | str:
    return {"type": "function", "function": {"name": choice.name}} if choice.name else choice.mode


def answer_format(form: Format | None, draft: Draft) -> Json | None:
    if form is None:
        return None
    if form.schema is None:
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": openai_format(form, draft)}
