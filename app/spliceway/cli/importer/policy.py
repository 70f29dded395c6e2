"""Retries, timeouts and cooldowns, for the whole file and for one deployment."""

from spliceway.cli.importer.tree import InputItem, first_of
from spliceway.cli.importer.values import Json, flag, number
from spliceway.config.schema import Retry


class Defaults:
    """What `router_settings` and `litellm_settings` say for every deployment."""

    def __init__(self, router: InputItem, library: InputItem) -> None:
        def either(name: str) -> InputItem | None:
            return first_of(router.take(name), library.take(name))

        overall, of_router = library.take("request_timeout"), router.take("timeout")
        whole = _whole_timeout(first_of(overall, of_router))
        self._stream = _seconds(router.take("stream_timeout")) or (whole if overall and of_router else None)
        """For streams, LiteLLM puts this even before a deployment's own `timeout`."""
        self.policy = _without_gaps(
            retry=_retry(either("num_retries")) | _backoff(router.take("retry_after")),
            timeout=_timeout(whole, self._stream or whole),
            health=_health(either("allowed_fails"), router.take("cooldown_time"))
            | ({"enabled": False} if flag(router.take("disable_cooldowns")) else {}),
        )

    def policy_of(self, params: InputItem) -> Json:
        """What a deployment's `litellm_params` change."""
        whole = _whole_timeout(first_of(params.take("timeout"), params.take("request_timeout")))
        stream = _seconds(params.take("stream_timeout")) or (None if self._stream else whole)
        first_token = _seconds(params.take("stream_ttft_timeout"))
        return _without_gaps(
            retry=_retry(first_of(params.take("num_retries"), params.take("max_retries"))),
            timeout=_timeout(whole, stream) | _without_gaps(first_token=first_token),
            health=_health(None, params.take("cooldown_time")),
        )


def _without_gaps(**values: object) -> Json:
    return {name: value for name, value in values.items() if value}


def _seconds(item: InputItem | None) -> float | None:
    return number(item, least=0.001)


def _whole_timeout(item: InputItem | None) -> float | None:
    if (seconds := _seconds(item)) and item:
        item.change("when it passes, a call that is not streamed is raced against the next model, and not ended")
    return seconds


def _timeout(whole: float | None, stream: float | None) -> Json:
    # LiteLLM gives the last model in a chain no more time than the others.
    return _without_gaps(first_token=stream, idle=stream, response=whole, last_resort=whole)


def _retry(item: InputItem | None) -> Json:
    retries = number(item, whole=True)
    return {} if retries is None else {"max_retries": retries}


def _backoff(item: InputItem | None) -> Json:
    if not (seconds := number(item)) or not item:
        return {}
    item.change("it is now the first wait, which jitter may halve and later retries double")
    return {"backoff": seconds} | ({"max_wait": seconds} if seconds > Retry().max_wait else {})


def _health(allowed_fails: InputItem | None, cooldown: InputItem | None) -> Json:
    health: Json = {}
    if (allowed := number(allowed_fails, whole=True)) is not None and allowed_fails:
        allowed_fails.change("failures now count only if they come in a row")
        # LiteLLM cools a deployment down at the first failure beyond those allowed.
        health["failures"] = allowed + 1
    if (seconds := number(cooldown)) is not None:
        health |= {"cooldown": seconds, "max_cooldown": seconds} if seconds else {"enabled": False}
    return health
