"""Start Spliceway or a peer on loopback, in front of a set of fallback chains."""

import asyncio
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil  # type: ignore[import-untyped]

from testkit.ports import reserved_port

Json = dict[str, Any]

CORES = sorted(os.sched_getaffinity(0))
GATEWAY_CORE, LOAD_CORE = CORES[0], CORES[-1]
UPSTREAM_KEY = "sk-upstream-0123456789abcdefghij"
AWS = {"AWS_ACCESS_KEY_ID": "AKIAMADEUP0123456789", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION": "us-east-1"}
KEEP_NOTHING = {"SPLICEWAY_MAX_KEPT_HISTORY": "0"}
"""For a benchmark that repeats one request, and means to measure the whole of its translation."""
RETRIES = 1
FIRST_TOKEN_SECONDS, IDLE_SECONDS, RESPONSE_SECONDS = 2, 2, 5
START_SECONDS = 120


@dataclass
class Target:
    """One link of a chain. Peers are told its URL alone, and Portkey its `api` too."""

    url: str
    provider: Json = field(default_factory=dict)
    """More for its entry in Spliceway's config."""
    model: str = ""


@dataclass
class Setup:
    chains: dict[str, list[Target]]
    tight: bool = False
    """One retry and short timeouts, alike for every gateway, so that stalls show quickly."""
    pinned: bool = True
    config: Json = field(default_factory=dict)
    """More for the top of Spliceway's config."""
    env: dict[str, str] = field(default_factory=dict)
    limits: tuple[str, ...] = ()
    """Options for prlimit(1)."""
    ca: Path | None = None
    """The certificate with which to trust an upstream's TLS."""
    pool: bool = False
    """The targets of each chain share its load."""


@dataclass
class Gateway:
    """How to run a gateway, and how a client asks it for a chain."""

    command: list[str]
    model: Callable[[str], str] = lambda chain: chain
    headers: Callable[[str], dict[str, str]] = lambda chain: {}
    env: dict[str, str] = field(default_factory=dict)
    origin: str = ""
    folder: Path = Path()
    started: float = 0
    process: subprocess.Popen[bytes] = field(init=False)

    def cpu(self) -> float:
        """Seconds, from each process's own CPU clock, which counts nanoseconds and keeps ended threads."""
        # This is the id that clock_getcpuclockid(3) gives, which Python does not expose.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self._pids())

    def megabytes(self, *, peak: bool = False) -> float:
        """Resident now, or at its highest so far."""
        name = "VmHWM:" if peak else "VmRSS:"
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self._pids())
        return sum(int(status.split(name)[1].split()[0]) for status in statuses) * 1024 / 1e6

    async def alone(self) -> None:
        """Wait for the process that looks prices up, once. Its CPU time would be counted, and then vanish with it."""
        while len(self._pids()) > 1:
            await asyncio.sleep(0.05)

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def _pids(self) -> list[int]:
        return [self.process.pid, *(child.pid for child in psutil.Process(self.process.pid).children(recursive=True))]


def spliceway(setup: Setup, port: int, folder: Path) -> Gateway:
    providers, names = {}, {}
    for chain, targets in setup.chains.items():
        names[chain] = [f"{chain}-{i}/{target.model or f'model-{i}'}" for i, target in enumerate(targets)]
        for i, target in enumerate(targets):
            providers[f"{chain}-{i}"] = {"base_url": target.url, "api_key": UPSTREAM_KEY, **target.provider}
            if "auth" in target.provider:
                del providers[f"{chain}-{i}"]["api_key"]
        providers[f"{chain}-0"]["models"] = {names[chain][0].partition("/")[2]: {"fallback": names[chain][1:]}}
    config: Json = {"provider": providers, **setup.config}
    if setup.pool:
        config["alias"] = {chain: {"balance": dict.fromkeys(members, 1)} for chain, members in names.items()}
        names = {chain: [chain] for chain in names}
    if setup.tight:
        config["retry"] = {"max_retries": RETRIES}
        config["timeout"] = {"first_token": FIRST_TOKEN_SECONDS, "idle": IDLE_SECONDS, "response": RESPONSE_SECONDS}
    flags = ["--config", _write(folder, config), "--port", str(port)]
    return Gateway([sys.executable, "-m", "spliceway", "serve", *flags], model=lambda chain: names[chain][0])


def litellm(setup: Setup, port: int, folder: Path) -> Gateway:
    """At its best: the first-token limit and mid-stream continuation are switched on."""
    key = "sk-client-key-0123456789"
    limits = {"stream_timeout": IDLE_SECONDS, "stream_ttft_timeout": FIRST_TOKEN_SECONDS, "timeout": RESPONSE_SECONDS}
    shared = {"api_key": UPSTREAM_KEY, **(limits if setup.tight else {})}
    models = [
        {
            "model_name": f"{chain}-{i}",
            "litellm_params": {"model": f"openai/model-{i}", "api_base": target.url, **shared},
            "model_info": {"supports_assistant_prefill": True},
        }
        for chain, targets in setup.chains.items()
        for i, target in enumerate(targets)
    ]
    fallbacks = [{f"{c}-0": [f"{c}-{i}" for i in range(1, len(t))]} for c, t in setup.chains.items() if t[1:]]
    router = {"num_retries": RETRIES, "fallbacks": fallbacks, "enable_mid_stream_fallback_continuation": True}
    config = {"model_list": models, "router_settings": router, "general_settings": {"master_key": key}}
    return Gateway(
        [*_program("litellm"), "--config", _write(folder, config), "--host", "127.0.0.1", "--port", str(port)],
        model=lambda chain: f"{chain}-0",
        headers=lambda chain: {"Authorization": f"Bearer {key}"},
        env={"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_TELEMETRY": "False"},
    )


