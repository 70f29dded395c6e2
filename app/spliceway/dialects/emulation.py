"""What a target cannot be told in its own API is asked of it in words, or done by us. The result is then checked."""

from msgspec import Struct, field

from spliceway import wire
from spliceway.wire import Json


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

    @property
    def holds_output(self) -> bool:
        return self.forced is not None or self.schema is not None


def ask_for_call(name: str) -> str:
    tool = f"the tool `{name}`" if name else "one of the tools"
    return f"You must answer this turn by calling {tool}. Do not answer in words, and do not ask a question."


def ask_for_json(schema: Json | None) -> str:
    rule = "Answer with one JSON object and nothing else: no code fence and no remark."
    if not schema:
        return rule
    return f"{rule.replace('object', 'value')} It must fit this JSON Schema: {wire.dumps(schema).decode()}"
