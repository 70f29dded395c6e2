"""What each attempt cost, and sums of that."""

from msgspec import Struct

from spliceway.facts.book import FactBook
from spliceway.telemetry.record import Record
from spliceway.telemetry.report import Report, split_tokens


def awaits_prices(record: Record, book: FactBook) -> bool:
    """Whether a price that it needs has yet to be looked up, which this starts."""
    for attempt in record.attempts:
        target = attempt.target
        if attempt.billed and target.known_as and not (target.price or target.on_plan) and book.known(target) is None:
            return True
    return False


def add_costs(record: Record, entry: Report, book: FactBook) -> None:
    for source, attempt in zip(record.attempts, entry.attempts, strict=True):
        if not source.billed or record.counts_tokens:
            continue
        usage = source.estimate or source.usage
        if usage is None or not source.target.may_be_priced or not (rates := book.rates(source.target, usage.input)):
            attempt.cost_unknown = entry.cost_unknown = True
            continue
        tokens = split_tokens(usage)
        prompt = (
            tokens.input * rates.input + tokens.cache_read * rates.cache_read + tokens.cache_write * rates.cache_write
        )
        attempt.cost = round((prompt + tokens.output * rates.output) / 1e6, 12)
        entry.cost = round((entry.cost or 0) + attempt.cost, 12)
        if attempt.fallback:
            entry.fallback_cost = round((entry.fallback_cost or 0) + attempt.cost, 12)
        if source.estimate:
            attempt.cost_estimated = entry.cost_estimated = True


class Spending(Struct):
    dollars: float | None = None
    """None until an attempt with a known price has been made."""
    on_fallbacks: float = 0
    estimated: bool = False
    """Some of it is an estimate."""
    unpriced_requests: int = 0

    def add(self, entry: Report) -> None:
        self.unpriced_requests += entry.cost_unknown
        if entry.cost is not None:
            self.dollars = (self.dollars or 0) + entry.cost
            self.on_fallbacks += entry.fallback_cost or 0
            self.estimated |= entry.cost_estimated

    def describe(self) -> str:
        """Empty if nothing has been spent."""
        unpriced = f"{self.unpriced_requests:,} request{'s' * (self.unpriced_requests != 1)} at an unknown price"
        if self.dollars is None:
            return unpriced if self.unpriced_requests else ""
        parts = [f"{'about ' * self.estimated}{dollars(self.dollars)}"]
        parts += [f"{dollars(self.on_fallbacks)} of it on fallbacks"] * bool(self.on_fallbacks)
        return ", ".join(parts + [f"and {unpriced}"] * bool(self.unpriced_requests))


def dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"
