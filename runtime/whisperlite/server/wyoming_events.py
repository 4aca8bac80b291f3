"""Reads and checks a client's Wyoming events.

The `wyoming` package's reader takes a malformed event for the end of the connection, and holds a
payload of any declared length in memory.
"""

from __future__ import annotations

import asyncio
import builtins
import io
from collections.abc import AsyncIterator, Awaitable
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from wyoming.event import Event, write_event

from .limits import MOST_TEXT, Limits, RefusalError

T = TypeVar("T")

_PIECE = 1 << 16


class _Header(msgspec.Struct):
    type: str
    data: dict[str, Any] | None = None
    data_length: Annotated[int, msgspec.Meta(ge=0, le=MOST_TEXT)] | None = None
    payload_length: Annotated[int, msgspec.Meta(ge=0)] | None = None


class Incoming(NamedTuple):
    """An event whose payload is still to be read."""

    type: str
    data: dict[str, Any]
    payload_length: int

    def fields(self, kind: builtins.type[T]) -> T:
        try:
            return msgspec.convert(self.data, kind)
        except msgspec.ValidationError as error:
            raise _malformed(error) from None


class EventReader:
    def __init__(self, reader: asyncio.StreamReader, limits: Limits) -> None:
        self._reader, self._limits = reader, limits

    async def next(self) -> Incoming | None:
        """Returns None when the client has closed the connection. It waits without a limit."""
        try:
            if not (line := await self._reader.readline()):
                return None
            header = msgspec.json.decode(line, type=_Header)
            data = header.data or {}
            if header.data_length:
                more = await self._reader.readexactly(header.data_length)
                data |= msgspec.json.decode(more, type=dict[str, Any])
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise _malformed(error) from None
        self._limits.check_upload(header.payload_length or 0)
        return Incoming(header.type, data, header.payload_length or 0)

    async def payload(self, event: Incoming) -> AsyncIterator[bytes]:
        for start in range(0, event.payload_length, _PIECE):
            count = min(_PIECE, event.payload_length - start)
            yield await self.promptly(self._reader.readexactly(count))

    async def promptly(self, reading: Awaitable[T]) -> T:
        """Awaits a read, and refuses a client that keeps it waiting past the idle timeout."""
        try:
            async with asyncio.timeout(self._limits.idle_timeout):
                return await reading
        except TimeoutError:
            raise self._limits.idle() from None


def raw_event(event: Event) -> bytes:
    """Returns the event as it goes over the wire."""
    write_event(event, buffer := io.BytesIO())
    return buffer.getvalue()


def _malformed(error: Exception) -> RefusalError:
    message = f"an event is malformed ({error!s:.200}); send it as the Wyoming protocol defines"
    return RefusalError(400, "invalid_event", message)
