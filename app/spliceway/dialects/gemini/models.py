"""What differs between generations of Gemini, and how each is told to think."""

import re

from spliceway.dialects import fields
from spliceway.dialects.draft import Draft
from spliceway.dialects.prompt import Prompt
from spliceway.dialects.values import present
from spliceway.wire import Json

_OLDER = re.compile(r"gemini-[12]\.|gemma-[1-3]")
_LEVELS = {"none": "LOW", "minimal": "MINIMAL", "low": "LOW", "medium": "MEDIUM"}
_LEAST_BUDGET, _MOST_BUDGET = 512, 24_576
"""Every 2.5 model takes these."""
_LEAST_FOR_PRO = 128
"""2.5 Pro cannot be told not to think."""


def is_older(draft: Draft) -> bool:
    """Before Gemini 3. A name that we do not know is taken for a new model's."""
    return bool(_OLDER.search(draft.target.model))


def thinking_config(prompt: Prompt, draft: Draft) -> Json | None:
    """A budget for Gemini 2.5, and a level from Gemini 3 on."""
    model, older = draft.target.model, is_older(draft)
    if prompt.effort is None and not prompt.summary:
        return None
    if draft.quirks.efforts == [] or (older and "2.5" not in model) or "thinking" in draft.without:
        draft.note("left out thinking")
        return None
    if older and prompt.effort == "none":
        return {"thinkingBudget": _LEAST_FOR_PRO if "-pro" in model else 0}
    # Without its thoughts a stream is silent until the answer, and looks stalled.
    config = present(includeThoughts=prompt.effort != "none" or None)
    if (effort := fields.nearest_effort(draft, prompt.effort)) is None:
        return config
    if older:
        budget = prompt.budget or fields.BUDGETS.get(effort, fields.BUDGETS["medium"])
        return config | {"thinkingBudget": min(max(budget, _LEAST_BUDGET), _MOST_BUDGET)}
    return config | {"thinkingLevel": _LEVELS.get(effort, "HIGH")}
