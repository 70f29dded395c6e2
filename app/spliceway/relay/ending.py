"""Whether a reply that has ended in good order is an answer."""

from spliceway.dialects.frames import Ending
from spliceway.dialects.reader import Reader
from spliceway.relay.output_buffer import OutputBuffer
from spliceway.routing.failure import Failure, Fault, Kind
from spliceway.splice import document
from spliceway.splice.seam import SeamError
from spliceway.splice.transcript import Transcript


def whole_ending(reader: Reader, buffer: OutputBuffer, transcript: Transcript) -> Ending:
    """How the answer ended. Raises Fault if it is not whole."""
    ending, request = reader.ending(), reader.request
    if buffer.splice:
        try:
            buffer.end(tool_call=bool(reader.calls))
        except SeamError as error:
            raise Fault.of(Kind.SEAM, str(error)) from None
    elif reader.finish is None and buffer.spoke and not reader.calls and request.dialect.schema(request) is not None:
        # An end marker with no finish reason is believed, but a JSON answer can show that it is not whole.
        try:
            document.complete(transcript.text + "".join(frame.text for frame in buffer.held), "", {})
        except SeamError:
            raise Fault.of(Kind.CUT, "the stream ended inside a JSON document") from None
    return ending


def why_blank(ending: Ending, reader: Reader, buffer: OutputBuffer) -> Failure | None:
    """Why another target should be asked, though this answer is whole. It will do if none has a better one."""
    policy, request = reader.target.policy, reader.request
    if ending.finish == "content_filter" and "content_filter" in policy.fallback_on:
        return Failure(Kind.CONTENT_FILTER, "the answer was filtered", code="content_filter")
    if buffer.spoke or ending.finish != "stop":
        return None
    accepted = (
        "always" in policy.accept_empty
        or (buffer.splice and buffer.splice.asked)
        or ("reasoning_only" in policy.accept_empty and buffer.reasoned)
        or ("after_tool" in policy.accept_empty and request.dialect.follows_tool_result(request))
    )
    return None if accepted else Failure(Kind.EMPTY, "the answer is empty")
