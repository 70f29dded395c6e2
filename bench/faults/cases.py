"""The fault cases. Their shapes come from public bug reports."""

from bench.faults import scripts
from bench.faults.judge import Case, Conduct
from bench.faults.models import ANSWER, PAUSE, breaks, error, model, reset, status
from bench.faults.scripts import (
    CHINESE,
    CUT,
    DONE,
    ERROR_EVENT,
    JSON_ANSWER,
    NOTE,
    ODD_TEXT,
    OK,
    OTHER_NOTE,
    REWRITE,
    TOOLS,
    WHOLE_BODY,
)
from bench.gateways import UPSTREAM_KEY, Json
from testkit.answer import Answer
from testkit.scripts import in_turn
from testkit.upstream import Call, Script

NO_FALLBACK: Conduct = {"no fallback": lambda r: r.counts == [1, 0]}
NO_RETRY: Conduct = {"primary asked once": lambda r: r.counts[0] == 1}


def within(seconds: float) -> Conduct:
    return {f"within {seconds} s": lambda r: r.seconds < seconds}


def halts(name: str, code: int, body: object) -> Case:
    same: Conduct = {"status kept": lambda r: getattr(r.error, "status_code", None) == code}
    return Case(name, [status(code, body), OK], fails=True, conduct=NO_FALLBACK | same)


