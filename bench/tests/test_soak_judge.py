"""The soak's checker passes right replies and catches wrong ones, and its idea of what is owed follows the policy."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from bench.soak.chains import Chain
from bench.soak.client import Reply, request
from bench.soak.judge import Wrong, judge
from bench.soak.plan import Case
from testkit.answer import APIS, CUT, KEY, TEXT, Answer, Tool
from testkit.formats import FORMATS, sse

TOOLS = (Tool.of("lookup", n=1), Tool.of("notify", n=2))
ANSWER = Answer(TEXT, "Think of the Moon.", tools=TOOLS)
every_api = pytest.mark.parametrize("api", APIS)


def case(api="chat", stream=True, faults=((), ()), traits=(), calls=(("a/x", ""),)):
    plan = dict(zip(("a/x", "b/y"), map(list, faults), strict=True))
    return Case("", 0, api, stream, "tools", "reads", Chain(tuple(plan), traits), ANSWER, plan, list(calls))


def form(api):
    return FORMATS[api](request(api, "x", "tools", True), "1")


def streamed(events):
    events = list(events)
    closes_a_response = (
        bool(events) and "response" in events[-1] and events[-1]["response"]["status"] in ("completed", "incomplete")
    )
    return Reply(200, sse(*events, *["[DONE]"] * closes_a_response).encode())


def reply(api, stream, answer):
    return streamed(form(api).events(answer)) if stream else Reply(200, json.dumps(form(api).whole(answer)).encode())


WRONG = [
    replace(ANSWER, text=TEXT[:CUT]),
    replace(ANSWER, text=TEXT[:CUT] + TEXT),
    replace(ANSWER, text=TEXT[:CUT] + TEXT[CUT + 1 :]),
    replace(ANSWER, text=TEXT + " "),
    replace(ANSWER, text=f"{TEXT}{KEY}"),
    replace(ANSWER, reasoning="Think of"),
    replace(ANSWER, reasoning="Think of" + ANSWER.reasoning),
    replace(ANSWER, tools=TOOLS[:1]),
    replace(ANSWER, tools=(TOOLS[0], *TOOLS)),
    replace(ANSWER, tools=TOOLS[::-1]),
    replace(ANSWER, tools=(TOOLS[0], Tool.of("notify", n=3))),
    replace(ANSWER, finish="length"),
    replace(ANSWER, usage=(24, 80)),
    Answer(),
]


@every_api
@pytest.mark.parametrize("stream", [True, False])
def test_only_the_exact_answer_passes(api, stream):
    assert judge(case(api, stream), reply(api, stream, ANSWER)) == "whole"
    for answer in WRONG:
        with pytest.raises(Wrong):
            judge(case(api, stream), reply(api, stream, answer))


@every_api
def test_an_event_that_is_lost_doubled_or_out_of_turn_is_caught(api):
    events = [event for event in form(api).events(ANSWER) if event != {"type": "ping"}]
    for at, event in enumerate(events):
        before, after = events[:at], events[at + 1 :]
        if "signature_delta" in str(event):
            continue  # The proxy tags a signature, so its value is not compared.
        for spoiled in (before, before + after, [*before, event, event, *after], [*before, *after, event]):
            if spoiled != events:
                with pytest.raises(Wrong):
                    judge(case(api), streamed(spoiled))


def test_an_error_is_a_loss_only_where_an_answer_was_owed():
    error = Reply(503, json.dumps(form("chat").error_body(503)).encode())
    assert judge(case(), error) == "lost"
    assert judge(case(faults=(["404"], ["404"])), error) == "error"


def test_what_comes_before_an_error_is_checked_too():
    hopeless, chat = case(faults=(["stall"], ["stall"])), form("chat")
    start = chat.chunk({"role": "assistant", "content": TEXT[:CUT]})
    assert judge(hopeless, streamed([start, chat.error_event()])) == "error"
    call = {"index": 0, "id": "c", "function": {"name": "lookup", "arguments": "{"}}
    for delta in ({"content": "Tides"}, {"tool_calls": [call]}):
        with pytest.raises(Wrong):
            judge(hopeless, streamed([start, chat.chunk(delta), chat.error_event()]))


def test_a_short_answer_and_a_second_mail_are_wrong():
    with pytest.raises(Wrong):
        judge(case(), reply("chat", True, Answer(TEXT[: TEXT.index(".") + 1])))
    with pytest.raises(Wrong, match="twice"):
        judge(replace(case(), mails=2), reply("chat", True, ANSWER))


def test_too_many_retries_are_caught():
    with pytest.raises(Wrong):
        judge(case(calls=[("a/x", "500")] * 4 + [("a/x", "")]), reply("chat", True, ANSWER))


@pytest.mark.parametrize(
    ("faults", "traits", "owed"),
    [
        ((["500", "eof"], ["404"]), (), True),
        ((["500", "eof", "429"], ["404"]), (), False),
        ((["stall"], ["reset"]), (), True),
        ((["stall"], ["reset"]), ("live_calls",), False),
        ((["auth"], []), (), False),
        ((["auth"], []), ("lenient",), True),
        ((["invalid"], []), ("lenient",), False),
        (([], ["invalid"]), (), True),
    ],
)
def test_what_is_owed(faults, traits, owed):
    assert case(faults=faults, traits=traits).owed == owed


def test_the_checker_shares_no_code_with_the_proxy(pytestconfig):
    program = "import sys, bench.soak.judge; sys.exit('spliceway' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], cwd=pytestconfig.rootpath, check=True)
