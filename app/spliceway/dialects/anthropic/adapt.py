"""Edit a Messages body, the client's own or a translated one, to suit the target's quirks."""

from spliceway.dialects import claude, emulation, fields, gaps, search
from spliceway.dialects.anthropic import system
from spliceway.dialects.anthropic.history import OUTLINE, fit_history, loop_lacks_thinking, steps
from spliceway.dialects.draft import Draft
from spliceway.dialects.prompt import Tool
from spliceway.dialects.schemas import parameters
from spliceway.dialects.tail import fit_tail
from spliceway.dialects.values import dig, present

COMMON = fields.names(
    """model messages system stream max_tokens temperature top_p top_k stop_sequences tools tool_choice thinking
    output_config output_format metadata"""
)
_BETA_TOOL_KEYS = ("defer_loading", "eager_input_streaming", "input_examples", "allowed_callers")


def adapt(draft: Draft) -> None:
    if gaps.need_filling(draft, steps):
        gaps.rebuild(draft)
    elif not draft.native_tools and not draft.translated and draft.filled("tools"):
        _keep_functions(draft)
    if draft.continues_text:
        draft.fields.pop("output_format", None)
        draft.nest("output_config", "format", None)
    if draft.rest:
        # With this on, only a token could continue an answer.
        draft.drop("resumption")
    system.drop_billing_line(draft)
    fit_history(draft)
    forced = forced_tool(draft.get("tool_choice")) is not None
    fit_tail(draft, draft.history(OUTLINE), forced=forced)
    if not draft.own_request:
        system.fit_late_messages(draft, draft.history(OUTLINE))
        _emulate(draft)
        _fit_tools(draft)
        forced = forced_tool(draft.get("tool_choice")) is not None
    fields.fit_limit(draft, "max_tokens")
    if fields.limit_too_high(draft, "max_tokens"):
        draft.fields["max_tokens"] = fields.SAFE_LIMIT
        draft.note(f"lowered the token limit to {fields.SAFE_LIMIT}")
    thinking = claude.fit_thinking(draft, forced, lambda: bool(draft.target.preset) and loop_lacks_thinking(draft))
    claude.fit_sampling(draft, thinking)
    fields.screen(draft, COMMON)


def forced_tool(choice: object) -> str | None:
    return str(dig(choice, "name") or "") if dig(choice, "type") in ("any", "tool") else None


def _emulate(draft: Draft) -> None:
    fields.check_tools(draft)
    choice = draft.mapping("tool_choice")
    if fields.emulates_force(draft, forced := forced_tool(choice)):
        draft.fields["tool_choice"] = present(
            type="auto", disable_parallel_tool_use=choice.get("disable_parallel_tool_use")
        )
        system.instruct(draft, emulation.ask_for_call(forced or ""))
    form = draft.mapping("output_config").get("format") or draft.get("output_format")
    if fields.emulates_schema(draft, form, "output_config"):
        draft.fields.pop("output_format", None)
        draft.nest("output_config", "format", None)
        system.instruct(draft, emulation.ask_for_json(draft.emulated.schema))
    stop = draft.get("stop_sequences")
    # This API refuses a sequence that is only white space.
    if isinstance(stop, list) and ("stop_sequences" in draft.without or any(not str(each).strip() for each in stop)):
        del draft.fields["stop_sequences"]
        fields.emulate_stop(draft, stop)


def _fit_tools(draft: Draft) -> None:
    if "beta" in draft.without:
        draft.drop("context_management")
    if draft.translated or not (draft.other_vendor or "beta" in draft.without) or not draft.filled("tools"):
        return
    tools = draft.objects("tools")
    for tool in tools:
        for key in _BETA_TOOL_KEYS if "beta" in draft.without else ():
            tool.pop(key, None)
        if isinstance(schema := tool.get("input_schema"), dict):
            tool["input_schema"] = parameters(Tool(str(tool.get("name")), schema=schema), draft)
    draft.fields["tools"] = tools


def _keep_functions(draft: Draft) -> None:
    tools, choice = draft.objects("tools"), draft.mapping("tool_choice")
    # The client runs the built-in tools, so any host of the model takes them.
    known = ("custom", *(*claude.BUILT_IN, "tool_search") * draft.same_family)
    known += ("web_search",) * (draft.same_family and draft.dialect.name in draft.quirks.web_search)
    kept = [tool for tool in tools if str(tool.get("type") or "custom").startswith(known)]
    if len(kept) == len(tools):
        return
    if not draft.same_family and any(str(tool.get("type")).startswith(claude.BUILT_IN) for tool in tools):
        return draft.object_to(claude.UNKNOWN_BUILT_IN)
    searches = any(str(tool.get("type")).startswith("web_search") for tool in tools)
    if searches and not kept and choice.get("type") != "none":
        search.do_without(draft)
    names = [tool.get("name") for tool in kept]
    if (choice.get("type") == "tool" and choice.get("name") not in names) or (choice.get("type") == "any" and not kept):
        return draft.object_to("the request forces a hosted tool that it lacks")
    draft.note("left out a hosted tool")
    draft.fields["tools"] = kept
    if not kept:
        del draft.fields["tools"]
        draft.fields.pop("tool_choice", None)
