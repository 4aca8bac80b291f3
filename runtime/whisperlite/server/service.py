"""The model behind every protocol: it admits requests, and gives each its priority."""

from __future__ import annotations

import asyncio
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import IO, Any, Literal, TypeVar

from numpy.typing import NDArray

from ..commands import Commands
from ..errors import AudioError, BundleError, OptionError
from ..live.stream import Stream
from ..model import Model
from ..results import Caption, Choice, Transcript
from .length import likely_seconds, measured_seconds
from .limits import Limits, RefusalError, too_much_text
from .monitoring import ADMITTED, Record
from .shutdown import Shutdown
from .spool import AudioBudget

T = TypeVar("T")
Kind = Literal["short", "live", "long"]

SHORT_SECONDS = 15  # Home Assistant's longest command
LIVE_STEP_SECONDS = 5  # the most audio that a stream is given at once
_LONGEST_PROMPT = 1 << 16  # bytes; the model reads its last few hundred tokens


def request_options(**given: Any) -> dict[str, Any]:
    """Returns the options that a client set. An empty value, or the language `auto`, sets none."""
    if str(given.get("language")).strip().lower() == "auto":
        del given["language"]
    if len((given.get("prompt") or "").encode()) > _LONGEST_PROMPT:
        raise too_much_text("the prompt", _LONGEST_PROMPT, "prompt")
    codes = dict.fromkeys(given.get("languages") or ())
    given["languages"] = [code for code in codes if code not in ("", "auto")]
    given["hotwords"] = [term for term in given.get("hotwords") or () if term.strip()]
    return {name: value for name, value in given.items() if value not in (None, "", [])}


def priority(seconds: float) -> int:
    """Returns that of a file. Short ones go before live captions, which have 0, and long after.

    Shorter audio goes first, and lengths within a factor of two share the model.
    """
    doublings = math.ceil(math.log2(max(seconds, 1) / SHORT_SECONDS))
    return -doublings if doublings > 0 else 1 - doublings


class Service:
    """Runs requests on the model. `defaults` are the options that a request does not set."""

    def __init__(self, model: Model, name: str, limits: Limits, defaults: dict[str, Any]) -> None:
        self.model, self.name, self.limits, self._defaults = model, name, limits, defaults
        self.budget, self.shutdown = AudioBudget(limits), Shutdown()
        # Each request waits for the model in a thread, so that the order is the model's to decide.
        self._threads = ThreadPoolExecutor(2 * limits.max_connections + limits.max_streams)
        self._measuring = asyncio.Lock()  # that may decode hours, at no priority
        self._admitted: Counter[Kind] = Counter()

    async def transcribe(self, file: IO[bytes], record: Record, **options: Any) -> Transcript:
        def progress(seconds: float, _: float | None) -> None:
            self.limits.check_length(seconds)  # the guess at its length may have been too low

        work = partial(self.model.transcribe, file, progress=progress)
        transcript = await self._admit(file, record, work, options)
        record.audio_seconds = transcript.duration
        return transcript

    async def choose(
        self, file: IO[bytes], record: Record, commands: Commands, **options: Any
    ) -> Choice:
        return await self._admit(file, record, partial(self.model.choose, file, commands), options)

    async def stream(self, **options: Any) -> LiveStream:
        """Starts live captions, for a caller that holds a "live" place."""
        cancel = threading.Event()
        start = partial(self.model.stream, cancel=cancel, **self._options(options))
        return LiveStream(await self._run(start, cancel), partial(self._run, cancel=cancel))

    def token_bytes(self, token: int) -> bytes:
        """Returns the text of a token, which is empty for a timestamp."""
        return self.model._backend.tokenizer.piece(token)

    @contextmanager
    def place(self, kind: Kind) -> Iterator[None]:
        """Holds a place among the requests of that kind, or refuses if there is none."""
        limits, count = self.limits, self._admitted[kind]
        if kind == "live" and count >= limits.max_streams:
            message = f"{limits.max_streams} live streams are open already; try again shortly"
            raise RefusalError(429, "too_many_streams", message)
        if kind != "live" and count > limits.max_queue:
            message = f"the queue of {limits.max_queue} requests is full; try again shortly"
            raise RefusalError(429, "queue_full", message)
        self._admitted[kind] += 1
        try:
            with ADMITTED.labels(kind).track_inprogress():
                yield
        finally:
            self._admitted[kind] -= 1

    def _options(self, own: dict[str, Any]) -> dict[str, Any]:
        overruled = {"language": None} if own.get("languages") else {}
        return self._defaults | overruled | own

    async def _admit(
        self, file: IO[bytes], record: Record, work: Callable[..., T], options: dict[str, Any]
    ) -> T:
        """Does the work on a file, if it is not too long and there is a place for it."""
        most, cancel = self.limits.max_audio_seconds, threading.Event()
        async with self.shutdown.deadline():
            seconds = await self._run(partial(likely_seconds, file, SHORT_SECONDS), cancel)
            with self.place("short" if seconds <= SHORT_SECONDS else "long"):
                if seconds > most:
                    async with self._measuring:
                        seconds = await self._run(partial(measured_seconds, file, most), cancel)
                self.limits.check_length(seconds)
                record.audio_seconds = seconds
                file.seek(0)
                settings = self._options(options) | {"priority": priority(seconds)}
                return await self._run(partial(work, cancel=cancel, **settings), cancel)

    async def _run(self, work: Callable[[], T], cancel: threading.Event) -> T:
        """Runs `work` in a thread.

        If the task is cancelled, this sets `cancel` and waits for the work, which may be using a
        file that the caller is about to close.
        """
        running = asyncio.wrap_future(self._threads.submit(copy_context().run, work))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            cancel.set()
            with suppress(Exception):
                await running
            raise
        except AudioError as error:
            raise RefusalError(400, "invalid_audio", str(error), "file") from None
        except OptionError as error:
            raise RefusalError(400, "invalid_value", f"{error!s:.500}") from None
        except BundleError as error:
            if isinstance(error.__context__, ModuleNotFoundError):  # clients would retry a 500
                raise RefusalError(400, "not_installed", f"on this server, {error}") from None
            raise


class LiveStream:
    """A `Stream` whose calls `run` in a thread."""

    def __init__(self, stream: Stream, run: Callable[..., Any]) -> None:
        self._stream, self._run = stream, run

    async def updates(self, samples: NDArray[Any]) -> list[Caption]:
        captions: list[Caption] = await self._run(lambda: list(self._stream.updates(samples)))
        return captions

    async def finish(self) -> Caption:
        caption: Caption = await self._run(self._stream.finish)
        return caption
