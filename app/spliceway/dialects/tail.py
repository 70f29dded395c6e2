"""How a conversation ends: with the client's own prefill, or with our request for the rest of a cut answer.

This serves every API that takes `{"role": ..., "content": "..."}` as a turn.
"""

from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.fields import GRAMMARS
from spliceway.dialects.history import History
from spliceway.dialects.request import Rest
from spliceway.dialects.values import dicts, dig
from spliceway.routing.failure import Failure, Fault, Kind
from spliceway.wire import Json

NUDGE = "Continue."


def fit_tail(draft: Draft, history: History, *, forced: bool) -> None:
    """Sets `draft.prefilled` if the model is to go on from the last turn."""
    if draft.rest:
        _ask_for_rest(draft, history, draft.rest, forced)
    elif not draft.own_request and _open_text(history):
        _end_on_assistant(draft, history)


def _open_text(history: History) -> tuple[Json, str] | None:
    """If the last turn is the assistant's and ends in text: the object and the key that hold that text."""
    if not history.turns or history.turns[-1].get("role") != "assistant" or history.turns[-1].get("tool_calls"):
        return None
    turn = history.edit(-1)
    if isinstance(turn.get("content"), str):
        return turn, "content"
    parts = dicts(turn.get("content"))
    return (parts[-1], "text") if parts and isinstance(parts[-1].get("text"), str) else None


def _meant_as_prefill(draft: Draft) -> bool:
    """Whether the model that the client asked for would go on from its last turn, and not answer it."""
    request, quirks = draft.request, draft.chain.requested.quirks
    if request.dialect.continues_last_turn or request.get("continue_final_message"):
        return True
    if quirks.prefill and not quirks.prefill_flag and not quirks.prefill_fields:
        return True
    return bool(dig(request.get("messages"), -1, "prefix"))


def _takes_prefill(draft: Draft) -> bool:
    return draft.quirks.prefill and (draft.quirks.prefill_tools or not draft.filled("tools"))


def _end_on_assistant(draft: Draft, history: History) -> None:
    if not _meant_as_prefill(draft):
        if draft.quirks.ends_with_user or draft.dialect.continues_last_turn:
            history.append({"role": "user", "content": NUDGE})
            draft.note("added a user turn after the last assistant turn")
    elif _takes_prefill(draft) and draft.quirks.prefill_echoed == draft.chain.requested.quirks.prefill_echoed:
        draft.prefilled = True
        # Such an API refuses a prefill that ends in white space.
        if draft.dialect.continues_last_turn and (place := _open_text(history)):
            place[0][place[1]] = place[0][place[1]].rstrip()
    elif draft.target.preset:
        unfit("the request ends in a prefill, which it would not continue in the same way")


def _ask_for_rest(draft: Draft, history: History, rest: Rest, forced: bool) -> None:
    partial, instruction = rest.partial, rest.instruction
    if not history.turns:
        unfit("the request has no turns to add to")
    if any(draft.request.get(name) for name in GRAMMARS & draft.request.fields.keys()):
        unfit("an answer that follows a grammar cannot be continued")
    # A forced call is still owed, and a server that forces one writes it in place of the prefill's next words.
    if instruction is None and (forced or (not draft.quirks.prefill_tools and draft.filled("tools"))):
        raise Fault(Failure(Kind.UNFIT, "it takes no prefill with these tools", refused="prefill"))
    if place := _open_text(history):
        holder, key = place
        if not rest.has_text:
            unfit("a prefill cannot be followed by an account of tool calls")
        if not _meant_as_prefill(draft):
            partial = f"{holder[key]}\n\n{partial}"
        elif not (draft.chain.requested.quirks.prefill_echoed and partial.startswith(holder[key])):
            partial = holder[key] + partial
        holder[key] = partial
        history.edit(-1).pop("prefix", None)
    else:
        history.append({"role": "assistant", "content": partial})
    for name in ("continue_final_message", "add_generation_prompt"):
        draft.fields.pop(name, None)
    if instruction is None:
        draft.prefilled = True
    else:
        history.append({"role": "user", "content": instruction})
