"""Whether a reply that has ended in good order is a whole answer. docs/failover.md has the rules."""

from spliceway import wire
from spliceway.dialects import think
from spliceway.dialects.emulation import Emulation
from spliceway.dialects.frames import LIVE, Ending, Frame, Refusal, Seal
from spliceway.dialects.reader import Reader
from spliceway.relay.demands import NO_REQUIRED_CALL
from spliceway.relay.output_buffer import OutputBuffer
from spliceway.routing.failure import Failure, Fault, Kind
from spliceway.splice import document, leaked_calls, script
from spliceway.splice.seam import SeamError
from spliceway.splice.sent_text import SentText
from spliceway.splice.splice import Splice
from spliceway.splice.transcript import Transcript
from spliceway.splice.wholeness import clearly_unfinished

UNCONFIRMED = Failure(Kind.SEAM, "the continuation adds nothing, and no second attempt has agreed that it is complete")


def whole_ending(reader: Reader, buffer: OutputBuffer, transcript: Transcript, *, sends_finish: bool) -> Ending:
    """Raises Fault if the answer is not whole. `sends_finish`: the target is known to say why it stops."""
    if buffer.stop_found is not None:
        return Ending("stop", reader.usage if reader.finish else None, stop_sequence=buffer.stop_found)
    ending = reader.ending()
    if ending.reason == "missing" and sends_finish:
        raise Fault.of(Kind.CUT, "the stream ended with no finish reason")
    try:
        buffer.end()
    except SeamError as error:
        raise Fault.of(Kind.SEAM, str(error), refused=error.refused) from None
    if buffer.markup and ending.finish == "stop":
        _check_no_call_leaked(buffer, transcript)
    if reader.announced_call and not buffer.call_begun:
        _check_no_call_went_missing(reader, buffer, transcript)
    if buffer.splice and buffer.splice.asked:
        _check_continuation(ending, buffer.splice, transcript, called=buffer.call_begun)
    if ending.reason != "known" and buffer.spoke and not buffer.call_begun:
        _check_text(reader, _text(buffer, transcript))
    if reader.call.emulated and reader.call.emulated.summary:
        _keep_as_summary(ending, buffer)
    elif reader.call.emulated and ending.finish in ("stop", "tool_calls"):
        try:
            _check_emulation(reader.call.emulated, reader, buffer)
        except SeamError as error:
            raise Fault.of(Kind.UNUSABLE, str(error)) from None
    # A tool that the provider ran may be the one that was forced, and may have remarks around it.
    if buffer.demands and buffer.spoke and not reader.hosted and ending.finish != "content_filter":
        buffer.demands.check(reader, _text(buffer, transcript), called=buffer.call_begun)
    return ending


def _text(buffer: OutputBuffer, transcript: Transcript) -> str:
    return transcript.text + buffer.held_text


def _check_no_call_leaked(buffer: OutputBuffer, transcript: Transcript) -> None:
    if (start := leaked_calls.start_of_call(_text(buffer, transcript))) is not None:
        # So the next model owes a call.
        buffer.call_begun = True
        if start < len(transcript.text):
            transcript.end_here("some of a tool call has been sent as text")
        raise Fault.of(Kind.UNUSABLE, "the model wrote a tool call as text")


def _check_no_call_went_missing(reader: Reader, buffer: OutputBuffer, transcript: Transcript) -> None:
    """The finish reason speaks of a call, and none came. Some servers give that reason whenever tools are offered."""
    request, text = reader.request, _text(buffer, transcript).rstrip()
    could_call = reader.call.offers_tools and not request.dialect.forbids_calls(request)
    believed = reader.target.preset is not None or text.endswith(script.COLONS)
    if could_call and believed and not reader.hosted and request.get("n") in (None, 1):
        buffer.call_begun = True
        raise Fault.of(Kind.CUT, "the reply ended for a tool call, but holds none")


