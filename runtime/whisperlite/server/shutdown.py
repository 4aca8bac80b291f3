"""The two stages of a shutdown: take no new work, then abandon the work that is left."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .limits import RefusalError


def shutting_down() -> RefusalError:
    message = "the server is shutting down; send the request again when it is back"
    return RefusalError(503, "shutting_down", message)


class Shutdown:
    def __init__(self) -> None:
        self.begun = asyncio.Event()
        self._abandoned = False
        self._scopes: set[asyncio.Timeout] = set()

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        """Runs its block until `abandon` is called, which raises a refusal out of it."""
        if self._abandoned:
            raise shutting_down()
        try:
            async with asyncio.timeout(None) as scope:
                self._scopes.add(scope)
                yield
        except TimeoutError:
            if scope.expired():
                raise shutting_down() from None
            raise
        finally:
            self._scopes.discard(scope)

    def abandon(self) -> None:
        self._abandoned = True
        for scope in self._scopes:
            scope.reschedule(0)
