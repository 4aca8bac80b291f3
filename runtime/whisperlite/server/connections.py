"""Listening sockets, and the HTTP connections that are open on one."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
import time
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import OptionError, first_line


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise OptionError(
            f"cannot listen on {host} port {port} ({first_line(error)}); choose another"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit this
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_public(listener: socket.socket) -> bool:
    return not ipaddress.ip_address(listener.getsockname()[0]).is_loopback


class Connections:
    """Uvicorn's `open` connections, and the addresses of those that are `busy` with a request.

    Uvicorn has no setting that times a client out before its headers are whole, or while it does
    not read its reply. Such clients would keep their places under the limit for ever.
    """

    def __init__(self) -> None:
        self.open: Collection[Any] = ()
        self.busy: set[Hashable] = set()
        self._idle_since: dict[Hashable, float] = {}

    @contextmanager
    def serving(self, client: Hashable) -> Iterator[None]:
        self._idle_since.pop(client, None)
        self.busy.add(client)
        try:
            yield
        finally:
            self.busy.discard(client)

    async def drop_idle(self, seconds: float) -> None:
        """Drops each connection that goes for so long without a request, until cancelled."""
        while True:
            await asyncio.sleep(min(seconds, 1))
            now, idle = time.monotonic(), [c for c in self.open if c.client not in self.busy]
            self._idle_since = {c.client: self._idle_since.get(c.client, now) for c in idle}
            for connection in idle:
                if now - self._idle_since[connection.client] >= seconds:
                    connection.transport.abort()
