"""What is asked of an HTTP client before a route sees it: its key, its size and its pace."""

from __future__ import annotations

import asyncio
import hmac
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from .limits import Limits, RefusalError
from .openai_forms import error_body

HEALTH = "/health"


def refusal(error: RefusalError) -> JSONResponse:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        408: {"Connection": "close"},
        429: {"Retry-After": "1"},
    }
    return JSONResponse(error_body(error), error.status, headers.get(error.status))


class Guard:
    def __init__(self, app: ASGIApp, limits: Limits, key: str | None) -> None:
        self._app, self._limits, self._key = app, limits, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            if scope["path"] != HEALTH:
                self._check_key(headers.get("authorization", ""))
            self._limits.check_upload(int(headers.get("content-length", 0)))
        except RefusalError as error:
            await refusal(error)(scope, receive, send)
        else:
            await self._app(scope, self._limited(receive), send)

    def _check_key(self, authorization: str) -> None:
        scheme, _, given = authorization.partition(" ")
        matches = hmac.compare_digest(given.strip().encode("latin-1"), (self._key or "").encode())
        if self._key and not (matches and scheme.lower() == "bearer"):
            message = "the API key is missing or wrong; send it as `Authorization: Bearer KEY`"
            raise RefusalError(401, "invalid_api_key", message)

    def _limited(self, receive: Receive) -> Receive:
        size, sending = 0, True

        async def limited() -> Message:
            nonlocal size, sending
            try:
                async with asyncio.timeout(self._limits.idle_timeout if sending else None):
                    message = await receive()
            except TimeoutError:
                raise self._limits.idle() from None
            size, sending = size + len(message.get("body", b"")), message.get("more_body", False)
            self._limits.check_upload(size)
            return message

        return limited


class ImpatientProtocol(H11Protocol):
    """Uvicorn times a connection only after a response. This also does while headers are due."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._wait()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_waiting()

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _wait(self) -> None:
        self._stop_waiting()
        if self.cycle is None or self.cycle.response_complete:
            self._timer = self.loop.call_later(self.timeout_keep_alive, self.transport.close)
