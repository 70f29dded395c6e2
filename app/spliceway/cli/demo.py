"""The real proxy, in front of two scripted upstreams."""

import asyncio
import json
import os
import sys
import tempfile
from contextlib import AsyncExitStack, suppress
from itertools import count
from pathlib import Path
from time import monotonic

import httpx2 as httpx

from spliceway import wire
from spliceway.cli import demo_providers
from spliceway.config.settings import DEFAULT_PORT, Settings
from spliceway.errors import ConfigError
from spliceway.server.process import run_loop, serve
from spliceway.server.run import Proxy

PRIMARY, FALLBACK = "primary/dies-halfway", "backup/steady"
QUESTION = "How do I splice two ropes?"
SNIPPET = """
The proxy stays up until you press Ctrl-C. Its status page, with some scripted traffic: {url}/status
Any OpenAI SDK can use it:

    from openai import OpenAI

    client = OpenAI(base_url="{url}/v1", api_key="unused")
    messages = [{{"role": "user", "content": "{question}"}}]
    for chunk in client.chat.completions.create(model="demo", messages=messages, stream=True):
        print(chunk.choices[0].delta.content or "", end="", flush=True)
"""
CYAN, GREEN, RED, DIM = "36", "32", "1;31", "2"


def run(serve: bool = False, port: int | None = None) -> None:
    run_loop(_demo(port if port is not None else DEFAULT_PORT if serve else 0, stay=serve))


async def _demo(port: int, *, stay: bool) -> None:
    moody, pause = demo_providers.moody(), 0.03 if sys.stdout.isatty() else 0.004
    providers = demo_providers.ScriptedProviders(
        lambda model: moody() if model == "moody" else "dies" if model == "dies-halfway" else "ok", pause
    )
    async with AsyncExitStack() as stack:
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "demo.json")
        config.write_text(json.dumps(_config()))
        # Not read from the environment, whose keys, host or Redis belong to a real deployment.
        proxy = Proxy(Settings.model_construct(config=config, port=port, log_level="error"), providers)
        await proxy.start()
        client = await stack.enter_async_context(httpx.AsyncClient(base_url=proxy.url, timeout=None, trust_env=False))
        try:
            await _show(client)
        finally:
            if not stay:
                await proxy.stop()
        if stay:
            print(SNIPPET.format(url=proxy.url, question=QUESTION), flush=True)
            traffic = asyncio.create_task(_traffic(client, proxy))
            stack.callback(traffic.cancel)
            await serve(proxy)


def _config() -> wire.Json:
    price = {"input": 3, "output": 15}
    models = {
        "dies-halfway": {
            "price": price,
            "fallback": [FALLBACK],
            "retry": {"max_retries": 0},
            "health": {"enabled": False},
        },
        "moody": {
            "price": price,
            "fallback": [FALLBACK],
            "retry": {"max_retries": 1},
            "timeout": {"first_token": 1, "response": 1},
        },
    }
    providers = {
        "primary": {"base_url": "http://primary.invalid/v1", "models": models},
        "backup": {"base_url": "http://backup.invalid/v1", "models": {"steady": {"price": {"input": 5, "output": 25}}}},
    }
    return {"provider": providers, "alias": {"demo": PRIMARY}}


def _paint(text: str, colour: str) -> str:
    wanted = (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")) and not os.environ.get("NO_COLOR")
    return f"\x1b[{colour}m{text}\x1b[0m" if wanted else text


def _question(model: str, *, stream: bool = True) -> wire.Json:
    return {"model": model, "stream": stream, "messages": [{"role": "user", "content": QUESTION}]}


async def _show(client: httpx.AsyncClient) -> None:
    print("This is the real proxy in front of two scripted upstreams. No model runs, and no key is used.")
    print(f"Chain: {_paint(PRIMARY, CYAN)} -> {_paint(FALLBACK, GREEN)}\n\n{_paint(f'> {QUESTION}', DIM)}\n")
    texts: dict[str, str] = {}
    ids, last, gap = set(), monotonic(), 0.0
    async with client.stream("POST", "/v1/chat/completions", json=_question("demo")) as response:
        async for line in response.aiter_lines():
            if line.startswith(": spliceway"):
                gap = monotonic() - last
                print(_paint("|", RED), end="")
            elif line.startswith("data: {") and (chunk := json.loads(line[6:])).get("choices"):
                text, last = chunk["choices"][0]["delta"].get("content") or "", monotonic()
                texts[chunk["model"]] = texts.get(chunk["model"], "") + text
                ids.add(chunk["id"])
                print(_paint(text, CYAN if len(texts) == 1 else GREEN), end="", flush=True)
    if "".join(texts.values()) != demo_providers.ANSWER or len(texts) != 2 or len(ids) != 1:
        raise ConfigError("\nThe demo's answer did not arrive whole.")
    first, rest = map(len, texts.values())
    print(f"\n\nAt {_paint('|', RED)} the primary's connection broke, inside a word, after {first} characters.")
    print(f"{gap * 1000:.0f} ms later the fallback was writing the other {rest}. The client saw one whole answer.")


async def _traffic(client: httpx.AsyncClient, proxy: Proxy) -> None:
    async def ask(number: int) -> None:
        body = _question("primary/moody", stream=number % 4 != 0)
        body |= {"stream_options": {"include_usage": True}} if body["stream"] else {}
        with suppress(httpx.HTTPError):
            await client.post("/v1/chat/completions", json=body)

    async with asyncio.TaskGroup() as group:
        for number in count():
            if proxy.draining:
                return
            group.create_task(ask(number))
            await asyncio.sleep(0.5)
