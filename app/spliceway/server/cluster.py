"""Share cooldowns and Responses ids between replicas, through Redis or Valkey.

Only a request that names a stored response or item waits for it, and for no longer than RECALL_SECONDS.
"""

import asyncio
import os
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

import msgspec
from redis.asyncio import Redis
from redis.exceptions import RedisError

from spliceway.dialects.response_store import Entry, StoredItem, item_key
from spliceway.relay.services import Services
from spliceway.routing.breaker import Breaker
from spliceway.telemetry.hub import Telemetry

CHANNEL = "spliceway:news"
COOLDOWN_KEY = "spliceway:cooldown:"
RESPONSE_KEY, ITEM_KEY = "spliceway:response:", "spliceway:item:"
RESPONSE_SECONDS = 30 * 86_400
"""OpenAI stores a response for as long."""
ITEM_SECONDS = 86_400
MAX_ITEM_BYTES = 1 << 20
RECALL_SECONDS = 0.5
PATIENCE_SECONDS = 2
MAX_BACKLOG = 10_000
MAX_BACKLOG_BYTES = 32 << 20
MAX_COOLDOWN = 3600


class News(msgspec.Struct):
    replica: str
    id: str
    seconds: float = 0
    """A breaker's cooldown, or 0 when it closes."""
    silent: bool = False


class _Write(NamedTuple):
    key: str
    value: bytes
    seconds: float
    """Until it expires. 0 deletes the key."""
    news: News | None = None


class Cluster:
    def __init__(self, url: str, services: Services, telemetry: Telemetry) -> None:
        self._redis: Any = Redis.from_url(url, socket_connect_timeout=PATIENCE_SECONDS)
        self._services, self._telemetry = services, telemetry
        self._replica = os.urandom(8).hex()
        self._outbox: asyncio.Queue[_Write] = asyncio.Queue(MAX_BACKLOG)
        self._waiting_bytes = 0
        self._connected: bool | None = None
        services.health.listen(self._share_cooldown)
        services.store.listen(self._share_entry)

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
                self._outbox, self._waiting_bytes = asyncio.Queue(MAX_BACKLOG), 0
                await asyncio.sleep(1)
        finally:
            await self._redis.aclose()

    async def recall(self, ids: list[str], client: str) -> None:
        store = self._services.store
        unknown = [id for id in ids if item_key(client, id) not in store.items and id.isascii()]
        if not unknown or not self._connected:
            return
        with suppress(RedisError, OSError, ValueError):
            async with asyncio.timeout(RECALL_SECONDS):
                values = await self._redis.mget(
                    [key for id in unknown for key in (RESPONSE_KEY + id, ITEM_KEY + item_key(client, id))]
                )
            for id, response, item in zip(unknown, values[::2], values[1::2], strict=True):
                if response:
                    store.correct(id, *msgspec.msgpack.decode(response, type=tuple[str, str]), announce=False)
                if item:
                    store.keep(item_key(client, id), msgspec.msgpack.decode(item, type=StoredItem), announce=False)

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
                silent = await self._redis.get(key) == b"silent"
                self._apply(News("", key.decode().removeprefix(COOLDOWN_KEY), milliseconds / 1000, silent))

    async def _publish(self) -> None:
        while True:
            writes = [await self._outbox.get(), *(self._outbox.get_nowait() for _ in range(self._outbox.qsize()))]
            self._waiting_bytes, batch = 0, self._redis.pipeline(transaction=False)
            for key, value, seconds, news in writes:
                if seconds:
                    batch.set(key, value, px=max(1, int(seconds * 1000)))
                else:
                    batch.delete(key)
                if news:
                    batch.publish(CHANNEL, msgspec.json.encode(news))
            async with asyncio.timeout(PATIENCE_SECONDS):
                await batch.execute()

    async def _listen(self, subscription: Any) -> None:
        while True:
            # A server that went away without closing the connection shows only as a missing answer to a ping.
            async with asyncio.timeout(5 * PATIENCE_SECONDS):
                while (message := await subscription.get_message(timeout=PATIENCE_SECONDS)) is None:
                    await subscription.ping()
            if message["type"] == "message":
                self._apply(msgspec.json.decode(message["data"], type=News))

    def _apply(self, news: News) -> None:
        if news.replica != self._replica:
            breaker = self._services.health.by_id(news.id).breaker
            breaker.set_cooldown(min(news.seconds, MAX_COOLDOWN), monotonic(), silent=news.silent)

    def _share_cooldown(self, breaker: Breaker, seconds: float) -> None:
        if not breaker.for_all:
            return
        news = News(self._replica, breaker.id, seconds, breaker.silent)
        self._share(_Write(COOLDOWN_KEY + breaker.id, b"silent" if breaker.silent else b"1", seconds, news))

    def _share_entry(self, id: str, entry: Entry) -> None:
        prefix, seconds = (
            (ITEM_KEY, ITEM_SECONDS) if isinstance(entry, StoredItem) else (RESPONSE_KEY, RESPONSE_SECONDS)
        )
        if id.isascii() and len(value := msgspec.msgpack.encode(entry)) <= MAX_ITEM_BYTES:
            self._share(_Write(prefix + id, value, seconds))

    def _share(self, write: _Write) -> None:
        if self._connected and not self._outbox.full() and self._waiting_bytes < MAX_BACKLOG_BYTES:
            self._waiting_bytes += len(write.value)
            self._outbox.put_nowait(write)
