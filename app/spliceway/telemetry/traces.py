"""A span for each request, and under it one for each attempt, in OpenTelemetry's GenAI conventions."""

import os
import threading
import time
from importlib.metadata import version
from urllib.parse import urlsplit

from msgspec import Struct, field
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, format_trace_id, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from spliceway.telemetry.record import AttemptRecord, Record
from spliceway.telemetry.report import AttemptReport, Report, label, plain

CLOSE_SECONDS = 2
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
"""Presets that the conventions know by another name."""
_OPERATIONS = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "chat",
    "/v1/messages": "chat",
    "/v1/completions": "text_completion",
}
"""Any other endpoint goes by its path, such as `embeddings`."""
_Attributes = dict[str, str | float | None]
_PROPAGATOR = TraceContextTextMapPropagator()


class _Spans(Struct):
    request: Span
    epoch: int
    """The wall clock's reading, in nanoseconds, when the monotonic clock read 0."""
    attempts: dict[int, Span] = field(default_factory=dict)
    """By the `id` of the attempt's record."""

    def at(self, monotonic: float) -> int:
        return self.epoch + int(monotonic * 1e9)


class Tracer:
    def __init__(self) -> None:
        named = os.environ.get("OTEL_SERVICE_NAME") or "service.name=" in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
        resource = Resource.create({} if named else {"service.name": "spliceway"})
        # Not the global provider: FastAPI would add spans to that, with exception messages in them.
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("spliceway", version("spliceway"))

    def start_attempt(self, record: Record, attempt: AttemptRecord) -> dict[str, str]:
        spans, target, url = self._spans(record), attempt.target, urlsplit(attempt.target.base_url)
        operation = _OPERATIONS.get(record.path) or record.path.removeprefix("/v1/")
        vendor = target.preset or target.provider
        span = spans.attempts[id(attempt)] = self._tracer.start_span(
            f"{operation} {label(target).partition('/')[2]}",
            set_span_in_context(spans.request),
            SpanKind.CLIENT,
            start_time=spans.at(attempt.started),
            attributes={
                "gen_ai.operation.name": operation,
                "gen_ai.provider.name": plain(_PROVIDER_NAMES.get(vendor, vendor)),
                "gen_ai.request.model": plain(target.model),
                "gen_ai.request.stream": record.stream,
                "server.address": url.hostname or "",
                "server.port": url.port or (443 if url.scheme == "https" else 80),
            },
        )
        headers: dict[str, str] = {}
        _PROPAGATOR.inject(headers, set_span_in_context(span))
        return headers

    def finish(self, record: Record, entry: Report) -> str:
        """Ends the request's spans, and returns their trace id."""
        spans = self._spans(record)
        for source, attempt in zip(record.attempts, entry.attempts, strict=True):
            if span := spans.attempts.get(id(source)):
                _describe_attempt(span, attempt)
                span.end(spans.at(source.ended or record.ended))
            else:
                why = {"spliceway.target": attempt.target, "spliceway.reason": attempt.reason}
                spans.request.add_event(f"spliceway.{attempt.outcome}", why, spans.at(source.started))
        _describe_request(spans.request, entry)
        spans.request.end(spans.at(record.ended))
        return format_trace_id(spans.request.get_span_context().trace_id)

    def close(self) -> None:
        """The SDK would retry a collector that is down for longer than a platform waits for us to exit."""
        flush = threading.Thread(target=self._provider.shutdown, daemon=True)
        flush.start()
        flush.join(CLOSE_SECONDS)

    def _spans(self, record: Record) -> _Spans:
        if not isinstance(record.span, _Spans):
            epoch = time.time_ns() - time.monotonic_ns()
            parent = _PROPAGATOR.extract({"traceparent": record.traceparent or ""})
            started = epoch + int(record.started * 1e9)
            span = self._tracer.start_span(f"POST {record.path}", parent, SpanKind.SERVER, start_time=started)
            record.span = _Spans(span, epoch)
        return record.span


def _describe_request(span: Span, entry: Report) -> None:
    failed = entry.outcome in ("failed", "shutdown")
    attributes: _Attributes = {
        "http.request.method": "POST",
        "http.route": entry.path,
        "http.response.status_code": entry.status,
        "error.type": failed and entry.outcome,
        "spliceway.request.id": entry.id,
        "spliceway.outcome": entry.outcome,
        "spliceway.model": entry.model,
        "spliceway.served_by": entry.served_by,
    }
    span.set_attributes({name: value for name, value in attributes.items() if value})
    if failed:
        span.set_status(StatusCode.ERROR, entry.message)


def _describe_attempt(span: Span, attempt: AttemptReport) -> None:
    attributes: _Attributes = {
        "http.response.status_code": attempt.status,
        "error.type": attempt.kind and attempt.kind.value,
        "gen_ai.response.time_to_first_chunk": attempt.first_output_ms and attempt.first_output_ms / 1000,
        "spliceway.target": attempt.target,
        "spliceway.outcome": attempt.outcome,
        "spliceway.error.code": attempt.code,
        "spliceway.splice": attempt.splice,
        "spliceway.hedge": attempt.hedge,
    }
    if tokens := attempt.tokens:
        attributes |= {
            "gen_ai.usage.input_tokens": tokens.input + tokens.cache_read + tokens.cache_write,
            "gen_ai.usage.output_tokens": tokens.output,
            "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
            "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write,
        }
    span.set_attributes({name: value for name, value in attributes.items() if value})
    if attempt.outcome == "failed":
        span.set_status(StatusCode.ERROR, attempt.reason or None)
