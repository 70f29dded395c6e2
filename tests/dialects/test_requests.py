"""What surrounds an answer: naming a model, bad input, headers in both directions, and the log line."""

import asyncio
import json

import pytest

from testkit.answer import APIS, KEY, TEXT
from testkit.scripts import cut, in_turn, model, status
from tests.support.clients import PATHS, ask, ask_in_vain, request
from tests.support.proxy import CLIENT_KEY

every_api = pytest.mark.parametrize("api", APIS)
both_modes = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.mark.parametrize(
    ("name", "counts", "sent"),
    [("a/x", [1, 0], "x"), ("fast", [0, 1], "y"), ("y", [0, 1], "y"), ("b/org/unlisted:8b", [0, 1], "org/unlisted:8b")],
    ids=["full", "alias", "bare", "unlisted"],
)
async def test_ways_to_name_a_model(chain, name, counts, sent):
    proxy = await chain(model(), model(), alias={"fast": "b/y"})
    await ask(proxy, model=name)
    assert proxy.counts == counts
    assert [call.body["model"] for calls in proxy.calls for call in calls] == [sent]


async def test_a_bare_name_that_two_providers_have_is_refused(chain):
    proxy = await chain(model(), model(), providers={"b": {"models": {"x": {}}}})
    result = await ask_in_vain(proxy, model="x")
    assert result.status in (400, 404)
    assert "a/x" in result.problem["message"] and "b/x" in result.problem["message"]


@every_api
@pytest.mark.parametrize("name", ["nobody/x", "nothing", "a/"])
async def test_an_unknown_model_gets_a_404_that_lists_what_there_is(chain, api, name):
    proxy = await chain(model(), model())
    result = await ask_in_vain(proxy, api, model=name)
    assert result.status == 404
    assert "a/x" in result.problem["message"] and "b/y" in result.problem["message"]
    assert proxy.counts == [0, 0]


async def test_models_are_listed(chain):
    proxy = await chain(model(), model(), alias={"fast": "b/y"})
    listed = [entry async for entry in proxy.openai.models.list()]
    assert {entry.id for entry in listed} == {"a/x", "b/y", "fast"}
    for entry in listed:
        type(entry).model_validate(entry.to_dict(), strict=True)
        assert (await proxy.openai.models.retrieve(entry.id)).id == entry.id
    assert {entry.id async for entry in proxy.anthropic.models.list()} == {"a/x", "b/y", "fast"}
    assert (await proxy.http.get("/v1/models/a/x")).json()["id"] == "a/x"
    missing = await proxy.http.get("/v1/models/nobody/x")
    assert (missing.status_code, missing.json()["error"]["code"]) == (404, "model_not_found")
    assert (await proxy.http.get("/healthz")).status_code == 200


BAD_BODIES = [
    b"",
    b"not json",
    b"[]",
    b'"a/x"',
    b"null",
    b'{"model": "a/x"',
    b'{"model": "a/x"} trailing',
    b'{"messages": []}',
    b'{"model": null}',
    b'{"model": 7}',
    b'{"model": ["a/x"]}',
    b'{"model": "\xff"}',
    b"[" * 100_000,
    b'{"model": "a/x", "messages": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
]


@pytest.mark.parametrize("path", [*PATHS.values(), "/v1/embeddings", "/v1/messages/count_tokens"])
async def test_a_bad_body_gets_a_400_and_reaches_no_upstream(chain, path):
    proxy = await chain(model())
    for body in BAD_BODIES:
        response = await proxy.http.post(path, content=body, headers={"content-type": "application/json"})
        assert response.status_code == 400, body[:40]
        assert response.json()["error"]["type"] == "invalid_request_error"
    assert proxy.counts == [0]
    assert (await ask(proxy)).text == TEXT


ODD_VALUES = [None, 7, "text", {"a": 1}, [None], [7], [{}], [{"role": 7, "type": 7}], [{"role": "user", "content": 7}]]
ODD_FIELDS = ["messages", "input", "system", "tools", "tool_choice", "stream", "stream_options", "n", "max_tokens"]
ODD_FIELDS += ["response_format", "text", "reasoning", "thinking", "output_config", "previous_response_id"]


