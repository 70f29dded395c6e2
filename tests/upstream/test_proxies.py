"""HTTP proxies and private certificate authorities."""

import asyncio

import httpx2
import pytest

from spliceway.upstream.proxies import proxy_for
from testkit.answer import TEXT
from testkit.scripts import model
from tests.support.clients import ask, ask_in_vain


async def pipe(reader, writer):
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
    except OSError:
        pass
    writer.close()


async def listen(stack, destination, **options):
    """A server that passes each connection on to the port that `destination` finds for it."""

    async def handle(reader, writer):
        onward_reader, onward_writer = await asyncio.open_connection("127.0.0.1", await destination(reader, writer))
        await asyncio.gather(pipe(reader, onward_writer), pipe(onward_reader, writer))

    server = await asyncio.start_server(handle, "127.0.0.1", 0, **options)
    stack.callback(server.close)
    return server.sockets[0].getsockname()[1]


async def test_https_proxy_no_proxy_and_a_private_ca(stack, upstream, spawn_proxy, start_proxy, certificate):
    tunnels = []
    server = await upstream(model())

    async def to_upstream(reader, writer):
        return int(server.url.rpartition(":")[2].removesuffix("/v1"))

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return tls_port

    tls_port, proxy_port = await listen(stack, to_upstream, ssl=certificate.server), await listen(stack, tunnel)
    hosts = {"a": "127.0.0.1", "b": "localhost"}
    providers = {name: server.provider(base_url=f"https://{host}:{tls_port}/v1") for name, host in hosts.items()}
    config = {"provider": providers, "retry": {"max_retries": 0}}
    assert "SSL_CERT_FILE" in (await ask_in_vain(await start_proxy(config))).problem["message"]
    variables = {"https_proxy": f"http://127.0.0.1:{proxy_port}", "no_proxy": "localhost"}
    variables |= {name.upper(): value for name, value in variables.items()}
    proxy = await spawn_proxy(config, env={"SSL_CERT_FILE": certificate.path, **variables})
    assert [(await ask(proxy, model=f"{name}/x")).text for name in hosts] == [TEXT, TEXT]
    assert tunnels == [f"127.0.0.1:{tls_port}"]


async def test_a_plain_http_proxy_is_told_the_url_and_its_own_credentials(upstream, start_proxy, monkeypatch):
    hop = await upstream(model(), keep_alive=True)
    proxy = await start_proxy({"provider": {"a": hop.provider(base_url="http://127.0.0.2:9/v1")}})
    monkeypatch.setenv("http_proxy", hop.url.removesuffix("/v1").replace("//", "//me:pw@"))
    monkeypatch.setenv("no_proxy", "")
    assert [(await ask(proxy)).text for _ in range(2)] == [TEXT] * 2
    seen = [(call.path, call.headers["proxy-authorization"], call.connection) for call in hop.calls]
    assert seen == [("http://127.0.0.2:9/v1/chat/completions", "Basic bWU6cHc=", 1)] * 2


async def test_a_malformed_proxy_variable_is_named(chain, monkeypatch):
    proxy = await chain(model())
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:port")
    monkeypatch.setenv("no_proxy", "")
    assert "proxy variable" in (await ask_in_vain(proxy)).problem["message"]


@pytest.mark.parametrize(
    ("url", "no_proxy", "direct"),
    [
        ("http://10.1.2.3:8000", "localhost, 10.0.0.0/8", True),
        ("http://11.1.2.3:8000", "localhost, 10.0.0.0/8", False),
        ("http://[fd00::5]:8000", "fd00::/8", True),
        ("https://llm.corp.test", ".corp.test,10.0.0.0/8", True),
        ("https://llm.corp.test", "llm.corp.test:443", True),
        ("https://notcorp.test", "corp.test", False),
        ("https://any.test", "*", True),
    ],
)
def test_no_proxy_takes_names_ports_and_ranges(monkeypatch, url, no_proxy, direct):
    for name, value in {"http_proxy": "hop:3128", "https_proxy": "hop:3128", "no_proxy": no_proxy}.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(httpx2.URL(url)) == (None if direct else "http://hop:3128")
