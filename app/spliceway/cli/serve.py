from typing import Any

from spliceway.config.settings import read_settings
from spliceway.server.process import run_loop, serve
from spliceway.server.run import Proxy


def run(**flags: Any) -> None:
    proxy = Proxy(read_settings(**flags))

    async def main() -> None:
        await proxy.start()
        await serve(proxy)

    run_loop(main())
