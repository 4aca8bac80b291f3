"""Audio that has been received and not yet transcribed, and the bound on its total size."""

from __future__ import annotations

import os
from collections.abc import Hashable
from tempfile import SpooledTemporaryFile
from typing import IO

from .limits import Limits, RefusalError

IN_MEMORY = 1 << 20  # bytes of a request, as in Starlette's uploads; the rest goes to disk


class AudioBudget:
    """Bounds the bytes that all requests hold to those of a full queue of the largest uploads.

    A request's first megabyte is not counted, so uploads cannot lock a command out.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._most = (limits.max_queue + 1) * limits.max_upload_mb * 1e6
        self._held: dict[Hashable, int] = {}

    def hold(self, owner: Hashable, size: int) -> None:
        """Records that `owner` now holds `size` bytes, or refuses them."""
        self._limits.check_upload(size)
        if size <= IN_MEMORY:
            self.release(owner)
            return
        if sum(self._held.values()) - self._held.get(owner, 0) + size > self._most:
            message = f"the queue holds its limit of {self._most / 1e6:g} MB; try again shortly"
            raise RefusalError(429, "queue_full", message)
        self._held[owner] = size

    def release(self, owner: Hashable) -> None:
        self._held.pop(owner, None)


class Spool:
    """A temporary file of raw audio that counts against the budget until it is taken."""

    def __init__(self, budget: AudioBudget) -> None:
        self.size = 0
        self.file: IO[bytes] = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._budget, self._taken = budget, 0

    def append(self, data: bytes) -> None:
        self._budget.hold(self, self.size + len(data))
        self.file.seek(0, os.SEEK_END)
        self.file.write(data)
        self.size += len(data)

    def read(self, start: int, count: int) -> bytes:
        self.file.seek(start)
        return self.file.read(count)

    def take(self, count: int) -> bytes:
        """Removes the oldest bytes. The file stays within twice the size of what is left."""
        data = self.read(self._taken, count)
        self._taken += len(data)
        self.size -= len(data)
        self._budget.hold(self, self.size)
        if self._taken >= self.size:
            rest, self._taken = self.file.read(), 0
            self.file.seek(0)
            self.file.truncate(self.file.write(rest))
        return data

    def close(self) -> None:
        self._budget.release(self)
        self.file.close()
