"""Keeps retries from multiplying the load on a target that is down."""

FULL = 10.0
"""How many retries may fail before a target gets no more. Successes and time refill it."""
PER_SUCCESS = 0.5
PER_SECOND = 0.5


class RetryBudget:
    def __init__(self) -> None:
        self._left, self._counted_at = FULL, 0.0

    def allows(self, now: float) -> bool:
        self._left = min(FULL, self._left + (now - self._counted_at) * PER_SECOND)
        self._counted_at = now
        return self._left >= 1

    def succeeded(self) -> None:
        if self._left < FULL:
            self._left = min(FULL, self._left + PER_SUCCESS)

    def retry_failed(self) -> None:
        """Only a failed retry is charged, so a blip that hits a thousand requests at once loses none of them."""
        self._left = max(0.0, self._left - 1)
