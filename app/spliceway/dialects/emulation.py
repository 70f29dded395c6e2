"""What a target cannot be told in its own API is asked of it in words, or done by us. The result is then checked."""

from msgspec import Struct, field

from spliceway import wire
from spliceway.wire import Json

ASK_FOR_SUMMARY = (
    "This conversation is about to be replaced by a summary, and the work will go on from that alone. Write it now. "
    "Give the user's goals and rules, what has been done and found, the exact names of the files, commands and errors "
    "that still matter, and what is left to do. Write only the summary, and call no tool."
)
SUMMARY_PREFACE = "The earlier part of this conversation was replaced by this summary. Go on from it.\n\n"


class Emulation(Struct):
    forced: str | None = None
    """The name under which the upstream knows the tool that it must call, or "" for any."""
    schema: Json | None = None
    """The JSON Schema that the text must fit, which is empty for any JSON object."""
    tool_schemas: dict[str, Json] = field(default_factory=dict)
    """For strict tools whose arguments the target does not enforce."""
    stop: list[str] = field(default_factory=list)
    one_call: bool = False
    """Parallel calls cannot be forbidden, so only the first is passed on. The model makes the others next turn."""
    rebuilt: bool = False
    """The body was written anew within its API, so the reply must be too."""
    summary: bool = False
    """The text is a summary of the conversation, which the client is to get as a compaction."""

    @property
    def holds_output(self) -> bool:
        return self.forced is not None or self.schema is not None or self.summary


def ask_for_call(name: str) -> str:
    tool = f"the tool `{name}`" if name else "one of the tools"
    return f"You must answer this turn by calling {tool}. Do not answer in words, and do not ask a question."


def ask_for_json(schema: Json | None) -> str:
    rule = "Answer with one JSON object and nothing else: no code fence and no remark."
    if not schema:
        return rule
    return f"{rule.replace('object', 'value')} It must fit this JSON Schema: {wire.dumps(schema).decode()}"
