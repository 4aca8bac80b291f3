"""Listening sockets, and a bound on the connections that each has open."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress

from ..errors import OptionError, first_line
from .limits import log_shortage

LINGER = 2  # seconds of reading after a refusal: closing on unread data would reset it away
_RETRY_SECONDS = 0.2


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except (OSError, OverflowError) as error:
        raise OptionError(
            f"cannot listen on {host} port {port} ({first_line(error)}); choose another"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit this
    listener.setblocking(False)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_public(listener: socket.socket) -> bool:
    return not ipaddress.ip_address(listener.getsockname()[0]).is_loopback


async def accept(
    listener: socket.socket, protocol: Callable[[], asyncio.Protocol], most: int, refusal: bytes
) -> None:
    """Serves connections until it is cancelled. Those beyond `most` are sent `refusal`.

    asyncio's own server has no bound, and logs a traceback for each accept that finds no file
    descriptor, thousands of times a second.
    """
    loop = asyncio.get_running_loop()
    served: list[socket.socket] = []
    refusing: set[asyncio.Task[None]] = set()
    with listener:
        while True:
            try:
                connection, _ = await loop.sock_accept(listener)
            except ConnectionError:  # the client left while it waited
                continue
            except OSError as error:
                log_shortage(error)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            served = [other for other in served if other.fileno() >= 0]
            if len(served) < most:
                served.append(connection)
                await loop.connect_accepted_socket(protocol, connection)
                continue
            refusing.add(task := asyncio.create_task(_refuse(connection, refusal)))
            task.add_done_callback(refusing.discard)
            if len(refusing) > most:  # these hold file descriptors too
                await asyncio.wait(refusing, return_when=asyncio.FIRST_COMPLETED)


async def _refuse(connection: socket.socket, refusal: bytes) -> None:
    loop = asyncio.get_running_loop()
    with connection, suppress(OSError):  # TimeoutError is one
        async with asyncio.timeout(LINGER):
            await loop.sock_sendall(connection, refusal)
            while await loop.sock_recv(connection, 1 << 16):
                await asyncio.sleep(0)  # a read that finds data waiting yields to no other task
