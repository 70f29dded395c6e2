"""What the fuzzers and the soak have found, each in its smallest form."""

import json

import pytest

from bench.soak.client import Reply
from bench.soak.judge import read
from spliceway.core import document, sse
from spliceway.core.classify import classify
from spliceway.core.seam import SeamError
from tests.support import grammar
from tests.support.answer import APIS, TEXT, Answer, Tool
from tests.support.clients import PATHS, request
from tests.support.formats import error
from tests.support.scripts import cut, model, status

UNREADABLE = [b"1e999", b"9" * 5000, b'"\xff"']
FULL = Answer(TEXT, "Hm.", tools=(Tool.of("lookup", n=1),))


async def ask(proxy, api, stream):
    response = await proxy.http.post(PATHS[api], json=request(api, stream=stream))
    return read(api, stream, Reply(response.status_code, response.content))


def edited(edit, answer=FULL):
    """A model whose whole reply, or list of events, is edited in place before it is sent."""

    async def script(call):
        if not call.body.get("stream"):
            edit(whole := call.format.whole(answer))
            return call.reply(200, whole)
        edit(events := json.loads(json.dumps(list(call.format.events(answer)))))
        call.open()
        await call.send(*events)
        call.end()

    return script


def put(*path, value):
    def edit(holder):
        for step in path[:-1]:
            holder = holder[step]
        holder[path[-1]] = value

    return edit


CONFUSED = [
    ("chat", False, put("choices", 0, "message", "tool_calls", 0, "function", "name", value={"a": 1})),
    ("chat", False, put("choices", 0, "message", "tool_calls", 0, "id", value=True)),
    ("anthropic", False, put("content", 0, "signature", value=7)),
    ("anthropic", False, put("content", 1, "text", value=["x"])),
    ("anthropic", False, put("content", 1, "type", value=7)),
    ("anthropic", True, put(2, "content_block", "thinking", value=7)),
    ("responses", False, put("output", 0, "encrypted_content", value=7)),
    ("responses", False, put("output", 1, "type", value=[7])),
    ("responses", False, put("output", 1, "id", value=[])),
    ("responses", False, put("output", 2, "name", value=[7])),
    ("responses", True, put(0, "response", "output", value=[7])),
    ("responses", True, put(4, "delta", value=7)),
    ("responses", True, put(10, "delta", value={"a": 1})),
]


@pytest.mark.parametrize(("upstream_api", "stream", "edit"), CONFUSED)
async def test_a_value_of_the_wrong_type_fails_the_attempt(chain, upstream_api, stream, edit):
    proxy = await chain(edited(edit), model(), apis=upstream_api, health={"enabled": False})
    for api in APIS:
        assert (await ask(proxy, api, stream)).text == TEXT
    assert proxy.counts == [3, 3]


@pytest.mark.parametrize("left_out", [-2, -3], ids=["message_delta", "content_block_stop"])
async def test_what_a_relayed_message_leaves_out_comes_before_its_end(chain, left_out):
    proxy = await chain(edited(lambda events: events.pop(left_out), Answer(TEXT)), apis="anthropic")
    assert (await ask(proxy, "anthropic", True)).text == TEXT


@pytest.mark.parametrize(("api", "upstream_api"), [("chat", "anthropic"), ("responses", "chat")])
async def test_a_live_call_with_no_arguments_gets_an_empty_object(chain, api, upstream_api):
    proxy = await chain(model(Answer(tools=(Tool("now", ""),))), apis=upstream_api, stream_tool_calls=True)
    assert [call[1:] for call in (await ask(proxy, api, True)).calls.values()] == [["now", "{}"]]


@pytest.mark.parametrize("value", UNREADABLE, ids=["huge", "long", "not-utf-8"])
async def test_an_unreadable_vendor_field_does_not_stop_a_chunk_being_mended(chain, value):
    async def vendor(call):
        await call.begin(TEXT)
        await call.raw(b'data: {"x": %b, "choices": [{"finish_reason": "stop"}]}\n\n' % value)
        call.end()

    assert (await ask(await chain(vendor), "chat", True)).finish == "stop"


