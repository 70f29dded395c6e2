"""`auth: client`. The logins are canaries: each reaches its own vendor's script, and nothing else."""

import asyncio
import time

import pytest

from testkit.answer import APIS, KEY, TEXT
from testkit.scripts import cut, model, status
from tests.support.clients import PATHS, request

ANN, BOB = "sk-ant-oat01-canary-ann", "sk-ant-oat01-canary-bob"
LOGIN = {"auth": "client", "api_key": None}
SPARE = "The fallback speaks."


async def post(proxy, login=ANN, api="anthropic", headers=None, **fields):
    given = {"authorization": f"Bearer {login}"} if login else {}
    return await proxy.http.post(PATHS[api], json=request(api, **fields), headers=given | (headers or {}))


async def seen(proxy, calls):
    """All that left the proxy, but for its calls to the primary."""
    await proxy.logged()
    sent = [repr(call.headers).encode() + call.content for call in calls]
    return b"".join([*sent, *(tap.body for tap in proxy.taps)]).decode() + proxy.read_log() + await proxy.pages()


@pytest.mark.parametrize("fallback", APIS)
@pytest.mark.parametrize("failure", [status(429), cut()], ids=["limited", "cut"])
async def test_a_login_goes_to_its_own_provider_alone(chain, failure, fallback):
    proxy = await chain(failure, status(500), apis=["anthropic", fallback], providers={"a": LOGIN})
    headers = {"anthropic-beta": "oauth-2025-04-20,other-1", "x-app": "cli", "chatgpt-account-id": "canary-account"}
    await post(proxy, headers=headers, stream=True)
    assert proxy.calls[0][0].headers.items() >= (headers | {"authorization": f"Bearer {ANN}"}).items()
    assert proxy.calls[1][0].key == f"{KEY}-b"
    elsewhere = await seen(proxy, proxy.calls[1])
    assert not any(word in elsewhere for word in (ANN, "oauth-", "canary-account"))


async def test_as_a_fallback_it_uses_its_key_or_is_skipped(chain):
    providers = {"b": LOGIN, "c": {"auth": "client"}}
    proxy = await chain(status(503), model(), model(), apis="anthropic", providers=providers)
    assert (await post(proxy)).status_code == 200
    assert [[call.key for call in calls] for calls in proxy.calls] == [[f"{KEY}-a"], [], [f"{KEY}-c"]]


async def test_another_model_of_the_same_provider_gets_the_login_if_it_has_no_key(chain):
    own = LOGIN | {"models": {"x": {"fallback": ["a/small"]}}}
    proxy = await chain(
        lambda call: (status(529) if call.body["model"] == "x" else model())(call),
        apis="anthropic",
        providers={"a": own},
    )
    assert (await post(proxy)).status_code == 200
    assert [call.key for call in proxy.calls[0]] == [ANN, ANN]


async def test_the_proxys_own_key_never_goes_upstream(chain):
    proxy = await chain(model(), apis="anthropic", providers={"a": LOGIN}, settings={"api_keys": "own-key-1234"})
    assert (await post(proxy)).status_code == 401
    refused = await post(proxy, "own-key-1234")
    assert (refused.status_code, refused.json()["error"]["code"]) == (401, "missing_login")
    for header in ("x-spliceway-key", "x-api-key"):
        assert (await post(proxy, headers={header: "own-key-1234"})).status_code == 200
    assert [(call.key, "own-key" in repr(call.headers)) for call in proxy.calls[0]] == [(ANN, False)] * 2


async def test_a_key_is_moved_to_the_header_that_its_provider_reads(chain):
    proxy = await chain(model(), apis="anthropic", providers={"a": LOGIN})
    await post(proxy, "a-plain-key", "chat")
    assert proxy.calls[0][0].headers["x-api-key"] == "a-plain-key" and "authorization" not in proxy.calls[0][0].headers


async def test_a_login_that_is_plainly_another_vendors_is_withheld(chain):
    proxy = await chain(model(), providers={"a": LOGIN})
    assert ((await post(proxy)).status_code, proxy.counts) == (401, [0])


def claude_plan(seconds):
    reset = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(int(time.time() + seconds)),
    }
    return status(429, headers=reset)


def chatgpt_plan(seconds):
    return status(429, {"error": {"type": "usage_limit_reached", "resets_at": int(time.time() + seconds)}})


@pytest.mark.parametrize("spent", [claude_plan, chatgpt_plan])
async def test_a_quota_is_one_callers_and_ends_when_the_vendor_says(chain, spent):
    reset = int(time.time() + 2)

    def primary(call):
        return (spent(reset - time.time() + 0.01) if call.key == ANN and time.time() < reset else model())(call)

    proxy = await chain(primary, model(SPARE), apis="anthropic", providers={"a": LOGIN}, retry={"max_retries": 2})

    async def text(login):
        return (await post(proxy, login)).json()["content"][0]["text"]

    assert [await text(login) for login in (ANN, BOB, ANN)] == [SPARE, TEXT, SPARE]
    assert proxy.counts == [2, 2]
    await asyncio.sleep(reset - time.time() + 0.1)
    assert await text(ANN) == TEXT


async def test_an_outage_is_everyones(chain):
    proxy = await chain(status(503), model(), apis="anthropic", providers={"a": LOGIN})
    for number in range(5):
        await post(proxy, f"login-{number}", system=str(number))
    assert proxy.counts == [3, 5]
