"""Who may use the proxy, and where its calls can go."""

import base64

import pytest

from spliceway.config.schema import File
from spliceway.config.settings import Settings
from spliceway.errors import ConfigError
from spliceway.server.access import Access
from testkit.answer import APIS, TEXT
from testkit.scripts import model, status
from tests.support.clients import ask, request

CHAT = "/v1/chat/completions"
BASIC = {"authorization": "Basic " + base64.b64encode(b"anyone:second-key").decode()}


@pytest.fixture
async def guarded(chain, tmp_path):
    (tmp_path / "keys").write_text("\ufeffsecond-key\r\n")
    return await chain(model(), settings={"api_keys": "first-key", "api_keys_file": tmp_path / "keys"})


async def test_each_sdk_gets_in_with_a_key(guarded):
    assert [(await ask(guarded, api)).text for api in APIS] == [TEXT] * 3
    headers = {"x-api-key": "second-key", "host": "proxy.example", "origin": "https://app.example"}
    assert (await guarded.http.post(CHAT, json=request(), headers=headers)).status_code == 200


async def test_nothing_but_the_probes_is_open_without_one(guarded):
    wrong = [{}, {"authorization": "Bearer first-ke"}, {"authorization": "Bearer"}, {"x-api-key": ""}, BASIC]
    assert {(await guarded.http.post(CHAT, json=request(), headers=h)).status_code for h in wrong} == {401}
    for path in ("/v1/models", "/metrics", "/status", "/status.json"):
        assert [(await guarded.http.get(path, headers=h)).status_code for h in ({}, BASIC)] == [401, 200]
    assert [(await guarded.http.get(path)).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert guarded.counts == [0]
    assert {(line["outcome"], line["code"]) for line in await guarded.logged(9)} == {("rejected", "invalid_api_key")}


async def test_without_keys_a_web_page_is_refused(chain):
    proxy = await chain(model(), settings={"allowed_hosts": "spliceway"})
    foreign = [
        {"origin": "https://evil.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:3000"},
        {"host": "evil.example", "origin": "http://evil.example"},
        {"host": "localhost.evil.example"},
    ]
    for headers in foreign:
        assert (await proxy.http.post(CHAT, json=request(), headers=headers)).status_code == 403
        assert (await proxy.http.get("/status.json", headers=headers)).status_code == 403
    assert proxy.counts == [0]
    for headers in ({"host": "localhost:1"}, {"host": "[::1]:1"}, {"host": "spliceway:4100"}, {"origin": proxy.url}):
        assert (await proxy.http.post(CHAT, json=request(), headers=headers)).status_code == 200


def test_listening_beyond_loopback_needs_keys_or_plain_words():
    for options in ({"host": "0.0.0.0"}, {"host": "::"}, {"host": ""}, {"api_keys": " , "}):
        with pytest.raises(ConfigError, match="SPLICEWAY_API_KEYS"):
            Access(Settings(**options), File())
    Access(Settings(host="0.0.0.0", api_keys="key"), File())
    Access(Settings(host="0.0.0.0", allow_unauthenticated=True), File())


async def test_no_request_or_redirect_chooses_an_upstream(chain, upstream):
    other = await upstream(model())
    proxy = await chain(status(307, "", {"location": f"{other.url}/chat/completions"}))
    assert (await proxy.http.post(CHAT, json=request(base_url=other.url, api_base=other.url))).status_code == 502
    assert (await proxy.http.post(CHAT, json=request(model=other.url))).status_code == 404
    assert (await proxy.http.post(CHAT, json=request(), headers={"x-spliceway-fallback": other.url})).status_code == 400
    assert not other.calls