PLAN = "I will save that note for you now."
NAMES_FALLBACK: Conduct = {"names the model that answered": lambda r: r.model.endswith("-1")}
BEFORE_OUTPUT = [
    *(Case(f"status-{code}", [status(code), OK], conduct=NAMES_FALLBACK) for code in (429, 500, 503, 404, 529, 498)),
    Case("status-502-html", [status(502, "<html><h1>Bad gateway</h1></html>", {"content-type": "text/html"}), OK]),
    Case("status-503-whole-body", [status(503), OK], request=WHOLE_BODY, conduct=NAMES_FALLBACK),
    Case("refused", [None, OK]),
    Case("reset", [reset, OK]),
    Case("no-headers", [Call.hang, OK], conduct=NO_RETRY | within(4)),
    Case("one-blip", [in_turn(status(500), OK), OK], conduct={"stays on the primary": lambda r: r.counts == [2, 0]}),
    Case(
        "short-retry-after",
        [in_turn(status(429, None, {"retry-after": "1"}), OK), OK],
        conduct={"waits, then the primary": lambda r: r.counts == [2, 0] and r.calls[0][1].at - r.calls[0][0].at > 0.9},
    ),
    Case("long-retry-after", [status(429, None, {"retry-after": "277403"}), OK], conduct=NO_RETRY | within(3)),
    Case(
        "quota-429",
        [status(429, error("No quota is left.", "insufficient_quota", "insufficient_quota")), OK],
        conduct=NO_RETRY,
    ),
    Case(
        "credit-400",
        [status(400, error("Your credit balance is too low.", kind="invalid_request_error")), OK],
        conduct=NO_RETRY,
    ),
    Case(
        "error-in-200-body",
        [status(200, {"error": {"message": "Provider failed.", "code": 502}}), OK],
        request=WHOLE_BODY,
    ),
    Case("endless-padding", [scripts.endless_padding, OK], request=WHOLE_BODY, conduct=within(8)),
    Case("role-then-error", [scripts.role_then_error, OK]),
    Case("role-then-silence", [scripts.role_then_silence, OK], conduct=within(4)),
    Case("only-heartbeats", [scripts.only_heartbeats, OK], conduct=within(8)),
    Case("empty-answer", [lambda call: call.answer(""), OK]),
    Case("third-in-chain", [status(503), status(429), OK]),
    Case("fallback-has-bad-key", [status(503), status(401, error("Bad key.", "invalid_api_key")), OK]),
    Case(
        "fallback-rejects-request",
        [status(503), status(400, error("Unknown field.", kind="invalid_request_error")), OK],
    ),
]
MID_ANSWER = [
    *(Case(how, [breaks(CUT, how), OK]) for how in ("reset", "eof", "stall")),
    Case("heartbeats", [breaks(CUT, scripts.heartbeats), OK]),
    Case("error-event", [breaks(CUT, ERROR_EVENT), OK]),
    Case("error-event-then-done", [breaks(CUT, ERROR_EVENT + DONE), OK]),
    Case("error-field", [breaks(CUT, 'error: {"code":500,"message":"Decode failed."}\n\n' + DONE), OK]),
    *(Case(f"finish-{reason}", [breaks(CUT, scripts.ends_with(reason)), OK]) for reason in ("error", "abort")),
    Case("bad-line", [breaks(CUT, scripts.bad_line_then_rest), OK]),
    Case("half-an-event", [breaks(CUT, 'data: {"choices":[{"index":0,"delta":{"cont'), OK]),
    Case("inside-a-word", [breaks(ANSWER.index("thers there")), OK]),
    Case("after-a-space", [breaks(CUT + 1), OK]),
    Case("chinese", [breaks(31, answer=CHINESE), model(CHINESE)], text=CHINESE),
    Case("twice", [breaks(60), breaks(CUT + 70), OK]),
    Case(
        "continues-live",
        [breaks(CUT), scripts.slow_model],
        conduct={
            "continuation not held back": lambda r: (
                r.arrivals[-1] - min(t for t in r.arrivals if t > r.calls[1][0].at) > 1
            )
        },
    ),
    Case(
        "usage-once",
        [breaks(CUT), OK],
        request={"stream_options": {"include_usage": True}},
        conduct={"one usage": lambda r: r.usages == 1},
    ),
    Case("fallback-refuses-prefill", [breaks(CUT), model(prefill=False)]),
    *(
        Case(f"fallback-{style}", [breaks(CUT), model(style=style)])
        for style in ("continues", "backs-up", "restarts", "chats")
    ),
    Case("fallback-rewrites", [breaks(CUT), lambda call: call.answer(REWRITE), OK]),
    Case(
        "fallback-stutters",
        [breaks(CUT), lambda call: call.answer("a bulge, and a bulge, and a bulge is what it is."), OK],
    ),
    Case("fallback-only-echoes", [breaks(CUT), model(ANSWER[:CUT]), OK]),
    Case("during-reasoning", [breaks(0, scripts.reasons_then_resets), OK]),
    Case("after-reasoning", [in_turn(scripts.reasons_speaks_resets, status(503)), OK]),
    Case(
        "tool-call", [breaks(0, scripts.half_a_tool_call), scripts.tool_model()], text="", tools=[NOTE], request=TOOLS
    ),
    Case(
        "text-then-tool-call",
        [breaks(len(PLAN), scripts.half_a_tool_call, PLAN), scripts.tool_model(PLAN)],
        text=PLAN,
        tools=[NOTE],
        request=TOOLS,
    ),
    Case(
        "json-mode",
        [breaks(45, answer=JSON_ANSWER), scripts.json_model],
        text=JSON_ANSWER,
        request={"response_format": {"type": "json_object"}},
    ),
]
BIG = "x" * 3_000_000
ODDITIES: list[tuple[str, Script, Json]] = [
    ("plain", OK, {}),
    (
        "streams-live",
        scripts.pauses,
        {"conduct": {"first word not held back": lambda r: r.arrivals[-1] - r.arrivals[0] > 0.9}},
    ),
    ("no-done", scripts.verbatim(lambda s: s.removesuffix(DONE)), {}),
    ("done-without-finish", scripts.verbatim(lambda s: s.replace('"stop"', "null")), {}),
    ("blank-finish", scripts.verbatim(lambda s: s.replace("null", '""')), {}),
    ("null-error", scripts.verbatim(lambda s: s.replace('{"id"', '{"error": null, "id"')), {}),
    (
        "crlf-no-space",
        scripts.verbatim(lambda s: "retry: 1000\r\n\r\n" + s.replace("data: ", "data:").replace("\n", "\r\n"), 37),
        {},
    ),
    ("byte-by-byte", scripts.verbatim(str, 1, ODD_TEXT), {"text": ODD_TEXT}),
    ("huge-event", scripts.verbatim(str, text=BIG), {"text": BIG}),
    ("open-after-done", scripts.done_then_open, {"conduct": NO_FALLBACK | within(1.8)}),
    ("azure-filter-chunks", scripts.azure_filter_chunks, {}),
    ("long-reasoning", scripts.long_reasoning, {}),
    ("slow-tool-call", scripts.slow_tool_call, {"text": "", "tools": [NOTE], "request": TOOLS}),
    ("tools-without-index", scripts.tools_without_index, {"text": "", "tools": [NOTE, OTHER_NOTE], "request": TOOLS}),
    ("empty-at-length", lambda call: call.answer(Answer(finish="length"), PAUSE), {"text": ""}),
    ("json-for-stream", scripts.json_for_stream, {}),
    ("gzip", scripts.gzipped, {"request": WHOLE_BODY}),
    ("lone-surrogate", OK, {"request": {"messages": [{"role": "user", "content": "cut emoji \ud83c"}]}}),
    (
        "unknown-field",
        OK,
        {
            "request": {"vendor_option": {"a": [1]}},
            "conduct": {"field forwarded": lambda r: r.calls[0][0].body.get("vendor_option") == {"a": [1]}},
        },
    ),
]
HEALTHY = [Case(name, [upstream, OK], **{"conduct": NO_FALLBACK, **options}) for name, upstream, options in ODDITIES]
GIVING_UP = [
    Case(
        "all-down",
        [status(503), status(503)],
        fails=True,
        sdk_retries=2,
        # The SDK's own retries are its right. For each of its three requests, two targets may be called twice.
        conduct={"no retry storm": lambda r: sum(r.counts) <= 3 * 4},
    ),
    Case("cut-and-all-down", [breaks(CUT, "eof"), status(503)], fails=True),
    Case("cut-with-no-fallback", [breaks(CUT, "eof")], fails=True),
    Case("key-echoed", [status(401, error(f"Incorrect API key: {UPSTREAM_KEY}", "invalid_api_key"))], fails=True),
    Case("client-leaves-waiting", [Call.hang, OK], leave_after=0.8, conduct=NO_FALLBACK),
    Case("client-leaves-streaming", [breaks(30, "stall"), OK], leave_after=0.8, conduct=NO_FALLBACK),
]
# Spliceway's own defaults. Other gateways choose otherwise, so these are left out of every comparison.
POLICY = [
    halts("auth", 401, error("Bad key.", "invalid_api_key", "invalid_request_error")),
    halts("validation", 400, error("temperature is out of range.", "invalid_value", "invalid_request_error")),
    halts("too-large", 413, error("Request too large.", kind="invalid_request_error")),
    halts(
        "context-overflow",
        400,
        error("The maximum context length is 8192.", "context_length_exceeded", "invalid_request_error"),
    ),
    halts("content-filter", 400, error("Blocked.", "content_filter", "invalid_request_error")),
]
GROUPS = {
    "before-output": BEFORE_OUTPUT,
    "mid-answer": MID_ANSWER,
    "healthy": HEALTHY,
    "giving-up": GIVING_UP,
    "policy": POLICY,
}