async def test_a_huge_number_in_a_call_is_not_the_proxys_error(chain):
    proxy = await chain(model(Answer(tools=(Tool("lookup", '{"n": 1e999}'),))))
    assert (await ask(proxy, "anthropic", False)).finish == "tool_calls"


async def test_a_last_event_with_no_response_is_written_anew(chain):
    proxy = await chain(edited(put(-1, "response", value=None), Answer(TEXT)), apis="responses")
    assert (await ask(proxy, "responses", True)).text == TEXT


async def test_a_free_text_call_is_no_answer_for_an_anthropic_client(chain):
    edit = put("choices", 0, "message", "tool_calls", 0, "custom", value={"name": "patch", "input": "+a"})
    assert not (await ask(await chain(edited(edit), model()), "anthropic", False)).calls


async def test_a_step_back_over_a_line_break_after_a_prefill_is_not_doubled(chain):
    text = "The tide turned at noon, as the chart had said.\n\nWe left the harbour at once and sailed north all day."
    scripts = cut(text.index(" at once"), answer=text), model(text, "backs-up"), model(text)
    proxy = await chain(*scripts, providers={"b": {"quirks": {"prefill": True}}})
    assert (await ask(proxy, "chat", True)).text == text


async def test_a_chunk_that_holds_one_choice_twice_loses_no_text(chain):
    def merge(events):
        events[4]["choices"] += events.pop(5)["choices"]

    assert (await ask(await chain(edited(merge, Answer(TEXT)), model()), "anthropic", True)).text == TEXT


async def test_only_a_signature_is_tagged_as_one(chain):
    proxy = await chain(status(500), model(Answer("same", "Hm.", seal="same")), apis="anthropic")
    thinking, text = (await proxy.http.post(PATHS["anthropic"], json=request("anthropic"))).json()["content"]
    assert (thinking["signature"], text["text"]) == ("sw:b:signature::same", "same")


def test_a_code_too_long_to_be_a_name_is_not_searched():
    assert classify(400, json.dumps(error(code="spend" * 100 + "_limit_exceeded")).encode()).kind == "invalid_request"


async def test_a_status_that_http_does_not_have_becomes_a_502(chain):
    proxy = await chain(status(999, error()))
    assert (await proxy.http.post(PATHS["chat"], json=request())).status_code == 502


def with_raw(api, name, value):
    return json.dumps(request(api, stream=True)).encode()[:-1] + b', "%b": %b}' % (name, value)


@pytest.mark.parametrize("value", UNREADABLE, ids=["huge", "long", "not-utf-8"])
async def test_an_unreadable_field_is_the_clients_error(chain, value):
    async def blind(call):
        call.content = json.dumps(request(stream=True)).encode()
        await cut()(call)

    proxy = await chain(blind, model())
    response = await proxy.http.post(PATHS["chat"], content=with_raw("chat", b"response_format", value))
    problem = grammar.events(response.content)[-1]["error"]
    assert (problem["code"], problem["param"]) == ("invalid_json", "response_format")


async def test_an_unreadable_field_does_not_stop_the_clock(chain):
    proxy = await chain(lambda call: call.hang(), model(), timeout={"first_token": 0.05})
    response = await proxy.http.post(PATHS["chat"], content=with_raw("chat", b"reasoning", b"1e999"), timeout=5)
    grammar.check("chat", response.content)


def test_space_that_json_does_not_allow_is_dropped_after_a_document():
    assert document.complete('{"a": ', "1}\xa0", {}) == "1}"


def test_a_continued_document_may_not_repeat_a_key():
    with pytest.raises(SeamError):
        document.complete('{"a": 1,', '"a": 1, "b": 2}', {})


def test_space_after_an_events_name_is_no_part_of_it():
    assert sse.Parser(100).feed(b"event: error \ndata: {}\n\n") == [(b"error", b"{}")]
