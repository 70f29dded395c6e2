import asyncio
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spliceway.telemetry import traces
from testkit.answer import KEY, PROMPT, TEXT
from testkit.scripts import cut, model, status
from tests.support.clients import ask
from tests.support.proxy import until

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
ERROR = 2


@pytest.fixture
async def collector(upstream, monkeypatch):
    async def accept(call):
        call.writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")

    server = await upstream(accept)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url.removesuffix("/v1"))
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
    return server


async def exported(collector, count):
    """The spans in the order of their start, once there are `count`."""
    async with asyncio.timeout(10):
        while True:
            batches = [
                b for call in collector.calls for b in ExportTraceServiceRequest.FromString(call.content).resource_spans
            ]
            spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
            if len(spans) >= count:
                assert {attributes(batch.resource)["service.name"] for batch in batches} == {"spliceway"}
                return sorted(spans, key=lambda span: (span.start_time_unix_nano, span.kind))
            await asyncio.sleep(0.01)


def attributes(owner):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in owner.attributes}


async def test_each_attempt_is_a_span_in_the_clients_trace(collector, chain):
    proxy = await chain(status(503), cut(how="error"), model())
    await ask(proxy, stream_options={"include_usage": True}, extra_headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    request, *attempts = await exported(collector, 4)

    assert (request.name, request.parent_span_id.hex()) == ("POST /v1/chat/completions", PARENT)
    assert (request.status.code, attributes(request)["spliceway.served_by"]) == (0, "c/z")
    assert [(span.name, span.status.code) for span in attempts] == [("chat x", ERROR), ("chat y", ERROR), ("chat z", 0)]
    for span, [call] in zip(attempts, proxy.calls, strict=True):
        assert span.parent_span_id == request.span_id
        assert span.start_time_unix_nano < span.end_time_unix_nano <= request.end_time_unix_nano
        assert call.headers["traceparent"] == f"00-{TRACE}-{span.span_id.hex()}-01"
    first, _, last = map(attributes, attempts)
    assert (first["error.type"], first["http.response.status_code"]) == ("server_error", 503)
    assert (last["gen_ai.request.model"], last["spliceway.splice"]) == ("z", "instruction")
    assert last["gen_ai.usage.output_tokens"] > 0
    assert (await proxy.logged())[0]["trace_id"] == TRACE

    sent = b"".join(call.content for call in collector.calls)
    assert not any(secret.encode() in sent for secret in (KEY, PROMPT, TEXT[:40], proxy.key))


async def test_a_malformed_traceparent_starts_a_new_trace(collector, chain):
    proxy = await chain(model())
    await ask(proxy, extra_headers={"traceparent": "nonsense"})
    request, _ = await exported(collector, 2)
    assert request.parent_span_id == b""
    assert request.trace_id.hex() in proxy.calls[0][0].headers["traceparent"]


async def test_closing_sends_the_last_spans_but_does_not_wait_out_a_stuck_collector(collector, open_desk, monkeypatch):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "60000")
    monkeypatch.setattr(traces, "CLOSE_SECONDS", 0.05)
    accept, collector.script = collector.script, lambda call: call.hang()
    desk = open_desk()
    desk.finish(desk.attempt(desk.a))
    await asyncio.to_thread(desk.telemetry.close)
    [call] = await until(lambda: collector.calls)
    assert not call.hung_up.is_set()
    await accept(call)


@pytest.mark.parametrize(
    ("name", "value", "tracing"),
    [("SERVICE_NAME", "x", True), ("SDK_DISABLED", "true", False), ("TRACES_EXPORTER", "none", False)],
)
def test_the_standard_switches_are_honoured(collector, open_desk, monkeypatch, name, value, tracing):
    monkeypatch.setenv(f"OTEL_{name}", value)
    assert open_desk().telemetry.tracing is tracing


def test_without_the_extra_it_says_what_to_install(collector, open_desk, monkeypatch):
    monkeypatch.setitem(sys.modules, "spliceway.telemetry.traces", None)
    desk = open_desk()
    assert not desk.telemetry.tracing
    assert "`otel` extra" in desk.text()
