"""Endings that give no clear reason, continuations that add nothing, and tool calls that are still owed."""

import pytest

from spliceway.dialects.finish import read_finish
from spliceway.routing.failure import Fault
from testkit.answer import APIS, CUT, TEXT, Answer, Tool
from testkit.formats import error, sse
from testkit.scripts import cut, in_turn, model, status
from tests.support.clients import TOOLS, ask, ask_in_vain

SENTENCE = TEXT[: TEXT.index(" Water")]
DONE = b"data: [DONE]\n\n"
PREFILLS = {"b": {"quirks": {"prefill": True}}}
SAVE = Tool.of("save", path="a.txt", text="Hello")


@pytest.mark.parametrize(
    ("reason", "meaning"),
    [
        *((word, "stop") for word in ("stop", "STOP", "end_turn", "eos", "stop_sequence")),
        *((word, "tool_calls") for word in ("tool_calls", "tool_use", "function_call")),
        *((word, "length") for word in ("MAX_TOKENS", "model_length", "model_context_window_exceeded", "maxTokens")),
        *((word, "content_filter") for word in ("sensitive", "content_filter: SPII", "IMAGE_SAFETY", "guardrail_hit")),
        *((word, None) for word in ("OTHER", "FINISH_REASON_UNSPECIFIED", "evicted")),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "unusable"),
        ("network_error", "server_error"),
    ],
)
def test_a_finish_reason_is_read_by_its_words(reason, meaning):
    try:
        assert read_finish(reason) == meaning
    except Fault as fault:
        assert fault.failure.kind == meaning


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", ["chat", "anthropic"])
@pytest.mark.parametrize(("said", "calls"), [(TEXT[:CUT], [1, 1]), (TEXT, [1, 0])], ids=["unfinished", "finished"])
async def test_an_unknown_reason_is_a_cut_only_in_an_unfinished_text(chain, said, calls, api, stream):
    proxy = await chain(model(Answer(said, finish="evicted")), model(), apis=api)
    assert ((await ask(proxy, "responses", stream=stream)).text, proxy.counts) == (TEXT, calls)


async def test_a_missing_reason_is_a_cut_once_the_target_has_been_seen_to_send_one(chain):
    silent = cut(len(SENTENCE), DONE)
    proxy = await chain(in_turn(silent, cut(CUT, DONE), model(), silent), model())
    assert [(await ask(proxy)).text for _ in range(4)] == [SENTENCE, TEXT, TEXT, TEXT]
    assert proxy.counts == [4, 2]


async def test_a_missing_reason_from_a_known_vendor_is_a_cut(chain):
    proxy = await chain(cut(len(SENTENCE), DONE), model(), providers={"a": {"preset": "groq"}})
    assert (await ask(proxy)).text == TEXT


async def test_a_missing_reason_is_a_cut_where_a_forced_call_has_not_come(chain):
    proxy = await chain(cut(len(SENTENCE), DONE), model(Answer(SENTENCE, tools=(SAVE,))))
    assert (await ask(proxy, tools=TOOLS["chat"], tool_choice="required")).tools == [SAVE]


@pytest.mark.parametrize("providers", [None, PREFILLS], ids=["instruction", "prefill"])
async def test_one_model_that_adds_nothing_is_not_believed(chain, providers):
    proxy = await chain(cut(len(SENTENCE)), model(SENTENCE), model(), providers=providers)
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [1, 1, 1])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("providers", [None, PREFILLS], ids=["instruction", "prefill"])
@pytest.mark.parametrize("answer", ["Lyon", "Bring:\n- flour\n- yeast"])
async def test_an_answer_that_lost_only_its_finish_is_confirmed_by_asking_in_two_ways(chain, answer, providers, api):
    proxy = await chain(cut(len(answer), answer=answer), model(answer), providers=providers)
    result = await ask(proxy, api)
    assert (result.text, result.finish, proxy.counts) == (answer, "stop", [1, 2])
    assert proxy.calls[1][0].body != proxy.calls[1][1].body


@pytest.mark.parametrize(("answer", "accepted"), [(SENTENCE, True), ("Lyon", False)])
async def test_with_no_second_opinion_punctuation_decides(chain, answer, accepted):
    proxy = await chain(cut(len(answer), answer=answer), in_turn(model(answer), status(503)))
    await (ask if accepted else ask_in_vain)(proxy)


