"""What other libraries log. Their exceptions and arguments can quote a prompt, so only their own wording is kept."""

import logging
import os
import re
from collections.abc import Callable
from pathlib import PurePath
from traceback import walk_tb

from spliceway.telemetry.report import Level

MAX_FRAMES = 12
_PLACEHOLDER = re.compile(r"%[-#0 +.\d]*[sdrfg]")
# asyncio formats its own messages, with the repr of a callback's arguments or of a task's exception.
_REPR = re.compile(r"[\n(<\[{]|(?<!\w)b?['\"]")


def summary(error: BaseException) -> str:
    """The exception's type, and the system's words for it if there are any. Never its message."""
    number = error.errno if isinstance(error, OSError) else None
    name = type(error).__name__
    return f"{name}: {os.strerror(number)}" if isinstance(number, int) and number > 0 else name


def trace(error: BaseException) -> str:
    """The summary, then where it was raised, innermost first."""
    places = [
        f"at {'/'.join(PurePath(frame.f_code.co_filename).parts[-2:])}:{line} in {frame.f_code.co_name}"
        for frame, line in walk_tb(error.__traceback__)
    ]
    return "\n".join([summary(error), *reversed(places[-MAX_FRAMES:])])


class Bridge(logging.Handler):
    """Takes the standard library's warnings and errors into our log."""

    def __init__(self, event: Callable[..., None]) -> None:
        super().__init__(logging.WARNING)
        self._event = event

    def emit(self, record: logging.LogRecord) -> None:
        level: Level = "error" if record.levelno >= logging.ERROR else "warning"
        error = record.exc_info[1] if record.exc_info else None
        self._event(level, _wording(record), logger=record.name, **({"error": error} if error else {}))


def _wording(record: logging.LogRecord) -> str:
    if not isinstance(record.msg, str):
        return _argument(record.msg)
    arguments = iter(record.args if isinstance(record.args, tuple) else ())
    template = _REPR.split(record.msg, maxsplit=1)[0].strip()
    return _PLACEHOLDER.sub(lambda _: _argument(next(arguments, None)), template)


def _argument(value: object) -> str:
    if isinstance(value, BaseException):
        return summary(value)
    return f"{value:g}" if isinstance(value, float) else str(value) if isinstance(value, int) else "…"
