"""Counters and histograms. A request only adds to plain dictionaries; prometheus-client reads them at a scrape."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, product
from typing import TYPE_CHECKING, get_args

from spliceway.config.target import Chain
from spliceway.routing.breaker import State
from spliceway.routing.failure import Kind
from spliceway.telemetry.incidents import Incident
from spliceway.telemetry.record import Record
from spliceway.telemetry.report import AttemptReport, Level, Outcome, Report, Tokens, label

if TYPE_CHECKING:
    from prometheus_client import Metric

BOUNDS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0)
_BOUNDS_MS = tuple(round(bound * 1000) for bound in BOUNDS)
_SPLICE_OUTCOMES = ("completed", "rejected", "failed", "cancelled")
_ATTEMPT_RESULTS = (
    *(("failed", kind.value) for kind in Kind if kind is not Kind.UNFIT),
    *(("ok", ""), ("cancelled", ""), ("skipped", ""), ("skipped", Kind.UNFIT.value)),
)


class Counter:
    def __init__(self, name: str, help: str, *labels: str) -> None:
        self.name, self.help, self.labels = f"spliceway_{name}", help, labels
        self.values: defaultdict[tuple[str, ...], float] = defaultdict(int)

    def declare(self, *labels: str) -> None:
        self.values.setdefault(labels, 0)

    def family(self) -> "Metric":
        from prometheus_client.core import CounterMetricFamily

        family = CounterMetricFamily(self.name, self.help, labels=self.labels)
        # A copy, because a library's thread can log an event in the meantime.
        for labels, value in self.values.copy().items():
            family.add_metric(labels, value)
        return family


class Histogram:
    def __init__(self, name: str, help: str, label: str) -> None:
        self.name, self.help, self.label = f"spliceway_{name}", help, label
        self._rows: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(BOUNDS) + 2))
        """A count for each bound, one for what lies beyond them, and the sum in milliseconds."""

    def observe(self, label: str, ms: int) -> None:
        row = self._rows[label]
        row[bisect_left(_BOUNDS_MS, ms)] += 1
        row[-1] += ms

    def family(self) -> "Metric":
        from prometheus_client.core import HistogramMetricFamily

        family = HistogramMetricFamily(self.name, self.help, labels=[self.label])
        for name, (*counts, total) in self._rows.items():
            buckets = zip([*map(str, BOUNDS), "+Inf"], accumulate(counts), strict=True)
            family.add_metric([name], list(buckets), total / 1000)
        return family


class Metrics:
    def __init__(self) -> None:
        self.requests = Counter("requests", "Requests, by the model asked for.", "model", "outcome")
        self.rejections = Counter("rejections", "Requests that the proxy itself turned away.", "code")
        self.fallbacks = Counter("fallbacks", "Requests that a fallback answered.", "model", "target")
        self.clients = Counter("client_requests", "Requests, by named client.", "client", "outcome")
        self.rehearsals = Counter(
            "rehearsals", "Calls broken on purpose, and if another took over.", "model", "outcome"
        )
        self.attempts = Counter("attempts", "Attempts, with the kind of each failure.", "target", "outcome", "kind")
        self.refusals = Counter("fallback_refusals", "Times that a fallback refused when it was needed.", "target")
        self.splices = Counter("splices", "Attempts to continue a cut answer.", "target", "outcome")
        self.tokens = Counter("tokens", "Tokens that upstreams reported, in all attempts.", "target", "role", "type")
        self.cost = Counter(
            "cost_dollars", "What attempts cost, where the price is known.", "target", "role", "client", "basis"
        )
        self.unpriced = Counter("unpriced_attempts", "Attempts whose cost is not known.", "target")
        self.incidents = Counter("incidents", "Times that a model began to fail.", "model")
        self.cooldowns = Counter("cooldowns", "Cooldowns that this replica started.", "target")
        self.events = Counter("events", "Log events other than requests, such as a failed reload.", "level")
        self.duration = Histogram("request_duration_seconds", "Time to a whole answer.", "model")
        self.first_token = Histogram("first_token_seconds", "A stream's wait for output, failovers included.", "model")
        self.target_first_token = Histogram("target_first_token_seconds", "The same wait in one attempt.", "target")

    def add(self, record: Record, entry: Report, model: str, writer: str) -> None:
        """`model` and `writer` are the labels of the record's primary and writer."""
        self.requests.values[model, entry.outcome] += 1
        if entry.outcome == "ok":
            self.duration.observe(model, entry.duration_ms)
            if entry.by_fallback and not entry.rehearsal:
                self.fallbacks.values[model, writer] += 1
        elif entry.outcome == "rejected":
            self.rejections.values[entry.code or "",] += 1
        if entry.client:
            self.clients.values[entry.client, entry.outcome] += 1
        if entry.rehearsal:
            self.rehearsals.values[model, "held" if entry.outcome == "ok" and writer != model else "not_held"] += 1
        if entry.stream and entry.first_output_ms is not None:
            self.first_token.observe(model, entry.first_output_ms)
        for index, attempt in enumerate(entry.attempts):
            self._add_attempt(
                attempt, model if attempt.target == entry.model else label(record.attempts[index].target), entry
            )

    def _add_attempt(self, attempt: AttemptReport, target: str, entry: Report) -> None:
        """What alerts read leaves rehearsals out."""
        self.attempts.values[target, attempt.outcome, attempt.kind or ""] += 1
        if entry.stream and attempt.first_output_ms is not None:
            self.target_first_token.observe(target, attempt.first_output_ms)
        if attempt.unusable and not entry.rehearsal:
            self.refusals.values[target,] += 1
        if attempt.splice and attempt.outcome != "skipped" and not entry.rehearsal:
            outcome = "rejected" if attempt.kind is Kind.SEAM else attempt.outcome
            self.splices.values[target, "completed" if outcome == "ok" else outcome] += 1
        role = "fallback" if attempt.fallback else "primary"
        if attempt.cost is not None:
            self.cost.values[target, role, entry.client, "estimated" if attempt.cost_estimated else "reported"] += (
                attempt.cost
            )
        elif attempt.cost_unknown:
            self.unpriced.values[target,] += 1
        if tokens := attempt.tokens:
            values = self.tokens.values
            values[target, role, "input"] += tokens.input
            values[target, role, "output"] += tokens.output
            if tokens.cache_read or tokens.cache_write:
                values[target, role, "cache_read"] += tokens.cache_read
                values[target, role, "cache_write"] += tokens.cache_write

    def declare(self, chains: Mapping[str, Chain], clients: Iterable[str]) -> None:
        """Starts each series at 0. Prometheus sees no increase in one that first appears at 1."""
        for level in get_args(Level):
            self.events.declare(level)
        for client, outcome in product(clients, get_args(Outcome)):
            self.clients.declare(client, outcome)
        roles = set()
        for chain in chains.values():
            self.incidents.declare(chain.pool or label(chain.requested))
            fallbacks = [label(target) for target in chain.targets if not chain.is_asked_for(target)]
            for model in map(label, chain.members or (chain.requested,)):
                roles |= {(model, "primary"), *((target, "fallback") for target in fallbacks)}
                for outcome in get_args(Outcome):
                    self.requests.declare(model, outcome)
                for target in fallbacks:
                    self.fallbacks.declare(model, target)
        for target, role in sorted(roles):
            self.refusals.declare(target)
            self.cooldowns.declare(target)
            self.unpriced.declare(target)
            for outcome, kind in _ATTEMPT_RESULTS:
                self.attempts.declare(target, outcome, kind)
            for outcome in _SPLICE_OUTCOMES:
                self.splices.declare(target, outcome)
            for type in Tokens.__struct_fields__:
                self.tokens.declare(target, role, type)

    def exposition(self, states: Mapping[str, State], incidents: list[Incident], running: int, dropped: int) -> bytes:
        # Imported at the first scrape, which keeps it out of the start.
        from prometheus_client import PROCESS_COLLECTOR, generate_latest
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        breakers = GaugeMetricFamily(
            "spliceway_breaker_state", "1 for the state that a target is in.", labels=["target", "state"]
        )
        for target, current in states.items():
            for state in get_args(State):
                breakers.add_metric([target, state], state == current)
        open_now = GaugeMetricFamily(
            "spliceway_incident_open", "Open incidents, by their state.", labels=["model", "state"]
        )
        for (model,), state in product(self.incidents.values, ("fallback", "failing", "recovering")):
            open_now.add_metric([model, state], sum(each.label == model and each.state == state for each in incidents))
        families = [
            open_now,
            *(series.family() for series in vars(self).values()),
            breakers,
            GaugeMetricFamily("spliceway_requests_running", "Requests in flight.", running),
            CounterMetricFamily("spliceway_log_lines_dropped", "Log lines that nothing would read.", dropped),
            *PROCESS_COLLECTOR.collect(),
        ]
        return generate_latest(_Scrape(families))


class _Scrape:
    def __init__(self, families: list["Metric"]) -> None:
        self._families = families

    def collect(self) -> Iterator["Metric"]:
        return iter(self._families)
