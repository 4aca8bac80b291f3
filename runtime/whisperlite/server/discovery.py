"""Announces the Wyoming port by zeroconf (mDNS), which is how Home Assistant discovers it."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import re
import socket

import zeroconf
from zeroconf.asyncio import AsyncServiceInfo, AsyncZeroconf

from ..errors import OptionError, first_line

_SERVICE = "_wyoming._tcp.local."
_MDNS = {4: (socket.AF_INET, "224.0.0.251"), 6: (socket.AF_INET6, "ff0e::fb")}

_log = logging.getLogger("whisperlite")


def service_name(given: str, port: int) -> str:
    """Returns the name to announce. The default stays the same from one start to the next."""
    machine = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])[:40]
    name = given or f"whisperlite-{machine}-{port}"
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,63}", name):
        raise OptionError(f"the zeroconf name is {name!r}; give 1 to 63 letters, digits, - or _")
    return name


def _routed_address(version: int) -> str:
    """Returns this machine's address on the local network. Connecting by UDP sends nothing."""
    family, group = _MDNS[version]
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((group, 5353))
        return str(probe.getsockname()[0])


async def announce(name: str, host: str, port: int) -> None:
    """Announces the service on the interface of `host` until cancelled, then withdraws it."""
    try:
        listened = ipaddress.ip_address(host)
        host = _routed_address(listened.version) if listened.is_unspecified else host
        service = AsyncServiceInfo(
            _SERVICE, f"{name}.{_SERVICE}", port, parsed_addresses=[host], server=f"{name}.local."
        )
        async with AsyncZeroconf(interfaces=[host]) as responder:
            await responder.async_register_service(service)
            _log.info("announced %s at %s by zeroconf", name, host)
            if listened.is_loopback:
                _log.warning("only this machine can discover it; add --wyoming-host 0.0.0.0")
            await asyncio.Event().wait()
    except (OSError, RuntimeError, zeroconf.Error) as error:
        _log.warning(
            "cannot announce %s by zeroconf (%s); add it to Home Assistant by its address",
            name, first_line(error),
        )  # fmt: skip
