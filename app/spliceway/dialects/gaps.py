"""Gaps in a history that a lenient server overlooks and a strict one refuses.

Agents leave them when they trim old turns, or when the user interrupts a tool.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec import structs

from spliceway.dialects.draft import Draft
from spliceway.dialects.prompt import Media, Part, Prompt, Text, ToolCall, ToolResult, Turn, text_of
from spliceway.dialects.tail import NUDGE

_NO_RESULT = "The call has no result."

Step = str | list[str]
"""A piece of a history. A result is its call's id. Anything else is a list of the ids of the calls that it makes."""


def need_filling(draft: Draft, steps: Callable[[Draft], Iterable[Step]]) -> bool:
    """For a fallback that speaks the client's API. Its history is parsed in full only if `steps` shows a gap."""
    if draft.translated or not draft.other_vendor or _all_paired(steps(draft)):
        return False
    draft.needs_whole_history = True
    return not draft.request.prompt().obstacles


def _all_paired(steps: Iterable[Step]) -> bool:
    """Whether calls are always followed at once by exactly their results."""
    waiting = Counter[str]()
    for step in steps:
        if isinstance(step, str):
            waiting[step] -= 1
        elif any(waiting.values()):
            return False
        else:
            waiting = Counter(step)
    return not any(waiting.values())


def rebuild(draft: Draft) -> None:
    """Write the body anew from the neutral form, as for a client of another API."""
    draft.fields = draft.dialect.build(filled_prompt(draft), draft) | {"stream": draft.request.stream}
    draft.emulated.rebuilt = True


def filled_prompt(draft: Draft) -> Prompt:
    """The neutral form to build a body from. The draft takes over its notes."""
    prompt = _filled(draft.usable_prompt())
    draft.notes += [note for note in prompt.notes if note not in draft.notes]
    return prompt


def _filled(prompt: Prompt) -> Prompt:
    """With one result for each call and one call for each result, and with words in the user's last message."""
    last_is_empty = prompt.last_speaker == "user" and not _ends_with_users_words(prompt)
    if not (prompt.unpaired or last_is_empty):
        return prompt
    # The given prompt belongs to the request, and other attempts read it too.
    copy = structs.replace(prompt, turns=[], notes=list(prompt.notes))
    waiting = Counter[str]()
    for turn in prompt.turns:
        parts = [each for part in turn.parts for each in _answering(waiting, part, copy)]
        copy.add("user", [part for part in parts if type(part) is ToolResult])
        _give_up_on(waiting, copy)
        if others := [part for part in parts if type(part) is not ToolResult]:
            copy.add(turn.role, others)
        waiting = Counter(part.id for part in parts if type(part) is ToolCall)
    _give_up_on(waiting, copy)
    if last_is_empty and not _ends_with_users_words(copy):
        copy.add("user", [Text(NUDGE)])
        copy.note("put a word into the user's last message, which was empty")
    return copy


def in_words(result: ToolResult) -> list[Text | Media]:
    said = f"The tool {'failed' if result.error else 'returned'}: {text_of(result.parts)}"
    return [Text(said, result.cache), *(part for part in result.parts if type(part) is Media)]


def _ends_with_users_words(prompt: Prompt) -> bool:
    last = prompt.turns[-1] if prompt.turns else Turn("system", [])
    return last.role == "user" and any(type(part) is not Text or part.text for part in last.parts)


def _answering(waiting: Counter[str], part: Part, prompt: Prompt) -> list[Part]:
    """What stands for `part`. A result takes its call out of `waiting`."""
    if type(part) is not ToolResult:
        return [part]
    if waiting[part.id]:
        waiting[part.id] -= 1
        return [part]
    prompt.note("sent a tool result that has no call as the user's words")
    return [*in_words(part)]


def _give_up_on(waiting: Counter[str], prompt: Prompt) -> None:
    if results := [ToolResult(id, [Text(_NO_RESULT)], True) for id in waiting.elements()]:
        prompt.add("user", results)
        prompt.note("added a result for a tool call that has none")