async def test_no_agreement_finishes_a_broken_sentence(chain):
    await ask_in_vain(await chain(cut(), model(TEXT[:CUT]), model(TEXT[:CUT])))


async def test_a_token_limit_that_ends_before_the_join_is_length(chain):
    result = await ask(await chain(cut(), model(Answer(TEXT[:CUT], finish="length"))), max_tokens=50)
    assert (result.text, result.finish) == (TEXT[:CUT], "length")


async def test_a_continuation_that_does_not_join_is_asked_for_in_other_words(chain):
    proxy = await chain(cut(), in_turn(model("Let me try that again from the top, in my own words."), model()))
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [1, 2])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "forgetful", ["I shall save it.", "I shall save it. It is saved, as you wished it to be, for good."]
)
async def test_a_call_that_was_cut_is_still_owed(chain, api, forgetful):
    answer = Answer("I shall save it.", tools=(SAVE,))
    proxy = await chain(
        cut(9, answer=answer, part="tool"), model(forgetful), model(answer), apis=api, providers=PREFILLS
    )
    result = await ask(proxy, api, tools=TOOLS[api])
    assert (result.text, result.tools) == (answer.text, [SAVE])
    assert "`save`" in proxy.calls[1][0].turns[-1][1]


@pytest.mark.parametrize(("said", "joins"), [("Saving the file:", True), ("I shall save the file and", False)])
async def test_a_continuation_may_go_straight_to_its_call_unless_a_sentence_is_open(chain, said, joins):
    proxy = await chain(cut(len(said), answer=said), lambda call: call.answer(Answer(tools=(SAVE,))))
    result = await (ask if joins else ask_in_vain)(proxy, tools=TOOLS["chat"])
    assert result.tools == [SAVE] * joins


@pytest.mark.parametrize("code", ["misalignment_policy_violation", "cyber_policy", "data_inspection_failed"])
@pytest.mark.parametrize("when", ["at once", "in mid-answer", "on a retry"])
async def test_a_safety_stop_is_final_and_keeps_its_code(chain, code, when):
    stop = status(403, error("Stopped.", code))
    script = {"at once": stop, "in mid-answer": cut(how=sse(error("Stopped.", code)).encode())}.get(when)
    pool = {"a": {"api_key": ["first-key", "second-key"]}}
    proxy = await chain(script or in_turn(cut(), stop), model(), providers=pool, retry={"max_retries": 2})
    result = await ask_in_vain(proxy, "responses")
    assert (result.problem["code"], proxy.counts) == (code, [1 if script else 2, 0])
    assert result.status != 200 or result.events[-1]["response"]["error"]["code"] == code


async def test_empty_answers_in_json_mode_are_no_error_of_ours(chain):
    proxy = await chain(cut(0, DONE), cut(0, DONE))
    assert (await ask(proxy, response_format={"type": "json_object"})).text == ""


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("api", "preset", "text"),
    [
        ("chat", "openai", TEXT),
        ("anthropic", "anthropic", TEXT),
        ("anthropic", "anthropic", ""),
        ("chat", None, "Saving:"),
    ],
)
async def test_a_call_that_the_finish_reason_announces_must_come(chain, api, preset, text, stream):
    save = Tool.of("save", path="tides.txt")
    scripts = model(Answer(text, finish="tool_calls")), model(Answer(text, tools=(save,)))
    result = await ask(
        await chain(*scripts, apis=api, providers={"a": {"preset": preset}}), api, stream=stream, tools=TOOLS[api]
    )
    assert (result.text, result.tools) == (text, [save])


@pytest.mark.parametrize(
    ("preset", "fields"),
    [(None, {"tools": TOOLS["chat"]}), ("openai", {}), ("openai", {"tools": TOOLS["chat"], "tool_choice": "none"})],
    ids=["a server that may always say so", "no tools", "calls forbidden"],
)
async def test_unless_that_reason_may_mean_nothing(chain, preset, fields):
    proxy = await chain(model(Answer(TEXT, finish="tool_calls")), model(), providers={"a": {"preset": preset}})
    assert ((await ask(proxy, **fields)).text, proxy.counts) == (TEXT, [1, 0])
