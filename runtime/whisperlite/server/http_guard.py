"""The checks on an HTTP or WebSocket client before a route sees it: origin, key, size and pace."""

from __future__ import annotations

import asyncio
import hmac
import re
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import OptionError
from .limits import RefusalError
from .openai_forms import error_body
from .service import Service

HEALTH = "/health"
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


def refusal(error: RefusalError) -> JSONResponse:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        408: {"Connection": "close"},
        429: {"Retry-After": "1"},
        503: {"Retry-After": "1", "Connection": "close"},
    }
    return JSONResponse(error_body(error), error.status, headers.get(error.status))


def raw_refusal(error: RefusalError) -> bytes:
    """Returns the whole HTTP response, for a connection whose request is never read."""
    response = refusal(error)
    status = f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}".encode()
    headers = map(b": ".join, response.raw_headers)
    return b"\r\n".join([status, *headers, b"", bytes(response.body)])


class Guard:
    def __init__(self, app: ASGIApp, service: Service, access: Access) -> None:
        self._app, self._service, self._access = app, service, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            self._check_origin(headers.get("origin"), scope)
            if scope["path"] != HEALTH:
                self._check_key(headers.get("authorization", ""), scope)
            if scope["type"] == "http":
                self._service.limits.check_upload(int(headers.get("content-length", 0)))
        except RefusalError as error:
            await refusal(error)(scope, receive, send)
            return
        try:
            await self._app(
                scope, self._limited(receive) if scope["type"] == "http" else receive, send
            )
        finally:
            self._service.budget.release(receive)

    def _check_origin(self, origin: str | None, scope: Scope) -> None:
        """Refuses other pages, as a browser sends their forms and WebSockets without asking.

        Some WebSocket libraries give the server's own address, where there is no page. That is
        taken from the socket, since a page can make the `Host` header match by DNS rebinding.
        """
        host, port = scope["server"]
        own = (f"http://{name}:{port}" for name in (host, f"[{host}]", "localhost"))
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
