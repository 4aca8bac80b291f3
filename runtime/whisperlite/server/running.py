"""Starts the listeners, and stops them within a deadline."""

from __future__ import annotations

import asyncio
import logging
import math
import os
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from .connections import accept, address
from .http_guard import raw_refusal
from .realtime_forms import LARGEST_MESSAGE
from .wyoming_api import Wyoming
from .wyoming_events import raw_error

_GIL_WAIT = 0.0005  # seconds; a command retakes the GIL hundreds of times, and the default is 5 ms
_FAREWELL_SECONDS = 2  # for abandoned requests to send their errors

_log = logging.getLogger("whisperlite")


class _Http(H11Protocol):
    """Also times a connection while its headers are due. Uvicorn does so only after a response."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._restart_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._restart_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timer()

    def handle_websocket_upgrade(self, event: Any) -> None:
        super().handle_websocket_upgrade(event)
        self._stop_timer()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _restart_timer(self) -> None:
        self._stop_timer()
        is_upgraded = self not in self.connections
        if not is_upgraded and (self.cycle is None or self.cycle.response_complete):
            self._timer = self.loop.call_later(self.timeout_keep_alive, self.transport.close)


class _WebSocket(WebSocketsSansIOProtocol):
    def shutdown(self) -> None:
        """Leaves the closing to the session, which first sends the text of what it has heard."""


class Server(uvicorn.Server):
    """Uvicorn's server, with a Wyoming one that starts and stops with it.

    `zeroconf` is the name under which to announce that, if any.
    """

    def __init__(
        self,
        app: ASGIApp,
        http: socket.socket,
        wyoming: Wyoming,
        tcp: socket.socket | None,
        zeroconf: str | None,
    ) -> None:
        self._service, self._limits = wyoming.service, wyoming.service.limits
        idle = self._limits.idle_timeout
        config = uvicorn.Config(
            app, loop="asyncio", http=_Http, ws=_WebSocket, lifespan="off", log_level="error",
            timeout_keep_alive=math.ceil(idle), ws_ping_interval=idle, ws_ping_timeout=idle,
            ws_max_size=LARGEST_MESSAGE, ws_per_message_deflate=False,
        )  # fmt: skip
        super().__init__(config)
        self._wyoming, self._http, self._tcp, self._zeroconf = wyoming, http, tcp, zeroconf
        self._listening: list[asyncio.Task[None]] = []
        self._is_hurried = False

    def run_until_stopped(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        sys.setswitchinterval(_GIL_WAIT)
        self.run(sockets=[])  # `accept` hands it the connections

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """The first signal begins the shutdown, and a second one ends it."""
        self._is_hurried, self.should_exit = self.should_exit, True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        crowded, addresses = self._limits.crowded(), f"http://{address(self._http)}/v1"
        self._listen(
            self._http, partial(_Http, self.config, self.server_state, {}), raw_refusal(crowded)
        )
        if self._tcp:
            self._listen(self._tcp, self._wyoming.protocol, raw_error(crowded))
            addresses += f" and Wyoming at tcp://{address(self._tcp)}"
        _log.info("serving %s at %s", self._service.name, addresses)
        if self._tcp and self._zeroconf:
            from .discovery import announce

            host, port = self._tcp.getsockname()[:2]
            self._listening.append(asyncio.create_task(announce(self._zeroconf, host, port)))

    def _listen(
        self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol], refusal: bytes
    ) -> None:
        accepting = accept(listener, protocol, self._limits.max_connections, refusal)
        self._listening.append(asyncio.create_task(accepting))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for task in self._listening:
            task.cancel()
        self._service.shutdown.begun.set()
        finished = asyncio.gather(
            super().shutdown(), self._wyoming.finish(), asyncio.wait(self._listening)
        )
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._limits.shutdown_timeout
        while not (finished.done() or self._is_hurried or clock() > deadline):
            await asyncio.wait([finished], timeout=0.1)
        if finished.done():
            return
        _log.warning("stopping now; requests that are still running get an error")
        self._service.shutdown.abandon()
        await asyncio.wait([finished], timeout=_FAREWELL_SECONDS)
        os._exit(0)  # a normal exit would wait for a graph call, which cannot be interrupted
