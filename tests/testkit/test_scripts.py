"""The scripted upstreams, called directly: the other tests mean nothing unless these speak each API properly."""

import json
from urllib.parse import urlsplit

import pytest

from testkit import grammar
from testkit.answer import APIS, CUT, KEY, PROMPT, TEXT, Answer, Tool
from testkit.scripts import model, status
from tests.support.clients import TOOLS, ask, ask_in_vain
from tests.support.proxy import Running

FULL = Answer(TEXT, "The user asks about tides.", tools=(Tool.of("save", path="a.md", text="Two a day."),))


@pytest.fixture
def direct(upstream, stack):
    async def start(script):
        clients = Running(urlsplit((await upstream(script)).url).port, None, str, KEY)
        stack.push_async_callback(clients.http.aclose)
        return clients

    return start


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [True, False])
async def test_a_scripted_answer_fits_the_sdk_types(direct, api, stream):
    result = await ask(await direct(model(FULL)), api, stream=stream, tools=TOOLS[api])
    assert (result.reasoning, result.text, result.tools) == (FULL.reasoning, TEXT, list(FULL.tools))
    grammar.check_types(api, result.events if stream else [json.loads(result.body)])


@pytest.mark.parametrize("api", APIS)
async def test_a_scripted_error_quotes_the_canaries(direct, api):
    message = (await ask_in_vain(await direct(status(503)), api)).problem["message"]
    assert KEY in message and PROMPT in message


@pytest.mark.parametrize("place", ["log", "page", "response"])
async def test_the_leak_check_sees_a_leak(direct, place):
    clients = await direct(status(503))
    clients.read_log = lambda: PROMPT if place == "log" else ""
    if place == "response":
        await ask_in_vain(clients)
    with pytest.raises(AssertionError, match="leaks"):
        clients.assert_no_leak(KEY if place == "page" else "")


@pytest.mark.parametrize("api", APIS)
async def test_the_scripted_model_goes_on_from_a_prefill_or_a_quote(direct, api):
    clients, history = await direct(model()), "input" if api == "responses" else "messages"
    turns = [{"role": "user", "content": PROMPT}, {"role": "assistant", "content": TEXT[:CUT]}]
    assert (await ask(clients, api, **{history: turns})).text == TEXT[CUT:]
    turns.append({"role": "user", "content": "Start with:\nbulge forms"})
    assert (await ask(clients, api, **{history: turns})).text == "bulge forms" + TEXT[CUT:]
