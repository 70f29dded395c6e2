"""`spliceway.serve` and `spliceway.create_app`."""

import asyncio
import gc
import logging
import signal
import socket
import threading

import httpx2
import pytest
import uvicorn
from fastapi import FastAPI

import spliceway
from testkit.answer import TEXT
from testkit.scripts import cut, model
from tests.support.clients import request
from tests.support.proxy import until


def host_state():
    loggers = [logging.getLogger(name) for name in ("", "uvicorn", "uvicorn.error", "uvicorn.access", "spliceway")]
    handlers = [(each.level, [*each.handlers], each.propagate) for each in loggers]
    return (
        handlers,
        [signal.getsignal(each) for each in signal.valid_signals()],
        gc.get_threshold(),
        gc.get_freeze_count(),
    )


@pytest.fixture
async def config(upstream):
    first, spare = await upstream(cut()), await upstream(model())
    return {
        "provider": {"a": first.provider(), "b": spare.provider()},
        "fallback": ["b/y"],
        "retry": {"max_retries": 0},
    }


@pytest.mark.parametrize("as_file", [False, True])
async def test_serve_answers_and_leaves_its_host_alone(config, config_file, as_file, monkeypatch):
    monkeypatch.setenv("SPLICEWAY_API_KEYS", "of-a-real-deployment")
    # The count of what conftest.py has frozen would fall by itself, as those objects are freed.
    gc.unfreeze()
    before = host_state()
    with spliceway.serve(str(config_file(config)) if as_file else config) as url:
        async with httpx2.AsyncClient(trust_env=False) as http:
            assert TEXT in (await http.post(f"{url}/chat/completions", json=request())).text
        assert url.endswith("/v1") and host_state() == before
    assert host_state() == before and not any(each.name.startswith("spliceway") for each in threading.enumerate())
    with pytest.raises(ConnectionError), socket.create_connection(("127.0.0.1", httpx2.URL(url).port)):
        pass


def test_a_mistake_is_raised_at_once():
    with pytest.raises(Exception, match="unknown key"), spliceway.serve({"providr": {}}):
        pass
    with pytest.raises(Exception, match="cannot be read"):
        spliceway.create_app("/no/such/file.yaml")


@pytest.mark.parametrize("prefix", ["", "/llm"])
async def test_the_app_runs_on_a_stock_server_alone_or_mounted(config, prefix):
    app = own = spliceway.create_app(config)
    if prefix:
        (app := FastAPI()).mount(prefix, own)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, serving = (
            f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}",
            asyncio.create_task(server.serve([listener])),
        )
        await until(lambda: server.started)
        async with httpx2.AsyncClient(trust_env=False) as http:
            assert (await http.post(f"{url}/v1/chat/completions", json=request(stream=True))).text.endswith(
                "[DONE]\n\n"
            )
            assert (await http.get(f"{url}/v1/models", headers={"host": "rebound.example"})).status_code == 403
        server.should_exit = True
        await serving


@pytest.mark.parametrize(("host", "code"), [("test", 200), ("192.0.2.1", 403)])
async def test_the_app_serves_a_test_client_but_no_open_address_without_keys(config, host, code):
    """The transport calls the app directly, so nothing is sent to that address."""
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(spliceway.create_app(config))) as http:
        assert (await http.post(f"http://{host}/v1/chat/completions", json=request())).status_code == code
