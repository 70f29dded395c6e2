"""What a scripted model means to say, in no API's terms."""

import json
import re
from dataclasses import dataclass, replace

APIS = ("chat", "responses", "anthropic")
NATIVE_APIS = ("gemini", "converse")
"""Only upstreams speak these."""

KEY = "sk-canary-7f3a9c1e5b2d"
"""Provider keys start with this. It must reach no response, log, metric or page."""
PROMPT = "Explain tides to canary-reader-4e8b."
"""The default prompt. It must reach no log, metric or page."""
QUOTE = f" [key <key>, prompt {PROMPT}]"
"""The end of every scripted error message. An upstream fills in `<key>` with the key that it was sent."""

TEXT = (
    "Tides rise and fall because the Moon pulls hardest on the side of the Earth that faces it. "
    "Water gathers there in a bulge, and a second bulge forms on the far side, where the pull is weakest. "
    "So most harbours see two high tides a day."
)
CUT = TEXT.index(" on the far side")
"""A place in mid-sentence at which to cut TEXT."""


@dataclass(frozen=True)
class Tool:
    """A tool call. Two are equal if their names and arguments are."""

    name: str
    arguments: str

    @classmethod
    def of(cls, name: str, **arguments: object) -> "Tool":
        return cls(name, json.dumps(arguments))


@dataclass(frozen=True)
class Answer:
    """Reasoning, then text, then tool calls."""

    text: str = ""
    reasoning: str = ""
    seal: str = "c2VhbGVk"
    """The signature or encrypted content of the reasoning. Chat has no place for it."""
    tools: tuple[Tool, ...] = ()
    finish: str = ""
    """In chat's words. By default `tool_calls` if there are any, else `stop`."""
    usage: tuple[int, int] = (12, 80)
    """Input and output tokens."""
    receipt: str = ""
    """The result of `send_mail`, a tool that the provider runs itself before all else. Empty if it is not called."""

    @property
    def reason(self) -> str:
        return self.finish or ("tool_calls" if self.tools else "stop")

    def upto(self, part: str, length: int) -> "Answer":
        """The answer as far as `length` characters into its `reasoning`, its `text` or its last `tool` call."""
        if part == "reasoning":
            return replace(self, reasoning=self.reasoning[:length], text="", tools=())
        if part == "text":
            return replace(self, text=self.text[:length], tools=())
        *earlier, last = self.tools
        return replace(self, tools=(*earlier, Tool(last.name, last.arguments[:length])))


def as_answer(answer: Answer | str) -> Answer:
    return Answer(answer) if isinstance(answer, str) else answer


def pieces(text: str) -> list[str]:
    """`text` as the deltas of a stream."""
    return re.findall(r"\s*\S{1,12}|\s+", text)
