"""`spliceway run`: a command behind a proxy of its own.

agents    what each program needs in order to call the proxy
child     the command's process, its signals and its exit code
summary   what is printed at the end
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from spliceway.cli.run import agents, child
from spliceway.cli.run.summary import Summary
from spliceway.config.loading import Options
from spliceway.config.settings import read_settings
from spliceway.config.source import ConfigSource
from spliceway.errors import ConfigError
from spliceway.server.process import run_loop, tune
from spliceway.server.run import Proxy


def run(program: list[str] | None = None, fallback: str | None = None, **flags: Any) -> None:
    command = (program or [])[program[:1] == ["--"] if program else 0 :]
    if not command:
        raise ConfigError("Name a command, as in: spliceway run --fallback openai/gpt-6.2-sol -- claude")
    # This proxy is the command's alone, whatever the variables say of a shared one.
    own: dict[str, Any] = {"host": "127.0.0.1", "port": 0, "api_keys": None, "api_keys_file": None, "grace": 0}
    settings = read_settings(**flags, **own)
    names = None if fallback is None else [name.strip() for name in fallback.split(",") if name.strip()]
    source = ConfigSource.of(settings, Options(names, for_agent=True))
    agents.check_fallbacks(catalog := source.load(), command)
    if not any(len(chain.targets) > 1 for chain in catalog.chains(patterns=True).values()):
        print("spliceway: there is no fallback, so only retries protect it. Pass --fallback.", file=sys.stderr)
    if settings.log_file is None:
        descriptor, name = tempfile.mkstemp(".log", "spliceway-")
        os.close(descriptor)
        settings = settings.model_copy(update={"log_file": Path(name)})
    proxy, summary = Proxy(settings, source=source), Summary()

    async def main() -> int:
        await proxy.start()
        proxy.telemetry.listen(summary.add)
        try:
            process = child.start(*agents.pointed_at(proxy.url, command, proxy.catalog, os.environ))
            tune()
            return await child.wait(process)
        finally:
            await proxy.stop()

    code = run_loop(main())
    child.exit_like(code, last_words="\n".join([*summary.lines(), f"The log is in {settings.log_file}"]))
