"""Headless Chromium, through the little of WebDriver that the tests need."""

import asyncio
from contextlib import asynccontextmanager

import httpx2

from testkit.ports import reserved_port


class Browser:
    def __init__(self, http: httpx2.AsyncClient, session: str) -> None:
        self._http, self._session = http, session

    async def command(self, path: str, **body: object):
        response = await self._http.post(f"{self._session}/{path}", json=body)
        assert response.is_success, response.text
        return response.json()["value"]

    async def value(self, expression: str):
        return await self.command("execute/sync", script=f"return {expression}", args=[])

    async def shows(self, text: str) -> str:
        """The page's text, once it holds `text`."""
        async with asyncio.timeout(15):
            while text not in (page := await self.value("document.body.innerText")):
                await asyncio.sleep(0.05)
        return page


@asynccontextmanager
async def chromium():
    # Given port 0, chromedriver takes one that is free for IPv6 and exits if it is not also free for IPv4.
    port = reserved_port()
    driver = await asyncio.create_subprocess_exec("chromedriver", f"--port={port}", stdout=asyncio.subprocess.PIPE)
    try:
        await driver.stdout.readuntil(b"started successfully")
        # Chromium's sandbox cannot start as root, which is how CI containers run.
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        wanted = {"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}}
        async with httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http:
            created = await http.post("/session", json={"capabilities": {"alwaysMatch": wanted}})
            assert created.is_success, created.text
            session = f"/session/{created.json()['value']['sessionId']}"
            try:
                yield Browser(http, session)
            finally:
                await http.delete(session)
    finally:
        driver.terminate()
        await driver.wait()
