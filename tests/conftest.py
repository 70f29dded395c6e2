"""Scripted upstreams and the real proxy, on loopback sockets.

    async def test_a_cut_answer_is_finished(chain):
        proxy = await chain(cut(), model())
        assert (await ask(proxy)).text == TEXT
        assert proxy.counts == [1, 1]

Every proxy is checked when its test ends: the canary key and prompt, which scripted errors quote, must be in no
log line, metric or status page, and the key in no response that its clients had.
"""

import asyncio
import gc
import itertools
import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import msgspec
import pytest
import uvicorn.server

from spliceway.facts import book, lookup
from spliceway.telemetry import log

pytest.register_assert_rewrite("tests.support", "testkit")

from testkit.answer import KEY  # noqa: E402
from testkit.upstream import Script, Upstream  # noqa: E402
from tests.support.proxy import in_process, in_subprocess  # noqa: E402


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The SDKs import a quarter faster with the garbage collector off."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol():
    """Before each test. A collection that scans the SDKs' types can take seconds, and upstreams would then be late."""
    gc.collect()
    gc.freeze()


@pytest.fixture
async def stack(monkeypatch):
    """Closes what a test has opened, last first, while its patches still hold."""
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def upstream(stack):
    """`await upstream(script, keep_alive=False)` starts an `Upstream`."""
    return lambda script, **options: stack.enter_async_context(Upstream(script, **options))


@pytest.fixture
def config_file(tmp_path):
    """`config_file(config)` writes a dict, or YAML text, to a new file and returns its path."""
    numbers = itertools.count(1)

    def write(config: dict | str):
        path = tmp_path / f"config-{next(numbers)}.yaml"
        path.write_text(config if isinstance(config, str) else json.dumps(config, indent=1))
        return path

    return write


def _look_up_here(names):
    """A process for each lookup costs half a second. Proxies that have a process of their own still start one."""
    return {name: msgspec.convert(lookup.facts(*name), book.Facts) for name in names}


@pytest.fixture
def start_proxy(stack, config_file, tmp_path, monkeypatch):
    """`await start_proxy(config, **settings)` runs the proxy on the test's event loop and returns a `Running`."""
    path = tmp_path / "proxy.log"
    file, writer = stack.enter_context(path.open("ab")), log.LineWriter
    # A thread writes the log to descriptor 2, which pytest points elsewhere between a test and its teardown.
    monkeypatch.setattr(log, "LineWriter", lambda _fd: writer(file.fileno()))
    monkeypatch.setattr(book, "look_up", _look_up_here)
    # uvicorn polls in tenths of a second, and two of those to stop would be most of a test's time.
    hurried = vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 10)}
    monkeypatch.setattr(uvicorn.server, "asyncio", SimpleNamespace(**hurried))
    stack.callback(lambda: print(path.read_text()[-20_000:]))  # pytest shows this if the test fails.
    return lambda config, **settings: stack.enter_async_context(in_process(config_file(config), path, **settings))


@pytest.fixture
def spawn_proxy(stack, config_file):
    """`await spawn_proxy(config, *flags, env={})` runs `spliceway serve`, for signals and process limits."""
    return lambda config, *flags, **options: stack.enter_async_context(
        in_subprocess(config_file(config), *flags, **options)
    )


@pytest.fixture
def chain(upstream, start_proxy):
    """`await chain(script, script, ...)` starts an upstream for each script, and a proxy in front of them.

    They are `a/x`, `b/y`, `c/z` and `d/w`, and `a/x` falls back to the others. There are no retries unless `retry`
    asks for them. `apis` is the API of all of them or of each, `providers` adds to providers' entries by name, and
    `settings` are process settings. Other keywords go to the top of the config file.
    """

    async def start(*scripts: Script | None, apis="chat", providers=None, settings=None, keep_alive=False, **top):
        upstreams = [await upstream(script, keep_alive=keep_alive) for script in scripts]
        apis = [apis] * len(scripts) if isinstance(apis, str) else apis
        targets = ["a/x", "b/y", "c/z", "d/w"][: len(scripts)]
        entries = {}
        for target, server, api in zip(targets, upstreams, apis, strict=True):
            name, model = target.split("/")
            models = {model: {"fallback": targets[1:]} if name == "a" else {}}
            entries[name] = server.provider(api, api_key=f"{KEY}-{name}", models=models)
            entries[name] |= (providers or {}).get(name, {})
        retry = {"max_retries": 0, "backoff": 0.01, **top.pop("retry", {})}
        proxy = await start_proxy({"provider": entries, "retry": retry, **top}, **(settings or {}))
        proxy.upstreams = upstreams
        return proxy

    return start
