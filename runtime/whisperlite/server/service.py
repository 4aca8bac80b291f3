"""The model behind every protocol: it admits requests, and runs them as scheduled jobs."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import IO, Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from ..commands import Commands
from ..engine.pool import stop_if_set
from ..errors import AudioError, OptionError
from ..live.stream import Stream
from ..model import Model
from ..results import Caption, Choice, Transcript
from .length import likely_seconds, measured_seconds
from .limits import Limits, RefusalError, too_much_text
from .monitoring import ADMITTED, Record
from .scheduler import Job, Lane, Scheduler, in_thread
from .shutdown import Shutdown
from .spool import AudioBudget

T = TypeVar("T")
Kind = Lane

SHORT_SECONDS = 15  # Home Assistant's longest command
_LONGEST_PROMPT = 1 << 16  # bytes; the model reads its last few hundred tokens
_NICENESS = 7  # Linux then gives a command five sixths of a core that the two compete for
LIVE_STEP_SECONDS = 5  # the most audio that one stream captions before the next has its turn


class _Copy(NamedTuple):
    """A loaded model, and the threads that call it."""

    model: Model
    pool: ThreadPoolExecutor


def request_options(**given: Any) -> dict[str, Any]:
    """Returns the options that a client set. An empty value, or the language `auto`, sets none."""
    if str(given.get("language")).strip().lower() == "auto":
        del given["language"]
    if len((given.get("prompt") or "").encode()) > _LONGEST_PROMPT:
        raise too_much_text("the prompt", _LONGEST_PROMPT, "prompt")
    given["languages"] = [code for code in given.get("languages") or () if code not in ("", "auto")]
    given["hotwords"] = [term for term in given.get("hotwords") or () if term.strip()]
    return {name: value for name, value in given.items() if value not in (None, "", [])}


def _lean(model: Model) -> Model:
    """Stops the model from loading more copies of its graphs when jobs overlap.

    Here only one job runs at a time, and a load in the middle of one would hold a command up.
    """
    return model


def _lower_priority() -> None:
    """On Linux this applies to the calling thread, and to the threads that it starts."""
    if sys.platform == "linux":
        os.nice(_NICENESS)


class Service:
    """Runs requests on the model. `defaults` are the options that a request does not set.

    An encoder call cannot be interrupted, and may take ten times as long as a command. So commands
    have a copy of the model to themselves, and the other copy runs at a lower priority, which lets
    the operating system interrupt it. With `low_memory`, one copy does both.
    """

    def __init__(
        self,
        load: Callable[[], Model],
        name: str,
        limits: Limits,
        defaults: dict[str, Any],
        low_memory: bool = False,
    ) -> None:
        self.model, self.name, self.limits = _lean(load()), name, limits
        self._defaults = defaults
        self.budget, self.shutdown = AudioBudget(limits), Shutdown()
        threads = 2 * limits.max_connections  # never the bound: the scheduler starts only a few
        self._commands = self._background = _Copy(self.model, ThreadPoolExecutor(threads))
        if not low_memory:
            pool = ThreadPoolExecutor(threads, initializer=_lower_priority)
            self._background = _Copy(_lean(pool.submit(load).result()), pool)
        # Large files are opened one at a time, so that a burst of them leaves room for a command.
        self._small_files, self._large_files = ThreadPoolExecutor(4), ThreadPoolExecutor(1)
        self._scheduler = Scheduler()
        self._admitted: Counter[Kind] = Counter()

    async def transcribe(self, file: IO[bytes], record: Record, **options: Any) -> Transcript:
        async with self._admit_file(file, record) as (job, copy):

            def progress(seconds: float, _: float | None) -> None:
                self.limits.check_length(seconds)  # its header may say less than it plays
                stop_if_set(job)  # silence is skipped with no graph call to pause at

            settings = self._options({**options, "progress": progress, "cancel": job})
            result = await self._run(job, copy, lambda: copy.model.transcribe(file, **settings))
            record.audio_seconds = result.duration
            return result

    async def choose(
        self, file: IO[bytes], record: Record, commands: Commands, **options: Any
    ) -> Choice:
        async with self._admit_file(file, record) as (job, copy):
            settings = self._options({**options, "cancel": job})
            return await self._run(job, copy, lambda: copy.model.choose(file, commands, **settings))

    async def stream(self, **options: Any) -> LiveStream:
        """Starts live captions, for a caller that holds a place in `Kind.LIVE`."""
        job, copy = Job(Kind.LIVE), self._background
        settings = self._options({**options, "cancel": job})
        stream = await self._run(job, copy, lambda: copy.model.stream(**settings))
        return LiveStream(stream, lambda work: self._run(job, copy, work))

    def token_bytes(self, token: int) -> bytes:
        """Returns the text of a token, which is empty for a timestamp."""
        return self.model._backend.tokenizer.piece(token)

    @contextmanager
    def place(self, lane: Kind) -> Iterator[None]:
        """Holds a place in the lane, or refuses if it is full."""
        limits, count = self.limits, self._admitted[lane]
        if lane is Kind.LIVE and count >= limits.max_streams:
            message = f"{limits.max_streams} live streams are open already; try again shortly"
            raise RefusalError(429, "too_many_streams", message)
        if lane is not Kind.LIVE and count > limits.max_queue:
            message = f"the queue of {limits.max_queue} requests is full; try again shortly"
            raise RefusalError(429, "queue_full", message)
        self._admitted[lane] += 1
        try:
            with ADMITTED.labels(lane.name.lower()).track_inprogress():
                yield
        finally:
            self._admitted[lane] -= 1

    def _options(self, own: dict[str, Any]) -> dict[str, Any]:
        overruled = {"language": None} if own.get("languages") else {}
        return self._defaults | overruled | own

    @asynccontextmanager
    async def _admit_file(
        self, file: IO[bytes], record: Record
    ) -> AsyncIterator[tuple[Job, _Copy]]:
        most = self.limits.max_audio_seconds
        async with self.shutdown.deadline():
            with _refusing_bad_input():
                seconds = await in_thread(
                    self._small_files, lambda: likely_seconds(file, SHORT_SECONDS)
                )
            lane = Kind.SHORT if seconds and seconds <= SHORT_SECONDS else Kind.LONG
            with self.place(lane):
                if seconds is None or seconds > most:
                    seconds = await in_thread(
                        self._large_files, lambda: measured_seconds(file, most)
                    )
                self.limits.check_length(seconds)
                record.audio_seconds = seconds
                file.seek(0)
                job = Job(lane, seconds)
                yield job, self._commands if job.is_command else self._background

    async def _run(self, job: Job, copy: _Copy, work: Callable[[], T]) -> T:
        with _refusing_bad_input():
            return await self._scheduler.run(job, copy.pool, work)


class LiveStream:
    """A `Stream` whose every call is a scheduled job."""

    def __init__(
        self,
        stream: Stream,
        run: Callable[[Callable[[], list[Caption]]], Awaitable[list[Caption]]],
    ) -> None:
        self._stream, self._run = stream, run

    async def updates(self, samples: NDArray[Any]) -> list[Caption]:
        return await self._run(lambda: list(self._stream.updates(samples)))

    async def finish(self) -> Caption:
        (caption,) = await self._run(lambda: [self._stream.finish()])
        return caption


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except AudioError as error:
        raise RefusalError(400, "invalid_audio", str(error), "file") from None
    except OptionError as error:
        raise RefusalError(400, "invalid_value", f"{error!s:.500}") from None
