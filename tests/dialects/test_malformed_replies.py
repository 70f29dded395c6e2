"""Replies that hold the wrong types, unreadable values, or too few events."""

import json

import pytest

from spliceway.dialects import sse
from testkit import grammar
from testkit.answer import APIS, TEXT, Answer, Tool
from testkit.reading import read_reply
from testkit.scripts import cut, model, status
from tests.support.clients import PATHS, request

UNREADABLE = [b"1e999", b"9" * 5000, b'"\xff"']
FULL = Answer(TEXT, "Hm.", tools=(Tool.of("lookup", n=1),))


async def ask(proxy, api, stream):
    response = await proxy.http.post(PATHS[api], json=request(api, stream=stream))
    return read_reply(api, stream, response.status_code, response.content)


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


async def test_a_chunk_that_holds_one_choice_twice_loses_no_text(chain):
    def merge(events):
        events[4]["choices"] += events.pop(5)["choices"]

    assert (await ask(await chain(edited(merge, Answer(TEXT)), model()), "anthropic", True)).text == TEXT


async def test_only_a_signature_is_tagged_as_one(chain):
    proxy = await chain(status(500), model(Answer("same", "Hm.", seal="same")), apis="anthropic")
    thinking, text = (await proxy.http.post(PATHS["anthropic"], json=request("anthropic"))).json()["content"]
    assert (thinking["signature"], text["text"]) == ("sw:b:signature::same", "same")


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


def test_space_after_an_events_name_is_no_part_of_it():
    assert sse.Parser(100).feed(b"event: error \ndata: {}\n\n") == [(b"error", b"{}")]