def _keep_as_summary(ending: Ending, buffer: OutputBuffer) -> None:
    """The client will throw its history away, so nothing less than a finished summary will do."""
    text = buffer.held_text.strip()
    if ending.finish != "stop" or not text:
        raise Fault.of(Kind.UNUSABLE, "the model did not write a whole summary")
    buffer.replace_all([Frame(LIVE, parts=[Seal("summary", text)])])


def _check_emulation(emulated: Emulation, reader: Reader, buffer: OutputBuffer) -> None:
    """Whether the model has done what it could only be asked in words."""
    if (forced := emulated.forced) is not None:
        called = [call.name for call in reader.calls] + [call.name for call in reader.hosted.values()]
        if not called or (forced and set(called) != {forced}):
            raise Fault.of(Kind.UNUSABLE, NO_REQUIRED_CALL)
    for call in reader.calls:
        if (schema := emulated.tool_schemas.get(call.name)) is not None and not call.custom:
            document.validate(wire.reread_text(call.arguments.strip() or "{}"), schema)
    refused = any(isinstance(part, Refusal) for frame in buffer.held for part in frame.parts or ())
    if emulated.schema is not None and not reader.calls and not refused:
        text = buffer.held_text
        if (found := document.extract(text, emulated.schema)) != text:
            buffer.replace_text(found)


def _check_continuation(ending: Ending, splice: Splice, transcript: Transcript, *, called: bool) -> None:
    if splice.call_owed and not called and ending.finish == "stop":
        raise Fault.of(Kind.SEAM, "the continuation does not make the tool call that is still owed")
    if splice.added or ending.finish == "length":
        return
    sent = SentText(transcript.text)
    # A text was complete if a call had begun after it, and may be if it announces one.
    announces = sent.text.endswith(script.COLONS) and (called or bool(transcript.hosted))
    leads_to_call = announces or (called and transcript.lost_call is not None)
    if (clearly_unfinished(sent) and not leads_to_call) or (transcript.truncated and not called):
        raise Fault.of(Kind.SEAM, "the continuation adds nothing to an unfinished answer")
    if not called and (ending.finish != "stop" or ending.reason != "known"):
        raise Fault.of(Kind.SEAM, "the continuation adds nothing, and did not end normally")


def _check_text(reader: Reader, text: str) -> None:
    """For an ending that gives no reason that we know."""
    request = reader.request
    if request.dialect.forced_tool(request) is not None and not reader.hosted:
        raise Fault.of(Kind.CUT, "the reply ended before the tool call that was required")
    if request.dialect.schema(request) is not None and text:
        try:
            document.complete(text, "", {})
        except SeamError:
            raise Fault.of(Kind.CUT, "the reply ended inside a JSON document") from None
    elif clearly_unfinished(SentText(text)) or think.is_inside(text):
        raise Fault.of(Kind.CUT, "the reply ended in mid-answer, with no reason that says it is complete")


def why_not_yet(ending: Ending, reader: Reader, buffer: OutputBuffer, transcript: Transcript) -> Failure | None:
    """Why another attempt should be made, though this one is in order. It may do if none is better."""
    policy, request, splice = reader.target.policy, reader.request, buffer.splice
    if ending.finish == "content_filter" and "content_filter" in policy.fallback_on:
        return Failure(Kind.CONTENT_FILTER, "the answer was filtered", code="content_filter")
    if splice and splice.asked:
        if splice.added or buffer.call_begun or splice.structured or ending.finish == "length":
            return None
        # Silence after a prefill is weak evidence, since some servers always answer one so.
        agreed = transcript.claims and (splice.asked.instruction or "instruction" in transcript.claims)
        return None if agreed else UNCONFIRMED
    if buffer.spoke or ending.finish != "stop":
        return None
    accepted = (
        "always" in policy.accept_empty
        or request.dialect.only_warms_cache(request)
        or ("reasoning_only" in policy.accept_empty and buffer.reasoning_chars)
        or ("after_tool" in policy.accept_empty and request.dialect.follows_tool_result(request))
    )
    return None if accepted else Failure(Kind.EMPTY, "the answer is empty")