@every_api
async def test_a_field_of_the_wrong_shape_is_never_the_proxys_own_error(chain, api):
    proxy = await chain(*[status(503)] * 3, apis=APIS, health={"enabled": False})
    for name in ODD_FIELDS:
        for value in ODD_VALUES:
            response = await proxy.http.post(PATHS[api], json=request(api, **{name: value}))
            assert response.status_code in (400, 503), (name, value, response.text)


async def test_a_body_over_64_mib_is_refused_before_it_is_read(chain):
    proxy = await chain(model())
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
    writer.write(b"POST /v1/responses HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: %d\r\n\r\n{" % ((64 << 20) + 1))
    assert (await asyncio.wait_for(reader.readline(), 5)).startswith(b"HTTP/1.1 413")
    writer.close()
    assert proxy.counts == [0]


@pytest.mark.parametrize(("method", "path"), [("POST", "/v1/fine_tuning/jobs"), ("GET", "/v1/files"), ("GET", "/nope")])
async def test_an_unknown_path_gets_a_404_that_names_it(chain, method, path):
    proxy = await chain(model())
    response = await proxy.http.request(method, path, json=request())
    assert response.status_code == 404 and path in response.json()["error"]["message"]
    assert proxy.counts == [0]


@every_api
@both_modes
async def test_headers_say_who_answered_and_after_how_many_attempts(chain, api, stream):
    proxy = await chain(in_turn(model(), status(503)), model(), apis=api, retry={"max_retries": 1})
    for expected in [("a/x", "1"), ("b/y", "3")]:
        headers = (await ask(proxy, api, stream=stream)).headers
        assert (headers["x-spliceway-model"], headers["x-spliceway-attempts"]) == expected


async def test_a_model_name_cannot_write_a_header(chain):
    proxy = await chain(model())
    assert (await ask(proxy, model="a/潮")).headers["x-spliceway-model"] == "a/%E6%BD%AE"
    assert "x-injected" not in (await ask_in_vain(proxy, model="a/x\r\nx-injected: 1")).headers


async def test_one_log_line_lists_the_attempts_and_why_each_failed(chain):
    proxy = await chain(status(429), cut(), model())
    await ask(proxy)
    (line,) = await proxy.logged()
    assert (line["model"], line["served_by"], line["status"], line["outcome"]) == ("a/x", "c/z", 200, "ok")
    assert [(a["target"], a["outcome"], a.get("kind"), a.get("splice")) for a in line["attempts"]] == [
        ("a/x", "failed", "rate_limit", None),
        ("b/y", "failed", "cut", None),
        ("c/z", "ok", None, "instruction"),
    ]


@pytest.mark.parametrize(("body", "warns"), [("404 page not found", True), ({"error": "No model x."}, False)])
async def test_a_404_that_names_no_model_points_at_the_base_url(chain, body, warns):
    proxy = await chain(status(404, body), model())
    await ask(proxy)
    await proxy.logged()
    assert ("base_url" in proxy.read_log()) == warns


@every_api
@pytest.mark.parametrize("upstream_api", APIS)
async def test_the_clients_credentials_never_go_upstream(chain, api, upstream_api):
    proxy = await chain(status(503), model(), apis=upstream_api, providers={"b": {"api_key": None}})
    names = ["cookie", "api-key", "x-api-key", "x-goog-api-key", "proxy-authorization", "openai-organization"]
    await ask(proxy, api, extra_headers=dict.fromkeys(names, CLIENT_KEY), extra_query={"key": CLIENT_KEY})
    assert [calls[0].key for calls in proxy.calls] == [f"{KEY}-a", ""]
    assert not any(CLIENT_KEY in f"{calls[0].path} {calls[0].headers}" for calls in proxy.calls)


@pytest.mark.parametrize(("api", "name"), [("anthropic", "anthropic-beta"), ("responses", "openai-beta")])
async def test_beta_flags_go_upstream(chain, api, name):
    proxy = await chain(model(), apis=api)
    await ask(proxy, api, extra_headers={name: "feature-2026-01-01"})
    assert proxy.calls[0][0].headers[name] == "feature-2026-01-01"


