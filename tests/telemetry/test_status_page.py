import asyncio
import shutil
import time

import pytest

from testkit.answer import KEY, PROMPT, TEXT
from testkit.scripts import cut, in_turn, model, status
from tests.support.clients import ask, ask_in_vain, request
from tests.support.proxy import CLIENT_KEY
from tests.telemetry.browser import chromium

pytestmark = pytest.mark.slow

MODEL = "a/<img src=x onerror=alert(1)>" + "m" * 200
CODE = "</script><svg/onload=alert(2)>"


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and chromedriver")
async def test_the_page_follows_an_outage_and_keeps_markup_as_text(chain, stack):
    broken = status(503, {"error": {"code": CODE, "message": f"{KEY}-a {PROMPT}"}})
    health, settings = {"failures": 2, "cooldown": 60}, {"api_keys": CLIENT_KEY}
    proxy = await chain(in_turn(cut(), broken), model(), health=health, settings=settings)
    browser = await stack.enter_async_context(chromium())
    await browser.command("url", url=f"http://operator:{CLIENT_KEY}@127.0.0.1:{proxy.port}/status")
    await browser.shows("Waiting for requests")

    await ask(proxy)
    await ask(proxy)
    await ask_in_vain(proxy, model=MODEL)
    page = await browser.shows("3 requests in the last 5 min")
    for text in (MODEL, CODE, "no fallback is answering", "67%", "cooling", "finished the answer"):
        assert text in page
    assert not any(secret in page for secret in (KEY, PROMPT, TEXT[:40]))
    assert "NaN" not in page and "undefined" not in page
    assert await browser.value("document.querySelectorAll('main img, main svg, main script').length") == 0
    assert await browser.value("document.querySelectorAll('.attempt').length") == 5

    await browser.value("document.querySelector('[data-window=\"3600\"]').click()")
    await browser.shows("3 requests in the last 60 min")
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    await browser.command("goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=phone)
    assert await browser.value("document.documentElement.scrollWidth") <= 360
    # The policy's violations and the script's errors would both be here.
    assert await browser.command("se/log", type="browser") == []

    await proxy.server.stop()
    await browser.shows("No contact since")


async def test_the_page_may_run_only_its_own_code(chain):
    proxy = await chain(model())
    policy = (await proxy.http.get("/status")).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "script-src 'sha256-" in policy and "unsafe" not in policy


async def test_an_unknown_window_is_refused_with_the_choices(chain):
    proxy = await chain(model())
    response = await proxy.http.get("/status.json?window=7")
    assert (response.status_code, response.text) == (400, "window must be one of 300, 3600, 86400\n")


CONTRAST = """[...document.querySelectorAll(".tag")].map((tag) => {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d");
  const light = (...colours) => {
    for (const colour of colours) { pixel.fillStyle = colour; pixel.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const style = getComputedStyle(tag), card = getComputedStyle(tag.closest(".card")).backgroundColor;
  const ratio = light(style.color) / light(card, style.backgroundColor);
  return Math.max(ratio, 1 / ratio);
})"""


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and chromedriver")
async def test_the_page_from_the_first_request_through_a_busy_outage(chain, stack):
    many = {f"m{number}": {"fallback": ["b/y"]} for number in range(30)} | {"x": {"fallback": ["b/y"]}}
    proxy = await chain(status(503), model(), providers={"a": {"models": many}}, health={"enabled": False})
    browser = await stack.enter_async_context(chromium())
    for path in ("/", "/status/"):
        await browser.command("url", url=proxy.url + path)
        page = await browser.shows("Send a first request")
    assert f"curl {proxy.url}/v1/chat/completions" in page and "not tried yet" in page and "answering" not in page

    first = (await ask(proxy)).headers["x-spliceway-request-id"]
    page = await browser.shows("a/x is down, and b/y is standing in")
    assert f"Down since {time.strftime('%b')}" in page and str(time.localtime().tm_year) in page and "unknown" in page
    assert await browser.value("document.querySelector('.target.failed').getBoundingClientRect().top") < 900
    assert await browser.value("document.querySelector('.target.standing').innerText.includes('b/y')")
    for scheme in ("dark", "light"):
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        await browser.command("goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params=media)
        assert min(await browser.value(CONTRAST)) >= 4.5

    await browser.value("getSelection().selectAllChildren(document.querySelector('.target.failed'))")
    chosen = await browser.value("getSelection().toString()")
    await asyncio.gather(*(proxy.http.post("/v1/chat/completions", json=request()) for _ in range(60)))
    await browser.shows("61 requests in the last")
    assert await browser.value("getSelection().toString()") == chosen
    assert first not in await browser.value("document.getElementById('failovers').innerText")
    await browser.value("(getSelection().removeAllRanges(), document.querySelector('button.id').click())")
    await browser.shows(f"/v1/chat/completions · {first}")

    proxy.config.write_text("provider: [")
    proxy.server.reload()
    proxy.server.app.drain()
    await browser.shows("The new config was rejected")
    assert "not valid YAML" in await browser.shows("The proxy is shutting down")
