"""Errors are read by their meaning, and never by what they quote."""

import json

import pytest

from spliceway.routing.classify import Context, classify
from spliceway.routing.failure import Kind
from spliceway.routing.token_limits import Room, room_named
from testkit.scripts import model, status
from tests.support.clients import ask


def read(code, message, request=""):
    sent = json.dumps({"messages": [{"content": request}]}).encode()
    return classify(code, json.dumps({"error": {"message": message}}).encode(), context=Context(sent))


@pytest.mark.parametrize(
    ("code", "message", "kind"),
    [
        (400, "You have reached your specified workspace API usage limits.", Kind.QUOTA),
        (400, "Your organization has been disabled.", Kind.QUOTA),
        (403, "This account is currently suspended for lack of payment", Kind.QUOTA),
        (403, "The team's spending cap was hit", Kind.QUOTA),
        (403, "用户额度不足", Kind.QUOTA),
        (400, "the input length exceeds the context length", Kind.CONTEXT_OVERFLOW),
        (400, "Your request exceeded model token limit: 262144", Kind.CONTEXT_OVERFLOW),
        (422, "`inputs` must have less than 4096 tokens. Given: 5000", Kind.CONTEXT_OVERFLOW),
        (400, "The prompt (length 9000) is longer than the maximum model length of 8192.", Kind.CONTEXT_OVERFLOW),
        (400, "The conversation is too long.", Kind.CONTEXT_OVERFLOW),
        (404, "File file-8f2 not found.", Kind.INVALID_REQUEST),
        (404, "The model gpt-x does not exist.", Kind.NOT_FOUND),
        (400, "temperature must be at most 2", Kind.INVALID_REQUEST),
    ],
)
def test_an_error_is_known_by_its_sense(code, message, kind):
    assert read(code, message).kind is kind


@pytest.mark.parametrize("words", ["insufficient funds", "invalid API key", "the prompt is too long", "余额不足"])
@pytest.mark.parametrize("form", ["Invalid value: '{}'", 'bad enum "{}"', "1 validation error: input={}"])
def test_words_that_are_quoted_from_the_request_mean_nothing(form, words):
    assert read(400, form.format(words), f"My bank says {words}").kind is Kind.INVALID_REQUEST
    assert read(400, form.format(words), "Hello").kind is not Kind.INVALID_REQUEST


@pytest.mark.parametrize(
    ("words", "seconds"), [("try again in 11.054s.", 11.054), ("Retry after 1m30s", 90), ("try again in 250ms", 0.25)]
)
def test_a_wait_that_is_named_in_words_is_read(words, seconds):
    assert read(429, words).retry_after == seconds


@pytest.mark.parametrize(
    ("message", "room"),
    [
        ("max_tokens: 64000 > 8192, which is the maximum allowed", Room(8192, False)),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", Room(8192, False)),
        ("`max_tokens` must be less than or equal to `32,768`", Room(32_768, False)),
        ("input length and `max_tokens` exceed context limit: 150000 + 64000 > 200000", Room(50_000, True)),
        ("input length and `max_tokens` exceed context limit: 199900 + 64000 > 200000", None),
        ("prompt is too long: 210000 tokens > 200000 maximum", None),
    ],
)
def test_the_limit_that_an_error_names(message, room):
    assert room_named(message, 64_000) == room


async def test_a_provider_can_be_given_wordings_of_its_own(chain):
    own = {"a": {"quirks": {"error_wordings": {"quota": ["Plan has RUN DRY"]}}}}
    proxy = await chain(status(400, {"error": {"message": "Sorry, your plan has run dry."}}), model(), providers=own)
    await ask(proxy)
    assert (await proxy.logged())[0]["attempts"][0]["kind"] == "quota"
