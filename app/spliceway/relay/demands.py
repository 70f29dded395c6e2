"""Checks that a fallback has done what the request demands of the answer: make a call, make none, or write JSON.

Many servers accept such a field and then ignore it. The failure names the field, so the target is asked again in words.
"""

from contextlib import suppress
from typing import NamedTuple

from spliceway.dialects.reader import Reader
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.routing.failure import Fault, Kind
from spliceway.splice import document
from spliceway.splice.seam import SeamError

NO_REQUIRED_CALL = "the model did not make the tool call that was required"


class Demands(NamedTuple):
    forced: str | None
    """The tool to call, or "" for any."""
    no_calls: bool
    schema: object | None
    """What the text must fit. It is `{}` for any JSON, which is all that a schema that is not strict promises."""

    def doubts(self, first_text: str) -> bool:
        """Whether an answer that begins so must be held until it has been checked."""
        return self.forced is not None or (self.schema is not None and not first_text.lstrip().startswith(("{", "[")))

    def check(self, reader: Reader, text: str, *, called: bool) -> None:
        """`called`: the answer has a call for the client to run."""
        if reader.finish == "length" and (called or reader.call.emulated or not self.doubts(text)):
            # It may have been on its way to the right answer.
            return
        renamed = reader.call.tools
        names = {renamed[call.name].name if call.name in renamed else call.name for call in reader.calls}
        if self.no_calls and called:
            raise Fault.of(Kind.UNUSABLE, "the model made a tool call, though none was allowed", refused="tool_choice")
        if (self.forced is not None and not called) or (self.forced and names - {self.forced}):
            raise Fault.of(Kind.UNUSABLE, NO_REQUIRED_CALL, refused="tool_choice")
        if self.schema is not None and text and not called:
            try:
                with suppress(document.UncheckableSchema):
                    document.complete(text, "", self.schema)
            except SeamError as error:
                raise Fault.of(Kind.UNUSABLE, str(error), refused="schema") from None


def demands_of(request: Request, call: UpstreamRequest) -> Demands | None:
    """None if there is nothing to check."""
    dialect = request.dialect
    if call.prefilled or (call.emulated and call.emulated.summary):
        return None
    forced, no_calls, schema = dialect.forced_tool(request), dialect.forbids_calls(request), dialect.schema(request)
    if forced is None and schema is None and not no_calls:
        return None
    return Demands(forced, no_calls, schema if schema is None or dialect.schema_is_strict(request) else {})
