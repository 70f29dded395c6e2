"""Lines of JSON or text on standard error. A thread writes them, so a stalled reader cannot stall a stream."""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from spliceway.config.settings import Settings
from spliceway.errors import ConfigError
from spliceway.telemetry.costs import dollars
from spliceway.telemetry.report import AttemptReport, Level, Report, plain

STDERR = 2
BATCH_SECONDS = 0.05
CLOSE_SECONDS = 2
MAX_WAITING = 20_000
MAX_LINE = 2000
_COLOURS: dict[Level, int] = {"info": 32, "warning": 33, "error": 31}
_encode = msgspec.json.Encoder().encode


class Log:
    def __init__(self, settings: Settings, fd: int = STDERR) -> None:
        self._file = _open(settings.log_file) if settings.log_file else None
        fd = fd if self._file is None else self._file
        terminal = os.isatty(fd)
        self._text = settings.log_format == "text" or (settings.log_format == "auto" and terminal)
        self._colour = terminal and not os.environ.get("NO_COLOR")
        levels = list(_COLOURS)
        self._levels = frozenset(levels[levels.index(settings.log_level) :])
        self.writer = LineWriter(fd)

    def close(self) -> None:
        self.writer.close()
        if self._file is not None:
            os.close(self._file)

    def request(self, entry: Report) -> None:
        if entry.level in self._levels:
            self.writer.put(self._line(entry.time, entry.level, _request(entry)) if self._text else _encode(entry))

    def event(self, level: Level, message: str, fields: Mapping[str, object]) -> None:
        if level not in self._levels:
            return
        now, message, fields = datetime.now(UTC), _lines(message), {k: _value(v) for k, v in fields.items()}
        if self._text:
            pairs = (f"{name}={value}" for name, value in fields.items())
            self.writer.put(self._line(now, level, "  ".join([message, *pairs])))
        else:
            self.writer.put(_encode({"time": now, "level": level, "message": message, **fields}))

    def _line(self, when: datetime, level: Level, text: str) -> bytes:
        tag = f"\x1b[{_COLOURS[level]}m{level:7}\x1b[0m" if self._colour else f"{level:7}"
        return f"{when.astimezone():%H:%M:%S} {tag} {text}".replace("\n", "\n" + " " * 19).encode()


def _open(path: Path) -> int:
    try:
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError as error:
        raise ConfigError(f"{path}: the log cannot be written: {error.strerror}") from None


def _lines(text: str) -> str:
    return "\n".join(plain(line, MAX_LINE) for line in text.splitlines())


def _value(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple):
        return [_value(item) for item in value]
    return _lines(str(value))


def _request(entry: Report) -> str:
    route = entry.model if entry.served_by in (None, entry.model) else f"{entry.model} -> {entry.served_by}"
    cost = (
        entry.cost is not None and "~" * entry.cost_estimated + dollars(entry.cost) + " + unknown" * entry.cost_unknown
    )
    head = (
        entry.message,
        route,
        entry.path,
        entry.status,
        entry.code,
        f"{entry.duration_ms} ms",
        cost,
        entry.client,
        entry.id,
    )
    lines = ["  ".join(str(part) for part in head if part)]
    if entry.level != "info" or entry.rehearsal or any(attempt.notes or attempt.hedge for attempt in entry.attempts):
        lines += (f"{number}. {_attempt(attempt)}" for number, attempt in enumerate(entry.attempts, 1))
    return "\n".join(lines)


def _attempt(attempt: AttemptReport) -> str:
    parts = (
        attempt.target,
        attempt.key and f"key {attempt.key}",
        attempt.hedge and "hedge",
        attempt.splice and f"splice by {attempt.splice}",
        attempt.outcome if attempt.outcome == "skipped" else f"{attempt.outcome} after {attempt.duration_ms} ms",
        attempt.kind,
        attempt.kind and attempt.status,
        attempt.code,
        attempt.reason,
        attempt.kind and attempt.upstream_id,
        *(attempt.notes or ()),
    )
    return "  ".join(str(part) for part in parts if part)


class LineWriter:
    """Batches lines into one write. When the reader stalls, it drops new lines and counts them."""

    def __init__(self, fd: int) -> None:
        self.dropped = 0
        self._fd = fd
        self._waiting: deque[bytes] = deque()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="log", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def put(self, line: bytes) -> None:
        if len(self._waiting) >= MAX_WAITING:
            self.dropped += 1
            return
        self._waiting.append(line)
        if not self._wake.is_set():
            self._wake.set()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closing.set()
        self._wake.set()
        self._thread.join(CLOSE_SECONDS)

    def _run(self) -> None:
        while self._waiting or not self._closing.is_set():
            self._wake.wait(BATCH_SECONDS if self._waiting else None)
            self._closing.wait(BATCH_SECONDS)
            self._wake.clear()
            self._write([self._waiting.popleft() for _ in range(len(self._waiting))])

    def _write(self, lines: list[bytes]) -> None:
        rest = memoryview(b"\n".join([*lines, b""]))
        while rest:
            try:
                rest = rest[os.write(self._fd, rest) :]
            except BlockingIOError:
                # A parent process can leave the pipe that it shares with us non-blocking.
                time.sleep(BATCH_SECONDS)
            except OSError:
                self.dropped += len(lines)
                return
