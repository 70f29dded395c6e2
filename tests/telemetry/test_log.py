import asyncio
import errno
import gc
import logging
import os
import subprocess
import sys

import pytest

from spliceway.config.schema import Health
from spliceway.routing.failure import Kind
from spliceway.telemetry import log
from testkit.answer import PROMPT
from testkit.scripts import cut, model, status
from tests.support.clients import ask
from tests.support.proxy import until

NASTY = "x\x1b[2J\nforged\u202e\ud83d"
ESCAPED = r"x\x1b[2J\nforged\u202e\ud83d"


async def test_one_line_tells_the_whole_story_of_a_request(chain):
    proxy = await chain(cut(), status(401), model())
    await ask(proxy)
    [line] = await proxy.logged()
    assert (line["level"], line["outcome"], line["model"], line["served_by"]) == ("error", "ok", "a/x", "c/z")
    assert line["message"] == "answered with a splice; FALLBACK REFUSED: b/y (auth)"
    assert [(a["target"], a.get("kind"), a.get("splice")) for a in line["attempts"]] == [
        ("a/x", "cut", None),
        ("b/y", "auth", "instruction"),
        ("c/z", None, "instruction"),
    ]


@pytest.mark.parametrize(
    ("attempts", "level", "outcome", "message"),
    [
        ("a", "info", "ok", "answered"),
        ("a:network a", "warning", "ok", "answered after a retry"),
        ("a:timeout b", "warning", "ok", "answered by a fallback"),
        ("a:timeout b:auth b", "warning", "ok", "answered by a fallback"),
        ("a:timeout b:network", "error", "failed", "failed"),
        ("a:timeout b:invalid_request", "error", "failed", "failed; FALLBACK REFUSED: b/y (invalid_request)"),
        ("a:invalid_request", "warning", "refused", "refused by the model"),
        ("a:context_overflow b:network", "error", "failed", "failed"),
        ("a:auth", "error", "failed", "failed"),
    ],
)
def test_a_request_is_as_loud_as_its_trouble(desk, attempts, level, outcome, message):
    steps = (step.partition(":") for step in attempts.split())
    desk.finish(*(desk.attempt(getattr(desk, name), Kind(kind) if kind else None) for name, _, kind in steps))
    [line] = desk.lines()
    assert (line["level"], line["outcome"], line["message"]) == (level, outcome, message)


def test_the_warning_level_leaves_out_requests_in_which_nothing_failed(open_desk):
    desk = open_desk(log_level="warning")
    desk.finish(desk.attempt(desk.a))
    desk.finish(desk.attempt(desk.a, outcome="skipped"), desk.attempt(desk.b))
    assert [line["served_by"] for line in desk.lines()] == ["b/y"]


def test_text_lists_attempts_under_their_request(open_desk):
    desk = open_desk(log_format="text")
    desk.finish(desk.attempt(desk.a, Kind.RATE_LIMIT, status=429, code="slow_down"), desk.attempt(desk.b))
    assert [line[9:].strip() for line in desk.text().splitlines()] == [
        "warning answered by a fallback  a/x -> b/y  /v1/messages  200  200 ms  req_1",
        "1. a/x  failed after 100 ms  rate_limit  429  slow_down",
        "2. b/y  ok after 100 ms",
    ]


@pytest.mark.parametrize("format", ["json", "text"])
def test_foreign_text_stays_short_and_inert(open_desk, format):
    desk = open_desk(log_format=format)
    target = desk.target(f"a/{NASTY}{'y' * 100_000}", listed=False)
    desk.finish(desk.attempt(target, Kind.SERVER, code=NASTY, reason=NASTY, notes=[NASTY]), code=NASTY)
    desk.health.of(target).breaker.failed(Health(), 0, 1, bench=5)
    assert desk.status()["failovers"][0]["attempts"][0]["code"] == ESCAPED
    text = desk.text()
    assert len(text) < 2500
    assert [line.isprintable() for line in text.splitlines()] == [True] * (2 if format == "json" else 3)


def test_breakers_are_logged_without_their_url(desk):
    breaker = desk.health.of(desk.a).breaker
    breaker.failed(Health(), 0, 1, bench=7)
    breaker.answered(9, 10)
    desk.health.of(desk.b, "/embeddings").breaker.failed(Health(), 0, 1, bench=5)
    assert [list(line.values())[1:] for line in desk.lines()] == [
        ["warning", "target is cooling down", "a/x", 7],
        ["info", "target is back", "a/x"],
        ["warning", "target is cooling down", "b/y", "/embeddings", 5],
    ]


async def test_libraries_and_exceptions_cannot_quote_a_prompt(desk):
    desk.telemetry.take_over_logging()

    def callback(text):
        raise ValueError(text)

    async def task():
        callback(PROMPT)

    asyncio.get_running_loop().call_soon(callback, PROMPT)
    forgotten = asyncio.create_task(task())
    await asyncio.wait([forgotten])
    del forgotten
    gc.collect()
    logging.getLogger("library").warning("Bad body %s after %d tries", PROMPT, 3)
    logging.getLogger("library").error(OSError(errno.EADDRINUSE, PROMPT))
    desk.telemetry.event("error", "internal error", error=KeyError(PROMPT))

    assert PROMPT not in desk.text()
    called, lost, templated, system, own = desk.lines()
    assert called["error"].startswith("ValueError\nat telemetry/test_log.py:")
    assert lost["message"] == "Task exception was never retrieved"
    assert templated["message"] == "Bad body … after 3 tries"
    assert system["message"] == f"OSError: {os.strerror(errno.EADDRINUSE)}"
    assert own["error"] == "KeyError"


@pytest.mark.parametrize("blocking", [True, False])
async def test_a_stalled_reader_costs_lines_and_never_blocks(monkeypatch, blocking):
    monkeypatch.setattr(log, "MAX_WAITING", 100)
    source, sink = os.pipe()
    os.set_blocking(sink, blocking)
    writer = log.LineWriter(sink)
    writer.put(b"x" * 100_000)
    first = await asyncio.to_thread(os.read, source, 1)
    for _ in range(150):
        writer.put(b"line")
    assert writer.dropped == 50

    with open(source, "rb") as reader:
        rest = asyncio.create_task(asyncio.to_thread(reader.read))
        await asyncio.to_thread(writer.close)
        os.close(sink)
        assert (first + await rest).split() == [b"x" * 100_000] + [b"line"] * 100


async def test_a_line_appears_without_a_flush(desk):
    desk.telemetry.event("info", "hello")
    assert "hello" in await until(desk.path.read_text)


def test_lines_are_flushed_at_exit_and_heavy_libraries_wait_until_needed():
    script = """
import sys
from spliceway.telemetry.log import LineWriter
LineWriter(1).put(str(sorted({"opentelemetry", "prometheus_client"} & set(sys.modules))).encode())
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"[]\n"
