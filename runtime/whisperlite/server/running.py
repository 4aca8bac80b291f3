"""Listening, and stopping without dropping a request."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import math
import signal
import socket

import uvicorn

from ..errors import OptionError, first_line
from .http_guard import ImpatientProtocol
from .openai_api import application
from .wyoming_api import Wyoming

_log = logging.getLogger("whisperlite")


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


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _is_public(listener: socket.socket) -> bool:
    return not ipaddress.ip_address(listener.getsockname()[0]).is_loopback


class Server(uvicorn.Server):
    """Uvicorn's server, with a Wyoming one that starts and stops with it."""

    def __init__(
        self, wyoming: Wyoming, http: socket.socket, tcp: socket.socket | None, key: str | None
    ) -> None:
        service = wyoming.service
        config = uvicorn.Config(
            application(service, key), http=ImpatientProtocol, ws="none", lifespan="off",
            log_level="error", timeout_keep_alive=math.ceil(service.limits.idle_timeout),
        )  # fmt: skip
        super().__init__(config)
        self._wyoming, self._http, self._tcp = wyoming, http, tcp
        self._wyoming_server: asyncio.Server | None = None
        if _is_public(http) and not key:
            _log.warning("anyone who can reach %s may use it; consider --api-key", _address(http))
        if tcp and _is_public(tcp):
            _log.warning(
                "Wyoming takes no key, so anyone who can reach %s may use it", _address(tcp)
            )

    def run_until_stopped(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again once it is done
            signal.signal(number, self.handle_exit)
        self.run([self._http])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        addresses = f"http://{_address(self._http)}/v1"
        if self._tcp:
            self._wyoming_server = await asyncio.start_server(
                self._wyoming.connected, sock=self._tcp
            )
            addresses += f" and Wyoming at tcp://{_address(self._tcp)}"
        _log.info("serving %s at %s", self._wyoming.service.name, addresses)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._wyoming_server:
            self._wyoming_server.close()
        await asyncio.gather(super().shutdown(sockets), self._wyoming.finish())
