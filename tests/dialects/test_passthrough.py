"""The calls that name a model and carry no conversation: relayed, with retries and fallback before output."""

import asyncio
import json
from email import message_from_bytes
from email.policy import HTTP

import openai
import pytest

from testkit.answer import KEY, PROMPT
from testkit.formats import error, sse
from testkit.scripts import status
from tests.support.clients import request

# The SDK warns of the older endpoints, which servers still offer.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

VECTORS = {
    "object": "list",
    "model": "x",
    "data": [{"object": "embedding", "index": 0, "embedding": [0.5, -0.25]}],
    "usage": {"prompt_tokens": 3, "total_tokens": 3},
}
IMAGES = {"created": 1, "data": [{"b64_json": "AAAA"}]}
# Bytes that are no text, and that look like parts of a form.
FILE = bytes(range(256)) * 40 + b'\r\n--\r\nContent-Disposition: form-data; name="model"\r\n\r\na/x\r\n'


def completion(text: str, finish: str | None = "stop") -> dict:
    choices = [{"index": 0, "text": text, "finish_reason": finish}]
    return {"id": "cmpl-1", "object": "text_completion", "created": 1, "model": "y", "choices": choices}


def fields(call) -> dict:
    """A JSON body, or a form's parts as bytes."""
    if "json" in call.headers["content-type"]:
        return call.body
    form = message_from_bytes(
        f"content-type: {call.headers['content-type']}\r\n\r\n".encode() + call.content, policy=HTTP
    )
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
        for part in form.iter_parts()
    }


CALLS = {
    "/v1/completions": (lambda sdk: sdk.completions.with_raw_response.create, {"prompt": PROMPT}, completion("Tides.")),
    "/v1/moderations": (lambda sdk: sdk.moderations.with_raw_response.create, {"input": PROMPT}, {"results": []}),
    "/v1/images/generations": (lambda sdk: sdk.images.with_raw_response.generate, {"prompt": PROMPT}, IMAGES),
    "/v1/images/edits": (lambda sdk: sdk.images.with_raw_response.edit, {"prompt": PROMPT, "image": FILE}, IMAGES),
    "/v1/audio/speech": (lambda sdk: sdk.audio.speech.with_raw_response.create, {"input": "Hi", "voice": "ash"}, FILE),
    "/v1/audio/transcriptions": (lambda sdk: sdk.audio.transcriptions.with_raw_response.create, {"file": FILE}, "Hi."),
    "/v1/audio/translations": (
        lambda sdk: sdk.audio.translations.with_raw_response.create,
        {"file": FILE},
        {"text": ""},
    ),
}


@pytest.mark.parametrize("path", CALLS)
async def test_a_call_is_retried_then_relayed_from_a_fallback(chain, path):
    method, arguments, body = CALLS[path]
    kind = {bytes: "audio/mpeg", str: "text/plain", dict: "application/json"}[type(body)]
    proxy = await chain(status(503), status(200, body, {"content-type": kind}), retry={"max_retries": 1})
    response = await method(proxy.openai)(model="a/x", **arguments)
    call = proxy.calls[1][0]
    assert (proxy.counts, call.path, call.key) == ([2, 1], path, f"{KEY}-b")
    assert (proxy.taps[-1].body, response.headers["content-type"]) == (call.sent, kind)
    assert response.headers["x-spliceway-model"] == "b/y"
    expected = {"model": "y", **arguments}
    if FILE in arguments.values():
        expected = {name: value.encode() if isinstance(value, str) else value for name, value in expected.items()}
    assert fields(call) == expected


@pytest.mark.parametrize("path", CALLS)
async def test_an_invalid_call_stops_the_chain(chain, path):
    method, arguments, _ = CALLS[path]
    proxy = await chain(status(400), status(200, {}))
    with pytest.raises(openai.BadRequestError, match="having trouble"):
        await method(proxy.openai)(model="a/x", **arguments)
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize(
    "primary",
    [status(200, error(code=502)), status(200, '{"created": 1, "data": [{"b64'), status(200, "\n\n")],
    ids=["error", "cut", "blank"],
)
async def test_a_failure_inside_a_200_falls_back(chain, primary):
    proxy = await chain(primary, status(200, IMAGES))
    assert (await proxy.openai.images.generate(model="a/x", prompt=PROMPT)).data[0].b64_json == "AAAA"


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (
            "multipart/form-data; boundary=b",
            b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nx\r\n--b--\r\n',
        ),
        ("multipart/form-data; boundary=b", b"no parts"),
        ("multipart/form-data", b"--b\r\n"),
    ],
    ids=["no-model", "no-parts", "no-boundary"],
)
async def test_a_bad_form_gets_a_400(chain, kind, body):
    proxy = await chain(status(200, {}))
    response = await proxy.http.post("/v1/audio/transcriptions", content=body, headers={"content-type": kind})
    assert (response.status_code, proxy.counts) == (400, [0])


def streams(*events):
    async def script(call):
        call.open()
        await call.send(*events)
        call.end()

    return script