@every_api
@both_modes
async def test_request_ids_and_rate_limits_come_back_and_cookies_do_not(chain, api, stream):
    openai = {"x-request-id": "req_1", "x-ratelimit-remaining-tokens": "9"}
    wanted = {"request-id": "req_1", "anthropic-ratelimit-tokens-remaining": "9"} if api == "anthropic" else openai
    proxy = await chain(lambda call: call.answer(TEXT, headers={**wanted, "set-cookie": "s=1"}), apis=api)
    for _ in range(2):
        headers = (await ask(proxy, api, stream=stream)).headers
        assert {name: headers.get(name) for name in wanted} == wanted
        assert "set-cookie" not in headers
    assert "cookie" not in proxy.calls[0][1].headers


@every_api
async def test_a_request_can_bring_its_own_chain(chain, api):
    proxy = await chain(status(503), model(), status(503), model())
    result = await ask(proxy, api, extra_headers={"x-spliceway-fallback": "c/z, d/w"})
    assert (result.headers["x-spliceway-model"], proxy.counts) == ("d/w", [1, 0, 1, 1])
    assert "x-spliceway-fallback" not in proxy.calls[3][0].headers


@pytest.mark.parametrize("names", ["nobody/x", "b/y,nothing", "http://127.0.0.1/v1"])
async def test_its_own_chain_is_limited_to_the_config(chain, names):
    proxy = await chain(status(503), model())
    result = await ask_in_vain(proxy, extra_headers={"x-spliceway-fallback": names})
    assert result.status in (400, 404) and names.split(",")[-1] in result.problem["message"]
    assert proxy.counts == [0, 0]


@pytest.mark.parametrize("fallback", APIS)
async def test_a_spliced_response_cannot_be_named_as_the_previous_one(chain, fallback):
    proxy = await chain(in_turn(cut(), model()), model(), apis=["responses", fallback])
    spliced = await ask(proxy, "responses")
    result = await ask_in_vain(proxy, "responses", previous_response_id=spliced.final.id)
    assert result.status == 400 and "input" in result.problem["message"]
    assert proxy.counts == [1, 1]


@both_modes
async def test_a_response_that_a_fallback_holds_is_continued_there(chain, stream):
    proxy = await chain(in_turn(status(503), model()), model(), apis="responses")
    first = await ask(proxy, "responses", stream=stream)
    await ask(proxy, "responses", stream=stream, previous_response_id=first.final.id)
    assert proxy.counts == [1, 2]
    assert proxy.calls[1][1].body["previous_response_id"] == f"resp_{proxy.calls[1][0].format.serial}"


async def test_a_splice_in_the_proxys_own_process(upstream, spawn_proxy):
    primary, fallback = await upstream(cut(how="reset")), await upstream(model())
    providers = {"a": primary.provider(models={"x": {"fallback": ["b/y"]}}), "b": fallback.provider("anthropic")}
    proxy = await spawn_proxy({"provider": providers, "retry": {"max_retries": 0}})
    assert (await ask(proxy)).text == TEXT
    assert (await proxy.logged())[0]["served_by"] == "b/y"


async def test_concurrent_splices_do_not_mix(chain):
    def own(make):
        return lambda call: make(f"Reader {call.turns[0][1]} asks. {TEXT}")(call)

    proxy = await chain(own(lambda text: cut(answer=text)), own(model), health={"enabled": False})
    bodies = [request(stream=True, messages=[{"role": "user", "content": str(n)}]) for n in range(30)]
    responses = await asyncio.gather(*(proxy.http.post(PATHS["chat"], json=body) for body in bodies))
    for n, response in enumerate(responses):
        chunks = [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: {")]
        assert "".join(c["choices"][0]["delta"].get("content") or "" for c in chunks) == f"Reader {n} asks. {TEXT}"


async def test_attempt_isolation(chain):
    edits = {"params": {"set": {"top_k": 5}, "drop": ["seed"]}, "headers": {"x-team": "a"}}
    proxy = await chain(status(503), model(), providers={"a": edits})
    for _ in range(2):
        await ask(proxy, seed=7)
    sent = request(seed=7, stream=True)
    assert [call.body for call in proxy.calls[0]] == [request(model="x", top_k=5, stream=True)] * 2
    assert [call.body for call in proxy.calls[1]] == [{**sent, "model": "y"}] * 2
    for call in proxy.calls[1]:
        assert call.key == f"{KEY}-b"
        assert "x-team" not in call.headers and f"{KEY}-a" not in str(call.headers)
