"""What each kind of HTTP error leads to: a retry, the next target, or the end of the request."""

import json
import time
from email.utils import formatdate

import pytest

from testkit.answer import QUOTE, TEXT, Answer
from testkit.formats import error, sse
from testkit.scripts import cut, in_turn, model, status
from testkit.upstream import Call
from tests.support.clients import PATHS, ask, ask_in_vain, request

RETRIED, NEXT, STOPS = [2, 1], [1, 1], [1, 0]
"""Calls to the primary and the fallback, with one retry allowed."""
ONE_RETRY = {"max_retries": 1}
INVALID = "invalid_request_error"
both_modes = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


def cases(names: str, table: dict):
    return pytest.mark.parametrize(names, table.values(), ids=table)


def gemini(code: int, name: str, message: str, *details: dict) -> list:
    return [{"error": {"code": code, "message": message + QUOTE, "status": name, "details": details}}]


def retry_info(delay: str) -> dict:
    return {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}


@pytest.fixture
def leads_to(chain):
    """Asserts the calls that a failing primary leads to, and returns the result."""

    async def check(script, counts, stream=True, **config):
        proxy = await chain(script, model(), retry=ONE_RETRY, **config)
        result = await (ask_in_vain if counts == STOPS else ask)(proxy, stream=stream)
        assert proxy.counts == counts
        assert result.error or result.text == TEXT
        return result

    return check


@both_modes
@pytest.mark.parametrize("code", [408, 409, 429, 500, 503])
async def test_a_transient_status_is_retried_and_then_falls_back(leads_to, code, stream):
    await leads_to(status(code), RETRIED, stream)


async def test_a_reset_before_the_reply_is_retried_and_then_falls_back(leads_to):
    await leads_to(Call.reset, RETRIED)


async def test_a_refused_connection_falls_back(leads_to):
    await leads_to(None, [0, 1])


async def test_one_blip_stays_on_the_primary(leads_to):
    await leads_to(in_turn(status(500), model()), [2, 0])


BILLING = {
    "low-credit": (400, error("Your credit balance is too low to access the API.", type=INVALID)),
    "spend-limit": (400, error("You have reached your specified API usage limits.", type=INVALID)),
    "key-limit": (403, error("Key limit exceeded. Manage it in your settings.", 403)),
}


@cases("code, body", BILLING)
async def test_billing_disguised_moves_on_at_once_and_cools_down(chain, code, body):
    proxy = await chain(status(code, body), model(), retry=ONE_RETRY)
    for _ in range(2):
        assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 2]


PER_MINUTE = "Quota exceeded for metric generate_content_requests_per_minute."
QUOTAS = {
    "openai": (error("You exceeded your current quota.", "insufficient_quota", "insufficient_quota"), NEXT),
    "usage-limit": (error("The usage limit has been reached.", type="usage_limit_reached"), NEXT),
    "gemini-cap": (gemini(429, "RESOURCE_EXHAUSTED", "Your project has exceeded its monthly spending cap."), NEXT),
    "gemini-brief": (gemini(429, "RESOURCE_EXHAUSTED", PER_MINUTE, retry_info("0.02s")), RETRIED),
    "azure-brief": (error("Requests have exceeded the token rate limit. Ask for a quota increase.", "429"), RETRIED),
}


@cases("body, counts", QUOTAS)
async def test_quota_or_throttle(chain, body, counts):
    proxy = await chain(status(429, body), model(), retry=ONE_RETRY)
    await ask(proxy)
    assert proxy.counts == counts
    await ask(proxy)
    assert proxy.counts == ([1, 2] if counts == NEXT else [4, 2])


BAD_KEYS = {
    "401": (401, error("Incorrect API key.", "invalid_api_key", INVALID)),
    "403": (403, error("Not allowed.", type="permission_error")),
    "gemini-400": (400, gemini(400, "INVALID_ARGUMENT", "API key not valid.", {"reason": "API_KEY_INVALID"})),
}


@cases("code, body", BAD_KEYS)
async def test_dead_key_stops_the_chain_unless_opted_in(leads_to, code, body):
    result = await leads_to(status(code, body), STOPS)
    assert result.status == code
    assert "a/x" in result.problem["message"], "it must not read as if the client's own key had failed"
    await leads_to(status(code, body), NEXT, fallback_on=["auth"])


@cases(
    "code, body",
    {
        "no-model": (404, error("The model `x` does not exist.", "model_not_found", INVALID)),
        "no-tools": (404, error("No endpoints found that support tool use.", 404)),
        "no-path": (404, "404 page not found"),
        "405": (405, {"detail": "Method Not Allowed"}),
        "410": (410, error("This model has been retired.", type=INVALID)),
    },
)
async def test_dead_model_moves_on(leads_to, code, body):
    await leads_to(status(code, body), NEXT)


@pytest.mark.parametrize(
    "refusal",
    [status(*BAD_KEYS["401"]), status(400), status(413), status(400, error("Blocked.", "content_filter"))],
    ids=["key", "request", "size", "filter"],
)
async def test_a_fallbacks_refusal_does_not_end_the_chain_and_is_logged_as_an_error(chain, refusal):
    proxy = await chain(status(503), refusal, model())
    assert (await ask(proxy)).text == TEXT
    (line,) = await proxy.logged()
    assert line["level"] == "error" and "b/y" in line["message"]


