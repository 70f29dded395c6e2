"""A provider's key never reaches a client."""

import pytest

from testkit.answer import KEY, TEXT
from testkit.scripts import model, status
from tests.support.clients import ask, ask_in_vain


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("field", ["message", "code", "type", "param"])
async def test_key_leak_an_echoed_key_is_removed_from_every_field(chain, field, stream):
    body = {"error": {"message": "Refused.", field: "Incorrect key <key> here"}}
    proxy = await chain(status(503, body), status(401, body))
    assert KEY.encode() not in (await ask_in_vain(proxy, stream=stream)).body
    await proxy.logged()


@pytest.mark.parametrize(("field", "limit"), [("message", 4000), ("code", 200), ("param", 200)])
async def test_key_leak_shortening_a_field_leaves_no_part_of_a_key(chain, field, limit):
    proxy = await chain(status(401, {"error": {"message": "Refused.", field: "." * (limit - len(KEY)) + "<key>"}}))
    assert KEY[:12].encode() not in (await ask_in_vain(proxy)).body


async def test_key_leak_through_a_response_header(chain):
    async def echoes(call):
        await call.answer(TEXT, headers={"x-api-key": call.key, "authorization": call.key, "x-debug": call.key})

    assert KEY not in str((await ask(await chain(echoes))).headers.raw)


async def test_key_leak_a_key_is_trimmed(chain):
    proxy = await chain(model(), providers={"a": {"api_key": f" {KEY}\r\n"}})
    await ask(proxy)
    assert proxy.calls[0][0].key == KEY
