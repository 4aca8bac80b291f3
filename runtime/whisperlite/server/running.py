"""Starts the listeners, and stops them within a deadline."""

from __future__ import annotations

import asyncio
import logging
import math
import os
import signal
import socket
import ssl
import sys
from dataclasses import dataclass
from typing import Any

import uvicorn

from ..errors import first_line
from .connections import Connections, address
from .http_guard import Access
from .monitoring import divert_warning
from .openai_api import application
from .realtime_forms import LARGEST_MESSAGE
from .service import Service
from .wyoming_api import Wyoming

_GIL_WAIT = 0.0005  # seconds; a command retakes the GIL hundreds of times, and the default is 5 ms
_BACKLOG = 256  # asyncio tries as many accepts a second while it has no file descriptors
_FAREWELL_SECONDS = 2  # for abandoned requests to send their errors

_log = logging.getLogger("whisperlite")


@dataclass(frozen=True)
class Ports:
    """Where to listen. `zeroconf` is the name under which to announce Wyoming, if any."""

    http: socket.socket
    tls: ssl.SSLContext | None
    wyoming: socket.socket | None
    zeroconf: str | None


class Server:
    """Uvicorn's server and a Wyoming one, which start and stop together."""

    def __init__(self, service: Service, access: Access, wyoming: Wyoming, ports: Ports) -> None:
        self._service, self._wyoming, self._ports = service, wyoming, ports
        self._connections, self._signals = Connections(), 0
        idle, tls = service.limits.idle_timeout, ports.tls
        config = uvicorn.Config(
            application(service, access, self._connections), http="h11", ws="websockets-sansio",
            lifespan="off", log_level="error", proxy_headers=False, backlog=_BACKLOG,
            timeout_keep_alive=math.ceil(idle), ws_ping_interval=idle, ws_ping_timeout=idle,
            ws_max_size=LARGEST_MESSAGE, ws_per_message_deflate=False,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )  # fmt: skip
        self._uvicorn = uvicorn.Server(config)
        self._connections.open = self._uvicorn.server_state.connections

    def run_until_stopped(self) -> None:
        sys.setswitchinterval(_GIL_WAIT)
        _log.addFilter(divert_warning)
        asyncio.run(self._run())

    async def _run(self) -> None:
        asyncio.get_running_loop().set_exception_handler(self._log_failure)
        ports, idle = self._ports, self._service.limits.idle_timeout
        serving = asyncio.create_task(self._uvicorn.serve([ports.http]))
        while not self._uvicorn.started:
            await asyncio.wait([serving], timeout=0.01)
            if serving.done():
                return serving.result()
        # Uvicorn's own handlers would close Realtime sessions before they have sent their text.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._count_signal)
        listeners = [*self._uvicorn.servers]
        chores = [asyncio.create_task(self._connections.drop_idle(idle))]
        addresses = f"{'https' if ports.tls else 'http'}://{address(ports.http)}/v1"
        if ports.wyoming:
            connect, sock = self._wyoming.connect, ports.wyoming
            listeners.append(await asyncio.start_server(connect, sock=sock, backlog=_BACKLOG))
            addresses += f" and Wyoming at tcp://{address(ports.wyoming)}"
        _log.info("serving %s at %s", self._service.name, addresses)
        if ports.wyoming and ports.zeroconf:
            from .discovery import announce

            host, port = ports.wyoming.getsockname()[:2]
            chores.append(asyncio.create_task(announce(ports.zeroconf, host, port)))

        while not self._signals:
            await asyncio.sleep(0.1)
        for listener in listeners:
            listener.close()
        for chore in chores:
            chore.cancel()
        await self._stop(serving, chores)

    def _count_signal(self, *_: object) -> None:
        """The first signal begins the shutdown, and a second one ends it."""
        self._signals += 1

    async def _stop(self, serving: asyncio.Task[None], chores: list[asyncio.Task[None]]) -> None:
        async def finish_http() -> None:
            while self._connections.busy:
                await asyncio.sleep(0.05)
            self._uvicorn.should_exit = True
            await serving

        self._service.shutdown.begun.set()
        finished = asyncio.gather(finish_http(), self._wyoming.finish(), asyncio.wait(chores))
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._service.limits.shutdown_timeout
        while not (finished.done() or self._signals > 1 or clock() > deadline):
            await asyncio.wait([finished], timeout=0.1)
        if finished.done():
            return
        _log.warning("stopping now; requests that are still running get an error")
        self._service.shutdown.abandon()
        await asyncio.wait([finished], timeout=_FAREWELL_SECONDS)
        os._exit(0)  # a normal exit would wait for a graph call, which cannot be interrupted

    def _log_failure(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Logs one line, which the command line prints once.

        Without file descriptors, asyncio would log hundreds of tracebacks a second. It also tries
        to accept again after a shutdown has closed the socket.
        """
        error = context.get("exception")
        if isinstance(error, OSError) and "socket" in context:
            _log.error("clients are held off (%s); raise the system's limit", first_line(error))
        elif not self._signals:
            _log.error("%s (%s)", context["message"].partition("\n")[0], type(error).__name__)
