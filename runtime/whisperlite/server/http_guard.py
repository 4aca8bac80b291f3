"""What every HTTP or WebSocket request goes through: its checks, its errors and its record."""

from __future__ import annotations

import asyncio
import hmac
import re
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.routing import Match, Router
from starlette.types import Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from ..errors import OptionError
from .connections import Connections
from .limits import RefusalError, as_refusal, client_left
from .monitoring import Record
from .openai_forms import error_body
from .service import Service
from .shutdown import shutting_down

HEALTH, METRICS, REQUEST_ID = "/health", "/metrics", "X-Request-Id"
_OPENINGS = "http.response.start", "websocket.http.response.start", "websocket.accept"
_KEY_PROTOCOL = "openai-insecure-api-key."  # a browser can set no header on a WebSocket
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?/?", re.ASCII)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class Access:
    """The key that clients need, if any, and the origins of the pages that may call."""

    key: str | None
    origins: tuple[str, ...]


def parse_origin(text: str) -> str:
    """Returns the origin as a browser spells it in the `Origin` header."""
    if text == "*":
        return text
    if not (match := _ORIGIN.fullmatch(text.strip().lower())):
        raise OptionError(
            f"{text!r} is not an origin; give a scheme, a host and any port, with no path, such "
            "as http://localhost:3000"
        )
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == _DEFAULT_PORTS.get(scheme) else port}"


def _response(error: RefusalError) -> JSONResponse:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        408: {"Connection": "close"},
        429: {"Retry-After": "1"},
        500: {"Connection": "close"},
        503: {"Retry-After": "1", "Connection": "close"},
    }
    return JSONResponse(error_body(error), error.status, headers.get(error.status))


def _refusal(error: Exception, scope: Scope) -> RefusalError:
    if isinstance(error, HTTPException):
        message = f"{scope['method']} {scope['path']:.200}: {error.detail}"
        return RefusalError(error.status_code, "invalid_request", message)
    is_gone = isinstance(error, ClientDisconnect | WebSocketDisconnect)
    return client_left() if is_gone else as_refusal(error)


class Guard:
    """The ASGI application around the routes, which find their `Record` in the scope."""

    def __init__(
        self, router: Router, service: Service, access: Access, connections: Connections
    ) -> None:
        self._router, self._service = router, service
        self._access, self._connections = access, connections

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        record, has_answered = Record(self._route(scope), scope["client"]), False
        scope.update(record=record, app=self)  # with an app, the router raises its 404 and 405

        async def timed_send(message: Message) -> None:
            nonlocal has_answered
            if message["type"] in _OPENINGS:
                named = REQUEST_ID.lower().encode(), record.id.encode()
                message["headers"], has_answered = [*message.get("headers", ()), named], True
            try:
                async with asyncio.timeout(self._service.limits.idle_timeout):
                    await send(message)
            except TimeoutError:  # the client has stopped reading
                record.refusal = self._service.limits.idle()
                raise

        with self._connections.serving(scope["client"]):
            try:
                self._check(scope)
                body = self._limited(receive) if scope["type"] == "http" else receive
                await self._router(scope, body, timed_send)
                if not has_answered:
                    raise RefusalError(404, "invalid_request", "no WebSocket is served there")
            except Exception as error:
                record.refusal = record.refusal or _refusal(error, scope)
                if not has_answered:
                    with suppress(OSError, RuntimeError):  # the connection is closed already
                        await _response(record.refusal)(scope, receive, timed_send)
            finally:
                self._service.budget.release(receive)
                if record.refusal or record.route not in (HEALTH, METRICS):  # which are polled
                    record.close()

    def _route(self, scope: Scope) -> str:
        """Returns the route's pattern. The path itself is the client's text."""
        found = (route for route in self._router.routes if route.matches(scope)[0] != Match.NONE)
        return getattr(next(found, None), "path_format", "unknown")

    def _check(self, scope: Scope) -> None:
        headers, limits = Headers(scope=scope), self._service.limits
        if len(self._connections.open) > limits.max_connections:
            raise limits.crowded()
        if self._service.shutdown.begun.is_set():
            raise shutting_down()
        self._check_origin(headers.get("origin"), scope)
        if scope["path"] != HEALTH:
            self._check_key(headers.get("authorization", ""), scope)
        if scope["type"] == "http":
            limits.check_upload(int(headers.get("content-length", 0)))

    def _check_origin(self, origin: str | None, scope: Scope) -> None:
        """Refuses other pages, as a browser sends their forms and WebSockets without asking.

        Some WebSocket libraries give the server's own address, where there is no page. That is
        taken from the socket, since a page can make the `Host` header match by DNS rebinding.
        """
        host, port = scope["server"]
        scheme = scope["scheme"].replace("ws", "http")
        own = (f"{scheme}://{name}:{port}" for name in (host, f"[{host}]", "localhost"))
        allowed = self._access.origins
        if origin is not None and "*" not in allowed and origin not in (*allowed, *own):
            message = f"pages from {origin:.200} may not call this server; see its --allow-origin"
            raise RefusalError(403, "origin_not_allowed", message)

    def _check_key(self, authorization: str, scope: Scope) -> None:
        if not (key := self._access.key):
            return
        scheme, _, bearer = authorization.partition(" ")
        offered = [bearer.strip()] if scheme.lower() == "bearer" else []
        for protocol in scope.get("subprotocols", ()):
            if protocol.startswith(_KEY_PROTOCOL):
                offered.append(protocol.removeprefix(_KEY_PROTOCOL))
        if not any(hmac.compare_digest(given.encode("latin-1"), key.encode()) for given in offered):
            message = "the API key is missing or wrong; send it as `Authorization: Bearer KEY`"
            raise RefusalError(401, "invalid_api_key", message)

    def _limited(self, receive: Receive) -> Receive:
        """Wraps `receive`, so that the body must keep arriving and fit the audio budget."""
        service, size, sending = self._service, 0, True

        async def limited() -> Message:
            nonlocal size, sending
            if not sending:
                return await receive()
            try:
                async with (
                    service.shutdown.deadline(),
                    asyncio.timeout(service.limits.idle_timeout),
                ):
                    message = await receive()
            except TimeoutError:
                raise service.limits.idle() from None
            size, sending = size + len(message.get("body", b"")), message.get("more_body", False)
            service.budget.hold(receive, size)
            return message

        return limited
