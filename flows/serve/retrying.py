"""Tries again where the UI would show a 503 for a run that a user submits.

Starting a run reads the database and then writes to it. SQLite refuses that at once if anything
else wrote in between, and undoes it. Prefect's Python client then tries again, but its UI does not.
"""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from http import HTTPStatus
from typing import Any

from fastapi import Request

PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # in seconds

# As the ASGI standard defines them.
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]


class RetrySubmissions:
    def __init__(self, app: App) -> None:
        self.app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].endswith("/create_flow_run"):
            await self.app(scope, receive, send)
            return

        body = await Request(scope, receive).body()
        answer = await self._ask(scope, body, receive)
        for seconds in PAUSES:
            if answer[0]["status"] != HTTPStatus.SERVICE_UNAVAILABLE:
                break
            await asyncio.sleep(seconds)
            answer = await self._ask(scope, body, receive)
        for message in answer:
            await send(message)

    async def _ask(self, scope: Message, body: bytes, receive: Receive) -> list[Message]:
        """The messages of the app's answer, of which the first has the status."""
        unread: list[Message] = [{"type": "http.request", "body": body}]
        answer: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def keep(message: Message) -> None:
            answer.append(message)

        try:
            await self.app(dict(scope), replay, keep)
        except Exception:
            # Prefect answers an error, and then raises it again.
            if not answer:
                raise
        return answer
