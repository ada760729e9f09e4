"""Prefect's event bus in memory, with a way to wait for it. The embedded server's broker.

Automations run inside the server, after the event that starts them has been acknowledged. A server
that stopped with its run would drop their actions.
"""

import asyncio
import time
from typing import Any

from prefect.server.utilities.messaging import Message, MessageHandler, memory
from prefect.server.utilities.messaging.memory import Publisher, break_topic, ephemeral_subscription

__all__ = ["Consumer", "Publisher", "break_topic", "ephemeral_subscription", "settle"]

SETTLE_SECONDS = 60  # for a slow webhook
POLL_SECONDS = 0.1

_consumers: set["Consumer"] = set()
_seen_events: set[str] = set()


class Consumer(memory.Consumer):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.handling = 0
        _consumers.add(self)

    @property
    def is_idle(self) -> bool:
        # Prefect has no public view of these. If it renames them, we see only what is being
        # handled, which a pause between two polls makes nearly as good.
        queues = [getattr(self.subscription, name, None) for name in ("_queue", "_retry")]
        return not self.handling and all(queue is None or queue.empty() for queue in queues)

    async def run(self, handler: MessageHandler) -> None:
        async def counted(message: Message) -> None:
            self.handling += 1
            _seen_events.add(message.attributes.get("id", ""))
            try:
                await handler(message)
            finally:
                self.handling -= 1

        try:
            await super().run(counted)
        finally:
            _consumers.discard(self)


async def settle(event: str = "") -> bool:
    """Wait until this event has arrived and no event or action is left. False if time ran out.

    A handler publishes what follows from its message before it returns, so the bus is never idle
    between an event and its actions.
    """
    deadline = time.monotonic() + SETTLE_SECONDS
    while time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
        has_arrived = not event or event in _seen_events
        if has_arrived and all(consumer.is_idle for consumer in _consumers):
            return True
    return False
