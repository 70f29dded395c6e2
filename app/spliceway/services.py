"""What all requests share, and what outlives a reload."""

from collections.abc import Callable

from spliceway.config.settings import Settings
from spliceway.core.health import Health
from spliceway.core.ledger import Ledger
from spliceway.core.record import AttemptRecord, Record
from spliceway.ticker import Ticker
from spliceway.upstream import Upstream


class Services:
    def __init__(self, settings: Settings) -> None:
        self.upstream, self.ticker, self.health, self.ledger = Upstream(), Ticker(), Health(), Ledger()
        self.max_event, self.max_held = settings.max_event, settings.max_held
        self.max_error_body = settings.max_error_body
        self.trace: Callable[[Record, AttemptRecord], dict[str, str]] | None = None
        """Starts an attempt's span, and returns the headers that carry it upstream."""
