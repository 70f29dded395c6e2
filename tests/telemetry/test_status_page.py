import shutil

import pytest

from testkit.answer import KEY, PROMPT, TEXT
from testkit.scripts import cut, in_turn, model, status
from tests.support.clients import ask, ask_in_vain
from tests.support.proxy import CLIENT_KEY
from tests.telemetry.browser import chromium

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
    for text in (MODEL, CODE, "Some requests have failed", "67%", "cooling", "finished the answer"):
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
