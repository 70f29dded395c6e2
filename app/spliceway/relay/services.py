"""What all requests share, and what outlives a reload."""

from collections.abc import Callable
from dataclasses import dataclass, field

from spliceway.config.settings import Settings
from spliceway.dialects.response_store import ResponseStore
from spliceway.relay.ticker import Ticker
from spliceway.routing.health import HealthRegistry
from spliceway.telemetry.record import AttemptRecord, Record
from spliceway.upstream.client import UpstreamClient

BIG_BODY = 1 << 20
"""A body this large is read and fitted in a thread, so that other streams keep moving."""


@dataclass(slots=True)
class Services:
    limits: Settings
    upstream: UpstreamClient = field(default_factory=UpstreamClient)
    health: HealthRegistry = field(default_factory=HealthRegistry)
    trace: Callable[[Record, AttemptRecord], dict[str, str]] | None = None
    """Starts an attempt's span, and returns the headers that carry it upstream."""
    store: ResponseStore = field(default_factory=ResponseStore)
    ticker: Ticker = field(default_factory=Ticker)
