"""The neutral form of a request. Each API's `parse` writes it once, and each API's `build` only reads it."""

from typing import Any, Literal

from msgspec import Struct, field

from spliceway.wire import Json

_IMAGE_STARTS = {"iVBORw0K": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}


class Text(Struct, gc=False):
    text: str
    cache: Json | None = None
    """Anthropic's `cache_control`, which chat clients send too."""


class Media(Struct, gc=False):
    """Holds one of `data`, `url` and `file_id`."""

    kind: Literal["image", "file"]
    mime: str = ""
    data: str = ""
    """In base64."""
    url: str = ""
    file_id: str = ""
    name: str | None = None
    detail: str | None = None
    cache: Json | None = None

    @property
    def link(self) -> str:
        return self.url or f"data:{self.true_mime};base64,{self.data}"

    @property
    def true_mime(self) -> str:
        """Clients label every image a PNG, which some vendors refuse. The data's first bytes say what it is."""
        found = (mime for start, mime in _IMAGE_STARTS.items() if self.kind == "image" and self.data.startswith(start))
        return next(found, self.mime)


class Thought(Struct, gc=False):
    text: str
    seal: str = ""
    """The signature or encrypted content as the client holds it, tag and all."""
    kind: Literal["signature", "redacted", ""] = ""
    """Which of Claude's it is, for when it has no tag."""


class ToolCall(Struct, gc=False):
    id: str
    name: str
    arguments: str | Json
    """JSON text or an object, whichever the client sent. A custom tool's input is wrapped as `{"input": ...}`."""
    namespace: str | None = None
    cache: Json | None = None
    signature: str = ""
    """Gemini's thought signature, where the client keeps it on the call."""


class ToolResult(Struct, gc=False):
    id: str
    parts: list[Text | Media]
    error: bool = False
    cache: Json | None = None


Part = Text | Media | Thought | ToolCall | ToolResult
Role = Literal["system", "user", "assistant"]


class Turn(Struct, gc=False):
    """Tool results belong to the user's turn."""

    role: Role
    parts: list[Part]


class Tool(Struct):
    name: str
    description: str | None = None
    schema: Json | None = None
    strict: bool = False
    namespace: str | None = None
    custom: bool = False
    """It takes free text."""
    grammar: Json | None = None
    cache: Json | None = None
    search: bool = False
    """It is the search with which a Responses client loads more of its tools."""
    encrypted: bool = False
    """The client takes some of its arguments for ciphertext, unless the call says that they are not."""


class Search(Struct):
    """Web search that the provider runs."""

    domains: dict[str, list[str]]
    """The lists `allowed` and `blocked`, where they are given."""
    live: bool = True
    """False if it may use only the provider's own copy of the web."""

    @classmethod
    def within(cls, allowed: list[str] | None, blocked: list[str] | None = None, *, live: bool = True) -> "Search":
        return cls({kind: names for kind, names in (("allowed", allowed), ("blocked", blocked)) if names}, live)


class Choice(Struct):
    mode: Literal["auto", "none", "required"] = "auto"
    name: str | None = None
    """The one tool that must be called."""
    namespace: str | None = None


class Format(Struct):
    schema: Json | None
    """None asks for any JSON object."""
    name: str = "answer"
    description: str | None = None
    strict: bool = False


class Prompt(Struct):
    turns: list[Turn] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    search: Search | None = None
    choice: Choice | None = None
    parallel: bool | None = None
    format: Format | None = None
    limit: int | None = None
    stop: list[str] = field(default_factory=list)
    sampling: dict[str, Any] = field(default_factory=dict)
    effort: str | None = None
    budget: int | None = None
    """Thinking tokens, if the client counted them. `effort` then holds the nearest level."""
    summary: bool = False
    """The client asked to see the reasoning."""
    verbosity: str | None = None
    cache: Json | None = None
    """Anthropic's top-level `cache_control`, which marks the end of the prompt."""
    shared: Json = field(default_factory=dict)
    """Fields that OpenAI's two APIs spell alike."""
    obstacles: list[str] = field(default_factory=list)
    """Why no other API can serve this request."""
    notes: list[str] = field(default_factory=list)
    """What the neutral form leaves out."""
    last_speaker: Role | None = None
    """The role of the last message. If that was empty, it is in no turn."""
    unpaired: bool = False
    """Some call has no result, or some result no call."""

    def add(self, role: Role, parts: list[Any]) -> None:
        """Neighbours with one role become one turn, as a model's reasoning, text and calls must."""
        self.last_speaker = role
        if self.turns and self.turns[-1].role == role:
            self.turns[-1].parts += parts
        elif parts:
            self.turns.append(Turn(role, parts))

    def pair_results(self) -> None:
        """Move each tool result to the turn after its call. Some APIs let other turns come between the two."""
        turns, callers, late = self.turns, dict[str, int](), dict[int, list[Part]]()
        asked, answered = [], []
        for index, turn in enumerate(turns):
            strays = set()
            for part in turn.parts:
                if type(part) is ToolCall:
                    callers[part.id] = index
                    asked.append((index, part.id))
                elif type(part) is ToolResult:
                    answered.append((caller := callers.pop(part.id, index - 1), part.id))
                    if caller != index - 1:
                        late.setdefault(caller, []).append(part)
                        strays.add(id(part))
            if strays:
                turn.parts = [part for part in turn.parts if id(part) not in strays]
        self.unpaired = asked != answered and sorted(asked) != sorted(answered)
        if late:
            ordered = Prompt()
            for index, turn in enumerate(turns):
                ordered.add(turn.role, turn.parts)
                if index in late:
                    ordered.add("user", late[index])
            self.turns = ordered.turns

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def media(kind: Literal["image", "file"], link: str, name: str | None = None, detail: str | None = None) -> Media:
    """From a URL, a data URL, or the bare base64 that some clients send for a PDF."""
    if link.startswith("data:"):
        head, _, data = link.partition(",")
        return Media(kind, head[5:].partition(";")[0], data, name=name, detail=detail)
    if kind == "file" and "://" not in link[:16]:
        return Media(kind, "application/pdf", link, name=name)
    return Media(kind, url=link, name=name, detail=detail)


def text_of(parts: list[Any]) -> str:
    return "\n\n".join([part.text for part in parts if type(part) is Text and part.text])