def portkey(setup: Setup, port: int, folder: Path) -> Gateway:
    def headers(chain: str) -> dict[str, str]:
        targets = [
            {**_portkey_provider(target), "custom_host": target.url, "override_params": {"model": f"model-{i}"}}
            for i, target in enumerate(setup.chains[chain])
        ]
        mode = "loadbalance" if setup.pool else "fallback"
        config: Json = {"strategy": {"mode": mode}, "retry": {"attempts": RETRIES}, "targets": targets}
        if setup.tight:
            config["request_timeout"] = FIRST_TOKEN_SECONDS * 1000
        return {"x-portkey-config": json.dumps(config)}

    command = [*_program("portkey"), f"--port={port}", "--headless"]
    return Gateway(command, headers=headers, env={"NODE_ENV": "production"})


def _portkey_provider(target: Target) -> Json:
    api = target.provider.get("api")
    if api == "converse":
        return {"provider": "bedrock", **{name.lower(): value for name, value in AWS.items()}}
    return {"provider": "anthropic" if api == "anthropic" else "openai", "api_key": UPSTREAM_KEY}


def smg(setup: Setup, port: int, folder: Path) -> Gateway:
    """A Rust gateway. It is given the primary alone, or the pool, so it is a peer for speed only."""
    urls = [target.url.removesuffix("/v1") for target in next(iter(setup.chains.values()))]
    flags = f"""launch --host 127.0.0.1 --port {port} --prometheus-host 127.0.0.1 --prometheus-port {reserved_port()}
        --backend openai --history-backend none --log-level error"""
    flags += " --worker-urls " + " ".join(urls if setup.pool else urls[:1])
    flags += f" --ca-cert-paths {setup.ca}" if setup.ca else ""
    return Gateway([*_program("smg"), *flags.split()], model=lambda chain: "model-0")


def nginx(setup: Setup, port: int, folder: Path) -> Gateway:
    """A byte relay that reads no JSON: the floor for any proxy."""
    paths = " ".join(f"{name}_temp_path {folder};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = folder / "nginx.conf"
    config.write_text(f"""
        daemon off; master_process off; pid {folder}/pid; error_log stderr;
        events {{ worker_connections 16000; }}
        http {{
          access_log off; client_max_body_size 64m; client_body_buffer_size 1m; keepalive_requests 1000000; {paths}
          upstream u {{ server {_primary(setup).removeprefix("http://")}; keepalive 512; keepalive_requests 1000000; }}
          server {{
            listen 127.0.0.1:{port} backlog=4096;
            location / {{
              proxy_pass http://u; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
        }} }} }}""")
    return Gateway([*shlex.split(os.environ.get("NGINX", "nginx")), "-c", str(config)])


def bare(setup: Setup, port: int, folder: Path, mode: str = "connector") -> Gateway:
    return Gateway([sys.executable, str(Path(__file__).with_name("bare.py")), mode, _primary(setup), str(port)])


def stock(setup: Setup, port: int, folder: Path) -> Gateway:
    return bare(setup, port, folder, "stock")


def redis(setup: Setup, port: int, folder: Path) -> Gateway:
    """No gateway, but it is started and stopped like one."""
    return Gateway(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""])


LAUNCHERS = {launch.__name__: launch for launch in (spliceway, litellm, portkey, smg, nginx, bare, stock, redis)}
NAMES = {"spliceway": "Spliceway", "portkey": "Portkey", "litellm": "LiteLLM", "smg": "smg", "nginx": "nginx"}
NAMES |= {"bare": "Bare relay", "stock": "Bare relay on httpx's own transport"}


@asynccontextmanager
async def running(kind: str, setup: Setup) -> AsyncIterator[Gateway]:
    """Yield once it listens. Its log goes to a file."""
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("wb") as log:
        port = reserved_port()
        gateway = LAUNCHERS[kind](setup, port, Path(name))
        gateway.origin, gateway.folder, gateway.started = f"http://127.0.0.1:{port}", Path(name), time.monotonic()
        pin = ["taskset", "-c", str(GATEWAY_CORE)] if setup.pinned else []
        pin += ["prlimit", *setup.limits] if setup.limits else []
        env = _environment() | gateway.env | setup.env
        env |= dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(setup.ca)) if setup.ca else {}
        gateway.process = subprocess.Popen(
            [*pin, *gateway.command], stdout=log, stderr=log, cwd=name, env=env, start_new_session=True
        )
        try:
            while not _listening(port):
                if gateway.process.poll() is not None or time.monotonic() > gateway.started + START_SECONDS:
                    raise RuntimeError(f"{kind} did not start:\n{gateway.log()[-2000:]}")
                await asyncio.sleep(0.005)
            yield gateway
        finally:
            with suppress(ProcessLookupError):
                os.killpg(gateway.process.pid, signal.SIGKILL)
            gateway.process.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _environment() -> dict[str, str]:
    """The user's own settings would change what is measured, and a proxy would take traffic off loopback."""
    names = (name for name in os.environ if not name.startswith(("SPLICEWAY_", "OTEL_", "AWS_")))
    return {name: os.environ[name] for name in names if not name.lower().endswith("_proxy")}


def _program(kind: str) -> list[str]:
    if kind.upper() not in os.environ:
        raise RuntimeError(f"{kind.upper()} is not set. Run bench/peers.sh, and source the file that it names.")
    return shlex.split(os.environ[kind.upper()])


def _primary(setup: Setup) -> str:
    return next(iter(setup.chains.values()))[0].url.removesuffix("/v1")


def _write(folder: Path, config: Json) -> str:
    path = folder / "config.yaml"
    path.write_text(json.dumps(config, indent=1))
    return str(path)