WHOLE_STREAM = streams(completion("Tides ", None), completion("rise."), "[DONE]")


async def complete(proxy) -> str:
    chunks = await proxy.openai.completions.create(model="a/x", prompt=PROMPT, stream=True)
    return "".join([chunk.choices[0].text async for chunk in chunks])


@pytest.mark.parametrize("primary", [status(503), streams(error()), streams()], ids=["status", "error-event", "empty"])
async def test_a_streamed_completion_falls_back_before_output(chain, primary):
    proxy = await chain(primary, WHOLE_STREAM)
    assert await complete(proxy) == "Tides rise."
    assert proxy.taps[-1].body == proxy.calls[1][0].sent


@pytest.mark.parametrize("ending", [[], [error()]], ids=["eof", "error-event"])
async def test_a_streamed_completion_that_is_cut_raises(chain, ending):
    proxy = await chain(streams(completion("Tides ", None), *ending), WHOLE_STREAM)
    with pytest.raises(openai.APIError):
        await complete(proxy)
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize("done", [True, False], ids=["whole", "cut"])
async def test_a_streamed_transcript_is_whole_or_raises(chain, done):
    events = [{"type": "transcript.text.delta", "delta": "Hi"}, {"type": "transcript.text.done", "text": "Hi"}]
    proxy = await chain(status(200, sse(*events[: 1 + done]), {"content-type": "text/event-stream"}))
    stream = await proxy.openai.audio.transcriptions.create(model="a/x", file=FILE, stream=True)
    if done:
        assert [event.to_dict() async for event in stream] == events
    else:
        with pytest.raises(openai.APIError):
            [event async for event in stream]


async def test_a_slow_transcriber_that_ignores_stream_is_not_lost(chain):
    async def whole(call):
        await asyncio.sleep(0.25)
        call.reply(200, json.dumps({"text": "Hi"}, indent=1))

    proxy = await chain(whole, keepalive=0.1)
    form = {"data": {"model": "a/x", "stream": "true"}, "files": {"file": FILE}}
    assert (await proxy.http.post("/v1/audio/transcriptions", **form)).json() == {"text": "Hi"}


async def test_speech_is_relayed_as_it_comes(chain):
    heard = asyncio.Event()

    async def speaks(call):
        call.open({"content-type": "audio/mpeg"})
        await call.raw(FILE)
        await heard.wait()
        await call.raw(FILE)
        call.end()

    proxy, audio = await chain(speaks), b""
    async with proxy.openai.audio.speech.with_streaming_response.create(model="a/x", input="Hi", voice="ash") as reply:
        async for data in reply.iter_bytes():
            audio += data
            heard.set()
    assert audio == FILE * 2


async def test_speech_that_is_cut_does_not_look_whole(chain):
    async def speaks(call):
        call.open({"content-type": "audio/mpeg"})
        await call.raw(FILE)
        await call.reset()

    proxy = await chain(speaks, status(200, FILE, {"content-type": "audio/mpeg"}))
    with pytest.raises(openai.APIConnectionError):
        await proxy.openai.audio.speech.create(model="a/x", input="Hi", voice="ash")


async def test_embeddings_fall_back_only_to_the_same_model(chain):
    providers = {"a": {"models": {"x": {"fallback": ["b/y", "c/x"]}}}}
    proxy = await chain(status(503), status(200, VECTORS), status(200, VECTORS), providers=providers)
    reply = await proxy.openai.embeddings.create(model="a/x", input=PROMPT, encoding_format="float")
    assert (reply.data[0].embedding, proxy.counts) == ([0.5, -0.25], [1, 0, 1])
    assert proxy.calls[2][0].path == "/v1/embeddings"
    assert proxy.calls[2][0].body == {"model": "x", "input": PROMPT, "encoding_format": "float"}


async def test_embeddings_with_no_such_fallback_fail_and_say_why(chain):
    proxy = await chain(status(503), status(200, VECTORS))
    with pytest.raises(openai.InternalServerError) as raised:
        await proxy.openai.embeddings.create(model="a/x", input=PROMPT)
    assert proxy.counts == [1, 0]
    assert "vectors" in json.dumps(raised.value.body["attempts"][1]).lower()


async def count_tokens(proxy, text: str = PROMPT) -> int:
    messages = [{"role": "user", "content": text}]
    return (await proxy.anthropic.messages.count_tokens(model="a/x", messages=messages)).input_tokens


async def test_tokens_are_counted_by_an_anthropic_upstream(chain):
    proxy = await chain(status(529), status(200, {"input_tokens": 4321}), apis="anthropic")
    assert await count_tokens(proxy) == 4321
    call = proxy.calls[1][0]
    assert (call.path, call.body) == ("/v1/messages/count_tokens", request(model="y"))
    assert call.headers["x-api-key"] == f"{KEY}-b" and call.headers["anthropic-version"]


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_tokens_are_estimated_where_no_upstream_can_count_them(chain, api):
    proxy = await chain(status(404, "404 page not found"), apis=api)
    assert 700 < await count_tokens(proxy, "The tide is in. " * 250) < 2000