@pytest.mark.parametrize("code", [400, 422])
async def test_an_invalid_request_stops_the_chain_whatever_is_opted_in(leads_to, code):
    body = error("temperature is out of range.", "invalid_value", INVALID)
    body["error"]["param"] = "temperature"
    result = await leads_to(status(code, body), STOPS, fallback_on=["auth", "context_overflow", "content_filter"])
    assert (result.status, result.problem["code"], result.problem["param"]) == (code, "invalid_value", "temperature")
    assert "temperature is out of range." in result.problem["message"]


HTML = f"<html><h1>Invalid API key? Quota exceeded? maximum context length</h1>{QUOTE}</html>"
ODD = {
    **{str(code): (status(code), RETRIED) for code in (424, 498, 529)},
    **{f"html-{code}": (status(code, HTML, {"content-type": "text/html"}), RETRIED) for code in (403, 502, 522)},
    "rate-limit-413": (status(413, error("Request too large per minute.", "rate_limit_exceeded", "tokens")), NEXT),
}


@cases("script, counts", ODD)
async def test_odd_status_falls_back(leads_to, script, counts):
    await leads_to(script, counts)


async def test_odd_status_page_is_not_relayed(chain):
    result = await ask_in_vain(await chain(ODD["html-502"][0]))
    assert (result.status, result.headers["content-type"]) == (502, "application/json")
    assert "<h1>" not in result.problem["message"]


async def test_a_redirect_is_not_followed(chain, upstream):
    elsewhere = await upstream(model())
    proxy = await chain(status(307, "", {"location": f"{elsewhere.url}/chat/completions"}), model())
    await ask(proxy)
    assert (proxy.counts, elsewhere.calls) == ([1, 1], [])


@cases(
    "script, wait",
    {
        "seconds": (status(429, None, {"retry-after": "0.3"}), 0.3),
        "ms": (status(429, None, {"retry-after-ms": "300", "retry-after": "100"}), 0.3),
        "azure": (status(429, None, {"x-ms-retry-after-ms": "300"}), 0.3),
        "in-the-body": (status(429, gemini(429, "RESOURCE_EXHAUSTED", PER_MINUTE, retry_info("0.3s"))), 0.3),
        "zero": (status(429, None, {"retry-after-ms": "0"}), 0.05),
        **{word: (status(429, None, {"retry-after": word}), 0.05) for word in ("soon", "-5", "nan")},
    },
)
async def test_retry_after_is_waited_for_when_short(chain, script, wait):
    proxy = await chain(in_turn(script, model()), model(), retry={"max_retries": 1, "backoff": 0.1})
    await ask(proxy)
    assert proxy.counts == [2, 0]
    assert proxy.calls[0][1].at - proxy.calls[0][0].at >= wait - 0.005


@cases(
    "script",
    {
        "seconds": status(429, None, {"retry-after": "277403"}),
        "date": status(503, None, {"retry-after": formatdate(time.time() + 86_400, usegmt=True)}),
        "in-the-body": status(429, gemini(429, "RESOURCE_EXHAUSTED", PER_MINUTE, retry_info("45.837906927s"))),
    },
)
async def test_retry_after_moves_on_and_cools_down_when_long(chain, script):
    proxy = await chain(script, model(), retry=ONE_RETRY)
    await ask(proxy)
    await ask(proxy)
    assert proxy.counts == [1, 2]


async def test_retry_after_is_passed_on_when_all_fail(chain):
    result = await ask_in_vain(await chain(status(429, None, {"retry-after": "40"}), status(503)))
    assert (result.status, float(result.headers["retry-after"])) == (429, pytest.approx(40, abs=1))
    assert "x-should-retry" not in result.headers


OVERFLOWS = {
    "openai": (400, error("This model's maximum context length is 8192.", "context_length_exceeded", INVALID)),
    "llama.cpp": (400, error("The request exceeds the available context size.", 400, "exceed_context_size_error")),
    "glm": (400, error("Input length 140000 exceeds the maximum allowed input length.", "400", INVALID)),
    "gemini": (400, gemini(400, "INVALID_ARGUMENT", "The input token count (1100000) exceeds the maximum.")),
    "xai": (400, {"code": "Client specified an invalid argument", "error": "The maximum prompt length is 131072."}),
    "anthropic": (400, error("input length and `max_tokens` exceed context limit", type=INVALID)),
    "bedrock": (400, {"message": "Input is too long for requested model."}),
    "413": (413, error("Request too large.", type=INVALID)),
}


@cases("code, body", OVERFLOWS)
async def test_context_overflow_stops_the_chain_unless_opted_in(leads_to, code, body):
    assert (await leads_to(status(code, body), STOPS)).status == code
    await leads_to(status(code, body), NEXT, fallback_on=["context_overflow"])


