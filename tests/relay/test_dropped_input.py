"""A fallback that, like Ollama, answers though it has dropped some of the request."""

import pytest

from testkit.answer import TEXT, Answer
from testkit.scripts import cut, model, status
from tests.support.clients import ask

OLLAMA = {"b": {"preset": "ollama"}}
GUESS = "Your name is Rachel."


def ollama(window=4096, *, read=12, loaded=True, name="y:latest"):
    """`read` is how many of the prompt's tokens it reports."""

    async def script(call):
        nonlocal loaded
        if call.path == "/api/ps":
            other = {"name": "other:latest", "context_length": 1 << 20}
            return call.reply(200, {"models": [other, *[{"name": name, "context_length": window}] * loaded]})
        assert not call.stream or call.body["stream_options"]["include_usage"]
        loaded = True
        await call.answer(Answer(GUESS, usage=(read, 5)))

    return script


def prompt(tokens):
    return {"messages": [{"role": "user", "content": "word" * tokens}]}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("server", "tokens", "text", "paths"),
    [
        ({}, 500, GUESS, "chat"),
        ({"read": 2000}, 2000, GUESS, "ps chat"),
        ({"read": 3000}, 3000, GUESS, "ps chat"),
        ({"read": 4000}, 3000, TEXT, "ps chat"),
        ({}, 5000, TEXT, "ps"),
        ({"name": "Y"}, 5000, TEXT, "ps"),
        ({"loaded": False}, 5000, TEXT, "ps chat ps"),
        ({"window": 32_768, "read": 5000}, 5000, GUESS, "ps chat"),
    ],
    ids=["short", "fits", "just fits", "just too long", "too long", "no tag", "not loaded", "a larger window"],
)
async def test_its_answer_counts_only_if_the_prompt_fitted(chain, server, tokens, text, paths, stream):
    proxy = await chain(status(503), ollama(**server), model(), providers=OLLAMA)
    assert (await ask(proxy, stream=stream, **prompt(tokens))).text == text
    assert ["ps" if call.path == "/api/ps" else "chat" for call in proxy.calls[1]] == paths.split()


async def test_a_continuation_is_guarded_too_and_the_log_says_why(chain):
    proxy = await chain(cut(), ollama(), model(), providers=OLLAMA)
    assert (await ask(proxy, **prompt(5000))).text == TEXT
    assert "4,096 tokens" in (await proxy.logged())[0]["attempts"][1]["reason"]


@pytest.mark.parametrize(("context", "text"), [(None, GUESS), (4096, TEXT)])
async def test_the_config_is_believed_if_the_server_does_not_say(chain, context, text):
    async def behind_a_gateway(call):
        await (status(404, "Not here") if call.path == "/api/ps" else model(GUESS))(call)

    providers = {"b": {"preset": "ollama", "models": {"y": {"context": context}}}}
    proxy = await chain(status(503), behind_a_gateway, model(), providers=providers)
    assert (await ask(proxy, **prompt(5000))).text == text


async def test_the_model_that_was_asked_for_is_called_as_it_would_be_directly(chain):
    proxy = await chain(status(503), ollama(), providers=OLLAMA)
    assert ((await ask(proxy, stream=False, model="b/y", **prompt(5000))).text, proxy.counts) == (GUESS, [0, 1])


@pytest.mark.parametrize(
    ("shown", "text"), [({"capabilities": ["vision"]}, GUESS), ({"capabilities": ["tools"]}, TEXT), ({}, GUESS)]
)
async def test_a_model_that_cannot_see_is_not_asked_about_an_image(chain, shown, text):
    async def server(call):
        assert call.body["model"] == "y"
        await (status(200, shown) if call.path == "/api/show" else model(GUESS))(call)

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0K"}}
    proxy = await chain(status(503), server, model(), providers=OLLAMA)
    assert (await ask(proxy, "anthropic", messages=[{"role": "user", "content": [image]}])).text == text
