"""Who answered, and what was spliced."""

from collections import Counter

from spliceway.telemetry.costs import Spending
from spliceway.telemetry.report import Report


class Summary:
    def __init__(self) -> None:
        self._answers: Counter[tuple[str, str]] = Counter()
        """By the target that answered and the one that was asked for."""
        self._splices: Counter[tuple[str, str]] = Counter()
        self._causes: dict[str, Counter[str]] = {}
        self._failed = self._requests = 0
        self._spending = Spending()

    def add(self, entry: Report) -> None:
        if entry.path.endswith("_tokens"):
            return
        self._requests += 1
        self._spending.add(entry)
        self._failed += entry.outcome in ("failed", "refused", "rejected")
        if entry.outcome != "ok" or not entry.served_by:
            return
        self._answers[entry.served_by, entry.model or ""] += 1
        for attempt in entry.attempts:
            if attempt.kind and attempt.target == entry.model:
                self._causes.setdefault(attempt.target, Counter())[attempt.kind] += 1
        cut = next(
            (each for each in entry.attempts if each.outcome == "failed" and each.first_output_ms is not None), None
        )
        if cut:
            self._splices[cut.target, entry.served_by] += 1

    def lines(self) -> list[str]:
        if not self._requests:
            return ["spliceway: no request came through the proxy. The command may have a base URL of its own."]
        lines = [f"spliceway: {_count(self._answers.total(), 'answer')}, {self._failed} failed"]
        for (writer, asked), count in self._answers.most_common():
            causes = f" ({', '.join(self._causes[asked])})" if asked in self._causes else ""
            lines.append(f"  {count:4}  {writer}" + (f", in place of {asked}{causes}" if writer != asked else ""))
        for (cut, writer), count in self._splices.most_common():
            lines.append(f"  {_count(count, 'answer')} spliced: begun by {cut}, finished by {writer}")
        spent = self._spending.describe()
        return [*lines, f"  Cost: {spent}"] if spent else lines


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
