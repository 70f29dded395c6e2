"""Run a third-party client in a process of its own, with an empty home and none of our environment."""

import asyncio
import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
PYTHON = HERE / ".venv" / "bin" / "python"
MODULES = HERE / "node_modules"


@dataclass
class Run:
    code: int
    out: str
    err: str

    def __str__(self) -> str:
        return f"exit {self.code}\n{self.out[-2000:]}\n{self.err[-4000:]}"


async def run(*command: str | Path, home: Path, cwd: Path | None = None, **env: str) -> Run:
    assert PYTHON.exists() and MODULES.exists(), "run tests/clients/install.sh first"
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=cwd or home,
        env={"PATH": os.environ["PATH"], "HOME": str(home), "NO_COLOR": "1", **env},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        out, err = await asyncio.wait_for(process.communicate(), 150)
    finally:
        # The command lines start processes of their own.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return Run(await process.wait(), out.decode(), err.decode())


async def node(source: str, home: Path, times: int = 1) -> Run:
    (home / "snippet.mjs").write_text(source)
    (home / "node_modules").symlink_to(MODULES)
    loop = f"for (let n = 0; n < {times}; n++) await import(`./snippet.mjs?${{n}}`)"
    return await run("node", "--input-type=module", "--eval", loop, home=home)


async def python(source: str, home: Path, times: int = 1) -> Run:
    (home / "snippet.py").write_text(source)
    return await run(PYTHON, "-c", f"import runpy\nfor _ in range({times}): runpy.run_path('snippet.py')", home=home)
