"""Edit a Responses body, the client's own or a translated one, to suit the target's quirks."""

from spliceway.dialects import fields
from spliceway.dialects.draft import Draft
from spliceway.dialects.needs import dig
from spliceway.dialects.responses.build import MIN_LIMIT
from spliceway.dialects.responses.history import fit_history
from spliceway.dialects.tail import fit_tail

COMMON = fields.names(
    """model input instructions stream max_output_tokens temperature top_p top_logprobs tools tool_choice text
    parallel_tool_calls reasoning include store metadata truncation user previous_response_id"""
)


def adapt(draft: Draft) -> None:
    choice = draft.get("tool_choice")
    forced = choice not in (None, "auto", "none") and dig(choice, "mode") != "auto"
    if draft.rest:
        draft.nest("text", "format", None)
    if not draft.direct:
        fields.check_needs(draft, forced=forced, schema=dig(draft.get("text"), "format", "type") == "json_schema")
    if not draft.home and not draft.translated:
        _drop_stateful_tools(draft, choice)
    if not draft.is_text("input"):
        fit_history(draft)
        fit_tail(draft, "input", forced=forced)
    elif draft.rest:
        draft.fields["input"] = [{"role": "user", "content": draft.get("input")}]
        fit_tail(draft, "input", forced=forced)
    if draft.rest:
        # Some servers take an assistant turn only if it says what it is.
        for item in draft.objects("input")[-2:]:
            item.setdefault("type", "message")
    fields.fit_limit(draft, "max_output_tokens", MIN_LIMIT)
    if fields.limit_too_high(draft, "max_output_tokens"):
        draft.drop("max_output_tokens")
    _fit_reasoning(draft)
    fields.screen(draft, COMMON)


def _drop_stateful_tools(draft: Draft, choice: object) -> None:
    """A hosted tool that names a vector store or a container works only where those are kept."""
    raw, tools = draft.fields.get("tools"), draft.objects("tools")
    stateful = [
        tool
        for tool in tools
        if tool.get("vector_store_ids") or isinstance(tool.get("container"), str) or dig(tool, "container", "file_ids")
    ]
    if not stateful:
        if raw is not None:
            draft.fields["tools"] = raw
        return
    draft.fields["tools"] = kept = [tool for tool in tools if tool not in stateful]
    if any(dig(choice, "type") == tool.get("type") for tool in stateful) or (choice == "required" and not kept):
        draft.object_to(f"the request forces a hosted tool whose data only {draft.primary.provider} holds")
    draft.note("left out a hosted tool")


def _fit_reasoning(draft: Draft) -> None:
    asked = draft.mapping("reasoning").get("effort")
    effort = fields.nearest_effort(draft, asked)
    if draft.quirks.efforts == [] and not draft.direct:
        draft.drop("reasoning")
        if draft.get("include") == ["reasoning.encrypted_content"]:
            del draft.fields["include"]
    elif effort != asked:
        draft.nest("reasoning", "effort", effort)
    if draft.guarded and "verbosity" not in draft.quirks.takes and "verbosity" in draft.mapping("text"):
        draft.nest("text", "verbosity", None)
        draft.note("left out verbosity")
    fields.fit_sampling(draft, fields.will_reason(draft, effort))
