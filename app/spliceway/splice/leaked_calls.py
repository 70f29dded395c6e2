"""A tool call that arrives as text, in a model's own markup, because its server did not recognise it.

An agent would show the markup, run nothing, and take the turn for finished.
"""

import re

_OPENING = re.compile(r"<(?:\w{1,9}:)?tool_call|<function=|<[|｜](?:tool[_▁]call|DSML)|\[TOOL_CALLS\]")
"""As Hermes, Qwen, GLM, MiniMax, Llama, Kimi, DeepSeek and Mistral write it."""
_LONGEST = 20
_MAY_GROW_INTO_ONE = re.compile(r"(?:<[\w|｜:▁]*|\[[A-Z_]*)\Z")


class MarkupWatch:
    """Reads a text delta by delta, since an opening can be spread over several."""

    def __init__(self) -> None:
        self.found = False
        self.undecided = ""
        """The end of the text, if it may be the start of an opening."""

    def feed(self, delta: str) -> None:
        text = self.undecided + delta
        self.found = self.found or bool(_OPENING.search(text))
        begun = _MAY_GROW_INTO_ONE.search(text[-_LONGEST:])
        self.undecided = begun[0] if begun else ""


def start_of_call(text: str) -> int | None:
    """Where the markup begins, if the text ends with it. Markup that is quoted as code does not count."""
    if not text.rstrip().endswith((">", "}", "]")):
        return None
    at = backticks = 0
    for found in _OPENING.finditer(text):
        at, backticks = found.start(), backticks + text.count("`", at, found.start())
        if backticks % 2 == 0:
            return at
    return None
