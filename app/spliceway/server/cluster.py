"""Share cooldowns between replicas through Redis or Valkey. No request ever waits for it."""

import asyncio
import os
from time import monotonic
from typing import Any

import msgspec
from redis.asyncio import Redis
from redis.exceptions import RedisError

from spliceway.relay.services import Services
from spliceway.routing.breaker import Breaker
from spliceway.telemetry.hub import Telemetry

CHANNEL = "spliceway:news"
COOLDOWN_KEY = "spliceway:cooldown:"
PATIENCE_SECONDS = 2
MAX_BACKLOG = 1000
MAX_COOLDOWN = 3600


class News(msgspec.Struct):
    replica: str
    id: str
    seconds: float = 0
    """A breaker's cooldown, or 0 when it closes."""
    response: tuple[str, str] | None = None
    """Instead: who holds the response `id`, and as what."""


class Cluster:
    def __init__(self, url: str, services: Services, telemetry: Telemetry) -> None:
        self._redis: Any = Redis.from_url(url, socket_connect_timeout=PATIENCE_SECONDS)
        self._services, self._telemetry = services, telemetry
        self._replica = os.urandom(8).hex()
        self._outbox: asyncio.Queue[News] = asyncio.Queue(MAX_BACKLOG)
        self._connected: bool | None = None
        services.health.listen(self._share_cooldown)
        services.store.listen(lambda id, *held: self._share(News(self._replica, id, response=held)))

    async def run(self) -> None:
        try:
            while True:
                try:
                    await self._exchange()
                except* (RedisError, OSError, ValueError):
                    if self._connected is not False:
                        self._telemetry.event("warning", "Redis is unreachable, so this replica carries on alone")
                    self._connected = False
                # What could not be sent is stale by the time that Redis is back.
                self._outbox = asyncio.Queue(MAX_BACKLOG)
                await asyncio.sleep(1)
        finally:
            await self._redis.aclose()

    async def _exchange(self) -> None:
        async with self._redis.pubsub(ignore_subscribe_messages=True) as subscription:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await subscription.subscribe(CHANNEL)
                await self._catch_up()
            self._connected = True
            self._telemetry.event("info", "sharing health through Redis")
            async with asyncio.TaskGroup() as group:
                group.create_task(self._publish())
                group.create_task(self._listen(subscription))

    async def _catch_up(self) -> None:
        async for key in self._redis.scan_iter(f"{COOLDOWN_KEY}*", count=1000):
            if (milliseconds := await self._redis.pttl(key)) > 0:
                self._apply(News("", key.decode().removeprefix(COOLDOWN_KEY), milliseconds / 1000))

    async def _publish(self) -> None:
        while True:
            news = await self._outbox.get()
            async with asyncio.timeout(PATIENCE_SECONDS):
                if news.seconds:
                    await self._redis.set(COOLDOWN_KEY + news.id, 1, px=max(1, int(news.seconds * 1000)))
                elif news.response is None:
                    await self._redis.delete(COOLDOWN_KEY + news.id)
                await self._redis.publish(CHANNEL, msgspec.json.encode(news))

    async def _listen(self, subscription: Any) -> None:
        while True:
            # A server that went away without closing the connection shows only as a missing answer to a ping.
            async with asyncio.timeout(5 * PATIENCE_SECONDS):
                while (message := await subscription.get_message(timeout=PATIENCE_SECONDS)) is None:
                    await subscription.ping()
            if message["type"] == "message":
                self._apply(msgspec.json.decode(message["data"], type=News))

    def _apply(self, news: News) -> None:
        if news.replica == self._replica:
            return
        if news.response:
            self._services.store.correct(news.id, *news.response, announce=False)
        else:
            self._services.health.by_id(news.id).breaker.set_cooldown(min(news.seconds, MAX_COOLDOWN), monotonic())

    def _share_cooldown(self, breaker: Breaker, seconds: float) -> None:
        self._share(News(self._replica, breaker.id, seconds))

    def _share(self, news: News) -> None:
        if self._connected and not self._outbox.full():
            self._outbox.put_nowait(news)
