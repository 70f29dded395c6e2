"""A real Prometheus scrapes the proxy through a bad day. Every panel must have data, and every alert must fire."""

import asyncio
import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest
import yaml

from testkit.scripts import cut, model, status
from tests.support.clients import request
from tests.support.proxy import CLIENT_KEY, until

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yaml").read_text())["groups"][0]["rules"]
PANELS = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]

pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs prometheus and promtool")


def test_promtool_accepts_the_config_and_its_rules():
    subprocess.run(["promtool", "check", "config", DEPLOY / "prometheus/prometheus.yaml"], check=True)


@pytest.fixture
async def prometheus(stack, tmp_path):
    """`await prometheus(proxy)` starts one that scrapes `proxy`, and returns a function that queries it."""

    async def start(proxy):
        [job] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yaml").read_text())["scrape_configs"]
        job |= {"scrape_interval": "200ms", "authorization": {"credentials": CLIENT_KEY}}
        job["static_configs"] = [{"targets": [f"127.0.0.1:{proxy.port}"]}]
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
        log = tmp_path / "prometheus.log"
        with log.open("wb") as output:
            process = await asyncio.create_subprocess_exec("prometheus", *flags, cwd=tmp_path, stderr=output)
        stack.push_async_callback(process.wait)
        stack.callback(process.kill)
        found = await until(lambda: re.search(r'"Listening on".*address=(\S+)', log.read_text()), 30)
        await until(lambda: "ready to receive" in log.read_text(), 30)
        http = await stack.enter_async_context(httpx2.AsyncClient(base_url=f"http://{found[1]}", trust_env=False))

        async def has_data(query):
            query = re.sub(r"\$__\w+", "5m", query).replace("$job", "spliceway")
            response = await http.post("/api/v1/query", data={"query": query})
            assert response.is_success, response.text
            return any(series["value"][1] != "NaN" for series in response.json()["data"]["result"])

        return has_data

    return start


@pytest.mark.slow
async def test_every_panel_has_data_and_every_alert_fires(chain, prometheus):
    health = {"failures": 1, "cooldown": 0.01, "max_cooldown": 0.01}
    clients = {"app": {"key": CLIENT_KEY, "models": ["a/*", "b/*"]}}
    dear = {"c": {"models": {"z": {"price": {"input": 1e4, "output": 1e4}}}}, "a": {"rehearse": {"fail": 0.3}}}
    proxy = await chain(cut(), status(401), model(), health=health, clients=clients, providers=dear)
    has_data = await prometheus(proxy)
    down, *alerts = [rule["expr"] for rule in RULES]
    waiting = alerts + [target["expr"] for panel in PANELS for target in panel["targets"]]
    async with asyncio.timeout(30):
        while not await has_data('up{job="spliceway"} == 1'):
            await asyncio.sleep(0.1)
    assert not any([await has_data(alert) for alert in [down, *alerts]])

    proxy.config.write_text("provider: [")
    headers = {"authorization": f"Bearer {CLIENT_KEY}"}
    for _ in range(100):
        for name in ("a/x", "b/y", "c/z"):
            await proxy.http.post("/v1/messages", json=request("anthropic", model=name, stream=True), headers=headers)
        if not (waiting := [query for query in waiting if not await has_data(query)]):
            break
        await asyncio.sleep(0.1)
    assert waiting == []

    metrics = (await proxy.http.get("/metrics", headers=headers)).content
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
    await proxy.server.stop()
    async with asyncio.timeout(10):
        while not await has_data(down):
            await asyncio.sleep(0.1)