@cases(
    "code, body, counts",
    {
        "throttle": (429, {"message": "Too many tokens, please wait before trying again."}, RETRIED),
        "long-id": (400, error("Invalid 'id': string too long.", "string_above_max_length", INVALID), STOPS),
        "shared-cache": (500, error("Context size has been exceeded.", 500), RETRIED),
    },
)
async def test_context_overflow_is_not_seen_where_there_is_none(leads_to, code, body, counts):
    await leads_to(status(code, body), counts, fallback_on=["context_overflow"])


async def test_context_overflow_everywhere_lets_an_agent_compact(chain):
    proxy = await chain(status(*OVERFLOWS["gemini"]), status(*OVERFLOWS["xai"]), fallback_on=["context_overflow"])
    result = await ask_in_vain(proxy)
    assert (result.status, result.problem["code"]) == (400, "context_length_exceeded")


CAUSE = f"The real cause.{QUOTE}"
WRAPPED = {"message": "Provider returned error", "code": 400, "metadata": {"raw": json.dumps(error(CAUSE))}}


@cases(
    "body",
    {
        "array": [{"error": {"code": 400, "message": CAUSE}}],
        "flat": {"message": CAUSE, "type": INVALID, "param": "n", "code": None},
        "object-as-message": {"object": "error", "message": {"detail": [{"msg": CAUSE}]}, "code": "3230"},
        "detail": {"detail": [{"loc": ["body"], "msg": CAUSE}]},
        "wrapped": {"error": WRAPPED},
        "string": {"error": CAUSE},
        "text": CAUSE,
    },
)
async def test_error_envelopes_are_unwrapped(leads_to, body):
    result = await leads_to(status(400, body), STOPS)
    assert result.status == 400 and "The real cause." in result.problem["message"]
    assert {"message", "type", "param", "code"} <= set(result.problem)


async def test_error_envelopes_of_any_shape_never_break_the_proxy(chain):
    odd = [None, 7, True, [], [[]], {}, {"a": 1}, "", "\ud800", 1e308, "9" * 5000]
    bodies = [json.dumps(value) for value in odd] + [json.dumps({"error": value}) for value in odd]
    for key in ("message", "code", "type", "param", "metadata", "details", "status"):
        bodies += [json.dumps({"error": {key: value}}) for value in odd]
    bodies += [b"\xff\xfe", "[" * 5000, '{"error":' * 900 + "1" + "}" * 900]
    proxy = await chain(in_turn(*(status(503, body) for body in bodies)), health={"enabled": False})
    for body in bodies:
        result = await ask_in_vain(proxy, stream=False)
        assert result.status == 503 and isinstance(result.problem["message"], str), body[:80]


@pytest.mark.parametrize("code", ["tool_use_failed", "json_validate_failed"])
async def test_generation_400_moves_on(leads_to, code):
    body = error("Failed to call a function.", code, INVALID)
    body["error"]["failed_generation"] = "<function=save"
    await leads_to(status(400, body), NEXT, stream=False)
    await leads_to(cut(how=sse(body).encode()), NEXT)


async def test_generation_400_keeps_its_message_when_the_chain_fails(chain):
    proxy = await chain(status(400, error("Failed to call a function.", "tool_use_failed", INVALID)), status(503))
    assert "Failed to call a function." in (await ask_in_vain(proxy)).problem["message"]


AZURE_FILTER = {"error": {"message": f"Filtered.{QUOTE}", "type": None, "param": "prompt", "code": "content_filter"}}


async def test_content_filter_400_stops_the_chain_unless_opted_in(leads_to):
    assert (await leads_to(status(400, AZURE_FILTER), STOPS)).problem["code"] == "content_filter"
    await leads_to(status(400, AZURE_FILTER), NEXT, fallback_on=["content_filter"])


@both_modes
@pytest.mark.parametrize("text", ["", TEXT[:60]], ids=["empty", "after-text"])
async def test_content_filter_finish_passes_unless_opted_in(chain, leads_to, text, stream):
    filtered = model(Answer(text, finish="content_filter"))
    proxy = await chain(filtered, model(), retry=ONE_RETRY)
    result = await ask(proxy, stream=stream)
    assert (result.text, result.finish, proxy.counts) == (text, "content_filter", STOPS)
    await leads_to(filtered, NEXT, stream, fallback_on=["content_filter"])


async def test_a_request_that_cannot_be_translated_passes_over_that_fallback(chain):
    proxy = await chain(status(503), model(), model(), apis=["chat", "anthropic", "chat"])
    odd = {"messages": [{"role": "user", "content": "Hi"}, {"role": "user", "content": {"vendor": "shape"}}]}
    proxy.upstreams[2].script = lambda call: call.answer(TEXT)
    assert (await ask(proxy, **odd)).text == TEXT
    assert proxy.counts == [1, 0, 1]
    proxy.upstreams[2].script = status(500)
    assert (await ask_in_vain(proxy, **odd)).status == 503


async def test_a_status_that_http_does_not_have_becomes_a_502(chain):
    proxy = await chain(status(999, error()))
    assert (await proxy.http.post(PATHS["chat"], json=request())).status_code == 502
