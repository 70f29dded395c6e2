"""A Converse request, written from the neutral form. `translation` describes the flat body that this makes."""

from spliceway import wire
from spliceway.dialects import claude, fields, params, search, translation
from spliceway.dialects.converse import models
from spliceway.dialects.converse.blocks import Blocks, marked
from spliceway.dialects.draft import Draft
from spliceway.dialects.prompt import Choice, Prompt, Tool
from spliceway.dialects.tools import CallIds, Toolbox
from spliceway.dialects.values import present
from spliceway.wire import Json

_GPT_OSS_EFFORTS = {"none": "low", "minimal": "low", "low": "low", "medium": "medium"}


def build(prompt: Prompt, draft: Draft) -> Json:
    prompt = params.with_settings(prompt, draft.target.params)
    toolbox, instructions = Toolbox(prompt, draft), list[str]()
    if toolbox.search:
        search.do_without(draft)
    choice = translation.tool_choice(toolbox, draft, instructions)
    # The only way to forbid calls is to offer no tools.
    tools = [] if choice.mode == "none" else _tools(toolbox.functions, draft)
    form = _format(prompt, draft, instructions)
    ids = CallIds("nine" if draft.quirks.tool_ids == "nine" else "long_word")
    texts, turns = translation.conversation(prompt, draft, instructions, ids)
    system = [marked({"text": part.text}, part.cache) for part in texts]
    messages = Blocks(toolbox, draft, has_tools=bool(tools)).messages(turns)
    if prompt.cache and messages[-1]["role"] == "user":
        messages[-1]["content"][-1].setdefault("cache_control", prompt.cache)
    claude.mark_for_cache(draft, tools, system, messages)
    # Of the others, some refuse stop sequences and some leave them in the answer. Claude refuses a blank one.
    takes_stop = models.is_claude(draft) and all(str(each).strip() for each in prompt.stop)
    body = translation.settings(prompt, draft, takes_stop=takes_stop) | present(
        messages=messages, system=system or None, tools=tools or None, tool_choice=_choice(choice), format=form
    )
    return _for_claude(prompt, draft) | body if models.is_claude(draft) else body | _for_others(prompt, draft)


def _tools(functions: list[Tool], draft: Draft) -> list[Json]:
    tools = []
    for tool, (schema, strict) in zip(functions, claude.tool_schemas(functions, draft), strict=True):
        described = present(name=tool.name, description=tool.description or None, inputSchema={"json": schema})
        tools.append(marked({"toolSpec": described | present(strict=strict or None)}, tool.cache))
    return tools


def _choice(choice: Choice) -> Json | None:
    if choice.mode != "required":
        return None
    return {"tool": {"name": choice.name}} if choice.name else {"any": {}}


def _format(prompt: Prompt, draft: Draft, instructions: list[str]) -> Json | None:
    """Bedrock enforces the same part of JSON Schema for every model as Anthropic does for Claude."""
    form = prompt.format
    if form is None or draft.continues_text:
        return None
    if (schema := claude.enforced_schema(form, draft)) is None:
        instructions.append(fields.emulate_format(draft, form.schema))
        return None
    definition = present(schema=wire.dumps(schema).decode(), name=form.name, description=form.description or None)
    return {"type": "json_schema", "structure": {"jsonSchema": definition}}


def _for_claude(prompt: Prompt, draft: Draft) -> Json:
    thinking, effort = claude.thinking_for(prompt, draft)
    flags = [flag for each in draft.request.headers.get("anthropic-beta", "").split(",") if (flag := each.strip())]
    # That one speaks of the caller's login, which is not passed on.
    flags = [flag for flag in flags if not flag.startswith("oauth-")]
    if flags and "beta" in draft.without:
        draft.note("left out beta flags")
        flags = []
    # Bedrock's own default can be less than a budget for thinking.
    thinks = thinking and thinking["type"] != "disabled"
    return present(
        max_tokens=draft.quirks.max_output or (claude.DEFAULT_LIMIT if thinks else None),
        thinking=thinking,
        output_config={"effort": effort} if effort else None,
        anthropic_beta=flags or None,
    )


def _for_others(prompt: Prompt, draft: Draft) -> Json:
    if prompt.effort and models.is_gpt_oss(draft) and "thinking" not in draft.without:
        return {"reasoning_effort": _GPT_OSS_EFFORTS.get(prompt.effort, "high")}
    if prompt.effort:
        draft.note("left out the reasoning effort")
    return {}
