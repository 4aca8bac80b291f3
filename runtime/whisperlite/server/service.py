"""The model behind both protocols, and the order in which it takes their requests."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import IO, Any, TypeVar

from ..audio.reader import Reader
from ..errors import AudioError, OptionError
from ..model import Model
from ..network.turns import Yielding
from ..results import Choice, Transcript
from .limits import Limits, RefusalError

T = TypeVar("T")

_SHORT_SECONDS = 15  # longer audio gives way to audio this short


class _Lane:
    """Takes its requests one at a time, in order."""

    def __init__(self, most_waiting: int) -> None:
        self.free = threading.Event()
        self.free.set()
        self._most, self._count = 1 + most_waiting, 0
        self._worker = ThreadPoolExecutor(1)

    async def run(self, work: Callable[[], T], cancel: threading.Event) -> T:
        if self._count >= self._most:
            message = f"the queue of {self._most - 1} requests is full; try again shortly"
            raise RefusalError(429, "queue_full", message)
        self._count += 1
        self.free.clear()
        try:
            return await _in_thread(self._worker, work, cancel)
        finally:
            self._count -= 1
            if not self._count:
                self.free.set()


async def _in_thread(pool: ThreadPoolExecutor, work: Callable[[], T], cancel: threading.Event) -> T:
    """If the task is cancelled, so is the work, and it has let go of its file on return."""
    future = pool.submit(work)
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        cancel.set()
        if not future.cancel():
            with suppress(Exception):
                await asyncio.wrap_future(future)
        raise


class Service:
    """`defaults` are options that a request's own take the place of."""

    def __init__(self, model: Model, name: str, limits: Limits, defaults: dict[str, Any]) -> None:
        self.model, self.name, self.limits, self.defaults = model, name, limits, defaults
        self._short, self._long = _Lane(limits.max_queue), _Lane(limits.max_queue)
        self._readers = ThreadPoolExecutor(4)

    async def transcribe(self, file: IO[bytes], **options: Any) -> Transcript:
        def check(seconds: float, _: float | None) -> None:  # a file may declare too little
            self.limits.check_length(seconds)

        settings: dict[str, Any] = self.defaults | options | {"progress": check}
        return await self._run(file, lambda c: self.model.transcribe(file, cancel=c, **settings))

    async def choose(self, file: IO[bytes], phrases: Sequence[str], **options: Any) -> Choice:
        settings = self.defaults | options
        return await self._run(
            file, lambda c: self.model.choose(file, phrases, cancel=c, **settings)
        )

    async def _run(self, file: IO[bytes], work: Callable[[threading.Event], T]) -> T:
        cancel = threading.Event()
        try:
            if await _in_thread(self._readers, lambda: self._is_short(file, cancel), cancel):
                return await self._short.run(lambda: work(cancel), cancel)
            cancel = Yielding(self._short.free)
            return await self._long.run(lambda: work(cancel), cancel)
        except AudioError as error:
            raise RefusalError(400, "invalid_audio", str(error), "file") from None
        except OptionError as error:
            raise RefusalError(400, "invalid_value", str(error)) from None

    def _is_short(self, file: IO[bytes], cancel: threading.Event) -> bool:
        """Refuses audio that is too long. Only a file that declares no length is read far."""
        reader = Reader(file)
        with closing(iter(reader)) as blocks:
            for _ in blocks:
                declared = reader.expected_seconds or 0
                self.limits.check_length(max(reader.seconds, declared))
                if cancel.is_set() or declared > _SHORT_SECONDS:
                    break
        file.seek(0)
        return max(reader.seconds, reader.expected_seconds or 0) <= _SHORT_SECONDS
