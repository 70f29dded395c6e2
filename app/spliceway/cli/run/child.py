"""The command's process. It has the terminal, and the signals and the exit code are its own."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from types import FrameType
from typing import NoReturn

_FROM_THE_TERMINAL = ("SIGINT", "SIGQUIT")
_PASSED_ON = (*_FROM_THE_TERMINAL, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def start(command: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
    """Exits as a shell does if it cannot be started."""
    try:
        process = subprocess.Popen([shutil.which(command[0]) or command[0], *command[1:]], env=env, close_fds=False)
    except OSError as error:
        print(f"spliceway: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)

    def pass_on(number: int, frame: FrameType | None) -> None:
        # A key such as Ctrl-C has reached the command already, and an agent takes a second one as an order to quit.
        if signal.Signals(number).name not in _FROM_THE_TERMINAL or not _has_the_terminal():
            process.send_signal(number)

    for name in _PASSED_ON:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), pass_on)
    return process


async def wait(process: subprocess.Popen[bytes]) -> int:
    return await asyncio.to_thread(process.wait)


def exit_like(code: int, last_words: str) -> NoReturn:
    """A shell stops a loop only if its command died of the signal, so a death is passed on as one."""
    with suppress(OSError):
        print(f"\n{last_words}", file=sys.stderr, flush=True)
    if code < 0 and signal.Signals(-code).name in ("SIGINT", "SIGTERM", "SIGHUP"):
        signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code if code >= 0 else 128 - code)


def _has_the_terminal() -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
