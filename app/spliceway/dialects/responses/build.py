"""A Responses request, written from the neutral form."""

from typing import Any

from spliceway.dialects import fields
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.prompt import Choice, Format, Media, Prompt, Text, Thought, ToolCall, ToolResult, Turn, text_of
from spliceway.dialects.schemas import openai_format, openai_function
from spliceway.dialects.tools import Toolbox, arguments_text
from spliceway.dialects.values import present
from spliceway.wire import Json

MIN_LIMIT = 16


def build(prompt: Prompt, draft: Draft) -> Json:
    if prompt.stop:
        fields.emulate_stop(draft, prompt.stop)
    reasons = fields.will_reason(draft, prompt.effort) and draft.quirks.efforts != []
    summary = "auto" if prompt.summary and reasons else None
    verbosity = prompt.verbosity if "verbosity" in draft.quirks.takes else None
    body = conversation(prompt, draft) | present(
        max_output_tokens=prompt.limit and max(prompt.limit, MIN_LIMIT),
        text=present(
            format=_format(prompt.format, draft) if prompt.format and not draft.continues_text else None,
            verbosity=verbosity,
        )
        or None,
        reasoning=present(effort=prompt.effort, summary=summary) or None,
        include=["reasoning.encrypted_content"] if reasons and draft.request.dialect.keeps_seals else None,
        store=False,
    )
    draft.fields = body | prompt.sampling | prompt.shared
    fields.leave_out(draft, [name for name in ("top_k", *prompt.shared) if name not in draft.quirks.takes])
    return draft.fields


def conversation(prompt: Prompt, draft: Draft) -> Json:
    """The input and the tools, with nothing but messages, reasoning and function calls."""
    toolbox = Toolbox(prompt, draft, search_filters=("allowed",))
    # Responses makes a function strict unless it is told not to.
    tools = [{"type": "function", "strict": False} | openai_function(tool, draft) for tool in toolbox.functions]
    if found := toolbox.search:
        filters = {"allowed_domains": found.domains["allowed"]} if found.domains else None
        tools = [present(type="web_search", filters=filters)]
    return present(
        input=[item for turn in prompt.turns for item in _items(turn, toolbox, draft)],
        tools=tools or None,
        tool_choice=toolbox.choice and _choice(toolbox.choice),
        parallel_tool_calls=toolbox.parallel,
    )


def _items(turn: Turn, toolbox: Toolbox, draft: Draft) -> list[Json]:
    items: list[Json] = []
    said: list[Any] = []
    for part in turn.parts:
        if type(part) is ToolResult:
            output = _content([Text("Error:"), *part.parts] if part.error else part.parts)
            items.append({"type": "function_call_output", "call_id": part.id, "output": output})
        elif type(part) is ToolCall:
            items += _message(turn.role, said)
            name, arguments = toolbox.name(part), arguments_text(part.arguments)
            items.append({"type": "function_call", "call_id": part.id, "name": name, "arguments": arguments})
        elif type(part) is Thought:
            items += _message(turn.role, said)
            # `history` takes the tag off and restores the id, or leaves the item out.
            summary = [{"type": "summary_text", "text": part.text}] if part.text else []
            sealed = draft.unseal(part.seal) or not draft.translated
            items.append({"type": "reasoning", "summary": summary, "encrypted_content": part.seal if sealed else None})
        else:
            said.append(part)
    return items + _message(turn.role, said)


def _message(role: str, said: list[Any]) -> list[Json]:
    """Empties `said` into a message."""
    content = _content(said)
    said.clear()
    if role == "assistant" and not isinstance(content, str):
        unfit("its API takes no image or file in an assistant turn")
    return [{"type": "message", "role": role, "content": content}] if content else []


def _content(parts: list[Any]) -> str | list[Json]:
    return [_part(part) for part in parts] if any(type(part) is Media for part in parts) else text_of(parts)


def _part(part: Text | Media) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    if part.kind == "image":
        source = {"file_id": part.file_id} if part.file_id else {"image_url": part.link}
        return {"type": "input_image", "detail": part.detail or "auto", **source}
    if part.data:
        return {"type": "input_file", "filename": part.name or "document.pdf", "file_data": part.link}
    return {"type": "input_file"} | ({"file_id": part.file_id} if part.file_id else {"file_url": part.url})


def _choice(choice: Choice) -> Json | str:
    return {"type": "function", "name": choice.name} if choice.name else choice.mode


def _format(form: Format, draft: Draft) -> Json:
    return {"type": "json_object"} if form.schema is None else {"type": "json_schema"} | openai_format(form, draft)
