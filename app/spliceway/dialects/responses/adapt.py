"""Edit a Responses body, the client's own or a translated one, to suit the target's quirks."""

from spliceway.dialects import emulation, fields, gaps, turn_order
from spliceway.dialects.draft import Draft
from spliceway.dialects.prompt import Prompt
from spliceway.dialects.responses.build import MIN_LIMIT, conversation
from spliceway.dialects.responses.history import OUTLINE, fit_history, fit_late_system, items_of, steps
from spliceway.dialects.tail import fit_tail
from spliceway.dialects.values import dicts, dig

COMMON = fields.names(
    """model input instructions stream max_output_tokens temperature top_p top_logprobs tools tool_choice text
    parallel_tool_calls reasoning include store metadata truncation user previous_response_id"""
)
_NATIVE_ITEMS = ("additional_tools", "custom_tool_call", "tool_search_call")


def adapt(draft: Draft) -> None:
    if gaps.need_filling(draft, steps):
        _rewrite_conversation(draft, gaps.filled_prompt(draft))
    elif not draft.translated and not draft.native_tools and _has_native_tools(draft):
        _flatten_tools(draft)
    choice = draft.get("tool_choice")
    forced = forced_tool(choice) is not None
    if draft.continues_text:
        draft.nest("text", "format", None)
    if not draft.own_request:
        _emulate(draft, forced_tool(choice))
    if not draft.holds_state and not draft.translated:
        _drop_stateful_tools(draft, choice)
    if draft.rest and draft.is_text("input"):
        draft.fields["input"] = [{"role": "user", "content": draft.get("input")}]
    if not draft.is_text("input"):
        fit_history(draft)
        fit_tail(draft, history := draft.history(OUTLINE), forced=forced)
        # Some servers take an assistant turn only if it says what it is.
        for index in range(len(history.turns))[-2:] if draft.rest else ():
            history.edit(index).setdefault("type", "message")
        if not draft.own_request and not draft.quirks.late_system:
            fit_late_system(draft, history)
    fields.fit_limit(draft, "max_output_tokens", MIN_LIMIT)
    if fields.limit_too_high(draft, "max_output_tokens"):
        draft.drop("max_output_tokens")
    _fit_reasoning(draft)
    fields.screen(draft, COMMON)


def forced_tool(choice: object) -> str | None:
    if choice in (None, "auto", "none") or dig(choice, "mode") == "auto":
        return None
    return str(dig(choice, "name") or "") if dig(choice, "type") in ("function", "custom") else ""


def _emulate(draft: Draft, forced: str | None) -> None:
    fields.check_tools(draft)
    rules = []
    if fields.emulates_force(draft, forced):
        draft.fields["tool_choice"] = "auto"
        rules.append(emulation.ask_for_call(forced or ""))
    if fields.emulates_schema(draft, draft.mapping("text").get("format"), "text.format"):
        draft.nest("text", "format", None)
        rules.append(emulation.ask_for_json(draft.emulated.schema))
    if rules:
        draft.fields["instructions"] = "\n\n".join(
            filter(None, [turn_order.text_in(draft.get("instructions")), *rules])
        )


def _has_native_tools(draft: Draft) -> bool:
    if any(tool.get("type") != "function" for tool in dicts(draft.get("tools"))):
        return True
    used = any(item.get("namespace") or item.get("type") in _NATIVE_ITEMS for item in items_of(draft))
    draft.needs_whole_history |= used
    return used


def _flatten_tools(draft: Draft) -> None:
    """For a server that knows only functions."""
    if draft.own_request and draft.request.prompt().obstacles:
        draft.needs_whole_history = True
        return
    prompt = draft.usable_prompt()
    _rewrite_conversation(draft, prompt)
    draft.notes += [note for note in prompt.notes if "hosted" in note]


def _rewrite_conversation(draft: Draft, prompt: Prompt) -> None:
    """The rest of the body stays the client's own."""
    for name in ("instructions", "tools", "tool_choice", "parallel_tool_calls"):
        draft.fields.pop(name, None)
    draft.fields |= conversation(prompt, draft)


def _drop_stateful_tools(draft: Draft, choice: object) -> None:
    """A hosted tool that names a vector store or a container works only where those are kept."""
    tools = draft.objects("tools")
    stateful = [
        tool
        for tool in tools
        if tool.get("vector_store_ids") or isinstance(tool.get("container"), str) or dig(tool, "container", "file_ids")
    ]
    if not stateful:
        return
    draft.fields["tools"] = kept = [tool for tool in tools if tool not in stateful]
    if any(dig(choice, "type") == tool.get("type") for tool in stateful) or (choice == "required" and not kept):
        draft.object_to(f"the request forces a hosted tool whose data only {draft.chain.state_holder} holds")
    draft.note("left out a hosted tool")


def _fit_reasoning(draft: Draft) -> None:
    asked = draft.mapping("reasoning").get("effort")
    effort = fields.nearest_effort(draft, asked)
    if (draft.quirks.efforts == [] and not draft.own_request) or "thinking" in draft.refused:
        draft.drop("reasoning")
        if draft.get("include") == ["reasoning.encrypted_content"]:
            del draft.fields["include"]
    elif effort != asked:
        draft.nest("reasoning", "effort", effort)
    if draft.other_vendor and "verbosity" not in draft.quirks.takes and "verbosity" in draft.mapping("text"):
        draft.nest("text", "verbosity", None)
        draft.note("left out verbosity")
    fields.fit_sampling(draft, fields.will_reason(draft, effort))
